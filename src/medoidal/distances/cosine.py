"""The cosine and correlation distances between dense rows."""

from dataclasses import dataclass, replace

import numpy as np

from medoidal._base.types import Matrix, Objects, Points, Vector
from medoidal._kernels.jit import kernel
from medoidal.distances.cells import as_floats
from medoidal.distances.columns import ColumnMetric, scales
from medoidal.distances.columns.census import ticked_cells
from medoidal.distances.columns.fit import SMALL_SAMPLE, inverse, sample_of, unfitted
from medoidal.distances.dense import directions
from medoidal.distances.request import Request

UNIT_ROUNDING = 0.01  # of a length of 1, stored in half precision or a few digits


@dataclass(frozen=True)
class CosineMetric(ColumnMetric):
    """Cosine or correlation, as squared distances between rows of one length.

    A row of zeros, or under correlation a constant one, has no direction and counts as empty.
    """

    @property
    def spherical(self) -> bool:
        return True

    def encode(self, objects: Objects, start: int = 0) -> Points:
        values = as_floats(self.cells.read(objects, start))
        points = np.empty(values.shape, np.float32)
        centred = self.name == "correlation"
        self._check(_unit_rows(values, self.multipliers, centred, points), start)
        return points

    def as_points(self, means: Matrix) -> Points:
        return directions(means)

    def decode(self, points: Points) -> Objects:
        """Directions, on the scale at which an encoded row has length 1."""
        return self._scores(points) * np.sqrt(2)


def has_unit_rows(rows: Objects) -> bool:
    """Whether dense or sparse rows all have length 1, as embeddings do, or have no values."""
    with np.errstate(over="ignore"):
        squares = (rows.astype(np.float64) ** 2).sum(axis=1)
    lengths = np.sqrt(squares[squares > 0])
    spread = (rows != 0).sum() > 2 * rows.shape[0]  # a row that marks one category has length 1 too
    return bool(spread) and len(lengths) > 1 and np.allclose(lengths, 1, 0, UNIT_ROUNDING)


def build(request: Request) -> ColumnMetric:
    request.allow("weights")
    metric = CosineMetric(**vars(unfitted(ticked_cells(request.survey), request, squared=True)))
    values = metric.cells.read(sample_of(request, SMALL_SAMPLE))
    points = metric.encode(values[~np.isinf(values).any(axis=1)])
    missing = scales.statistics(points, squared=True).differences * inverse(metric.multipliers)
    none = np.zeros_like(metric.categorical)
    return replace(metric, categorical=none, missing_scores=missing, treatment={})


@kernel
def _unit_rows(values: Matrix, roots: Vector, centred: bool, out: Matrix) -> int:
    """Rows of length √½, between which the squared distance is 1 - the cosine.

    ``roots`` are the square roots of the columns' weights. A missing value keeps its share of the
    length, and a row with no direction becomes all NaN. Returns as ``standardise`` does.
    """
    height, width = values.shape
    held = np.empty(width)
    for row in range(height):
        infinite = False
        for column in range(width):
            held[column] = values[row, column]
            infinite |= abs(held[column]) == np.inf
        if infinite:
            for column in range(width):
                if np.isinf(held[column]):
                    return int(row * width + column)
        _unit_row(held, roots, centred, out[row])
    return -1


@kernel
def _unit_row(row: Vector, roots: Vector, centred: bool, out: Vector) -> None:
    width = len(row)
    whole = present = size = 0.0
    for column in range(width):
        weight, known = roots[column] ** 2, row[column] == row[column]
        whole += weight
        present += weight if known else 0.0
        size += abs(row[column]) * 2.0**-20 if known and weight > 0 else 0.0
    if centred:
        # Starting from one of its own values leaves a constant row exactly zero.
        first = total = 0.0
        for column in range(width):
            if row[column] == row[column] and roots[column] > 0:
                first = row[column]
                break
        for column in range(width):
            row[column] -= first
            total += row[column] * roots[column] ** 2 if row[column] == row[column] else 0.0
        for column in range(width):
            row[column] -= total / present
    shrink, squares = 1 / size, 0.0  # so that no square overflows or underflows
    for column in range(width):
        row[column] *= roots[column] * shrink
        squares += row[column] ** 2 if row[column] == row[column] else 0.0
    factor = np.sqrt(0.5 * present / whole / squares) if 0 < squares < np.inf else np.nan
    for column in range(width):
        out[column] = row[column] * factor
