"""``partial_fit``: taking in a batch, and the last step, which waits until the model is used."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from medoidal._base.checks import check_unchanged, seed_from
from medoidal._base.errors import InputError, Option, TooFewRowsError, Wording
from medoidal._base.parallel import Workers, one_blas_thread
from medoidal._base.permissions import ANYONE, Readers
from medoidal._base.types import Block, Vector
from medoidal.data import Source
from medoidal.methods.base import Method
from medoidal.methods.fitting import begin, check_size, last_step, new_model
from medoidal.methods.radius import cover_rows, is_by_radius
from medoidal.methods.updates.filled_columns import schema_to_absorb, with_filled_columns
from medoidal.methods.updates.going_on import solve_again
from medoidal.methods.updates.new_groups import find_groups
from medoidal.methods.updates.uneven_series import with_any_length
from medoidal.model.fitted import Model, Unsolved
from medoidal.model.inputs import Input, input_to_absorb, is_precomputed
from medoidal.streaming.feed import Feed
from medoidal.streaming.file_marks import with_files
from medoidal.streaming.held import HeldSource, hold
from medoidal.streaming.id_marks import with_ids, with_sampled_ids
from medoidal.streaming.sketch import Sketch
from medoidal.streaming.stream import MOST_PIECES

# Scales and categories are fixed on this many rows, or on fewer of wide ones.
FIRST_ROWS = 16_384
FIRST_CELLS = 1 << 24
FIRST_OBJECTS = 2_048
# A batch up to this size is copied to be labelled later, and a larger one is labelled at once.
LAST_BATCH_BYTES = 128 << 20


def open_batch(
    method: Method, known: Model | Unsolved | None, X: Any, sample_weight: Any = None
) -> Input:
    _checked_sketch(method, known)
    schema = schema_to_absorb(known) if known else None
    return input_to_absorb(X, sample_weight, method.fixed["metric"], schema, method.title)


def update(
    method: Method,
    known: Model | Unsolved | None,
    X: Any,
    sample_weight: Any,
    workers: Workers,
    *,
    again: bool = False,
    grow: bool = False,
) -> Model | Unsolved | None:
    """What is known after one more batch."""
    _, source, weights = open_batch(method, known, X, sample_weight)
    sketch = known.sketch if known else None
    if source.n_rows == 0:
        return known
    check_size(method, source.n_rows + (sketch.n_rows if sketch else 0))
    files = with_files(sketch.files if sketch else (), source, again)
    readers = Readers.of(source.paths) & (known.readers if known else ANYONE)
    noted = sketch and with_ids(with_sampled_ids(sketch), source, workers, again)
    with one_blas_thread():
        if known is None:
            state = Unsolved(_first_sketch(method, source, workers))
            by_radius = is_by_radius(method, state.metric)
        else:
            known = with_any_length(known, source.schema)
            known = with_filled_columns(method, known, source, workers)
            state = _reopened(method, known, Input(None, source, weights), grow, workers)
            by_radius = isinstance(known, Model) and known.by_radius
        ids = (noted or with_ids(state.sketch, source, workers)).ids
        if by_radius:  # which cannot wait, as it must see every row
            feed = Feed(source, state.metric, workers, weights)
            sketch, solution = cover_rows(method, state.sketch, feed, state.previous)
            sketch = replace(sketch, files=files, ids=ids)
            model = new_model(method, sketch, solution, workers, readers)
            return _with_labels(model, source) if method.compute_labels else model
        take_in = _hold if known is None and _waits(method, source) else _absorb
        sketch = take_in(method, state.sketch, source, weights, workers)
        sketch = replace(sketch, files=files, ids=ids)
        state = replace(state, sketch=sketch, last_batch=None, readers=readers)
        if not method.compute_labels:
            return state
        if source.n_rows * state.metric.row_bytes > LAST_BATCH_BYTES:
            return _with_labels(finish(method, state, workers), source)
        return replace(state, last_batch=hold(source, None, source.n_rows))


def finish(method: Method, state: Model | Unsolved, workers: Workers) -> Model:
    """Run the last step, if it is waiting. Held rows stay held, as more may follow."""
    if isinstance(state, Model):
        return state
    _checked_sketch(method, state)
    with one_blas_thread():
        sketch = state.sketch
        if sketch.held:
            sketch = replace(_released(method, sketch, workers), held=sketch.held)
        sketch = sketch.settled()
        solution = last_step(method, sketch, lambda job: solve_again(state, job, method), workers)
        model = new_model(method, sketch, solution, workers, state.readers)
        if state.last_batch is None:
            return model
        return _with_labels(model, HeldSource(sketch.schema, state.last_batch))


def _checked_sketch(method: Method, known: Model | Unsolved | None) -> Sketch | None:
    if is_precomputed(method.fixed["metric"]) and not (known and known.metric.has_objects):
        verb = Wording("partial_fit", "update")
        raise InputError(
            verb, " needs the rows themselves, not ", Option("metric", "precomputed"), "."
        )
    if known is None:
        return None
    if known.sketch is None:
        raise ValueError("This model was saved as predict-only, so it cannot take more rows.")
    check_unchanged(known.sketch.fixed, method.fixed)
    return known.sketch


def _reopened(
    method: Method, known: Model | Unsolved, batch: Input, grow: bool, workers: Workers
) -> Unsolved:
    """What a batch is added to, with the new groups in that batch if the model is to grow."""
    if grow:
        with suppress(TooFewRowsError):
            known = finish(method, known, workers)
    if isinstance(known, Unsolved):
        return known
    model = replace(known, workers=workers, reject=method.reject)
    groups = find_groups(model, batch.source, batch.weights) if grow and not model.by_radius else ()
    return Unsolved(model.kept_rows(), model.solution, model.n_rows, groups)


def _with_labels(model: Model, source: Source) -> Model:
    return replace(model, labels=model.label(Input(None, source, None)).array())


def _first_sketch(method: Method, source: Source, workers: Workers) -> Sketch:
    seed = seed_from(method.random_state)
    if _waits(method, source):
        first = hold(source, None, min(source.n_rows, _first_rows(source)))
        sketch = begin(method, HeldSource(source.schema, first), None, seed, workers)
        if not is_by_radius(method, sketch.metric):  # which must not depend on the rows' order
            return sketch
    return begin(method, source, None, seed, workers)


def _waits(method: Method, first_batch: Source) -> bool:
    """Whether the metric is fixed on the first rows, however they are cut into batches."""
    # An embedder learns nothing from more rows, and would have to embed the held ones again.
    return not (first_batch.paths or first_batch.database or method.fixed.get("embed"))


def _absorb(
    method: Method,
    sketch: Sketch,
    source: Source,
    weights: Vector | None,
    workers: Workers,
    start: int = 0,
) -> Sketch:
    if sketch.held:
        return _hold(method, sketch, source, weights, workers)
    feed = Feed(source, sketch.metric, workers, weights)
    return replace(sketch, stream=sketch.stream.absorb(feed, start))


def _hold(
    method: Method, sketch: Sketch, source: Source, weights: Vector | None, workers: Workers
) -> Sketch:
    """Keep rows as they are until there are enough to fix the metric on."""
    room = _first_rows(source) - sum(map(len, sketch.held))
    block = hold(source, weights, min(room, source.n_rows))
    sketch.metric.encode(block.objects)  # a bad row is refused with its own batch
    held = (*sketch.held, block)
    sketch = replace(sketch, held=(Block.join(held),) if len(held) > MOST_PIECES else held)
    if source.n_rows < room:
        return sketch
    return _absorb(method, _released(method, sketch, workers), source, weights, workers, room)


def _released(method: Method, sketch: Sketch, workers: Workers) -> Sketch:
    """Fix the metric on the held rows, and absorb them."""
    held = HeldSource(sketch.schema, Block.join(sketch.held))
    weights = None if np.all(held.held.weights == 1) else held.held.weights
    fresh = _absorb(method, begin(method, held, None, sketch.seed, workers), held, weights, workers)
    return replace(sketch, metric=fresh.metric, stream=fresh.stream, held=())


def _first_rows(source: Source) -> int:
    if source.schema.kind in ("numbers", "table"):
        return min(FIRST_ROWS, max(FIRST_CELLS // source.schema.width, 256))
    return FIRST_OBJECTS
