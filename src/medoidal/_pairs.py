"""Sums of column differences between dense float32 rows, at the speed of a matrix product.

A matrix product finds Euclidean distances by cancelling large terms, so its last digits depend on
the batch and on where the data lies. This kernel has the same register tiling but subtracts first,
and adds each pair's columns in one fixed order. A distance is thus the same in any batch, exactly
symmetric, and exactly zero between equal rows. Absolute differences, categories and gaps take the
same loop.

Every array is C-contiguous. All functions here can be called from other kernels.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from medoidal._jit import kernel
from medoidal._types import Indices, Matrix, Vector

# A tile of 4 x 16 sums fills half of AVX2's registers, enough to hide the latency of an addition.
TILE_ROWS = 4
LANES = 16
CACHED_FLOATS = 48 << 10  # of panels at a time, to stay in the second-level cache
STRIP_FLOATS = 16 << 10  # of sums at a time, where only the smallest is kept
LARGEST = float(np.finfo(np.float32).max)


class Terms(NamedTuple):
    """How the differences in each column add up to a distance."""

    squared: bool  # add their squares, or else their sizes
    root: bool  # take the square root of the sum
    capped: bool  # whether any cap is finite
    caps: Vector  # the largest difference in each column; a category's codes lie further apart
    gaps: Vector  # the difference that stands in where either value is NaN


def plain_terms(width: int, *, squared: bool = True, root: bool = False) -> Terms:
    """Terms for columns that are all numbers, in which a gap costs nothing."""
    caps = np.full(width, np.inf, np.float32)
    return Terms(squared, root, False, caps, np.zeros(width, np.float32))


_FLOAT = ir.FloatType()
_VECTOR = ir.VectorType(_FLOAT, LANES)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    signature = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, vectors)


def _spread(builder: Any, pointer: Any, offset: Any) -> Any:
    """One float from memory in every lane."""
    value = builder.load(builder.gep(pointer, [offset]))
    first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _lanes(builder: Any, pointer: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [offset]), _VECTOR.as_pointer())


def _emit_sums(builder: Any, tile: Any, *, squared: bool, guarded: bool) -> None:
    """The loop over columns, which leaves its results in ``tile.sums``."""
    for total in tile.sums:
        builder.store(_VECTOR(None), total)
    with cgutils.for_range(builder, tile.width) as loop:
        column = loop.index
        offset = builder.mul(column, column.type(LANES))
        others = builder.load(_lanes(builder, tile.panel, offset), align=4)
        for row, total in zip(tile.rows, tile.sums, strict=True):
            step = builder.fsub(_spread(builder, row, column), others)
            if guarded or not squared:
                step = _call(builder, "fabs", step)
            if guarded:
                cap, gap = _spread(builder, tile.caps, column), _spread(builder, tile.gaps, column)
                limited = builder.select(builder.fcmp_ordered("<", step, cap), step, cap)
                step = builder.select(builder.fcmp_unordered("uno", step, step), gap, limited)
            factor = step if squared else _VECTOR([1.0] * LANES)
            builder.store(_call(builder, "fmuladd", step, factor, builder.load(total)), total)


class _Tile(NamedTuple):
    rows: list[Any]
    panel: Any
    width: Any
    caps: Any
    gaps: Any
    sums: list[Any]


def _emit_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    def array(position: int) -> Any:
        return context.make_array(signature.args[position])(context, builder, arguments[position])

    def either_power(guarded: bool) -> None:
        with builder.if_else(squared) as branches:
            for branch, is_squared in zip(branches, (True, False), strict=True):
                with branch:
                    # The guards need registers too, so they take the rows two at a time.
                    for half in (slice(2), slice(2, None)) if guarded else (slice(None),):
                        part = tile._replace(rows=tile.rows[half], sums=tile.sums[half])
                        _emit_sums(builder, part, squared=is_squared, guarded=guarded)

    rows, panels, out, caps, gaps = (array(position) for position in range(5))
    row, panel, squared, root, capped = cgutils.unpack_tuple(builder, arguments[5])
    height, width = cgutils.unpack_tuple(builder, rows.shape)
    stride = cgutils.unpack_tuple(builder, out.shape)[1]
    number = row.type
    # A tile that hangs over the end repeats the last row.
    last = builder.sub(height, number(1))
    wanted = [builder.add(row, number(step)) for step in range(TILE_ROWS)]
    held = [builder.select(builder.icmp_signed("<", at, last), at, last) for at in wanted]
    first_lane = builder.mul(panel, number(LANES))
    tile = _Tile(
        [builder.gep(rows.data, [builder.mul(at, width)]) for at in held],
        builder.gep(panels.data, [builder.mul(first_lane, width)]),
        width,
        caps.data,
        gaps.data,
        [cgutils.alloca_once(builder, _VECTOR) for _ in held],
    )

    # Gaps are rare, so try the cheaper loop first and repeat the tile if a NaN comes out.
    guard = cgutils.alloca_once_value(builder, capped)
    with builder.if_then(builder.not_(capped)):
        either_power(guarded=False)
        together = builder.load(tile.sums[0])
        for total in tile.sums[1:]:
            together = builder.fadd(together, builder.load(total))
        lost = builder.bitcast(builder.fcmp_unordered("uno", together, together), ir.IntType(LANES))
        builder.store(builder.icmp_unsigned("!=", lost, lost.type(0)), guard)
    with builder.if_then(builder.load(guard)):
        either_power(guarded=True)

    largest = _VECTOR([LARGEST] * LANES)
    for at, total in zip(held, tile.sums, strict=True):
        value = builder.load(total)
        value = builder.select(builder.fcmp_ordered("<", value, largest), value, largest)
        place = _lanes(builder, out.data, builder.add(builder.mul(at, stride), first_lane))
        with builder.if_else(root) as (rooted, plain):
            with rooted:
                builder.store(_call(builder, "sqrt", value), place, align=4)
            with plain:
                builder.store(value, place, align=4)


def _type_tile(
    context: Any, rows: Any, panels: Any, out: Any, caps: Any, gaps: Any, settings: Any
) -> Any:
    arrays = (rows, panels, out, caps, gaps)
    if any(array.dtype != types.float32 or array.layout != "C" for array in arrays):
        return None
    return types.void(*arrays, settings), _emit_tile


# Numba vectorises only innermost loops, so the tile is spelled out with vector types.
_tile = intrinsic(_type_tile)


@kernel
def pack(rows: Matrix) -> Matrix:
    """Rows as panels of ``LANES``, column by column, with zeros after the last."""
    height, width = rows.shape
    panels = np.empty(((height + LANES - 1) // LANES, width, LANES), np.float32)
    for panel in range(len(panels)):
        source, target = rows[panel * LANES : (panel + 1) * LANES], panels[panel]
        for column in range(width):
            if len(source) == LANES:
                for lane in range(LANES):
                    target[column, lane] = source[lane, column]
            else:
                for lane in range(LANES):
                    target[column, lane] = source[lane, column] if lane < len(source) else 0
    return panels


@kernel
def fill(rows: Matrix, panels: Matrix, terms: Terms, out: Matrix) -> None:
    """Distances from rows to packed rows. ``out`` has a column for every lane of every panel."""
    group = max(1, CACHED_FLOATS // max(1, rows.shape[1] * LANES))
    for first in range(0, len(panels), group):
        for row in range(0, len(rows), TILE_ROWS):
            for panel in range(first, min(first + group, len(panels))):
                settings = (row, panel, terms.squared, terms.root, terms.capped)
                _tile(rows, panels, out, terms.caps, terms.gaps, settings)


@kernel
def fill_square(rows: Matrix, terms: Terms, out: Matrix) -> None:
    """Distances among rows, into a square whose side is a multiple of ``LANES``."""
    panels = pack(rows)
    # Mirroring a sum costs about as much as adding up this many columns again.
    if rows.shape[1] <= 24:
        fill(rows, panels, terms, out)
        return
    for panel in range(len(panels)):
        first = panel * LANES
        fill(rows[first : first + LANES], panels[: panel + 1], terms, out[first : first + LANES])
        for above in range(first):
            for row in range(first, min(first + LANES, len(rows))):
                out[above, row] = out[row, above]


@kernel
def smallest(values: Vector) -> int:
    """The position of the first smallest of some float32 values, none of them negative."""
    bits = values.view(np.int32)  # they sort alike, and an integer minimum is vectorised
    least = bits[0]
    for position in range(len(bits)):
        least = min(least, bits[position])
    first = np.int32(len(bits))
    for position in range(len(bits)):
        first = min(first, np.int32(position) if bits[position] == least else np.int32(len(bits)))
    return int(first)


@kernel
def nearest(rows: Matrix, others: Matrix, terms: Terms) -> tuple[Indices, Vector]:
    """For each row, the first of its nearest ``others`` and the distance to it."""
    panels = pack(others)
    strip = max(16 * TILE_ROWS, STRIP_FLOATS // (len(panels) * LANES))
    sums = np.empty((min(strip, len(rows)), len(panels) * LANES), np.float32)
    positions, distances = np.empty(len(rows), np.int64), np.empty(len(rows), np.float32)
    for first in range(0, len(rows), strip):
        part = rows[first : first + strip]
        fill(part, panels, terms, sums)
        for row in range(len(part)):
            best = smallest(sums[row, : len(others)])
            positions[first + row], distances[first + row] = best, sums[row, best]
    return positions, distances
