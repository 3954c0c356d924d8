"""What the last step of a fit is given: all that is known after one pass over the rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from medoidal._base.parallel import Workers
from medoidal._base.types import Block, Indices, Matrix, Result, Schema, Vector, take
from medoidal.distances import Metric
from medoidal.distances.matrices import matrix_within, nearest
from medoidal.streaming.feed import Feed
from medoidal.streaming.parts import span_rows
from medoidal.streaming.sample import thin
from medoidal.streaming.stream import Stream

PROBE_ROWS = 1_024
FAR = 4.0  # times a usual distance


@dataclass
class Job:
    k: int
    metric: Metric
    schema: Schema
    stream: Stream
    sample: Block  # in row order, weighted to stand for all rows
    seed: int
    workers: Workers
    feed: Feed | None  # the rows again; None after partial_fit, which cannot go back to them

    @property
    def complete(self) -> bool:
        """Whether the sample is every usable row, each at its own weight."""
        return self.stream.sampler.keeps_all

    @cached_property
    def summary(self) -> Block:
        """What the stream's strategy made of the rows. It is empty where there is no strategy."""
        if self.stream.strategy is None:
            return self.sample.take(np.arange(0))
        return self.stream.summary(self.metric, self.workers)

    @cached_property
    def matrix(self) -> Matrix:
        """The distances among the sample's rows, for a sample that is small enough."""
        return matrix_within(self.metric, self.sample.points, self.workers)

    def far_in_summary(self, distances: Vector, usual: float) -> Indices:
        """Which rows of the summary some sampled rows miss, given each one's distance to those.

        A small far group may have no row in a sample, but it has one in the summary.
        """
        return np.flatnonzero(distances > FAR * usual)

    def with_far_rows(self, rows: Block, most: int | None = None) -> Block:
        """Sampled rows, and those of the summary that they miss, or the ``most`` farthest."""
        if (self.complete and len(rows) == len(self.sample)) or not len(self.summary):
            return rows
        summary, probe = self.summary, thin(rows, PROBE_ROWS, self.seed + 3)
        distances = nearest(self.metric, summary.points, probe.points, self.workers)[1]
        usual = np.average(distances, weights=summary.weights)
        if len(far := self.far_in_summary(distances, usual)):  # only these are measured to all rows
            points = take(summary.points, far)
            distances[far] = nearest(self.metric, points, rows.points, self.workers)[1]
            far = self.far_in_summary(distances, usual)
        if most:
            far = far[np.argsort(-distances[far], kind="stable")[:most]]
        return Block.join([rows, summary.take(far)]) if len(far) else rows

    def with_seeds(self, rows: Block, seeds: Block) -> Block:
        """Sampled rows, and the seeds that they lack, so that every cluster has a row.

        A seed counts as one row, unless it must stand for a cluster that has no sampled row.
        """
        if not len(seeds.without(rows)):
            return rows
        sampled, summarised = (self.masses(seeds, block) for block in (rows, self.summary))
        weights = np.maximum(np.where(sampled > 0, 0, summarised), self.stream.sampler.mean_weight)
        return Block.join([rows, replace(seeds, weights=weights).without(rows)])

    def masses(self, rows: Block, sample: Block) -> Vector:
        """The weight of the sampled rows that are nearest to each of some rows."""
        owners = nearest(self.metric, sample.points, rows.points, self.workers)[0]
        return np.bincount(owners, sample.weights, len(rows))

    def scan(self, function: Callable[[Block], Result], description: str) -> Iterator[Result]:
        """Apply a picklable function to all rows, or else to the sample, a span at a time."""
        if self.feed is not None and not self.complete:
            return self.feed.scan(function, description)
        return self.workers.map(function, self._sample_spans)

    def scan_points(
        self, function: Callable[[Matrix, Vector], Result], description: str
    ) -> Iterator[Result]:
        """``scan``, for a method that makes many passes and needs only points and weights."""
        if self._views:
            return self.workers.map(lambda view: function(*view), self._views)
        return self.scan(partial(_on_points, function), description)

    @cached_property
    def _sample_spans(self) -> list[Block]:
        rows, span = len(self.sample), span_rows(self.metric.row_bytes)
        if rows <= span:
            return [self.sample]
        return [
            self.sample.take(np.arange(low, min(low + span, rows))) for low in range(0, rows, span)
        ]

    @cached_property
    def _views(self) -> list[tuple[Matrix, Vector]]:
        """Each span's points and weights, if they are all views of the user's own arrays.

        Keeping those costs no memory, and spares checking every value again on each pass.
        """
        feed = self.feed
        if feed is None or self.complete or self.workers.executor:
            return []
        array = getattr(feed.source, "rows", None)
        if type(array) is not np.ndarray or array.dtype != np.float32:
            return []
        views, ones = [], np.ones(span_rows(self.metric.row_bytes))
        for block in feed.scan(lambda block: block, "Checking"):
            if not np.may_share_memory(block.points, array):
                return []
            weights = ones[: len(block)] if feed.weights is None else block.weights
            views.append((block.points, weights))
        return views


def _on_points(function: Callable[[Matrix, Vector], Result], block: Block) -> Result:
    return function(block.points, block.weights)
