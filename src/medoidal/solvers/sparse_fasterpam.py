"""The eager swaps of FasterPAM, where each row lists only a few candidates that may serve it.

Among many medoids, a row has no use for any but the nearest. Every row always keeps a medoid
that it lists, so the loss found is never below the true one.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from medoidal._base.types import Indices, Vector
from medoidal._kernels.jit import kernel
from medoidal.solvers.fasterpam import LEAST_GAIN, Swapped


class _Lists(NamedTuple):
    """Each row's candidates, or each candidate's rows, end to end."""

    bounds: Indices
    others: Indices
    distances: Vector


class _Nearest(NamedTuple):
    first: Indices  # each row's nearest medoid
    near: Vector  # the distance to it,
    far: Vector  # and to the next, which is infinite if the row lists no other


def swap_listed(
    listed: sparse.coo_array, weights: Vector, start: Indices, max_iter: int
) -> Swapped:
    """``listed`` has float32 distances from rows to candidates. Each row must list one of
    ``start``, and no candidate twice. The weights are positive."""
    by_row, by_candidate = (
        _Lists(lists.indptr, lists.indices, lists.data)
        for lists in (listed.tocsr(), listed.tocsc())
    )
    medoids, slots = np.array(start, np.int64), np.full(listed.shape[1], -1)
    slots[medoids] = np.arange(len(medoids))
    service = _Nearest(np.empty(len(weights), np.int64), *np.empty((2, len(weights)), np.float32))
    n_iter = _search(by_row, by_candidate, weights, medoids, slots, service, max_iter)
    return Swapped(medoids, float(np.sum(weights * service.near)), n_iter)


@kernel
def _serve(by_row: _Lists, slots: Indices, service: _Nearest, row: int) -> None:
    first, near, far = 0, np.inf, np.inf
    for entry in range(by_row.bounds[row], by_row.bounds[row + 1]):
        slot, distance = slots[by_row.others[entry]], by_row.distances[entry]
        if slot >= 0 and distance < near:
            first, near, far = slot, distance, near
        elif slot >= 0 and distance < far:
            far = distance
    service.first[row], service.near[row], service.far[row] = first, near, far


@kernel
def _charge(service: _Nearest, row: int, weight: float, costs: Vector, stranded: Indices) -> None:
    """Add what a row would lose without its medoid, or with a negative weight take that back."""
    slot = service.first[row]
    if service.far[row] == np.inf:
        stranded[slot] += 1 if weight > 0 else -1
    else:
        costs[slot] += weight * (np.float64(service.far[row]) - service.near[row])


@kernel
def _cheapest(costs: Vector, stranded: Indices) -> tuple[int, float]:
    best, least = -1, np.inf
    for slot in range(len(costs)):
        if costs[slot] < least and not stranded[slot]:
            best, least = slot, costs[slot]
    return best, least


@kernel
def _search(
    by_row: _Lists,
    by_candidate: _Lists,
    weights: Vector,
    medoids: Indices,
    slots: Indices,
    service: _Nearest,
    max_iter: int,
) -> int:
    (bounds, rows, lengths), (first, near, far) = by_candidate, service
    for row in range(len(weights)):
        _serve(by_row, slots, service, row)
    for n_iter in range(1, max_iter + 1):
        # What dropping each medoid costs, and how many rows would then list none.
        costs, stranded = np.zeros(len(medoids)), np.zeros(len(medoids), np.int64)
        # And how one candidate changes those, which it does for few medoids.
        changes, rescued = np.zeros(len(medoids)), np.zeros(len(medoids), np.int64)
        loss, swapped = 0.0, False
        for row in range(len(weights)):
            _charge(service, row, weights[row], costs, stranded)
            loss += weights[row] * service.near[row]
        cheapest = _cheapest(costs, stranded)
        for candidate in range(len(slots)):
            if slots[candidate] >= 0:
                continue
            gain, (best, least) = 0.0, cheapest  # a medoid that it does not touch costs no less
            for entry in range(bounds[candidate], bounds[candidate + 1]):
                row = rows[entry]
                if lengths[entry] < far[row]:
                    slot, extra = first[row], np.float64(lengths[entry]) - near[row]
                    fallback = 0.0 if far[row] == np.inf else np.float64(far[row]) - near[row]
                    rescued[slot] += far[row] == np.inf
                    changes[slot] += weights[row] * (max(extra, 0.0) - fallback)
                    gain -= weights[row] * min(extra, 0.0)
                    # Once none is stranded, each further row only lowers the cost.
                    if costs[slot] + changes[slot] < least and rescued[slot] == stranded[slot]:
                        best, least = slot, costs[slot] + changes[slot]
            for row in rows[bounds[candidate] : bounds[candidate + 1]]:
                changes[first[row]], rescued[first[row]] = 0, 0
            if least >= gain - LEAST_GAIN * loss:
                continue
            dropped, medoids[best], swapped = medoids[best], candidate, True
            slots[dropped], slots[candidate] = -1, best
            for moved in (candidate, dropped):
                for row in rows[bounds[moved] : bounds[moved + 1]]:
                    _charge(service, row, -weights[row], costs, stranded)
                    _serve(by_row, slots, service, row)
                    _charge(service, row, weights[row], costs, stranded)
            cheapest = _cheapest(costs, stranded)
        if not swapped:
            return n_iter
    return max_iter
