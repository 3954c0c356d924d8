"""All LLVM IR: the innermost steps of the dense kernels, spelled out with vector types.

Numba vectorises only an innermost loop, and cannot hold a tile of sums in registers. LLVM maps
these vectors onto whatever the processor has. Each ``@_intrinsic`` is called from a kernel, without
its first argument.
"""

from collections.abc import Callable
from functools import partial, reduce, wraps
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# A tile keeps eight registers of sums, enough to hide the latency of an addition. Its height
# changes no result.
TILE_ROWS, LANES = 8 if "+avx512f" in _FEATURES else 4, 16
UNROLL = 4  # columns in one turn of a tile's loop. They are still added in order
NARROW = 8  # the same as 8 x 8, which wastes fewer lanes where they hold a few centres
SQUARE = 4  # the side of what is transposed at once
LARGEST = float(np.finfo(np.float32).max)

Builder: TypeAlias = Any  # llvmlite has no type annotations
Value: TypeAlias = Any
_INT = ir.IntType(32)


class _Array(NamedTuple):
    """An array argument, as the emitted code sees it."""

    builder: Builder
    kind: Any
    data: Value
    shape: list[Value]

    def at(self, *index: Value) -> Value:
        """A pointer to an element."""
        if self.kind.layout != "C":
            raise TypeError(f"A dense kernel needs a C-contiguous array, not {self.kind}.")
        offset, *rest = (self.shape[0].type(at) if isinstance(at, int) else at for at in index)
        for size, at in zip(self.shape[1:], rest, strict=True):
            offset = self.builder.add(self.builder.mul(offset, size), at)
        return self.builder.gep(self.data, [offset])

    def load(self, lanes: int, *index: Value) -> Value:
        """A vector that starts at an element, or that is the whole of the last axis."""
        return self.builder.load(self._vector_at(lanes, index), align=4)

    def store(self, vector: Value, *index: Value) -> None:
        self.builder.store(vector, self._vector_at(vector.type.count, index), align=4)

    def _vector_at(self, lanes: int, index: tuple[Value, ...]) -> Value:
        if self.kind.dtype != types.float32:
            raise TypeError(f"A dense kernel needs float32, not {self.kind}.")
        pointer = _floats(0, lanes).type.as_pointer()
        if len(index) == len(self.shape):
            return self.builder.bitcast(self.at(*index), pointer)
        vectors = self._replace(
            data=self.builder.bitcast(self.data, pointer), shape=self.shape[:-1]
        )
        return vectors.at(*index)


def _intrinsic(emit: Callable[..., None]) -> Any:
    """Make a function that emits IR callable from kernels."""

    def generate(context: Any, builder: Builder, signature: Any, values: list[Value]) -> None:
        def argument(kind: Any, value: Value) -> Any:
            if not isinstance(kind, types.Array):
                return value
            array = context.make_array(kind)(context, builder, value)
            return _Array(builder, kind, array.data, cgutils.unpack_tuple(builder, array.shape))

        emit(builder, *map(argument, signature.args, values))

    @wraps(emit)
    def typed(_: Any, *kinds: Any) -> Any:
        return types.void(*kinds), generate

    return intrinsic(typed)


def _floats(value: float, lanes: int = LANES) -> Value:
    return ir.VectorType(ir.FloatType(), lanes)([float(value)] * lanes)


def _ints(values: list[int]) -> Value:
    return ir.VectorType(_INT, len(values))(values)


def _broadcast(builder: Builder, value: Value, lanes: int = LANES) -> Value:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(first, first, _ints([0] * lanes))


def _call(builder: Builder, name: str, *vectors: Value) -> Value:
    kind = vectors[0].type
    signature, name = ir.FunctionType(kind, [kind] * len(vectors)), f"llvm.{name}.v{kind.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), vectors)


def _lesser(builder: Builder, compare: Any, one: Value, other: Value) -> Value:
    return builder.select(compare("<", one, other), one, other)


def _least_lane(builder: Builder, compare: Any, vector: Value) -> Value:
    """The smallest of ``NARROW`` lanes, in every lane."""
    for step in (4, 2, 1):
        order = _ints([lane ^ step for lane in range(NARROW)])
        vector = _lesser(builder, compare, vector, builder.shuffle_vector(vector, vector, order))
    return vector


def _tile_rows(builder: Builder, array: _Array, first: Value, count: int) -> list[Value]:
    """The row numbers of a tile. One that hangs over the end repeats the last row."""
    last = builder.sub(array.shape[0], first.type(1))
    wanted = (builder.add(first, first.type(step)) for step in range(count))
    return [_lesser(builder, builder.icmp_signed, row, last) for row in wanted]


def _accumulate(
    builder: Builder,
    array: _Array,
    sums: dict[Value, Value],
    start: Value,
    length: Value,
    factors: Callable[[Value, Value], tuple[Value, Value]],
) -> None:
    """The loop of every tile. ``sums`` has a vector variable for some rows of ``array``. Each
    begins at ``start``, and gains the product of ``factors(value, column)`` along its row."""
    for total in sums.values():
        builder.store(start, total)

    def add(column: Value) -> None:
        for row, total in sums.items():
            value = _broadcast(builder, builder.load(array.at(row, column)), start.type.count)
            pair = factors(value, column)
            builder.store(_call(builder, "fmuladd", *pair, builder.load(total)), total)

    unroll = length.type(UNROLL)
    turns = builder.udiv(length, unroll)
    with cgutils.for_range(builder, turns) as turn:
        for step in range(UNROLL):
            add(builder.add(builder.mul(turn.index, unroll), length.type(step)))
    with cgutils.for_range(builder, length, start=builder.mul(turns, unroll)) as column:
        add(column.index)


def _variables(builder: Builder, rows: list[Value], lanes: int = LANES) -> dict[Value, Value]:
    return {row: cgutils.alloca_once(builder, _floats(0, lanes).type) for row in rows}


@_intrinsic
def distance_tile(
    builder: Builder,
    rows: _Array,
    panels: _Array,
    out: _Array,
    caps: _Array,
    if_missing: _Array,
    settings: Value,
) -> None:
    """Fill a tile of ``out``. The settings are ``(row, panel, squared, root, capped)``."""
    first, panel, squared, root, capped = cgutils.unpack_tuple(builder, settings)
    sums = _variables(builder, _tile_rows(builder, rows, first, TILE_ROWS))

    def factors(squares: bool, guarded: bool, value: Value, column: Value) -> tuple[Value, Value]:
        step = builder.fsub(value, panels.load(LANES, panel, column))
        if guarded or not squares:
            step = _call(builder, "fabs", step)
        if guarded:
            cap, instead = (
                _broadcast(builder, builder.load(limits.at(column)))
                for limits in (caps, if_missing)
            )
            limited = _lesser(builder, builder.fcmp_ordered, step, cap)
            step = builder.select(builder.fcmp_unordered("uno", step, step), instead, limited)
        return step, step if squares else _floats(1)

    def add_up(guarded: bool) -> None:
        # The guards need registers too, so they take half of the rows at a time.
        every, half = list(sums.items()), TILE_ROWS // 2
        parts = [every[:half], every[half:]] if guarded else [every]
        with builder.if_else(squared) as branches:
            for branch, squares in zip(branches, (True, False), strict=True):
                with branch:
                    for part in parts:
                        terms = partial(factors, squares, guarded)
                        _accumulate(builder, rows, dict(part), _floats(0), rows.shape[1], terms)

    # Missing values are rare, so try the cheaper loop first and repeat the tile if a NaN comes out.
    guard = cgutils.alloca_once_value(builder, capped)
    with builder.if_then(builder.not_(capped)):
        add_up(guarded=False)
        together = reduce(builder.fadd, map(builder.load, sums.values()))
        lost = builder.bitcast(builder.fcmp_unordered("uno", together, together), ir.IntType(LANES))
        builder.store(builder.icmp_unsigned("!=", lost, lost.type(0)), guard)
    with builder.if_then(builder.load(guard)):
        add_up(guarded=True)

    lane = builder.mul(panel, panel.type(LANES))
    for row, total in sums.items():
        value = _lesser(builder, builder.fcmp_ordered, builder.load(total), _floats(LARGEST))
        with builder.if_else(root) as (rooted, plain):
            with rooted:
                out.store(_call(builder, "sqrt", value), row, lane)
            with plain:
                out.store(value, row, lane)


@_intrinsic
def argmin_tile(
    builder: Builder, rows: _Array, panels: _Array, costs: _Array, labels: _Array, first: Value
) -> None:
    """Label ``NARROW`` rows with the first lane of least linear cost, or -1 if all are NaN."""
    sums = _variables(builder, _tile_rows(builder, rows, first, NARROW), NARROW)
    n_panels, width, none = panels.shape[0], rows.shape[1], _ints([-1] * NARROW)
    with cgutils.for_range(builder, n_panels) as panel:
        line = partial(panels.load, NARROW, panel.index)
        _accumulate(builder, rows, sums, line(width), width, lambda x, at: (x, line(at)))
        for step, total in enumerate(sums.values()):
            costs.store(builder.load(total), panel.index, step)

    for step, row in enumerate(sums):
        low = cgutils.alloca_once_value(builder, _floats(np.inf, NARROW))
        best = cgutils.alloca_once_value(builder, none)
        with cgutils.for_range(builder, n_panels) as panel:
            lane = builder.mul(builder.trunc(panel.index, _INT), _INT(NARROW))
            lanes = builder.add(_broadcast(builder, lane, NARROW), _ints(list(range(NARROW))))
            found = costs.load(NARROW, panel.index, step)
            better = builder.fcmp_ordered("<", found, builder.load(low))
            builder.store(builder.select(better, found, builder.load(low)), low)
            builder.store(builder.select(better, lanes, builder.load(best)), best)
        lowest = _least_lane(builder, builder.fcmp_ordered, builder.load(low))
        wins = builder.fcmp_ordered("==", builder.load(low), lowest)
        winners = builder.select(wins, builder.load(best), none)
        winner = _least_lane(builder, builder.icmp_unsigned, winners)
        builder.store(
            builder.sext(builder.extract_element(winner, _INT(0)), row.type), labels.at(row)
        )


@_intrinsic
def product_tile(
    builder: Builder, factors: _Array, values: _Array, origin: _Array, out: _Array, settings: Value
) -> None:
    """Fill a tile of ``out = factors @ (rows - origin)``, for rows end to end in ``values``.

    The settings are the rows' ``(height, width)``, and then the tile's ``(row, column)``.
    """
    height, width, first, column = cgutils.unpack_tuple(builder, settings)
    rows = [builder.add(first, first.type(step)) for step in range(TILE_ROWS)]
    sums, base = _variables(builder, rows), origin.load(LANES, column)

    def offsets(factor: Value, row: Value) -> tuple[Value, Value]:
        place = builder.add(builder.mul(row, width), column)
        return factor, builder.fsub(values.load(LANES, place), base)

    _accumulate(builder, factors, sums, _floats(0), height, offsets)
    for row, total in sums.items():
        out.store(builder.load(total), row, column)


@_intrinsic
def transpose(builder: Builder, rows: _Array, panel: _Array, row: Value, column: Value) -> None:
    """Copy the ``SQUARE`` of rows that starts there to the panel, transposed."""
    pieces = [rows.load(SQUARE, builder.add(row, row.type(at)), column) for at in range(SQUARE)]
    for _ in range(2):  # interleaving twice transposes
        pieces = [
            builder.shuffle_vector(pieces[at], pieces[at + 2], _ints(half))
            for at in (0, 1)
            for half in ([0, 4, 1, 5], [2, 6, 3, 7])
        ]
    for step, piece in enumerate(pieces):
        panel.store(piece, builder.add(column, column.type(step)), row)


@_intrinsic
def prefetch(builder: Builder, array: _Array, offset: Value) -> None:
    """Start loading an element into the cache. Any offset is harmless."""
    address = builder.bitcast(builder.gep(array.data, [offset]), cgutils.voidptr_t)
    signature = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # to read, to keep, as data
