"""Distances that add up differences column by column."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from medoidal import _pairs
from medoidal._jit import kernel
from medoidal._stored import stored
from medoidal._types import Indices, Matrix, Objects, Points, Vector
from medoidal.distances.base import Metric


@stored("columns metric")
@dataclass(frozen=True)
class ColumnMetric(Metric):
    """Its points are C-contiguous float32 rows, a column a feature, with NaN for a gap."""

    squared: bool
    root: bool
    caps: Vector
    gaps: Vector

    @cached_property
    def terms(self) -> _pairs.Terms:
        capped = bool(np.isfinite(self.caps).any())
        return _pairs.Terms(self.squared, self.root, capped, self.caps, self.gaps)

    @property
    def row_bytes(self) -> int:
        return 4 * len(self.caps)

    def encode(self, objects: Objects, start: int = 0) -> Points:
        return np.ascontiguousarray(objects, np.float32)

    def between(self, rows: Points, others: Points) -> Matrix:
        panels = _pairs.pack(others)
        out = np.empty((len(rows), len(panels) * _pairs.LANES), np.float32)
        _pairs.fill(rows, panels, self.terms, out)
        return out[:, : len(others)]

    def within_chunks(self, points: Points, size: int) -> Matrix:
        blocks = np.empty((-(-len(points) // size), size, size), np.float32)
        _fill_chunks(points, self.terms, blocks)
        return blocks

    def nearest(self, rows: Points, others: Points) -> tuple[Indices, Vector]:
        return _pairs.nearest(rows, others, self.terms)


@kernel
def _fill_chunks(points: Matrix, terms: _pairs.Terms, blocks: Matrix) -> None:
    size = blocks.shape[1]
    for chunk in range(len(blocks)):
        _pairs.fill_square(points[chunk * size : (chunk + 1) * size], terms, blocks[chunk])
