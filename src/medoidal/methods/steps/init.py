"""The ``init`` parameter: a name, centres, row numbers or memberships."""

from dataclasses import dataclass
from operator import length_hint
from typing import Any

import numpy as np

from medoidal._base.checks import check_choice
from medoidal._base.errors import TooFewRowsError
from medoidal._base.types import Block, Indices, Matrix, Points, count, join, take
from medoidal.data import as_source
from medoidal.methods.steps.farthest import made_up
from medoidal.methods.steps.swaps import spread_in_rounds
from medoidal.solvers.farthest_first import farthest_first
from medoidal.solvers.kmeans_plusplus import kmeans_plusplus
from medoidal.streaming.job import Job

NAMES = ("k-means++", "farthest", "random")


@dataclass(frozen=True)
class Start:
    """One of a name, k points (which may be known rows), or memberships by row number."""

    name: str | None = None
    points: Points | None = None
    rows: Block | None = None
    memberships: Matrix | None = None

    def medoids(
        self,
        job: Job,
        distances: Matrix,
        served: Block,
        candidates: Block,
        rng: np.random.Generator,
    ) -> Indices:
        """Up to k different candidates, given the distances to them from the served rows."""
        if self.points is not None:
            chosen = job.metric.nearest(self.points, candidates.points)[0]
        elif self.memberships is not None:
            held = self.memberships[served.row_ids] * served.weights[:, None]
            chosen = (held.T.astype(np.float32) @ distances).argmin(axis=1)
        elif self.name == "random":
            chosen = rng.permutation(len(candidates))[: job.k]
        elif self.name == "farthest":
            square = distances if served is candidates else job.metric.within(candidates.points)
            chosen = farthest_first(square, candidates.weights, job.k)
        else:
            chosen = kmeans_plusplus(distances, served.weights, job.k, rng)
        return _without_repeats(chosen)

    def medoids_without_matrix(self, job: Job, served: Block, candidates: Block) -> Indices:
        """The like of ``medoids``, for a search that holds no matrix."""
        metric, points, rng = job.metric, self.points, np.random.default_rng(job.seed)
        if self.memberships is not None:
            points = take(served.points, self.memberships[served.row_ids].argmax(axis=0))
        if points is not None:
            return _without_repeats(metric.nearest(points, candidates.points)[0])
        if self.name == "random":
            return rng.permutation(len(candidates))[: job.k]
        if self.name == "farthest":
            return made_up(metric, candidates, candidates.weights.argmax(0, keepdims=True), job.k)
        return spread_in_rounds(metric, candidates, job.k, rng, job.workers)

    def first_memberships(self, job: Job, rows: Block, matrix: Matrix) -> Matrix:
        """Where Algorithm-1 starts on some rows, given the distances among them."""
        if self.memberships is not None:
            return self.memberships[rows.row_ids]
        medoids = self.medoids(job, matrix, rows, rows, np.random.default_rng(job.seed))
        if len(medoids) < job.k:
            distinct = farthest_first(matrix, rows.weights, job.k)
            if len(distinct) < job.k:
                raise TooFewRowsError(job.k, len(distinct))
            medoids = np.concatenate([medoids, distinct[~np.isin(distinct, medoids)]])[: job.k]
        return seeded_memberships(len(rows), medoids)


def _without_repeats(chosen: Indices) -> Indices:
    return chosen[np.sort(np.unique(chosen, return_index=True)[1])]


def seeded_memberships(rows: int, medoids: Indices) -> Matrix:
    """The IMMFC paper's first memberships: each medoid in its cluster, and no other row in any."""
    memberships = np.zeros((rows, len(medoids)))
    memberships[medoids, np.arange(len(medoids))] = 1
    return memberships


def check_init(init: Any, names: tuple[str, ...] = NAMES) -> None:
    """What can be refused before any row is read."""
    if not isinstance(init, list | tuple | range) and not getattr(init, "shape", ()):
        check_choice("init", init, names)


def read_init(init: Any, job: Job, names: tuple[str, ...] = NAMES) -> Start:
    check_init(init, names)
    if isinstance(init, str):
        return Start(name=init)
    k, n_rows = job.k, job.stream.n_rows
    given = np.asarray(init) if np.iterable(init) and np.isscalar(next(iter(init), 0)) else init
    shape = getattr(given, "shape", None) or (len(given), length_hint(given[0]))
    if len(shape) == 1 and given.dtype.kind in "iu":
        rows = _rows(given, job)
        return Start(points=rows.points, rows=rows)
    if shape == (n_rows, k) and shape != (k, job.schema.width):
        memberships = np.array(given, np.float64)
        if not (memberships >= 0).all() or not np.allclose(memberships.sum(axis=1), 1, atol=1e-4):
            raise ValueError("The memberships in init must be at least 0 and sum to 1 in each row.")
        return Start(memberships=memberships)
    if shape[0] != k:
        raise ValueError(
            f"init has shape {shape}. Give a name, {k} centres, {k} row numbers, "
            f"or memberships of shape ({n_rows}, {k}).{_advice(job)}"
        )
    source = as_source(init, like=job.schema, objects=job.schema.kind == "objects")
    points = join([job.metric.encode(batch.objects) for batch in source.batches(k)])
    assert count(points) == k
    return Start(points=points)


def _rows(numbers: Indices, job: Job) -> Block:
    wanted = np.unique(numbers).astype(np.int64)
    if (
        len(numbers) != job.k
        or len(wanted) != job.k
        or not 0 <= wanted[0] <= wanted[-1] < job.stream.n_rows
    ):
        raise ValueError(
            f"init must be {job.k} different row numbers from 0 to {job.stream.n_rows - 1}."
        )
    known = job.sample if job.feed is None else job.feed.take(wanted)
    missing = np.setdiff1d(wanted, known.row_ids)
    if len(missing):
        raise ValueError(
            f"init names row {missing[0]}, which is empty, weightless or no longer held."
            + _advice(job)
        )
    return known.take(np.searchsorted(known.row_ids, numbers))


def _advice(job: Job) -> str:
    """An ``init`` that suited the rows of a fit may not suit those of an update."""
    return "" if job.feed else " Call set_params with another init: no batch has been lost."
