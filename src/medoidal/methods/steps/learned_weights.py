"""``IMMFC(feature_weights="learn")``: TW-k-means on the sample weighs the metric's columns."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from medoidal._base.errors import InputError, Option
from medoidal._base.types import Block, Matrix, Schema, Vector
from medoidal.distances import Metric
from medoidal.distances.columns import ColumnMetric, as_columns
from medoidal.methods.steps.kmeans_rows import KMeansRows
from medoidal.methods.steps.medoid_search import is_exact
from medoidal.model.solution import Solution
from medoidal.solvers.column_priors import NOISE_PRIOR, default_entropy
from medoidal.solvers.weighted_kmeans import Descent, best_of, restarts
from medoidal.streaming.budget import Budget
from medoidal.streaming.job import Job
from medoidal.streaming.summary import SummariseTo

METRICS = ("euclidean", "sqeuclidean", "manhattan", "mixed", "gower")
STARTS, MAX_ITER = 4, 30
# A mean averages a noise column away, but a medoid carries its own noise into every distance. So a
# column loses half its weight where the clusters explain this share of what they do at best.
FAINT = 0.05


def wants_learning(feature_weights: Any) -> bool:
    if isinstance(feature_weights, str) and feature_weights != "learn":
        raise ValueError(
            f'feature_weights must be "learn" or a weight for each column, not {feature_weights!r}.'
        )
    return isinstance(feature_weights, str)


def check_learnable(metric: Metric, schema: Schema) -> None:
    if not isinstance(metric, ColumnMetric) or metric.name not in METRICS:
        raise ValueError(
            f'Weights cannot be learned for metric "{metric.name}" on {schema.kind} input. Give a '
            f"dense array or a table and one of: {', '.join(METRICS)}."
        )
    if (metric.weights != 1).any():
        raise InputError(
            "Weights cannot be both learned and given. Take them out of ",
            Option("metric_params"),
            ".",
        )


def solve_weighted(job: Job, solve: Callable[[Job], Solution]) -> Solution:
    """Learn weights, and take the last step under a metric that has them."""
    metric = as_columns(job.metric)
    known = job.with_far_rows(job.sample)
    plain = replace(metric, averaged=False)
    rows = KMeansRows(replace(job, metric=plain, sample=encoded(plain, known), feed=None))
    prior = rows.priors.likelier(job.k, rows.parallel)
    weighting = default_entropy(prior, np.zeros(len(prior), np.int64))
    problem, rng = rows.priors.problem, np.random.default_rng(job.seed)
    best = best_of(restarts(problem, weighting, job.k, STARTS, MAX_ITER, rng, rows.parallel))

    weights, shares = _term_weights(best, rows.job.sample.points, metric.squared)
    for space in metric.cells.spaces:  # a place or a cycle has one weight, or it would be distorted
        weights[space] = weights[space].max()
    shares = metric.cells.by_feature(shares)
    solution = solve(under_metric(replace(metric, weights=weights), job))
    return solution.reporting(
        algorithm=f"{solution.diagnostics.algorithm}, under weights from TW-k-means",
        feature_weights=shares,
        feature_importances=shares,
        metric_weights=weights[: metric.cells.width],
    )


def _term_weights(best: Descent, points: Matrix, squared: bool) -> tuple[Vector, Vector]:
    """The factor on each column's term, and that term's share of a typical distance."""
    within, overall, _ = best.spread
    if not overall.any():
        return np.ones(len(overall)), overall
    explained = np.maximum(overall - within, 0) / np.where(overall > 0, overall, 1)
    kept = np.maximum(explained / (explained + (FAINT * explained.max() or 1)), NOISE_PRIOR)
    squares = best.weights.factors**2 * kept
    # A column that varies only outside the studied rows must still tell rows apart.
    rare = (overall == 0) & (np.fmax.reduce(points) > np.fmin.reduce(points))
    squares[rare] = NOISE_PRIOR * squares[overall > 0].min()
    weights, terms = (squares, overall) if squared else (np.sqrt(squares), np.sqrt(overall))
    total = np.sum(weights * terms)
    # On average, distances stay as large as they were.
    return weights * terms.sum() / total, weights * terms / total


def under_metric(metric: Metric, job: Job) -> Job:
    """A summary made under equal weights mostly follows the noise. The new one is of the sample,
    and takes from the old one only the far groups that the sample missed."""
    feed = job.feed and replace(job.feed, metric=metric)
    weighted = replace(job, metric=metric, sample=encoded(metric, job.sample), feed=feed)
    if not is_exact(weighted):
        weighted.summary = encoded(metric, job.summary)
        shrink = SummariseTo(Budget.of(metric, job.k).summary, job.seed)
        weighted.summary = shrink(metric, weighted.with_far_rows(weighted.sample), job.workers)
    return weighted


def encoded(metric: Metric, block: Block) -> Block:
    return replace(block, points=metric.encode(block.objects))
