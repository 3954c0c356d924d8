"""Finding a table's header and the role of each column."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medoidal._limits import MAX_COLUMNS
from medoidal._types import Column, Kind, Schema
from medoidal.data import arrow, cells
from medoidal.data.names import Names, distinct_names, fold
from medoidal.data.options import Options
from medoidal.data.plan import Field, Plan
from medoidal.data.spelling import Habits, Look, look_at

Row = list[str]

_FIGURE = re.compile(r"[-+(]?[$€£¥]? ?-?[.,]?\d[\d.,:/' \xa0\u202f-]*(?:[eT][-+]?[\d:.+Z-]+)?\)?")
_PLAIN = re.compile(r"[-+(]?[\d.,' \xa0\u202f]+(?:[eE][-+]?\d+)?\)?$")
HEADER_COLUMNS = 64  # from each end of a wide table: enough to tell its header
LONG_RUN = 6  # so many numbers in a row, each one more than the last, are names
YEARS = range(1800, 2200)

ID_NAMES = {"id", "uuid", "guid", "uid", "identifier", "rowid"}
KEY_NAMES = {"index", "idx", "row", "key", "no", "nr", "#", "serial", "name", "email"}
KEY_ENDINGS = {"no", "nr", "number", "key", "code", "name"}
CODE_NAMES = {"zip", "zipcode", "zip code", "postcode", "postal code"}
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|__null_dask_index__")
SURE_ROWS = 20  # in fewer rows, values are distinct or consecutive by chance
SURE_RUN = 200  # no run of years or ages is this long
NEARLY_ALL = 0.9
MANY_CATEGORIES = 100
PROSE_WORDS = 4


@dataclass(frozen=True)
class Layout:
    """Where a table starts among the first rows of a file."""

    first: int  # the position of the first row of data
    width: int  # fields in a row, with any nameless empty ones at the end
    names: list[str]
    named: bool  # whether there was a header
    row_names: bool = False  # whether the header gave the first column no name


class UnsureHeaderError(ValueError):
    """The first row counts from 0, above other whole numbers."""


def find_layout(rows: Sequence[Row], header: bool | None, like: Schema | None) -> Layout:
    """Tell titles, the header and a row of units from the data. No row is blank."""
    counts = Counter(map(len, rows[len(rows) // 2 :]))
    width = max(counts, key=lambda size: (counts[size], size))
    body = [row for row in rows[len(rows) // 2 :] if len(row) == width]
    watched = [at for at in range(width) if min(at, width - at) < HEADER_COLUMNS]
    figures = [at for at in watched if _mostly_figures([row[at] for row in body])]
    usual = sorted(map(_filled, body))[len(body) // 2]

    def is_title(row: Row) -> bool:
        remark = row[0].startswith(("#", "```")) and width not in (
            len(row),
            len(row) - (row[0] == "#"),
        )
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
        return Layout(first, width, [str(at) for at in range(width)], named=False)
    units = top + 2 < len(rows) and _is_units(rows[top + 1], figures)
    return _named_layout(rows[top], top + 1 + units, rows[top + 1 + units :])


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _is_figure(cell: str) -> bool:
    if len(cell) > 64:
        return False
    plain = _FIGURE.fullmatch(cell) or cells.unit_of(cell)
    return bool(plain) or cells.microseconds(cell, True) is not None


def _present(column: Row) -> Row:
    return [cell for cell in column if cell.lower() not in cells.NUMBER_GAPS]


def _mostly_figures(column: Row) -> bool:
    present = _present(column)[:SURE_ROWS]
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
    below = _present([other[at] for other in body[:SURE_ROWS] for at in figures])
    whole = [cell for cell in below if cell.lstrip("-").isdecimal()]
    if run[0] in YEARS and run[-1] in YEARS:
        return sum(len(cell) == 4 for cell in whole) * 2 < len(below)
    # pandas numbers the columns of an array, and a wide table is watched at both ends.
    jumps = sum(after - before > 1 for before, after in pairwise(run))
    if jumps > (len(row) > 2 * HEADER_COLUMNS) or all(_rising(other) for other in body):
        return False
    marked = words > 0 or not row[0] or len(whole) * 2 < len(below)
    if run[0] == 0 and 2 < len(run) < LONG_RUN and not marked:
        raise UnsureHeaderError
    return len(run) >= LONG_RUN or (run[0] == 0 and marked)


def _rising(row: Row) -> list[int]:
    """The cells as whole numbers, if there are several and each is larger than the last."""
    run = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 9]
    return run if len(run) == len(row) > 1 and all(a < b for a, b in pairwise(run)) else []


def _row_of_names(rows: Sequence[Row], like: Schema | None) -> int | None:
    if like is None or not like.columns or not like.reading.get("header", True):
        return None
    names = {fold(column.name) for column in like.columns}
    return next((at for at, row in enumerate(rows[:30]) if names <= set(map(fold, row))), None)


def _heads_words(rows: Sequence[Row], like: Schema | None) -> bool:
    """Whether the first of some rows of words is a header: a value would recur below it."""
    if like is not None and not like.reading.get("header", True):
        return False
    recurring = repetitive = 0
    for name, *below in list(zip(*rows, strict=False))[:HEADER_COLUMNS]:
        recurring += name != "" and name in below
        repetitive += len(set(below)) < len(below)
    return recurring * 2 <= repetitive


def _is_units(row: Row, figures: list[int]) -> bool:
    above = _present([row[at] for at in figures if at < len(row)])
    others = [cell for cell in row if cell not in above and cell[:1] not in ("", "(", "[", "-")]
    return bool(above) and not any(map(_is_figure, above)) and (len(above) > 1 or not others)


def _named_layout(header: Row, first: int, body: Sequence[Row]) -> Layout:
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(header)
    body = [row for row in body if len(row) == width]
    used = max((len(row) - _trailing_gaps(row) for row in body), default=width)
    names = [header[0].removeprefix("#").strip() or header[0], *header[1:]]
    names = names[: len(names) - _trailing_gaps(names)]
    if header[0] == "#" and len(names) > width:
        names = names[1:]
    elif len(header) == used - 1:  # as R writes row names
        names = ["", *names]
    elif not header[0] and len(names) == used + 1 and not _mostly_figures([r[0] for r in body]):
        names = names[1:]  # a stray delimiter starts the header, and one ends each row
    names += [""] * (used - len(names))
    row_names = not names[0] and len(names) > 1
    return Layout(first, max(width, len(names)), distinct_names(names), True, row_names)


def _trailing_gaps(row: Row) -> int:
    return next((at for at, cell in enumerate(reversed(row)) if cell), len(row))


@dataclass(frozen=True)
class Origin:
    """What is known of a table besides its cells."""

    name: str
    container: Literal["array", "table file", "arrow", "pandas", "polars"]
    typed_in: bool = False  # whether it is text that a person or program wrote
    named: bool = True
    row_names: bool = False
    delimiter: str | None = None
    format: str | None = None
    categories: tuple[str, ...] = ()  # columns that the file declares as such


def find_roles(sample: pa.Table, complete: bool, origin: Origin, options: Options) -> Plan:
    """Give each column its role and type, from runs of rows all over the table."""
    names = Names(sample.column_names, origin.name)
    id_name, label = names.find(options.id, "id"), names.find(options.label, "label")
    ignored = names.find_all(options.ignore, "ignore")
    declared = names.find_all(options.categorical, "categorical")
    text = names.find(options.text, "text")
    chosen = [text] if text is not None else names.find_all(options.columns, "columns")
    others = {id_name, label, *ignored}
    if text is not None and text in (label, *ignored):
        raise ValueError(f"--text {text} is also given to --label or --ignore.")
    wanted = [name for name in chosen or names.names if name == text or name not in others]
    left_out = dict.fromkeys(ignored, "ignored")
    kept = {*wanted, *others}
    left_out |= {name: "not chosen" for name in names.names if name not in kept}
    if not wanted:
        raise ValueError(f"{origin.name} has no column left to cluster on.")

    looks = [look_at(name, sample[name], options) for name in wanted]
    certain = {*chosen, *declared}
    faults = {
        look.name: fault
        for look in looks
        if (fault := _fault(look, sample, complete, origin, look.name in certain))
    }
    features = [look for look in looks if look.name not in faults] or _last_resort(looks, faults)
    if not features and text is None:
        raise ValueError(f"{origin.name} has no column with values to cluster on.")
    features = features or looks
    used = {look.name for look in features}
    left_out |= {name: fault for name, fault in faults.items() if name not in used}

    habits, categories = Habits(looks, origin.name, {}), {*declared, *origin.categories}
    if not origin.typed_in:  # no later value can revise the sample, so trust the declared type
        blank = (look for look in features if look.content == "empty")
        categories |= {look.name for look in blank if arrow.is_text(look.values.type)}
    fields = [
        habits.field(look, _column(look, look.name in categories), origin.delimiter)
        for look in features
    ]
    kind: Kind = "numbers"
    if any(field.column.type not in ("number", "boolean") for field in fields):
        kind = "table"
    lone = features[0] if len(features) == 1 and features[0].name not in categories else None
    if text is not None or (lone and _is_text(lone)):
        kind, fields = "text", [Field(features[0].name, Column(features[0].name, "category"))]
    reading = _to_remember(fields, sample, origin, options, kind)
    columns = tuple(field.column for field in fields)
    schema = Schema(kind, len(fields), columns, origin.container, id_name, label, left_out, reading)
    if lone and lone.content == "list":
        schema = _list_schema(schema, lone)
    if schema.width > MAX_COLUMNS:
        raise ValueError(f"{origin.name} has more than {MAX_COLUMNS:,} columns, the limit.")
    return Plan(schema, tuple(fields), options.missing, origin.typed_in)


def _fault(look: Look, sample: pa.Table, complete: bool, origin: Origin, certain: bool) -> str:
    """Why a column is no feature, or nothing if it is one."""
    if look.content in ("list", "other"):
        lists = "lists, which can only be clustered alone"
        return lists if look.content == "list" else f"values of type {look.values.type}"
    if certain:
        return ""
    first = look.name == sample.field(0).name
    if (first and origin.row_names) or _INDEX_NAME.fullmatch(look.name):
        return "row names, with no header"
    if look.content == "empty":
        # In memory it may be the first of several batches.
        return "no values" if origin.typed_in and complete else ""
    total, numeric = len(look.values), look.content == "number"
    if not total or not (numeric or look.content == "category"):
        return ""
    if numeric and total == sample.num_rows and _counts_rows(look, first):
        return "row counter"
    words = fold(look.name).split() or [""]
    keyed = fold(look.name) in KEY_NAMES or (len(words) > 1 and words[-1] in KEY_ENDINGS)
    if numeric and not ((_has_id_name(look) or keyed or _is_padded(look)) and _is_whole(look)):
        return ""
    distinct = len(look.values.unique())
    if _has_id_name(look) and distinct > min(total / 2, MANY_CATEGORIES):
        return "identifier"
    if not numeric and total >= SURE_ROWS and distinct * 2 > total and _is_prose(look):
        return "free text"
    unique = total >= SURE_ROWS and distinct >= NEARLY_ALL * total
    return "identifier" if unique or (keyed and distinct == total > 2) else ""


def _is_whole(look: Look) -> bool:
    if look.content != "number" or look.unit:
        return False
    if look.words is None and not pa.types.is_floating(look.values.type):
        return bool(pa.types.is_integer(look.values.type))
    values = arrow.to_numpy(look.values)
    return bool((values == np.floor(values)).all())


def _counts_rows(look: Look, first: bool) -> bool:
    if len(look.values) < SURE_ROWS // 2 or not arrow.is_number(look.values.type):
        return False
    if look.values[0].as_py() + 1 != look.values[1].as_py() or not _is_whole(look):
        return False
    numbers = arrow.to_numpy(look.values).astype(np.float64)
    # The sample jumps between its runs, and each of several files may count afresh.
    steady = np.isfinite(numbers).all() and np.mean(np.diff(numbers) == 1) >= 0.98
    return bool(steady and (numbers[0] in (0, 1) or (first and len(numbers) >= SURE_RUN)))


def _has_id_name(look: Look) -> bool:
    words = fold(look.name).split() or [""]
    return words[-1] in ID_NAMES or words[0] == "id"


def _is_padded(look: Look) -> bool:
    """Whether numbers are spelled like 007, as codes are and amounts are not."""
    if look.words is None:
        return False
    if b"." in (spelled := arrow.joined_bytes(look.words).to_pybytes()) or b"0" not in spelled:
        return False
    return bool(pc.match_substring_regex(look.words, r"^0\d{2,}$").true_count)


def _is_prose(look: Look) -> bool:
    return bool(pc.mean(pc.count_substring(look.values[:100], " ")).as_py() >= PROSE_WORDS - 1)


def _last_resort(looks: list[Look], faults: dict[str, str]) -> list[Look]:
    """With no ordinary feature, the objects are the lists, or else the longest strings."""
    words = [look for look in looks if look.content == "category"]
    words.sort(key=lambda look: (_has_id_name(look), -look.values.nbytes))
    lists = [look for look in looks if look.content == "list"]
    return (lists or words)[:1] or [look for look in looks if look.content == "number"]


def _is_text(look: Look) -> bool:
    if look.content != "category" or look.words is None:
        return False
    distinct = len(look.values.unique())
    return distinct > min(len(look.values) / 2, MANY_CATEGORIES) or _is_prose(look)


def _column(look: Look, categorical: bool) -> Column:
    if look.content == "ordered":
        return Column(look.name, "ordered", look.levels)
    padded = _is_padded(look) and len(look.values.unique()) < NEARLY_ALL * len(look.values)
    coded = padded or _has_id_name(look) or fold(look.name) in CODE_NAMES
    if categorical or (coded and len(look.values) and _is_whole(look)):
        return Column(look.name, "category")
    typed = look.content in ("category", "boolean", "date")
    return Column(look.name, cast(Any, look.content) if typed else "number")


def _list_schema(schema: Schema, look: Look) -> Schema:
    lengths = pc.list_value_length(look.values).unique().to_pylist()
    items = look.values.flatten()
    reading = schema.reading | {"list": look.name, "frame": schema.container}
    schema = replace(schema, columns=(), container="array", reading=reading)
    if arrow.is_list(items.type):
        channels = pc.max(pc.list_value_length(items)).as_py() or 1
        return replace(schema, kind="series", width=channels)
    lengths = [length for length in lengths if length]
    if len(lengths) == 1:
        return replace(schema, kind="numbers", width=lengths[0])
    return replace(schema, kind="series", width=1)


def _to_remember(
    fields: list[Field], sample: pa.Table, origin: Origin, options: Options, kind: Kind
) -> dict[str, Any]:
    """What a later file may be too short to show."""
    reading: dict[str, Any] = {"header": origin.named, "format": origin.format}
    reading |= {"encoding": options.encoding, "sheet": options.sheet}
    reading["missing"] = None if options.missing is None else list(options.missing)
    reading["names"] = sample.column_names
    if origin.typed_in and kind != "text":
        reading["decimal"] = "," if any(field.decimal == "," for field in fields) else "."
    if any(field.column.type == "date" for field in fields):
        spelled = [sample[field.name] for field in fields if field.column.type == "date"]
        if any(_has_day_order(column) for column in spelled):
            reading["day_first"] = any(field.day_first for field in fields)
    if kind == "text" and arrow.is_text(sample[fields[0].name].type):
        breaks = pc.match_substring(arrow.flat(sample[fields[0].name]), "\n")
        reading["documents"] = origin.format == "documents" or breaks.true_count * 2 > len(breaks)
    return {key: value for key, value in reading.items() if value is not None}


def _has_day_order(column: pa.ChunkedArray) -> bool:
    return arrow.is_text(column.type) and bool(
        pc.match_substring_regex(arrow.flat(column), r"^\s*\d\d?[-/]\d").true_count
    )
