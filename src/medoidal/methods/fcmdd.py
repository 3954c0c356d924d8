"""Fuzzy c-medoids (Krishnapuram, Joshi, Nasraoui and Yi, 2001), on the whole matrix."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from medoidal._base.errors import TooFewRowsError
from medoidal._base.limits import MAX_MATRIX_ROWS
from medoidal._base.types import Block, Indices, Matrix, take
from medoidal._kernels.memberships import fuzzify
from medoidal.distances import Metric
from medoidal.distances.matrices import matrix_between, matrix_within, nearest, own_distances
from medoidal.methods.base import AnyDistanceMethod, Hints
from medoidal.methods.steps.farthest import made_up
from medoidal.methods.steps.fuzzy_exponent import ExponentMethod
from medoidal.methods.steps.init import Start, check_init, read_init
from medoidal.methods.steps.medoid_search import find_medoids
from medoidal.methods.steps.named_starts import STARTS, matrix_start
from medoidal.model.diagnostics import Diagnostics
from medoidal.model.rules.power import PowerRule
from medoidal.model.solution import Solution, one_each
from medoidal.solvers import fuzzy_cmedoids
from medoidal.streaming.budget import MOST_PAIRS, fits_matrix, sample_stream
from medoidal.streaming.job import Job
from medoidal.streaming.sample import thin
from medoidal.streaming.stream import Stream

JUDGED_PAIRS = MOST_PAIRS // 4  # of a row and a medoid, since memberships take several such arrays


def _including(rows: Block, others: Block) -> tuple[Block, Indices]:
    """Rows in order, with any of the others that they lack as weightless candidates, and the
    positions of the others."""
    ordered = Block.join([rows, replace(others, weights=np.zeros(len(others)))]).distinct()
    return ordered, np.searchsorted(ordered.row_ids, others.row_ids)


@dataclass(frozen=True, kw_only=True)
class MedoidsMethod(ExponentMethod, AnyDistanceMethod):
    init: Any = "swaps"
    max_iter: int = 100
    tol: float = 0.0

    def check(self) -> None:
        super().check()
        check_init(self.init, STARTS)

    def cluster(self, job: Job, rows: Block, start: Start, algorithm: str) -> Solution:
        """Cluster rows that stand for all."""
        metric, matrix, seeds = job.metric, None, start.rows
        if start.name == "swaps":
            searched = find_medoids(job)
            seeds, matrix = searched.block, searched.matrix
        if seeds is not None:
            rows, first = _including(rows, seeds)
        elif start.points is not None:
            first = metric.nearest(start.points, rows.points)[0]
        else:
            matrix = matrix_within(metric, rows.points, job.workers)
            first = self._first_medoids(job, rows, matrix, start)
        first = made_up(metric, rows, first, job.k)
        if len(first) < job.k:
            raise TooFewRowsError(job.k, len(first))
        medoids, m, n_iter = self._settle(job, rows, first, matrix)
        return self._solution_of(job, rows.take(medoids), m, n_iter, algorithm)

    def named_start(self, job: Job, name: str, rows: Block, matrix: Matrix) -> Indices:
        return matrix_start(name, matrix, rows.weights, job.k, job.seed)

    def _first_medoids(self, job: Job, rows: Block, matrix: Matrix, start: Start) -> Indices:
        if start.name is not None:
            return self.named_start(job, start.name, rows, matrix)
        assert start.memberships is not None
        pulls = start.memberships[rows.row_ids].T ** (self.given_m or fuzzy_cmedoids.PAPER_M)
        first = fuzzy_cmedoids.move_medoids(matrix, pulls * rows.weights, np.full(job.k, -1))
        return first[first >= 0]

    def _settle(
        self, job: Job, rows: Block, first: Indices, matrix: Matrix | None = None
    ) -> tuple[Indices, float, int]:
        """The medoids that these move to, m, and the number of iterations."""
        if matrix is None:
            size = len(rows)
            if not (self.holds_all_distances or len(first) == 1 or fits_matrix(size, size)):
                return self._settle_in_halves(job, rows, first)
            matrix = matrix_within(job.metric, rows.points, job.workers)
        found = fuzzy_cmedoids.fuzzy_medoids(
            matrix, rows.weights, first, self.given_m, self.max_iter, self.tol
        )
        return found.medoids, found.m, found.n_iter

    def _settle_in_halves(
        self, job: Job, rows: Block, first: Indices
    ) -> tuple[Indices, float, int]:
        """The medoids nearest to one of them settle on their own rows, and so do the others."""
        metric, points = job.metric, take(rows.points, first)
        owners = nearest(metric, rows.points, points, job.workers)[0]
        owners[first] = np.arange(len(first))
        outwards = np.argsort(metric.between(points, take(rows.points, first[:1]))[:, 0])
        medoids, m, n_iter = first.copy(), np.inf, 0
        for half in np.array_split(outwards, 2):
            own = np.flatnonzero(np.isin(owners, half))
            moved, own_m, steps = self._settle(job, rows.take(own), own.searchsorted(first[half]))
            medoids[half], m, n_iter = own[moved], min(m, own_m), max(n_iter, steps)
        return medoids, m, n_iter

    def _solution_of(
        self, job: Job, medoids: Block, m: float, n_iter: int, algorithm: str
    ) -> Solution:
        metric, sample, collapse = job.metric, job.sample, None
        if not self.holds_all_distances:
            sample = thin(sample, JUDGED_PAIRS // job.k, job.seed + 2)
        costs = matrix_between(metric, sample.points, medoids.points, job.workers).T
        if self.given_m is None:
            # An m found on a summary can be too soft for the rows themselves.
            m = min(m, fuzzy_cmedoids.clear_m(costs, sample.weights))
        elif fuzzy_cmedoids.contrast(costs, sample.weights, m) < fuzzy_cmedoids.COLLAPSED_CONTRAST:
            collapse = self.collapse("memberships are all close to 1/k")
        objective = float(fuzzify(costs, m)[2] @ sample.weights) * metric.unit
        rule = PowerRule(medoids.points, np.arange(job.k), m, own_distances(metric, medoids.points))
        return one_each(
            metric, rule, medoids, Diagnostics(algorithm, objective, n_iter, m=m, collapse=collapse)
        )


@dataclass(frozen=True, kw_only=True)
class FCMddMethod(MedoidsMethod):
    name = "fcmdd"
    holds_all_distances = True

    def new_stream(self, metric: Metric, n_rows: int | None, seed: int) -> Stream:
        return sample_stream(metric, self.most_clusters, seed, MAX_MATRIX_ROWS)

    def solve(self, job: Job, hints: Hints) -> Solution:
        return self.cluster(job, job.sample, read_init(self.init, job, STARTS), "fuzzy c-medoids")
