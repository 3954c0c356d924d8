"""Fuzzy c-means by chunks: single-pass, which carries centres on, and online, which merges them."""

from dataclasses import dataclass

import numpy as np

from medoidal._base.parallel import Workers
from medoidal._base.types import Block
from medoidal._kernels.fuzzy_sums import add_up
from medoidal.distances import Metric
from medoidal.methods.base import Hints
from medoidal.methods.fcm import MeansMethod, centres_block
from medoidal.methods.steps.cmeans_start import first_centres, squared_terms
from medoidal.methods.steps.farthest import made_up
from medoidal.methods.steps.fuzzy_chunks import ChunkedMethod, ChunkReducer
from medoidal.methods.steps.init import NAMES, Start, read_init
from medoidal.methods.steps.named_starts import STARTS, means_starts
from medoidal.model.solution import Solution
from medoidal.solvers import fuzzy_cmeans
from medoidal.streaming.job import Job
from medoidal.streaming.stream import Stream

CHUNK_ROWS = 4_096
START_ROWS = 256  # among which a chunk's start is chosen


@dataclass(frozen=True)
class MeansOfChunk(ChunkReducer):
    """A chunk's centres, each weighted by the memberships in it (eq. 1 and eq. 2)."""

    def __call__(self, metric: Metric, block: Block, workers: Workers, carried: int = 0) -> Block:
        points, weights, terms = block.points, block.weights, squared_terms(metric)
        first = resumed = np.arange(carried if self.start in NAMES else 0)
        if not len(resumed):
            seed = self.seed_for(block)
            first = next(
                means_starts(self.start, metric, block, self.placed, START_ROWS, seed, workers)
            )
        centres = points[made_up(metric, block, first, self.kept)]
        if len(resumed) < len(centres):
            centres = fuzzy_cmeans.cell_means(points, weights, centres, terms)
        means = fuzzy_cmeans.fuzzy_means(
            points, weights, centres, terms, self.m, self.max_iter, self.tol
        )
        held = means.masses > 0
        return centres_block(metric, means.centres[held], means.masses[held])


@dataclass(frozen=True, kw_only=True)
class _ChunkedFCMMethod(ChunkedMethod, MeansMethod):
    def new_stream(self, metric: Metric, n_rows: int | None, seed: int) -> Stream:
        return self.chunked_stream(MeansOfChunk, self.chunk_span(CHUNK_ROWS, n_rows), metric, seed)

    def solve(self, job: Job, hints: Hints) -> Solution:
        start = read_init(self.init, job, STARTS)
        return (self._on_chunk_centres if self.is_published else self._on_sample)(job, start)

    def _on_sample(self, job: Job, start: Start) -> Solution:
        rows = job.with_far_rows(job.sample)
        centres = first_centres(job, start, rows, self.given_m)
        means = self.settle(job, rows, centres, self.given_m)
        return self.solution(job, rows, means, "fuzzy c-means on a sample")

    def _on_chunk_centres(self, job: Job, start: Start) -> Solution:
        sample, summary, terms = job.sample, job.summary, squared_terms(job.metric)
        m = self.given_m or fuzzy_cmeans.safe_m(sample.points, sample.weights)
        if self.carries and len(summary) == job.k:
            centres = summary.points
        else:
            centres = first_centres(job, start, summary, self.given_m)
        means = self.settle(job, summary, centres, m)
        objective = add_up(sample.points, sample.weights, means.centres, terms, m).objective
        means = means._replace(objective=objective)
        return self.solution(job, sample, means, f"{self.title} as published")


@dataclass(frozen=True, kw_only=True)
class SPFCMMethod(_ChunkedFCMMethod):
    name = "spfcm"
    carries = True


@dataclass(frozen=True, kw_only=True)
class OFCMMethod(_ChunkedFCMMethod):
    name = "ofcm"
    carries = False
