"""How a fitted model labels rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from medoidal._jit import kernel
from medoidal._stored import stored
from medoidal._types import Indices, Matrix, Points, Vector, count, take
from medoidal.distances import Metric
from medoidal.solvers.simplex import project_rows

STRIP_PAIRS = 1 << 18  # distances held at a time


class Rule(ABC):
    """Its answers for a row do not depend on the batch. Distances are in the metric's own units."""

    @abstractmethod
    def assign(self, metric: Metric, points: Points) -> tuple[Indices, Vector]:
        """Each row's cluster, the first of its largest memberships, and its distance to it."""

    @abstractmethod
    def weigh(self, metric: Metric, points: Points) -> tuple[Matrix, Matrix]:
        """Each row's distance to every cluster, and its float64 membership in it."""

    @abstractmethod
    def renumbered(self, order: Indices) -> Self:
        """The same rule, in which cluster ``c`` is what was cluster ``order[c]``."""


@stored("nearest rule")
@dataclass(frozen=True)
class Nearest(Rule):
    """One point a cluster, to the nearest of which a row belongs wholly."""

    centres: Points

    def assign(self, metric: Metric, points: Points) -> tuple[Indices, Vector]:
        return metric.nearest(points, self.centres)

    def weigh(self, metric: Metric, points: Points) -> tuple[Matrix, Matrix]:
        distances = metric.between(points, self.centres)
        return distances, self.memberships(distances)

    def memberships(self, distances: Matrix) -> Matrix:
        memberships = np.zeros(distances.shape)
        memberships[np.arange(len(distances)), distances.argmin(axis=1)] = 1
        return memberships

    def renumbered(self, order: Indices) -> Self:
        return replace(self, centres=take(self.centres, order))


@stored("several medoids rule")
@dataclass(frozen=True)
class SeveralMedoids(Rule):
    """A row's distance to a cluster is the weighted mean of those to its medoids, less an offset."""

    medoids: Points
    owners: Indices
    shares: Vector  # of each medoid in its cluster
    offsets: Vector  # for each cluster
    softness: float  # the paper's Tu

    def assign(self, metric: Metric, points: Points) -> tuple[Indices, Vector]:
        costs = self._costs(metric, points)
        labels = costs.argmin(axis=1)
        return labels, costs[np.arange(len(costs)), labels]

    def weigh(self, metric: Metric, points: Points) -> tuple[Matrix, Matrix]:
        costs = self._costs(metric, points)
        return costs, project_rows(costs, self.softness)

    def renumbered(self, order: Indices) -> Self:
        return replace(self, owners=np.argsort(order)[self.owners], offsets=self.offsets[order])

    def _costs(self, metric: Metric, points: Points) -> Matrix:
        costs = np.empty((count(points), len(self.offsets)), np.float32)
        strip = max(64, STRIP_PAIRS // len(self.owners))
        for low in range(0, len(costs), strip):
            distances = np.ascontiguousarray(
                metric.between(points[low : low + strip], self.medoids)
            )
            _add_up(distances, self.owners, self.shares, self.offsets, costs[low : low + strip])
        return costs


@kernel
def _add_up(
    distances: Matrix, owners: Indices, shares: Vector, offsets: Vector, costs: Matrix
) -> None:
    sums = np.empty(len(offsets))
    for row in range(len(distances)):
        for cluster in range(len(sums)):
            sums[cluster] = -offsets[cluster]
        for medoid in range(len(owners)):
            sums[np.uint64(owners[medoid])] += shares[medoid] * distances[row, medoid]
        for cluster in range(len(sums)):
            costs[row, cluster] = sums[cluster] if sums[cluster] > 0 else 0.0
