"""A table with a row for each reading, in any order, as a table with a row for each series.

It is a distribution sort: readings are dealt into ranges of ids that fit in memory, and each range
is then sorted by itself. So memory grows with the number of series, and not of readings.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medoidal._base.errors import InputError, Option
from medoidal._base.limits import MAX_SERIES_LENGTH
from medoidal._base.text import counted
from medoidal._base.types import Batch, Column, Indices, Matrix, Schema, Vector, members_of, take
from medoidal.data import arrow
from medoidal.data.formats.fragments import KeptFragment, RawTable
from medoidal.data.formats.spool import Spool
from medoidal.data.infer.column_names import Names
from medoidal.data.infer.plan import quoted
from medoidal.data.infer.roles import filled_column
from medoidal.data.options import Options
from medoidal.data.sources.skipped_steps import skipped_steps
from medoidal.data.sources.tables import TableSource, glimpse, open_table

FILE = "file"  # the column of ids where each file is a series
CELLS_AT_ONCE = 1 << 21
TIME_NAMES = ("time", "timestamp")
HABITS = ("decimal", "day_first")
UNPLACED = "Passed over {} with no id or no time."
REPEATED = "Averaged {} with another of the same series and time."
SKIPPED = "Filled in for {} that the dates skip."


class Readings(NamedTuple):
    series: Indices  # the rank of each one's id
    values: Matrix  # its time, and then each column that may be a channel
    others: pa.Table  # every column of the input

    def take(self, rows: Indices) -> "Readings":
        return Readings(self.series[rows], self.values[rows], take(self.others, rows))

    @property
    def firsts(self) -> Indices:
        """Where each series starts, once they are sorted."""
        return np.flatnonzero(np.diff(self.series, prepend=-1))


def is_long(options: Options, like: Schema | None) -> bool:
    known = like is not None and "series" in like.reading
    return known or options.series is not None or options.time is not None


def open_rows(table: RawTable, options: Options, like: Schema | None) -> TableSource:
    """A table's rows or, where the options or a model say that they are readings, its series."""
    if not is_long(options, like):
        return open_table(table, options, like)
    try:
        flat, time = _open_readings(table, options, like)
    except InputError:  # the model's own file may settle what this one leaves open
        known = like.reading if like else {}
        habits = {key: _either(getattr(options, key), known.get(key)) for key in HABITS}
        flat, time = _open_readings(table, replace(options, **habits), like)
    series, label = str(flat.schema.id), flat.schema.label
    numeric = [column.name for column in flat.schema.columns if column.name != time]
    spool, notes = Spool(), Counter[str]()
    parts, varying = [], set[str]()
    given = options.columns or (like and "channels" in like.reading)
    clocks = [] if time or given else _clocks(flat.schema.columns)
    for readings in _sorted(flat, time is not None, notes):
        for name in clocks:
            _check_order(readings, readings.values[:, 1 + numeric.index(name)], name)
        varying |= {*_varying(readings)}
        parts.append(spool.keep(readings, readings.values.nbytes + readings.others.nbytes))
    if label in varying:
        raise InputError(
            f"Column {quoted(label)} changes within a series, so it is no label of it."
        )
    if flat.n_rows and not parts:
        both = f" and a {quoted(time)}" if time else ""
        raise InputError(f"No reading in {table.origin.name} has a {quoted(series)}{both}.")
    channels = [name for name in numeric if given or (name in varying and name not in clocks)]
    if not channels:
        raise InputError(
            f"{table.origin.name} has no numbers that change within a {quoted(series)}."
        )
    listed, names = " + ".join(channels), flat.schema.reading["names"]
    constant = [name for name in names if name not in (*varying, *channels, time)]
    places = [0, *(1 + numeric.index(name) for name in channels)]
    # A number may be a code such as 202412, whose gaps are no time.
    dated = any((of.name, of.type) == (time, "date") for of in flat.schema.columns)
    fragments = []
    for part in parts:
        readings = part()
        rows = take(readings.others.select(constant), readings.firsts)
        readings = readings._replace(values=readings.values[:, places])
        _check_channels(readings, series, channels)
        steps = _steps(readings, series, dated, notes)
        fragments.append(KeptFragment(rows.append_column(listed, steps), table.origin.name, spool))
    if 3 * notes[REPEATED] > flat.n_rows:
        raise InputError(
            f"Many readings share their {quoted(series)} and {quoted(time)} with another. Give "
            "each measurement a column of its own, and each series an id of its own."
        )
    if like and (like.kind, like.width) != ("series", len(channels)):
        raise InputError(f"The model was not fitted on series of {len(channels)} channel(s).")
    said = tuple(note.format(counted(n, "reading")) for note, n in notes.items() if n)
    pivoted = table._replace(fragments=fragments, notes=table.notes + said)
    shape = Schema("series", len(channels), reading={"list": listed})
    source = open_table(pivoted, Options(id=series, label=label), shape)
    roles = {"series": series, "time": time, "channels": channels, "list": listed}
    reading = flat.schema.reading | {key: role for key, role in roles.items() if role is not None}
    why = dict.fromkeys(constant, "the same throughout a series")
    why |= dict.fromkeys(Names(names, "").find_all(options.ignore, "ignore"), "ignored")
    spare = [name for name in names if name not in (series, label, time, *channels)]
    left_out = {name: why.get(name, "not a channel") for name in spare}
    source.schema = replace(source.schema, left_out=left_out, reading=reading)
    source.readings = table, options
    return source


def _open_readings(
    table: RawTable, options: Options, like: Schema | None
) -> tuple[TableSource, str | None]:
    """A source whose features are the time, if there is one, and the possible channels."""
    sample, known = glimpse(table), like.reading if like else {}
    names = Names(sample.column_names, table.origin.name)
    series = names.find(_either(options.series, known.get("series")), "series") or names.match(FILE)
    if series is None:
        advice = "Name the column that tells which series a reading is of with "
        raise InputError(advice, Option("series", of_read=True), ", or give a file for each.")
    time = names.find(_either(options.time, known.get("time")), "time")
    label = names.find(options.label, "label") or names.match(like.label if like else None)
    roles = {series, time, label, *names.find_all(options.ignore, "ignore")}
    chosen = names.find_all(options.columns or known.get("channels", ()), "columns")
    spare = [name for name in names.names if name not in roles and not chosen]
    found = [of for name in spare if (of := filled_column(name, sample, table.origin, options))]
    channels = chosen or [column.name for column in found if column.type in ("number", "boolean")]
    if channels and time is None:
        channels = list(dict.fromkeys([*channels, *_clocks(found)]))
    features = [*filter(None, [time]), *(name for name in channels if name not in roles)]
    if features in ([], [time]) or series == time:
        raise InputError(f"{table.origin.name} has no column of readings beside its id and time.")
    plain = replace(options, series=None, time=None, id=series, label=label, ignore=())
    flat = open_table(table, replace(plain, columns=tuple(features)), None)
    for column in flat.schema.columns or [None]:
        if column is None or column.type == "category":
            name = quoted(column.name if column else features[0])
            raise InputError(f"Column {name} must hold numbers, or as the time, dates or times.")
    return flat, time


def _clocks(columns: Sequence[Column]) -> list[str]:
    """The columns that seem to tell the time."""
    return [
        of.name
        for of in columns
        if of.type == "date" or (of.type == "number" and of.name.casefold() in TIME_NAMES)
    ]


def _check_order(readings: Readings, times: Vector, name: str) -> None:
    """The rows' order cannot be the steps' if such a column goes both up and down in a series."""
    series, moves = readings.series[times == times], np.diff(times[times == times])
    up, down = (series[1:][(np.diff(series) == 0) & way] for way in (moves > 0, moves < 0))
    if np.isin(down, up).any():
        raise InputError(
            f"The readings are not in the order of {quoted(name)}. Give ",
            Option("time", name, of_read=True),
            ", or to take them as they stand, ",
            Option("ignore", [name], of_read=True),
            ".",
        )


def _either(given: Any, remembered: Any) -> Any:
    return remembered if given is None else given


def _sorted(flat: TableSource, timed: bool, notes: Counter[str]) -> Iterator[Readings]:
    """Whole series in the order of their ids, a few megabytes at a time."""
    size = max(1, CELLS_AT_ONCE // len(flat.schema.reading["names"]))
    counts = Counter[Any]()
    for batch in flat.batches(size):
        ids, repeats = pc.value_counts(batch.ids).flatten()
        counts.update(dict(zip(ids.to_pylist(), repeats.to_pylist(), strict=True)))
    named = sorted(id for id in counts if id == id and id not in (None, ""))
    with suppress(ValueError, TypeError):  # a CSV file's numbers are text here
        named = sorted(named, key=float)
    ranks = {id: rank for rank, id in enumerate(named)}
    ranges = np.cumsum([counts[id] for id in ranks], dtype=np.int64) // size
    spool, dealt = Spool(), dict[int, list[Callable[[], Readings]]]()
    for batch in flat.batches(size, whole=True):
        readings = _readings(batch, flat.schema, ranks, timed)
        placed = np.flatnonzero((readings.series >= 0) & ~np.isnan(readings.values[:, 0]))
        notes[UNPLACED] += len(readings.series) - len(placed)
        used, owners = np.unique(ranges[readings.series[placed]], return_inverse=True)
        for at, rows in zip(used.tolist(), members_of(owners, len(used)), strict=False):
            own = readings.take(placed[rows])
            dealt.setdefault(at, []).append(spool.keep(own, own.values.nbytes + own.others.nbytes))
    for at in sorted(dealt):
        series, values, others = zip(*(kept() for kept in dealt[at]), strict=True)
        joined = Readings(np.hstack(series), np.vstack(values), pa.concat_tables(others))
        yield joined.take(np.lexsort((joined.values[:, 0], joined.series)))


def _readings(batch: Batch, schema: Schema, ranks: dict[Any, int], timed: bool) -> Readings:
    assert batch.ids is not None
    coded, values = batch.ids.dictionary_encode(null_encoding="encode"), batch.objects
    series = np.array([ranks.get(id, -1) for id in coded.dictionary.to_pylist()], np.int64)
    if isinstance(values, pa.Table):
        values = np.column_stack([_numbers(values[of.name], of.levels) for of in schema.columns])
    if not timed:
        values = np.column_stack([batch.start + np.arange(len(values)), values])
    return Readings(series[arrow.to_numpy(coded.indices)], values.astype(np.float64), batch.whole)


def _numbers(column: pa.ChunkedArray, levels: tuple[str, ...]) -> Any:
    if levels:
        column = pc.index_in(column, arrow.strings(levels))
    return arrow.to_numpy(column.cast(pa.int64()) if pa.types.is_temporal(column.type) else column)


def _varying(readings: Readings) -> Iterator[str]:
    """The columns that have several values in one series."""
    for name, column in zip(readings.others.column_names, readings.others.columns, strict=True):
        if pa.types.is_nested(column.type):
            yield name
            continue
        codes = arrow.to_numpy(arrow.flat(column).dictionary_encode().indices)
        series, codes = readings.series[codes == codes], codes[codes == codes]
        if ((series[1:] == series[:-1]) & (codes[1:] != codes[:-1])).any():
            yield name


def _check_channels(readings: Readings, id_name: str, channels: list[str]) -> None:
    filled = np.logical_or.reduceat(~np.isnan(readings.values[:, 1:]), readings.firsts)
    for at, channel in np.argwhere(~filled & filled.any(axis=1, keepdims=True))[:1]:
        id, name = readings.others[id_name][int(readings.firsts[at])].as_py(), channels[channel]
        raise InputError(
            f"Series {quoted(id)} has no value of {quoted(name)}. Remove its rows, or give ",
            Option("ignore", [name], of_read=True),
            ".",
        )


def _steps(readings: Readings, id_name: str, dated: bool, notes: Counter[str]) -> pa.Array:
    """A list for each series, with the mean of its readings at each time."""
    series, times, values = readings.series, readings.values[:, 0], readings.values[:, 1:]
    starts = np.flatnonzero(np.append(True, (np.diff(series) != 0) | (np.diff(times) != 0)))
    notes[REPEATED] += len(series) - len(starts)
    known = np.add.reduceat(values == values, starts)
    sums = np.add.reduceat(np.where(values == values, values, 0), starts)
    means = sums / np.where(known, known, np.nan)
    bounds = np.append(np.searchsorted(starts, readings.firsts), len(starts))
    for at in np.flatnonzero(np.diff(bounds) > MAX_SERIES_LENGTH)[:1]:
        id = readings.others[id_name][int(readings.firsts[at])].as_py()
        raise InputError(
            f"Series {quoted(id)} has more than {MAX_SERIES_LENGTH:,} steps, the limit. "
            "Downsample it."
        )
    if dated:
        blanks = np.repeat(np.arange(len(starts)), skipped_steps(times[starts], bounds))
        means, bounds = (
            np.insert(means, blanks, np.nan, axis=0),
            bounds + blanks.searchsorted(bounds),
        )
        notes[SKIPPED] += len(blanks)
    steps = arrow.from_numpy(means.ravel())
    if values.shape[1] > 1:
        steps = pa.FixedSizeListArray.from_arrays(steps, values.shape[1])
    return pa.LargeListArray.from_arrays(arrow.from_numpy(bounds), steps)
