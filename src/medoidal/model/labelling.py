"""Labelling a row: encode it, apply the model's rule, and reject it if it is an outlier."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from medoidal._base.types import Batch, Indices, Mask, Matrix, Points, Vector, count
from medoidal.distances import Metric
from medoidal.model.outliers import OutlierScorer
from medoidal.model.rules.base import Rule
from medoidal.model.rules.nearest import NearestRule

Detail = Literal["cluster", "membership", "memberships", "distances", "outlier score"]

STRIP_CELLS = 1 << 18  # memberships held at a time
FEW_CLUSTERS = 32  # with more, labelling a span takes far longer than handing it to a thread


class Labels(NamedTuple):
    """The answers for some rows. One that is empty or rejected has cluster -1."""

    cluster: Indices
    distance: Vector  # to its cluster, in the user's units; zero for an empty row
    empty: Mask | None
    # Its own membership or outlier score, or its membership in or distance to every cluster.
    detail: Matrix | None
    rejected: Mask | None = None  # such a row keeps the distance to the cluster that it missed


@dataclass(frozen=True)
class Labeller:
    """The part of a model that travels to the rows."""

    metric: Metric
    rule: Rule
    k: int
    detail: Detail = "cluster"
    scorer: OutlierScorer | None = None  # rejects rows, or under "outlier score" only scores them

    @property
    def has_columns(self) -> bool:
        """Whether a row's detail is a value for every cluster."""
        return self.detail in ("memberships", "distances")

    @property
    def answer_bytes(self) -> int:
        """The size of a row's ``Labels``."""
        return 12 + 8 * (self.k if self.has_columns else 1)

    @property
    def is_quick(self) -> bool:
        """Whether a row takes only a few dense distances, and no search for its neighbours."""
        searches = self.scorer is not None or len(self.rule.rows_held) > 0
        return self.metric.dense and self.k <= FEW_CLUSTERS and not searches

    def __call__(self, batch: Batch) -> Labels:
        return self.label(self.metric.encode(batch.objects, batch.start))

    def answer(self, batch: Batch, _: Vector | None) -> Matrix:
        """Each row's cluster, or else its detail."""
        if self.detail != "cluster" or self.scorer or self.rule.reach < np.inf:
            labels = self(batch)
            return labels.cluster if labels.detail is None else labels.detail
        points = self.metric.encode(batch.objects, batch.start)
        clusters, empty = self.rule.labels(self.metric, points), self.metric.empty(points)
        return clusters if empty is None else np.where(empty, -1, clusters)

    def label(self, points: Points) -> Labels:
        empty = self.metric.empty(points)
        if self.detail in ("cluster", "outlier score"):
            (cluster, distance), detail = self.rule.assign(self.metric, points), None
        elif self.detail == "membership" and isinstance(self.rule, NearestRule):  # a hard rule
            (cluster, distance), detail = (
                self.rule.assign(self.metric, points),
                np.ones(count(points)),
            )
        else:
            cluster, distance, detail = self._in_detail(points)
        cluster, rejected = cluster.astype(np.int32), None
        if self.scorer is not None:
            reach = self.rule.reach  # with which the rule's index gives the same scores sooner
            scores = distance / reach if reach < np.inf else self.scorer.scores(self.metric, points)
            scores = scores * (True if empty is None else ~empty)
            if self.detail == "outlier score":
                detail = scores
            else:
                rejected = (scores > 1) & (distance > self.scorer.cores[cluster])
        elif self.rule.reach < np.inf:
            rejected = (distance > self.rule.reach) & (True if empty is None else ~empty)
        distance = np.multiply(distance, self.metric.unit, dtype=np.float64)
        if empty is not None:
            distance[empty] = 0
        for outside in (empty, rejected):
            if outside is not None:
                cluster[outside] = -1
                if detail is not None and self.detail in ("membership", "memberships"):
                    detail[outside] = 1 / self.k
        return Labels(cluster, distance, empty, detail, rejected)

    def _in_detail(self, points: Points) -> tuple[Indices, Vector, Matrix]:
        rows, strip = count(points), max(64, STRIP_CELLS // self.k)
        cluster, distance = np.empty(rows, np.int64), np.empty(rows)
        detail = np.empty((rows, self.k) if self.has_columns else rows)
        for low in range(0, rows, strip):
            part = slice(low, low + strip)
            distances, memberships = self.rule.weigh(self.metric, points[part])
            cluster[part] = memberships.argmax(axis=1)
            own = np.arange(len(distances)), cluster[part]
            distance[part] = distances[own]
            if self.detail == "distances":
                np.multiply(distances, self.metric.unit, out=detail[part], dtype=np.float64)
            else:
                detail[part] = memberships if self.detail == "memberships" else memberships[own]
        return cluster, distance, detail
