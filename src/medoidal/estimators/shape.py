"""Choosing between compact and connected clusters, on as coarse a graph as will settle it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from medoidal.estimators.connected import connected_solution
from medoidal.estimators.node_graph import NodeGraph, node_graph
from medoidal.estimators.projection import find_projection
from medoidal.estimators.solution import Job, Solution
from medoidal.solvers.graph import count_sizeable
from medoidal.solvers.graph_cut import Cut, measure_cut
from medoidal.streaming.sample import thin

SHAPES = ("auto", "compact", "connected")

COARSE_NODES = 2_048
COARSE_NODES_A_CLUSTER = 20
FEWEST_ROWS_A_CLUSTER = 10  # with fewer, a row's neighbours are the whole cluster and more
DESCENTS = 3  # of the final cut; a decision takes one

# Severed links are counted in those of a typical node. On blobs, a cut that dodges between the
# rows severs about half as much as a straight one, and chance gaps save a little for each border.
CONVINCING = 2.5
PROMISING = 1.75  # on the coarse graph, where a valley among many dimensions is still blurred
CHANCE_GAPS = 1.5
CLEAN = 0.25  # a finer graph has nothing to add to a cut that severs less


class _StayCompact(Exception):
    """Its argument says why."""


class _Verdict(NamedTuple):
    cut: Cut
    severed: float
    reason: str


def solve_shape(job: Job, compact: Solution, shape: str, softness: float) -> Solution:
    """The solution of this shape, with ``shape_`` and ``shape_reason_``."""
    try:
        solution, reason = _connected(job, compact, shape, softness)
    except _StayCompact as outcome:
        solution, reason = compact, str(outcome)
    chosen = {"shape_": "compact" if solution is compact else "connected", "shape_reason_": reason}
    return replace(solution, attributes={**solution.attributes, **chosen})


def _connected(job: Job, compact: Solution, shape: str, softness: float) -> tuple[Solution, str]:
    judge = _accept if shape == "connected" else _judge
    if shape == "compact":
        raise _StayCompact("it was asked for")
    if shape == "auto" and job.k == 1:
        raise _StayCompact("there is only one cluster")
    if shape == "auto" and len(job.sample) < FEWEST_ROWS_A_CLUSTER * job.k:
        raise _StayCompact("there are too few rows to show a shape")
    if shape == "auto" and job.metric.costly:
        raise _StayCompact("a search for other shapes would take many more costly distances")

    size = max(COARSE_NODES, COARSE_NODES_A_CLUSTER * job.k)
    coarse = thin(job.sample, size, job.seed + 3)
    projection = find_projection(job.metric, coarse.points, job.k, np.random.default_rng(job.seed))
    last = coarse is job.sample or job.metric.costly
    nodes = node_graph(job, compact, coarse, projection)
    if len(nodes.free) < nodes.k:
        raise _StayCompact("there are too few different rows to show a shape")
    verdict = judge(nodes, CONVINCING if last else PROMISING)
    if not last and verdict.severed > CLEAN:
        nodes = node_graph(job, compact, job.sample, projection)
        verdict = judge(nodes, CONVINCING)
    cut = verdict.cut
    if verdict.severed > 0:
        if not (last or verdict.severed <= CLEAN or job.complete or job.feed is None):
            nodes = nodes.with_more_rows()
        cut = nodes.cut(DESCENTS, cut)
    solution = connected_solution(nodes, nodes.node_labels(cut), softness)
    if solution is None:
        raise _StayCompact("there are too few different rows to show a shape")
    attributes = {"objective_": cut.cost, "n_iter_": compact.attributes["n_iter_"]}
    return replace(solution, attributes=attributes), verdict.reason


def _accept(nodes: NodeGraph, _: float) -> _Verdict:
    cut = nodes.cut(1)
    return _Verdict(cut, measure_cut(nodes.graph, cut.labels).severed, "it was asked for")


def _judge(nodes: NodeGraph, factor: float) -> _Verdict:
    """The graph's cut, if it beats the compact one by this factor in cost and in severed links."""
    compact = measure_cut(nodes.graph, nodes.compact_labels[nodes.free])
    beyond_chance = compact.severed - CHANCE_GAPS * (nodes.k - 1)
    if beyond_chance <= 0:
        raise _StayCompact("compact clusters already keep neighbouring rows together")
    groups = count_sizeable(nodes.parts, nodes.masses, nodes.k)
    if groups > nodes.k:
        raise _StayCompact("the rows fall into more separate groups than there are clusters")
    cut = nodes.cut(1)
    own = measure_cut(nodes.graph, cut.labels)
    if beyond_chance < factor * own.severed or compact.cost < factor * own.cost:
        raise _StayCompact("no other shape keeps neighbouring rows together much better")
    fewer = f"{1 - own.severed / compact.severed:.0%} fewer links between neighbouring rows"
    return _Verdict(cut, own.severed, f"it cuts {fewer} than compact clusters do")
