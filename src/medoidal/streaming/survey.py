"""What a metric sees of a source before a fit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from medoidal._base.parallel import Workers
from medoidal._base.types import Batch, Indices, Objects, Result, Schema, Vector, count, join, take
from medoidal.data import Source
from medoidal.streaming.parts import SPAN_ROWS, Part, Pass, span_rows
from medoidal.streaming.sample import uniform_by_row

FIRST_ROWS = 64


def spread_rows(n_rows: int, size: int) -> Indices:
    """A row from each of ``size`` equal stretches, at a place that follows no period."""
    if n_rows <= size:
        return np.arange(n_rows)
    bounds = np.arange(size + 1) * n_rows // size
    offsets = uniform_by_row(0, bounds[:-1]) * np.diff(bounds)
    rows: Indices = bounds[:-1] + offsets.astype(np.int64)
    return rows


class Glimpse:
    """Rows from all over a source, which a pass may pick up on its way to spare a second read."""

    def __init__(self, source: Source, size: int) -> None:
        self.source, self.rows = source, spread_rows(source.n_rows, size)
        self._parts: list[Objects] = []

    def along(self, reading: Pass, task: Callable[..., Result]) -> Iterator[Result]:
        for result, part in reading.each_batch(partial(_picking, self.rows, task)):
            self.add([part])
            yield result

    def add(self, parts: list[Objects]) -> None:
        self._parts += filter(count, parts)

    def objects(self) -> Objects:
        return join(self._parts) if self._parts else self.source.take(self.rows).objects


def _picking(
    rows: Indices, task: Callable[..., Result], batch: Batch, weights: Vector | None
) -> tuple[Result, Objects]:
    return task(batch, weights), picked(rows, batch)


def picked(rows: Indices, batch: Batch) -> Objects:
    """Those of some ascending rows that are in a batch."""
    first, stop = rows.searchsorted([batch.start, batch.start + count(batch.objects)])
    return take(batch.objects, rows[first:stop] - batch.start)


def _taken(rows: Indices, part: Part) -> Objects:
    assert isinstance(part.rows, Source)
    return part.rows.take(rows[(part.start <= rows) & (rows < part.stop)]).objects


@dataclass(frozen=True)
class SourceSurvey:
    source: Source
    workers: Workers
    # By their size, where picking rows from all over the source costs a pass.
    _samples: dict[int, Objects] = field(default_factory=dict)

    @property
    def schema(self) -> Schema:
        return self.source.schema

    def sample(self, size: int) -> Objects:
        rows = spread_rows(self.source.n_rows, size)
        if not self.source.seek_rows:
            return self.source.take(rows).objects
        if size not in self._samples:
            self._samples[size] = self._by_a_pass(rows)
        return self._samples[size]

    def _by_a_pass(self, rows: Indices) -> Objects:
        source = self.source
        reading = Pass("Sampling", source, self.workers, SPAN_ROWS[1])
        if source.n_rows <= (each := max(source.seek_rows, reading.part_rows())):
            return source.take(rows).objects
        parts = reading.each_of(range(0, source.n_rows, each), each, partial(_taken, rows))
        return join([*filter(count, parts)])

    def scan(self, measure: Callable[[Objects], Result], sample_size: int = 0) -> Iterator[Result]:
        span = span_rows(4 * self.schema.width + self._text_bytes())
        reading = Pass("Measuring columns", self.source, self.workers, span, light=True)
        if not (sample_size and self.source.seek_rows) or sample_size in self._samples:
            yield from reading.each_batch(partial(_measure, measure))
            return
        glimpse = Glimpse(self.source, sample_size)
        yield from glimpse.along(reading, partial(_measure, measure))
        self._samples[sample_size] = glimpse.objects()

    def _text_bytes(self) -> int:
        """The size of a row's categories, going by the first few rows."""
        texts = [at for at, column in enumerate(self.schema.columns) if column.type == "category"]
        if self.schema.kind != "table" or not texts:
            return 0
        first = next(self.source.batches(FIRST_ROWS, 0, min(FIRST_ROWS, self.source.n_rows)))
        return int(first.objects.select(texts).nbytes // len(first.objects))


def _measure(measure: Callable[[Objects], Result], batch: Batch, _: Vector | None) -> Result:
    return measure(batch.objects)
