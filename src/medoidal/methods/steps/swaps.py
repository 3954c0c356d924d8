"""The swap search between rows and candidates, however many pairs they make."""

import numpy as np
from scipy import sparse

from medoidal._base.parallel import SERIAL, Workers
from medoidal._base.types import Block, Indices, Points, Vector, count, take
from medoidal.distances import Metric
from medoidal.distances.base import STRIP_PAIRS
from medoidal.distances.matrices import STRIP_ROWS, matrix_between, nearest, own_distances, strips
from medoidal.model.ivf_index import IVFIndex, Neighbours
from medoidal.solvers.fasterpam import Swapped, swap_medoids
from medoidal.solvers.sparse_fasterpam import swap_listed
from medoidal.streaming.budget import searches_matrix
from medoidal.streaming.parts import span_rows

LISTED_MEDOIDS = 6  # of the first ones, that may serve a row. With fewer, some cannot be dropped
REACH = 3  # a rival must be nearer to a row than its third medoid; others seldom come to serve it
MOST_RIVALS = 64  # for each row, on average
ROUND_GROWTH = 8  # a round draws one seed for so many before it, so that few share a group


def swap_from(
    metric: Metric, served: Block, candidates: Points, start: Indices, passes: int, workers: Workers
) -> Swapped:
    """The candidates that serve some rows best, from the distinct ones at ``start`` on."""
    if searches_matrix(metric, len(served), count(candidates), len(start)):
        matrix = matrix_between(metric, served.points, candidates, workers)
        return swap_medoids(matrix, served.weights, start, passes)
    listed = listed_distances(metric, served.points, candidates, start, workers)
    return swap_listed(listed, served.weights, start, passes)


def listed_distances(
    metric: Metric, rows: Points, candidates: Points, start: Indices, workers: Workers
) -> sparse.coo_array:
    """Each row's distances to its nearest few of ``start``, and to the rivals within reach."""
    rivals = np.setdiff1d(np.arange(count(candidates)), start)
    medoid_points, rival_points = take(candidates, start), take(candidates, rivals)

    def entries(strip: slice) -> tuple[Indices, Indices, Vector]:
        found = nearest_few(metric, rows[strip], medoid_points, LISTED_MEDOIDS, SERIAL)
        to_rivals = metric.between(rows[strip], rival_points)
        reach = found.distances[:, REACH - 1, None] if len(start) >= REACH else np.inf
        if np.count_nonzero(near := to_rivals < reach) > MOST_RIVALS * len(near):  # a bad start
            near &= to_rivals < np.partition(to_rivals, MOST_RIVALS)[:, MOST_RIVALS, None]
        listers, columns = np.divmod(np.flatnonzero(near), max(1, len(rivals)))
        return (
            strip.start + np.append(np.indices(found.vertices.shape)[0], listers),
            np.append(start[found.vertices], rivals[columns]),
            np.append(found.distances, to_rivals[listers, columns]),
        )

    size = min(STRIP_ROWS, span_rows(metric.row_bytes), STRIP_PAIRS // count(candidates) + 1)
    parts = workers.each(entries, strips(count(rows), size))
    listers, listed, distances = map(np.concatenate, zip(*parts, strict=True))
    places = listers.astype(np.int32), listed.astype(np.int32)
    return sparse.coo_array((distances, places), (count(rows), count(candidates)))


def spread_in_rounds(
    metric: Metric, rows: Block, k: int, rng: np.random.Generator, workers: Workers
) -> Indices:
    """Up to k rows as k-means++ draws them, but many at a time and with no matrix."""
    chosen, distances = np.arange(0), np.full(len(rows), np.inf)
    chances, own = rows.weights, own_distances(metric, rows.points)
    while len(chosen) < k and chances.any():
        wanted = min(
            1 + len(chosen) // ROUND_GROWTH, k - len(chosen), int(np.count_nonzero(chances))
        )
        drawn = draw_distinct(chances, wanted, rng)
        to_drawn = nearest(metric, rows.points, take(rows.points, drawn), workers)[1]
        chosen, distances = np.append(chosen, drawn), np.minimum(distances, to_drawn)
        chances = rows.weights * (distances - own).clip(0)
        chances[chosen] = 0
    return chosen


def draw_distinct(chances: Vector, most: int, rng: np.random.Generator) -> Indices:
    """Positions drawn without replacement, as the first to arrive at those rates."""
    keys, most = -chances / rng.exponential(size=len(chances)), min(most, len(chances))
    drawn = np.flatnonzero(keys <= np.partition(keys, most - 1)[most - 1])
    return drawn[np.argsort(keys[drawn], kind="stable")[:most]]


def nearest_few(
    metric: Metric, rows: Points, others: Points, most: int, workers: Workers
) -> Neighbours:
    """Each row's ``most`` nearest others, by every distance, of which few are held at a time."""
    index, most = IVFIndex(others, np.array([count(others)]), 0), min(most, count(others))
    parts = strips(count(rows), min(STRIP_ROWS, span_rows(metric.row_bytes)))
    return Neighbours.join(
        workers.map(lambda strip: index.search(metric, rows[strip], most), parts)
    )
