"""Sets of near copies among embeddings, which would pass for clusters and hide their topics."""

from itertools import compress

import numpy as np
from scipy.sparse import csgraph

from medoidal._base.types import Indices, Mask, Points, Vector, members_of, take
from medoidal.distances import Metric
from medoidal.selection import constants
from medoidal.selection.graph_sample import GraphSample, sample_of_rows
from medoidal.selection.hierarchy import Hierarchy
from medoidal.selection.long_clouds import shows_clusters
from medoidal.solvers.neighbour_graph import outward_edges

# Of the usual cosine distance. Where unrelated rows are orthogonal, it is a similarity of 0.95.
NEAR = 0.05
FEWEST_COPIES = 0.1  # of the distinct rows; fewer are not worth a second graph
TYPICAL_ROWS = 128


def without_near_copies(sample: GraphSample, metric: Metric, most: float) -> GraphSample:
    """With one row of each set of near copies, if most are under ``most`` rows and hide topics."""
    if not sample.diffusion:
        return sample
    close = _close_sets(sample)
    candidates = [rows for rows in close if len(rows) > 1]
    widths = _widths(metric, sample.rows.points, candidates)
    sizes = np.array([len(rows) for rows in compress(candidates, widths < NEAR)])
    if (sizes[sizes < most] - 1).sum() < FEWEST_COPIES * len(sample.hierarchy):
        return sample
    originals = np.sort([rows[0] for rows in close])
    if np.median(sizes) >= most or not _has_cluster_of_one_set(sample.hierarchy, originals):
        return sample

    def sample_of(positions: Indices) -> GraphSample:
        return sample_of_rows(metric, sample.rows.take(positions), sample.workers, sample.whole)

    # Larger and somewhat wider sets go too, or they would be the only clusters with evidence.
    sets = list(compress(candidates, widths < constants.DECISIVE * NEAR))
    were_copied = np.isin(originals, [rows[0] for rows in sets])
    if not _belong_to_clusters(sample_of(originals), were_copied):
        return sample
    repeats = np.concatenate([rows[1:] for rows in sets])
    return sample_of(np.setdiff1d(sample.hierarchy.positions, repeats))  # exact copies go too


def _widths(metric: Metric, points: Points, sets: list[Indices]) -> Vector:
    """How far each set reaches from its first row, as a share of the usual distance."""
    reaches = [metric.between(take(points, rows[:1]), take(points, rows)).max() for rows in sets]
    return np.divide(reaches, _usual_distance(metric, points))


def _has_cluster_of_one_set(hierarchy: Hierarchy, originals: Indices) -> bool:
    """Whether some cluster is a single original and its close rows. If not, copies hide nothing."""
    labels = hierarchy.level(len(hierarchy.clusters))
    return bool(np.bincount(labels, np.isin(hierarchy.positions, originals)).min() <= 1)


def _belong_to_clusters(sample: GraphSample, chosen: Mask) -> bool:
    """Whether it shows some, and the chosen rows have half their share of any others' edges."""
    chosen, neighbours = chosen[sample.hierarchy.positions], sample.hierarchy.found.vertices
    to_chosen = chosen[neighbours[~chosen, 1:]]
    are_among_others = constants.DECISIVE * to_chosen.sum() >= chosen.mean() * to_chosen.size
    return bool(are_among_others) and shows_clusters(sample)


def _close_sets(sample: GraphSample) -> list[Indices]:
    """The positions of the rows that are so near once projected, which only narrows the search."""
    hierarchy = sample.hierarchy
    reach = np.sqrt(NEAR) * _usual_distance(sample.metric, sample.points)  # these are not squared
    edges = outward_edges(hierarchy.found.vertices, hierarchy.found.distances < reach).copy()
    edges.eliminate_zeros()
    n_sets, sets = csgraph.connected_components(edges, directed=False)
    return [hierarchy.positions[own] for own in members_of(sets, n_sets)]


def _usual_distance(metric: Metric, points: Points) -> float:
    return float(np.median(metric.between(points[:TYPICAL_ROWS], points[:TYPICAL_ROWS])))
