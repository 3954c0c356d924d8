"""Clusters that an update added.

A method left to itself may spend one more cluster on splitting a large one. So grown clusters are
placed on their own rows, at this update and every later one, and the method gets the other rows.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from medoidal._base.types import Block, Indices, join
from medoidal.distances import Metric
from medoidal.methods.updates.new_groups import KEPT_ROWS
from medoidal.model.rules.grown import GrownRule
from medoidal.model.rules.nearest import NearestRule
from medoidal.model.rules.several_medoids import SeveralMedoidsRule
from medoidal.model.solution import Solution
from medoidal.solvers.exemplars import herded
from medoidal.streaming.job import Job
from medoidal.streaming.sample import thin


def extended(solution: Solution, groups: Sequence[Block]) -> Solution:
    """A solution with one more cluster for each group of rows."""
    if not groups:
        return solution
    metric, rule, k = solution.metric, solution.rule, solution.k
    groups = [replace(group, points=metric.encode(group.objects)) for group in groups]
    most = round(len(rule.owners) / k) if isinstance(rule, SeveralMedoidsRule) else 1
    chosen, spreads = zip(*(_medoids(metric, group, most) for group in groups), strict=True)
    medoids = Block.join(chosen)
    owners = np.repeat(np.arange(k, k + len(groups)), list(map(len, chosen)))
    if isinstance(rule, SeveralMedoidsRule):
        rule = replace(
            rule,
            medoids=join([rule.medoids, medoids.points]),
            owners=np.append(rule.owners, owners),
            shares=np.append(rule.shares, medoids.weights),
            offsets=np.append(rule.offsets, np.multiply(spreads, rule.offsets.any())),
        )
    elif isinstance(rule, NearestRule):
        rule = replace(rule, centres=join([rule.centres, medoids.points]))
    else:
        rule = GrownRule(rule, medoids.points, k)
    prototypes = Block.join([solution.prototypes, medoids])
    owners, grown = np.append(solution.owners, owners), (*solution.grown, *groups)
    return Solution(metric, rule, prototypes, owners, solution.diagnostics, grown)


def with_loss(solution: Solution, job: Job) -> Solution:
    """Where the objective is the sum of distances to medoids, count the grown clusters in."""
    if not isinstance(solution.rule, NearestRule) or not solution.has_medoids:
        return solution
    distances = solution.assign(job.sample, job.metric)[1]
    loss = float(job.sample.weights @ distances) * solution.metric.unit
    return solution.reporting(objective=loss)


def _medoids(metric: Metric, group: Block, most: int) -> tuple[Block, float]:
    """A group's weighted medoids, and half their mean distance."""
    matrix = metric.within(group.points).copy()
    np.fill_diagonal(matrix, 0)
    means = matrix @ (group.weights / group.weights.sum())
    rows, weights = herded(matrix, np.arange(len(group)), means, most)
    shares = weights / weights.sum()
    spread = float(shares @ matrix[np.ix_(rows, rows)] @ shares) / 2
    return replace(group.take(rows), weights=shares), spread


def set_aside(job: Job, model: Solution) -> tuple[Job, list[Block]]:
    """The job without the rows of a model's grown clusters, and the best known rows of each."""
    first = model.k - len(model.grown)

    def labels_of(block: Block) -> Indices:
        return model.assign(block, job.metric)[0]

    def others(block: Block, labels: Indices) -> Block:
        rest = np.flatnonzero(labels < first)
        return block.take(rest) if len(rest) >= first else block

    labels, groups = labels_of(job.sample), []
    for cluster, group in enumerate(model.grown, first):
        sampled = job.sample.take(np.flatnonzero(labels == cluster))
        # A cluster follows its rows, once the sample knows it as well as its first batch did.
        known = len(sampled) >= min(len(group), KEPT_ROWS // 2)
        groups.append(thin(sampled, KEPT_ROWS, job.seed + 7) if known else group)
    rest = replace(job, sample=others(job.sample, labels))
    if job.stream.strategy is not None:
        rest.summary = others(job.summary, labels_of(job.summary))
    return rest, groups
