"""The values that pass between the packages."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Annotated, Any, Literal, Protocol, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from medoidal._base.invariants import conforms, require, require_lengths
from medoidal._base.text import column_title

# With the dimensions and dtypes that each must have as a field of a stored class.
Matrix: TypeAlias = Annotated[NDArray[Any], 2, (np.float32, np.float64)]
Vector: TypeAlias = Annotated[NDArray[Any], 1, (np.float32, np.float64)]
Indices: TypeAlias = Annotated[NDArray[Any], 1, (np.int32, np.int64)]
Mask: TypeAlias = Annotated[NDArray[np.bool_], 1, (np.bool_,)]

Kind: TypeAlias = Literal["numbers", "sparse", "table", "text", "series", "objects"]

Objects: TypeAlias = Any
"""Rows as the user gave them, features only. By kind:

numbers  a 2-D array of any real dtype, with NaN for a missing value
sparse   a SciPy CSR array
table    an Arrow table with a column for each ``Column``, and null for a missing value
text     a 1-D object array of ``str``, with ``None`` for a missing value
series   a 1-D object array of float arrays, each (steps,) or (steps, channels)
objects  a 1-D object array of anything
"""

Points: TypeAlias = Any
"""Rows in the form that one metric computes on: an array or a CSR array."""

Result = TypeVar("Result")


@dataclass(frozen=True)
class Column:
    """One feature. In a table, a number is any Arrow integer or float, a category or ordered
    category a string, a boolean a bool, a date a timestamp, and a time of day a time, both in
    microseconds."""

    name: str
    type: Literal["number", "category", "ordered", "boolean", "date", "time"] = "number"
    levels: tuple[str, ...] = ()  # of an ordered category, lowest first
    log_from: float = 0.0  # for a number that is compared by ratio: the size below which it is not


@dataclass(frozen=True)
class Schema:
    """What a source holds and the role of each column. A model keeps it to read later input."""

    kind: Kind
    width: int = 1  # the number of features
    columns: tuple[Column, ...] = ()  # empty where the features have no names
    container: Literal["array", "table file", "arrow", "pandas", "polars"] = "array"
    id: str | None = None
    label: str | None = None
    left_out: dict[str, str] = field(default_factory=dict)  # column name -> why
    reading: dict[str, Any] = field(default_factory=dict)  # JSON values, private to ``data``
    inputs: tuple[str, ...] = ()  # the columns that were offered as features, used or not

    def check(self) -> None:
        named = len(self.columns) == self.width or not (self.columns or self.kind == "table")
        single = self.width == 1 or self.kind not in ("text", "objects")
        require(self.width and named and single, "its columns are miscounted")
        for key, value in self.reading.items():
            lists = ("names", "missing", "texts", "channels", "flags", "scales", "profile")
            hint = list[str] if key in lists else dict[str, str] if key == "notations" else str
            words = ("list", "frame", "encoding", "latin encoding", "series", "time")
            wanted = hint is not str or key in words
            require(not wanted or conforms(value, hint), f"how to read {key} is not valid")

    @property
    def input_names(self) -> tuple[str, ...]:
        return self.inputs or tuple(column.name for column in self.columns)

    def column_name(self, position: int) -> str:
        return self.columns[position].name if self.columns else str(position)

    def column_title(self, position: int) -> str:
        return column_title(self.column_name(position))


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a source, the first of which is row number ``start``."""

    start: int
    objects: Objects
    ids: pa.Array | None = None  # the id column as it came in
    truth: pa.Array | None = None  # the label column, which never reaches a fit
    whole: pa.Table | None = None  # every input column, where that was asked for
    keys: pa.Array | None = None  # with no id: a column recognised as one, or a frame's index


class Survey(Protocol):
    """What a metric may learn about a source before a fit."""

    @property
    def schema(self) -> Schema: ...

    def sample(self, size: int) -> Objects:
        """Up to ``size`` rows from all over the source, in row order, whatever the seed."""

    def scan(self, measure: Callable[[Objects], Result], sample_size: int = 0) -> Iterator[Result]:
        """Apply a picklable function to every batch. This costs a pass over the source, after
        which a ``sample`` of that size costs no other."""


@dataclass(frozen=True)
class Block:
    """Weighted rows: a chunk, a sample, a summary or a merged summary."""

    objects: Objects  # the same value as ``points`` where encoding changes nothing
    points: Points
    weights: Vector  # float64: how many rows each stands for
    row_ids: Indices  # int64 row numbers
    ids: pa.Array | None = None
    must_links: Indices | None = None  # int64: rows that share a value but -1 belong together
    keys: pa.Array | None = None  # as a batch's. The user did not choose them, so no file has them

    def check(self) -> None:
        optional = [column for column in (self.ids, self.must_links) if column is not None]
        require_lengths(count(self.objects), self.weights, self.row_ids, *optional)
        require(count(self.points) == len(self), "its arrays differ in length")
        require(self.row_ids.dtype == np.int64, "a row number is not valid")
        require(((self.weights >= 0) & (self.weights < np.inf)).all(), "a weight is not valid")

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: Indices) -> "Block":
        """A copy of the rows at these positions."""
        points = take(self.points, rows)
        objects = points if self.objects is self.points else take(self.objects, rows)
        ids, keys = (None if of is None else take(of, rows) for of in (self.ids, self.keys))
        links = None if self.must_links is None else self.must_links[rows]
        return Block(objects, points, self.weights[rows], self.row_ids[rows], ids, links, keys)

    def without(self, others: "Block") -> "Block":
        """The rows whose numbers the others lack."""
        return self.take(np.flatnonzero(~np.isin(self.row_ids, others.row_ids)))

    def distinct(self) -> "Block":
        """The first row with each number, in row order."""
        return self.take(np.unique(self.row_ids, return_index=True)[1])

    @staticmethod
    def join(blocks: Sequence["Block"]) -> "Block":
        if len(blocks) == 1:
            return blocks[0]
        points = join([block.points for block in blocks])
        shared = all(block.objects is block.points for block in blocks)
        return Block(
            points if shared else join([block.objects for block in blocks]),
            points,
            np.concatenate([block.weights for block in blocks]),
            np.concatenate([block.row_ids for block in blocks]),
            _join_ids(blocks, [block.ids for block in blocks]),
            _join_must_links(blocks),
            _join_ids(blocks, [block.keys for block in blocks]),
        )


def _join_ids(blocks: Sequence[Block], ids: list[pa.Array | None]) -> pa.Array | None:
    """Ids from several sources, of which some may have none or another type."""
    types = {own.type for own in ids if own is not None}
    if not types:
        return None
    common = types.pop() if len(types) == 1 else pa.string()
    pairs = zip(map(len, blocks), ids, strict=True)
    return pa.concat_arrays(
        [pa.nulls(n, common) if of is None else of.cast(common) for n, of in pairs]
    )


def _join_must_links(blocks: Sequence[Block]) -> Indices | None:
    if all(block.must_links is None for block in blocks):
        return None
    return np.concatenate(
        [np.full(len(b), -1) if b.must_links is None else b.must_links for b in blocks]
    )


def count(rows: Objects) -> int:
    """The number of rows in ``Objects`` or ``Points``."""
    return int(rows.shape[0])


def take(rows: Objects, positions: Indices) -> Objects:
    """A copy of the rows of ``Objects`` or ``Points`` at these integer positions."""
    if isinstance(rows, pa.Table | pa.Array):
        # Handed a NumPy array, Arrow would import pandas.
        numbers = pa.py_buffer(np.ascontiguousarray(positions, np.int64))
        return rows.take(pa.Array.from_buffers(pa.int64(), len(positions), [None, numbers]))
    if isinstance(rows, np.ndarray) and rows.flags.c_contiguous:
        return rows.take(positions, axis=0)  # several times as fast as indexing, for narrow rows
    return rows[positions]


def order_by_cluster(labels: Indices, k: int) -> Indices:
    """A stable order of labels below k. NumPy sorts narrow numbers by radix."""
    return np.argsort(labels.astype(np.min_scalar_type(-k)), kind="stable")


def members_of(labels: Indices, k: int) -> list[Indices]:
    """The positions of each cluster's rows."""
    order = order_by_cluster(labels, k)
    bounds = [0, *np.searchsorted(labels[order], np.arange(1, k)).tolist(), len(order)]
    return [order[low:high] for low, high in pairwise(bounds)]


def detached(objects: Objects) -> Objects:
    """Rows that are arrays of their own, such as series, copied. ``take`` would share them."""
    if not isinstance(objects, np.ndarray) or objects.dtype != object:
        return objects
    if not isinstance(next((row for row in objects if row is not None), None), np.ndarray):
        return objects
    copies = (row.copy() if isinstance(row, np.ndarray) else row for row in objects)
    return np.fromiter(copies, object, len(objects))


def join(parts: Sequence[Objects]) -> Objects:
    """Several ``Objects`` or ``Points`` of one kind, end to end."""
    if isinstance(parts[0], pa.Table):
        return pa.concat_tables(parts, promote_options="permissive").combine_chunks()
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, format="csr")
    return np.concatenate(parts)
