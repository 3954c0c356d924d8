"""Going without the columns that only hide clusters.

One mismatch in a category can outweigh the gap between two real groups, which are then merged while
another is split by the category. A number that is noise spreads rows out until shapes are lost. So
the other columns propose clusters too.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from medoidal._base.errors import TooFewRowsError
from medoidal._base.text import listed
from medoidal._base.types import Block
from medoidal.distances.columns import as_columns
from medoidal.methods.steps.learned_weights import encoded, under_metric
from medoidal.model.solution import Solution
from medoidal.selection import constants
from medoidal.selection.dithering import dithered_categories
from medoidal.selection.graph_sample import GraphSample, graph_sample
from medoidal.selection.independence import Relations, are_pieces_of_noise, noise_numbers
from medoidal.selection.long_clouds import shows_clusters
from medoidal.selection.proposals import each_has_evidence
from medoidal.streaming.job import Job
from medoidal.streaming.sample import thin

MOST_NAMED = 5
MOST_EMPTIED = 0.01  # of the rows, that may have no value in the remaining columns


@dataclass
class _Suspects:
    """Columns that a job might go without."""

    job: Job
    columns: list[int]
    split_clusters: bool = False  # whether they are unrelated categories that the clusters follow
    noise: list[int] = field(default_factory=list)  # the numbers among them, if all are unrelated

    @cached_property
    def rest(self) -> Job:
        return _without(self.job, self.columns)

    @cached_property
    def coarse_sample(self) -> GraphSample:
        return graph_sample(self.rest, coarse=True)

    def only_echo_the_rest(self) -> bool:
        """Whether they are related to nothing within the clusters that the other columns show."""
        if not (hierarchy := self.coarse_sample.hierarchy).has_clusters:
            return False
        vertices = encoded(self.job.metric, self.coarse_sample.rows.take(hierarchy.positions))
        within = Relations(vertices, hierarchy.level(len(hierarchy.clusters)))
        return not any(map(within.has_any, self.columns))


def better_without_unrelated(
    job: Job,
    draw: Callable[[Job], GraphSample | None],
    solve: Callable[[Job, GraphSample | None], Solution],
) -> Solution:
    """The solution on all columns, unless one on fewer shows what they hid, with evidence for each
    cluster. ``draw`` gives any rows that choose k."""
    on_all = solve(job, draw(job))
    choice = on_all.diagnostics.k_choice
    # Clusters relate the columns only where each has several rows.
    size = max(constants.ROWS, constants.NARROW_NEIGHBOURS * on_all.k)
    rows = job.with_far_rows(thin(job.sample, size, job.seed + 3))
    for suspects in _suspects(job, rows, on_all):
        rest = suspects.rest
        rows_for_k = draw(rest)
        sample = rows_for_k or suspects.coarse_sample
        if not shows_clusters(sample):
            continue
        is_in_doubt = suspects.split_clusters or not _holds(on_all, rest, sample)
        if not (is_in_doubt or choice):
            continue
        with suppress(TooFewRowsError):
            on_fewer = solve(rest, rows_for_k)
            gains = on_fewer.k > on_all.k or (
                is_in_doubt and _loses_no_groups(on_all, on_fewer, rows, suspects)
            )
            if gains and _holds(on_fewer, rest, sample):
                job.k = on_fewer.k  # as any choice of k leaves it
                return _reported(on_fewer, suspects.columns)
    return on_all


def _suspects(job: Job, rows: Block, on_all: Solution) -> Iterator[_Suspects]:
    """The largest set first."""
    metric = as_columns(job.metric)
    relations, categories = Relations(rows), dithered_categories(metric)
    unrelated = [column for column in categories if not relations.has_any(column)]
    numbers = noise_numbers(metric, rows, relations)
    if len(unrelated) < len(categories):
        every = _Suspects(job, sorted(categories + numbers))
        if _leaves_values(rows, every.columns) and every.only_echo_the_rest():
            yield every
    if numbers and _leaves_values(rows, unrelated + numbers):
        yield _Suspects(job, sorted(unrelated + numbers), noise=numbers)
    if unrelated:
        followed = relations.follows_any(on_all.assign(rows, metric)[0], unrelated)
        if followed or on_all.diagnostics.k_choice:
            yield _Suspects(job, unrelated, followed)


def _leaves_values(rows: Block, columns: list[int]) -> bool:
    """Whether nearly all rows have a value in some other column that varies."""
    others = np.delete(rows.points, columns, axis=1)
    others = others[:, np.fmax.reduce(others) > np.fmin.reduce(others)]
    return bool(np.average(np.isnan(others).all(axis=1), weights=rows.weights) < MOST_EMPTIED)


def _loses_no_groups(
    on_all: Solution, on_fewer: Solution, rows: Block, suspects: _Suspects
) -> bool:
    """A column that parts some clusters may have real groups of its own."""
    choice = on_all.diagnostics.k_choice
    if suspects.split_clusters or (choice and not choice.has_clusters):
        return True
    if not suspects.noise:
        return on_fewer.k == on_all.k
    pieces, wholes = (one.assign(rows, suspects.job.metric)[0] for one in (on_all, on_fewer))
    return are_pieces_of_noise(rows.points[:, suspects.noise], rows.weights, pieces, wholes)


def _holds(solution: Solution, rest: Job, sample: GraphSample) -> bool:
    """Whether each cluster has evidence in that job's sample."""
    labels = solution.assign(sample.rows.take(sample.hierarchy.positions), rest.metric)[0]
    return each_has_evidence(sample.hierarchy, labels, solution.k)


def solve_without(job: Job, names: tuple[str, ...], solve: Callable[[Job], Solution]) -> Solution:
    cells = as_columns(job.metric).cells
    columns = [column for column in range(cells.width) if cells.name(column) in names]
    if not columns:
        return solve(job)
    return _reported(solve(_without(job, columns)), columns)


def _without(job: Job, columns: list[int]) -> Job:
    metric = as_columns(job.metric)
    weights = metric.weights.copy()
    weights[columns] = 0
    return under_metric(replace(metric, weights=weights), job)


def _reported(solution: Solution, columns: list[int]) -> Solution:
    metric = as_columns(solution.metric)
    names = listed(list(map(metric.cells.name, columns)), MOST_NAMED)
    return solution.reporting(
        algorithm=f"{solution.diagnostics.algorithm}, with no weight on {names}",
        metric_weights=metric.weights[: metric.cells.width],
    )
