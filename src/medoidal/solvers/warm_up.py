"""Run as a program, this compiles the solvers that a fit reaches last, into the cache on disk."""

import numpy as np

from medoidal.solvers.fasterpam import swap_medoids
from medoidal.solvers.kernel_kmeans import kernel_kmeans
from medoidal.solvers.kmeans_plusplus import kmeans_plusplus
from medoidal.solvers.simplex import project_rows

if __name__ == "__main__":
    distances, weights, pair = 1 - np.eye(2, dtype=np.float32), np.ones(2), np.arange(2)
    swap_medoids(distances, weights, pair, 1)
    kmeans_plusplus(distances, weights, 2, np.random.default_rng(0))
    kernel_kmeans(distances, weights, pair, 2)
    project_rows(distances, 1.0)
