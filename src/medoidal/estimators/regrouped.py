"""A last step for clusters that overlap in many columns, as those under learned weights often do.

There, a few central medoids misplace a cluster's borders, and each round of Algorithm-1 adds to the
error. So this settles the partition first, with every node standing for its cluster, and then
chooses the medoids once.
"""

import numpy as np

from medoidal.estimators.compact import _nodes, median_gap, settled_solution
from medoidal.estimators.medoid_search import Medoids
from medoidal.estimators.solution import Job, Solution
from medoidal.solvers.multi_medoid import fit_multi_medoids
from medoidal.solvers.relational import regroup

BREADTH = 4.0  # Tu in median gaps while medoids are chosen, so that each cluster gets many
MEDOIDS_IN_ALL = 256
MEDOIDS_A_CLUSTER = (2, 16)


def solve_regrouped(job: Job, seeds: Medoids, softness: float) -> Solution:
    nodes, matrix = _nodes(job, seeds)
    positions = np.argmax(nodes.row_ids == seeds.block.row_ids[:, None], axis=1)
    gap = median_gap(matrix[:, positions], nodes.weights)
    labels = regroup(matrix, nodes.weights, matrix[:, positions].argmin(axis=1), job.k)
    partition = np.eye(job.k)[labels]
    fitted = fit_multi_medoids(matrix, nodes.weights, partition, BREADTH * gap, max_iter=1)
    most = int(np.clip(MEDOIDS_IN_ALL // job.k, *MEDOIDS_A_CLUSTER))
    return settled_solution(job.metric, nodes, fitted, positions, softness * gap, most, matrix)
