"""The swap search between rows and candidates, however many pairs they make."""

import numpy as np

from medoidal._base.parallel import Workers
from medoidal._base.types import Block, Indices, Points, count, take
from medoidal.distances import Metric
from medoidal.distances.matrices import STRIP_ROWS, matrix_between, nearest, own_distances, strips
from medoidal.model.ivf_index import IVFIndex, Neighbours
from medoidal.solvers.fasterpam import Swapped, swap_medoids
from medoidal.solvers.sparse_fasterpam import swap_listed
from medoidal.streaming.budget import searches_matrix
from medoidal.streaming.parts import span_rows

# Without a matrix, a row may be served by so many of the nearest first medoids, and of the others.
LISTED_MEDOIDS, LISTED_RIVALS = 8, 24
ROUND_GROWTH = 8  # a round draws one seed for so many before it, so that few share a group


def swap_from(
    metric: Metric, served: Block, candidates: Points, start: Indices, passes: int, workers: Workers
) -> Swapped:
    """The candidates that serve some rows best, from the distinct ones at ``start`` on."""
    if searches_matrix(metric, len(served), count(candidates), len(start)):
        matrix = matrix_between(metric, served.points, candidates, workers)
        return swap_medoids(matrix, served.weights, start, passes)
    lists, rivals = [], np.setdiff1d(np.arange(count(candidates)), start)
    for some, most in ((start, LISTED_MEDOIDS), (rivals, LISTED_RIVALS)):
        if len(some):
            found = nearest_few(metric, served.points, take(candidates, some), most, workers)
            lists.append((some[found.vertices], found.distances))
    listed, distances = map(np.hstack, zip(*lists, strict=True))
    return swap_listed(listed, distances, served.weights, start, passes)


def spread_in_rounds(
    metric: Metric, rows: Block, k: int, rng: np.random.Generator, workers: Workers
) -> Indices:
    """Up to k rows as k-means++ draws them, but many at a time and with no matrix."""
    chosen, distances = np.arange(0), np.full(len(rows), np.inf)
    chances, own = rows.weights, own_distances(metric, rows.points)
    while len(chosen) < k and chances.any():
        wanted = min(1 + len(chosen) // ROUND_GROWTH, k - len(chosen), np.count_nonzero(chances))
        drawn = np.argsort(-chances / rng.exponential(size=len(rows)), kind="stable")[:wanted]
        to_drawn = nearest(metric, rows.points, take(rows.points, drawn), workers)[1]
        chosen, distances = np.append(chosen, drawn), np.minimum(distances, to_drawn)
        chances = rows.weights * (distances - own).clip(0)
        chances[chosen] = 0
    return chosen


def nearest_few(
    metric: Metric, rows: Points, others: Points, most: int, workers: Workers
) -> Neighbours:
    """Each row's ``most`` nearest others, by every distance, of which few are held at a time."""
    index, most = IVFIndex(others, np.array([count(others)]), 0), min(most, count(others))
    parts = strips(count(rows), min(STRIP_ROWS, span_rows(metric.row_bytes)))
    return Neighbours.join(
        workers.map(lambda strip: index.search(metric, rows[strip], most), parts)
    )
