"""The criterion: a cluster is a set of rows that a random walk takes longer to leave than to cross.

The time to leave is the weight of all its rows' edges over that of the edges out of it. The time
to cross is the same for its thinnest waist, which is the weakest merge in its branch of the tree.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from medoidal._base.types import Indices, Vector
from medoidal.selection import constants
from medoidal.solvers.neighbour_graph import TINY, Graph
from medoidal.solvers.paris import Tree, paris


class Evidence(NamedTuple):
    """For each of some sets of vertices."""

    shares: Vector  # of the rows
    log_ratios: Vector  # of the time to leave it to the time to cross it, beyond what chance gives

    def take(self, sets: Indices) -> "Evidence":
        return Evidence(self.shares[sets], self.log_ratios[sets])

    @property
    def mean(self) -> float:
        """The mean log ratio over all rows, which is 0 for those in none of the sets."""
        return float(self.shares @ self.log_ratios)

    def worth(self, n_vertices: int, sparseness: Vector) -> Vector:
        """What each set adds as one of the clusters, which is positive if it earns a place.

        Past a point, more isolation adds nothing, and size adds less than in proportion. So a far
        group of clusters is not taken for one. ``sparseness`` is relative to all the rows.
        """
        power = constants.SIZE_POWER
        # Dense clusters wall in pockets of the noise between them.
        beyond_noise = self.log_ratios - constants.CHANCE_OF_SPARSE * np.log(sparseness.clip(1))
        capped = -np.expm1(-beyond_noise.clip(0))
        worth: Vector = self.shares**power * capped - constants.PRICE * n_vertices ** (-power / 2)
        return worth


class Neighbourhoods(NamedTuple):
    """What decides how large a ratio chance alone gives."""

    overlaps: Vector  # of each vertex's with those of its neighbours
    size: int


def weigh_branches(tree: Tree, graph: Graph, neighbourhoods: Neighbourhoods) -> Evidence:
    masses, volumes = tree.totals(graph.masses), tree.totals(graph.degrees)
    degrees, shares = volumes / masses + TINY, masses / masses[-1]
    leaving = tree.totals(graph.degrees, -2 * tree.borders).clip(0)
    # A cluster that holds most of the rows earns nothing for there being few others to go to.
    to_leave = volumes * (1 - shares) / _at_most(leaving, degrees)
    one, other = tree.children.T
    sides = volumes[one] * volumes[other] / (volumes[one] + volumes[other])
    to_cross = tree.greatest(
        sides / _at_most(tree.borders, np.minimum(degrees[one], degrees[other]))
    )

    # Chance gives larger ratios in few dimensions, where neighbourhoods overlap, and to small sets.
    sizes = tree.totals(np.ones(tree.size))
    overlaps = tree.totals(neighbourhoods.overlaps) / sizes
    chance = np.log(constants.CHANCE_RATIO) + constants.CHANCE_SLOPE * (overlaps - 0.5)
    chance += constants.CHANCE_OF_FEW * overlaps**2 * np.sqrt(neighbourhoods.size / sizes)
    log_ratios = np.log(np.maximum(to_leave, TINY) / np.maximum(to_cross, TINY)) - chance
    log_ratios[: tree.size] = 0
    return Evidence(shares, log_ratios)


def weigh_partition(graph: Graph, labels: Indices, neighbourhoods: Neighbourhoods) -> Evidence:
    """The evidence for any clusters, from a tree in which they are the last to be joined."""
    size, n_edges = len(labels), graph.starts[-1]
    targets = graph.targets[:n_edges]
    inside = np.repeat(labels, np.diff(graph.starts)) == labels[targets]
    edges = sparse.csr_array(
        (graph.weights[:n_edges] * inside, targets, graph.starts), (size, size)
    )
    # A faint chain holds each cluster together, and a fainter one all of them.
    order = np.argsort(labels, kind="stable").astype(np.int32)
    faint = np.where(np.diff(labels[order]), TINY**4, TINY**2)
    chain = sparse.csr_array((faint, (order[:-1], order[1:])), (size, size))
    tree = paris(Graph.of(edges + chain + chain.T, graph.masses))
    return weigh_branches(tree, graph, neighbourhoods).take(tree.level(len(np.unique(labels))))


def _at_most(borders: Vector, degrees: Vector) -> Vector:
    """What a border might weigh in another sample, as the root of a count has a steady error."""
    bounds: Vector = (np.sqrt(borders) + np.sqrt(constants.FLOOR * degrees)) ** 2
    return bounds
