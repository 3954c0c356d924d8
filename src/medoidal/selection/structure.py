"""How well some given clusters hold, among rows that are in random order."""

from typing import Any, NamedTuple

import numpy as np

from medoidal._base.parallel import Workers
from medoidal._base.types import Block, Indices, Vector
from medoidal.distances import Metric
from medoidal.distances.matrices import matrix_within
from medoidal.selection import constants
from medoidal.selection.graph_sample import GraphSample, sample_of_matrix, sample_of_rows
from medoidal.selection.long_clouds import shows_clusters
from medoidal.selection.round_clusters import RoundClusters, is_evident, many_clusters
from medoidal.selection.stability import best_overlaps, compact_of_halves
from medoidal.solvers.silhouettes import silhouettes

ROWS_A_CLUSTER = 8  # with fewer, half a sample says nothing about a cluster


class Structure(NamedTuple):
    """NaN marks what too few rows could not show."""

    silhouette: float
    weak: bool
    silhouettes: Vector  # of each cluster
    stabilities: Vector

    def of_cluster(self, cluster: int) -> dict[str, Any]:
        figures = {"silhouette": self.silhouettes[cluster], "stability": self.stabilities[cluster]}
        return {name: float(figure) for name, figure in figures.items() if figure == figure}


def examine(
    metric: Metric, rows: Block, labels: Indices, k: int, compact: bool, workers: Workers
) -> Structure:
    """Only ``compact`` clusters can be compared with what half the rows would give."""
    matrix, weights = matrix_within(metric, rows.points, workers), rows.weights
    widths, masses = silhouettes(matrix, weights, labels), np.bincount(labels, weights, k)
    present = np.where(masses > 0, masses, np.nan)
    own = np.bincount(labels, weights * widths, k) / present
    mean = float(np.average(widths, weights=weights))
    if not compact or len(matrix) < ROWS_A_CLUSTER * k:
        return Structure(mean, False, own, np.full(k, np.nan))
    halves = compact_of_halves(matrix, weights, [k])[k]
    overlaps = np.mean([best_overlaps(labels, half, weights, k) for half in halves], axis=0)
    if not (found := is_evident(mean, labels)):  # only then is a graph worth building
        sample = (
            sample_of_rows(metric, rows, workers)
            if metric.dense
            else sample_of_matrix(matrix, weights)
        )
        found = shows_clusters(sample) or _small_but_evident(sample, k)
    return Structure(mean, not found, own, np.where(masses > 0, overlaps, np.nan))


def _small_but_evident(sample: GraphSample, k: int) -> bool:
    """As the choice of k judges clusters that are too small for the graph."""
    are_small = 1 < k < many_clusters() and len(sample.rows) < constants.NEIGHBOURS * k
    return are_small and RoundClusters(sample, range(1, k + 2)).is_evident(k)
