"""The rule for k: the most clusters of which each has evidence.

Two close clusters that are far from the rest have less evidence each than together, so the tree may
take them for one. K-medoids, cuts of the graph and Gaussian mixtures therefore propose partitions
near the tree's k. All are held to that one rule.

The halves of one long cluster gain evidence too, where the others are far. So a proposal that
outnumbers the tree's clusters fails if no valley parts two of its own.
"""

from collections.abc import Iterator
from functools import partial
from itertools import compress

import numpy as np

from medoidal._base.types import Indices
from medoidal.selection import constants
from medoidal.selection.graph_sample import GraphSample
from medoidal.selection.hierarchy import Hierarchy, balanced
from medoidal.selection.mixtures import improving_mixtures, whitened_clusters
from medoidal.selection.round_clusters import RoundClusters
from medoidal.selection.valleys import lines_between
from medoidal.solvers.gaussian_mixture import Mixture


def most_clusters(
    sample: GraphSample, rounds: RoundClusters, nearby: range, roundest: int
) -> int | None:
    """None if every proposal has some cluster without evidence, as where clusters overlap."""
    hierarchy, k = sample.hierarchy, len(sample.hierarchy.clusters)
    elbow = max((finer for finer in nearby if finer > k), key=rounds.elbow, default=k)
    proposed = list({k, roundest, elbow} & rounds.scores.keys())
    verdicts = sample.workers.each(partial(_round_clusters_hold, hierarchy, rounds), proposed)
    most = max(compress(proposed, verdicts), default=0)
    # In many dimensions the tree's borders are rough, and hide clusters that a cut can part.
    if sample.projection:
        most = max(_finer_cuts(hierarchy, range(max(k, most) + 1, nearby.stop)), default=most)
    # Long clusters that touch, as two species do in their sizes, part only once they are whitened.
    ks = range(most or min(k, roundest), min(nearby.stop, constants.MOST_PARTS + 1))
    for mixture in improving_mixtures(sample, rounds, ks) if len(ks) > 1 else ():
        if len(mixture.means) > most and _mixture_holds(sample, mixture):
            most = len(mixture.means)
    return most or None


def each_has_evidence(hierarchy: Hierarchy, labels: Indices, k: int) -> bool:
    """Of k clusters that were found apart from the graph. A tiny far group needs none, and nor
    does one in each hundred, since any fit of so many gets a few wrong."""
    # One stray vertex would be its cluster's thinnest waist.
    evidence = hierarchy.weigh(hierarchy.settled(labels.astype(np.int64)).labels).log_ratios
    far_groups = np.setdiff1d(labels[hierarchy.stranded], labels[~hierarchy.stranded])
    holding = int(np.count_nonzero(evidence > constants.LEAST_EVIDENCE)) + len(far_groups)
    return holding >= k - k // 100


def _round_clusters_hold(hierarchy: Hierarchy, rounds: RoundClusters, k: int) -> bool:
    # They owe nothing to the graph, so any evidence beyond chance counts.
    holds = _weakest(hierarchy, rounds.vertex_labels(k), k) > 0
    if holds and k > len(hierarchy.clusters) and hierarchy.metric.dense:
        lines = lines_between(rounds.points, rounds.weights, rounds.labels(k))
        return not lines.are_halves.any()
    return holds


def _mixture_holds(sample: GraphSample, mixture: Mixture) -> bool:
    (whitened, labels), k = whitened_clusters(sample, mixture), len(mixture.means)
    holds = _weakest(whitened, labels, k) > constants.LEAST_EVIDENCE
    if holds and k > len(sample.hierarchy.clusters):
        # Whitening makes any cluster round, so only a valley can tell.
        return not lines_between(whitened.index.points, whitened.masses, labels).lack_valley.any()
    return holds


def _finer_cuts(hierarchy: Hierarchy, ks: range) -> Iterator[int]:
    for k in ks:
        cut = balanced(hierarchy.graph, hierarchy.level(k))
        if not _weakest(hierarchy, cut.labels, k) > constants.LEAST_EVIDENCE:
            return
        yield k


def _weakest(hierarchy: Hierarchy, labels: Indices, k: int) -> float:
    """The least evidence for any of k clusters. An empty one has none at all."""
    evidence = hierarchy.weigh(labels).log_ratios
    return float(evidence.min()) if len(evidence) == k else -np.inf
