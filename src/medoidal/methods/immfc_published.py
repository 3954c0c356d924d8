"""IMMFC as Wang, Chen and Mei (2014) give it: cluster each chunk, and then the chunks' medoids."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from medoidal._base.checks import check_above, check_integer
from medoidal._base.invariants import require
from medoidal._base.limits import MAX_CLUSTERS
from medoidal._base.parallel import Workers
from medoidal._base.types import Block, Indices
from medoidal.distances import Metric
from medoidal.distances.matrices import check_matrix_rows, matrix_within
from medoidal.methods.base import AnyDistanceMethod, Hints
from medoidal.methods.steps.chunk_size import check_chunk_size, chunk_rows
from medoidal.methods.steps.init import check_init, read_init, seeded_memberships
from medoidal.methods.steps.medoid_search import make_distinct
from medoidal.model.diagnostics import Diagnostics
from medoidal.model.rules.several_medoids import SeveralMedoidsRule
from medoidal.model.solution import Solution
from medoidal.solvers.farthest_first import farthest_first
from medoidal.solvers.immfc_algorithm1 import MultiMedoids, fit_multi_medoids
from medoidal.streaming.budget import sample_stream
from medoidal.streaming.job import Job
from medoidal.streaming.strategies import Merge
from medoidal.streaming.stream import Stream
from medoidal.streaming.summary import must_link_pairs

ALGORITHM = "IMMFC as published"


def _best_rows(fitted: MultiMedoids, count: int) -> Indices:
    """Each cluster's heaviest rows, shape (k, count). Beta orders them as V does, zeros too."""
    return np.argsort(fitted.medoid_costs, axis=1, kind="stable")[:, :count]


@dataclass(frozen=True)
class PublishedChunk:
    """Step 2: a chunk's t medoids a cluster, of which the first two are a must-link pair."""

    k: int
    tu: float
    n_medoids: int
    max_iter: int
    tol: float

    def check(self) -> None:
        sizes = 1 <= self.k <= MAX_CLUSTERS and self.n_medoids and self.max_iter
        require(sizes and self.tu > 0, "its chunks cannot be clustered")

    def __call__(self, metric: Metric, block: Block, workers: Workers) -> Block:
        matrix = matrix_within(metric, block.points, workers)
        start = seeded_memberships(len(block), farthest_first(matrix, block.weights, self.k))
        tu = self.tu / metric.unit
        fitted = fit_multi_medoids(
            matrix, block.weights, start, tu, max_iter=self.max_iter, tol=self.tol
        )
        best = _best_rows(fitted, self.n_medoids)
        links = np.full(best.shape, -1)
        links[:, :2] = block.row_ids[0] * self.k + np.arange(len(best))[:, None]
        # The paper's medoids all count alike, so each carries its cluster's mean sample weight.
        held = fitted.memberships.sum(axis=0)
        weights = np.divide(
            block.weights @ fitted.memberships,
            held,
            out=np.ones(len(held)) * block.weights.mean(),
            where=held > 0,
        )
        weights = np.repeat(weights, best.shape[1])
        return replace(block.take(best.ravel()), weights=weights, must_links=links.ravel())


@dataclass(frozen=True, kw_only=True)
class PublishedIMMFCMethod(AnyDistanceMethod):
    name = "immfc-published"
    sets_lone_rows_aside = False  # the paper keeps every row
    chooses_k = False

    chunk_size: float = 0.05
    tu: float = 0.1
    n_medoids: int = 2
    init: Any = "farthest"
    max_iter: int = 300
    tol: float = 1e-5

    def check(self) -> None:
        super().check()
        check_chunk_size(self.chunk_size, self.most_clusters)
        check_init(self.init)
        check_above("tu", self.tu, 0)
        check_integer("n_medoids", self.n_medoids, 1)
        check_integer("max_iter", self.max_iter, 1)
        check_above("tol", self.tol, 0, or_equal=True)

    def new_stream(self, metric: Metric, n_rows: int | None, seed: int) -> Stream:
        k = self.most_clusters
        span = chunk_rows(self.chunk_size, n_rows, k)
        check_matrix_rows("IMMFC.as_published", min(span, n_rows or span), "rows in a chunk")
        self._check_medoids(min(n_rows or 0, -(-(n_rows or 0) // span) * k * self.n_medoids))
        reduce = PublishedChunk(k, float(self.tu), self.n_medoids, self.max_iter, float(self.tol))
        return replace(sample_stream(metric, k, seed), span=span, strategy=Merge(reduce))

    def _check_medoids(self, medoids: int) -> None:
        check_matrix_rows("IMMFC.as_published", medoids, "medoids from all chunks")

    def solve(self, job: Job, hints: Hints) -> Solution:
        metric, summary = job.metric, job.summary
        # M and Q are sets, and one row can be a medoid of several clusters.
        _, first, positions = np.unique(summary.row_ids, return_index=True, return_inverse=True)
        rows, pairs = summary.take(first), positions[must_link_pairs(summary)]
        pairs = np.unique(np.sort(pairs, axis=1), axis=0)
        self._check_medoids(len(rows))
        matrix = matrix_within(metric, rows.points, job.workers)
        if len(farthest_first(matrix, rows.weights, job.k)) < job.k:
            # Clusters shared their medoids in every chunk. Other rows let them start apart.
            rows = Block.join([rows, make_distinct(job, rows).without(rows)])
            matrix = matrix_within(metric, rows.points, job.workers)
        start = read_init(self.init, job).first_memberships(job, rows, matrix)
        tu = self.tu / metric.unit
        fitted = fit_multi_medoids(
            matrix, rows.weights, start, tu, pairs=pairs, max_iter=self.max_iter, tol=self.tol
        )

        best = _best_rows(fitted, self.n_medoids)
        weights = np.take_along_axis(fitted.representation, best, axis=1)
        weights, kept = weights / weights.sum(axis=1, keepdims=True), weights > 0
        medoids = replace(rows.take(best[kept]), weights=weights[kept])
        leaders, clusters = rows.take(best[:, 0]).points, np.arange(job.k)
        lost = job.k - len(np.unique(metric.nearest(leaders, leaders)[0]))
        collapse = f"{lost} of {job.k} clusters share a medoid with another. Try a lower tu."
        rule = SeveralMedoidsRule(leaders, clusters, np.ones(job.k), np.zeros(job.k), tu)
        diagnostics = Diagnostics(
            ALGORITHM,
            fitted.objective * metric.unit,
            fitted.n_iter,
            collapse=collapse if lost else None,
        )
        return Solution(metric, rule, medoids, np.nonzero(kept)[0], diagnostics)
