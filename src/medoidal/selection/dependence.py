"""Whether clusters explain how the columns go together, or only the shape of one column.

A Gaussian mixture gains likelihood from any skewed or tied column, though that has nothing to do
with the others. Such a column has no shape left once its values are replaced by their ranks.
"""

from statistics import NormalDist

import numpy as np

from medoidal._base.types import Indices, Matrix, Vector
from medoidal.solvers.gaussian_mixture import log_likelihood_of

BINS = 16


def explains_less(points: Matrix, labels: Indices, others: Indices) -> bool:
    """Whether the other labels do better, both as Gaussians and with no form assumed.

    Either test alone is blind to something: the first to bars that cross along the axes, and the
    second to bars that cross between them. The rows are in random order, which breaks ties.
    """
    rows = len(points)
    ranks = points.argsort(axis=0, kind="stable").argsort(axis=0)
    bins = ranks * BINS // rows
    if _total_correlation(bins, labels) >= _total_correlation(bins, others):
        return False
    normal_scores = np.vectorize(NormalDist().inv_cdf)((np.arange(rows) + 0.5) / rows)[ranks]
    return log_likelihood_of(normal_scores, labels) < log_likelihood_of(normal_scores, others)


def _total_correlation(bins: Indices, labels: Indices) -> float:
    """The part that the labels explain: what each column tells of them, less their entropy."""
    own = _entropy(labels)
    return sum(own + _entropy(column) - _entropy(labels * BINS + column) for column in bins.T) - own


def _entropy(codes: Indices) -> float:
    counts = np.bincount(codes)
    shares: Vector = counts[counts > 0] / len(codes)
    return float(-shares @ np.log(shares))
