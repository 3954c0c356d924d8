"""K-means on a matrix of distances, which needs no centres."""

import numpy as np

from medoidal._jit import kernel
from medoidal._types import Indices, Matrix, Vector

MOST_PASSES = 30
LEAST_GAIN = 1e-9  # of a row's cost; smaller gains may be rounding, and could cycle


@kernel
def regroup(distances: Matrix, masses: Vector, start: Indices, k: int) -> Indices:
    """Move rows one by one while that lowers the sum, over rows, of the mean distance to the rows
    of their own cluster. No cluster is emptied. ``distances`` is symmetric."""
    labels, rows = start.copy(), len(start)
    sums = np.zeros((k, rows))  # of the weighted distances from each row to a cluster's rows
    sizes, within, members = np.zeros(k), np.zeros(k), np.zeros(k, np.int64)

    for row in range(rows):
        _enter(distances, row, masses[row], labels[row], sums, sizes, within)
        members[labels[row]] += 1
    for _ in range(MOST_PASSES):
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
            break
    return labels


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
    for other in range(sums.shape[1]):
        sums[cluster, other] += mass * distances[row, other]
