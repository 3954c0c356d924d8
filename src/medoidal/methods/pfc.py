"""PFC (Mei and Chen): Algorithm-1 of the IMMFC paper on the whole matrix, without must-links."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from medoidal._base.checks import check_above, check_integer, is_auto
from medoidal._base.limits import MAX_MATRIX_ROWS
from medoidal.distances import Metric
from medoidal.distances.matrices import matrix_within
from medoidal.methods.base import AnyDistanceMethod, Hints
from medoidal.methods.steps.init import check_init, read_init, seeded_memberships
from medoidal.methods.steps.medoid_search import find_medoids
from medoidal.methods.steps.named_starts import STARTS
from medoidal.methods.steps.several_medoids import median_margin, settled_solution
from medoidal.model.diagnostics import Diagnostics
from medoidal.model.rules.base import DEFAULT_SOFTNESS
from medoidal.model.solution import Solution
from medoidal.solvers.exemplars import heaviest
from medoidal.solvers.immfc_algorithm1 import fit_multi_medoids
from medoidal.streaming.budget import sample_stream
from medoidal.streaming.job import Job
from medoidal.streaming.stream import Stream

ALGORITHM = "Algorithm-1 of the IMMFC paper, on all rows"


@dataclass(frozen=True, kw_only=True)
class PFCMethod(AnyDistanceMethod):
    name = "pfc"
    holds_all_distances = True

    tu: Any = "auto"
    init: Any = "swaps"
    max_iter: int = 300
    tol: float = 1e-5

    def check(self) -> None:
        super().check()
        check_init(self.init, STARTS)
        if not is_auto(self.tu):
            check_above("tu", self.tu, 0)
        check_integer("max_iter", self.max_iter, 1)
        check_above("tol", self.tol, 0, or_equal=True)

    def new_stream(self, metric: Metric, n_rows: int | None, seed: int) -> Stream:
        return sample_stream(metric, self.most_clusters, seed, MAX_MATRIX_ROWS)

    def solve(self, job: Job, hints: Hints) -> Solution:
        metric, rows = job.metric, job.sample
        start, seeds = read_init(self.init, job, STARTS), find_medoids(job)
        matrix = seeds.matrix
        matrix = matrix_within(metric, rows.points, job.workers) if matrix is None else matrix
        positions = np.searchsorted(rows.row_ids, seeds.block.row_ids)
        if start.name == "swaps":
            memberships = seeded_memberships(len(rows), positions)
        else:
            memberships = start.first_memberships(job, rows, matrix)
        if is_auto(self.tu):
            tu = DEFAULT_SOFTNESS * median_margin(matrix[:, positions], rows.weights)
        else:
            tu = self.tu / metric.unit
        fitted = fit_multi_medoids(
            matrix, rows.weights, memberships, tu, max_iter=self.max_iter, tol=self.tol
        )
        chosen = [heaviest(weights, len(rows)) for weights in fitted.representation]
        objective = fitted.objective * float(rows.weights.mean()) * metric.unit
        diagnostics = Diagnostics(ALGORITHM, objective, fitted.n_iter, tu=tu * metric.unit)
        return settled_solution(metric, rows, chosen, positions, tu, diagnostics)
