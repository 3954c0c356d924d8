"""Fuzzy clustering with several weighted medoids a cluster: Algorithm-1 of the IMMFC paper.

Wang, Chen and Mei, "Incremental Fuzzy Clustering With Multiple Medoids for Large Data" (2014).
Here each row also has a mass; with masses of 1 this is the paper's method. Where the paper is
wrong or silent:

- The mean in eq. 15 is misprinted. It runs over the objects in p+, for a fixed cluster.
- The procedure for q+ orders clusters by alpha alone, which can give negative memberships when
  Su > 0. Here they are ordered by alpha less Su times the partners' memberships.
- Memberships are updated one object after another, so the objective never rises.
- Where fewer than t objects have weight in a cluster, the next medoids are those of lowest beta.
"""

from typing import NamedTuple

import numpy as np

from medoidal._base.types import Indices, Matrix, Vector
from medoidal._kernels.jit import kernel
from medoidal.solvers.simplex import project

NO_PAIRS = np.empty((0, 2), np.int64)
SHORTLIST_GAIN = 4  # times less work, at least: updating all of beta shortens later shortlists


class MultiMedoids(NamedTuple):
    memberships: Matrix  # (rows, k), the paper's U
    representation: Matrix  # (k, rows), the paper's V
    medoid_costs: Matrix  # (k, rows), the paper's beta, which also ranks rows whose V is zero
    objective: float
    n_iter: int


class _Beta(NamedTuple):
    """Beta for some earlier memberships, and what bounds its change since."""

    values: Matrix  # (k, rows)
    counted: Matrix  # those memberships
    levels: Vector  # for each cluster, the beta below which a row then had weight
    diameter: float  # the largest distance


def fit_multi_medoids(
    distances: Matrix,
    masses: Vector,
    start: Matrix,
    tu: float,
    *,
    pairs: Indices = NO_PAIRS,
    max_iter: int = 300,
    tol: float = 1e-5,
) -> MultiMedoids:
    """Alternate eq. 15 and eq. 13 from the memberships ``start``, until they move less than tol.

    ``distances`` is symmetric, and ``pairs`` are must-link: rows that should share a cluster. Tv
    and Su follow the paper's guideline.
    """
    rows, k = start.shape
    masses = masses / masses.mean()
    tv, su = tu * rows / k, tu * rows / (2 * len(pairs)) if len(pairs) else 0.0
    both_ways = np.concatenate([pairs, pairs[:, ::-1]])
    both_ways = both_ways[np.argsort(both_ways[:, 0], kind="stable")]
    bounds = np.searchsorted(both_ways[:, 0], np.arange(rows + 1))
    partners = np.ascontiguousarray(both_ways[:, 1])

    memberships = np.array(start, np.float64, order="C")
    counted, before = np.zeros((2, rows, k))
    representation, medoid_costs, costs = np.zeros((3, k, rows))
    beta = _Beta(medoid_costs, counted, np.full(k, np.inf), float(distances.max()))
    n_iter, moved = 0, np.inf
    while n_iter < max_iter and moved >= tol:
        before[:] = memberships
        _update_representation(distances, masses, memberships, beta, tv, representation, costs)
        moved = _update_memberships(costs, masses, bounds, partners, tu, su, memberships)
        n_iter += 1
    _update_beta(distances, masses, before, beta)

    held = masses[:, None] * memberships
    first, second = pairs.T
    agreement = (memberships[first] * memberships[second]).sum(axis=1)
    objective = (
        np.sum(held * (costs.T + tu / 2 * memberships))
        + tv / 2 * np.sum(representation**2)
        - su * np.sum(np.minimum(masses[first], masses[second]) * agreement)
    )
    return MultiMedoids(memberships, representation, medoid_costs, float(objective), n_iter)


@kernel
def add_scaled(target: Vector, factor: float, distances: Vector) -> None:
    for position in range(len(target)):
        target[position] += factor * distances[position]


@kernel
def _update_beta(distances: Matrix, masses: Vector, memberships: Matrix, beta: _Beta) -> None:
    rows, k = memberships.shape
    for row in range(rows):
        for cluster in range(k):
            change = memberships[row, cluster] - beta.counted[row, cluster]
            if change != 0:
                add_scaled(beta.values[cluster], masses[row] * change, distances[row])
                beta.counted[row, cluster] = memberships[row, cluster]


@kernel
def _shortlist_limits(masses: Vector, memberships: Matrix, beta: _Beta) -> tuple[Vector, bool]:
    """The earlier beta above which a row can have no weight now, and whether that saves work."""
    rows, k = memberships.shape
    limits, changed, listed = beta.levels.copy(), 0, 0
    for row in range(rows):
        for cluster in range(k):
            change = abs(memberships[row, cluster] - beta.counted[row, cluster])
            limits[cluster] += masses[row] * change * beta.diameter
            changed += change > 0
    for cluster in range(k):
        for row in range(rows):
            listed += beta.values[cluster, row] <= limits[cluster]
    return limits, SHORTLIST_GAIN * listed < changed


@kernel
def _update_representation(
    distances: Matrix,
    masses: Vector,
    memberships: Matrix,
    beta: _Beta,
    tv: float,
    representation: Matrix,
    costs: Matrix,
) -> None:
    """Eq. 15, then alpha into ``costs``. Once U moves little, few rows need their beta."""
    rows, k = memberships.shape
    limits, shortlisted = _shortlist_limits(masses, memberships, beta)
    if not shortlisted:
        _update_beta(distances, masses, memberships, beta)
    changes = np.empty(rows)
    for cluster in range(k):
        values, weights = beta.values[cluster], representation[cluster]
        if shortlisted:
            for row in range(rows):
                changes[row] = masses[row] * (
                    memberships[row, cluster] - beta.counted[row, cluster]
                )
            for row in range(rows):
                listed = values[row] <= limits[cluster]
                weights[row] = values[row] + _dot(changes, distances[row]) if listed else np.inf
        project(weights if shortlisted else values, tv, weights)
        costs[cluster] = 0.0
        for row in range(rows):
            if weights[row] > 0:
                add_scaled(costs[cluster], weights[row], distances[row])
                if not shortlisted:
                    beta.levels[cluster] = values[row] + tv * weights[row]


@kernel
def _dot(factors: Vector, distances: Vector) -> float:
    total = 0.0
    for position in range(len(factors)):
        total += factors[position] * distances[position]
    return total


@kernel
def _update_memberships(
    costs: Matrix,
    masses: Vector,
    bounds: Indices,
    partners: Indices,
    tu: float,
    su: float,
    memberships: Matrix,
) -> float:
    """Eq. 13, a row at a time, or must-link pairs could swap for ever. Returns how far U moved."""
    rows, k = memberships.shape
    updated = np.empty(k)
    moved = 0.0
    for row in range(rows):
        for cluster in range(k):
            updated[cluster] = costs[cluster, row]
        for pair in range(bounds[row], bounds[row + 1]):
            partner = partners[pair]
            pull = su if masses[partner] >= masses[row] else su * masses[partner] / masses[row]
            for cluster in range(k):
                updated[cluster] -= pull * memberships[partner, cluster]
        project(updated, tu, updated)
        for cluster in range(k):
            step = updated[cluster] - memberships[row, cluster]
            moved += step * step
            memberships[row, cluster] = updated[cluster]
    return float(np.sqrt(moved))
