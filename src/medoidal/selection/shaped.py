"""Solutions for elliptical and connected clusters, with rows that show each cluster."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from medoidal._base.types import Block, Indices, Points, take
from medoidal.distances import Metric
from medoidal.model.anchors import Anchors
from medoidal.model.diagnostics import Diagnostics
from medoidal.model.ivf_index import index_vertices
from medoidal.model.rules.base import DEFAULT_SOFTNESS
from medoidal.model.rules.connected import ConnectedRule
from medoidal.model.rules.elliptical import EllipticalRule
from medoidal.model.rules.shaped import ShapedRule
from medoidal.model.solution import Solution
from medoidal.selection import constants
from medoidal.selection.dithering import dithered_categories
from medoidal.selection.graph_sample import GraphSample
from medoidal.selection.hierarchy import Hierarchy, balanced
from medoidal.solvers.balanced_cut import Cut
from medoidal.solvers.exemplars import covering
from medoidal.solvers.gaussian_mixture import FittedMixture
from medoidal.solvers.neighbour_graph import TINY, Graph
from medoidal.streaming.job import Job
from medoidal.streaming.sample import Sampler

GRAPH_CUT = "a balanced cut of the shared-neighbour graph, from its Paris tree"
SETTLED_COMPACT = "compact clusters, with their borders settled on the shared-neighbour graph"
DIFFUSION = "k-means after diffusion on the shared-neighbour graph"
GAUSSIAN_MIXTURE = "a Gaussian mixture on a sample, by expectation-maximisation"

VOTERS = 9  # vertices that label a row: more would blur a narrow gap
ROWS_A_VERTEX = 4  # that place the borders in the end; more change nothing
COSTLY_PROBES = 3
# Labelling costs a distance for each medoid, so many clusters get fewer medoids each.
MEDOIDS_IN_ALL = 128
MEDOIDS_A_CLUSTER = (2, 16)
CANDIDATES_A_MEDOID = 32


class Regions(NamedTuple):
    """Connected clusters of a sample's vertices."""

    cut: Cut
    evidence: float
    algorithm: str = GRAPH_CUT


def find_regions(sample: GraphSample, k: int, unequal: bool) -> Regions:
    """Embeddings are diffused, unless a cut gains more than it could by dodging between rows."""
    hierarchy = sample.hierarchy
    if not sample.diffusion:
        return Regions(*hierarchy.cut(k, unequal))
    means, cut = sample.workers.both(
        partial(sample.diffusion.best, k), partial(hierarchy.cut, k, unequal)
    )
    labels, distances = means.labels, means.distances
    evidence, regions = hierarchy.score(labels), Regions(*cut)
    as_good = evidence > regions.evidence - constants.MARGIN / constants.DECISIVE
    if as_good and len(np.unique(labels)) == k:
        return Regions(Cut(labels, float(hierarchy.masses @ distances)), evidence, DIFFUSION)
    return regions


def elliptical_solution(
    job: Job, sample: GraphSample, fitted: FittedMixture, softness: float, reason: str
) -> Solution | None:
    """None if some cluster would have no row."""
    means, whiteners, log_peaks = fitted.mixture
    rule = EllipticalRule(
        *_unshown(job, sample, softness), means, np.vstack(list(whiteners)), log_peaks
    )
    diagnostics = Diagnostics(GAUSSIAN_MIXTURE, -fitted.log_likelihood, fitted.n_iter)
    diagnostics = replace(diagnostics, shape="elliptical", shape_reason=reason)
    labels = rule.labels(job.metric, sample.rows.points)
    return _shown(job, rule, sample.rows, labels, diagnostics)


def connected_solution(
    job: Job, sample: GraphSample, regions: Regions, softness: float, reason: str
) -> Solution | None:
    """None if some cluster would have no row."""
    hierarchy, (cut, _, algorithm) = sample.hierarchy, regions
    rows, index = sample.rows.take(hierarchy.positions), hierarchy.index
    if job.metric.costly:
        index = replace(index, points=rows.points, probes=min(index.probes, COSTLY_PROBES))
    scales, order = (hierarchy.radii**-0.5).astype(np.float32), hierarchy.shuffled
    most = min(VOTERS, hierarchy.found.vertices.shape[1])
    if dithered_categories(job.metric):  # no new row can be compared with dithered ones
        index, kept = index_vertices(job.metric, take(rows.points, order), most)
        kept, order, most = order[kept], np.argsort(kept), min(most, len(index))
        rows, scales, cut = rows.take(kept), scales[kept], cut._replace(labels=cut.labels[kept])
    if sample.projection and algorithm == GRAPH_CUT and job.feed and not job.complete:
        cut = _polished(job, hierarchy, cut, Anchors(sample.projection, index, scales, most))
    # A cluster of a vertex or two can be outvoted even there, but not if the nearest decides.
    for voters in (most, 1):
        anchors = Anchors(sample.projection, index, scales, voters)
        rule = ConnectedRule(*_unshown(job, sample, softness), anchors, cut.labels, rows.row_ids)
        diagnostics = Diagnostics(algorithm, cut.cost, 1, shape="connected", shape_reason=reason)
        if solution := _shown(job, rule, rows.take(order), cut.labels[order], diagnostics):
            return solution
    return None


def _polished(job: Job, hierarchy: Hierarchy, cut: Cut, anchors: Anchors) -> Cut:
    """The cut improved on an anchor graph, in which more rows join the vertices that label them.

    In many dimensions the vertices alone are too sparse to show just where a border lies.
    """
    sampler = replace(job.stream.sampler, size=ROWS_A_VERTEX * job.stream.sampler.size)
    parts = job.scan(partial(_anchor_edges, job.metric, anchors, sampler), "Placing borders")
    rows = sparse.vstack([part for part in parts if part is not None], "csr")
    upper, graph = sparse.triu(rows.T @ rows, 1, "csr"), hierarchy.graph
    # The first graph, faintly, keeps this one in one piece.
    faint = sparse.csr_array((TINY * graph.weights, graph.targets, graph.starts), upper.shape)
    polished = balanced(Graph.of(upper + upper.T + faint, graph.masses), cut.labels)
    loss = hierarchy.score(cut.labels) - hierarchy.score(polished.labels)
    regrouped = loss >= constants.DECISIVE * constants.LEAST_EVIDENCE
    return cut if regrouped else polished


def _anchor_edges(
    metric: Metric, anchors: Anchors, sampler: Sampler, block: Block
) -> sparse.csr_array | None:
    """Some rows' shares in the vertices, which count for more where the vertices are dense."""
    drawn = sampler.draw(block)
    if not len(drawn):
        return None
    found = anchors.neighbours(metric, drawn.points)
    shares = (
        anchors.shares(found) * anchors.scales[found.vertices] * np.sqrt(drawn.weights)[:, None]
    )
    starts = np.arange(0, shares.size + 1, anchors.n_neighbours, dtype=np.int32)
    shape = len(drawn), len(anchors.index)
    return sparse.csr_array((shares.ravel(), found.vertices.ravel(), starts), shape)


def _unshown(job: Job, sample: GraphSample, softness: float) -> tuple[Points, Indices, float]:
    return sample.rows.points[:0], np.arange(job.k), DEFAULT_SOFTNESS / softness


def _shown(
    job: Job, rule: ShapedRule, rows: Block, labels: Indices, diagnostics: Diagnostics
) -> Solution | None:
    """The rule with medoids, from those of some rows in random order that it labels as given."""
    most = int(np.clip(MEDOIDS_IN_ALL // job.k, *MEDOIDS_A_CLUSTER))
    firsts = [np.flatnonzero(labels == c)[: CANDIDATES_A_MEDOID * most] for c in range(job.k)]
    drawn = np.concatenate(firsts)
    at_home = np.zeros(len(rows), np.bool_)
    shares = np.vstack(list(rule.shares(job.metric, take(rows.points, drawn))))
    at_home[drawn] = shares[np.arange(len(drawn)), labels[drawn]] > 0.5 + 1e-9
    members = [own[at_home[own]] for own in firsts]
    if not all(map(len, members)):
        return None
    each = job.workers.each(lambda own: _medoids(job.metric, rows.take(own), most), members)
    medoids, owners = Block.join(each), np.repeat(np.arange(job.k), list(map(len, each)))
    rule = replace(rule, medoids=medoids.points, owners=owners)
    return Solution(job.metric, rule, medoids, owners, diagnostics)


def _medoids(metric: Metric, rows: Block, most: int) -> Block:
    chosen, weights = covering(metric.within(rows.points), rows.weights, most)
    return replace(rows.take(chosen), weights=weights)
