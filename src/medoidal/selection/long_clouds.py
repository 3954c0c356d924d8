"""One long cloud, as correlated columns make, is no row of clusters.

Its slices have some evidence, since a walk can leave one only by its ends. But no valley parts
them, straight borders do as well, and they are gone on whitened axes, where the cloud is round and
real shapes keep their gaps.
"""

import numpy as np

from medoidal._base.types import Indices, Matrix, Vector
from medoidal.selection import constants
from medoidal.selection.graph_sample import GraphSample
from medoidal.selection.hierarchy import build_hierarchy
from medoidal.selection.mixtures import PLAIN, whiten
from medoidal.selection.round_clusters import many_clusters
from medoidal.selection.valleys import lines_between
from medoidal.solvers.neighbour_graph import TINY
from medoidal.streaming.budget import is_wide


def shows_clusters(sample: GraphSample) -> bool:
    return sample.hierarchy.has_clusters and not _is_one_long_cloud(sample)


def _is_one_long_cloud(sample: GraphSample) -> bool:
    """Whether the tree's clusters are such slices. Only rows with coordinates can show it."""
    hierarchy, k = sample.hierarchy, len(sample.hierarchy.clusters)
    has_axes = sample.projection or (sample.metric.dense and not is_wide(sample.metric))
    in_doubt = hierarchy.strength < constants.MARGIN and k <= many_clusters()
    # Fewer neighbours are for small curves, whose gaps whitening can close.
    if not (has_axes and in_doubt) or hierarchy.neighbourhoods.size < constants.NEIGHBOURS:
        return False
    some, masses = hierarchy.shuffled[: constants.ROWS // 2], hierarchy.masses
    points = _centred_and_filled(hierarchy.index.points, some)
    _, (longest, *others), axes = np.linalg.svd(points[some], full_matrices=False)
    if longest <= constants.DECISIVE * max(others, default=0):
        return False
    # If the tree took two groups for one, the line from its mean would miss the valleys.
    levels = [hierarchy.level(level) for level in (k, k + 1)]
    # Along the other axes, each of a few rows would draw its own mean nearer, and feign a valley.
    places = points @ axes[0]
    if not all(lines_between(places[:, None], masses, level).are_slices for level in levels):
        return False
    # Curves that wind around each other have no such valley either, but need their own borders.
    straight = hierarchy.settled(_straightened(levels[0], places)).labels
    if hierarchy.score(straight) < hierarchy.strength - constants.MARGIN:
        return False
    rounded = whiten(points[some], masses[some], np.zeros(len(some), np.int64))
    return not build_hierarchy(PLAIN, rounded, masses[some], sample.workers).has_clusters


def _centred_and_filled(points: Matrix, some: Indices) -> Matrix:
    """A blank follows the row's place along the longest axis of ``some`` rows. At the column's
    mean, such rows would form streaks beside the cloud."""
    known = np.isfinite(points)
    centred: Matrix = np.ma.masked_invalid(points).anom(axis=0).filled(0)
    if known.all():
        return centred
    axis = np.linalg.svd(centred[some], full_matrices=False).Vh[0]
    places = centred @ axis / np.maximum(known @ axis**2, TINY)
    return np.where(known, centred, np.outer(places, axis))


def _straightened(labels: Indices, places: Vector) -> Indices:
    """Clusters of the same sizes and in the same order, cut straight across the places."""
    sizes = np.bincount(labels)
    order = np.argsort(np.bincount(labels, places) / sizes, kind="stable")
    straight = np.empty_like(labels)
    straight[np.argsort(places, kind="stable")] = np.repeat(order, sizes[order])
    return straight
