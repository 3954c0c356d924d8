"""The rule of compact IMMFC and PFC, whose memberships follow eq. 13 of the IMMFC paper."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from medoidal._base.invariants import require, require_lengths, require_runs
from medoidal._base.types import Indices, Matrix, Points, Vector, count
from medoidal._kernels.jit import kernel
from medoidal._kernels.pairwise import LARGEST, keep_least
from medoidal.distances import Metric
from medoidal.distances.dense import as_dense
from medoidal.model.rules.base import STRIP_PAIRS, Rule
from medoidal.model.rules.cost_bounds import DOUBTFUL, CostBounds
from medoidal.solvers.simplex import project_rows

STRIP_BYTES = 1 << 20  # of dense rows at a time
BOUNDED_ROWS = 256  # fewer are as quickly measured against every medoid
TRIAL_ROWS = 32


@dataclass(frozen=True)
class SeveralMedoidsRule(Rule):
    """A row's distance to a cluster is a weighted mean of those to its medoids, less an offset.

    Missing values add the same to all of a row's distances, which levels them. The offsets would
    then decide, so they shrink with the square of the share of the row that is known.
    """

    medoids: Points
    owners: Indices
    shares: Vector  # of each medoid in its cluster
    offsets: Vector  # for each cluster
    softness: float  # the paper's Tu
    prorated: bool = True  # whether they do so, which they did not in format 1

    def assign(self, metric: Metric, points: Points) -> tuple[Indices, Vector]:
        labels, least = (
            np.zeros(count(points), np.int32),
            np.full(count(points), np.inf, np.float32),
        )
        for strip, costs in self._costs(metric, points):
            keep_least(costs, 0, labels[strip], least[strip])
        return labels.astype(np.int64), least

    def labels(self, metric: Metric, points: Points) -> Indices:
        if not metric.euclidean or count(points) < BOUNDED_ROWS or self._bounds is None:
            return super().labels(metric, points)
        bounded = partial(self._bounds.labels, root=as_dense(metric).terms.root)
        if np.mean(bounded(points[:TRIAL_ROWS]) == DOUBTFUL) > 0.5:  # the clusters overlap
            return super().labels(metric, points)
        labels = bounded(points)
        if len(doubtful := np.flatnonzero(labels == DOUBTFUL)):
            labels[doubtful] = super().labels(metric, points[doubtful])
        return labels

    def weigh(self, metric: Metric, points: Points) -> tuple[Matrix, Matrix]:
        distances = np.empty((count(points), len(self.offsets)), np.float32)
        for strip, costs in self._costs(metric, points):
            distances[strip] = costs.T
        return distances, project_rows(distances, self.softness)

    def check_against(self, k: int, rows_in: Callable[[Points], int]) -> None:
        require_lengths(rows_in(self.medoids), self.owners, self.shares)
        require_runs(np.sort(self.owners), k)
        require(len(self.offsets) == k and self.softness > 0, "its memberships are not valid")

    def renumbered(self, order: Indices) -> Self:
        return replace(self, owners=np.argsort(order)[self.owners], offsets=self.offsets[order])

    @cached_property
    def _bounds(self) -> CostBounds | None:
        if len(self.owners) <= 2 * len(self.offsets) or np.isnan(self.medoids).any():
            return None
        return CostBounds.of(self.medoids, self.owners, self.shares, self.offsets)

    def _costs(self, metric: Metric, points: Points) -> Iterator[tuple[slice, Matrix]]:
        """Strip by strip, with a row for each cluster, so that sums run along the points."""
        size = 64 * max(1, STRIP_PAIRS // (64 * len(self.owners)))
        if metric.dense:  # whose rows must stay in the cache while transposed
            size = min(size, 64 * max(1, STRIP_BYTES // (64 * metric.row_bytes)))
        for low in range(0, count(points), size):
            strip = slice(low, low + size)
            if metric.dense:
                distances = metric.between(self.medoids, points[strip])
            else:
                distances = metric.between(points[strip], self.medoids).T
            distances = np.ascontiguousarray(distances)
            known = metric.known_shares(points[strip]) if self.prorated and metric.dense else None
            parts = np.ones(distances.shape[1], np.float32) if known is None else known**2
            costs = np.zeros((len(self.offsets), len(parts)), np.float32)
            _add_up(distances, self.owners, self.shares, self.offsets, parts, costs)
            yield strip, costs


@kernel
def _add_up(
    distances: Matrix,
    owners: Indices,
    shares: Vector,
    offsets: Vector,
    parts: Vector,
    costs: Matrix,
) -> None:
    for medoid in range(len(owners)):
        sums, share, own = costs[owners[medoid]], np.float32(shares[medoid]), distances[medoid]
        for point in range(len(sums)):
            sums[point] += share * own[point]
    for cluster in range(len(offsets)):
        sums, offset = costs[cluster], np.float32(offsets[cluster])
        for point in range(len(sums)):
            cost = sums[point] - offset * parts[point]
            sums[point] = min(max(cost, np.float32(0)), np.float32(LARGEST))
