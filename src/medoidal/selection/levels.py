"""The few levels of the tree that are worth a look."""

import numpy as np

from medoidal._base.limits import MAX_CLUSTERS
from medoidal._base.types import take
from medoidal.model.k_choice import Level
from medoidal.selection import constants
from medoidal.selection.graph_sample import GraphSample
from medoidal.selection.hierarchy import build_hierarchy
from medoidal.selection.stability import agreement

MOST_LEVELS = 5
ROUNDING = 1e-9


def tree_levels(sample: GraphSample, chosen: int, roundest: int) -> list[Level]:
    """The chosen k, that of the best silhouette, and those with the most evidence around them."""
    hierarchy = sample.hierarchy
    tree, evidence = hierarchy.tree, hierarchy.evidence
    means = tree.level_totals(evidence.shares * evidence.log_ratios.clip(0))
    ks = [chosen, roundest] if roundest * constants.FINER <= chosen else [chosen]
    enough = max(constants.LEAST_EVIDENCE, hierarchy.strength / 3)
    # Pairs and triples of rows show only how the sample fell.
    shown = means[: min(len(hierarchy) // constants.NARROW_NEIGHBOURS, MAX_CLUSTERS)]
    for k in np.argsort(-shown, kind="stable")[: np.count_nonzero(shown >= enough)] + 1:
        near = slice(int(k / constants.FINER), int(k * constants.FINER))
        apart = all(not near.start < other <= near.stop for other in ks)
        # Splitting what has no evidence leaves the mean as it was, and shows nothing new.
        peak = means[k - 1] >= means[near].max(initial=0) and means[k - 1] > means[k - 2] + ROUNDING
        if apart and peak and len(ks) < MOST_LEVELS:
            ks.append(int(k))

    vertices = hierarchy.shuffled[::2]
    points, masses = take(hierarchy.index.points, vertices), hierarchy.masses[vertices]
    half = build_hierarchy(sample.metric, points, masses, sample.workers)
    levels = []
    for k in sorted(ks):
        labels = hierarchy.level(k)
        own = labels[vertices[half.positions]]
        matches = {min(k, len(half)), max(1, len(half.clusters))}
        stability = max(agreement(own, half.level(other), half.masses) for other in matches)
        smallest = np.bincount(labels, hierarchy.masses).min() / len(hierarchy)
        mean = hierarchy.strength if hierarchy.is_natural(k) else means[k - 1]
        levels.append(Level(k, float(mean), stability, float(smallest)))
    return levels
