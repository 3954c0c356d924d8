"""A table of any origin as a source."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from medoidal._base.errors import InputError
from medoidal._base.types import Batch, Indices, Matrix, Schema, count, join, take
from medoidal.data import arrow
from medoidal.data.formats.fragments import Fragment, KeptFragment, RawTable, readers
from medoidal.data.formats.spool import Spool
from medoidal.data.infer.column_names import Names
from medoidal.data.infer.matching import UNFILLED, match_roles
from medoidal.data.infer.plan import CellError, Plan, quoted
from medoidal.data.infer.repeated_ids import remarks_on_ids
from medoidal.data.infer.roles import find_roles, has_id_name
from medoidal.data.options import Options
from medoidal.data.sources.base import Source

# Types and roles come from runs of rows all over a table, since most files are sorted.
SAMPLE_RUNS = 8
SAMPLE_ROWS = 4096
SAMPLE_CELLS = 200_000
SHORTEST_RUN = 64
ONCE_CELLS = 1 << 20
SECOND_LOOKS = 20  # times that a late cell may change what the sample suggested


class PlacedError(InputError):
    """A cell that does not fit, with the rows from it onwards."""

    rows: pa.Table | None = None


def open_table(table: RawTable, options: Options, like: Schema | None) -> "TableSource":
    columns = _common_schema(table.fragments)
    sample, complete = _sample(table.fragments, columns, _unused(columns, table, options, like))

    def plan_for(rows: pa.Table) -> Plan:
        if like is None:
            return find_roles(rows, complete, table.origin, options)
        return match_roles(rows, complete, table.origin, options, like)

    plan = plan_for(sample)
    if like is None:
        table = table._replace(notes=table.notes + remarks_on_ids(sample, plan.schema))
    counted = all(fragment.n_rows is not None for fragment in table.fragments)
    if counted and (not table.origin.typed_in or plan.schema.kind == "text"):
        # Categories are slow to tidy, so those of a small frame are tidied once for all passes.
        first, *others = table.fragments
        small = (first.n_rows or 0) * len(plan.fields) <= ONCE_CELLS and not others
        once = small and plan.schema.kind == "table" and isinstance(first, KeptFragment)
        return TableSource(table, options, columns, plan, spooled=once and like is None)
    for _ in range(SECOND_LOOKS):
        try:
            return TableSource(table, options, columns, plan, spooled=True)
        except PlacedError as error:
            sample = pa.concat_tables([sample, error.rows])
            former, plan = plan, plan_for(sample)
            same = (plan.fields, plan.schema.kind) == (former.fields, former.schema.kind)
            # A frame gets no second look, so slips must not turn a file's times into numbers.
            had, has = ({*of.schema.reading.get("notations", ())} for of in (former, plan))
            if same or had - has:
                raise InputError(*error.args) from None
    return TableSource(table, options, columns, plan, spooled=True)


def glimpse(table: RawTable) -> pa.Table:
    """Runs of rows from all over a table, with all its columns."""
    return _sample(table.fragments, _common_schema(table.fragments), set())[0]


def _unused(columns: pa.Schema, table: RawTable, options: Options, like: Schema | None) -> set[str]:
    """The columns that the options or a model rule out, which are never read."""
    names = Names(columns.names, table.origin.name)
    if like and like.reading.get("names") == columns.names and not options.gives_roles:
        return {*like.left_out} - {*like.reading.get(UNFILLED, ())}
    chosen = names.find_all(options.columns, "columns") or names.names
    if options.text is not None:
        chosen = names.find_all([options.text], "text")
    read = {*chosen, *filter(has_id_name, names.names)}  # one of which may name the rows
    return {*names.names} - read | {*names.find_all(options.ignore, "ignore")}


def _common_schema(fragments: Sequence[Fragment]) -> pa.Schema:
    """Every column of any fragment, in a type that holds all its values."""
    first = fragments[0].schema
    if not fragments[0].keys and all(part.schema == first for part in fragments):
        return first
    types = dict(zip(first.names, first.types, strict=True))
    for field in (field for part in fragments for field in part.schema):
        if (known := types.setdefault(field.name, field.type)) != field.type:
            try:
                both = [pa.schema({"": known}), pa.schema({"": field.type})]
                types[field.name] = pa.unify_schemas(both, promote_options="permissive")[0].type
            except (pa.ArrowInvalid, pa.ArrowTypeError):
                types[field.name] = pa.string()
    keys = {key: value.type for key, value in fragments[0].keys if key not in types}
    return pa.schema(types | keys)


def _own(fragment: Fragment, names: Iterable[str]) -> list[str]:
    """A fragment that has none of the columns must still give its number of rows."""
    present = set(fragment.schema.names)
    return [name for name in names if name in present] or fragment.schema.names[:1]


def _conform(
    table: pa.Table, fragment: Fragment, columns: pa.Schema, names: Sequence[str]
) -> pa.Table:
    """These columns in their common types, with null for any that ``table`` lacks."""
    if fragment.schema == columns and table.num_columns == len(names):
        return table
    arrays, present, keys = [], set(table.column_names), dict(fragment.keys)
    for name in names:
        kind = columns.field(name).type
        try:
            if name not in present:
                blank = pa.nulls(table.num_rows, kind)
                arrays.append(
                    pa.repeat(keys[name], len(blank)).cast(kind) if name in keys else blank
                )
            elif fragment.schema.field(name).type == kind:
                arrays.append(table[name])
            else:
                arrays.append(table[name].cast(kind, safe=pa.types.is_integer(kind)))
        except pa.ArrowException:
            problem = f"does not fit {kind}, its type in the rows elsewhere"
            raise InputError(f"{fragment.place(0)}: column {quoted(name)} {problem}.") from None
    return pa.table(arrays, names=list(names))


def _sample(
    fragments: Sequence[Fragment], columns: pa.Schema, unused: set[str]
) -> tuple[pa.Table, bool]:
    """Some rows, and whether they are all there are."""
    wanted = max(2 * SHORTEST_RUN, min(SAMPLE_ROWS, SAMPLE_CELLS // max(1, len(columns))))
    runs = min(SAMPLE_RUNS, wanted // SHORTEST_RUN)
    chosen = np.unique(np.linspace(0, len(fragments) - 1, runs).astype(int))
    share, used = wanted // len(chosen), [name for name in columns.names if name not in unused]
    parts = []
    for fragment in (fragments[at] for at in chosen):
        each = runs // len(chosen) if fragment.seekable and (fragment.n_rows or 0) > share else 1
        last = max(0, (fragment.n_rows or 0) - share // each)
        for start in np.linspace(0, last, each).astype(int).tolist():
            rows = fragment.glance(_own(fragment, used), start, share // each)
            parts.append(_conform(rows, fragment, columns, columns.names))
    sample = pa.concat_tables(parts) if len(parts) > 1 else parts[0]
    counts = [fragment.n_rows for fragment in fragments]
    return sample, None not in counts and sum(filter(None, counts)) == sample.num_rows


class TableSource(Source):
    """Fragments of a table, converted as they are read or, if ``spooled``, once and for all."""

    readings: tuple[RawTable, Options] | None = None  # the long table that its series came from

    def __init__(
        self,
        table: RawTable,
        options: Options,
        columns: pa.Schema,
        plan: Plan,
        spooled: bool = False,
    ) -> None:
        self.table, self.paths, self.schema = table, table.paths, plan.schema
        self.notes = (*table.notes, *plan.notes())
        self.options, self._columns, self.plan, self.key = options, columns, plan, plan.key
        self.database = table.origin.name if table.origin.format == "database" else None
        self._spooled: list[list[Callable[[], Batch]]] | None = None
        self._dtype: np.dtype[np.generic] | None = None
        if spooled:
            results = list(readers().map(partial(self._spool, Spool()), table.fragments))
            self._spooled = [kept for kept, _ in results]
            dtypes = {dtype for _, dtypes in results for dtype in dtypes}
            self._dtype = np.result_type(*dtypes) if dtypes else None
        self._starts = np.cumsum([0, *(fragment.n_rows or 0 for fragment in table.fragments)])
        self.n_rows = int(self._starts[-1])
        slow = (part for part in table.fragments if not part.seekable or part.future is not None)
        self.seek_rows = 0 if spooled else max((part.n_rows or 0 for part in slow), default=0)

    def _spool(
        self, spool: Spool, fragment: Fragment
    ) -> tuple[list[Callable[[], Batch]], set[str]]:
        kept, dtypes, total = [], set(), 0
        for rows in self._read(fragment, 0, whole=False):
            batch = self._convert(rows, fragment, range(total, total + rows.num_rows), whole=False)
            if self.schema.kind == "numbers":
                batch = replace(batch, objects=_narrowed(batch.objects))
                dtypes.add(batch.objects.dtype.str)
            kept.append(spool.keep(batch, rows.nbytes))
            total += rows.num_rows
        fragment.n_rows = total
        return kept, dtypes

    def _read(self, fragment: Fragment, start: int, whole: bool) -> Iterator[pa.Table]:
        names = self._columns.names if whole else self.plan.names
        own = _own(fragment, names)
        tables = fragment.tables(own, start) if whole else fragment.features(self.plan, own, start)
        return (_conform(table, fragment, self._columns, names) for table in tables)

    def _convert(
        self, rows: pa.Table, fragment: Fragment, numbers: Sequence[int] | Indices, whole: bool
    ) -> Batch:
        try:
            objects = self.plan.objects(rows)
        except CellError as error:
            row = int(numbers[error.row])
            placed = PlacedError(
                f"{fragment.place(row)}, column {quoted(error.name)}: ", *error.problem
            )
            if self.table.origin.typed_in:
                near = fragment.glance(fragment.schema.names, row, SHORTEST_RUN)
                placed.rows = _conform(near, fragment, self._columns, self._columns.names)
            raise placed from None
        roles, index = (self.schema.id or self.key, self.schema.label), self.table.keys
        ids, truth = (None if name is None else arrow.flat(rows[name]) for name in roles)
        if ids is None and index is not None:
            is_run = isinstance(numbers, range)
            ids = index.slice(numbers[0], len(rows)) if is_run else take(index, np.asarray(numbers))
        return Batch(0, objects, ids, truth, rows if whole else None)

    def _stretches(
        self, at: int, start: int, stop: int, whole: bool, rows: Indices | None = None
    ) -> Iterator[Batch]:
        """Rows ``start`` to ``stop`` of one fragment, or only those of them that are ``rows``."""
        fragment, spooled = self.table.fragments[at], None if whole else self._spooled
        parts: Iterator[Any] = (
            (kept() for kept in spooled[at]) if spooled else self._read(fragment, start, whole)
        )
        first = 0 if spooled else start
        for part in parts:
            end = first + count(part.objects if spooled else part)
            low, high = max(first, start), min(end, stop)
            numbers: Any = range(low, high) if rows is None else rows[(low <= rows) & (rows < high)]
            if len(numbers):
                own = slice(low - first, high - first) if rows is None else numbers - first
                picked = _picked(part, own)
                yield picked if spooled else self._convert(picked, fragment, numbers, whole)
            if (first := end) >= stop:
                return
        raise InputError(f"{fragment.origin} is damaged: it has fewer rows than it says.")

    def batches(
        self, size: int, start: int = 0, stop: int | None = None, *, whole: bool = False
    ) -> Iterator[Batch]:
        stop = self.n_rows if stop is None else min(stop, self.n_rows)
        stretches = (
            batch
            for at, (first, last) in enumerate(pairwise(self._starts.tolist()))
            if max(first, start) < min(last, stop)
            for batch in self._stretches(at, max(0, start - first), min(last, stop) - first, whole)
        )
        for number, parts in enumerate(_grouped(stretches, size)):
            yield self._joined(parts, start + number * size)

    def take(self, rows: Indices, *, whole: bool = False) -> Batch:
        parts: list[Batch] = []
        for at, (first, last) in enumerate(pairwise(np.searchsorted(rows, self._starts))):
            if first < last:
                own = np.asarray(rows[first:last]) - self._starts[at]
                parts += self._stretches(at, int(own[0]), int(own[-1]) + 1, whole, own)
        if not parts:
            parts = [
                self._convert(arrow.no_rows(self._columns), self.table.fragments[0], (), whole)
            ]
        return self._joined(parts, int(rows[0]) if len(rows) else 0)

    def for_ids(self) -> "TableSource":
        """The same rows and ids, at the least cost: with only one of the features."""
        if self._spooled or self.schema.kind not in ("numbers", "table"):
            return self
        plan = replace(self.plan, fields=self.plan.fields[:1])
        return TableSource(self.table, self.options, self._columns, plan)

    def futures(self) -> Sequence[Any]:
        return [part.future for part in self.table.fragments if part.future is not None]

    def whole_row_bytes(self) -> int:
        rows = glimpse(self.table)
        return sum(map(arrow.unpacked_bytes, rows.columns)) // max(1, len(rows))

    def _joined(self, parts: list[Batch], start: int) -> Batch:
        first = parts[0]
        objects = first.objects if len(parts) == 1 else join([part.objects for part in parts])
        if self._dtype is not None:
            objects = objects.astype(self._dtype, copy=False)
        ids = None if first.ids is None else pa.concat_arrays([part.ids for part in parts])
        truth = None if first.truth is None else pa.concat_arrays([part.truth for part in parts])
        whole = None if first.whole is None else pa.concat_tables([part.whole for part in parts])
        ids, keys = (ids, None) if self.schema.id else (None, ids)
        return Batch(start, objects, ids, truth, whole, keys)

    def portable(self, start: int, stop: int) -> Source | None:
        first = int(np.searchsorted(self._starts, start, "right")) - 1
        last = int(np.searchsorted(self._starts, min(stop, self.n_rows)))
        fragments = [fragment.portable() for fragment in self.table.fragments[first:last]]
        if not fragments or None in fragments:
            return None
        table = RawTable(list(filter(None, fragments)), self.table.origin)
        source = TableSource(table, self.options, self._columns, self.plan)
        source._starts += self._starts[first]
        source.n_rows, source._dtype = self.n_rows, self._dtype
        return source


def _picked(rows: Any, which: slice | Indices) -> Any:
    if isinstance(rows, Batch):
        parts = (rows.objects, rows.ids, rows.truth, rows.whole)
        return Batch(0, *(None if part is None else _picked(part, which) for part in parts))
    return rows[which] if isinstance(which, slice) else take(rows, which)


def _grouped(batches: Iterable[Batch], size: int) -> Iterator[list[Batch]]:
    """Slices of batches, in groups of exactly ``size`` rows but for the last."""
    group: list[Batch] = []
    room = size
    for batch in batches:
        start, total = 0, count(batch.objects)
        while start < total:
            stop = min(total, start + room)
            group.append(_picked(batch, slice(start, stop)))
            room, start = room - (stop - start), stop
            if not room:
                yield group
                group, room = [], size
    if group:
        yield group


def _narrowed(rows: Matrix) -> Matrix:
    """The same values in the smallest type that holds them exactly: pixels take an eighth."""
    for dtype in (np.uint8, np.int16, np.float32):
        with np.errstate(invalid="ignore", over="ignore"):
            for part in (rows[:16], rows):
                narrow = part.astype(dtype)
                if not np.array_equal(narrow, part, equal_nan=dtype is np.float32):
                    break
            else:
                return narrow
    return rows
