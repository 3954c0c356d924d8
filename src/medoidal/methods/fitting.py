"""A fit from start to end, the same for every method: a metric, one pass, and the last step."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import pyarrow as pa

from medoidal._base.allocator import release_freed
from medoidal._base.checks import seed_from, snapshot
from medoidal._base.parallel import Workers, one_blas_thread
from medoidal._base.permissions import Readers
from medoidal.data import Source, as_source
from medoidal.distances import Metric
from medoidal.distances.matrices import check_matrix_rows
from medoidal.methods.base import Hints, Method
from medoidal.methods.radius import cover_rows, is_by_radius
from medoidal.methods.steps.unrelated_columns import better_without_unrelated, solve_without
from medoidal.model.fitted import Model, Unsolved
from medoidal.model.inputs import Input, input_to_fit
from medoidal.model.outlier_calibration import calibrate, calibration_rows
from medoidal.model.solution import Solution
from medoidal.selection.auto_k import sample_for_k, solve_for_best_k
from medoidal.selection.graph_sample import GraphSample
from medoidal.streaming.feed import Feed
from medoidal.streaming.file_marks import with_files
from medoidal.streaming.id_marks import with_ids
from medoidal.streaming.job import Job
from medoidal.streaming.lone_rows import without_lone_rows
from medoidal.streaming.sketch import Sketch
from medoidal.streaming.survey import SourceSurvey

HUGE_ROW_BYTES = 1 << 14  # from here on, freed batches come to hundreds of megabytes


class Progress(Protocol):
    """Where a fit records how far it has come."""

    def resume(self) -> Model | Unsolved | None: ...

    def record(self, state: Model | Unsolved, *, only_if_due: bool = False) -> None: ...


def open_input(method: Method, X: Any, sample_weight: Any = None) -> Input:
    rows = input_to_fit(X, sample_weight, method.fixed["metric"])
    check_size(method, rows.source.n_rows)
    return rows


def check_size(method: Method, n_rows: int) -> None:
    if method.holds_all_distances:
        check_matrix_rows(method.title, n_rows)


def fit(
    method: Method,
    rows: Input,
    workers: Workers,
    progress: Progress | None = None,
    *,
    again: bool = False,
) -> Model:
    files, readers = with_files((), rows.source, again), Readers.of(rows.source.paths)
    with one_blas_thread():
        model = progress.resume() if progress else None
        if model:  # an earlier release may have given the columns other roles
            rows = rows._replace(source=as_source(rows.source, like=model.schema))
        if not isinstance(model, Model):
            sketch, solution = _solved(method, rows, workers, progress, model)
            model = new_model(method, sketch, solution, workers, readers)
            if progress:
                progress.record(model)
        sketch = with_ids(replace(model.kept_rows(), files=files), rows.source, workers)
        model = new_model(method, sketch, model.solution, workers, readers)
        model = model.with_companions(rows.source)
        if rows.matrix is not None:
            model.outlier_model()  # while there are distances to calibrate it by
        if method.compute_labels:
            labels, loss = model.label(rows).labels_and_loss()
            model = replace(model, labels=labels, loss=loss)
    return model if rows.matrix is None else model.under(rows.matrix.for_keeping())


def _solved(
    method: Method,
    rows: Input,
    workers: Workers,
    progress: Progress | None,
    resumed: Unsolved | None,
) -> tuple[Sketch, Solution]:
    matrix, source, weights = rows
    if resumed:
        sketch = resumed.sketch
    else:
        seed = seed_from(method.random_state)
        sketch = begin(method, source, source.n_rows, seed, workers, matrix)
    feed = Feed(source, sketch.metric, workers, weights)
    if is_by_radius(method, sketch.metric):
        return cover_rows(method, sketch, feed)
    if not resumed:
        sketch = replace(sketch, stream=sketch.stream.expecting(feed))
        if progress:
            progress.record(Unsolved(sketch))
    for stream in sketch.stream.steps(feed, sketch.stream.n_rows):
        sketch, advanced = replace(sketch, stream=stream), stream.n_rows > sketch.n_rows
        if progress and advanced:
            progress.record(Unsolved(sketch), only_if_due=True)
    sketch = sketch.settled()
    del stream  # which holds the sample a second time, in pieces
    _release_memory(sketch)
    solution = last_step(method, sketch, partial(solve_at_any_k, method), workers, feed)
    _release_memory(sketch)
    return sketch, solution


def _release_memory(sketch: Sketch) -> None:
    """Arrow and glibc keep what a step has freed, and the next step's large copies come on top."""
    pa.default_memory_pool().release_unused()
    if sketch.metric.row_bytes >= HUGE_ROW_BYTES:
        release_freed()


def begin(
    method: Method,
    source: Source,
    n_rows: int | None,
    seed: int,
    workers: Workers,
    metric: Metric | None = None,
) -> Sketch:
    """A sketch with no rows yet, whose metric is fixed on the source."""
    metric = metric or method.fit_metric(SourceSurvey(source, workers))
    stream = method.new_stream(metric, n_rows, seed)
    return Sketch(source.schema, metric, seed, snapshot(method.fixed), stream)


def last_step(
    method: Method,
    sketch: Sketch,
    solve: Callable[[Job], Solution],
    workers: Workers,
    feed: Feed | None = None,
) -> Solution:
    """Gather the rows that the method clusters, and solve on them."""
    job = sketch.job(method.most_clusters, workers, feed)

    def solved(rows: Job) -> Solution:
        solution = solve(rows)
        if rows is not job:  # lone rows must not count as usual ones, as they would in small data
            usual = calibration_rows(solution, replace(sketch, stream=rows.stream), workers)
            solution.outliers = calibrate(solution, usual, workers)
        return solution

    return without_lone_rows(job, solved) if method.sets_lone_rows_aside else solve(job)


def new_model(
    method: Method, sketch: Sketch, solution: Solution, workers: Workers, readers: Readers
) -> Model:
    """``readers`` are those of every file that the sketch has rows from."""
    usage = {"title": method.title, "workers": workers, "reject": method.reject}
    return Model(sketch.schema, sketch.n_rows, solution, sketch, readers=readers, **usage)


def solve_at_any_k(method: Method, job: Job) -> Solution:
    """At the k that was given, or the best on offer."""
    draw, solve = partial(_sample_if_choosing, method), partial(_solve_under_its_metric, method)
    if method.may_drop_columns(job.metric):
        return better_without_unrelated(job, draw, solve)
    return solve(job, draw(job))


def solve_on_columns_of(
    earlier: Solution, method: Method, solve: Callable[[Job], Solution], job: Job
) -> Solution:
    """Without the columns that it dropped. One odd batch must not bring them back."""
    if method.may_drop_columns(job.metric):
        return solve_without(job, earlier.dropped_columns, solve)
    return solve(job)


def _sample_if_choosing(method: Method, job: Job) -> GraphSample | None:
    may_draw = method.fixed.get("sample_size") is None
    return None if method.ks is None else sample_for_k(job, method.ks, may_draw)


def _solve_under_its_metric(method: Method, job: Job, sample: GraphSample | None) -> Solution:
    if sample is not None and (ks := method.ks) is not None:
        return solve_for_best_k(job, lambda job, graph: method.solve(job, Hints(graph)), ks, sample)
    return method.solve(job, Hints())
