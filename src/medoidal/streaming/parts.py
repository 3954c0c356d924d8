"""Cutting a source into tasks. Threads and other machines run the same ones."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from medoidal._base.parallel import Workers, worker_settings
from medoidal._base.stores import is_stored
from medoidal._base.types import Batch, Result, Vector, count
from medoidal.data import Source
from medoidal.streaming.progress import progress

SPAN_BYTES = 8 << 20  # large enough to hide Python's overhead, small enough for the cache
SPAN_ROWS = (16, 16_384)
FAN_IN = 8  # of the merge tree; a task for another machine is one of its subtrees
MOST_SPANS_A_TASK = FAN_IN**2
RETURNED_BYTES = 32 << 20  # the most that a batch or a task gives back
MOST_SPANS_AT_ONCE = 4  # more would leave the cache
TASKS_A_SLOT = 2  # at least, so that all workers have something to do


def span_rows(row_bytes: int, returned_bytes: int = 0) -> int:
    """How many rows are handled at a time: a power of two that depends on nothing but their size,
    and that of what is returned for each."""
    rows = min(SPAN_BYTES // max(1, row_bytes), RETURNED_BYTES // max(1, returned_bytes))
    return 1 << (min(max(rows, SPAN_ROWS[0]), SPAN_ROWS[1]).bit_length() - 1)


def spans_at_once(span: int, row_bytes: int) -> int:
    """Narrow rows take several, or threads would spend their time waiting for the GIL."""
    return max(1, min(MOST_SPANS_AT_ONCE, SPAN_BYTES // max(1, span * row_bytes)))


@dataclass(frozen=True)
class Part:
    """The rows of one task: a batch that the caller read, or a source for the worker to read."""

    rows: Batch | Source
    start: int
    stop: int
    span: int
    whole: bool
    weights: Vector | None

    def __iter__(self) -> Iterator[tuple[Batch, Vector | None]]:
        batches: Iterable[Batch] = (
            [self.rows]
            if isinstance(self.rows, Batch)
            else self.rows.batches(self.span, self.start, self.stop, whole=self.whole)
        )
        for batch in batches:
            low = batch.start - self.start
            yield batch, None if self.weights is None else self.weights[low : low + self.span]


@dataclass(frozen=True)
class Pass:
    """One reading of rows ``start`` to ``stop`` of a source, a span at a time."""

    description: str
    source: Source
    workers: Workers
    span: int
    start: int = 0
    stop: int | None = None
    weights: Vector | None = None  # one for each row of the source
    whole: bool = False
    spans_before: int = 0  # in the stream that these rows continue
    returned_bytes: int = 0  # for each row
    light: bool = False  # whether a task of many spans returns little, so that threads take one too

    def __post_init__(self) -> None:
        object.__setattr__(self, "workers", self.workers.near(self.source.futures()))

    def each_part(self, function: Callable[[Part], Result]) -> Iterator[Result]:
        stop = self.source.n_rows if self.stop is None else self.stop
        return self._results(self.workers, function, self._parts(stop), stop)

    def each_of(
        self, starts: Sequence[int], size: int, function: Callable[[Part], Result]
    ) -> Generator[Result, None, None]:
        """Tasks that read ``size`` rows each for themselves, here if no other machine can."""
        source, stop = self.source, self.source.n_rows
        away = (
            self.workers.executor
            and source.portable(0, stop)
            and self.workers.reaches(source.futures())
        )
        workers = self.workers if away else replace(self.workers, executor=None)
        bounds = ((start, min(stop, start + size)) for start in starts)
        parts = (self._part((away and source.portable(*of)) or source, *of) for of in bounds)
        return self._results(workers, function, parts, stop)

    def part_rows(self) -> int:
        """How many rows such a task should take: a full task's, but no worker may stay idle."""
        fair = -(-self.source.n_rows // (self.span * TASKS_A_SLOT * self.workers.slots))
        full = max(MOST_SPANS_A_TASK, -(-self.source.seek_rows // self.span))
        return self.span * max(1, min(fair, full))

    def in_longer_spans(self, row_bytes: int) -> "Pass":
        """For quick work on each row. Not for sums, as the span then depends on the threads."""
        if self.workers.executor:  # whose tasks take many spans anyway
            return self
        fair = self._fair_spans(self.source.n_rows)
        spans = min(fair, spans_at_once(self.span, row_bytes + self.returned_bytes))
        return replace(self, span=self.span * max(1, spans))

    def _results(
        self, workers: Workers, function: Callable[[Part], Result], parts: Iterable[Part], stop: int
    ) -> Generator[Result, None, None]:
        task = partial(_run, function) if workers.executor else partial(_finish, function)
        home_of = self._home if self._is_stored or self.source.schema.kind == "text" else None
        with progress(self.description, stop, self.workers.verbose) as report:
            for done, result in workers.spread(task, parts, _futures_of, home_of):
                report(done)
                yield result

    @property
    def _is_stored(self) -> bool:
        return bool(self.source.seek_rows) and any(map(is_stored, self.source.paths[:1]))

    def _home(self, part: Part) -> int:
        """A worker keeps what it has fetched or embedded, so each pass gives it the same rows."""
        if self._is_stored:
            return part.start // max(self.part_rows(), self.source.seek_rows)
        return part.start // max(self.span, part.stop - part.start)

    def each_batch(self, function: Callable[[Batch, Vector | None], Result]) -> Iterator[Result]:
        for results in self.each_part(partial(_each_batch, function)):
            yield from results

    def _parts(self, stop: int) -> Iterator[Part]:
        unread = position = self.start
        away = self.workers.executor and self.workers.reaches(self.source.futures())
        # A thread reads for itself only in a full task, beside which finding its place is cheap.
        full = MOST_SPANS_A_TASK * self.span
        here = self.light and not self.workers.executor and self.source.seek_rows <= full
        while (away or (here and self.workers.threads > 1)) and position < stop:
            end = min(stop, position + self._task_spans(position, stop) * self.span)
            portable = (away or end - position == full) and self.source.portable(position, end)
            if portable:
                yield from self._read_here(unread, position)
                yield self._part(portable if away else self.source, position, end)
                unread = end
            position = end
        yield from self._read_here(unread, stop)

    def _task_spans(self, position: int, stop: int) -> int:
        """The largest subtree that starts here, leaves no worker idle, and returns little."""
        index = self.spans_before + (position - self.start) // self.span
        light = RETURNED_BYTES // max(1, self.span * self.returned_bytes)
        most = min(MOST_SPANS_A_TASK, self._fair_spans(stop), light, (stop - position) // self.span)
        spans = 1
        while spans * FAN_IN <= most and index % (spans * FAN_IN) == 0:
            spans *= FAN_IN
        return spans

    def _fair_spans(self, stop: int) -> int:
        """The most that a task may take, if no worker is to stay idle."""
        return (stop - self.start) // (self.span * TASKS_A_SLOT * self.workers.slots)

    def _read_here(self, start: int, stop: int) -> Iterator[Part]:
        if start < stop:
            for batch in self.source.batches(self.span, start, stop, whole=self.whole):
                yield self._part(batch, batch.start, batch.start + count(batch.objects))

    def _part(self, rows: Batch | Source, start: int, stop: int) -> Part:
        weights = None if self.weights is None else self.weights[start:stop]
        return Part(rows, start, stop, self.span, self.whole, weights)


def _futures_of(part: Part) -> Sequence[object]:
    return part.rows.futures() if isinstance(part.rows, Source) else ()


def _finish(function: Callable[[Part], Result], part: Part) -> tuple[int, Result]:
    return part.stop, function(part)


def _run(function: Callable[[Part], Result], part: Part) -> tuple[int, Result]:
    with worker_settings():
        return _finish(function, part)


def _each_batch(function: Callable[[Batch, Vector | None], Result], part: Part) -> list[Result]:
    return [function(batch, weights) for batch, weights in part]
