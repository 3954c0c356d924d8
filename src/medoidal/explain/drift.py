"""How new rows differ from those of the fit, column by column.

A value is strange if it is blank, a category that the fit never saw, or a number well outside the
fit's. A column is shifted when a tenth of the rows have moved to other deciles. It is broken when
more than half have turned strange, or have moved just as another unit would move them. In each
case, it takes more than chance would give.
"""

import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import scipy

from medoidal._base.errors import DriftWarning
from medoidal._base.text import clipped, column_title, listed, percent, rounded
from medoidal._base.types import Mask, Matrix, Objects, Schema, Vector
from medoidal.data import Source, arrow, as_source, as_table
from medoidal.data.infer.cells import MISSING, tidy
from medoidal.data.infer.column_names import Names
from medoidal.distances.series_levels import z_normalized
from medoidal.explain.tables import Cell, Tabular, html_table
from medoidal.explain.units import WRITERS
from medoidal.model.baseline import BINS, Baseline, deciles, has_columns, rows_to_judge
from medoidal.model.fitted import Model
from medoidal.model.labelling import Detail
from medoidal.streaming.survey import Glimpse

BROKEN, SHIFTED = 0.5, 0.1  # shares of the rows
CHANCE = 1e-6  # that rows like the fit's are found to differ in any column
# Another unit multiplies all deciles by one factor, of more than a good season would ...
LEAST_FACTOR = 5
MISFIT = 0.3  # ... to within this share of their spread, which allows for rounding to whole units
# A segment of the old rows shows in other columns too, by this share and at this chance.
SEGMENT, SEGMENT_CHANCE = 0.25, 0.01
FEWEST_ROWS = 3  # fewer cannot rule chance out, so they are not even looked at
MOST_NAMED, MOST_SHOWN, LONGEST_NAME = 5, 60, 40


class ColumnDrift(NamedTuple):
    """How one column differs from the fit's.

    Attributes
    ----------
    column : str
    status : {"steady", "shifted", "broken"}
    moved : float
        The share of rows that would have to change for it to look as it did.
    strange, strange_in_fit : float
        The share of values that are blank or unlike the fit's, now and in the fit.
    change : str
        The same in words.
    """

    column: str
    status: Literal["steady", "shifted", "broken"]
    moved: float
    strange: float
    strange_in_fit: float
    change: str


@dataclass(frozen=True, repr=False)
class Drift(Tabular):
    """A row for each feature, in the model's order."""

    columns: list[ColumnDrift]

    @property
    def broken(self) -> list[str]:
        """The columns in which most rows are strangers."""
        return [of.column for of in self.columns if of.status == "broken"]

    @property
    def shifted(self) -> list[str]:
        """The columns with milder drift."""
        return [of.column for of in self.columns if of.status == "shifted"]

    def to_arrow(self) -> pa.Table:
        """A row for each column, as an Arrow table."""
        return pa.Table.from_pylist([of._asdict() for of in self.columns])

    def _grid(self) -> list[list[str]]:
        worst = sorted(self.columns, key=lambda of: (of.status, -of.moved))[:MOST_SHOWN]
        return [["column", "status", "moved", "change"]] + [
            [clipped(of.column, LONGEST_NAME), of.status, percent(of.moved), of.change]
            for of in worst
        ]

    def __repr__(self) -> str:
        grid = self._grid()
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in grid)

    def _repr_html_(self) -> str:
        return html_table([list(map(Cell, row)) for row in self._grid()], "left")


def drift_line(columns: list[ColumnDrift], status: str) -> str:
    """The columns of this status and what changed in each, or nothing if there are none."""
    found = sorted((of for of in columns if of.status == status), key=lambda of: -of.moved)
    named = (f"{column_title(clipped(of.column, LONGEST_NAME))} ({of.change})" for of in found)
    start = "Most rows are unlike the fit's in" if status == "broken" else "Shifted since the fit:"
    return f"{start} {listed(named, MOST_NAMED, len(found))}." if found else ""


def drift(model: Model, X: Any) -> Drift:
    if not has_columns(model.schema, model.metric):
        raise ValueError(
            "Drift is measured by column, and these rows have none. Try outlier_score."
        )
    if (baseline := model.baseline()) is None:
        raise ValueError("This predict-only model is from 0.1.0, and lacks the figures of its fit.")
    source = model.read(X).source
    if not source.n_rows:
        raise ValueError("X has no rows to compare with those of the fit.")
    return Drift(_compared(baseline, _glimpse(source), model.schema, every=True))


def watch(model: Model, source: Source) -> Glimpse | None:
    """The rows to judge a source by, if it can be judged."""
    able = source.n_rows >= FEWEST_ROWS and has_columns(model.schema, model.metric)
    return _glimpse(source) if able and model.baseline() else None


def drifted(model: Model, glimpse: Glimpse | None) -> list[ColumnDrift]:
    """The columns that are not steady."""
    if glimpse is None or (baseline := model.baseline()) is None:
        return []
    return _compared(baseline, glimpse, model.schema, every=False)


def warn_of_drift(model: Model, glimpse: Glimpse | None, stacklevel: int = 3) -> None:
    if problem := drift_line(drifted(model, glimpse), "broken"):
        advice = "Check their units and spelling. model.drift(X) has the figures."
        warnings.warn(f"{problem} {advice}", DriftWarning, stacklevel=stacklevel)


def watched_answers(model: Model, X: Any, detail: Detail) -> Matrix:
    """A model that rejects rows has its own answer to strangers, and gives no warning."""
    rows = model.read(X)
    glimpse = None if model.reject else watch(model, rows.source)
    answers = model.label(rows, detail, glimpse).array()
    warn_of_drift(model, glimpse, stacklevel=4)
    return answers


def _glimpse(source: Source) -> Glimpse:
    return Glimpse(source, rows_to_judge(source.schema))


def _as_fitted(objects: Objects, schema: Schema, fitted: Schema) -> Objects:
    """An update may bring values for columns that were empty, which the baseline lacks."""
    if schema.columns == fitted.columns:
        return objects
    table = as_table(objects, schema)
    blank = pa.nulls(len(table))
    kept = {of.name: table[of.name] if of in schema.columns else blank for of in fitted.columns}
    return as_source(pa.table(kept), like=fitted).take(np.arange(len(table))).objects


def _compared(
    baseline: Baseline, glimpse: Glimpse, fitted: Schema, *, every: bool
) -> list[ColumnDrift]:
    objects = _as_fitted(glimpse.objects(), glimpse.source.schema, fitted)
    values = np.asarray(baseline.cells.read(objects), np.float64)
    both = np.stack([baseline.bins, baseline.count(values)])
    before, now = both / both.sum(axis=1, keepdims=True)
    odd_before, odd_now = before[BINS:].sum(axis=0), now[BINS:].sum(axis=0)
    moved, chance = abs(now - before).sum(axis=0) / 2, CHANCE / values.shape[1]
    broken, shifted = baseline.used & (odd_now - odd_before > BROKEN), moved > SHIFTED
    if broken.any():
        broken &= _p_values(np.add.reduceat(both, [0, BINS], axis=1)) < chance
    rescaled = np.zeros_like(broken)
    if shifted.any():
        p_values = _p_values(both)
        shifted &= p_values < chance
        fits = (moved > SEGMENT) & _fit_other_units(baseline, values)
        others = baseline.used & ~(broken | fits | baseline.cells.of_type("date"))
        if not (others & (moved > SEGMENT) & (p_values < SEGMENT_CHANCE / len(moved))).any():
            rescaled = baseline.used & fits & shifted & (moved > BROKEN) & ~broken
        if rescaled.any():  # a segment would not show in columns that are independent of these
            broken[rescaled] = _correlated(values[:, rescaled], values[:, others], chance)

    def change(at: int) -> str:
        gains, kind = now[:, at] - before[:, at], _type_of(baseline, at)
        known = values[:, at][values[:, at] == values[:, at]]
        if not len(known) or (abs(gains[-1]) > max(moved[at] / 2, SHIFTED)):
            if word := _off_the_scale(glimpse, objects, baseline.cells.name(at)):
                return f'{percent(now[-1, at])} off its scale of answers, such as "{word}"'
            return f"{percent(now[-1, at])} blank, was {percent(before[-1, at])}"
        if kind == "category" and gains[BINS] == gains.max() > 0:
            name = objects[at][int(baseline.odd(values)[:, at].argmax())].as_py()
            return f'{percent(now[BINS, at])} new, such as "{clipped(name, LONGEST_NAME)}"'
        medians = float(np.sort(known)[len(known) // 2]), float(baseline.limits[BINS // 2, at])
        if kind in ("category", "boolean") or medians[0] == medians[1] or before[-1, at] == 1:
            return f"{percent(moved[at])} of the rows moved"
        if kind in WRITERS:
            return "median {}, was {}".format(*map(WRITERS[kind], medians))
        cause = ", as if in another unit" * int(rescaled[at])
        return f"median {rounded(*medians)}, was {rounded(*medians[::-1])}{cause}"

    return [
        ColumnDrift(
            baseline.cells.name(at),
            "broken" if broken[at] else "shifted" if shifted[at] else "steady",
            float(moved[at]),
            float(odd_now[at]),
            float(odd_before[at]),
            change(at),
        )
        for at in np.flatnonzero(broken | shifted | every).tolist()
    ]


def _fit_other_units(baseline: Baseline, values: Matrix) -> Mask:
    """Which columns of numbers have the fit's deciles, but for one factor."""
    old, new = baseline.limits[1:-1], deciles(values)[1:-1]
    with np.errstate(all="ignore"):  # a column of zeros has no factor
        factors = (old * new).sum(axis=0) / (new * new).sum(axis=0)
        misfits = abs(factors * new - old).sum(axis=0) / abs(old - old[len(old) // 2]).sum(axis=0)
        fits: Mask = (abs(np.log(factors)) > np.log(LEAST_FACTOR)) & (misfits < MISFIT)
    return fits & ~baseline.cells.of_type("category", "boolean", "date", "time")


def _correlated(columns: Matrix, others: Matrix, chance: float) -> Mask:
    """Whether each column's ranks go with those of any of the others, by more than chance."""
    first, second = (scipy.stats.rankdata(np.nan_to_num(of), axis=0) for of in (columns, others))
    correlations = z_normalized(first).T @ z_normalized(second) / len(columns)
    found: Mask = (scipy.special.chdtrc(1, len(columns) * correlations**2) < chance).any(axis=1)
    return found


def _off_the_scale(glimpse: Glimpse, objects: Objects, name: str) -> str | None:
    """The commonest of the cells that were read as missing from a scale, unless it is a blank."""
    if name not in glimpse.source.schema.reading.get("scales", ()):
        return None
    whole: Any = glimpse.source.take(glimpse.rows, whole=True).whole
    cells = whole[Names(whole.column_names, "").match(name) or name].filter(objects[name].is_null())
    words = Counter(tidy(arrow.flat(cells).cast(pa.string()), MISSING).to_pylist())
    word = max(words, key=words.__getitem__, default=None)
    return word and clipped(word, LONGEST_NAME)


def _type_of(baseline: Baseline, position: int) -> str:
    return baseline.cells.columns[position].type if baseline.cells.columns else "number"


def _p_values(counts: Matrix) -> Vector:
    """The G-test, for each column, that two samples share one spread: (2, bins, columns)."""
    totals, sizes = counts.sum(axis=0), counts.sum(axis=1, keepdims=True)
    expected = totals * sizes / sizes.sum(axis=0)
    statistics = 2 * (
        scipy.special.xlogy(counts, counts) - scipy.special.xlogy(counts, expected)
    ).sum(axis=(0, 1))
    p_values: Vector = scipy.special.chdtrc(
        np.maximum((totals > 0).sum(axis=0) - 1, 1), statistics.clip(0)
    )
    return p_values
