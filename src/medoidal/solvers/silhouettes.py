"""Silhouettes (Rousseeuw, 1987) of weighted rows."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse

from medoidal._base.types import Indices, Matrix, Vector

STRIP_SUMS = 1 << 18  # at a time, so that memory does not grow with rows times clusters


def silhouettes(matrix: Matrix, weights: Vector, labels: Indices) -> Vector:
    """Each row's silhouette, from a symmetric matrix. A row alone in its cluster has 0."""
    return next(silhouette_path(matrix, weights, [labels]))


def silhouette_path(matrix: Matrix, weights: Vector, path: Iterable[Indices]) -> Iterator[Vector]:
    """Those of each of some labellings, summing again only the clusters that changed."""
    sums, before = matrix[:0], np.full(len(matrix), -1)
    for labels in path:
        members, moved = _members(weights, labels), labels != before
        k = members.shape[0]
        changed = np.intersect1d(np.append(labels[moved], before[moved]), np.arange(k))
        sums, before = (
            np.vstack([sums[:k], np.zeros((max(0, k - len(sums)), len(matrix)), sums.dtype)]),
            labels,
        )
        sums[changed] = members[changed] @ matrix
        yield _widths(sums, matrix.diagonal(), members.sum(axis=1), _shares(weights), labels)


def silhouettes_by_means(points: Matrix, weights: Vector, labels: Indices) -> Vector:
    """The same under squared Euclidean distances, whose sums follow from the clusters' means."""
    members, squares = _members(weights, labels), np.square(points).sum(axis=1)
    masses, shares = members.sum(axis=1), _shares(weights)
    # A row's sum for a cluster is linear in its values, its square and 1.
    slopes = np.column_stack([-2 * (members @ points), masses, members @ squares])
    size, widths = max(1, STRIP_SUMS // len(masses)), np.empty(len(points))
    for strip in (slice(low, low + size) for low in range(0, len(points), size)):
        terms = np.column_stack([points[strip], squares[strip], np.ones_like(squares[strip])])
        widths[strip] = _widths(slopes @ terms.T, 0.0, masses, shares[strip], labels[strip])
    return widths


def _shares(weights: Vector) -> Vector:
    shares: Vector = (weights / weights.sum()).astype(np.float32)
    return shares


def _members(weights: Vector, labels: Indices) -> sparse.csr_array:
    return sparse.csr_array((_shares(weights), (labels, np.arange(len(labels)))))


def _widths(
    sums: Matrix, to_itself: Vector | float, masses: Vector, shares: Vector, labels: Indices
) -> Vector:
    """From each cluster's mass, and its weighted sum of distances to each of some rows."""
    own = labels, np.arange(len(labels))
    with np.errstate(all="ignore"):
        inside = (sums[own] - shares * to_itself).clip(0) / (masses[labels] - shares)
        means = sums / masses[:, None]
        means[own], means[masses == 0] = np.inf, np.inf
        outside = means.min(axis=0).clip(0)
        widths = (outside - inside) / np.maximum(inside, outside)
    return np.where(np.isfinite(widths), widths, 0.0)
