"""Whether two clusters are only pieces of one: the rows along the line through their means."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from medoidal._base.types import Indices, Mask, Matrix, Vector
from medoidal.selection import constants
from medoidal.solvers.prim import spanning_tree


class LinesBetweenMeans(NamedTuple):
    """For each cluster and each other one, its own rows along the line through their means."""

    midway: Matrix  # their weight around the midpoint, in a stretch half as long as the line
    at_mean: Matrix  # and in an equal stretch around their own mean
    variance_shares: Matrix  # how much of its variance lies along the line
    squares: Matrix  # of the lines' lengths
    row_weight: float  # on average

    @property
    def are_slices(self) -> bool:
        """Whether the rows between neighbouring clusters are, in all, nearly as dense as theirs."""
        parents = spanning_tree(len(self.squares), self.squares.__getitem__)[0]
        pairs = parents, np.arange(1, len(self.squares))
        valleys, peaks = self.midway + self.midway.T, (self.at_mean + self.at_mean.T) / 2
        return bool(valleys[pairs].sum() * np.exp(constants.LEAST_EVIDENCE) > peaks[pairs].sum())

    @property
    def lack_valley(self) -> Mask:
        """The pairs whose rows are nearly as dense midway as at the denser mean."""
        return self._shallower_than(constants.LEAST_EVIDENCE)

    @property
    def lack_clear_valley(self) -> Mask:
        """Also those whose valley chance might give, among many pairs."""
        return self._shallower_than(constants.LEAST_EVIDENCE, errors=constants.DECISIVE)

    @property
    def are_halves(self) -> Mask:
        """The pairs that lack a valley, which must be deeper the longer both are along the line."""
        lengthwise = 2 * np.minimum(self.variance_shares, self.variance_shares.T)
        return self._shallower_than(constants.LEAST_EVIDENCE * lengthwise.clip(max=1))

    def _shallower_than(self, log_depths: Matrix | float, errors: float = 1) -> Mask:
        valleys, peaks = self.midway + self.midway.T, np.maximum(self.at_mean, self.at_mean.T)
        standard_errors = np.sqrt((peaks + valleys) * self.row_weight)
        by_chance = peaks - valleys < errors * standard_errors
        flat: Mask = np.triu(by_chance | (valleys * np.exp(log_depths) > peaks), 1)
        return flat


def lines_between(points: Matrix, weights: Vector, labels: Indices) -> LinesBetweenMeans:
    """A missing value stands at its cluster's mean."""
    rows, labels = np.arange(len(labels)), np.unique(labels, return_inverse=True)[1]
    members = sparse.csr_array((weights.astype(np.float64), (labels, rows)))
    with np.errstate(all="ignore"):
        means = np.nan_to_num(members @ np.nan_to_num(points) / (members @ ~np.isnan(points)))
        squares = np.array([np.square(means - mean).sum(axis=1) for mean in means])
        deviations = np.nan_to_num(points - means[labels])
        products = deviations @ means.T
        # How far each row lies from its own mean towards each other one, as a share of the way.
        ways = (products - products[rows, labels, None]) / squares[labels]
        along, in_all = members @ ways**2 * squares, members @ np.square(deviations).sum(axis=1)
        midway, at_mean = (members @ (abs(ways - centre) < 1 / 4) for centre in (1 / 2, 0))
        return LinesBetweenMeans(midway, at_mean, along / in_all[:, None], squares, weights.mean())
