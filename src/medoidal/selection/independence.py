"""Which categories have nothing to do with the other columns, by Pearson's chi-squared test."""

import numpy as np

from medoidal._base.types import Block, Indices, Matrix, Vector
from medoidal.distances import Metric
from medoidal.selection.dependence import BINS
from medoidal.selection.dithering import dithered_categories
from medoidal.streaming.budget import is_wide

STANDARD_ERRORS = 3  # chance passes one test in 500, and more with rare values, which errs safely


def unrelated_categories(metric: Metric, rows: Block) -> list[int]:
    """Their columns. One that outweighs all the rest is never among them."""
    categories = dithered_categories(metric)
    # Among many columns a mismatch outweighs little, and the pairs to test would be too many.
    if not categories or is_wide(metric):
        return []
    codes, counts = [_coded(values) for values in rows.points.T], _as_counts(rows.weights)

    def is_related(column: int) -> bool:
        others = (other for at, other in enumerate(codes) if at != column)
        return any(_are_dependent(codes[column], other, counts) for other in others)

    return [column for column in categories if not is_related(column)]


def depend_on_any(labels: Indices, columns: Matrix, weights: Vector) -> bool:
    codes, counts = _coded(labels), _as_counts(weights)
    return any(_are_dependent(codes, _coded(values), counts) for values in columns.T)


def _coded(values: Vector) -> Indices:
    """The values numbered from 0, with neighbours in one bin if they are many."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    bins = (np.cumsum(counts) - counts) * BINS // len(values)
    return np.unique(bins, return_inverse=True)[1][codes] if len(counts) > BINS else codes


def _as_counts(weights: Vector) -> Vector:
    """Scaled so that they add up to Kish's effective number of rows."""
    shares = weights / weights.sum()
    counts: Vector = shares / (shares @ shares)
    return counts


def _are_dependent(one: Indices, other: Indices, counts: Vector) -> bool:
    height, width = one.max() + 1, other.max() + 1
    table = np.bincount(one * width + other, counts, height * width).reshape(height, width)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    chi_squared, freedom = np.sum((table - expected) ** 2 / expected), (height - 1) * (width - 1)
    # Fisher's approximation: the root of twice the statistic has a standard error of 1.
    return bool(np.sqrt(2 * chi_squared) - np.sqrt(2 * freedom) > STANDARD_ERRORS)
