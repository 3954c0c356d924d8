"""Going without the columns that only hide clusters.

One mismatch in a category can outweigh the gap between two real groups, which are then merged while
another is split by the category. A number that is noise spreads rows out until shapes are lost. So
the other columns propose clusters too.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from medoidal._base.errors import TooFewRowsError
from medoidal._base.text import listed
from medoidal._base.types import Block
from medoidal.distances import Metric
from medoidal.distances.columns import as_columns
from medoidal.methods.steps.learned_weights import under_metric
from medoidal.model.solution import Solution
from medoidal.selection import constants
from medoidal.selection.dithering import dithered_categories
from medoidal.selection.graph_sample import GraphSample, graph_sample
from medoidal.selection.independence import Relations, unrelated_columns
from medoidal.selection.long_clouds import shows_clusters
from medoidal.selection.proposals import each_has_evidence
from medoidal.streaming.job import Job
from medoidal.streaming.sample import thin

MOST_NAMED = 5


def better_without_unrelated(
    job: Job,
    draw: Callable[[Job], GraphSample | None],
    solve: Callable[[Job, GraphSample | None], Solution],
) -> Solution:
    """The solution on all columns, unless one on fewer has evidence for each cluster, and shows
    what they hid. ``draw`` gives any rows that choose k."""
    plain = solve(job, draw(job))
    choice = plain.diagnostics.k_choice
    for columns in _suspects(job):
        rest = _without(job, columns)
        drawn = draw(rest)
        sample = drawn or graph_sample(rest, coarse=True)
        if not shows_clusters(sample):
            continue
        hierarchy, rows = sample.hierarchy, _vertices(sample, job.metric)
        first = plain.assign(rows, job.metric)[0]
        holds = each_has_evidence(hierarchy, first, plain.k)
        if holds and not drawn:
            continue
        with suppress(TooFewRowsError):
            other = solve(rest, drawn)
            second = other.assign(rows, job.metric)[0]
            # Fewer clusters are better only if those columns made the extra ones.
            if other.k < plain.k and choice and choice.has_clusters:
                is_better = Relations(rows, second).follows_any(first, columns)
            else:
                is_better = other.k > plain.k or not holds
            if is_better and each_has_evidence(hierarchy, second, other.k):
                job.k = other.k  # as any choice of k leaves it
                return _reported(other, job, columns)
    return plain


def _suspects(job: Job) -> Iterator[list[int]]:
    """The unrelated columns. First those with all the categories, if these only echo the clusters
    of the rest: within each, they are related to nothing."""
    metric = as_columns(job.metric)
    rows = job.with_far_rows(thin(job.sample, constants.ROWS, job.seed + 3))
    unrelated, varying = unrelated_columns(metric, rows), np.flatnonzero(metric.missing_steps)
    both = sorted({*unrelated, *dithered_categories(metric)})
    if len(unrelated) < len(both) < len(varying):
        sample = graph_sample(_without(job, both), coarse=True)
        if (hierarchy := sample.hierarchy).has_clusters:
            within = Relations(_vertices(sample, metric), hierarchy.level(len(hierarchy.clusters)))
            if not any(map(within.has_any, both)):
                yield both
    if 0 < len(unrelated) < len(varying):
        yield unrelated


def _vertices(sample: GraphSample, metric: Metric) -> Block:
    """The rows of its tree, with all their columns."""
    rows = sample.rows.take(sample.hierarchy.positions)
    return replace(rows, points=metric.encode(rows.objects))


def solve_without(job: Job, names: tuple[str, ...], solve: Callable[[Job], Solution]) -> Solution:
    columns = [at for at, column in enumerate(job.schema.columns) if column.name in names]
    if not columns:
        return solve(job)
    return _reported(solve(_without(job, columns)), job, columns)


def _without(job: Job, columns: list[int]) -> Job:
    metric = as_columns(job.metric)
    weights = metric.weights.copy()
    weights[columns] = 0
    return under_metric(replace(metric, weights=weights), job)


def _reported(solution: Solution, job: Job, columns: list[int]) -> Solution:
    metric = as_columns(solution.metric)
    names = listed([job.schema.columns[column].name for column in columns], MOST_NAMED)
    return solution.reporting(
        algorithm=f"{solution.diagnostics.algorithm}, with no weight on {names}",
        metric_weights=metric.weights[: metric.cells.width],
    )
