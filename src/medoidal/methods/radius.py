"""``radius`` in place of k: as many clusters as it takes for each row to lie that near a medoid.

It is a greedy cover. Distinct rows are taken in turn, the commonest first, and one that no medoid
covers becomes a medoid. Each medoid then moves to the middle of its cluster, and the rows are
covered again. Fingerprints break every tie, so the order of the rows does not matter.
"""

from dataclasses import dataclass, replace
from functools import partial
from os import PathLike, fspath
from typing import Any, cast

import numpy as np

from medoidal._base.checks import check_above, is_auto
from medoidal._base.errors import InputError, Option
from medoidal._base.parallel import Workers
from medoidal._base.types import Block, Indices, Mask, Points, Survey, take
from medoidal._kernels.pairwise import LARGEST
from medoidal.distances import Metric, fit_metric
from medoidal.distances.embedding import check_embed, embedding_metric
from medoidal.methods.base import AnyDistanceMethod, Method
from medoidal.model.diagnostics import Diagnostics
from medoidal.model.outliers import OutlierModel
from medoidal.model.rules.radius import RadiusRule, index_of
from medoidal.model.solution import Solution, one_each
from medoidal.selection.auto_radius import choose_radius
from medoidal.streaming.budget import sample_stream
from medoidal.streaming.feed import Feed
from medoidal.streaming.sketch import Sketch
from medoidal.streaming.survey import SourceSurvey
from medoidal.streaming.tally import CountedRows, gather

TALLY_BYTES, TALLY_ROWS = 192 << 20, (1 << 10, 1 << 18)  # the distinct rows covered in one pass
# So many rows are measured all against all. Under a costly distance no pair may be wasted.
MATRIX_ROWS, COSTLY_MATRIX_ROWS = 256, 1
JUDGES, COSTLY_JUDGES = 128, 16  # the rows of a cluster among which its middle is sought
TASK_ROWS = 16_384
# What these parameters must be, since a cover has no use for them.
UNUSED = {"shape": "auto", "init": "k-means++"}


@dataclass(frozen=True, kw_only=True)
class CoveringMethod(AnyDistanceMethod):
    """A method that takes a radius in place of k, and an embedder in place of a metric."""

    radius: Any = None
    embed: Any = None

    def check(self) -> None:
        super().check()
        check_embed(self.embed, self.metric, self.metric_params)
        if isinstance(self.embed, PathLike):  # which a model file could not hold
            object.__setattr__(self, "embed", fspath(self.embed))
        if self.radius is None:
            return
        if not is_auto(self.radius):
            check_above("radius", self.radius, 0)
        if not is_auto(self.n_clusters):
            given = Option("n_clusters")
            raise InputError(Option("radius"), " stands in place of ", given, ". Give one of them.")
        for name in _unused(self):
            raise InputError(Option(name), " does not apply with ", Option("radius"), ".")

    def fit_metric(self, survey: Survey, feature_weights: Any = None) -> Metric:
        if self.embed:
            if self.scale is True or self.parameters.get("feature_weights") is not None:
                raise InputError(
                    "The vectors of ", Option("embed"), " cannot be scaled or weighted."
                )
            return embedding_metric(self.embed, survey)
        return fit_metric(
            self.metric,
            survey,
            params=self.metric_params,
            scale=self.scale,
            feature_weights=feature_weights,
            avoid=() if self.radius is None else ("lsa",),  # whose axes depend on the rows' order
        )


def is_by_radius(method: Method, metric: Metric) -> bool:
    """Whether the fit is a cover, in place of the method's ``new_stream`` and ``solve``."""
    if not isinstance(method, CoveringMethod):
        return False
    unasked = metric.usual_radius and is_auto(method.n_clusters) and not _unused(method)
    return method.radius is not None or bool(unasked)


def _unused(method: Method) -> list[str]:
    given = {name: str(value) for name, value in method.parameters.items()}
    learns = ["feature_weights"] * (given.get("feature_weights") == "learn")
    return [name for name in UNUSED if given.get(name, UNUSED[name]) != UNUSED[name]] + learns


def cover_rows(
    method: Method, sketch: Sketch, feed: Feed, previous: Solution | None = None
) -> tuple[Sketch, Solution]:
    """Absorb the feed's rows, and cover them. The previous medoids keep their numbers."""
    metric, workers, wanted = sketch.metric, feed.workers, method.fixed["radius"]
    if not is_by_radius(method, metric):
        raise InputError(
            "This model was fitted by radius, so it cannot take ", Option("n_clusters"), "."
        )
    if previous:
        known = Block.join([previous.prototypes, sketch.job(1, workers).sample]).objects
        metric = metric.learning(SourceSurvey(feed.source, workers), known)
        sketch, feed = replace(sketch, metric=metric), replace(feed, metric=metric)
        previous = replace(previous, metric=metric)
    most = int(np.clip(TALLY_BYTES // metric.row_bytes, *TALLY_ROWS))
    solution, old_rows, tally = previous, sketch.n_rows, partial(gather, most=most)
    size = method.fixed["sample_size"]  # a cover has no use for the method's summary
    stream = sketch.stream if previous else sample_stream(metric, 1, sketch.seed, size)
    stream, found = stream.sample_beside(feed, partial(_uncovered, metric, _rule(previous)), tally)
    sketch = replace(sketch, stream=stream)
    sample = sketch.job(1, workers).sample
    while len(rows := found.rows):
        rule = _rule(solution)
        radius = rule.radius if rule else _radius(wanted, metric, rows.points, workers)
        new = rows.take(_medoids(metric, rows, radius, workers))
        new = replace(new, row_ids=old_rows + new.row_ids)
        solution = _solution(
            metric, Block.join([solution.prototypes, new]) if solution else new, radius
        )
        if len(rows) < most:
            break
        found = tally(feed.scan(partial(_uncovered, metric, _rule(solution)), "Covering"))
    assert solution is not None  # as there is a sample
    labels, distances = solution.rule.assign(metric, sample.points)
    solution = solution.reporting(objective=float(distances @ sample.weights) * metric.unit)
    if previous:
        changes = _changes(previous, solution.k, sample, labels, sample.row_ids < old_rows)
        solution = replace(solution.reporting(changes=changes), names=previous.names)
    return sketch, solution


def _rule(solution: Solution | None) -> RadiusRule | None:
    return cast(RadiusRule, solution.rule) if solution else None


def _radius(wanted: Any, metric: Metric, points: Points, workers: Workers) -> float:
    if wanted is not None and not is_auto(wanted):
        return min(max(float(wanted) / metric.unit, 1 / LARGEST), LARGEST / 2)
    return metric.usual_radius or choose_radius(metric, points, workers)


def _uncovered(metric: Metric, rule: RadiusRule | None, block: Block) -> CountedRows:
    tally = CountedRows(block, metric.fingerprints(block.points)).distinct()
    if rule is None:
        return tally
    distances = rule.search(metric, tally.rows.points, tally.fingerprints)[1]
    return tally.take(np.flatnonzero(distances > rule.reach))


def _medoids(metric: Metric, rows: Block, radius: float, workers: Workers) -> Indices:
    """The positions of medoids that cover distinct rows, about from the largest cluster down."""
    order = np.argsort(-rows.weights, kind="stable")
    owners = cover(metric, rows.points, order, radius, workers)
    middles = _middles(metric, rows, order, owners)
    order = np.append(middles, order[~np.isin(order, middles)])
    owners = cover(metric, rows.points, order, radius, workers)
    medoids: Indices = order[owners == order]
    return medoids[np.argsort(-np.bincount(owners, rows.weights[order])[medoids], kind="stable")]


def cover(
    metric: Metric, points: Points, order: Indices, radius: float, workers: Workers
) -> Indices:
    """For the rows at these positions in turn, an earlier medoid within the radius, or itself."""
    owners = order.copy()
    if len(order) <= (COSTLY_MATRIX_ROWS if metric.costly else MATRIX_ROWS):
        inside = metric.within(take(points, order)) <= np.float32(radius)
        for row in np.flatnonzero(np.triu(inside, 1).any(axis=1)):
            if owners[row] == order[row]:
                later = slice(row + 1, None)
                owners[later][inside[row, later]] = order[row]
        return owners
    half = len(order) // 2
    owners[:half] = cover(metric, points, order[:half], radius, workers)
    medoids = order[:half][owners[:half] == order[:half]]
    index = index_of(metric, take(points, medoids), radius)
    found = workers.map(
        lambda low: index.search(metric, take(points, order[low : low + TASK_ROWS]), radius),
        range(half, len(order), TASK_ROWS),
    )
    nearest, distances = map(np.concatenate, zip(*found, strict=True))
    owners[half:] = medoids[nearest]
    if len(rest := half + np.flatnonzero(distances > np.float32(radius))):
        owners[rest] = cover(metric, points, order[rest], radius, workers)
    return owners


def _middles(metric: Metric, rows: Block, order: Indices, owners: Indices) -> Indices:
    """In each cluster, from the heaviest down, the row with the least distance to the others."""
    judges = COSTLY_JUDGES if metric.costly else JUDGES
    masses = np.bincount(owners, rows.weights[order])
    grouped = np.lexsort((owners, -masses[owners]))
    members, starts = order[grouped], np.flatnonzero(np.diff(owners[grouped], prepend=-1))
    middles, sizes = members[starts], np.diff(starts, append=len(order)).clip(max=judges)
    # Of two rows the first is the heavier. Larger clusters are measured several at a time.
    large = np.flatnonzero(sizes > 2)
    batches = large if metric.costly else sizes[large].cumsum() // judges
    for batch in filter(len, np.split(large, np.flatnonzero(np.diff(batches)) + 1)):
        own = np.concatenate([members[starts[at] : starts[at] + sizes[at]] for at in batch])
        labels = batch.repeat(sizes[batch])
        matrix = metric.within(take(rows.points, own)) * (labels[:, None] == labels)
        best = np.lexsort((matrix @ rows.weights[own], labels))
        middles[batch] = own[best[sizes[batch].cumsum() - sizes[batch]]]
    return middles


def _solution(metric: Metric, medoids: Block, radius: float) -> Solution:
    rule = RadiusRule(medoids.points, radius, metric.fingerprints(medoids.points))
    found = Diagnostics("greedy cover", 0.0, 1, radius=radius * metric.unit)
    # A row's outlier score is its distance over the radius.
    owners, none, reach = np.arange(len(medoids)), np.zeros(len(medoids)), np.array([rule.reach])
    outliers = OutlierModel(
        rule.centres, medoids.row_ids, owners, none, reach, owners[:1], none, none
    )
    return replace(one_each(metric, rule, medoids, found), outliers=outliers)


def _changes(
    previous: Solution, k: int, sample: Block, labels: Indices, is_old: Mask
) -> list[dict[str, Any]]:
    """``changes_``. An old row moves only to a new medoid that is nearer than its own."""
    before = labels.copy()
    moved = np.flatnonzero(is_old & (labels >= previous.k))
    before[moved] = previous.rule.assign(previous.metric, take(sample.points, moved))[0]
    had, has, arrived = (
        np.bincount(of, sample.weights * counted, k).tolist()
        for of, counted in ((before, is_old), (labels, is_old), (labels, ~is_old))
    )
    return [
        {
            "cluster": at,
            "kept": has[at] / had[at] if had[at] else 1.0,
            "gained": float(at >= previous.k and has[at] > 0),
            "new": arrived[at] / (has[at] + arrived[at])
            if arrived[at]
            else float(at >= previous.k),
            "same": at < previous.k,
            "grown": at >= previous.k,
        }
        for at in range(k)
    ]
