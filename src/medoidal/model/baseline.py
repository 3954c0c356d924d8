"""How each column's values were spread in the fit, to compare later rows with."""

from dataclasses import dataclass, replace

import numpy as np

from medoidal._base.format_constants import FIRST_HASHED_CODE, LARGEST_VALUE
from medoidal._base.invariants import require, require_lengths
from medoidal._base.types import Mask, Matrix, Objects, Schema, Vector, count, take
from medoidal.distances import ColumnMetric, Metric
from medoidal.distances.cells import Cells
from medoidal.distances.columns.metric import cells_of
from medoidal.streaming.survey import spread_rows

ROWS, CELLS, FEWEST_ROWS = 2_048, 1 << 18, 128  # to judge by; a share is then within about 1%
BINS = 10
TAIL = 0.01  # of the fit's values on each side, which may be wild themselves
MARGIN = 0.25  # of the range between the tails, so that a column may creep from month to month


@dataclass(frozen=True)
class Baseline:
    """It holds percentiles and counts of each column on its own, and no row."""

    cells: Cells
    limits: Matrix  # (BINS + 1, columns): the lowest usual value, the deciles, and the highest
    codes: Vector  # of the categories that the fit saw but does not list
    bins: Matrix  # (BINS + 2, columns): counts of usual values by decile, of odd ones, of blanks
    used: Mask  # whether the column has a say in a row's cluster

    def check(self) -> None:
        require_lengths(self.cells.size, self.limits.T, self.bins.T, self.used)
        require((len(self.limits), len(self.bins)) == (BINS + 1, BINS + 2), "its bins are wrong")
        counted = np.isfinite(self.bins).all() and self.bins.min() >= 0 and self.bins.sum(0).all()
        require(counted and not self.cells.angles, "its bins are wrong")

    def odd(self, values: Matrix) -> Matrix:
        """Which values are numbers well outside the fit's, or categories that it never saw."""
        odd: Matrix = (values < self.limits[0]) | (values > self.limits[-1])
        if len(self.codes) and odd.any():
            odd &= ~(np.isin(values, self.codes) & self.cells.of_type("category"))
        return odd

    def count(self, values: Matrix) -> Matrix:
        """As ``bins``. Rows with no values join no cluster, and count only if all are such."""
        filled = (values == values).any(axis=1)
        values = values[filled] if filled.any() else values
        places = sum((values > limit).view(np.int8) for limit in self.limits[1:-1])
        places = np.where(values != values, BINS + 1, np.where(self.odd(values), BINS, places))
        # A bin at a time, as one count of all would take 16 bytes a value, of up to 13 million.
        return np.array([(places == place).sum(axis=0) for place in range(BINS + 2)], np.float64)


def has_columns(schema: Schema, metric: Metric) -> bool:
    tabular = schema.kind in ("numbers", "table") and not metric.warps
    return tabular and metric.has_objects


def rows_to_judge(schema: Schema) -> int:
    return min(ROWS, max(FEWEST_ROWS, CELLS // schema.width))


def deciles(values: Matrix) -> Matrix:
    """Of each column's known values, with a percentile of each tail at the ends."""
    ascending, last = np.sort(values, axis=0), np.maximum((values == values).sum(axis=0) - 1, 0)
    shares = np.linspace(0, 1, BINS + 1).clip(TAIL, 1 - TAIL)
    places = np.rint(np.outer(shares, last)).astype(np.int64)
    limits: Matrix = np.nan_to_num(np.take_along_axis(ascending, places, axis=0))
    return limits


def baseline_of(rows: Objects, schema: Schema, metric: Metric) -> Baseline:
    cells = _plain_cells(schema, metric)
    chosen = take(rows, spread_rows(count(rows), rows_to_judge(schema)))
    values = np.asarray(cells.read(chosen), np.float64).clip(-LARGEST_VALUE, LARGEST_VALUE)
    limits = deciles(values)
    # A margin stops halfway to zero, or it would hide a unit that has shrunk.
    ends, outward = limits[[0, -1]], np.array([[-1], [1]])
    to_zero = np.where(ends * outward < 0, abs(ends) / 2, np.inf)
    limits[[0, -1]] += outward * np.minimum(MARGIN * (ends[1] - ends[0]), to_zero)
    limits[-1, cells.of_type("date")] = LARGEST_VALUE  # time passes
    listed = cells.of_type("category", "boolean", "time")
    limits[0, listed], limits[-1, listed] = 0, FIRST_HASHED_CODE - 1

    categories = values[:, cells.of_type("category")]
    codes = np.unique(categories[categories >= FIRST_HASHED_CODE])
    used = np.fmax.reduce(values) > np.fmin.reduce(values)
    if isinstance(metric, ColumnMetric):
        used &= metric.weights[: cells.width] > 0
    baseline = Baseline(cells, limits, codes, np.empty((0, 0)), used)
    for column in categories.T:
        # Good and Turing: new categories will turn up as often as one was seen just once.
        found, times = np.unique(column, return_counts=True)
        column[np.isin(column, found[times == 1])] = -1
    values[:, cells.of_type("category")] = categories
    return replace(baseline, bins=baseline.count(values))


def _plain_cells(schema: Schema, metric: Metric) -> Cells:
    """The metric's way to read categories, with every number in its own unit."""
    cells = cells_of(schema, metric)
    columns = tuple(
        replace(of, type="category" if of.type == "ordered" else of.type, log_from=0.0)
        for of in cells.columns
    )
    return replace(cells, columns=columns, coded=False, angles=())
