"""A mixture of Gaussians with full covariances, by expectation-maximisation."""

import math
from typing import NamedTuple

import numpy as np

from medoidal._base.types import Indices, Mask, Matrix, Vector
from medoidal._kernels.jit import kernel

MAX_ITER = 50
TOLERANCE = 1e-3  # in the log-likelihood of a row
NEGLIGIBLE = 1e-3  # a row with less probability is left out of a component's covariance
RIDGE = 1e-3  # of each column's variance within clusters, which keeps a flat cluster invertible
LANES = 64  # rows whose densities are computed side by side
FARTHEST = 1e30  # squared deviations, so that a wild row still has probabilities


class Mixture(NamedTuple):
    means: Matrix  # float32
    whiteners: (
        Matrix  # float32: for each component, the inverse of its covariance's Cholesky factor
    )
    log_peaks: Vector  # the log of its weight times its density at its mean, up to a constant

    def posteriors(self, points: Matrix) -> tuple[Matrix, Vector]:
        """Each row's probability in each component, and the log of its density.

        A row with missing values is judged by the columns that it has.
        """
        logs = self._logs(points)
        if len(incomplete := np.flatnonzero(np.isnan(points).any(axis=1))):
            logs[:, incomplete] = self._marginal_logs(points[incomplete])
        top = logs.max(axis=0)
        chances = np.exp(logs - top)
        totals = sum(chances[1:], chances[0])  # in one order, whatever the batch
        return (chances / totals).T, top + np.log(totals)

    def halos(self) -> Mask:
        """Which components are wider than one of twice their mass, and have that one's mean within
        a standard deviation."""
        narrowness = _log_determinants(self.whiteners.astype(np.float64))
        log_masses = self.log_peaks - narrowness
        offsets = (self.means - self.means[:, None]) @ self.whiteners.transpose(0, 2, 1)
        around = np.linalg.norm(offsets, axis=2) < 1
        lighter = log_masses[:, None] + np.log(2) < log_masses
        halos: Mask = (around & lighter & (narrowness[:, None] < narrowness)).any(axis=1)
        return halos

    def _logs(self, points: Matrix) -> Matrix:
        logs = np.empty((len(self.means), len(points)))
        work = np.zeros((points.shape[1] + 2, LANES), np.float32)
        _log_densities(np.ascontiguousarray(points), self, work, logs)
        return logs

    def _marginal_logs(self, points: Matrix) -> Matrix:
        """Each set of known columns has a mixture of its own."""
        whiteners = self.whiteners.astype(np.float64)
        factors, logs = np.linalg.inv(whiteners), np.empty((len(self.means), len(points)))
        covariances = factors @ factors.transpose(0, 2, 1)
        log_masses = self.log_peaks - _log_determinants(whiteners)
        patterns, kinds = np.unique(~np.isnan(points), axis=0, return_inverse=True)
        for kind, known in enumerate(patterns):
            rows = kinds.ravel() == kind
            own = _mixture(self.means[:, known], covariances[:, known][:, :, known], log_masses)
            logs[:, rows] = own._logs(points[rows][:, known])
        return logs


class FittedMixture(NamedTuple):
    mixture: Mixture
    log_likelihood: float  # of a row, on average
    gain: float  # in that over round clusters of one size, less the BIC's charge for the freedom
    n_iter: int


def fit_mixture(
    points: Matrix, weights: Vector, labels: Indices, k: int, floors: Vector | float = 0.0
) -> FittedMixture | None:
    """From a partition of rows with no missing values. None if a component empties or collapses.

    No component has less than ``floors`` times each column's variance within the clusters.
    """
    rows, width = points.shape
    shares, chances = weights / weights.sum(), np.eye(k)[labels]
    if not chances.any(axis=0).all():
        return None
    values = points.astype(np.float64)
    means = (chances.T * shares) @ values / (shares @ chances)[:, None]
    variances = shares @ (values - means[labels]) ** 2
    varying = np.ptp(values, axis=0) > 0
    if not variances[varying].any():
        return None
    variance = variances[varying].mean()
    round_whiteners = np.tile(np.eye(width, dtype=np.float32), (k, 1, 1)) / math.sqrt(variance)
    log_peaks = np.log(shares @ chances) - width / 2 * math.log(variance)
    baseline = (
        shares @ Mixture(means.astype(np.float32), round_whiteners, log_peaks).posteriors(points)[1]
    )
    ridge = np.maximum(floors, RIDGE) * np.where(variances > 0, variances, variance)
    ridge[~varying] = variance  # as it is in the round clusters
    before = -np.inf
    for n_iter in range(1, MAX_ITER + 1):  # noqa: B007
        if not (chances > NEGLIGIBLE).any(axis=0).all():
            return None
        try:
            mixture = _maximise(values, shares, chances, ridge)
        except np.linalg.LinAlgError:  # one row of nearly all the weight leaves no ridge
            return None
        chances, logs = mixture.posteriors(points)
        before, rise = shares @ logs, shares @ logs - before
        if rise < TOLERANCE:
            break
    charge = k * varying.sum() * (varying.sum() + 1) / 2 * math.log(rows) / (2 * rows)
    return FittedMixture(mixture, before, before - baseline - charge, n_iter)


def log_likelihood_of(values: Matrix, labels: Indices) -> float:
    """A row's on average, with a Gaussian fitted to each cluster of standardised columns."""
    chances = np.equal.outer(labels, np.unique(labels)).astype(np.float64)
    shares, ridge = np.full(len(values), 1 / len(values)), np.full(values.shape[1], RIDGE)
    mixture = _maximise(values, shares, chances, ridge)
    return float(mixture.posteriors(values.astype(np.float32))[1].mean())


def _maximise(values: Matrix, shares: Vector, chances: Matrix, ridge: Vector) -> Mixture:
    means, covariances, masses = [], [], []
    for own in chances.T:
        members = np.flatnonzero(own > NEGLIGIBLE)
        parts, rows = own[members] * shares[members], values[members]
        masses.append(parts.sum())
        means.append(parts @ rows / masses[-1])
        deviations = (rows - means[-1]) * np.sqrt(parts / masses[-1])[:, None]
        covariances.append(deviations.T @ deviations + np.diag(ridge))
    return _mixture(np.array(means), np.array(covariances), np.log(masses))


def _mixture(means: Matrix, covariances: Matrix, log_masses: Vector) -> Mixture:
    whiteners = np.tril(np.linalg.inv(np.linalg.cholesky(covariances)))
    log_peaks = log_masses + _log_determinants(whiteners)
    return Mixture(np.ascontiguousarray(means, np.float32), whiteners.astype(np.float32), log_peaks)


def _log_determinants(triangles: Matrix) -> Vector:
    logs: Vector = np.log(triangles.diagonal(axis1=1, axis2=2)).sum(axis=1)
    return logs


@kernel
def _log_densities(points: Matrix, mixture: Mixture, work: Matrix, logs: Matrix) -> None:
    """Every row takes the same steps in a lane of its own, so its batch does not matter."""
    width = points.shape[1]
    along, squares = work[width], work[width + 1]
    for first in range(0, len(points), LANES):
        rows = min(LANES, len(points) - first)
        for component in range(len(logs)):
            for lane in range(rows):
                for column in range(width):
                    mean = mixture.means[component, column]
                    work[column, lane] = points[first + lane, column] - mean
            squares[:] = 0
            for axis in range(width):
                along[:] = 0
                for column in range(axis + 1):
                    factor, steps = mixture.whiteners[component, axis, column], work[column]
                    for lane in range(LANES):
                        along[lane] += factor * steps[lane]
                for lane in range(LANES):
                    squares[lane] += along[lane] * along[lane]
            for lane in range(rows):
                square = squares[lane] if squares[lane] < FARTHEST else FARTHEST
                logs[component, first + lane] = mixture.log_peaks[component] - square / 2
