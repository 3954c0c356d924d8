"""Finding where a table starts among the first rows of a file, and its header."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from medoidal._base.text import name_words
from medoidal._base.types import Schema
from medoidal.data.infer import cells
from medoidal.data.infer.column_names import distinct_names

Row = list[str]

_FIGURE = re.compile(r"[-+(]?[$€£¥]? ?-?[.,]?\d[\d.,:/' \xa0\u202f-]*(?:[eT][-+]?[\d:.+Z-]+)?\)?")
_PLAIN = re.compile(r"[-+(]?[\d.,' \xa0\u202f]+(?:[eE][-+]?\d+)?\)?$")
HEADER_COLUMNS = 64  # from each end of a wide table: enough to tell its header
LONG_RUN = 6  # so many numbers in a row, each one more than the last, are names
YEARS = range(1800, 2200)
_STAMP = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d\d)*|1\d{9}(\d{3})*")  # or an epoch
RULES = "-=[]() \N{EN DASH}\N{EM DASH}"  # what stands where a column has no unit
JUDGED_ROWS = 20  # enough to tell whether a column holds figures


class Header(NamedTuple):
    """Where a table starts among the first rows of a file."""

    first: int  # the position of the first row of data
    width: int  # fields in a row, with any nameless empty ones at the end
    names: list[str]
    top: int | None = None  # the position of the names, if the file has any
    row_names: bool = False  # whether the header gave the first column no name
    numbered: bool = False  # whether the names could be a row of data


class UnsureHeaderError(ValueError):
    """The first row counts from 0 or 1, above numbers that are much like it."""


def find_header(rows: Sequence[Row], header: bool | None, like: Schema | None) -> Header:
    """Tell titles, the header and further header rows from the data. No row is blank."""
    counts = Counter(map(len, rows[len(rows) // 2 :]))
    width = max(counts, key=lambda size: (counts[size], size))
    body = [row for row in rows[len(rows) // 2 :] if len(row) == width]
    watched = [at for at in range(width) if min(at, width - at) < HEADER_COLUMNS]
    figures = [at for at in watched if _mostly_figures([row[at] for row in body])]
    usual = sorted(map(_filled, body))[len(body) // 2]

    def is_title(row: Row) -> bool:
        fits = width in (len(row), len(row) - (row[0] == "#"))
        remark = row[0].startswith(("#", "```")) and not fits
        sparse = _filled(row) * 2 <= usual or (_filled(row) == 1 and width > 2 and usual > 1)
        indexed = len(row) == width and not row[0] and all(row[1:])
        return remark or (sparse and not indexed)

    def is_data(at: int) -> bool:
        row = rows[at]
        try:
            return len(row) == width and bool(figures) and not _names_figures(row, figures, body)
        except UnsureHeaderError:
            if at == 0 and header is None and like is None:
                raise
            named = like.reading.get("header", False) if header is None and like else header
            return at > 0 or not named

    solid = next((at for at in range(len(rows)) if is_data(at) and not is_title(rows[at])), None)
    above = [at for at in range(len(rows) if solid is None else solid) if not is_title(rows[at])]
    if solid is None:
        # Among words, only a narrower row can be told from the header.
        above = [at for at in above if _filled(rows[at]) >= usual - 1][:1] or above[:1] or [0]
    top = max(above, key=lambda at: len(set(rows[at]) - {""}), default=None)
    known = _row_of_names(rows, like)
    if header is False:
        top = None
    elif known is not None:
        top = known
    elif header:
        top = (solid or 0) if top is None else top
    elif solid is None and top is not None and not _heads_words(rows[top:], like):
        top = None
    if top is None or (header is None and len(rows[top]) * 2 < width):
        fits = (at for at, row in enumerate(rows) if len(row) == width)
        first = next((at for at in fits if is_data(at) or not is_title(rows[at])), 0)
        return Header(first, width, [str(at) for at in range(width)])
    first = top + 1
    while first + 1 < len(rows) and _extends_header(rows[first], rows[first + 1 :], figures):
        first += 1
    run = _rising([cell for at, cell in enumerate(rows[top]) if at in figures])
    numbered = bool(run and rows[top][0] and run[0] not in YEARS)
    return _named(rows[top], top, first, rows[first:])._replace(numbered=numbered)


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _is_figure(cell: str) -> bool:
    if len(cell) > 64:
        return False
    plain = _FIGURE.fullmatch(cell) or cells.unit_of(cell)
    return bool(plain) or cells.microseconds(cell, True) is not None


def _present(column: Row) -> Row:
    return [cell for cell in column if cell.lower() not in cells.MISSING_NUMBERS]


def _mostly_figures(column: Row) -> bool:
    present = _present(column)[:JUDGED_ROWS]
    return sum(map(_is_figure, present)) * 3 > len(present) * 2


def _names_figures(row: Row, figures: list[int], body: list[Row]) -> bool:
    """Whether a row holds names, not values, above the columns of figures."""
    present = [at for at in figures if _present([row[at]])]
    # A date, a range or "400nm" is a name too, above plain numbers.
    unlike = [at for at in present if _PLAIN.fullmatch(body[-1][at]) and not _PLAIN.match(row[at])]
    words = sum(at in unlike or not _is_figure(row[at]) for at in present)
    if words * 2 >= max(1, len(present)) or row == ["", "0"]:  # as pandas saves a Series
        return True
    run = _rising([row[at] for at in present if at not in unlike])
    if not run or any(row is other for other in body):
        return False
    below = _present([other[at] for other in body[:JUDGED_ROWS] for at in figures])
    whole = [cell for cell in below if cell.lstrip("-").isdecimal()]
    if (run[0] in YEARS and run[-1] in YEARS) or all(_STAMP.fullmatch(str(of)) for of in run):
        return sum(len(cell) == len(str(run[0])) for cell in whole) * 2 < len(below)
    # Programs number columns from 0 or 1, and a wide table is watched at both ends.
    jumps = sum(after - before > 1 for before, after in pairwise(run))
    if jumps > (len(row) > 2 * HEADER_COLUMNS) or all(_rising(other) for other in body):
        return False
    # A few rows of data may well start with 1 and 2, and go on with fractions.
    fractions = len(whole) * 2 < len(below) and (run[0] == 0 or len(below) >= JUDGED_ROWS)
    marked = words > 0 or not row[0] or fractions
    ranks = all(sorted(other) == sorted(row) for other in body)
    if run[0] <= 1 and len(run) > 2 and (len(run) < LONG_RUN or ranks) and not marked:
        raise UnsureHeaderError
    return len(run) >= LONG_RUN or (run[0] <= 1 and marked)


def _rising(row: Row) -> list[int]:
    """The cells as whole numbers, if there are several and each is larger than the last."""
    run = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 20]
    return run if len(run) == len(row) > 1 and all(a < b for a, b in pairwise(run)) else []


def _row_of_names(rows: Sequence[Row], like: Schema | None) -> int | None:
    if like is None or not like.columns or not like.reading.get("header", True):
        return None
    names = {name_words(column.name) for column in like.columns}
    return next(
        (at for at, row in enumerate(rows[:30]) if names <= set(map(name_words, row))), None
    )


def _heads_words(rows: Sequence[Row], like: Schema | None) -> bool:
    """Whether the first of some rows of words is a header: a value would recur below it."""
    if like is not None and not like.reading.get("header", True):
        return False
    recurring = repetitive = 0
    for name, *below in list(zip(*rows, strict=False))[:HEADER_COLUMNS]:
        recurring += name != "" and name in below
        repetitive += len(set(below)) < len(below)
    return recurring * 2 <= repetitive


def _extends_header(row: Row, below: Sequence[Row], figures: list[int]) -> bool:
    """Whether a row under the names holds units, questions or a rule, and no value of a column."""
    marked = [at for at, cell in enumerate(row) if cell.strip(RULES)]
    words = [at for at in marked if _present([row[at]])]
    others = []  # for each word over no figures, whether the values below it repeat
    for at in words:
        column = [other[at] for other in below if at < len(other)]
        if row[at] in column or (at in figures and _is_figure(row[at])):
            return False
        if at not in figures and row[at][0] not in "([-":
            others.append(len(set(column)) * 2 < len(column))
    # One word among figures may be a slip in a row of data, so it takes more to tell.
    over_figures = len(set(words) & set(figures))
    return not marked or over_figures > 1 or (over_figures == 1 and (not others or sum(others) > 1))


def _named(header: Row, top: int, first: int, body: Sequence[Row]) -> Header:
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(header)
    body = [row for row in body if len(row) == width]
    used = max((len(row) - _trailing_blanks(row) for row in body), default=width)
    names = [header[0].removeprefix("#").strip() or header[0], *header[1:]]
    names = names[: len(names) - _trailing_blanks(names)]
    if header[0] == "#" and len(names) > width:
        names = names[1:]
    elif len(header) == used - 1:  # as R writes row names
        names = ["", *names]
    elif not header[0] and len(names) == used + 1 and not _mostly_figures([r[0] for r in body]):
        names = names[1:]  # a stray delimiter starts the header, and one ends each row
    names += [""] * (used - len(names))
    row_names = not names[0] and len(names) > 1
    return Header(first, max(width, len(names)), distinct_names(names), top, row_names)


def _trailing_blanks(row: Row) -> int:
    return next((at for at, cell in enumerate(reversed(row)) if cell), len(row))
