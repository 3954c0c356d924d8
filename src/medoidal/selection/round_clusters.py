"""K-medoids for many ks on the first rows of a sample, with their silhouettes and stability."""

from collections.abc import Sequence

import numpy as np

from medoidal._base.types import Indices, Vector, take
from medoidal.distances.matrices import matrix_within, nearest
from medoidal.model.k_choice import Level
from medoidal.selection import constants
from medoidal.selection.graph_sample import GraphSample
from medoidal.selection.stability import agreement, compact_of_halves
from medoidal.solvers.medoid_path import medoid_path, nearest_medoid
from medoidal.solvers.silhouettes import silhouette_path, silhouettes


def many_clusters() -> int:
    """As many as a matrix of the usual size has a neighbourhood of rows for."""
    return constants.ROWS // constants.NEIGHBOURS


class RoundClusters:
    def __init__(self, sample: GraphSample, ks: Sequence[int]) -> None:
        """``ks`` ascend. Those for which the rows are too few are left out."""
        ks = [k for k in ks if k <= 8 * many_clusters()]
        wanted = constants.NEIGHBOURS * max(ks, default=1)
        size = int(np.clip(wanted, constants.ROWS, 2 * constants.ROWS))
        self.points, self.weights = sample.points[:size], sample.rows.weights[:size]
        self.matrix = matrix_within(sample.metric, self.points, sample.workers)
        self._sample, self._pulls, hierarchy = sample, self.weights, sample.hierarchy
        self.vertices = hierarchy.index.search(sample.metric, self.points, 1).vertices[:, 0]
        # Among coordinates, sparse rows between clusters are noise, which is to draw no medoids.
        if hierarchy.has_clusters and sample.metric.dense:
            self._pulls = self.weights * hierarchy.company[self.vertices]
        path = medoid_path(self.matrix, self._pulls, ks)
        self._medoids = dict(zip(ks, path, strict=False))
        widths = silhouette_path(self.matrix, self.weights, map(self.labels, self._medoids))
        self.scores = dict(zip(self._medoids, map(self._mean, widths), strict=True))

    def vertex_labels(self, k: int) -> Indices:
        """The cluster of each vertex of the sample's hierarchy."""
        sample, medoids = self._sample, take(self.points, self._medoids[k])
        return nearest(sample.metric, sample.hierarchy.index.points, medoids, sample.workers)[0]

    def labels(self, k: int) -> Indices:
        return nearest_medoid(self.matrix, self._medoids[k])

    def silhouette(self, labels: Indices) -> float:
        return self._mean(silhouettes(self.matrix, self.weights, labels))

    def _mean(self, widths: Vector) -> float:
        return float(np.average(widths, weights=self.weights))

    def elbow(self, k: int) -> float:
        """How many times more the loss falls on the way to k clusters than on to one more."""
        if not {k - 1, k, k + 1} <= self._medoids.keys():
            return 1.0
        before, at, after = (
            self._pulls @ self.matrix[self._medoids[k + step]].min(axis=0) for step in (-1, 0, 1)
        )
        return float((before - at) / (at - after)) if at > after else np.inf

    def is_evident(self, k: int) -> bool:
        """By their silhouette. That falls as columns are added, so a sharp elbow will do for
        clusters too small for the graph to judge."""
        if k not in self.scores:  # too few rows differ
            return False
        of_a_line = (k + 1) / (k - 1)  # the sharpest that slices of an even cloud have
        are_small = len(self.matrix) < constants.NEIGHBOURS * k
        sharp = are_small and constants.DECISIVE * of_a_line < self.elbow(k) < np.inf
        return (sharp or self.scores[k] >= constants.EVIDENT) and _are_several(self.labels(k))

    def last_elbow(self, ks: range) -> int:
        """The largest k with a sharp elbow, or else the k with the sharpest."""
        tried = [k for k in ks if k in self.scores]
        sharp = [k for k in tried if self.elbow(k) > constants.DECISIVE]
        return max(sharp, default=max(tried, key=self.elbow))

    def divisions(self, ks: Sequence[int]) -> list[Level]:
        """Each k as a level with no evidence, whose stability is that between two halves."""
        ks, weights, levels = [k for k in ks if k in self.scores], self.weights, []
        for k, halves in compact_of_halves(self.matrix, weights, ks).items():
            pairs = zip(halves[::2], halves[1::2], strict=True)
            stability = np.mean([agreement(one, other, weights) for one, other in pairs])
            smallest = np.bincount(self.labels(k), weights).min() / weights.sum()
            levels.append(Level(k, 0.0, float(stability), float(smallest)))
        return levels


def is_evident(silhouette: float, labels: Indices) -> bool:
    """Whether clusters are plain from their silhouette."""
    return silhouette >= constants.EVIDENT and _are_several(labels)


def _are_several(labels: Indices) -> bool:
    """A few stray rows are no second cluster."""
    sizes = np.sort(np.bincount(labels))
    return bool(len(sizes) > 1 and sizes[-2] ** 2 >= sizes.mean() > 1)
