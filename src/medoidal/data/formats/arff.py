"""Weka's ARFF, passed on as the CSV of its rows."""

import csv
import io
import re
from datetime import datetime
from itertools import chain

from medoidal._base.errors import InputError
from medoidal._base.limits import MAX_COLUMNS
from medoidal._base.types import Schema
from medoidal.data.formats.csv_dialect import Dialect
from medoidal.data.formats.delimited import text_fragments
from medoidal.data.formats.fragments import RawTable
from medoidal.data.formats.spool import Spool
from medoidal.data.formats.text_files import Lines, TextFile
from medoidal.data.infer.cells import MISSING
from medoidal.data.infer.column_names import distinct_names
from medoidal.data.infer.plan import quoted
from medoidal.data.infer.roles import Origin

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"(?im)^[ \t]*+@attribute[ \t]++({_QUOTED}|[^\s{{]+)\s*(.*)")
_VALUES = re.compile(rf"({_QUOTED}|[^\s,%](?:[^\s,%]|%(?=,|$))*+)|%.*")
_APOSTROPHE = re.compile(rb"'(?<=[^,\n ]')[^,\r\n]")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# The letters of Java's date formats, as ``strptime`` has them.
_DATE_CODES = dict(zip("yMdHhmsSaEZXz", "YmdHIMSfpazzZ", strict=True))
_DATE_CODES |= {"yy": "y", "MMM": "b", "MMMM": "B", "EEEE": "A"}


def read_arff(file: TextFile, like: Schema | None, spool: Spool) -> RawTable:
    blocks = file.blocks()
    first = next(blocks)
    start = re.search(rb"(?im)^[ \t]*+@data\b.*\n?", first.data)
    declared = _ATTRIBUTE.findall(first.data[: start.start()].decode()) if start else []
    if not start or not 0 < len(declared) <= MAX_COLUMNS:
        problem = f"it must have @data after 1 to {MAX_COLUMNS:,} @attribute lines"
        raise InputError(f"{file.name} is not ARFF: {problem}.")
    body, names = first.after(start.end()), distinct_names(_unquoted(name) for name, _ in declared)
    kinds = {
        name: _values(re.sub("[{}]", r" \g<0> ", kind)) or [""]
        for name, (_, kind) in zip(names, declared, strict=True)
    }
    sparse = b"{" in body.data and re.search(rb"(?m)^[ \t]*+\{", body.data)
    if sparse or ["relational"] in kinds.values():
        raise InputError(f"{file.name} is sparse or relational ARFF. Save it as plain ARFF.")
    as_typed = {column.name for column in (like.columns if like else ()) if column.type != "date"}
    dates = {
        at: re.sub(r"'([^']*)'|([a-zA-Z])\2*", _date_code, kind[1])
        for at, (name, kind) in enumerate(kinds.items())
        if kind[0].lower() == "date" and len(kind) > 1 and name not in as_typed
    }
    rows = (_as_csv(block, file.name, len(names), dates) for block in chain([body], blocks))
    found, _ = text_fragments(rows, file.name, Dialect(","), names, len(names), spool)
    nominal = tuple(name for name, kind in kinds.items() if kind[0] == "{")
    origin = Origin(file.name, "table file", True, delimiter=",", categories=nominal)
    claimed = any(level.lower() in MISSING for name in nominal for level in kinds[name])
    return RawTable(found, origin, missing=("?",) if claimed else None)


def _date_code(run: re.Match[str]) -> str:
    return run[1] or "%" + _DATE_CODES.get(run[0], _DATE_CODES.get(run[2], "?"))


def _unquoted(value: str) -> str:
    if value[0] not in "'\"":
        return value
    return re.sub(r"\\(.)", lambda mark: _ESCAPES.get(mark[1], mark[1]), value[1:-1])


def _values(line: str) -> list[str]:
    return [_unquoted(value) for value in _VALUES.findall(line) if value]


def _as_csv(text: Lines, name: str, width: int, dates: dict[int, str]) -> Lines:
    special = dates or any(mark in text.data for mark in b'"%\\\t') or _APOSTROPHE.search(text.data)
    if b"," in text.data and not special:
        return Lines(text.data.replace(b"'", b'"'), text.line)
    writer = csv.writer(buffer := io.StringIO())
    for number, line in enumerate(map(bytes.decode, text.data.splitlines()), text.line):
        row = _values(line)
        if (
            row and len(row) != width
        ):  # other programs leave out quotes or the "?" of a missing value
            row = next(csv.reader([line], quotechar="'", escapechar="\\", skipinitialspace=True))
        for at in (at for at in dates if len(row) == width and row[at] != "?"):
            try:
                row[at] = datetime.strptime(row[at], dates[at]).isoformat()
            except (ValueError, re.error):
                problem = f"{quoted(row[at])} is not a date in the declared format"
                raise InputError(f"{name}, line {number}: {problem}. Fix it.") from None
        writer.writerow(row)
    return Lines(buffer.getvalue().encode(), text.line)
