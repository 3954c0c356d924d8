"""Categories, and whole numbers that lie farther apart than neighbours do, make layers.

Those may pass for clusters, but real ones also lie apart without such columns.
"""

import numpy as np

from medoidal._base.types import Indices, Vector
from medoidal.selection import constants
from medoidal.selection.graph_sample import GraphSample
from medoidal.selection.hierarchy import Hierarchy, build_hierarchy
from medoidal.solvers.balanced_cut import move_vertices


def follows_layers(sample: GraphSample, labels: Indices) -> bool:
    """Whether a cluster gathers in one layer, and the clusters do not lie well apart without such
    columns. A first look has fewer rows, and so needs half the evidence."""
    hierarchy = sample.hierarchy
    layered = np.flatnonzero(sample.steps > hierarchy.unit)
    columns = (sample.rows.points[hierarchy.positions, column] for column in layered)
    if not any(_gathers_at_one(values, labels) for values in columns):
        return False
    rest, settled = _without(sample, labels, layered)
    return rest.score(settled) < constants.MARGIN * (constants.DECISIVE if sample.whole else 1)


def count_apart(sample: GraphSample, labels: Indices, columns: list[int]) -> int:
    """How many of these clusters have evidence without those columns."""
    rest, settled = _without(sample, labels, columns)
    return int(np.count_nonzero(rest.weigh(settled).log_ratios > constants.LEAST_EVIDENCE))


def _without(
    sample: GraphSample, labels: Indices, columns: Indices | list[int]
) -> tuple[Hierarchy, Indices]:
    """The hierarchy of the other columns alone, and the labels of its vertices."""
    hierarchy, order = sample.hierarchy, sample.hierarchy.shuffled
    flattened = hierarchy.index.points[order]
    flattened[:, columns] = 0
    rest = build_hierarchy(sample.metric, flattened, hierarchy.masses[order], sample.workers)
    # One stray vertex would be its cluster's thinnest waist.
    return rest, move_vertices(rest.graph, labels[order][rest.positions], 0.0).labels


def _gathers_at_one(values: Vector, labels: Indices) -> bool:
    """Whether far more of some cluster's rows have one value than chance would give it."""
    layers, sizes = np.unique(values, return_inverse=True)[1], np.bincount(labels)[:, None]
    counts = np.zeros((len(sizes), layers.max() + 1))
    np.add.at(counts, (labels, layers), 1)
    by_chance = sizes * counts.sum(axis=0) / len(labels)
    return bool(np.any(counts - by_chance > constants.ONE_LAYER * (sizes - by_chance)))
