"""Ward's merging under the energy distance (Székely and Rizzo, 2005), from a fine partition."""

import numpy as np
from scipy import sparse

from medoidal._base.types import Indices, Matrix, Vector
from medoidal.solvers.kernel_kmeans import Partition


def merge_pieces(pieces: Partition, masses: Vector, k: int) -> Partition:
    """Join the two that add least to the cost, until at most k are left. No piece is empty."""
    sizes, everyone = pieces.sizes.copy(), np.arange(len(pieces.sizes))
    between = np.array([np.bincount(pieces.labels, masses * sums) for sums in pieces.sums])
    owners, costs = everyone.copy(), _merging_costs(between, sizes, everyone)
    partners = costs.argmin(axis=1)
    for _ in range(len(sizes) - k):
        kept = costs[everyone, partners].argmin()
        gone = partners[kept]
        between[kept] += between[gone]
        between[:, kept] += between[:, gone]
        sizes[kept] += sizes[gone]
        owners[owners == gone] = kept
        anew = _merging_costs(between, sizes, everyone[kept : kept + 1])[0]
        costs[kept] = costs[:, kept] = np.where(owners == everyone, anew, np.inf)
        costs[gone] = costs[:, gone] = np.inf
        stale = ((partners == kept) | (partners == gone)) & (owners == everyone)
        partners[stale] = costs[stale].argmin(axis=1)
    left, clusters = np.unique(owners, return_inverse=True)
    sums = sparse.csr_array((np.ones(len(owners)), (clusters, everyone))) @ pieces.sums
    return Partition(clusters[pieces.labels], sums, sizes[left], between[left, left], 0)


def _merging_costs(between: Matrix, sizes: Vector, some: Indices) -> Matrix:
    """``between`` has the weighted sum of the distances from each piece's rows to each other's."""
    within = between.diagonal()
    together = (within[some, None] + 2 * between[some] + within) / (sizes[some, None] + sizes)
    costs: Matrix = together - (within / sizes)[some, None] - within / sizes
    costs[np.arange(len(some)), some] = np.inf
    return costs
