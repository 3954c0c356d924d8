"""Kernel k-means under the energy distance, by Hartigan's moves: it needs no centres."""

from typing import NamedTuple

import numpy as np

from medoidal._base.types import Indices, Matrix, Vector
from medoidal._kernels.jit import kernel
from medoidal.solvers.immfc_algorithm1 import add_scaled

MOST_PASSES = 30
LEAST_GAIN = 1e-9  # of a row's cost; smaller gains may be rounding, and could cycle


class Partition(NamedTuple):
    labels: Indices
    sums: Matrix  # (k, rows): of the weighted distances from each row to a cluster's rows
    sizes: Vector
    within: Vector  # the weighted sum of the distances among a cluster's rows
    n_iter: int

    def cost(self) -> float:
        """The sum, over rows, of the mean distance to the rows of their own cluster."""
        return float(np.sum(self.within[self.sizes > 0] / self.sizes[self.sizes > 0]))

    def error_of_gain(self, other: "Partition", masses: Vector) -> float:
        """The standard error of the difference in cost, with the rows as a sample."""
        gains = masses * (other._row_costs() - self._row_costs())
        return float(np.sqrt(len(gains)) * gains.std())

    def _row_costs(self) -> Vector:
        """What each row adds to the cost, for each unit of its mass."""
        own, sizes = self.sums[self.labels, np.arange(len(self.labels))], self.sizes[self.labels]
        costs: Vector = (2 * own - self.within[self.labels] / sizes) / sizes
        return costs


def kernel_kmeans(distances: Matrix, masses: Vector, start: Indices, k: int) -> Partition:
    """Move rows one by one while that lowers the cost. No cluster is emptied.

    ``distances`` is symmetric.
    """
    return improved(distances, masses, partition(distances, masses, start.copy(), k))


def partition(distances: Matrix, masses: Vector, labels: Indices, k: int) -> Partition:
    sums, (sizes, within) = np.zeros((k, len(labels))), np.zeros((2, k))
    _enter_all(distances, masses, labels, sums, sizes, within)
    return Partition(labels, sums, sizes, within, 0)


def improved(distances: Matrix, masses: Vector, start: Partition) -> Partition:
    """``kernel_kmeans`` from a partition, whose arrays it changes."""
    labels, sums, sizes, within, _ = start
    members = np.bincount(labels, minlength=len(sizes))
    n_iter = _move_rows(distances, masses, labels, sums, sizes, within, members)
    return start._replace(n_iter=n_iter)


@kernel
def _enter_all(
    distances: Matrix, masses: Vector, labels: Indices, sums: Matrix, sizes: Vector, within: Vector
) -> None:
    for row in range(len(labels)):
        _enter(distances, row, masses[row], labels[row], sums, sizes, within)


@kernel
def _move_rows(
    distances: Matrix,
    masses: Vector,
    labels: Indices,
    sums: Matrix,
    sizes: Vector,
    within: Vector,
    members: Indices,
) -> int:
    k, rows = sums.shape
    for n_iter in range(1, MOST_PASSES + 1):
        moved = False
        for row in range(rows):
            own, mass, itself = labels[row], masses[row], distances[row, row]
            if members[own] == 1 or sizes[own] <= mass:
                continue
            # What the row adds to a cluster's cost, for each unit of its mass.
            staying = 2 * sums[own, row] - mass * itself - within[own] / sizes[own]
            best, least = own, staying / (sizes[own] - mass) * (1 - LEAST_GAIN)
            for other in range(k):
                if other != own and members[other]:
                    joining = 2 * sums[other, row] + mass * itself - within[other] / sizes[other]
                    if joining / (sizes[other] + mass) < least:
                        best, least = other, joining / (sizes[other] + mass)
            if best != own:
                _enter(distances, row, -mass, own, sums, sizes, within)
                _enter(distances, row, mass, best, sums, sizes, within)
                members[own], members[best] = members[own] - 1, members[best] + 1
                labels[row], moved = best, True
        if not moved:
            return n_iter
    return MOST_PASSES


@kernel
def _enter(
    distances: Matrix,
    row: int,
    mass: float,
    cluster: int,
    sums: Matrix,
    sizes: Vector,
    within: Vector,
) -> None:
    """Add a row to a cluster, or with a negative mass take it out."""
    within[cluster] += mass * (2 * sums[cluster, row] + mass * distances[row, row])
    sizes[cluster] += mass
    add_scaled(sums[cluster], mass, distances[row])
