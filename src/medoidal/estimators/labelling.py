"""The pass that labels rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from medoidal._types import Batch, Indices, Mask, Matrix, Points, Result, Vector, count
from medoidal.distances import Metric
from medoidal.estimators.rules import Rule

Detail = Literal["cluster", "membership", "memberships", "distances"]

STRIP_CELLS = 1 << 18  # memberships held at a time


class Labels(NamedTuple):
    """The answers for some rows. One that is empty or rejected has cluster -1."""

    cluster: Indices
    distance: Vector  # to its cluster, in the user's units; zero for an empty row
    empty: Mask | None
    detail: Matrix | None  # its own membership, or its membership in or distance to every cluster


@dataclass(frozen=True)
class Labeller:
    """The part of a model that travels to the rows."""

    metric: Metric
    rule: Rule
    k: int
    detail: Detail = "cluster"

    def __call__(self, batch: Batch, _: Vector | None = None) -> Labels:
        return self.label(self.metric.encode(batch.objects, batch.start))

    def label(self, points: Points) -> Labels:
        empty = self.metric.empty(points)
        if self.detail == "cluster":
            (cluster, distance), detail = self.rule.assign(self.metric, points), None
        else:
            cluster, distance, detail = self._in_detail(points)
        cluster = cluster.astype(np.int32)
        distance = np.multiply(distance, self.metric.unit, dtype=np.float64)
        if empty is not None:
            cluster[empty], distance[empty] = -1, 0
            if detail is not None and self.detail != "distances":
                detail[empty] = 1 / self.k
        return Labels(cluster, distance, empty, detail)

    def _in_detail(self, points: Points) -> tuple[Indices, Vector, Matrix]:
        rows, strip = count(points), max(64, STRIP_CELLS // self.k)
        cluster, distance = np.empty(rows, np.int64), np.empty(rows)
        detail = np.empty(rows if self.detail == "membership" else (rows, self.k))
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


def label_then(
    labeller: Labeller, then: Callable[[Batch, Labels], Result], batch: Batch, _: Vector | None
) -> Result:
    return then(batch, labeller(batch))


def tally(labeller: Labeller, batch: Batch, weights: Vector | None) -> tuple[Indices, float]:
    """A batch's clusters, and the weighted sum of its distances to them."""
    labels = labeller(batch)
    return labels.cluster, float(np.sum(labels.distance * (1 if weights is None else weights)))
