"""K-means by Lloyd's steps: each row goes to its nearest mean, and each mean to its rows."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from medoidal._base.types import Indices, Mask, Matrix, Vector
from medoidal._kernels import pairwise
from medoidal._kernels.cluster_means import weighted_means
from medoidal.solvers.kmeans_plusplus import greedy_seeds

MAX_ITER = 30
SETTLED = 1e-3  # the share of the rows that may still be changing cluster
FEW_MOVED = 1 / 3  # of the means; with more, it is as quick to measure every row to them all


class Means(NamedTuple):
    means: Matrix
    labels: Indices
    distances: Vector  # of each row to its mean
    n_iter: int


Nearest = Callable[[Matrix, Matrix], tuple[Indices, Vector]]


def lloyd(points: Matrix, weights: Vector, means: Matrix, nearest: Nearest) -> Means:
    """``nearest`` finds some rows' nearest of some means. A cluster may end up empty."""
    labels, distances = nearest(points, means)
    moved, none = np.ones(len(means), np.bool_), np.zeros(points.shape[1], np.bool_)
    incomplete = np.isnan(points).any(axis=1)  # whose means take several steps to arrive
    for n_iter in range(1, MAX_ITER + 1):  # noqa: B007
        before, centroids = labels, weighted_means(points, weights, labels, means, none)
        means = np.where(moved[:, None], centroids, means)
        labels, distances = _relabel(points, means, moved, labels, distances, nearest)
        changed = labels != before
        if changed.mean() <= SETTLED:
            break
        moved[:] = False
        moved[before[changed]] = moved[labels[changed | incomplete]] = True
    return Means(means, labels, distances, n_iter)


def _relabel(
    points: Matrix, means: Matrix, moved: Mask, labels: Indices, distances: Vector, nearest: Nearest
) -> tuple[Indices, Vector]:
    """A row whose own mean has stayed can only leave for one that has moved."""
    if moved.mean() > FEW_MOVED:
        return nearest(points, means)
    rivals, unsettled = np.flatnonzero(moved), np.flatnonzero(moved[labels])
    found, to_found = nearest(points, means[rivals])
    leaves = (to_found < distances) | ((to_found == distances) & (rivals[found] < labels))
    labels, distances = np.where(leaves, rivals[found], labels), np.minimum(to_found, distances)
    if len(unsettled):
        labels[unsettled], distances[unsettled] = nearest(points[unsettled], means)
    return labels, distances


def plain_lloyd(points: Matrix, weights: Vector, means: Matrix) -> Means:
    """Under squared Euclidean distances."""
    terms = pairwise.plain_terms(points.shape[1])
    return lloyd(points, weights, means, partial(pairwise.nearest, terms=terms))


def kmeans(points: Matrix, weights: Vector, k: int, seed: list[int]) -> Means:
    """From the seeds of greedy k-means++."""
    uniforms = np.random.default_rng(seed).random((k, 2 + int(np.log(k))))
    terms = pairwise.plain_terms(points.shape[1])
    seeds = greedy_seeds(points, weights, points[:0], terms, uniforms)
    return plain_lloyd(points, weights, points[seeds])
