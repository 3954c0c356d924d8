"""Fuzzy c-medoids by chunks: history-based, which carries medoids on, and online, which merges."""

from dataclasses import dataclass, replace

import numpy as np

from medoidal._base.parallel import Workers
from medoidal._base.types import Block, Indices, Matrix
from medoidal.distances import Metric
from medoidal.distances.matrices import check_matrix_rows, matrix_within
from medoidal.methods.base import Hints
from medoidal.methods.fcmdd import MedoidsMethod
from medoidal.methods.steps.farthest import made_up
from medoidal.methods.steps.fuzzy_chunks import ChunkedMethod, ChunkReducer
from medoidal.methods.steps.init import Start, read_init
from medoidal.methods.steps.medoid_search import is_exact
from medoidal.methods.steps.named_starts import STARTS, matrix_start
from medoidal.model.solution import Solution
from medoidal.solvers import fuzzy_cmedoids
from medoidal.streaming.budget import Budget, fits_matrix, summary_stream
from medoidal.streaming.job import Job
from medoidal.streaming.sample import thin
from medoidal.streaming.stream import Stream

CHUNK_ROWS, COSTLY_CHUNK_ROWS = 512, 128  # a row costs half as many distances


def _start_medoids(name: str, matrix: Matrix, rows: Block, k: int, seed: int) -> Indices:
    """The IMMFC paper's start (its section IV-C) takes no account of weights."""
    weights = np.ones(len(rows)) if name == "farthest" else rows.weights
    return matrix_start(name, matrix, weights, k, seed)


@dataclass(frozen=True)
class MedoidsOfChunk(ChunkReducer):
    """A chunk's medoids, each weighted by the memberships in it (eq. 1 and eq. 2)."""

    def __call__(self, metric: Metric, block: Block, workers: Workers, carried: int = 0) -> Block:
        matrix, weights = matrix_within(metric, block.points, workers), block.weights
        first = _start_medoids(self.start, matrix, block, self.placed, self.seed_for(block))
        first = made_up(metric, block, first, self.kept)
        found = fuzzy_cmedoids.fuzzy_medoids(
            matrix, weights, first, self.m, self.max_iter, self.tol
        )
        return replace(block.take(found.medoids), weights=found.masses)


@dataclass(frozen=True, kw_only=True)
class _ChunkedFCMddMethod(MedoidsMethod, ChunkedMethod):
    def new_stream(self, metric: Metric, n_rows: int | None, seed: int) -> Stream:
        span = self.chunk_span(COSTLY_CHUNK_ROWS if metric.costly else CHUNK_ROWS, n_rows)
        # A default chunk and what it carries grow with k, and their distances with its square.
        if not (self.is_published or self.chunk_size or fits_matrix(2 * span, 2 * span)):
            return summary_stream(metric, self.most_clusters, seed, None)
        check_matrix_rows(self.title, min(span, n_rows or span), "rows in a chunk (chunk_size)")
        return self.chunked_stream(MedoidsOfChunk, span, metric, seed)

    def named_start(self, job: Job, name: str, rows: Block, matrix: Matrix) -> Indices:
        return _start_medoids(name, matrix, rows, job.k, job.seed)

    def solve(self, job: Job, hints: Hints) -> Solution:
        start = read_init(self.init, job, STARTS)
        return (self._on_chunk_medoids if self.is_published else self._on_sample)(job, start)

    def _on_sample(self, job: Job, start: Start) -> Solution:
        size = Budget.of(job.metric, job.k).served
        rows = job.sample if is_exact(job) else thin(job.sample, size, job.seed + 1)
        return self.cluster(job, job.with_far_rows(rows), start, "fuzzy c-medoids on a sample")

    def _on_chunk_medoids(self, job: Job, start: Start) -> Solution:
        if self.carries and len(job.summary) == job.k:
            start = Start(rows=job.summary)
        return self.cluster(job, job.summary, start, f"{self.title} as published")


@dataclass(frozen=True, kw_only=True)
class HOFCMDMethod(_ChunkedFCMddMethod):
    name = "hofcmd"
    carries = True


@dataclass(frozen=True, kw_only=True)
class OFCMDMethod(_ChunkedFCMddMethod):
    name = "ofcmd"
    carries = False
