"""Distances that add up differences column by column."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from medoidal._base.format_constants import CODE_SPACING, LISTED_CODES
from medoidal._base.invariants import require, require_lengths
from medoidal._base.types import Indices, Mask, Matrix, Objects, Points, Schema, Vector
from medoidal._kernels import pairwise
from medoidal.distances.base import Metric
from medoidal.distances.cells import Cells, as_floats
from medoidal.distances.columns import encoding
from medoidal.distances.columns.scales import ALIKE_SPREADS
from medoidal.distances.dense import DenseMetric

TINY = np.finfo(np.float32).tiny


@dataclass(frozen=True)
class ColumnMetric(DenseMetric):
    """A sum of one term a column: a squared or absolute difference, or a mismatch.

    Its points are C-contiguous float32 rows, with NaN for a missing value. They have a column a
    feature in the schema's order, then one for each place or cycle: see ``cells.features``. They
    are already scaled and weighted, so ``pairwise`` needs only ``terms``. A solver that
    invents centres can work on them directly:

    - Average the columns outside ``categorical``, passing over NaN.
    - A ``categorical`` column holds codes that lie further apart than ``caps``, the cost of a
      mismatch. Take a mode: ``codes`` numbers them from 0 to ``n_codes``.
    - ``decode`` gives centres in the user's units.
    """

    cells: Cells
    squared: bool  # whether a term is a squared difference
    root: bool  # whether the distance is the square root of the sum
    categorical: Mask
    centres: Vector  # a number's score is (value - centre) * factor ...
    factors: Vector
    knees: Vector  # ... and grows only slowly past its knee
    missing_scores: Vector  # the difference in score that a missing value stands for
    weights: Vector  # of each column's term
    averaged: bool  # whether the sum is divided by the sum of the weights
    score_unit: float  # the power of two by which unscaled data was divided
    treatment: dict[str, Any]

    def check(self) -> None:
        sizes = (self.missing_scores, self.weights)
        require_lengths(self.cells.size, self.categorical, self.centres, self.factors, self.knees)
        require_lengths(self.cells.size, *sizes)
        require(all((np.isfinite(s) & (s >= 0)).all() for s in sizes), "a scale is not valid")
        require(self.score_unit > 0, "a scale is not valid")
        require(self.weights.any() or not self.averaged, "its columns have no weight")

    @cached_property
    def shares(self) -> Vector:
        """What each column's term is multiplied by."""
        return self.weights / self.weights.sum() if self.averaged else self.weights

    @cached_property
    def multipliers(self) -> Vector:
        """What each column's score is multiplied by."""
        return np.sqrt(self.shares) if self.squared else self.shares

    @cached_property
    def caps(self) -> Vector:
        return np.where(self.categorical, self.multipliers, np.inf).astype(np.float32)

    @cached_property
    def missing_steps(self) -> Vector:
        return np.asarray(self.missing_scores * self.multipliers, np.float32)

    @cached_property
    def terms(self) -> pairwise.Terms:
        capped = bool(self.categorical.any())
        return pairwise.Terms(self.squared, self.root, capped, self.caps, self.missing_steps)

    @property
    def euclidean(self) -> bool:
        return self.squared and not self.has_categories

    @property
    def by_columns(self) -> bool:
        return True

    @property
    def has_categories(self) -> bool:
        return self.terms.capped

    @property
    def is_standardised(self) -> bool:
        """Whether numbers were divided by their own spreads."""
        return self.treatment.get("scaling") == "standard"

    @property
    def has_equal_spreads(self) -> bool:
        """Whether each number counts about as much as any other, as after standardising."""
        spreads = self.missing_scores[~self.categorical & (self.missing_scores > 0)]
        return bool(len(spreads) > 1 and spreads.max() <= ALIKE_SPREADS * spreads.min())

    def lesser_categories(self, factor: float) -> Mask:
        """The categories that vary, and whose mismatch adds less than ``factor`` times what the
        other columns usually add between two rows."""
        power = 2 if self.squared else 1
        usual = self.missing_steps.astype(np.float64) ** power
        lesser: Mask = (usual > 0) & (self.caps**power < factor * (usual.sum() - usual))
        return lesser

    @property
    def has_weights(self) -> bool:
        return len(np.unique(self.weights[self.weights > 0])) > 1

    @property
    def unit(self) -> float:
        return self.score_unit * (self.score_unit if self.squared and not self.root else 1.0)

    @property
    def row_bytes(self) -> int:
        return 4 * self.cells.size

    @cached_property
    def held_bytes(self) -> int:
        listed = [column.levels for column in self.cells.columns if column.levels]
        return self.row_bytes + sum(sum(map(len, levels)) // len(levels) for levels in listed)

    def settings(self) -> dict[str, Any]:
        return dict(self.treatment)

    @cached_property
    def _recipe(self) -> Matrix:
        return np.stack([self.centres, self.factors, self.knees, self.multipliers])

    @cached_property
    def _plain(self) -> bool:
        return bool((self._recipe.T == (0, 1, encoding.WILD, 1)).all())

    def encode(self, objects: Objects, start: int = 0) -> Points:
        values = self.cells.read(objects, start)
        if self._plain and values.dtype.kind != "f" and values.dtype.itemsize <= 4:
            return np.ascontiguousarray(values, np.float32)
        # A read-only array is copied, or every kernel that follows would be compiled twice.
        ready = type(values) is np.ndarray and values.dtype == np.float32 and values.flags.carray
        if self._plain and ready and not encoding.any_wild(values.reshape(-1)):
            return values
        points = np.empty(values.shape, np.float32)
        self._check(encoding.standardise(as_floats(values), self._recipe, points), start)
        return points

    def _check(self, first_infinite: int, start: int) -> None:
        if first_infinite >= 0:
            row, column = divmod(first_infinite, self.cells.size)
            raise self.cells.infinite(start + row, column)

    def decode(self, points: Points) -> Objects:
        """Points in the user's units: a float64 array, or an Arrow table if the data was one.

        A column of weight zero has lost its values, and is all missing.
        """
        scores = encoding.expand_tails(self._scores(points), self.knees)
        values = scores / self.factors + self.centres
        codes = values[:, self.categorical]
        values[:, self.categorical] = np.where(abs(codes) < LISTED_CODES, np.rint(codes), np.nan)
        return self.cells.write(values)

    def _scores(self, points: Points) -> Matrix:
        scores: Matrix = points / np.where(self.multipliers > 0, self.multipliers, np.nan)
        return scores

    @cached_property
    def n_codes(self) -> Indices:
        """How many listed categories each ``categorical`` column has."""
        columns = self.cells.columns
        counts = [2 if column.type == "boolean" else len(column.levels) for column in columns]
        by_column = np.array(counts or [0] * self.cells.width, np.int64)
        return by_column[self.cells.features][self.categorical]

    def codes(self, points: Points) -> Indices:
        """The ``categorical`` columns as numbers from 0, with -1 where missing or unlisted."""
        numbers = np.rint(self._scores(points)[:, self.categorical] / CODE_SPACING)
        listed = (numbers >= 0) & (numbers < self.n_codes)
        return np.ascontiguousarray(np.where(listed, numbers, -1), np.int64)

    def known_shares(self, points: Points) -> Vector | None:
        if not (np.isnan(points.max(initial=0)) and self.terms.if_missing.any()):
            return None
        # With every difference capped at zero, only the costs of missing values are added up.
        zeros = np.zeros((1, self.cells.size), np.float32)
        terms = self.terms._replace(root=False, capped=True, caps=zeros[0])
        whole = pairwise.between(zeros, np.full_like(zeros, np.nan), terms)[0]
        shares: Vector = 1 - pairwise.between(zeros, points, terms)[0] / whole.clip(TINY)
        return shares

    def over_known_values(self) -> Self:
        return replace(self, missing_scores=np.zeros_like(self.missing_scores))


@dataclass(frozen=True)
class SharedColumnsMetric(ColumnMetric):
    """Gower's rule: the columns that both rows have stand in for the rest.

    Rows that share no column are as far apart as two random rows.
    """

    asymmetric: bool = False  # whether a boolean that is false in both rows is passed over too

    @cached_property
    def terms(self) -> pairwise.Terms:
        capped = bool(self.categorical.any())
        return pairwise.Terms(
            self.squared, self.root, capped, self.caps, np.zeros_like(self.missing_steps)
        )

    def lesser_categories(self, factor: float) -> Mask:
        return super().lesser_categories(factor) & ~(
            self.cells.of_type("boolean") & self.asymmetric
        )

    def between(self, rows: Points, others: Points) -> Matrix:
        distances = pairwise.between(rows, others, self.terms)
        if not (self.asymmetric or np.isnan(rows).any() or np.isnan(others).any()):
            return distances
        # Zeros differ from ones by the cap, so this adds up the weights of the shared columns.
        shares, none = (self.shares / self.shares.max()).astype(np.float32), self.terms.if_missing
        counting = pairwise.Terms(False, False, True, shares, none)
        shared = pairwise.between(rows * 0, others * 0 + 1, counting)
        known = shared > 0
        if self.asymmetric:
            booleans, zero = self.cells.of_type("boolean"), np.float32(0)
            first, second = (np.where(booleans & (of == 0), zero, np.nan) for of in (rows, others))
            shared = shared - pairwise.between(first, second + 1, counting)
        whole = pairwise.between(none[None], none[None] + 1, counting)
        blank = np.full_like(none[None], np.nan)
        usual = pairwise.between(blank, blank, self.terms._replace(if_missing=self.missing_steps))
        with np.errstate(all="ignore"):
            stretched = distances * (np.sqrt(whole / shared) if self.root else whole / shared)
        return np.where(shared > 0, np.minimum(stretched, pairwise.LARGEST), usual * ~known)

    # The compiled shortcuts know nothing of the stretch.
    fill = Metric.fill
    within = Metric.within
    within_chunks = Metric.within_chunks
    nearest = Metric.nearest


def cells_of(schema: Schema, metric: Metric | None) -> Cells:
    """How a metric reads a table's cells, or the plain way if it has none."""
    return metric.cells if isinstance(metric, ColumnMetric) else Cells.of(schema)


def as_columns(metric: Metric) -> ColumnMetric:
    """A dense metric, for a step that works on the columns of its points."""
    if not isinstance(metric, ColumnMetric):
        raise ValueError(f'Metric "{metric.name}" has no columns to average.')
    return metric
