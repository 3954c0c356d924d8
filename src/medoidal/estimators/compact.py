"""The last step of IMMFC for compact clusters: several weighted medoids around each seed."""

from dataclasses import replace

import numpy as np

from medoidal._types import Block, Indices, Matrix, Vector
from medoidal.distances import Metric
from medoidal.estimators.budget import Budget
from medoidal.estimators.matrices import matrix_within, nearest
from medoidal.estimators.medoid_search import Medoids, summary_of
from medoidal.estimators.rules import SeveralMedoids
from medoidal.estimators.solution import Job, Solution
from medoidal.solvers.multi_medoid import MultiMedoids, fit_multi_medoids
from medoidal.streaming.sample import thin
from medoidal.streaming.summary import linked_pairs

# Labelling costs a distance for each medoid, so many clusters get fewer medoids each.
MEDOIDS_IN_ALL = 128
MEDOIDS_A_CLUSTER = (2, 8)
TOLERANCE = 1e-2  # memberships have settled long before the paper's 1e-5
MAX_ITER = 50
DEFAULT_SOFTNESS = 0.5


def solve_compact(job: Job, seeds: Medoids, softness: float) -> Solution:
    metric, k = job.metric, job.k
    nodes, matrix = _nodes(job, seeds)
    positions = np.argmax(nodes.row_ids == seeds.block.row_ids[:, None], axis=1)
    to_seeds = matrix[:, positions]
    tu = softness * median_gap(to_seeds, nodes.weights)
    start = np.eye(k)[to_seeds.argmin(axis=1)]
    pairs = linked_pairs(nodes.links)
    fitted = fit_multi_medoids(
        matrix, nodes.weights, start, tu, pairs=pairs, max_iter=MAX_ITER, tol=TOLERANCE
    )
    most = int(np.clip(MEDOIDS_IN_ALL // k, *MEDOIDS_A_CLUSTER))
    return settled_solution(metric, nodes, fitted, positions, tu, most, matrix)


def _nodes(job: Job, seeds: Medoids) -> tuple[Block, Matrix]:
    """The weighted rows that stand for all, with the seeds among them, and their distances."""
    if seeds.matrix is not None:
        return job.sample, seeds.matrix
    budget = Budget.of(job.metric, job.k)
    summary = summary_of(job)
    nodes = Block.join(
        [summary, seeds.block.take(np.flatnonzero(~np.isin(seeds.block.row_ids, summary.row_ids)))]
    )
    served = thin(job.sample, budget.served, job.seed + 1)
    owners = nearest(job.metric, served.points, nodes.points, job.workers)[0]
    masses = np.bincount(owners, served.weights, len(nodes))
    floor = np.minimum(nodes.weights, served.weights.mean() / 2)
    nodes = replace(nodes, weights=np.maximum(masses, floor))
    return nodes, matrix_within(job.metric, nodes.points, job.workers)


def median_gap(to_seeds: Matrix, weights: Vector) -> float:
    """How much nearer its own seed a typical row is than the next, which gives Tu its units."""
    if to_seeds.shape[1] > 1:
        two = np.partition(to_seeds, 1, axis=1)
        gaps = two[:, 1].astype(np.float64) - two[:, 0]
    else:
        gaps = to_seeds[:, 0].astype(np.float64)
    if not gaps.any():
        return 1.0
    return float(np.quantile(gaps[gaps > 0], 0.5, weights=weights[gaps > 0], method="inverted_cdf"))


def _heaviest(fitted: MultiMedoids, most: int) -> list[tuple[Indices, Vector]]:
    """For each cluster, its heaviest medoids and their weights."""
    chosen = []
    for weights in fitted.representation:
        support = np.flatnonzero(weights)
        best = support[np.argsort(-weights[support], kind="stable")[:most]]
        chosen.append((best, weights[best]))
    return chosen


def settled_solution(
    metric: Metric,
    nodes: Block,
    fitted: MultiMedoids,
    seeds: Indices,
    tu: float,
    most: int,
    matrix: Matrix | None,
) -> Solution:
    """Label by each cluster's ``most`` heaviest medoids, every one of which lies in its cluster.

    Medoids that the rule gives to another cluster are dropped. A cluster that loses all goes back
    to its seed, and the seeds alone always lie in their own clusters. With the nodes' ``matrix``,
    a cluster's own spread is taken off the distances to it.
    """
    chosen = _heaviest(fitted, most)
    alone = [(seeds[[cluster]], np.ones(1)) for cluster in range(len(seeds))]
    reseeded = np.zeros(len(seeds), bool)
    while True:
        solution = _several_medoids(metric, nodes, matrix, chosen, tu)
        at_home = solution.rule.assign(metric, solution.prototypes.points)[0] == solution.owners
        if at_home.all() or reseeded.all():
            break
        for cluster, kept in enumerate(np.split(at_home, solution.leaders[1:])):
            if kept.any():
                chosen[cluster] = chosen[cluster][0][kept], chosen[cluster][1][kept]
            elif reseeded[cluster]:
                chosen, reseeded[:] = alone, True
                break
            else:
                chosen[cluster], reseeded[cluster] = alone[cluster], True
    objective = fitted.objective * float(nodes.weights.mean()) * metric.unit
    return replace(solution, attributes={"objective_": objective, "n_iter_": fitted.n_iter})


def _several_medoids(
    metric: Metric,
    nodes: Block,
    matrix: Matrix | None,
    chosen: list[tuple[Indices, Vector]],
    tu: float,
) -> Solution:
    shares = [weights / weights.sum() for _, weights in chosen]
    offsets = np.zeros(len(chosen))
    if matrix is not None:
        for cluster, ((rows, _), share) in enumerate(zip(chosen, shares, strict=True)):
            among = matrix[rows[:, None], rows]
            np.fill_diagonal(among, 0)
            offsets[cluster] = share @ among @ share / 2
    owners = np.repeat(np.arange(len(chosen)), [len(share) for share in shares])
    medoids = nodes.take(np.concatenate([rows for rows, _ in chosen]))
    medoids = replace(medoids, weights=np.concatenate(shares))
    rule = SeveralMedoids(medoids.points, owners, medoids.weights, offsets, tu)
    return Solution(metric, rule, medoids, owners)
