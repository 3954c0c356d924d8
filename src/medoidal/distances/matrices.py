"""Whole matrices of distances, filled on all cores."""

import numpy as np

from medoidal._base.limits import MAX_MATRIX_ROWS
from medoidal._base.parallel import SERIAL, Workers
from medoidal._base.types import Indices, Matrix, Points, Vector, count
from medoidal._kernels.pairwise import MIRROR_COLUMNS
from medoidal.distances.base import Metric

STRIP_ROWS = 512
THREADED_BYTES = 1 << 28  # of dense rows. Comparing fewer takes a few ms, too short for threads
PAIR_BYTES = 64  # a pair's fixed cost, as the bytes that could be compared in that time


def workers_for(metric: Metric, pairs: int, workers: Workers) -> Workers:
    """The workers, unless so many distances take less time than it does to hand them out."""
    quick = metric.dense and pairs * (PAIR_BYTES + metric.row_bytes) < THREADED_BYTES
    return SERIAL if quick else workers


def strips(rows: int, size: int = STRIP_ROWS) -> list[slice]:
    return [slice(low, low + size) for low in range(0, rows, size)]


def matrix_between(metric: Metric, rows: Points, others: Points, workers: Workers) -> Matrix:
    matrix = np.empty((count(rows), count(others)), np.float32)

    def fill(strip: slice) -> None:
        metric.fill(rows[strip], others, matrix[strip])

    workers_for(metric, matrix.size, workers).each(fill, strips(len(matrix)))
    return matrix


def matrix_within(metric: Metric, points: Points, workers: Workers) -> Matrix:
    """The symmetric matrix, with each pair computed once where that saves time."""
    if metric.dense and points.shape[1] <= MIRROR_COLUMNS:
        return matrix_between(metric, points, points, workers)
    matrix = np.empty((count(points), count(points)), np.float32)

    def fill(tile_at: tuple[slice, slice]) -> None:
        down, across = tile_at
        if down == across:
            matrix[down, down] = metric.within(points[down])
        else:
            matrix[down, across] = tile = metric.between(points[down], points[across])
            matrix[across, down] = tile.T

    runs = strips(len(matrix))
    tiles = [(down, across) for place, down in enumerate(runs) for across in runs[place:]]
    workers.each(fill, tiles)
    return matrix


def nearest(
    metric: Metric, rows: Points, others: Points, workers: Workers
) -> tuple[Indices, Vector]:
    """``metric.nearest``, with a share of the rows for each thread."""
    workers = workers_for(metric, count(rows) * count(others), workers)
    shares = strips(count(rows), workers.share(count(rows), 4 * STRIP_ROWS))
    parts = workers.each(lambda share: metric.nearest(rows[share], others), shares)
    positions, distances = zip(*parts, strict=True)
    return np.concatenate(positions), np.concatenate(distances)


def own_distances(metric: Metric, points: Points) -> Vector:
    """Each row's distance to itself, which is above zero where it has missing values."""
    blocks = metric.within_chunks(points, 16)
    return np.diagonal(blocks, axis1=1, axis2=2).ravel()[: count(points)]


def check_matrix_rows(method: str, rows: int, what: str = "rows") -> None:
    if rows > MAX_MATRIX_ROWS:
        raise ValueError(
            f"{method} holds every distance, so it takes at most {MAX_MATRIX_ROWS:,} {what}, "
            f"not {rows:,}. Use IMMFC, which takes any number."
        )
