"""The one structure from which every k is read: a tree over the graph of nearest neighbours."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from medoidal._base.parallel import SERIAL, Workers
from medoidal._base.types import Indices, Mask, Matrix, Points, Vector, count, take
from medoidal.distances import Metric
from medoidal.distances.matrices import strips
from medoidal.model.ivf_index import IVFIndex, Neighbours, index_vertices
from medoidal.selection import constants
from medoidal.selection.evidence import Evidence, Neighbourhoods, weigh_branches, weigh_partition
from medoidal.solvers.balanced_cut import Cut, improve_cut, move_vertices
from medoidal.solvers.neighbour_graph import (
    TINY,
    Graph,
    outward_edges,
    shared_neighbours,
    symmetric_edges,
)
from medoidal.solvers.paris import Tree, paris
from medoidal.solvers.prim import spanning_tree
from medoidal.streaming.lone_rows import FAR, extent

# What is arbitrary here is not left to the user's seed, so that one sample gives one tree.
SEED = 0
TASK_ROWS = 4_096  # enough to give each cell of the index a long run of rows
FEWEST_TASK_ROWS = 1_024  # where that would leave a thread idle
MORE_PROBES = 4  # than labelling needs, as a missed cell would look like a gap in the data
SHORTEST = 1e-2  # radius, so that no edge is infinite
FEEBLE = 1e-4  # of a degree: such an edge says less of a gap than its measured width does
LANDMARKS = 256  # vertices among which the distances between the graph's components are measured


@dataclass(frozen=True)
class Hierarchy:
    """Its vertices are the distinct ones of some points."""

    metric: Metric
    index: IVFIndex
    positions: Indices  # of each vertex among the points
    found: Neighbours  # of each vertex, itself first
    masses: Vector  # their mean is 1

    def __len__(self) -> int:
        return len(self.masses)

    @property
    def shuffled(self) -> Indices:
        """The vertices in the random order of the points. The index has them by region."""
        return np.argsort(self.positions)

    @cached_property
    def radii(self) -> Vector:
        """Each vertex's mean distance to its neighbours, in units of a typical vertex's."""
        radii: Vector = np.maximum(self._spans / self.unit, SHORTEST)
        return radii

    @cached_property
    def remote(self) -> Mask:
        """Which vertices lie far outside the data."""
        _, distances, limit = self._extent
        return distances > limit

    @property
    def stranded(self) -> Mask:
        """The remote vertices of tiny groups, and not of a tail: their neighbours are far too."""
        return self.remote & (self.found.distances[:, -1] > self._extent[1] * (1 - 1 / FAR))

    @cached_property
    def _extent(self) -> tuple[Points, Vector, float]:
        return extent(self.metric, self.index.points, SERIAL)

    @property
    def company(self) -> Vector:
        """For each vertex, 1 if its very nearest are as near as usual, and less if they are not."""
        nearest = self._lengths[:, :3].sum(axis=1) + TINY
        company: Vector = (np.median(nearest) / nearest).clip(max=1) ** constants.DENSITY_POWER
        return company + TINY

    @cached_property
    def graph(self) -> Graph:
        """An edge weighs more the more neighbours its ends share, and the denser both are."""
        vertices, radii = self.found.vertices, self.radii
        # Only the trend of the masses is density: one heavy row is no cluster of its neighbours.
        masses = np.exp(np.log(self.masses)[vertices].mean(axis=1))
        roots = np.sqrt(masses := masses / masses.mean())
        lengths = np.maximum(np.maximum(radii[:, None], radii[vertices]), self._lengths / self.unit)
        nearness = lengths.astype(np.float32) ** -constants.DENSITY_POWER
        edges = symmetric_edges(
            vertices, self._shared[0] * nearness * roots[:, None] * roots[vertices]
        )
        return Graph.of(self._bridged(edges), masses)

    @property
    def walk(self) -> sparse.csr_array:
        """The chances of a step from each vertex to its own neighbours, by what they share."""
        vertices = self.found.vertices
        weights = np.sqrt(self._shared[0]) + TINY
        return outward_edges(vertices, (weights / weights.sum(axis=1)[:, None]).astype(np.float32))

    @cached_property
    def tree(self) -> Tree:
        return paris(self.graph)

    @cached_property
    def evidence(self) -> Evidence:
        """For each branch."""
        return weigh_branches(self.tree, self.graph, self.neighbourhoods)

    @cached_property
    def clusters(self) -> Indices:
        """The branches of the greatest worth in all. Some vertices may be in none of them."""
        tree, graph = self.tree, self.graph
        degrees = tree.totals(graph.degrees) / tree.totals(graph.masses)
        sparseness = np.median(graph.degrees / graph.masses) / np.maximum(degrees, TINY)
        worth = self.evidence.worth(len(self), sparseness)
        # A group far outside the data is a cluster, though too small for a neighbourhood to show.
        # It is worth more than its rows would add to another, and more whole than in pieces.
        tiny = tree.totals(1.0 - self.stranded) == 0
        shares = self.evidence.shares[tiny]
        worth[tiny] = np.maximum(worth[tiny], 3 * shares**2 / shares.max(initial=TINY))
        return tree.best_branches(worth)

    @property
    def strength(self) -> float:
        """The mean evidence for those."""
        return self.evidence.take(self.clusters).mean if len(self.clusters) > 1 else 0.0

    @property
    def can_tell(self) -> bool:
        """Whether the rows are enough. With fewer, noise has as much evidence as clusters do."""
        return self.neighbourhoods.size >= constants.NARROW_NEIGHBOURS

    @property
    def has_clusters(self) -> bool:
        return self.can_tell and self.strength >= constants.LEAST_EVIDENCE

    @property
    def is_thin(self) -> bool:
        """Whether the vertices lie along curves."""
        return bool(self.neighbourhoods.overlaps.mean() > constants.THIN)

    def narrowed(self, most: int) -> "Hierarchy":
        """With at most this many neighbours."""
        if self.found.vertices.shape[1] <= most:
            return self
        if most not in self._narrowed:
            self._narrowed[most] = replace(self, found=self.found.take(np.s_[:, :most]))
        return self._narrowed[most]

    @cached_property
    def _narrowed(self) -> dict[int, "Hierarchy"]:
        return {}

    def is_natural(self, k: int) -> bool:
        return self.has_clusters and k == len(self.clusters)

    def level(self, k: int) -> Indices:
        """Each vertex's cluster: the best ones if they are k, or else the level that has k."""
        labels = self.tree.labels(self.clusters if self.is_natural(k) else self.tree.level(k))
        if (labels >= 0).all():
            return labels
        # A vertex in no cluster goes to the nearest, where a light edge is a long one.
        lengths = sparse.csr_array((1 / self.graph.weights, self.graph.targets, self.graph.starts))
        inside = np.flatnonzero(labels >= 0)
        paths = csgraph.dijkstra(lengths, indices=inside, min_only=True, return_predecessors=True)
        spread: Indices = labels[paths[2]]
        return spread

    def cut(self, k: int, unequal: bool) -> tuple[Cut, float]:
        """That level improved, and its score. It is balanced, unless it must be ``unequal``, or its
        own clusters have evidence and score better."""
        graph, level = self.graph, self.level(k)
        cuts = [balanced(graph, level)]
        if unequal or self.is_natural(k) or self._level_holds(k):
            kept = self.settled(level)
            cuts = [kept] if unequal else [*cuts, kept]
        return max(((cut, self.score(cut.labels)) for cut in cuts), key=lambda pair: pair[1])

    def settled(self, labels: Indices) -> Cut:
        """With stray vertices moved. A remote one stays, as its edges weigh nothing."""
        moved = move_vertices(self.graph, labels, 0.0)
        return moved._replace(labels=np.where(self.remote, labels, moved.labels))

    def weigh(self, labels: Indices) -> Evidence:
        """The evidence for each cluster of any partition of the vertices."""
        return weigh_partition(self.graph, labels, self.neighbourhoods)

    def score(self, labels: Indices) -> float:
        """The mean of that, in which a bad cluster counts only so much."""
        shares, log_ratios = self.weigh(labels)
        return Evidence(shares, log_ratios.clip(-constants.MARGIN)).mean

    def _level_holds(self, k: int) -> bool:
        """Whether each of its branches has clear evidence, and more than a few stray vertices."""
        if not self.metric.dense:  # among series, unequal levels are often wrong
            return False
        branches = self.tree.level(k)
        large = self.tree.totals(np.ones(len(self)))[branches] >= constants.NARROW_NEIGHBOURS
        clear = self.evidence.log_ratios[branches] > constants.DECISIVE * constants.LEAST_EVIDENCE
        return bool((large & clear).all())

    @cached_property
    def _lengths(self) -> Matrix:
        return self.metric.as_lengths(self.found.distances).astype(np.float64)

    @cached_property
    def _spans(self) -> Vector:
        spans: Vector = self._lengths.sum(axis=1) / max(1, self._lengths.shape[1] - 1)
        return spans

    @cached_property
    def unit(self) -> float:
        """A typical vertex's mean distance to its neighbours."""
        return float(np.median(self._spans[self._spans > 0])) if self._spans.any() else 1.0

    @cached_property
    def _shared(self) -> tuple[Matrix, Vector]:
        return shared_neighbours(self.found.vertices)

    @property
    def neighbourhoods(self) -> Neighbourhoods:
        return Neighbourhoods(self._shared[1], self.found.vertices.shape[1])

    def _bridged(self, edges: sparse.csr_array) -> sparse.csr_array:
        """Join the components by their minimum spanning tree, with one usual edge for each gap."""
        degrees, firm = edges.sum(axis=1), edges.copy()
        lighter_ends = np.minimum(np.repeat(degrees, np.diff(edges.indptr)), degrees[edges.indices])
        firm.data[firm.data < FEEBLE * lighter_ends] = 0
        firm.eliminate_zeros()
        # For symmetric edges both kinds are the same, and the strong kind needs no transpose.
        n_parts, parts = csgraph.connected_components(firm, connection="strong")
        if n_parts == 1:
            return edges
        firsts = np.unique(parts, return_index=True)[1].astype(np.int32)
        landmarks = np.union1d(firsts, self.shuffled[:LANDMARKS])
        landmarks = landmarks[np.argsort(parts[landmarks], kind="stable")]
        starts = np.searchsorted(parts[landmarks], np.arange(n_parts))
        points, stops = take(self.index.points, landmarks), np.append(starts[1:], len(landmarks))

        def lengths_from(part: int) -> Vector:
            nearest = self.metric.between(points[starts[part] : stops[part]], points).min(axis=0)
            lengths: Vector = np.minimum.reduceat(self.metric.as_lengths(nearest), starts)
            return lengths

        parents, lengths = spanning_tree(n_parts, lengths_from)
        lengths = np.maximum(lengths / self.unit, 1.0)
        weights = self._shared[0].mean() * lengths**-constants.DENSITY_POWER + TINY
        bridges = sparse.csr_array((weights, (firsts[parents], firsts[1:])), edges.shape)
        return edges + bridges + bridges.T


def balanced(graph: Graph, labels: Indices) -> Cut:
    """A cut that improves on these labels, and has no use for a tiny cluster."""
    average = graph.masses.sum() / (labels.max() + 1)
    penalty = constants.SIZE_PENALTY * float(np.median(graph.degrees) * average)
    return improve_cut(graph, labels, penalty, np.random.default_rng(SEED))


def build_hierarchy(metric: Metric, points: Points, weights: Vector, workers: Workers) -> Hierarchy:
    """From points in random order, with neighbourhoods of the size that suits them."""
    usual = _with_neighbours(constants.NEIGHBOURS, metric, points, weights, workers)
    tried = [usual, usual.narrowed(constants.NARROW_NEIGHBOURS)]
    # A curve of few vertices may lie within a neighbourhood of the next.
    half = usual.narrowed(constants.NEIGHBOURS // 2)
    if len(usual) < constants.NEIGHBOURS**2 and half.is_thin:
        tried.append(half)

    def beyond_chance(one: Hierarchy) -> float:
        halvings = 0 if one is usual else math.log2(constants.NEIGHBOURS / one.neighbourhoods.size)
        return one.strength - constants.NARROW_HANDICAP * halvings

    best = tried[int(np.argmax(workers.each(beyond_chance, tried)))]
    # Along a curve of many vertices, chance leaves gaps that only more neighbours can span.
    wide = 2 * constants.NEIGHBOURS
    long = len(usual) > 4 * wide * len(usual.clusters)
    if best is usual and long and usual.has_clusters and usual.is_thin:
        return _with_neighbours(wide, metric, points, weights, workers)
    return best


def _with_neighbours(
    most: int, metric: Metric, points: Points, weights: Vector, workers: Workers
) -> Hierarchy:
    index, positions = index_vertices(metric, points, most)
    size = len(index)
    wanted = min(most, max(int(size / constants.ROWS_A_NEIGHBOUR), min(size, 3)))
    thorough = replace(index, probes=min(len(index.bounds) - 1, index.probes + MORE_PROBES))
    found = _search(metric, thorough, index.points, wanted, workers)
    copies, masses = np.delete(np.arange(count(points)), positions), weights[positions]
    if len(copies):
        homes = _search(metric, index, take(points, copies), 1, workers).vertices[:, 0]
        masses = masses + np.bincount(homes, weights[copies], size)
    return Hierarchy(metric, index, positions, found, masses / masses.mean())


def _search(
    metric: Metric, index: IVFIndex, points: Points, wanted: int, workers: Workers
) -> Neighbours:
    size = min(TASK_ROWS, workers.share(count(points), FEWEST_TASK_ROWS))
    parts = [points[strip] for strip in strips(count(points), size)]
    return Neighbours.join(workers.each(lambda part: index.search(metric, part, wanted), parts))
