"""Which columns have nothing to do with the others, by Pearson's chi-squared test."""

from collections import defaultdict
from functools import cached_property

import numpy as np
from scipy.sparse import csgraph

from medoidal._base.types import Block, Indices, Mask, Matrix, Vector
from medoidal.distances.columns import ColumnMetric
from medoidal.selection.dependence import BINS
from medoidal.selection.valleys import lines_between
from medoidal.solvers.column_relevance import has_valley

STANDARD_ERRORS = 3  # chance passes one test in 500, and more with rare values, which errs safely
MOST_DEVIATIONS = 5  # which one normal value, or one chance correlation, in a million passes
MOST_UNSCALED = 100  # columns; more are mostly embeddings, and their pairs would outlast the fit


class Relations:
    """Among the columns of some rows."""

    def __init__(self, rows: Block, strata: Indices | None = None) -> None:
        """With ``strata``, numbered from 0, only the relations within each of those count."""
        self._rows = rows
        self._strata = np.zeros(len(rows), np.int64) if strata is None else strata

    def has_any(self, column: int) -> bool:
        others = (other for at, other in enumerate(self._codes) if at != column)
        return any(self._are_dependent(self._codes[column], other) for other in others)

    def follows_any(self, labels: Indices, columns: list[int]) -> bool:
        codes = _coded(labels)
        return any(self._are_dependent(codes, self._codes[column]) for column in columns)

    @cached_property
    def _codes(self) -> list[Indices]:
        return [_coded(values) for values in self._rows.points.T]

    @cached_property
    def _counts(self) -> Vector:
        """The weights, scaled so that they add up to Kish's effective number of rows."""
        shares = self._rows.weights / self._rows.weights.sum()
        counts: Vector = shares / (shares @ shares)
        return counts

    def _are_dependent(self, one: Indices, other: Indices) -> bool:
        shape = self._strata.max() + 1, one.max() + 1, other.max() + 1
        cells = (self._strata * shape[1] + one) * shape[2] + other
        tables = np.bincount(cells, self._counts, np.prod(shape)).reshape(shape)
        down, across = tables.sum(axis=2, keepdims=True), tables.sum(axis=1, keepdims=True)
        expected = down * across / down.sum(axis=1, keepdims=True)
        chi_squared = np.sum((tables - expected) ** 2 / np.where(expected > 0, expected, 1))
        freedom = np.sum(((down > 0).sum(axis=1) - 1) * ((across > 0).sum(axis=2) - 1))
        # Fisher's approximation: the root of twice the statistic has a standard error of 1.
        return bool(np.sqrt(2 * chi_squared) - np.sqrt(2 * freedom) > STANDARD_ERRORS)


def may_have_noise(metric: ColumnMetric) -> bool:
    """Unequal spreads say how much each column is to count, and a direction needs them all."""
    narrow = metric.cells.width <= MOST_UNSCALED
    return metric.is_standardised or (narrow and metric.has_equal_spreads and not metric.spherical)


def noise_numbers(metric: ColumnMetric, rows: Block, relations: Relations) -> list[int]:
    """The columns of numbers that are related to no other, and make no groups on their own."""
    # With under a row for each pair of bins, a relation between two numbers would go unseen.
    if not may_have_noise(metric) or len(rows) < BINS**2:
        return []
    numbers = metric.cells.of_type("number", "date") & ~_are_correlated(rows.points)
    for space in metric.cells.spaces:
        numbers[space] = False
    return [
        column
        for column in np.flatnonzero(numbers).tolist()
        if not relations.has_any(column) and _is_one_hump(rows.points[:, column])
    ]


def are_pieces_of_noise(noise: Matrix, weights: Vector, pieces: Indices, wholes: Indices) -> bool:
    """Whether, of the wholes in several pieces, most join up with no valley in the ``noise``.

    The rows have the labels ``pieces`` with those columns, and ``wholes`` without them.
    """
    noise = np.nan_to_num(noise)
    means_by_whole = defaultdict(list)
    for piece in np.unique(pieces):
        own = pieces == piece
        means_by_whole[np.bincount(wholes[own]).argmax()].append(noise[own].mean(axis=0))
    parts = []
    for means in means_by_whole.values():
        # Noise is alike in every cluster, so all rows count, which fills one cluster's chance gap.
        nearest_mean = np.square(noise[:, None] - means).sum(axis=2).argmin(axis=1)
        if nearest_mean.any():
            joined = lines_between(noise, weights, nearest_mean).lack_clear_valley
            parts.append(csgraph.connected_components(joined, directed=False)[0])
    # Among many wholes, a few are cut far out in a tail, where the slope passes for a valley.
    return not parts or parts.count(1) > len(parts) / 2


def _are_correlated(points: Matrix) -> Mask:
    """Which columns plainly go with another. This spares most data the slower test."""
    with np.errstate(all="ignore"):
        correlations = np.corrcoef(np.nan_to_num(points), rowvar=False)
    np.fill_diagonal(correlations, 0)
    correlated: Mask = (abs(correlations) * np.sqrt(len(points)) > MOST_DEVIATIONS).any(axis=0)
    return correlated


def _is_one_hump(values: Vector) -> bool:
    """With no valley, no value that fills a bin, and no far rows, any of which may be a group."""
    known = np.sort(values[~np.isnan(values)]).astype(np.float64)
    if not len(known) or BINS * np.unique(known, return_counts=True)[1].max() > len(known):
        return False
    return abs(known - known.mean()).max() < MOST_DEVIATIONS * known.std() and not has_valley(known)


def _coded(values: Vector) -> Indices:
    """The values numbered from 0, with neighbours in one bin if they are many."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    bins = (np.cumsum(counts) - counts) * BINS // len(values)
    return np.unique(bins, return_inverse=True)[1][codes] if len(counts) > BINS else codes
