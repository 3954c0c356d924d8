"""Fuzzy c-means with many small clusters, merged where no valley of density parts them."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from medoidal._base.checks import is_auto
from medoidal._base.errors import InputError, Option, TooFewRowsError
from medoidal._base.types import Matrix, Vector
from medoidal._kernels import pairwise
from medoidal._kernels.memberships import fuzzify
from medoidal.distances import Metric
from medoidal.methods.base import Hints
from medoidal.methods.fcm import MeansMethod, centres_block
from medoidal.methods.steps.cmeans_start import squared_terms
from medoidal.model.diagnostics import Diagnostics
from medoidal.model.rules.power import PowerRule
from medoidal.model.solution import Solution
from medoidal.solvers import fuzzy_cmeans
from medoidal.solvers.entropy_seeding import cut_means, donor_imputed, entropy_seeds
from medoidal.solvers.valley_merging import merge_cells
from medoidal.streaming.budget import summary_stream
from medoidal.streaming.job import Job
from medoidal.streaming.stream import Stream

ALGORITHM = "entropy-seeded fuzzy c-means, merged across shallow valleys"
SAMPLE_ROWS = 8_192  # finding their neighbours takes time in the square of this
ROWS_A_SEED = 6  # at least; otherwise there are twice as many seeds as the root of the rows


@dataclass(frozen=True, kw_only=True)
class EntropyFCMMethod(MeansMethod):
    name = "entropy-fcm"
    chooses_k = False
    sets_lone_rows_aside = True

    n_clusters: Any = "auto"
    alpha: float = 0.5
    max_iter: int = 100
    tol: float = 0.01

    @property
    def _finds_k(self) -> bool:
        return self.n_clusters is None or is_auto(self.n_clusters)

    @property
    def ks(self) -> Sequence[int] | None:
        return None if self._finds_k else super().ks

    @property
    def given_k(self) -> Any:
        return 1 if self._finds_k else self.n_clusters

    def check(self) -> None:
        super().check()
        if not isinstance(self.alpha, Real) or not 0 <= float(self.alpha) <= 1:
            raise InputError(Option("alpha"), f" must be a number from 0 to 1, not {self.alpha!r}.")

    def new_stream(self, metric: Metric, n_rows: int | None, seed: int) -> Stream:
        k = self.most_clusters
        return summary_stream(metric, k, seed, max(SAMPLE_ROWS, ROWS_A_SEED * k))

    def solve(self, job: Job, hints: Hints) -> Solution:
        metric, terms, least = job.metric, squared_terms(job.metric), self.most_clusters
        points, weights = _distinct_rows(job)
        if len(points) < least:
            raise TooFewRowsError(least, len(points))
        wanted = max(
            min(len(job.sample) // ROWS_A_SEED, int(2 * len(job.sample) ** 0.5)), 2 * least
        )
        seeds = points[entropy_seeds(points, weights, terms, wanted)]
        m = self.given_m or fuzzy_cmeans.safe_m(points, weights)
        centres, n_iter = cut_means(
            points, weights, seeds, terms, m, self.alpha, self.max_iter, self.tol
        )
        used, cells = np.unique(metric.nearest(points, centres)[0], return_inverse=True)
        if len(used) < least:  # each seed holds at least its own row
            centres = seeds
            used, cells = np.unique(metric.nearest(points, seeds)[0], return_inverse=True)
        centres, masses = centres[used], np.bincount(cells, weights)
        counts = weights * (job.stream.sampler.rows / weights.sum())
        owners = merge_cells(points, counts, cells, terms, None if self._finds_k else least)

        order = np.lexsort((-masses, owners))
        shares = masses / np.bincount(owners, masses)[owners]
        prototypes = centres_block(metric, centres[order], shares[order])
        objective = fuzzify(pairwise.between(points, centres, terms).T, m)[2] @ weights
        diagnostics = Diagnostics(ALGORITHM, float(objective) * metric.unit**2, n_iter, m=m)
        rule = PowerRule.of_means(prototypes.points, owners[order], m)
        return Solution(metric, rule, prototypes, owners[order], diagnostics)


def _distinct_rows(job: Job) -> tuple[Matrix, Vector]:
    """Sampled rows, with missing values filled and one weighted row for all its copies."""
    rows = job.with_far_rows(job.sample)
    # Adding zero makes -0.0 the same bytes as 0.0.
    points = donor_imputed(rows.points, rows.weights, squared_terms(job.metric)) + np.float32(0)
    keys = points.view(f"V{points[0].nbytes}").ravel()
    _, first, copies = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return points[first[order]], np.bincount(copies, rows.weights)[order]
