"""Finding k good medoids from a stream: exactly for few rows, from its summary for many."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from medoidal._base.errors import TooFewRowsError
from medoidal._base.parallel import SERIAL, Workers
from medoidal._base.types import Block, Indices, Matrix, Vector, take
from medoidal.distances.matrices import matrix_between, nearest
from medoidal.methods.steps.farthest import farthest_from
from medoidal.methods.steps.init import Start
from medoidal.methods.steps.medoid_refinement import neglected, refine, swap_in
from medoidal.methods.steps.swaps import swap_from
from medoidal.solvers.fasterpam import Swapped, swap_medoids
from medoidal.streaming.budget import Budget, fits_matrix, searches_matrix
from medoidal.streaming.job import Job
from medoidal.streaming.sample import thin

EXACT_RESTARTS = 4  # local optima differ by a few tenths of a percent
AGREEMENT = 1e-4
THREADED_PAIRS = 1 << 19  # below this, starting threads costs more than it saves
ROWS_A_MIDDLE = 256  # of a cluster, among which its medoid is sought
DEFAULT_START = Start("k-means++")


class FoundMedoids(NamedTuple):
    block: Block
    loss: float  # the weighted sum of distances, estimated from the sample where that is not all
    n_iter: int
    matrix: Matrix | None = None  # among the sample's rows, where the search was exact


def is_exact(job: Job) -> bool:
    return job.complete and len(job.sample) <= Budget.of(job.metric, job.k).exact


def search_workers(job: Job, matrix: Matrix) -> Workers:
    return job.workers if matrix.size > THREADED_PAIRS else SERIAL


def find_medoids(
    job: Job, start: Start = DEFAULT_START, max_iter: int = 100, *, polish: bool = False
) -> FoundMedoids:
    """k different rows, each nearest to itself. From a named start they come in row order.

    With ``polish``, the search may take another pass over the rows to look for better ones.
    """
    if is_exact(job):
        matrix = job.matrix
        best = _swap(job, matrix, job.sample, job.sample, start, max_iter)
        found = FoundMedoids(job.sample.take(best.medoids), best.loss, best.n_iter, matrix)
    else:
        found = _search_summary(job, start, max_iter, polish)
    block = make_distinct(job, found.block)
    if block is not found.block:
        distances = nearest(job.metric, job.sample.points, block.points, job.workers)[1]
        found = found._replace(loss=float(np.sum(distances * job.sample.weights)))
    return found._replace(block=block.take(np.argsort(block.row_ids)) if start.name else block)


def medoids_of(job: Job, labelling: Callable[[Block], Indices]) -> Block:
    """k different rows: the middles of some given clusters, and far rows for the empty ones."""
    rows = thin(job.sample, ROWS_A_MIDDLE * job.k, job.seed)
    labels, middles = labelling(rows), []
    for cluster in np.unique(labels.clip(0)):
        own = thin(rows.take(np.flatnonzero(labels.clip(0) == cluster)), ROWS_A_MIDDLE, job.seed)
        middles.append(
            own.take((job.metric.within(own.points) @ own.weights).argmin(0, keepdims=True))
        )
    return make_distinct(job, Block.join(middles[: job.k]))


def _swap(
    job: Job, matrix: Matrix, served: Block, candidates: Block, start: Start, max_iter: int
) -> Swapped:
    """The best of a few searches, which come in pairs until two of them agree."""

    def search(attempt: int) -> Swapped:
        rng = np.random.default_rng([job.seed, attempt])
        medoids = start.medoids(job, matrix, served, candidates, rng)
        return swap_medoids(matrix, served.weights, medoids, max_iter)

    if start.name not in ("k-means++", "random"):
        return search(0)
    each = search_workers(job, matrix).each
    found: list[Swapped] = []
    for first in range(0, EXACT_RESTARTS if served is candidates else 2, 2):
        found = sorted([*found, *each(search, (first, first + 1))], key=lambda one: one.loss)
        if found[1].loss <= found[0].loss * (1 + AGREEMENT):
            break
    return found[0]


def _search_summary(job: Job, start: Start, max_iter: int, polish: bool) -> FoundMedoids:
    budget, summary = Budget.of(job.metric, job.k, job.stream.n_rows), job.summary
    served = thin(job.sample, budget.served, job.seed + 1)
    # Where the summary is short of rows, sampled ones make up the number.
    spare = np.flatnonzero(~np.isin(served.row_ids, summary.row_ids))
    spare = np.random.default_rng(job.seed).permutation(spare)
    spare = spare[: max(0, budget.candidates - len(summary))]
    candidates = Block.join([*filter(None, [summary, served.take(spare), start.rows])])
    shape = len(served), len(candidates)
    # With no swaps the start is the result, and a matrix gives a better one.
    whole = searches_matrix(job.metric, *shape, job.k) if max_iter else fits_matrix(*shape)
    search = _on_matrix if whole else _without_matrix
    best, to_medoids, to_served = search(job, served, candidates, start, max_iter)

    # The usual distance is the mean loss, which an unsampled wild row cannot inflate.
    usual = best.loss / served.weights.sum()
    far = summary.take(job.far_in_summary(to_served[: len(summary)], usual))
    medoids, loss = candidates.take(best.medoids), best.loss
    if max_iter:
        # And an outlying cluster among many may have rows in the sample, but none in the summary.
        rivals = Block.join([far, neglected(job, served, to_medoids)])
        medoids = swap_in(job, medoids, rivals, served, far, max_iter)
        medoids, loss = refine(job, medoids, summary, far, max_iter, polish)
    return FoundMedoids(medoids, loss, best.n_iter)


def _on_matrix(
    job: Job, served: Block, candidates: Block, start: Start, max_iter: int
) -> tuple[Swapped, Vector, Vector]:
    """The search, each served row's distance to a medoid, and each candidate's to a served row."""
    matrix = matrix_between(job.metric, served.points, candidates.points, job.workers)
    best = _swap(job, matrix, served, candidates, start, max_iter)
    return best, matrix[:, best.medoids].min(axis=1), matrix.min(axis=0)


def _without_matrix(
    job: Job, served: Block, candidates: Block, start: Start, max_iter: int
) -> tuple[Swapped, Vector, Vector]:
    """One search is enough here, as luck evens out over so many medoids."""
    metric, points, workers = job.metric, candidates.points, job.workers
    first = start.medoids_without_matrix(job, served, candidates)
    best = swap_from(metric, served, points, first, max_iter, workers)
    to_medoids = nearest(metric, served.points, take(points, best.medoids), workers)[1]
    return best, to_medoids, nearest(metric, points, served.points, workers)[1]


def make_distinct(job: Job, medoids: Block) -> Block:
    """Replace medoids that another one would take, and make up k with the worst served rows."""
    metric = job.metric
    own = metric.nearest(medoids.points, medoids.points)[0] == np.arange(len(medoids))
    if own.all() and len(medoids) == job.k:
        return medoids
    distinct = medoids.take(np.flatnonzero(own))
    pool = job.sample if job.complete else Block.join([job.sample, job.summary])
    pool = pool.take(np.flatnonzero(pool.row_ids >= 0))
    added = farthest_from(metric, pool.points, distinct.points, job.k - len(distinct))
    if len(distinct) + len(added) < job.k:
        raise TooFewRowsError(job.k, len(distinct) + len(added))
    return Block.join([distinct, pool.take(added)])
