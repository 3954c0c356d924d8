"""Distances whose points are float32 rows, which the dense kernel measures."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from medoidal._base.types import Indices, Mask, Matrix, Points, Vector
from medoidal._kernels import pairwise
from medoidal._kernels.jit import kernel
from medoidal.distances.base import Metric

STRIP_ROWS = 32


@dataclass(frozen=True)
class DenseMetric(Metric):
    """A row that is all NaN is empty."""

    @cached_property
    @abstractmethod
    def terms(self) -> pairwise.Terms:
        """How the columns' differences add up."""

    @property
    def dense(self) -> bool:
        return True

    def empty(self, points: Points) -> Mask | None:
        empty = np.empty(len(points), np.bool_)
        return empty if _mark_empty(points, empty) else None

    def as_lengths(self, distances: Matrix) -> Matrix:
        return np.sqrt(distances) if self.terms.squared and not self.terms.root else distances

    def between(self, rows: Points, others: Points) -> Matrix:
        return pairwise.between(rows, others, self.terms)

    def fill(self, rows: Points, others: Points, out: Matrix) -> None:
        _fill_unpadded(rows, others, self.terms, out)

    def within(self, points: Points) -> Matrix:
        if points.shape[1] <= pairwise.MIRROR_COLUMNS:  # the same sums, with less to compile
            return self.between(points, points)
        side = max(1, -(-len(points) // pairwise.LANES)) * pairwise.LANES
        square = np.empty((side, side), np.float32)
        pairwise.fill_square(points, self.terms, square)
        return square[: len(points), : len(points)]

    def within_chunks(self, points: Points, size: int) -> Matrix:
        blocks = np.empty((-(-len(points) // size), size, size), np.float32)
        _fill_chunks(points, self.terms, blocks)
        return blocks

    def nearest(self, rows: Points, others: Points) -> tuple[Indices, Vector]:
        return pairwise.nearest(rows, others, self.terms)


@dataclass(frozen=True)
class UnitVectorMetric(DenseMetric):
    """Cosine, between the vectors that a subclass makes of its objects."""

    @property
    @abstractmethod
    def width(self) -> int: ...

    @cached_property
    def terms(self) -> pairwise.Terms:
        return pairwise.plain_terms(self.width)

    @property
    def euclidean(self) -> bool:
        return True

    @property
    def spherical(self) -> bool:
        return True

    def as_points(self, means: Matrix) -> Points:
        return directions(means)

    @staticmethod
    def normalised(vectors: Matrix) -> Points:
        """At length √½, where the squared distance is 1 - the cosine. Zeros become empty."""
        lengths = np.sqrt(2 * np.square(vectors, dtype=np.float64).sum(axis=1, keepdims=True))
        return (vectors / np.where(lengths > 0, lengths, np.nan)).astype(np.float32)


def directions(means: Matrix) -> Points:
    """Means at the length of points under cosine. A shorter one would draw in all vague rows."""
    return np.nan_to_num(UnitVectorMetric.normalised(means))


def as_dense(metric: Metric) -> DenseMetric:
    assert isinstance(metric, DenseMetric)
    return metric


@kernel
def _mark_empty(points: Matrix, empty: Mask) -> bool:
    """Mark the rows that are all NaN, and tell whether there are any."""
    found = False
    for row in range(len(points)):
        column = 0
        while column < points.shape[1] and np.isnan(points[row, column]):
            column += 1
        empty[row] = column == points.shape[1]
        found |= empty[row]
    return found


@kernel
def _fill_unpadded(rows: Matrix, others: Matrix, terms: pairwise.Terms, out: Matrix) -> None:
    """By way of a strip that stays in the cache, so that memory is written once and in order."""
    panels = pairwise.pack(others)
    strip = np.empty((STRIP_ROWS, len(panels) * pairwise.LANES), np.float32)
    for first in range(0, len(rows), STRIP_ROWS):
        part = rows[first : first + STRIP_ROWS]
        pairwise.fill(part, panels, terms, strip)
        for row in range(len(part)):
            source, target = strip[row], out[first + row]
            for other in range(len(others)):
                target[other] = source[other]


@kernel
def _fill_chunks(points: Matrix, terms: pairwise.Terms, blocks: Matrix) -> None:
    size = blocks.shape[1]
    for chunk in range(len(blocks)):
        pairwise.fill_square(points[chunk * size : (chunk + 1) * size], terms, blocks[chunk])
