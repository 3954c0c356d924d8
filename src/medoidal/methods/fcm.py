"""Fuzzy c-means (Bezdek, 1981): settle on the sample, and then iterate over all rows."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from medoidal._base.types import Block, Matrix, Survey, Vector
from medoidal._kernels.fuzzy_sums import Sums, add_up
from medoidal._kernels.pairwise import Terms
from medoidal.distances import Metric, fit_metric
from medoidal.distances.columns import as_columns
from medoidal.methods.base import Hints
from medoidal.methods.steps.cmeans_start import first_centres, squared_terms
from medoidal.methods.steps.fuzzy_exponent import ExponentMethod
from medoidal.methods.steps.init import check_init, read_init
from medoidal.methods.steps.named_starts import STARTS
from medoidal.model.diagnostics import Diagnostics
from medoidal.model.rules.power import PowerRule
from medoidal.model.solution import Solution, one_each
from medoidal.solvers import fuzzy_cmeans
from medoidal.streaming.budget import summary_stream
from medoidal.streaming.job import Job
from medoidal.streaming.stream import Stream

ALGORITHM = "fuzzy c-means"


@dataclass(frozen=True, kw_only=True)
class MeansMethod(ExponentMethod):
    """Centres are means, so the rows must be dense numbers, and the distance is Euclidean."""

    def fit_metric(self, survey: Survey) -> Metric:
        name, schema = self.title, survey.schema
        categories = [column.name for column in schema.columns if column.type == "category"]
        if categories and schema.kind == "table":
            raise ValueError(
                f"{name} averages numbers, and column {categories[0]!r} holds categories. "
                "Leave it out, or use IMMFC or FCMdd, which take any data."
            )
        if schema.kind not in ("numbers", "table"):
            raise ValueError(
                f"{name} averages dense numbers, not {schema.kind} data. "
                "Use IMMFC or FCMdd, which take any data."
            )
        return fit_metric("euclidean", survey, scale=self.scale)

    def settle(
        self, job: Job, rows: Block, centres: Matrix, m: float | None
    ) -> fuzzy_cmeans.FuzzyCentres:
        terms = squared_terms(job.metric)
        return fuzzy_cmeans.fuzzy_means(
            rows.points, rows.weights, centres, terms, m, self.max_iter, self.tol
        )

    def solution(
        self, job: Job, rows: Block, means: fuzzy_cmeans.FuzzyCentres, algorithm: str
    ) -> Solution:
        metric, centres, collapse = job.metric, means.centres, None
        terms = squared_terms(metric)
        if self.given_m and fuzzy_cmeans.collapsed(rows.points, rows.weights, centres, terms):
            cut_short = ", or max_iter is too low for them to part" * (
                means.n_iter == self.max_iter
            )
            collapse = self.collapse(f"centres have slid together{cut_short}")
        objective = means.objective * metric.unit**2
        return one_each(
            metric,
            PowerRule.of_means(centres, np.arange(job.k), means.m),
            centres_block(metric, centres, means.masses),
            Diagnostics(algorithm, objective, means.n_iter, m=means.m, collapse=collapse),
        )


@dataclass(frozen=True, kw_only=True)
class FCMMethod(MeansMethod):
    name = "fcm"

    init: Any = "swaps"

    def check(self) -> None:
        super().check()
        check_init(self.init, STARTS)

    def new_stream(self, metric: Metric, n_rows: int | None, seed: int) -> Stream:
        return summary_stream(metric, self.most_clusters, seed, None)

    def solve(self, job: Job, hints: Hints) -> Solution:
        start, terms = read_init(self.init, job, STARTS), squared_terms(job.metric)
        rows, m = job.with_far_rows(job.sample), self.given_m
        centres = first_centres(job, start, rows, self.given_m)
        if start.name or m is None:
            means = self.settle(job, rows, centres, m)
            if job.complete or job.feed is None:
                return self.solution(job, rows, means, ALGORITHM)
            centres, m = means.centres, means.m
            done = 0
        else:
            done = int(start.memberships is not None)

        def measure(at: Matrix) -> Sums:
            sums = job.scan_points(partial(_sums, at, terms, m), "Moving centres")
            return reduce(Sums.plus, sums)

        means = fuzzy_cmeans.iterate(measure, centres, m, self.max_iter - done, self.tol)
        return self.solution(job, rows, means._replace(n_iter=means.n_iter + done), ALGORITHM)


def centres_block(metric: Metric, centres: Matrix, masses: Vector) -> Block:
    return Block(as_columns(metric).decode(centres), centres, masses, np.full(len(centres), -1))


def _sums(centres: Matrix, terms: Terms, m: float, points: Matrix, weights: Vector) -> Sums:
    return add_up(points, weights, centres, terms, m)
