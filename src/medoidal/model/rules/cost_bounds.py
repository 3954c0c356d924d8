"""Labels from one Euclidean distance a cluster, where that leaves no doubt.

The mean square of a row's distances to some medoids is the square of that to their mean, plus their
variance. The mean of those distances lies between the one to the mean and the root of that sum.
"""

from typing import NamedTuple

import numpy as np

from medoidal._base.types import Indices, Matrix, Vector
from medoidal._kernels import pairwise
from medoidal._kernels.jit import kernel

EPSILON = float(np.finfo(np.float32).eps)
DOUBTFUL = -1


class CostBounds(NamedTuple):
    means: Matrix
    variances: Vector
    shifts: Vector  # the most that rounding has moved each mean
    offsets: Vector

    @staticmethod
    def of(medoids: Matrix, owners: Indices, shares: Vector, offsets: Vector) -> "CostBounds":
        means = np.zeros((len(offsets), medoids.shape[1]))
        np.add.at(means, owners, shares[:, None] * medoids)
        variances = np.bincount(owners, shares * np.square(medoids - means[owners]).sum(axis=1))
        parts = means, variances, EPSILON * np.linalg.norm(means, axis=1), offsets
        with np.errstate(over="ignore"):  # an infinite bound leaves every row in doubt
            return CostBounds(*(part.astype(np.float32) for part in parts))

    def labels(self, points: Matrix, root: bool) -> Indices:
        """``DOUBTFUL`` where two clusters may be cheapest, as for any row with a missing value."""
        width = points.shape[1]
        terms = pairwise.plain_terms(width)._replace(if_missing=np.full(width, np.inf, np.float32))
        return _labels(points, self, terms, root).astype(np.int64)


@kernel
def _labels(points: Matrix, bounds: CostBounds, terms: pairwise.Terms, root: bool) -> Indices:
    means, variances, shifts, offsets = bounds
    strip, zero, one = pairwise.strip_rows(points), np.float32(0), np.float32(1)
    rounding = np.float32(EPSILON * (points.shape[1] + 64))  # the most that sums in float32 gather
    labels, rivals = np.empty(len(points), np.int32), np.empty(strip, np.int32)
    squares, ceilings = np.empty((len(means), strip), np.float32), np.empty(strip, np.float32)
    ceiling_bits = ceilings.view(np.int32)  # as in ``keep_least``, to avoid a masked store
    for low in range(0, len(points), strip):
        own = labels[low : low + strip]
        pairwise.fill(means, pairwise.pack(points[low : low + strip]), terms, squares)
        for row in range(len(own)):
            own[row], rivals[row], ceilings[row] = 0, 0, np.inf
        for cluster in range(len(means)):
            line, variance = squares[cluster], variances[cluster]
            shift, offset = shifts[cluster], offsets[cluster]
            for row in range(len(own)):
                most = (np.sqrt(line[row] + variance) + shift) * (one + rounding)
                most = max((most if root else most * most) - offset, zero)
                ceiling_bits[row] = min(ceiling_bits[row], np.float32(most).view(np.int32))
        for cluster in range(len(means)):
            line, variance = squares[cluster], zero if root else variances[cluster]
            shift, offset, label = shifts[cluster], offsets[cluster], np.int32(cluster)
            for row in range(len(own)):
                least = max(np.sqrt(line[row] + variance) - shift, zero) * (one - rounding)
                least = (least if root else least * least) - offset
                possible = np.int32(least <= ceilings[row])
                rivals[row] += possible
                own[row] += -possible & label
        for row in range(len(own)):
            known = (rivals[row] == 1) & (squares[0, row] < np.float32(pairwise.LARGEST))
            own[row] |= np.int32(0) if known else np.int32(DOUBTFUL)
    return labels
