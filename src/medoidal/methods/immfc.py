"""The default method. It takes the paper's idea of chunks summarised by pairs of medoids, and of
several medoids a cluster; ``immfc_published`` is the paper's algorithm itself.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from medoidal._base.checks import check_above, check_choice, check_integer
from medoidal._base.types import Survey
from medoidal.distances import Metric
from medoidal.distances.columns import ColumnMetric
from medoidal.methods.base import Hints, OldLabels
from medoidal.methods.radius import CoveringMethod
from medoidal.methods.steps.compact import by_kernel_kmeans, solve_compact
from medoidal.methods.steps.learned_weights import check_learnable, solve_weighted, wants_learning
from medoidal.methods.steps.medoid_search import FoundMedoids, find_medoids, medoids_of
from medoidal.model.rules.base import DEFAULT_SOFTNESS
from medoidal.model.solution import Solution
from medoidal.selection.graph_sample import GraphSample
from medoidal.selection.independence import may_have_noise
from medoidal.selection.shape import SHAPES, solve_shape, solve_shape_from
from medoidal.streaming.budget import is_wide, summary_stream
from medoidal.streaming.job import Job
from medoidal.streaming.stream import Stream
from medoidal.streaming.summary import CHUNK_SIZES

SHAPE_KEPT = "It is the old model's."


@dataclass(frozen=True, kw_only=True)
class IMMFCMethod(CoveringMethod):
    name = "immfc"
    sets_lone_rows_aside = True

    n_clusters: Any = "auto"
    shape: str = "auto"
    softness: float = DEFAULT_SOFTNESS
    chunk_size: int | None = None
    sample_size: int | None = None
    feature_weights: Any = None

    def check(self) -> None:
        super().check()
        check_choice("shape", self.shape, SHAPES)
        check_above("softness", self.softness, 0)
        if self.chunk_size is not None:
            check_integer("chunk_size", self.chunk_size, *CHUNK_SIZES)
        if self.sample_size is not None:
            check_integer("sample_size", self.sample_size, 1)

    def fit_metric(self, survey: Survey, feature_weights: Any = None) -> Metric:
        learning = wants_learning(self.feature_weights)
        metric = super().fit_metric(survey, None if learning else self.feature_weights)
        if learning:
            check_learnable(metric, survey.schema)
        return metric

    def new_stream(self, metric: Metric, n_rows: int | None, seed: int) -> Stream:
        return summary_stream(
            metric, self.most_clusters, seed, self.sample_size, self.chunk_size, linked=True
        )

    def may_drop_columns(self, metric: Metric) -> bool:
        given = self.metric != "auto" or self.metric_params or self.feature_weights is not None
        # Among many columns one outweighs little, and the pairs to test would be too many.
        if given or is_wide(metric) or not isinstance(metric, ColumnMetric):
            return False
        return metric.has_categories or may_have_noise(metric)

    def solve(self, job: Job, hints: Hints) -> Solution:
        shape = hints.shape
        if shape is None or self.shape not in ("auto", shape):
            return self._afresh(job, self.shape, hints.graph)
        if hints.labels and (solution := self._from_labels(job, shape, hints.labels)):
            return solution
        if shape not in SHAPES:  # which cannot be asked for
            return self._afresh(job, self.shape)
        return self._afresh(job, shape).reporting(shape_reason=SHAPE_KEPT)

    def _afresh(self, job: Job, shape: str, graph: GraphSample | None = None) -> Solution:
        if wants_learning(self.feature_weights):  # under which the rows have other neighbours
            return solve_weighted(job, partial(self._cluster, by_kernel_kmeans, shape, None))
        return self._cluster(solve_compact, shape, graph, job)

    def _cluster(
        self, solve: Callable[..., Solution], shape: str, graph: GraphSample | None, job: Job
    ) -> Solution:
        def compact() -> Solution:
            return solve(job, find_medoids(job), self.softness)

        return solve_shape(job, compact, shape, self.softness, graph)

    def _from_labels(self, job: Job, shape: str, labels: OldLabels) -> Solution | None:
        if wants_learning(self.feature_weights):
            return None
        if shape != "compact":
            return solve_shape_from(job, labels, shape, self.softness, SHAPE_KEPT)
        seeds = FoundMedoids(medoids_of(job, labels), 0.0, 0)
        solution = solve_compact(job, seeds, self.softness, restart=False)
        return solution.reporting(shape=shape, shape_reason=SHAPE_KEPT)
