"""Sums of column differences between dense float32 rows, at the speed of a matrix product.

A matrix product finds Euclidean distances by cancelling large terms, so its last digits depend on
the batch and on where the data lies. This kernel has the same register tiling but subtracts first,
and adds each pair's columns in one fixed order. A distance is thus the same in any batch, exactly
symmetric, and exactly zero between equal rows. Absolute differences, categories and missing values
take the same loop.

Every input is C-contiguous. All functions but ``between`` can be called from other kernels.
"""

from typing import NamedTuple

import numpy as np

from medoidal._base.types import Indices, Matrix, Vector
from medoidal._kernels.intrinsics import LANES as LANES
from medoidal._kernels.intrinsics import LARGEST as LARGEST
from medoidal._kernels.intrinsics import SQUARE, TILE_ROWS, distance_tile, transpose
from medoidal._kernels.jit import kernel

CACHED_FLOATS = 48 << 10  # of panels at a time, to stay in the second-level cache
STRIP_PANELS, STRIP_OTHERS = 16, 16  # at a time where only the nearest is kept: 16 kB of sums
MIRROR_COLUMNS = 32  # mirroring a sum costs about as much as adding up this many again


class Terms(NamedTuple):
    """How the differences in each column add up to a distance."""

    squared: bool  # add their squares, or else their sizes
    root: bool  # take the square root of the sum
    capped: bool  # whether any cap is finite
    caps: Vector  # the largest difference in each column; a category's codes lie further apart
    if_missing: Vector  # the difference that stands in where either value is NaN


def plain_terms(width: int, *, squared: bool = True, root: bool = False) -> Terms:
    """Terms for columns that are all numbers, in which a missing value costs nothing."""
    caps = np.full(width, np.inf, np.float32)
    return Terms(squared, root, False, caps, np.zeros(width, np.float32))


@kernel
def pack(rows: Matrix) -> Matrix:
    """Rows as panels of ``LANES``, column by column, with zeros after the last."""
    height, width = rows.shape
    panels = np.empty(((height + LANES - 1) // LANES, width, LANES), np.float32)
    for panel in range(len(panels)):
        source, target = rows[panel * LANES : (panel + 1) * LANES], panels[panel]
        whole = width - width % SQUARE if len(source) == LANES else 0
        for column in range(0, whole, SQUARE):
            for lane in range(0, LANES, SQUARE):
                transpose(source, target, lane, column)
        for column in range(whole, width):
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
                distance_tile(rows, panels, out, terms.caps, terms.if_missing, settings)


@kernel
def fill_square(rows: Matrix, terms: Terms, out: Matrix) -> None:
    """Distances among rows, into a square whose side is a multiple of ``LANES``."""
    panels = pack(rows)
    if rows.shape[1] <= MIRROR_COLUMNS:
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
def keep_least(sums: Matrix, first: int, positions: Indices, least: Vector) -> None:
    """Lower ``least`` to each column's smallest sum, and note its row, counted from ``first``.

    No sum is negative, and ``first`` is above all positions noted before.
    """
    # A choice between old and new would become a masked store, which some processors crawl through.
    bits, least_bits = sums.view(np.int32), least.view(np.int32)
    for row in range(len(sums)):
        values, position = bits[row], np.int32(first + row)
        for column in range(len(least)):
            closer = np.int32(values[column] < least_bits[column])
            positions[column] = max(positions[column], np.int32(-closer & position))
            least_bits[column] = min(least_bits[column], values[column])


@kernel
def strip_rows(rows: Matrix) -> int:
    """How many rows to pack at a time."""
    width: int = rows.shape[1]
    return LANES * max(1, min(STRIP_PANELS, CACHED_FLOATS // max(1, width * LANES)))


@kernel
def nearest(rows: Matrix, others: Matrix, terms: Terms) -> tuple[Indices, Vector]:
    """For each row, the first of its nearest ``others`` and the distance to it."""
    positions, distances = np.zeros(len(rows), np.int32), np.empty(len(rows), np.float32)
    distances[:] = np.inf
    # The rows go in the lanes, so that comparing is vectorised however few the others are.
    strip = strip_rows(rows)
    sums = np.empty((STRIP_OTHERS, strip), np.float32)
    for low in range(0, len(rows), strip):
        panels = pack(rows[low : low + strip])
        for first in range(0, len(others), STRIP_OTHERS):
            some = others[first : first + STRIP_OTHERS]
            fill(some, panels, terms, sums)
            keep_least(
                sums[: len(some)], first, positions[low : low + strip], distances[low : low + strip]
            )
    return positions.astype(np.int64), distances


def between(rows: Matrix, others: Matrix, terms: Terms) -> Matrix:
    """The distance from each row to each of the others. It need not be contiguous."""
    panels = pack(others)
    out = np.empty((len(rows), len(panels) * LANES), np.float32)
    fill(rows, panels, terms, out)
    return out[:, : len(others)]
