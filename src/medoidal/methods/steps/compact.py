"""The last step of IMMFC for compact clusters: several weighted medoids around each seed.

Algorithm-1 of the paper keeps each cluster's most central rows. That suits many clusters, of which
each can afford few medoids. With more medoids each, they can be spread to stand for the whole
cluster, which places borders better in many dimensions.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph, csr_array

from medoidal._base.types import Block, Indices, Matrix, Points, Vector, take
from medoidal.distances import Metric
from medoidal.distances.matrices import matrix_within
from medoidal.methods.steps.means import by_means
from medoidal.methods.steps.medoid_search import FoundMedoids, search_workers
from medoidal.methods.steps.several_medoids import median_margin, settled_solution
from medoidal.methods.steps.swaps import nearest_few
from medoidal.model.diagnostics import Diagnostics
from medoidal.model.solution import Solution
from medoidal.solvers.exemplars import Chosen, heaviest, herded
from medoidal.solvers.immfc_algorithm1 import fit_multi_medoids
from medoidal.solvers.kernel_kmeans import Partition, improved, kernel_kmeans, partition
from medoidal.solvers.kmeans_plusplus import kmeans_plusplus
from medoidal.solvers.ward import merge_pieces
from medoidal.streaming.budget import Budget, fits_matrix, is_wide
from medoidal.streaming.job import Job
from medoidal.streaming.sample import thin
from medoidal.streaming.summary import must_link_pairs

ALGORITHM_1 = "Algorithm-1 of the IMMFC paper, on a weighted summary"
KERNEL_KMEANS = "kernel k-means on a sample, with medoids by herding"

MEDOIDS_A_CLUSTER = (2, 16)
ENOUGH_TO_SPREAD = 6  # fewer medoids pull a cluster off its centre
FEW_CLUSTERS = 16  # up to here, spread medoids place borders better than means, on wide rows too
RANDOM_STARTS = 2
PIECES_A_CLUSTER = 4  # with fewer, a small cluster may get none; more gain nothing
TOLERANCE = 1e-2  # memberships have settled long before the paper's 1e-5
MAX_ITER = 20
PAIRS_A_MEMBERSHIP = 16  # a solver holds about 8 float64 values for each row and cluster


class _Region(NamedTuple):
    """Some neighbouring clusters, which are all of them unless k is in the thousands."""

    rows: Block
    matrix: Matrix  # among the rows
    seeds: Indices  # the position of each among the rows
    labels: Indices  # each row's nearest seed


class _Settled(NamedTuple):
    chosen: list[Chosen]
    objective: float  # with masses whose mean is 1
    n_iter: int


def solve_compact(job: Job, seeds: FoundMedoids, softness: float, restart: bool = True) -> Solution:
    each = _medoids_each(job)
    means_suit = job.metric.euclidean and job.k > FEW_CLUSTERS
    if means_suit and (solution := by_means(job, seeds.block, softness, each)):
        return solution
    if each < ENOUGH_TO_SPREAD:
        return by_algorithm_1(job, seeds, softness)
    return by_kernel_kmeans(job, seeds, softness, restart)


def by_algorithm_1(job: Job, seeds: FoundMedoids, softness: float) -> Solution:
    """Algorithm-1 on the summary, with its masses and must-links."""
    rows = _summary_rows(job, seeds) if seeds.matrix is None else job.sample
    return _by_regions(job, rows, seeds, softness, _algorithm_1, ALGORITHM_1)


def by_kernel_kmeans(
    job: Job, seeds: FoundMedoids, softness: float, restart: bool = True
) -> Solution:
    """Settle the partition of some sampled rows, and then choose each cluster's medoids."""
    rows = _sampled_rows(job, seeds) if seeds.matrix is None else job.sample
    return _by_regions(job, rows, seeds, softness, partial(_kernel_kmeans, restart), KERNEL_KMEANS)


def _algorithm_1(job: Job, region: _Region, tu: float) -> _Settled:
    rows, matrix, seeds, labels = region
    fitted = fit_multi_medoids(
        matrix,
        rows.weights,
        np.eye(len(seeds))[labels],
        tu,
        pairs=must_link_pairs(rows),
        max_iter=MAX_ITER,
        tol=TOLERANCE,
    )
    most = _medoids_each(job)
    chosen = [heaviest(weights, most) for weights in fitted.representation]
    return _Settled(chosen, fitted.objective, fitted.n_iter)


def _kernel_kmeans(restart: bool, job: Job, region: _Region, _: float) -> _Settled:
    rows, matrix, seeds, labels = region
    masses, k = rows.weights / rows.weights.mean(), len(seeds)
    # Under the cost of their missing values, incomplete rows would be cheapest in one cluster.
    known, shared = job.metric.known_shares(rows.points), matrix
    if known is not None:
        shared = matrix_within(job.metric.over_known_values(), rows.points, job.workers)

    best = _best_partition(job, matrix, shared, masses, labels, k, restart)
    overlap = np.bincount(labels * k + best.labels, masses, k * k).reshape(k, k)
    chosen = []
    for seed, cluster in zip(seeds, best_matches(overlap), strict=True):
        members = np.flatnonzero(best.labels == cluster)
        if len(members):
            means = best.sums[cluster, members] / best.sizes[cluster]
            if known is not None:  # the fuller half stands for the cluster
                members = members[known[members] >= np.median(known[members])]
                means = np.average(matrix[np.ix_(members, members)], 1, masses[members])
            chosen.append(herded(matrix, members, means, _medoids_each(job)))
        else:
            chosen.append((np.array([seed]), np.ones(1)))
    return _Settled(chosen, best.cost(), best.n_iter)


def _best_partition(
    job: Job, matrix: Matrix, shared: Matrix, masses: Vector, labels: Indices, k: int, restart: bool
) -> Partition:
    """From the labels and, to ``restart``, from random seeds and from merged pieces.

    Moving single rows cannot mend one cluster split and two others joined, but merging can.
    """

    def around_seeds(most: int, attempt: int) -> Indices:
        rng = np.random.default_rng(attempt)  # so that the seed decides no near tie in one sample
        nearest: Indices = matrix[kmeans_plusplus(matrix, masses, most, rng)].argmin(axis=0)
        return nearest

    def merged(attempt: int) -> Partition:
        used, start = np.unique(around_seeds(PIECES_A_CLUSTER * k, attempt), return_inverse=True)
        pieces = partition(shared, masses, start, len(used))
        return improved(shared, masses, merge_pieces(pieces, masses, k))

    def random(attempt: int) -> Partition:
        return kernel_kmeans(shared, masses, around_seeds(k, attempt), k)

    def given(_: int) -> Partition:
        return kernel_kmeans(shared, masses, labels, k)

    if not restart:
        return given(0)
    starts, each = [given, *[random] * RANDOM_STARTS, merged], search_workers(job, matrix).each
    first, *others, last = each(lambda attempt: starts[attempt](attempt), range(len(starts)))
    best = min([first, *(other for other in others if other.sizes.all())], key=Partition.cost)
    # Within a near tie, the sample cannot say that the merged division is the better one.
    wins = last.sizes.all() and last.cost() + last.error_of_gain(best, masses) < best.cost()
    return last if wins else best


def best_matches(overlaps: Matrix) -> Indices:
    """A column for each row, with the most overlap in all, to the nearest whole numbers."""
    # The import of scipy.optimize's solver would take a sixth of a small run. This one can loop
    # for ever on sums that tie but for rounding.
    edges = csr_array(np.rint(overlaps) + 1)
    columns: Indices = csgraph.min_weight_full_bipartite_matching(edges, maximize=True)[1]
    return columns


def _by_regions(
    job: Job,
    rows: Block,
    seeds: FoundMedoids,
    softness: float,
    settle: Callable[[Job, _Region, float], _Settled],
    algorithm: str,
) -> Solution:
    """Settle the clusters among some rows, which include the seeds."""
    metric, points, order = job.metric, seeds.block.points, np.argsort(rows.row_ids, kind="stable")
    positions = order[np.searchsorted(rows.row_ids[order], seeds.block.row_ids)]
    closest = nearest_few(metric, rows.points, points, 2, job.workers)
    labels, tu = closest.vertices[:, 0], softness * median_margin(closest.distances, rows.weights)
    labels[positions] = np.arange(job.k)

    def settled(clusters: Indices) -> _Settled:
        own = np.flatnonzero(np.isin(labels, clusters))
        part, matrix = (rows, seeds.matrix) if len(own) == len(rows) else (rows.take(own), None)
        matrix = matrix_within(metric, part.points, job.workers) if matrix is None else matrix
        places = np.searchsorted(own, positions[clusters]), np.searchsorted(clusters, labels[own])
        chosen, objective, n_iter = settle(job, _Region(part, matrix, *places), tu)
        chosen = [(own[at], weights) for at, weights in chosen]
        return _Settled(chosen, objective * float(part.weights.mean()) * metric.unit, n_iter)

    regions = list(_regions(metric, points, np.bincount(labels), np.arange(job.k)))
    each, objectives, n_iters = zip(*map(settled, regions), strict=True)
    chosen = list(chain(*each))
    chosen = [chosen[at] for at in np.argsort(np.concatenate(regions))]
    diagnostics = Diagnostics(algorithm, sum(objectives), max(n_iters))
    return settled_solution(metric, rows, chosen, positions, tu, diagnostics, less_spread=True)


def _regions(metric: Metric, seeds: Points, sizes: Indices, clusters: Indices) -> Iterator[Indices]:
    """Halve some clusters between two far seeds, until each part's arrays are small enough."""
    rows = int(sizes[clusters].sum())
    if len(clusters) == 1 or fits_matrix(rows, rows + PAIRS_A_MEMBERSHIP * len(clusters)):
        yield clusters
        return
    points = take(seeds, clusters)
    to_ends = [metric.between(points, points[:1])]
    for _ in range(2):
        to_ends.append(metric.between(points, take(points, to_ends[-1].argmax(axis=0))))
    for half in np.array_split(np.argsort((to_ends[1] - to_ends[2])[:, 0], kind="stable"), 2):
        yield from _regions(metric, seeds, sizes, np.sort(clusters[half]))


def _medoids_each(job: Job) -> int:
    return int(np.clip(Budget.of(job.metric, job.k).medoids // job.k, *MEDOIDS_A_CLUSTER))


def _sampled_rows(job: Job, seeds: FoundMedoids) -> Block:
    """Sampled rows, with the seeds."""
    metric = job.metric
    rows = thin(job.sample, Budget.of(metric, job.k).coreset, job.seed + 1)
    # Where the rows are enough to fill the space, the whole sample takes the luck out of them.
    if metric.dense and rows.points.shape[1] <= np.log2(len(rows)) and rows is not job.sample:
        masses = job.masses(rows, job.sample)
        rows = replace(rows, weights=masses).take(np.flatnonzero(masses))
    return job.with_seeds(rows, seeds.block)


def _summary_rows(job: Job, seeds: FoundMedoids) -> Block:
    """The summary, with the seeds."""
    metric, rows = job.metric, Block.join([job.summary, seeds.block.without(job.summary)])
    # A small chunk has fewer medoids than the data has clusters, so its masses cross borders.
    # The sample weighs the rows again: all of it, where distances are cheap.
    cheap = metric.dense and not is_wide(metric)
    size = len(job.sample) if cheap else Budget.of(metric, job.k).coreset
    sample = thin(job.sample, size, job.seed + 1)
    floor = np.minimum(rows.weights, sample.weights.mean() / 2)
    return replace(rows, weights=np.maximum(job.masses(rows, sample), floor))
