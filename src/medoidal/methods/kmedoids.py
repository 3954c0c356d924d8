"""K-medoids: the swap search alone, with a pass for better medoids where that pays."""

from dataclasses import dataclass
from typing import Any

from medoidal._base.checks import check_integer
from medoidal.distances import Metric
from medoidal.methods.base import Hints
from medoidal.methods.radius import CoveringMethod
from medoidal.methods.steps.init import Start, check_init, read_init
from medoidal.methods.steps.medoid_search import find_medoids, is_exact, medoids_of
from medoidal.model.diagnostics import Diagnostics
from medoidal.model.rules.nearest import NearestRule
from medoidal.model.solution import Solution, one_each
from medoidal.streaming.budget import hard_sample_rows, summary_stream
from medoidal.streaming.job import Job
from medoidal.streaming.stream import Stream


@dataclass(frozen=True, kw_only=True)
class KMedoidsMethod(CoveringMethod):
    name = "kmedoids"
    sets_lone_rows_aside = False  # it promises the least sum of distances over all rows

    n_clusters: Any = "auto"
    init: Any = "k-means++"
    max_iter: int = 100
    sample_size: int | None = None

    def check(self) -> None:
        super().check()
        check_init(self.init)
        check_integer("max_iter", self.max_iter, 0)
        if self.sample_size is not None:
            check_integer("sample_size", self.sample_size, 1)

    def new_stream(self, metric: Metric, n_rows: int | None, seed: int) -> Stream:
        k = self.most_clusters
        size = self.sample_size or hard_sample_rows(metric, k, chooses_k=self.ks is not None)
        return summary_stream(metric, k, seed, size)

    def solve(self, job: Job, hints: Hints) -> Solution:
        if hints.labels and isinstance(self.init, str):
            rows = medoids_of(job, hints.labels)
            start = Start(points=rows.points, rows=rows)
        else:
            start = read_init(self.init, job)
        found = find_medoids(job, start, self.max_iter, polish=True)
        algorithm = "FasterPAM" if is_exact(job) else "FasterPAM on a summary, refined on a sample"
        diagnostics = Diagnostics(algorithm, found.loss * job.metric.unit, found.n_iter)
        return one_each(job.metric, NearestRule(found.block.points), found.block, diagnostics)
