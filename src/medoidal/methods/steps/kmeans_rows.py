"""A job's rows in the form that weighted k-means takes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from medoidal._base.types import Block, Matrix, Vector
from medoidal.distances import ColumnMetric
from medoidal.distances.columns import CODE_SPACING, as_columns
from medoidal.solvers.column_priors import Priors
from medoidal.solvers.dispersions import Categories, CodedRows
from medoidal.solvers.weighted_kmeans import Map, Problem
from medoidal.streaming.job import Job
from medoidal.streaming.sample import thin

FEWEST_ROWS = 4_096  # enough to judge columns, and the fewest that a search runs on
ROWS_A_CLUSTER = 48
SEARCH_CELLS = 1 << 19  # narrow rows are cheap, so a search takes more of them
THREADED_TERMS = 1 << 18  # in a pass; below this, threads only wait for one another
# Fixed, as a prior must not depend on a run's seed, and unlike any of those.
THINNING_SEED = 1 << 40


def rows_of(metric: ColumnMetric, block: Block) -> CodedRows:
    return _rows(metric, block.points, block.weights)


def _rows(metric: ColumnMetric, points: Matrix, weights: Vector) -> CodedRows:
    codes = metric.codes(points) if metric.has_categories else np.empty((len(points), 0), "i8")
    return CodedRows(points, codes, weights)


def _on_rows(
    function: Callable[[CodedRows], Any], metric: ColumnMetric, points: Matrix, weights: Vector
) -> Any:
    return function(_rows(metric, points, weights))


@dataclass(frozen=True)
class KMeansRows:
    """The job's metric is a ``ColumnMetric`` that weighs every column by 1."""

    job: Job

    @property
    def metric(self) -> ColumnMetric:
        return as_columns(self.job.metric)

    @cached_property
    def categories(self) -> Categories:
        counts = self.metric.n_codes
        starts = np.concatenate([[0], np.cumsum(counts)])
        codes = np.arange(starts[-1]) - starts[:-1].repeat(counts)
        return Categories(
            self.metric.categorical, starts, (codes * CODE_SPACING).astype(np.float32)
        )

    @cached_property
    def priors(self) -> Priors:
        sampler, units = self.job.stream.sampler, 1 / self.metric.factors
        return Priors(self.problem(0), self.typical.rows.points, units, sampler.mean_weight)

    @cached_property
    def search(self) -> Problem:
        """The rows on which to try many starts."""
        return self.problem(SEARCH_CELLS // self.job.schema.width)

    def problem(self, size: int) -> Problem:
        """About so many rows that stand for all, or more where that is too few."""
        sample = thin(self.job.sample, max(size, self._fewest), THINNING_SEED)
        if sample is not self.job.sample or not self.job.complete:
            return self.typical.completed(rows_of(self.metric, sample), self._outermost)
        if len(sample) == len(self.typical.filled):
            return self.typical
        return Problem.of(rows_of(self.metric, sample), self.categories)

    @property
    def parallel(self) -> Map:
        heavy = len(self.job.sample) * self.job.schema.width * max(self.job.k, 8) > THREADED_TERMS
        return self.job.workers.map if heavy else map

    def scan(self, function: Callable[[CodedRows], Any]) -> Iterable[Any]:
        """Apply a picklable function to all rows, a span at a time."""
        return self.job.scan_points(partial(_on_rows, function, self.metric), "Learning weights")

    @property
    def _fewest(self) -> int:
        return max(FEWEST_ROWS, ROWS_A_CLUSTER * self.job.k)

    @cached_property
    def typical(self) -> Problem:
        rows = rows_of(self.metric, thin(self.job.sample, self._fewest, THINNING_SEED))
        return Problem.of(rows, self.categories)

    @cached_property
    def _outermost(self) -> CodedRows:
        return self.typical.outermost(self.scan)
