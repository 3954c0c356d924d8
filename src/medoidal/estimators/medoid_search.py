"""Finding k good medoids from a stream: exactly for few rows, from its summary for many."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from medoidal._types import Block, Indices, Matrix, Points, Vector, count, take
from medoidal.distances import Metric
from medoidal.estimators.budget import Budget
from medoidal.estimators.checks import TooFewRowsError
from medoidal.estimators.matrices import matrix_between, matrix_within, nearest
from medoidal.estimators.solution import Job
from medoidal.estimators.starting import Start
from medoidal.solvers.swaps import Swapped, swap_medoids
from medoidal.streaming.sample import thin

RESTARTS = 4  # of the exact search, whose local optima differ by a few tenths of a percent
FAR = 2.0  # a summary row this many mean distances from every medoid is served at its own mass
JUDGES = 64  # rows of a cluster that shortlist its finalists
THREADED_PAIRS = 1 << 19  # below this, starting threads costs more than it saves
DEFAULT_START = Start("k-means++")


class Medoids(NamedTuple):
    block: Block
    loss: float  # the weighted sum of distances, estimated from the sample where that is not all
    n_iter: int
    matrix: Matrix | None = None  # among the sample's rows, where the search was exact


def is_exact(job: Job) -> bool:
    return job.complete and len(job.sample) <= Budget.of(job.metric, job.k).exact


def find_medoids(job: Job, start: Start = DEFAULT_START, max_iter: int = 100) -> Medoids:
    """k different rows, each nearest to itself. Without an ``init`` they come in row order."""
    if is_exact(job):
        matrix = matrix_within(job.metric, job.sample.points, job.workers)
        best = _swap(job, matrix, job.sample, job.sample, start, max_iter, RESTARTS)
        found = Medoids(job.sample.take(best.medoids), best.loss, best.n_iter, matrix)
    else:
        found = _search_summary(job, start, max_iter)
    block = make_distinct(job, found.block)
    if block is not found.block:
        distances = nearest(job.metric, job.sample.points, block.points, job.workers)[1]
        found = found._replace(loss=float(np.sum(distances * job.sample.weights)))
    return found._replace(block=block.take(np.argsort(block.row_ids)) if start.name else block)


def _swap(
    job: Job,
    matrix: Matrix,
    served: Block,
    candidates: Block,
    start: Start,
    max_iter: int,
    restarts: int,
) -> Swapped:
    def search(attempt: int) -> Swapped:
        rng = np.random.default_rng([job.seed, attempt])
        medoids = start.medoids(job, matrix, served, candidates, rng)
        return swap_medoids(matrix, served.weights, medoids, max_iter)

    attempts = range(restarts if start.name in ("k-means++", "random") else 1)
    each = job.workers.map if matrix.size > THREADED_PAIRS else map
    return min(each(search, attempts), key=lambda swapped: swapped.loss)


def summary_of(job: Job) -> Block:
    """The summary, or nothing for a stream that keeps none."""
    return job.summary if job.stream.strategy else job.sample.take(np.arange(0))


def _search_summary(job: Job, start: Start, max_iter: int) -> Medoids:
    metric, budget, summary = job.metric, Budget.of(job.metric, job.k), summary_of(job)
    served = thin(job.sample, budget.served, job.seed + 1)
    # Where the summary is short of rows, sampled ones make up the number.
    spare = np.flatnonzero(~np.isin(served.row_ids, summary.row_ids))
    spare = np.random.default_rng(job.seed).permutation(spare)[
        : max(0, budget.candidates - len(summary))
    ]
    candidates = Block.join([*filter(None, [summary, served.take(spare), start.rows])])
    matrix = matrix_between(metric, served.points, candidates.points, job.workers)
    best = _swap(job, matrix, served, candidates, start, max_iter, 2)

    # A small far group may have no row in the sample, but it has one in the summary.
    mean_distance = best.loss / served.weights.sum()
    far = np.flatnonzero(matrix.min(axis=0)[: len(summary)] > FAR * mean_distance)
    members = job.sample
    if len(far):
        far_rows = summary.take(far)
        matrix = np.vstack(
            [matrix, matrix_between(metric, far_rows.points, candidates.points, job.workers)]
        )
        weights = np.concatenate([served.weights, far_rows.weights])
        again = swap_medoids(matrix, weights, best.medoids, max_iter)
        best = again._replace(n_iter=best.n_iter + again.n_iter)
    del matrix
    medoids = candidates.take(best.medoids)
    medoids, loss = _improve(job, members, summary, medoids, budget.finalists if max_iter else 0)
    return Medoids(medoids, loss, best.n_iter)


def _improve(
    job: Job, sample: Block, summary: Block, medoids: Block, finalists: int
) -> tuple[Block, float]:
    """Replace each medoid by the known row that best serves its cluster's rows in the sample."""
    metric, k = job.metric, len(medoids)
    owners, distances = nearest(metric, sample.points, medoids.points, job.workers)
    if not finalists:
        return medoids, float(np.sum(distances * sample.weights))
    members = _groups(owners, k)
    outsiders = (
        _groups(metric.nearest(summary.points, medoids.points)[0], k)
        if len(summary)
        else [np.arange(0)] * k
    )

    def best_of(cluster: int) -> tuple[Block, float]:
        own, extra = members[cluster], outsiders[cluster]
        weights = sample.weights[own]
        cost = float(np.sum(weights * distances[own]))
        if len(own) < 3:
            return medoids.take(np.array([cluster])), cost
        points = take(sample.points, own)
        judges = np.linspace(0, len(own) - 1, min(JUDGES, len(own))).astype(np.int64)
        if metric.costly:
            rough = distances[own]
        else:
            rough = _costs(metric, take(points, judges), weights[judges], points)
        short = own[np.argsort(rough, kind="stable")[:finalists]]
        rivals = sample.take(short)
        if len(extra) and not metric.costly:
            rough = _costs(
                metric, take(points, judges), weights[judges], take(summary.points, extra)
            )
            rivals = Block.join(
                [rivals, summary.take(extra[np.argsort(rough, kind="stable")[: finalists // 2]])]
            )
        costs = _costs(metric, points, weights, rivals.points)
        winner = int(costs.argmin())
        if costs[winner] >= cost:
            return medoids.take(np.array([cluster])), cost
        return rivals.take(np.array([winner])), float(costs[winner])

    winners, costs = zip(*job.workers.map(best_of, range(k)), strict=True)
    return Block.join(winners), sum(costs)


def _costs(metric: Metric, served: Points, weights: Vector, rivals: Points) -> Vector:
    return np.einsum("i,ij->j", weights, metric.between(served, rivals))  # type: ignore[no-any-return]


def _groups(owners: Indices, k: int) -> list[Indices]:
    order = np.argsort(owners, kind="stable")
    return np.split(order, np.searchsorted(owners[order], np.arange(1, k)))


def make_distinct(job: Job, medoids: Block) -> Block:
    """Replace medoids that another one would take, and make up k with the worst served rows."""
    metric = job.metric
    own = metric.nearest(medoids.points, medoids.points)[0] == np.arange(len(medoids))
    if own.all() and len(medoids) == job.k:
        return medoids
    chosen = [medoids.take(np.flatnonzero(own))]
    pool = job.sample if job.complete else Block.join([job.sample, summary_of(job)])
    pool = pool.take(np.flatnonzero(pool.row_ids >= 0))
    floor = _own_distances(metric, pool.points)
    distances = metric.nearest(pool.points, chosen[0].points)[1] if own.any() else floor + np.inf
    for found in range(len(chosen[0]), job.k):
        worst = np.argmax(distances - floor, keepdims=True)
        if distances[worst] <= floor[worst]:
            raise TooFewRowsError(job.k, found)
        chosen.append(replace(pool.take(worst)))
        distances = np.minimum(distances, metric.between(pool.points, chosen[-1].points)[:, 0])
    return Block.join(chosen)


def _own_distances(metric: Metric, points: Points) -> Vector:
    """Each row's distance to itself, which is above zero where it has gaps."""
    blocks = metric.within_chunks(points, 16)
    return np.diagonal(blocks, axis1=1, axis2=2).ravel()[: count(points)]
