"""Clusters of embeddings: k-means, after each row has drifted towards its neighbours.

Topics overlap, so that a cut of the graph follows chance edges, and they differ so much in size
that k-means halves the large ones. Diffusion shrinks a topic to nearly a point, whatever its size.
"""

from collections.abc import Sequence
from functools import cached_property, partial
from operator import call

import numpy as np
from scipy import sparse

from medoidal._base.parallel import Workers
from medoidal._base.types import Indices, Matrix
from medoidal.distances.dense import directions
from medoidal.selection import constants
from medoidal.selection.hierarchy import SEED, Hierarchy
from medoidal.solvers.balanced_cut import MANY, TRIES
from medoidal.solvers.lloyd import Means, kmeans, plain_lloyd
from medoidal.solvers.silhouettes import silhouettes_by_means


class Diffusion:
    def __init__(self, hierarchy: Hierarchy, workers: Workers) -> None:
        self._hierarchy, self._workers = hierarchy, workers

    @cached_property
    def points(self) -> Matrix:
        """Where a short random walk from each vertex ends on average, as a direction."""
        points, walk = self._hierarchy.index.points, self._hierarchy.walk
        for _ in range(constants.DIFFUSION_STEPS):
            points = walk @ points
        ends: Matrix = directions(points)
        return ends

    def labels(self, k: int) -> Indices:
        """From the tree's level with k clusters. Some may end up empty."""
        return self._from_level(k).labels

    def best(self, k: int) -> Means:
        """The best of that and of some fresh starts, which find more of the small clusters."""
        masses, attempts = self._hierarchy.masses, range(TRIES if k <= MANY else 1)
        fresh = (partial(kmeans, self.points, masses, k, [SEED, attempt]) for attempt in attempts)
        found = self._workers.each(call, [partial(self._from_level, k), *fresh])
        return min(found, key=lambda fit: masses @ fit.distances)

    def silhouettes(self, ks: Sequence[int]) -> dict[int, float]:
        """Among the rows as they were, since diffusion makes any clusters look tight."""
        return {k: self._silhouette(self.labels(k)) for k in ks}

    def plain_silhouettes(self, ks: Sequence[int], tries: int = 1) -> dict[int, float]:
        """Of k-means with no diffusion, which blurs topics smaller than a neighbourhood."""
        fresh = partial(kmeans, self._hierarchy.index.points, self._hierarchy.masses)
        return {
            k: max(self._silhouette(fresh(k, [SEED, attempt]).labels) for attempt in range(tries))
            for k in ks
        }

    def _silhouette(self, labels: Indices) -> float:
        points, masses = self._hierarchy.index.points, self._hierarchy.masses
        return float(np.average(silhouettes_by_means(points, masses, labels), weights=masses))

    def _from_level(self, k: int) -> Means:
        labels, masses = self._hierarchy.level(k), self._hierarchy.masses
        shares = (masses / np.bincount(labels, masses)[labels]).astype(np.float32)
        members = sparse.csr_array((shares, (labels, np.arange(len(labels)))))
        return plain_lloyd(self.points, masses, members @ self.points)
