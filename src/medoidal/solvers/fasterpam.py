"""Weighted k-medoids by eager swaps, after FasterPAM.

Schubert and Rousseeuw, "Fast and Eager k-Medoids Clustering" (2021).

``distances[i, j]`` is from the i-th row to serve to the j-th candidate: a C-contiguous float32
matrix. Candidates are screened a strip at a time, which turns the scattered sums of the usual
method into vector additions; each promising swap is then checked in double precision.
"""

from typing import NamedTuple

import numpy as np

from medoidal._base.types import Indices, Matrix, Vector
from medoidal._kernels.intrinsics import prefetch
from medoidal._kernels.jit import kernel
from medoidal._kernels.pairwise import keep_least

STRIP = 256  # candidates screened together
AHEAD = 8  # rows fetched early, as the processor does not foresee the jump from strip to strip
LINE = 16  # floats in a cache line
LEAST_GAIN = 1e-9  # as a share of the loss; smaller gains may be rounding, and could cycle
# A strip's screening counts as stale after this many swaps that no longer help, and one more for
# so many medoids, since with many medoids most swaps do not touch each other.
FAILURES, MEDOIDS_A_FAILURE = 3, 32


class Swapped(NamedTuple):
    medoids: Indices
    loss: float
    n_iter: int  # passes over the candidates


class _Service(NamedTuple):
    """For each row, its two nearest medoids and the distances to them."""

    first: Indices
    second: Indices
    near: Vector
    far: Vector


def swap_medoids(distances: Matrix, weights: Vector, start: Indices, max_iter: int) -> Swapped:
    """Swap medoids for candidates until no swap lowers the weighted sum of distances."""
    rows = len(distances)
    medoids = np.array(start, np.int64)
    first, second = np.empty((2, rows), np.int64)
    near, far = np.empty((2, rows), np.float32)
    service = _Service(first, second, near, far)
    shares = weights / weights.sum()  # keeps float32 sums in range
    n_iter = _search(distances, shares, medoids, service, max_iter)
    return Swapped(medoids, float(np.sum(weights * near)), n_iter)


@kernel
def _serve(distances: Matrix, medoids: Indices, service: _Service, row: int) -> None:
    first, second, near, far = 0, 0, np.inf, np.inf
    for slot in range(len(medoids)):
        distance = distances[row, medoids[slot]]
        if distance < near:
            first, second, near, far = slot, first, distance, near
        elif distance < far:
            second, far = slot, distance
    service.first[row], service.second[row] = first, second
    service.near[row], service.far[row] = near, far


@kernel
def _screen(
    distances: Matrix, shares: Vector, service: _Service, low: int, sums: Matrix
) -> tuple[Vector, Indices]:
    """For each candidate of the strip that starts at ``low``, its best swap: the change in loss,
    and the medoid that it would replace."""
    width = min(STRIP, distances.shape[1] - low)
    sums[:] = 0
    gains = sums[-1]
    for row in range(len(distances)):
        for offset in range(low, low + width, LINE):
            prefetch(distances, (row + AHEAD) * distances.shape[1] + offset)
        strip, losses = distances[row, low : low + width], sums[service.first[row]]
        share, near = np.float32(shares[row]), service.near[row]
        slack = service.far[row] - near
        for candidate in range(width):
            extra = strip[candidate] - near
            gain = extra if extra < 0 else np.float32(0)
            loss = extra if extra < slack else slack
            gains[candidate] += share * gain
            losses[candidate] += share * (loss - gain)
    changes, slots = np.empty(width, np.float32), np.zeros(width, np.int32)
    changes[:] = np.inf
    keep_least(sums[:-1], 0, slots, changes)
    for candidate in range(width):
        changes[candidate] += gains[candidate]
    return changes, slots


@kernel
def _try_swap(
    distances: Matrix,
    shares: Vector,
    medoids: Indices,
    service: _Service,
    slot: int,
    candidate: int,
) -> bool:
    """Put a candidate in a medoid's place, if that lowers the loss."""
    first, second, near, far = service
    column = np.empty(len(distances), np.float32)
    for row in range(len(column)):
        column[row] = distances[row, candidate]
    gain = total = 0.0
    for row in range(len(column)):
        now, without = near[row], far[row]
        without = without if first[row] == slot else now
        then = column[row] if column[row] < without else without
        total += shares[row] * now
        gain += shares[row] * (np.float64(now) - then)
    if gain <= LEAST_GAIN * total:
        return False
    medoids[slot] = candidate
    for row in range(len(column)):
        if column[row] >= far[row]:
            if first[row] == slot or second[row] == slot:  # only then is a third medoid needed
                _serve(distances, medoids, service, row)
        elif first[row] == slot:
            near[row] = column[row]
        elif column[row] < near[row]:
            first[row], second[row], near[row], far[row] = slot, first[row], column[row], near[row]
        else:
            second[row], far[row] = slot, column[row]
    return True


@kernel
def _search(
    distances: Matrix, shares: Vector, medoids: Indices, service: _Service, max_iter: int
) -> int:
    for row in range(len(distances)):
        _serve(distances, medoids, service, row)
    sums = np.empty((len(medoids) + 1, STRIP), np.float32)
    strips: int = (distances.shape[1] + STRIP - 1) // STRIP
    visits = quiet = 0
    while quiet < strips and visits < max_iter * strips:
        low = visits % strips * STRIP
        changes, slots = _screen(distances, shares, service, low, sums)
        visits, quiet, failures = visits + 1, quiet + 1, 0
        while failures < FAILURES + len(medoids) // MEDOIDS_A_FAILURE:
            best = 0
            for candidate in range(len(changes)):
                if changes[candidate] < changes[best]:
                    best = candidate
            if changes[best] >= 0:
                break
            changes[best] = 0
            if _try_swap(distances, shares, medoids, service, slots[best], low + best):
                quiet = 0
                for candidate in range(len(changes)):
                    if slots[candidate] == slots[best]:
                        changes[candidate] = 0
            else:
                failures += 1
    return (visits + strips - 1) // strips
