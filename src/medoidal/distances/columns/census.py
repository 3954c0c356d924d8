"""What only a pass over the whole source can tell: moments, extremes and rare categories."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medoidal._base.types import Column, Matrix, Objects, Survey, Vector
from medoidal._kernels.jit import kernel
from medoidal.distances.cells import Cells, as_floats, fold
from medoidal.distances.columns.encoding import WILD

# A far value that this many rows reach is a feature of the data, and no slip of the finger.
EXTREMES = 5
# Beside those of the sample. Any other category is still told apart, by its hash.
LISTED_CATEGORIES = 1_000
ROWS_TO_JUDGE = 256
OFTEN_BLANK = 0.6  # the share of rows that a column then fills, at most
_TICK = re.compile(r"\W+|\w|-1|yes|true|checked|selected|ja|oui|s[ií]|sim|да")
_SLIGHT = re.compile(r"[\u0300-\u036f' \"()\[\]?*]")


class Census(NamedTuple):
    """The same, but for rounding, however the source is cut. Infinite where values run out."""

    rows: int
    filled_rows: int  # with a value in any column
    moments: Matrix  # the count, the sum and the sum of squares of each column's values
    lowest: Matrix  # (EXTREMES, columns), the most extreme first
    highest: Matrix
    categories: dict[int, list[str]]  # by the column's position


def take_census(survey: Survey, cells: Cells, sample_size: int = 0) -> Census:
    none = np.full((EXTREMES, cells.size), np.inf)
    total = Census(0, 0, np.zeros((3, cells.size)), none, -none, {})
    for part in survey.scan(partial(_measure, cells), sample_size):
        total = Census(
            total.rows + part.rows,
            total.filled_rows + part.filled_rows,
            total.moments + part.moments,
            np.sort(np.vstack([total.lowest, part.lowest]), axis=0)[:EXTREMES],
            -np.sort(-np.vstack([total.highest, part.highest]), axis=0)[:EXTREMES],
            {
                position: sorted({*total.categories.get(position, ()), *found})[:LISTED_CATEGORIES]
                for position, found in part.categories.items()
            },
        )
    return total


def with_categories(cells: Cells, sample: Objects, census: Census) -> Cells:
    """List each column's categories in alphabetical order, spelled as in the sample."""
    columns = list(cells.columns)
    for position, found in census.categories.items():
        spellings = [*_distinct(sample, position), *found]
        first = {fold(text): text.strip() for text in reversed(spellings)}
        levels = tuple(first[key] for key in sorted(first) if key)
        columns[position] = replace(columns[position], levels=levels)
    return replace(cells, columns=tuple(columns))


def with_ticks(cells: Cells, census: Census) -> tuple[Cells, Census]:
    """Take a column that holds one mark and blanks as yes and no.

    A mark such as UK may be a constant that a few rows lack, unless the table is often blank.
    """
    marks = dict(_lone_marks(cells, census))
    often_blank = (census.moments[0, list(marks)] <= OFTEN_BLANK * census.filled_rows).any()
    ticks = [at for at, mark in marks.items() if often_blank or _TICK.fullmatch(mark)]
    columns, lowest, highest = list(cells.columns), census.lowest.copy(), census.highest.copy()
    for at in ticks:
        if columns[at].type == "category":
            columns[at] = replace(columns[at], levels=("", *columns[at].levels))
        else:
            (highest if marks[at] == "-1" else lowest)[:, at] = 0
    cells = replace(cells, columns=tuple(columns), ticks=(*cells.ticks, *ticks))
    return cells, census._replace(lowest=lowest, highest=highest)


def _lone_marks(cells: Cells, census: Census) -> Iterator[tuple[int, str]]:
    """The columns of blanks and one category, one whole number from 1, or true (also as -1)."""
    counts, lowest, highest = census.moments[0], census.lowest[0], census.highest[0]
    in_angles = {at for angles in cells.angles for at in angles.columns}
    for at in np.flatnonzero((counts > 0) & (counts < census.filled_rows)).tolist():
        kind = cells.columns[at].type if at < len(cells.columns) and at not in in_angles else None
        if kind == "category" and len(cells.columns[at].levels) == 1:
            yield at, fold(cells.columns[at].levels[0])
        elif kind in ("number", "boolean") and (
            lowest[at] == highest[at] in (-1, max(1, lowest[at] // 1))
        ):
            yield at, f"{lowest[at]:g}"


def ticked_cells(survey: Survey) -> Cells:
    """For a metric that needs no census otherwise, which is taken only if there may be ticks."""
    cells = Cells.of(survey.schema)
    if not cells.columns or cells.of_type("category").any():
        return cells
    values = as_floats(cells.read(survey.sample(ROWS_TO_JUDGE)))
    varied = np.fmax.reduce(values) > np.fmin.reduce(values)
    if (varied | ~np.isnan(values).any(axis=0)).all():
        return cells
    return with_ticks(cells, take_census(survey, cells))[0]


def near_twins(cells: Cells) -> list[str]:
    """Categories that differ only in accents, spaces or stray marks, and may be distinct words."""
    found = []
    for column in cells.columns:
        first: dict[str, str] = {}
        for level in column.levels:
            bare = _SLIGHT.sub("", unicodedata.normalize("NFD", fold(level)))
            if first.setdefault(bare, level) != level:
                found.append(f"{first[bare]} and {level} in {column.name}")
    return found


def _distinct(table: Objects, position: int) -> list[str]:
    return [text for text in table.column(position).unique().to_pylist() if text is not None]


def _measure(cells: Cells, objects: Objects) -> Census:
    columns, categories = list(cells.columns), {}
    for at, column in enumerate(cells.columns):
        if column.type == "category":  # which has no codes yet, so only its presence is measured
            categories[at] = sorted(_distinct(objects, at))[:LISTED_CATEGORIES]
            present = pc.binary_length(objects[at]).cast(pa.bool_())
            objects, columns[at] = objects.set_column(at, column.name, present), Column(column.name)
    values = as_floats(replace(cells, columns=tuple(columns)).read(objects))
    extremes = np.full((2, EXTREMES, values.shape[1]), -np.inf)
    moments = np.zeros((3, values.shape[1]))
    _keep_extremes(values, extremes)
    filled = _add_moments(values, moments)
    return Census(len(values), filled, moments, -extremes[0], extremes[1], categories)


@kernel
def _add_moments(values: Matrix, moments: Matrix) -> int:
    """Returns the number of rows that have a value."""
    counts, sums, squares = moments[0], moments[1], moments[2]
    filled = 0
    for row in range(len(values)):
        found = False
        for column in range(values.shape[1]):
            known = values[row, column] == values[row, column]
            value = np.float64(values[row, column]) if abs(values[row, column]) < WILD else 0.0
            counts[column] += known
            sums[column] += value
            squares[column] += value * value
            found |= known
        filled += found
    return filled


@kernel
def _keep_extremes(values: Matrix, extremes: Matrix) -> None:
    """Keep the largest of each column's negated values, and of its values, in falling order."""
    for row in range(len(values)):
        for side in range(2):
            sign, least = 2.0 * side - 1.0, extremes[side, EXTREMES - 1]
            for column in range(values.shape[1]):
                value = sign * values[row, column]
                if least[column] < value < np.inf:
                    _insert(value, extremes[side, :, column])


@kernel
def _insert(value: float, falling: Vector) -> None:
    place = len(falling) - 1
    while place > 0 and falling[place - 1] < value:
        falling[place] = falling[place - 1]
        place -= 1
    falling[place] = value
