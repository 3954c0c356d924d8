"""CSV and its kin, parsed by Arrow a block at a time."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from medoidal._base.errors import InputError, Option
from medoidal._base.limits import MAX_COLUMNS
from medoidal._base.text import listed
from medoidal._base.types import Schema
from medoidal.data import arrow
from medoidal.data.formats.csv_dialect import Dialect, find_delimiter, first_lines
from medoidal.data.formats.csv_header import UnsureHeaderError, find_header
from medoidal.data.formats.csv_totals import ends_in_totals
from medoidal.data.formats.fragments import WIDE, Fragment, RawTable
from medoidal.data.formats.spool import Span, Spool
from medoidal.data.formats.text_files import Lines, TextFile, count_lines, last_line_end
from medoidal.data.infer.plan import Plan
from medoidal.data.infer.roles import Origin
from medoidal.data.options import Options

HEAD_ROWS = 120  # in which to find the header
FEWEST_HEAD_ROWS = 12
HEAD_BYTES = 128 << 10
PARSED_GROWTH = 3  # a short cell takes more room for its offset than for its text
NO_DELIMITER = "\x1f"  # for a single column: the unit separator, which no text holds
ARROW_MISSING = ["", "?", "NA", "N/A", "n/a", "null", "NULL", "#N/A"]
TAIL_LINES = 8  # before the last row, to compare it with


class TextFragment(Fragment):
    """A block of lines. It keeps their bytes, so that every cell can be had as it was typed."""

    def __init__(
        self,
        text: Lines,
        origin: str,
        dialect: Dialect,
        schema: pa.Schema,
        width: int,
        spool: Spool,
    ) -> None:
        self.schema, self.origin, self.n_rows, self.dialect = schema, origin, None, dialect
        self._line, self._width = text.line, width
        self._load = text.span or spool.keep(text.data, len(text.data))
        self._cells: pa.Table | None = None

    def hold(self) -> None:
        """Parse a small file at once, so that its sample can come from all over it."""
        self._cells = self._parse(self._load(), self.schema.names, {})
        self.n_rows = self._cells.num_rows

    def tables(self, names: Sequence[str], start: int = 0) -> Iterator[pa.Table]:
        if self._cells is None:
            yield self._parse(self._load(), names, {}).slice(start)
        else:
            yield self._cells.rename_columns(self.schema.names).select(names).slice(start)

    def features(self, plan: Plan, names: Sequence[str], start: int = 0) -> Iterator[pa.Table]:
        roles = (plan.schema.id, plan.schema.label)
        numbers = {
            field.name: field.decimal
            for field in plan.fields
            if field.column.type == "number"
            and not (field.unit or plan.listed or field.name in roles)
        }
        if self._cells is not None and "," not in numbers.values():
            types = [(name, pa.float64() if name in numbers else pa.string()) for name in names]
            with suppress(pa.ArrowInvalid):  # twice as fast as parsing the lines again
                return iter([next(self.tables(names, start)).cast(pa.schema(types))])
        return iter([self._parse(self._load(), names, numbers).slice(start)])

    def glance(self, names: Sequence[str], start: int, size: int) -> pa.Table:
        if start or self._cells is not None:
            return super().glance(names, start, size)
        data = self._load()
        share = len(data) * 2 * size // (count_lines(data) + 1)
        head = data[: self.dialect.cut(data[:share]) or len(data)] if share < len(data) else data
        return self._parse(head, names, {}).slice(0, size)

    def place(self, row: int) -> str:
        found = next(islice(self._rows(self._load()), row, None), None)
        return f"{self.origin}, line {found[0] if found else self._line}"

    def portable(self) -> Fragment | None:
        if not isinstance(self._load, Span):
            return None
        fragment = copy(self)
        fragment._cells = None
        return fragment

    def _parse(self, data: bytes, names: Sequence[str], numbers: dict[str, str]) -> pa.Table:
        """``numbers`` gives the decimal mark of each column that may be parsed straight away.

        By way of strings, reading takes 1.5 times as long. By Python's ``csv`` it takes 7 times as
        long, but only that takes remarks, blank rows, rows of other lengths and padded quotes.
        """
        regular = self._regular(data)
        for typed in ([numbers, {}] if numbers else [{}]) if regular else []:
            with suppress(pa.ArrowInvalid):
                table = self._by_arrow(regular, names, typed)
                # A blank row leaves a null in each column of numbers, which spares the search.
                numeric = (column for column in table.columns if column.type == pa.float64())
                if all(of.null_count for of in numeric) and self._has_blank_row(regular):
                    break
                return table
        positions = [self.schema.get_field_index(name) for name in names]
        rows = [row for _, row in self._rows(data)]
        columns = [arrow.strings([row[at] or None for row in rows]) for at in positions]
        return pa.table(columns, names=list(names))

    def _regular(self, data: bytes) -> bytes:
        """The block as Arrow can take it, or nothing if it needs reading row by row."""
        mark, quoted = self.dialect.delimiter.encode(), b'"' in data
        if mark == b" " and not quoted:
            data = b"\n" + data.replace(b"\t", b" ").replace(b"\r", b"\n") + b"\n"
            while b"  " in data:
                data = data.replace(b"  ", b" ")
            return data.replace(b"\n ", b"\n").replace(b" \n", b"\n")
        return b"" if quoted and (mark == b" " or mark + b' "' in data) else data

    def _has_blank_row(self, data: bytes) -> bool:
        blank = rb'[ \t"%b\0\xc2\xa0]++(?:[\r\n]|$)' % re.escape(self.dialect.delimiter.encode())
        end = b"\n" if b"\n" in data else b"\r"
        return bool(re.match(blank, data) or re.search(end + blank, data))

    def _by_arrow(self, data: bytes, names: Sequence[str], numbers: dict[str, str]) -> pa.Table:
        decimal = "," if "," in numbers.values() else "."
        spare = [f"\0{at}" for at in range(len(self.schema), self._width)]
        # For each column of plain strings Arrow sets aside as much memory as the whole block takes.
        words = pa.dictionary(pa.int32(), pa.string()) if len(names) > WIDE else pa.string()
        types = {n: pa.float64() if numbers.get(n) == decimal else words for n in names}
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=self.schema.names + spare
            ),
            csv.ParseOptions(delimiter=self.dialect.delimiter, newlines_in_values=True),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=types | dict.fromkeys(spare, pa.null()),
                null_values=ARROW_MISSING if numbers else [""],
                strings_can_be_null=not numbers,
                decimal_point=decimal,
                include_columns=[*names, *spare],
            ),
        ).drop_columns(spare)
        # "NA" is missing among numbers, but may be somebody's id.
        spelled = _without_empty if numbers else arrow.flat
        columns = [spelled(column) if column.type == words else column for column in table.columns]
        return pa.table(columns, names=table.column_names)

    def _rows(self, data: bytes) -> Iterator[tuple[int, list[str]]]:
        width = len(self.schema)
        for line, _, row in self.dialect.records(data, self._line):
            if len(row) == width or (len(row) > width and not any(row[width:])):
                yield line, row
            elif self.dialect.ragged and len(row) < width:
                yield line, row + [""] * (width - len(row))
            elif not row[0].startswith(("#", "```", "\x1a")):
                raise InputError(
                    f"{self.origin}, line {line} has {len(row)} field(s), but the table has "
                    f"{width}. Fix the line, or check ",
                    Option("delimiter", of_read=True),
                    " and ",
                    Option("skip_rows", of_read=True),
                    ".",
                )


def _without_empty(column: pa.ChunkedArray) -> pa.Array:
    values = arrow.flat(column)
    return arrow.blank_out(values, pc.equal(values, arrow.scalar("")))


def read_delimited(file: TextFile, options: Options, like: Schema | None, spool: Spool) -> RawTable:
    head = file.head[_line_start(file.head, options.skip_rows) :]
    dialect = Dialect(options.delimiter or find_delimiter(first_lines(head)) or NO_DELIMITER)
    blocks = map(dialect.standard, file.blocks(dialect.cut))
    return table_of(blocks, file.name, dialect, options, like, spool)


def table_of(
    blocks: Iterator[Lines],
    name: str,
    dialect: Dialect,
    options: Options,
    like: Schema | None,
    spool: Spool,
) -> RawTable:
    """Find the header in the first block, and keep every block as a fragment."""
    first = next(blocks, Lines(b"", 1))
    told = first.data[:4].lower() == b"sep="
    first = first.after(_line_start(first.data, max(told, options.skip_rows)))
    size = dialect.cut(first.data[:HEAD_BYTES]) if len(first.data) > HEAD_BYTES else 0
    head = list(islice(dialect.records(first.data[: size or None], 0), HEAD_ROWS))
    if size and len(head) < FEWEST_HEAD_ROWS:
        head = list(islice(dialect.records(first.data, 0), FEWEST_HEAD_ROWS))
    rows = [row for _, _, row in head]
    if not rows:
        return RawTable([], Origin(name, "table file"))
    widest = max(map(len, rows))
    if widest > MAX_COLUMNS:
        raise InputError(f"{name} has {widest:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if dialect.ragged:
        rows = [row + [""] * (widest - len(row)) for row in rows]
    try:
        header = find_header(rows, options.header, like)
    except UnsureHeaderError:
        either = Option("header", True, True), " or ", Option("header", False, True)
        problem = f"{name}: the first row could be names or data. Say which with "
        raise InputError(problem, *either, ".") from None
    lines = head[header.first][0] if header.first < len(head) else head[-1][1] + 1
    body = chain([first.after(_line_start(first.data, lines))], blocks)
    found, notes = text_fragments(body, name, dialect, header.names, header.width, spool)
    if passed := [str(first.line + head[at][0]) for at in range(header.first) if at != header.top]:
        which = f"line{'s' * (len(passed) > 1)} {listed(passed, FEWEST_HEAD_ROWS)}"
        notes = (f"Passed over {which} of {name}: a title or more of the header.", *notes)
    if header.top is not None and header.numbered and options.header is None and like is None:
        took = f"Took the numbers on line {first.line + head[header.top][0]} of {name} for names."
        notes = (f"{took} If they are data, give --no-header (header=False in read).", *notes)
    named = header.top is not None
    origin = Origin(name, "table file", True, named, header.row_names, dialect.delimiter)
    return RawTable(found, origin, notes=notes)


def text_fragments(
    blocks: Iterable[Lines], name: str, dialect: Dialect, names: list[str], width: int, spool: Spool
) -> tuple[list[TextFragment], tuple[str, ...]]:
    """A fragment for each block, and a note if the last row was one of totals."""
    schema = pa.schema([(column, pa.string()) for column in names])
    fragments, last = [], Lines(b"", 0)
    for block in blocks:
        if last.data.strip():
            fragments.append(TextFragment(last, name, dialect, schema, width, spool))
        last = block
    if (opened := dialect.open_quote(last.data)) < len(last.data):
        line = last.after(opened).line
        raise InputError(f"{name}, line {line} opens a quote that is never closed. Fix the line.")
    notes: tuple[str, ...] = ()
    size = last_line_end(last.data, len(last.data.rstrip(b' \t\r\n"' + dialect.delimiter.encode())))
    above = Lines(last.data[:size], last.line, last.span and last.span._replace(length=size))

    def tables() -> Iterator[pa.Table]:
        for fragment in (*fragments, TextFragment(above, name, dialect, schema, width, spool)):
            yield from fragment.tables(names)

    start = size
    for _ in range(TAIL_LINES):
        start = last_line_end(last.data, max(0, start - 1))
    tail = [row[: len(names)] for _, _, row in dialect.records(last.data[start:])]
    if (totals := ends_in_totals(tail, tables())) is not False:
        place = f"line {last.after(size).line} of {name}"
        kept = f"Kept {place}, though it holds a sum of the rest. Delete it if it is a total."
        notes = (f"Passed over {place}: a row of totals." if totals else kept,)
        last = above if totals else last
    if last.data.strip():
        fragments.append(TextFragment(last, name, dialect, schema, width, spool))
    if len(fragments) == 1 and spool.reserve(PARSED_GROWTH * len(last.data)):
        fragments[0].hold()
    return [fragment for fragment in fragments if fragment.n_rows != 0], notes


def _line_start(data: bytes, lines: int) -> int:
    ends = islice(re.finditer(rb"\r\n?|\n|\Z", data), lines)
    return max((end.end() for end in ends), default=0)
