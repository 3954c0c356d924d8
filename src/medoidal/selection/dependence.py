"""Whether clusters explain how the columns go together, or only the shape of one column.

A Gaussian mixture gains likelihood from any skewed or tied column, though that has nothing to do
with the others. Such a column has no shape left once its values are replaced by their ranks.
"""

from statistics import NormalDist

import numpy as np

from medoidal._base.types import Indices, Mask, Matrix, Vector
from medoidal.evaluation.scores import entropy
from medoidal.selection import constants
from medoidal.solvers.gaussian_mixture import log_likelihood_of

BINS = 16  # of a column's ranks
SAME_VALUE = 0.005  # standard deviations within which values are tied, as dithering parts them


def explains_less(points: Matrix, labels: Indices, others: Indices) -> bool:
    """Whether the other labels do better, both with no form assumed and as Gaussians, of which
    they must also beat a single one.

    The first test alone is blind to bars that cross between the axes, and the second to bars that
    cross along them. The rows are in random order, which breaks ties.
    """
    rows = len(points)
    ranks = points.argsort(axis=0, kind="stable").argsort(axis=0)
    bins = ranks * BINS // rows
    if _total_correlation(bins, labels) >= _total_correlation(bins, others):
        return False
    normal_scores = np.vectorize(NormalDist().inv_cdf)((np.arange(rows) + 0.5) / rows)[ranks]
    own, single, other = (
        log_likelihood_of(normal_scores, of) for of in (labels, 0 * labels, others)
    )
    return max(own, single) < other


def tied_shares(points: Matrix, labels: Indices) -> Vector:
    """For each column, the share of rows that have its commonest value for no reason: the least
    in any of these clusters, and among the rows that do or do not tie in any other column."""
    tied = np.array([_at_commonest(values) for values in points.T], np.float64)
    groups = np.vstack([tied, 1 - tied, np.equal.outer(np.unique(labels), labels)])
    # A small group tells little, so each also gets a neighbourhood of average rows.
    prior, width = constants.NEIGHBOURS, len(tied)
    shares = (groups @ tied.T + prior * tied.mean(axis=1)) / (groups.sum(axis=1)[:, None] + prior)
    np.fill_diagonal(shares[width : 2 * width], 1)  # no column explains its own ties
    least: Vector = shares.min(axis=0)
    return least


def _at_commonest(values: Vector) -> Mask:
    lows = np.sort(values)
    highs = lows + SAME_VALUE * values.std()
    commonest = (np.searchsorted(lows, highs, "right") - np.arange(len(lows))).argmax()
    tied: Mask = (lows[commonest] <= values) & (values <= highs[commonest])
    return tied


def _total_correlation(bins: Indices, labels: Indices) -> float:
    """The part that the labels explain: what each column tells of them, less their entropy."""
    own = _entropy(labels)
    return sum(own + _entropy(column) - _entropy(labels * BINS + column) for column in bins.T) - own


def _entropy(codes: Indices) -> float:
    return entropy(np.unique(codes, return_counts=True)[1])
