"""A table's columns as the objects that a model takes."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from medoidal._base.errors import Option
from medoidal._base.limits import EXACT_BELOW, MAX_SERIES_LENGTH
from medoidal._base.text import clipped, listed
from medoidal._base.types import Column, Objects, Schema, Vector
from medoidal.data import arrow
from medoidal.data.infer import cells
from medoidal.data.infer.answer_scales import on_scale

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
TAG_ON = "only a tag on "  # why a column is left out beside texts or embeddings


@dataclass(frozen=True)
class Field:
    """A feature, the input column that holds it, and how its cells are spelled."""

    name: str
    column: Column
    decimal: str = "."
    unit: str = ""
    day_first: bool = False


class CellError(ValueError):
    """A cell that does not fit its column. Whoever knows the file adds the place."""

    def __init__(self, row: int, name: str, *problem: str | Option) -> None:
        super().__init__(row, name, *problem)
        self.row, self.name, self.problem = row, name, problem


@dataclass(frozen=True)
class Plan:
    """How to turn rows of a table into the objects that ``schema`` describes."""

    schema: Schema
    fields: tuple[Field, ...]
    missing: tuple[str, ...] | None = None
    typed_in: bool = False  # whether the cells come from a text file
    fitted: bool = False  # whether a model has fixed the columns and their types
    key: str | None = None  # a column that is recognised as an id, where none was given

    @property
    def names(self) -> list[str]:
        """The input columns that it needs."""
        wanted = [
            *(field.name for field in self.fields),
            self.schema.id or self.key,
            self.schema.label,
        ]
        return [name for name in dict.fromkeys(wanted) if name is not None]

    @property
    def listed(self) -> bool:
        """Whether the features are one column of lists."""
        return "list" in self.schema.reading and len(self.fields) == 1

    def notes(self) -> Iterator[str]:
        """The guesses that an option overrules."""
        counted = [quoted(of.name) for of in self.fields if of.unit and of.column.type != "number"]
        if counted and not self.fitted:
            advice = "give --numeric COLUMN (numeric= in read)"
            yield f"Took {listed(counted, 8)} for dates or times. For plain numbers, {advice}."
        if TAG_ON + (main := self.fields[0].name) in self.schema.left_out.values():
            yield f"To cluster on the rest, give --ignore {quoted(main)} (ignore= in read)."

    def objects(self, table: pa.Table) -> Objects:
        kind, first = self.schema.kind, self.fields[0]
        if kind == "text":
            texts = [self._spelled(table[field.name], field).to_pylist() for field in self.fields]
            if len(texts) > 1:
                texts = [[" ".join(filter(None, row)) or None for row in zip(*texts, strict=True)]]
            return arrow.object_array(texts[0])
        if self.listed:
            values = arrow.flat(table[first.name])
            lists = values if arrow.is_list(values.type) else self._parsed(values, first)
            rows = self._lists(lists, first.name)
        elif kind == "table":
            columns = [self._feature(table[field.name], field) for field in self.fields]
            return pa.table(columns, names=[field.column.name for field in self.fields])
        else:
            rows = self._matrix(table.select([field.name for field in self.fields]))
        if kind == "series" and rows.ndim == 2:
            return arrow.object_array(rows.astype(np.float64))
        return sparse.csr_array(rows) if kind == "sparse" else rows

    def with_numbers(self, table: pa.Table) -> pa.Table:
        """Rows of the input, with numbers in place of the texts that it reads as numbers."""
        for field in () if self.listed or self.schema.kind == "text" else self.fields:
            at = table.schema.get_field_index(field.name)
            plain = field.column.type == "number" and field.unit not in (cells.FLAG, cells.DURATION)
            if plain and arrow.is_text(table[at].type):
                numbers = self._parsed(arrow.flat(table[at]), field)
                if (pc.max(pc.abs(numbers)).as_py() or 0) < EXACT_BELOW:
                    table = table.set_column(at, field.name, numbers)
        return table

    def _matrix(self, table: pa.Table) -> Objects:
        plain = all(arrow.is_number(kind) for kind in set(table.schema.types))
        if plain and self.missing is None:
            rows = arrow.to_matrix(table)
            if not self.typed_in or not np.isinf(rows).any():
                return rows
        columns = map(self._feature, table.columns, self.fields)
        numbers = [c.cast(pa.uint8()) if c.type == pa.bool_() else c for c in columns]
        return arrow.to_matrix(pa.table(numbers, names=table.column_names))

    def _spelled(self, values: pa.Array, field: Field) -> pa.Array:
        values = arrow.flat(values)
        try:
            return values if arrow.is_text(values.type) else values.cast(pa.string())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise CellError(0, field.name, f"cannot use values of type {values.type}.") from None

    def _feature(self, values: pa.ChunkedArray, field: Field) -> pa.Array:
        if (wanted := field.column.type) in ("category", "ordered"):
            return self._categories(values, field)
        values = arrow.flat(values)
        kind = values.type
        if wanted == "date" and (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
            return values.cast(cells.STAMP, safe=False)
        if wanted == "time" and (pa.types.is_time(kind) or pa.types.is_timestamp(kind)):
            return values.cast(cells.TIME, safe=False)
        if kind == pa.bool_() and wanted in ("number", "boolean"):
            return values if wanted == "boolean" else values.cast(pa.uint8())
        if wanted != "number":
            return self._parsed(values, field)
        if pa.types.is_duration(kind) or pa.types.is_time(kind):
            ticks = values.cast(pa.int64() if kind.bit_width == 64 else pa.int32())
            values = arrow.from_numpy(arrow.to_numpy(ticks) * SECONDS[kind.unit])
        elif not arrow.is_number(kind):
            values = self._parsed(values, field)
        if self.missing:
            codes = cells.parse_numbers(arrow.strings(self.missing)).drop_null()
            coded = pc.is_in(values.cast(pa.float64(), safe=False), value_set=codes)
            values = arrow.blank_out(values, coded)
        if not pa.types.is_floating(values.type):
            return values
        values = values.cast(pa.float32()) if values.type == pa.float16() else values
        if self.typed_in:
            self._refuse(pc.is_inf(values), values, field, "is not a finite number")
        return arrow.blank_out(values, pc.is_nan(values))

    def _categories(self, values: pa.ChunkedArray, field: Field) -> pa.Array:
        """Each distinct word is tidied once, and a clean column is not copied."""
        if pa.types.is_dictionary(values.type) and values.num_chunks == 1:
            values = coded = values.chunk(0)
        if not isinstance(values, pa.DictionaryArray) or len(coded.dictionary) > len(coded):
            values = self._spelled(values, field).cast(pa.string())
            coded = values.dictionary_encode()
        typed = self._spelled(coded.dictionary, field).cast(pa.string())
        words = cells.tidy(typed, cells.MISSING if self.missing is None else self.missing)
        # A code is the same category whether it was saved as 3 or as 3.0.
        letters = str(arrow.joined_bytes(typed), "utf-8", "replace")
        if ".0" in letters and not any(level.endswith(".0") for level in field.column.levels):
            words = pc.replace_substring_regex(words, r"^(-?\d+)\.0$", r"\1")
        if not unicodedata.is_normalized("NFC", letters):
            # Arrow's own NFC leaves accents decomposed in some of the versions that we allow.
            spelled = words.to_pylist()
            words = arrow.strings([word and unicodedata.normalize("NFC", word) for word in spelled])
        if field.column.name in self.schema.reading.get("scales", ()):
            words = on_scale(words, field.column.levels)
        clean = values.type == words.type and words.equals(typed)
        return values if clean else words.take(coded.indices)

    def _parsed(self, values: pa.Array, field: Field) -> pa.Array:
        words = cells.tidy(
            self._spelled(values, field), cells.MISSING_NUMBERS + (self.missing or ())
        )
        wanted = "list of numbers" if self.listed else field.column.type
        if self.listed:
            parsed = cells.parse_lists(words)
        elif wanted in ("date", "time"):
            parsed = _moments(words, field)
        elif wanted == "boolean":
            parsed = cells.parse_booleans(words)
        else:
            parsed = cells.parse_numbers(words, field.decimal, field.unit)
        if parsed.null_count > words.null_count:
            lost = pc.and_(parsed.is_null(), words.is_valid())
            self._refuse(lost, words, field, f"is not a {wanted}")
        return parsed

    def _refuse(self, bad: pa.Array, values: pa.Array, field: Field, problem: str) -> None:
        if not bad.true_count:
            return
        row = int(arrow.to_numpy(bad).argmax())
        ignore, categorical = (Option(key, [field.name], True) for key in ("ignore", "categorical"))
        advice: list[str | Option] = ["leave the column out with ", ignore, ", or use "]
        counted = field.unit and field.column.type != "number"
        advice += [Option("numeric", [field.name], True) if counted else categorical]
        if self.fitted:
            advice = ["name it as a missing value with ", Option("missing", of_read=True)]
        value = quoted(values[row].as_py())
        raise CellError(row, field.name, f"{value} {problem}. Fix it, or ", *advice, ".")

    def _lists(self, values: pa.Array, name: str) -> Objects:
        width = self.schema.width
        lengths, items = _lengths(values), values.flatten()
        if self.schema.kind == "series":
            if lengths.max(initial=0) > MAX_SERIES_LENGTH:
                problem = f"the series has more than {MAX_SERIES_LENGTH:,} steps, the limit."
                raise CellError(int(lengths.argmax()), name, problem)
            steps = self._steps(items, lengths, name).astype(np.float64)
            return arrow.object_array(np.split(steps, np.cumsum(lengths))[:-1])
        odd = (lengths != width) & (lengths != 0)
        if odd.any() or arrow.is_list(items.type):
            row = int(odd.argmax())
            problem = f"the list has {lengths[row]} items, where {width} numbers were expected."
            raise CellError(row, name, problem)
        rows = _list_items(items).reshape(-1, width)
        if len(rows) == len(values):
            return rows
        filled = np.full((len(values), width), np.nan, np.result_type(rows, np.float32))
        filled[lengths > 0] = rows
        return filled

    def _steps(self, items: pa.Array, lengths: Vector, name: str) -> Vector:
        nested = arrow.is_list(items.type)
        channels = _lengths(items) if nested else np.ones(len(items))
        if (odd := channels != self.schema.width).any():
            row = int(np.searchsorted(np.cumsum(lengths), odd.argmax(), "right"))
            raise CellError(row, name, f"every step must have {self.schema.width} channel(s).")
        if nested:
            return _list_items(items.flatten()).reshape(-1, self.schema.width)
        return _list_items(items)


def _moments(words: pa.Array, field: Field) -> pa.Array:
    """Dates or times. A column that has them as numbers may also have them spelled out."""
    if field.unit:
        counted = cells.parse_counted(words, field.unit)
        rest = arrow.blank_out(words, counted.is_valid())
        return pc.coalesce(counted, _moments(rest, replace(field, unit="")))
    if field.column.type == "time":
        return cells.parse_times(words)
    return cells.parse_dates(words, field.day_first)


def _lengths(lists: pa.Array) -> Vector:
    return np.nan_to_num(arrow.to_numpy(pc.list_value_length(lists))).astype(np.int64)


def _list_items(items: pa.Array) -> Vector:
    return arrow.to_numpy(items if arrow.is_number(items.type) else items.cast(pa.float64()))


def quoted(value: object) -> str:
    """A user's value for a message: on one line, and not too long."""
    return f'"{clipped(str(value), 60)}"'
