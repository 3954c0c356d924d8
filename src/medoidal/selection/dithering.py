"""Noise that closes the gaps between a column's values.

Otherwise the rows that share a whole number, or a combination of categories, would pass for a
cluster. Gaps remain where columns agree with one another.
"""

import numpy as np

from medoidal._base.types import Matrix, Vector
from medoidal.distances import Metric
from medoidal.distances.columns import as_columns
from medoidal.selection import constants


def dither(metric: Metric, points: Matrix, rng: np.random.Generator) -> tuple[Matrix, Vector]:
    """The points with each value spread over the step to the next, and the steps of its numbers.

    A handful of rows that are repeated over and over are clusters, though.
    """
    some, categories = points[: constants.ROWS], dithered_categories(metric)
    steps = np.array([_step(values) for values in np.sort(some.T, axis=1)], np.float32)
    if metric.has_categories:
        steps[as_columns(metric).categorical] = 0
    gaps = steps.any() or categories
    if not gaps or len(np.unique(metric.fingerprints(some))) <= constants.MOST_PARTS:
        return points, np.zeros_like(steps)
    points, widths = points.copy(), steps.copy()
    for column in categories:
        widths[column] = as_columns(metric).caps[column]
        points[:, column] = _ranks(points[:, column]) * widths[column]
    return points + (rng.random(points.shape, np.float32) - 0.5) * widths, steps


def dithered_categories(metric: Metric) -> list[int]:
    """Their columns. One that outweighs all the rest does make clusters, and is left as it is."""
    if not metric.has_categories:
        return []
    return np.flatnonzero(as_columns(metric).lesser_categories(constants.DECISIVE)).tolist()


def _ranks(codes: Vector) -> Vector:
    """Categories side by side on a line, the commonest first, so that none makes a valley."""
    _, categories, counts = np.unique(codes, return_inverse=True, return_counts=True)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    return np.where(np.isnan(codes), np.nan, ranks[categories])


def _step(ascending: Vector) -> float:
    """The usual gap between distinct values that mostly repeat, or 0 if no gap is usual."""
    gaps = np.diff(ascending[ascending == ascending])
    rises = np.sort(gaps[gaps > 0])
    if not 0 < 2 * len(rises) < len(gaps):
        return 0.0
    step = float(rises[len(rises) // 2])
    return step if 3 * np.count_nonzero(abs(rises - step) < step / 100) > len(rises) else 0.0
