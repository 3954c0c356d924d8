"""Better medoids for clusters that are already found.

In many dimensions the best medoid is a rare row near the middle of its cluster, and the summary
seldom holds it. So the rows nearest each middle become finalists, and the sample judges them.
"""

from functools import partial
from itertools import chain

import numpy as np

from medoidal._base.types import Block, Indices, Points, Vector, members_of, order_by_cluster, take
from medoidal._kernels.cluster_means import weighted_means
from medoidal.distances import Metric
from medoidal.distances.dense import DenseMetric, as_dense
from medoidal.distances.matrices import nearest, workers_for
from medoidal.methods.steps.swaps import draw_distinct, swap_from
from medoidal.streaming.budget import RIVALS, Budget, has_short_strings
from medoidal.streaming.job import Job
from medoidal.streaming.sample import thin

STEPS = 3  # of Weiszfeld's method, toward each cluster's geometric median
SWEEPS, SWEEP_ROWS = 10, 1_024
LEAST_PROMISE = 2e-3  # the share of the loss that a pass over all rows must be able to save
MOST_PASS_BYTES = 1 << 17  # of medoids; a pass that compares each row with more costs too much


def refine(
    job: Job, medoids: Block, summary: Block, far: Block, max_iter: int, polish: bool
) -> tuple[Block, float]:
    """Medoids with a lower loss, and that loss on the sample. ``far`` rows are served as well."""
    metric, sample, k = job.metric, job.sample, len(medoids)
    budget = Budget.of(metric, k, job.stream.n_rows)
    served = thin(sample, budget.final_served, job.seed + 1)  # with all that were served before
    middles = medoids.points
    if metric.dense:
        middles = _medians(job, as_dense(metric), served, middles)

    owners, distances = nearest(metric, sample.points, middles, job.workers)
    most = max(budget.rivals, budget.finalists // k)
    found = [_closest(sample, owners, distances, most)]
    if len(summary):
        found.append(
            _closest(summary, *nearest(metric, summary.points, middles, job.workers), most)
        )
    if polish and _worth_a_pass(job, middles is not medoids.points, k, owners, distances):
        found.append(_search_all_rows(job, middles, owners, distances, most))
    rivals = Block.join(found).distinct()
    rival_owners, rival_distances = nearest(metric, rivals.points, middles, job.workers)

    finalists = _closest(rivals, rival_owners, rival_distances, budget.finalists // k)
    finalists = Block.join([finalists, neglected(job, sample, distances)])
    medoids = swap_in(job, medoids, finalists, served, far, max_iter)
    if polish and has_short_strings(metric):
        medoids = _sweep(job, medoids, far, max_iter)
    return _best_in_each(job, medoids, rivals)


def _sweep(job: Job, medoids: Block, far: Block, max_iter: int) -> Block:
    """Try ever more of the sample, the nearest rows first.

    Strings have no middle to steer by, and a better medoid may be several edits away.
    """
    untried, most = np.arange(len(job.sample)), min(SWEEP_ROWS // job.k + 1, RIVALS[1])
    for _ in range(SWEEPS):
        if not len(untried):
            break
        points = take(job.sample.points, untried)
        order, ranks = ranks_in_clusters(*nearest(job.metric, points, medoids.points, job.workers))
        rivals, untried = untried[order[ranks < most]], untried[order[ranks >= most]]
        medoids = swap_in(job, medoids, job.sample.take(rivals), job.sample, far, max_iter)
    return medoids


def neglected(job: Job, rows: Block, distances: Vector) -> Block:
    """A few rows, drawn by the square of how much farther than usual they are from a medoid.

    In many dimensions, a cluster with no medoid is only a little farther than any row is. A heavy
    row is a cluster in itself, so less of its distance is usual.
    """
    usual = np.median(distances) * (np.median(rows.weights) / rows.weights).clip(max=1)
    chances = rows.weights * (distances - usual).clip(0) ** 2
    return rows.take(draw_distinct(chances, job.k // 2 + 1, np.random.default_rng(job.seed)))


def swap_in(
    job: Job, medoids: Block, rivals: Block, served: Block, far: Block, max_iter: int
) -> Block:
    """The medoids after swaps with some rivals, to serve sampled rows and far ones."""
    candidates, first = Block.join([medoids, rivals]), np.arange(len(medoids))
    served = Block.join([served, far]) if len(far) else served
    best = swap_from(job.metric, served, candidates.points, first, max_iter, job.workers)
    return candidates.take(best.medoids)


def _medians(job: Job, metric: DenseMetric, rows: Block, centres: Points) -> Points:
    for _ in range(STEPS):
        owners, distances = nearest(metric, rows.points, centres, job.workers)
        weights = rows.weights
        if metric.terms.root and (typical := np.median(distances)) > 0:
            weights = weights / np.maximum(distances, typical / 10)
        centres = weighted_means(rows.points, weights, owners, centres, metric.terms.caps < np.inf)
    return centres


def ranks_in_clusters(owners: Indices, distances: Vector) -> tuple[Indices, Indices]:
    """Rows in order of cluster and then of distance, and the place of each in its cluster."""
    # Sorting unique keys, and then by cluster, is far quicker than one stable argsort.
    keys = np.sort(distances.view(np.int32).astype(np.int64) << 32 | np.arange(len(owners)))
    order, sizes = keys & 0xFFFF_FFFF, np.bincount(owners)
    order = order[order_by_cluster(owners[order], len(sizes))]
    return order, np.arange(len(order)) - np.repeat(sizes.cumsum() - sizes, sizes)


def _closest(block: Block, owners: Indices, distances: Vector, most: int) -> Block:
    order, ranks = ranks_in_clusters(owners, distances)
    return block.take(order[ranks < most])


def _worth_a_pass(job: Job, invented: bool, k: int, owners: Indices, distances: Vector) -> bool:
    """Whether the sampled rows lie far enough from the middles for others to do much better."""
    if not invented or job.feed is None or job.complete:
        return False
    if k * job.metric.row_bytes > MOST_PASS_BYTES:
        return False
    least = np.full(k, np.inf)
    np.minimum.at(least, owners, distances)
    # In a Euclidean space, a medoid's offset adds to each distance at a right angle.
    return bool(np.hypot(distances, least[owners]).sum() > (1 + LEAST_PROMISE) * distances.sum())


def _search_all_rows(
    job: Job, middles: Points, owners: Indices, distances: Vector, most: int
) -> Block:
    """About the ``most`` nearest rows to each middle, of all that the source has."""
    order, ranks = ranks_in_clusters(owners, distances)
    # A row matters only if it beats the sampled row of this rank, so few rows are ever copied.
    bar = order[ranks <= most * len(job.sample) // job.stream.n_rows + 1]
    limits = np.zeros(len(middles), np.float32)
    np.maximum.at(limits, owners[bar], distances[bar])
    search = partial(_within_limits, job.metric, middles, limits, most)
    kept: list[Block] = []
    for block in filter(None, job.scan(search, "Looking for medoids")):
        kept.append(block)
        if sum(map(len, kept)) > 4 * most * len(middles):
            kept = [search(Block.join(kept))]
    return Block.join(kept or [job.sample.take(bar)])


def _within_limits(
    metric: Metric, middles: Points, limits: Vector, most: int, block: Block
) -> Block:
    owners, distances = metric.nearest(block.points, middles)
    near = np.flatnonzero(distances < limits[owners])
    order, ranks = ranks_in_clusters(owners[near], distances[near])
    return block.take(near[order[ranks < most]])


def _best_in_each(job: Job, medoids: Block, rivals: Block) -> tuple[Block, float]:
    """Replace each medoid by the rival that best serves its cluster's rows in the sample."""
    metric, sample, k = job.metric, job.sample, len(medoids)
    owners, distances = nearest(metric, sample.points, medoids.points, job.workers)
    costs = np.bincount(owners, sample.weights * distances, k)
    members = members_of(owners, k)
    challengers = members_of(nearest(metric, rivals.points, medoids.points, job.workers)[0], k)

    def judge(cluster: int) -> tuple[int, float]:
        own, others = members[cluster], challengers[cluster]
        if len(own) < 3 or not len(others):  # too few to say, as for a small far group
            return cluster, costs[cluster]
        block = metric.between(take(sample.points, own), take(rivals.points, others))
        sums = np.einsum("i,ij->j", sample.weights[own], block)
        best = sums.argmin()
        return (
            (k + others[best], sums[best])
            if sums[best] < costs[cluster]
            else (cluster, costs[cluster])
        )

    # One cluster is too little work to hand to a thread.
    workers = workers_for(metric, len(sample) * len(rivals) // k, job.workers)
    runs = np.array_split(np.arange(k), workers.threads)
    verdicts = workers.each(lambda run: list(map(judge, run)), runs)
    winners, sums = zip(*chain.from_iterable(verdicts), strict=True)
    return Block.join([medoids, rivals]).take(np.array(winners)), float(sum(sums))
