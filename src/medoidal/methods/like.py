"""A fresh fit that keeps an earlier model's options, cluster numbers and names."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import scipy

from medoidal._base.checks import snapshot
from medoidal._base.errors import InputError, Option, Wording
from medoidal._base.parallel import Workers, one_blas_thread
from medoidal._base.text import name_words
from medoidal._base.types import Batch, Block, Indices, Matrix, Schema
from medoidal.data import Source, as_source
from medoidal.data.infer.matching import AFRESH
from medoidal.methods.base import Method
from medoidal.methods.fitting import Progress, fit, last_step, solve_on_columns_of
from medoidal.methods.updates.attempts import ATTEMPTS, solve_otherwise
from medoidal.methods.updates.filled_columns import schema_to_absorb
from medoidal.methods.updates.numbering import numbered_by
from medoidal.model.fitted import Model
from medoidal.model.inputs import Input
from medoidal.model.labelling import Labels
from medoidal.model.solution import Solution
from medoidal.streaming.feed import Feed
from medoidal.streaming.sample import thin

AGREEING = 0.93  # the share of rows that keep their cluster where only the borders have moved
JUDGED_ROWS = 4_096


def method_like(cls: type[Method], given: dict[str, Any], method: Method, old: Model) -> Method:
    """The old method's parameters and the k that it ended with, but for those that are given."""
    if not old.metric.has_objects:
        raise InputError(Option("like"), " needs a model of rows, not of precomputed distances.")
    if old.by_radius or given.get("radius") is not None:
        raise InputError(
            Option("like"),
            " needs a number of clusters. Under a radius, ",
            Wording("partial_fit", "update"),
            " keeps every cluster's number.",
        )
    accepted = {field.name for field in fields(cls)} - {"compute_labels"}
    kept = {name: value for name, value in method.parameters.items() if name in accepted}
    if given.get("metric", kept.get("metric")) != kept.get("metric"):
        kept.pop("metric_params", None)
    return cls(**snapshot(kept) | {"n_clusters": old.k} | given)


def method_for_columns(method: Method, old: Schema, new: Schema) -> Method:
    """The method without its weights and views for the old columns that are now left out."""
    kept = np.isin([of.name for of in old.columns], [of.name for of in new.columns])
    if kept.all():
        return method
    gone = {name_words(of.name) for of in compress(old.columns, ~kept)}

    def stays(name: object) -> bool:
        return name_words(str(name)) not in gone

    def narrowed(values: Any) -> Any:
        if hasattr(values, "keys"):
            return {name: of for name, of in dict(values).items() if stays(name)}
        by_position = np.shape(values) == (old.width,) != (new.width,)
        return [*compress(np.array(values, object), kept)] if by_position else values

    given = method.parameters
    changed = {name: narrowed(given[name]) for name in given.keys() & {"feature_weights", "views"}}
    if isinstance(views := given.get("views"), Mapping):
        members = {view: [*filter(stays, np.ravel(of).tolist())] for view, of in views.items()}
        changed["views"] = {view: columns for view, columns in members.items() if columns}
    if "weights" in (settings := given.get("metric_params") or {}):
        changed["metric_params"] = {**settings, "weights": narrowed(settings["weights"])}
    return replace(method, **changed)


def schema_like(old: Model) -> Schema:
    """Under which a table is read as the old one was, but for what its own options say."""
    schema = schema_to_absorb(old)
    has_roles = schema.columns and schema.kind != "series"
    return replace(schema, reading=schema.reading | {AFRESH: True}) if has_roles else schema


def source_like(X: Any, old: Model) -> Source:
    """An array's columns have no roles, so it is read just as the old model would read it."""
    source = as_source(X, schema_like(old)) if old.schema.columns else old.read(X).source
    return old.read(X).source if AFRESH in source.schema.reading else source


def fit_like(
    old: Model,
    method: Method,
    rows: Input,
    workers: Workers,
    progress: Progress | None = None,
    *,
    again: bool = False,
) -> Model:
    model = fit(replace(method, compute_labels=False), rows, workers, progress, again=again)
    old = replace(old, workers=workers, reject=False)
    with one_blas_thread():
        model = _numbered(_closest(model, old, method, rows), old, rows.source)
        if not method.compute_labels:
            return model
        labels, loss = model.label(rows).labels_and_loss()
    return replace(model, labels=labels, loss=loss)


def _closest(model: Model, old: Model, method: Method, rows: Input) -> Model:
    """The last step runs again, in the old shape, until it agrees with the old model."""
    if model.k != old.k or method.ks:
        return model
    sketch, workers = model.kept_rows(), model.workers
    sample = thin(sketch.job(model.k, workers).sample, JUDGED_ROWS, sketch.seed)
    old_labels = partial(_labels_of, old, old.read(rows.source).source)
    before = old_labels(sample)

    def agreement(solution: Solution) -> float:
        after = solution.assign(sample, sketch.metric)[0]
        shares = np.zeros((old.k, old.k))
        np.add.at(shares, (before, after), sample.weights * (before >= 0) / sample.weights.sum())
        return float(shares[scipy.optimize.linear_sum_assignment(shares, maximize=True)].sum())

    best, most = model.solution, agreement(model.solution)
    feed = Feed(rows.source, sketch.metric, workers, rows.weights)
    for attempt in range(1, ATTEMPTS):
        if most >= AGREEING:
            break
        solve = partial(solve_otherwise, method, old.solution, old_labels, attempt)
        solve = partial(solve_on_columns_of, old.solution, method, solve)
        other = last_step(method, sketch, solve, workers, feed)
        if (share := agreement(other)) > most:
            best, most = other, share
    return replace(model, solution=best)


def _labels_of(model: Model, source: Source, rows: Block) -> Indices:
    numbers, places = np.unique(rows.row_ids, return_inverse=True)
    return model.labeller("cluster")(source.take(numbers)).cluster[places]


def _numbered(model: Model, old: Model, source: Source) -> Model:
    """Number the clusters so that as many rows as can keep the number that the old model gives."""
    counts = _moves(old, model, source)
    solution, order = numbered_by(model.solution, old.solution, counts, np.zeros_like(counts))
    same = [change["same"] for change in solution.diagnostics.changes or ()]
    given = tuple(name * stays for name, stays in zip(solution.names.given, same, strict=True))
    counts = counts[:, order]
    moves = [
        {"from": before, "to": after, "rows": int(counts[before, after])}
        for before, after in np.argwhere(counts).tolist()
    ]
    outliers = model.solution.outliers and model.solution.outliers.renumbered(order)
    solution = replace(solution, names=replace(solution.names, given=given), outliers=outliers)
    readers = model.readers & old.readers
    return replace(model, solution=solution.reporting(moves=moves), readers=readers)


def _moves(old: Model, new: Model, source: Source) -> Matrix:
    """How many rows each pair of an old and a new cluster has. The passes run side by side."""
    size = max(old.k, new.k)
    counts, earlier, waiting = np.zeros((size, size)), _labels(old, source), np.arange(0)
    for after in _labels(new, source):
        while len(waiting) < len(after):
            waiting = np.append(waiting, next(earlier))
        before, waiting = np.split(waiting, [len(after)])
        np.add.at(counts, (before, after), (before >= 0) & (after >= 0))
    return counts


def _labels(model: Model, source: Source) -> Iterator[Indices]:
    return replace(model, reject=False).iter_labels(source, _clusters)


def _clusters(_: Batch, labels: Labels) -> Indices:
    return labels.cluster
