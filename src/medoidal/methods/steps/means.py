"""Compact clusters that label by their means, and are shown by the rows nearest to those.

In many dimensions one row is a poor stand-in for a mean, and at large k a cluster can afford
only one or two.
"""

from dataclasses import replace

import numpy as np

from medoidal._base.types import Block
from medoidal.distances.matrices import nearest
from medoidal.methods.steps.medoid_refinement import ranks_in_clusters
from medoidal.methods.steps.several_medoids import median_margin
from medoidal.model.diagnostics import Diagnostics
from medoidal.model.rules.several_medoids import SeveralMedoidsRule
from medoidal.model.solution import Solution
from medoidal.solvers.lloyd import lloyd
from medoidal.streaming.job import Job

KMEANS = "k-means on a sample, from FasterPAM's medoids"

MARGIN_ROWS = 1_024


def by_means(job: Job, seeds: Block, softness: float, medoids_each: int) -> Solution | None:
    """None if a cluster empties. The metric is Euclidean."""
    metric, k, rows = job.metric, job.k, job.with_seeds(job.sample, seeds)
    means, labels, distances, n_iter = lloyd(
        rows.points,
        rows.weights,
        np.nan_to_num(seeds.points),
        lambda points, means: nearest(metric, points, metric.as_points(means), job.workers),
    )
    means = metric.as_points(means)
    if not np.bincount(labels, minlength=k).all():
        return None

    order, ranks = ranks_in_clusters(labels, distances)
    shown = order[ranks < medoids_each]
    owners = labels[shown]
    medoids = replace(rows.take(shown), weights=1 / np.bincount(owners)[owners])
    some = np.arange(0, len(rows), -(-len(rows) // MARGIN_ROWS))
    margin = median_margin(metric.between(rows.points[some], means), rows.weights[some])
    rule = SeveralMedoidsRule(means, np.arange(k), np.ones(k), np.zeros(k), softness * margin)
    diagnostics = Diagnostics(KMEANS, float(rows.weights @ distances) * metric.unit, n_iter)
    return Solution(metric, rule, medoids, owners, diagnostics)
