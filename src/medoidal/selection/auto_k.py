"""``n_clusters="auto"``, or a range: the ks on offer, and the last step at the best of them."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from medoidal._base.checks import is_auto
from medoidal._base.limits import MAX_CLUSTERS
from medoidal._base.types import Block
from medoidal.model.solution import Solution
from medoidal.selection import constants
from medoidal.selection.choosing_k import ANY_K, choose_for
from medoidal.selection.graph_sample import GraphSample, graph_sample, sample_of_rows
from medoidal.selection.hierarchy import Hierarchy
from medoidal.selection.near_copies import without_near_copies
from medoidal.streaming.budget import SAMPLE_ROWS_A_CLUSTER, Budget
from medoidal.streaming.job import Job

USUAL_K = 64  # that the sample and the summary are sized for, while k could be anything


def offers_choice(n_clusters: Any) -> bool:
    listed = isinstance(n_clusters, range | list | tuple) or np.ndim(n_clusters) == 1
    return listed or is_auto(n_clusters)


def ks_to_try(n_clusters: Any) -> Sequence[int]:
    """The ascending ks that ``n_clusters`` offers a choice of."""
    if n_clusters is ANY_K or is_auto(n_clusters):
        return ANY_K
    if not len(n_clusters[:1]):
        raise ValueError(f"There is no k to try in {n_clusters!r}. Give, say, range(2, 21).")
    for k in n_clusters:
        if isinstance(k, bool) or not isinstance(k, Integral) or not 1 <= int(k) <= MAX_CLUSTERS:
            raise ValueError(
                f"Each k to try must be a whole number from 1 to {MAX_CLUSTERS:,}, not {k!r}."
            )
    return sorted({int(k) for k in n_clusters})


def planned_k(ks: Sequence[int]) -> int:
    return USUAL_K if ks is ANY_K else ks[-1]


def sample_for_k(job: Job, ks: Sequence[int], may_draw: bool = True) -> GraphSample:
    """The rows to choose k on. Where many clusters are too small to show well, more are drawn."""
    sample, sampler = graph_sample(job), job.stream.sampler
    while may_draw and job.feed and not sampler.keeps_all:
        k = min(_small_clusters(sample.hierarchy), ks[-1])
        size = min(Budget.of(job.metric, k).sample, SAMPLE_ROWS_A_CLUSTER * k) if k else 0
        if sampler.size >= min(constants.NEIGHBOURS * k, size):
            break
        larger, sampler = copy(job), replace(sampler, size=size)
        larger.sample = Block.join(list(job.scan(sampler.draw, "Sampling")))
        sample = graph_sample(larger)
    if ks is not ANY_K:  # a range may ask for the sets of copies themselves
        return sample
    sampled_share = len(sample.rows) / sampler.rows
    return without_near_copies(sample, job.metric, constants.NEIGHBOURS * sampled_share)


def _small_clusters(hierarchy: Hierarchy) -> int:
    """How many clusters smaller than a neighbourhood the rows would make, or 0 if those that show
    have far less evidence than the tree's own."""
    least = max(hierarchy.strength, constants.LEAST_EVIDENCE) / constants.DECISIVE
    for graph in (hierarchy, hierarchy.narrowed(constants.NARROW_NEIGHBOURS)):
        found = graph.evidence.take(graph.clusters)
        small = found.take(np.flatnonzero(found.shares * len(graph) < constants.NEIGHBOURS))
        if small.mean >= least:
            return int(1 / np.median(small.shares))
    return 0


def solve_for_best_k(
    job: Job, solve: Callable[[Job, GraphSample], Solution], ks: Sequence[int], sample: GraphSample
) -> Solution:
    choice = choose_for(sample, ks)
    job.k = choice.n_clusters
    solution = solve(job, sample)
    if solution.metric is not job.metric:
        # Learned weights can bring out clusters that noisy columns hid.
        rows = replace(sample.rows, points=solution.metric.encode(sample.rows.objects))
        choice = choose_for(sample_of_rows(solution.metric, rows, job.workers), ks)
        if choice.n_clusters != job.k:
            job.k = choice.n_clusters
            solution = solve(job, sample)
    return solution.reporting(k_choice=choice)
