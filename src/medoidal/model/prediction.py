"""A pass over some input that labels it, and the forms in which its answers are gathered."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from medoidal._base.parallel import Workers
from medoidal._base.types import Batch, Indices, Matrix, Result, Vector
from medoidal.model.inputs import Input
from medoidal.model.labelling import Labeller, Labels
from medoidal.streaming.parts import Pass, span_rows
from medoidal.streaming.survey import Glimpse


@dataclass(frozen=True)
class LabellingPass:
    labeller: Labeller
    rows: Input
    workers: Workers
    glimpse: Glimpse | None = None  # to fill on the way

    def each(self, then: Callable[[Batch, Labels], Result], **options: Any) -> Iterator[Result]:
        return self._pass(partial(_label_then, then), **options)

    def array(self) -> Matrix:
        """Each row's cluster, or else the labeller's detail."""
        detail, rows, done = self.labeller.detail, self.rows.source.n_rows, 0
        shape = (rows, self.labeller.k) if self.labeller.has_columns else rows
        answers: Matrix = np.empty(shape, np.int32 if detail == "cluster" else np.float64)
        labeller, reading = self.plan()
        # A table's rows may be far larger than their points.
        if labeller.is_quick and reading.source.schema.kind == "numbers":
            reading = reading.in_longer_spans(labeller.metric.held_bytes)
        for part in self._read(reading, partial(Labeller.answer, labeller)):
            answers[done : done + len(part)] = part
            done += len(part)
        return answers

    def loss(self) -> float:
        """The weighted sum of the distances from rows to their clusters."""
        return sum((loss for _, loss in self._pass(_tally)), 0.0)

    def labels_and_loss(self) -> tuple[Indices, float]:
        labels, done, total = np.empty(self.rows.source.n_rows, np.int32), 0, 0.0
        for clusters, loss in self._pass(_tally):
            labels[done : done + len(clusters)] = clusters
            done, total = done + len(clusters), total + loss
        return labels, total

    def plan(self, **options: Any) -> tuple[Labeller, Pass]:
        matrix, source, weights = self.rows
        labeller = self.labeller if matrix is None else replace(self.labeller, metric=matrix)
        beside = source.whole_row_bytes() if options.get("whole") else 0
        options["returned_bytes"] = returned = labeller.answer_bytes + beside
        span = span_rows(labeller.metric.held_bytes + beside, returned)
        return labeller, Pass("Labelling", source, self.workers, span, weights=weights, **options)

    def _pass(self, task: Callable[..., Result], **options: Any) -> Iterator[Result]:
        labeller, reading = self.plan(**options)
        return self._read(reading, partial(task, labeller))

    def _read(self, reading: Pass, task: Callable[..., Result]) -> Iterator[Result]:
        return self.glimpse.along(reading, task) if self.glimpse else reading.each_batch(task)


def _label_then(
    then: Callable[[Batch, Labels], Result], labeller: Labeller, batch: Batch, _: Vector | None
) -> Result:
    return then(batch, labeller(batch))


def _tally(labeller: Labeller, batch: Batch, weights: Vector | None) -> tuple[Indices, float]:
    labels = labeller(batch)
    return labels.cluster, float(np.sum(labels.distance * (1 if weights is None else weights)))
