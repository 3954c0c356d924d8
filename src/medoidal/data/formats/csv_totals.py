"""Telling a last row of totals from a row of data."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from medoidal._base.types import Matrix
from medoidal.data import arrow
from medoidal.data.formats.csv_header import HEADER_COLUMNS, Row
from medoidal.data.infer import cells

ROUNDING = 0.001  # of a total
SURE_ADDENDS = 8  # fewer numbers may add up to the last ones by chance
SURE_DIGITS = 3  # and so may small counts, under a label that could be data
_FIGURE = re.compile(r"\D{0,4}?([\d.,' \xa0]{0,30}?\d)(?:(?:\.|,(?!\d{3}\b))(\d+))?\D{0,9}")
TOTALS = re.compile(
    r"(?i)((grand |sub)?total[es]?|totaal|all|sum(m[ae])?|suma|gesamt(summe|ergebnis)?|итого|всего"
    r"|[合总總][计計]|합계):?"
)


def ends_in_totals(tail: list[Row], above: Iterable[pa.Table]) -> bool | None:
    """Whether half the last row's figures are sums, or it says "Total" and one is that large.

    One sum alone may be chance, which gives None, unless the row is set apart from the data.
    All the rows ``above`` it are only read if it stands out from the others in the ``tail``.
    """
    last = tail[-1] if tail else []
    labels = {at for at, cell in enumerate(last) if TOTALS.fullmatch(cell)}
    figures = [at for at, cell in enumerate(last) if _size(cell)][:HEADER_COLUMNS]
    rows = [row for row in tail[:-1] if len(row) == len(last)]
    pairs = {at: sum(sorted(_size(row[at]) for row in rows)[-2:]) for at in figures}
    # In a column that doubles from row to row, each is about the sum of those above.
    large = [of < _size(last[at]) != 2 * _size(rows[-1][at]) for at, of in pairs.items() if of]
    if not figures or not (labels or sum(large) * 2 >= len(large) > 0):
        return False
    sums, sizes, counts = np.zeros((3, 2, len(figures)))
    for table in above:
        if any(cells.among(arrow.flat(table[at]), (last[at],)).true_count for at in labels):
            return False  # it is a category, such as "All"
        for place, at in enumerate(figures):
            numbers = _readings(arrow.flat(table[at]), last[at])
            sums[:, place] += np.nansum(numbers, axis=1)
            sizes[:, place] += np.nansum(abs(numbers), axis=1)
            counts[:, place] += np.count_nonzero(np.nan_to_num(numbers), axis=1)
    totals = np.hstack([_readings(arrow.strings([last[at]]), last[at]) for at in figures])
    equal = abs(totals - sums) <= ROUNDING * abs(totals)
    if labels and ((equal | (totals > sizes)) & (counts > 1)).any():
        return True
    addends = (counts * equal).max(axis=0)
    if np.count_nonzero(addends) * 2 < len(figures) or addends.sum() < SURE_ADDENDS:
        return False
    summed = [at for at, count in zip(figures, addends, strict=True) if count]
    return True if len(summed) > 1 or _is_set_apart(last, summed[0], rows) else None


def _is_set_apart(last: Row, summed: int, rows: list[Row]) -> bool:
    """Whether a row with one sum has a label of its own, which for a small sum must be blank or
    speak of totals."""
    precise = len(re.sub(r"\D", "", last[summed]).lstrip("0")) >= SURE_DIGITS
    for at, cell in enumerate(last):
        is_label = not _size(cell) or (at != summed and cell[0].isalpha())
        is_new = all(row[at] != cell for row in rows)
        if (
            is_label
            and is_new
            and (precise or not cell or any(map(TOTALS.fullmatch, cell.split())))
        ):
            return True
    return False


def _size(cell: str) -> float:
    """About how large a figure is, whatever its unit and its decimal mark. A date has no size."""
    if not (found := _FIGURE.fullmatch(cell)):
        return 0
    return float(re.sub(r"\D", "", found[1]) + "." + (found[2] or "0"))


def _readings(column: pa.Array, total: str) -> Matrix:
    """A column's numbers under each decimal mark."""
    words, unit = cells.tidy(column, ()), cells.unit_of(total)
    return np.array([arrow.to_numpy(cells.parse_numbers(words, mark, unit)) for mark in ".,"])
