"""Going without the categories that have nothing to do with any other column.

One mismatch in such a column can outweigh the gap between two real groups, which are then merged
while another is split by the category. So the other columns propose clusters too.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from medoidal._base.errors import TooFewRowsError
from medoidal._base.text import listed
from medoidal.distances.columns import as_columns
from medoidal.methods.steps.learned_weights import under_metric
from medoidal.model.solution import Solution
from medoidal.selection import constants
from medoidal.selection.graph_sample import GraphSample, graph_sample
from medoidal.selection.independence import depend_on_any, unrelated_categories
from medoidal.selection.proposals import each_has_evidence
from medoidal.streaming.job import Job
from medoidal.streaming.sample import thin

MOST_NAMED = 5


def better_without_unrelated(
    job: Job,
    draw: Callable[[Job], GraphSample | None],
    solve: Callable[[Job, GraphSample | None], Solution],
) -> Solution:
    """The solution on all columns, unless each cluster of the other has evidence, and either they
    are more or the first ones follow those categories. ``draw`` gives any rows that choose k."""
    plain, rows = solve(job, draw(job)), thin(job.sample, constants.ROWS, job.seed + 3)
    if not (columns := unrelated_categories(job.metric, rows)):
        return plain
    labels, choice = plain.assign(rows, job.metric)[0], plain.diagnostics.k_choice
    misled = depend_on_any(labels, rows.points[:, columns], rows.weights)
    if not (misled or choice):
        return plain
    rest = _without(job, columns)
    drawn = draw(rest)
    sample = drawn or graph_sample(rest, coarse=True)
    if not sample.hierarchy.has_clusters:
        return plain
    with suppress(TooFewRowsError):
        other = solve(rest, drawn)
        labels = other.assign(sample.rows.take(sample.hierarchy.positions), rest.metric)[0]
        if (misled or other.k > plain.k) and each_has_evidence(sample.hierarchy, labels, other.k):
            job.k = other.k  # as any choice of k leaves it
            return _reported(other, job, columns)
    return plain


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
        algorithm=f"{solution.diagnostics.algorithm}, without the unrelated {names}",
        metric_weights=metric.weights[: metric.cells.width],
    )
