"""Gaussian mixtures on a sample: the likeliest at one k, its evidence, and the k that fits best."""

import math
from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from medoidal._base.types import Indices, Matrix, Vector
from medoidal.model.projection import Projection
from medoidal.selection import constants
from medoidal.selection.dependence import tied_shares
from medoidal.selection.graph_sample import GraphSample
from medoidal.selection.hierarchy import SEED, Hierarchy, build_hierarchy
from medoidal.selection.round_clusters import RoundClusters
from medoidal.solvers.gaussian_mixture import RIDGE, FittedMixture, Mixture, fit_mixture
from medoidal.solvers.lloyd import kmeans

POSTERIOR_COLUMNS = 32  # a component's probability costs as much as this many more columns
PLAIN = Projection("euclidean", np.zeros((1, 1), np.float32), 1.0)  # measures any coordinates


def likeliest_mixture(
    sample: GraphSample, k: int, starts: list[Indices], most_rows: int
) -> FittedMixture | None:
    """From these labels of the vertices, the compact ones first. None where no mixture suits the
    rows, or is cheap."""
    # A covariance would undo the columns' weights.
    if not sample.metric.euclidean or sample.projection or sample.metric.has_weights:
        return None
    hierarchy, (some, points, masses) = sample.hierarchy, first_vertices(sample, most_rows)
    terms = k * (points.shape[1] + POSTERIOR_COLUMNS) ** 2
    long_tail = (hierarchy.remote & ~hierarchy.stranded).any()  # which no Gaussian has
    if terms > constants.MIXTURE_TERMS or long_tail or np.isnan(points).any():
        return None
    # Planes can part twice as many rows as columns in almost any way, so noise would pass.
    if len(points) <= 2 * k * points.shape[1]:
        return None
    starts = [labels[some] for labels in starts]
    # Tied rows, such as all who spent nothing, would draw a component of no width and boundless
    # likelihood. So a tie that nothing else explains is about as wide as its share of the rows.
    floors = 2 * tied_shares(points[: constants.ROWS // 2], starts[0][: constants.ROWS // 2]) ** 2
    # A few long clusters side by side are round once whitened, unless many columns hide them.
    if 1 < k <= constants.MOST_PARTS and points.shape[1] <= POSTERIOR_COLUMNS:
        whitened = whiten(points, masses, np.zeros(len(points), np.int64))
        starts.append(kmeans(whitened, masses, k, [SEED, 0]).labels)
    fits = sample.workers.each(lambda start: fit_mixture(points, masses, start, k, floors), starts)
    return max(filter(None, fits), key=lambda fit: fit.log_likelihood, default=None)


def count_gaussians(sample: GraphSample, rounds: RoundClusters, most: int) -> Mixture | None:
    """The mixture that one more component does not improve, if it has up to ``most``."""
    mixtures = list(improving_mixtures(sample, rounds, range(1, most + 2)))
    return mixtures[-1] if 0 < len(mixtures) <= most else None


def models_a_tail(
    sample: GraphSample, fitted: FittedMixture, own: Indices, compact: Indices
) -> bool:
    """Gaussians have no long tails, so a mixture may spend a component on a halo around others.
    That takes a cluster's place if the compact clusters and the halo together fit better."""
    in_halo, k = fitted.mixture.halos()[own], len(fitted.mixture.means)
    if not in_halo.any():
        return False
    more = likeliest_mixture(sample, k + 1, [np.where(in_halo, k, compact)], 2 * constants.ROWS)
    return more is not None and _hannan_quinn(more, sample) > _hannan_quinn(fitted, sample)


def whitened_evidence(sample: GraphSample, mixture: Mixture) -> float:
    whitened, labels = whitened_clusters(sample, mixture)
    return whitened.score(labels)


def improving_mixtures(sample: GraphSample, rounds: RoundClusters, ks: range) -> Iterator[Mixture]:
    """The likeliest mixture at each k, until one is no better than the last."""
    best = -math.inf
    for k in takewhile(rounds.scores.__contains__, ks):
        starts = [rounds.vertex_labels(k), sample.hierarchy.level(k)]
        fitted = likeliest_mixture(sample, k, starts, constants.ROWS // 2)
        if fitted is None or _hannan_quinn(fitted, sample) < best:
            return
        best = _hannan_quinn(fitted, sample)
        yield fitted.mixture


def whitened_clusters(sample: GraphSample, mixture: Mixture) -> tuple[Hierarchy, Indices]:
    """Some vertices, on axes along which its clusters are round on average, and their labels."""
    _, points, masses = first_vertices(sample, constants.ROWS // 2)
    labels = mixture.posteriors(points)[0].argmax(axis=1)
    whitened = build_hierarchy(PLAIN, whiten(points, masses, labels), masses, sample.workers)
    return whitened, labels[whitened.positions]


def _hannan_quinn(fitted: FittedMixture, sample: GraphSample) -> float:
    """The log-likelihood less a charge for each parameter. The BIC's misses groups in few rows."""
    (k, width), rows = fitted.mixture.means.shape, min(len(sample.hierarchy), constants.ROWS // 2)
    parameters: int = k * (width + 1) * (width + 2) // 2
    return fitted.log_likelihood - parameters * math.log(math.log(rows + 1)) / rows


def first_vertices(sample: GraphSample, most: int) -> tuple[Indices, Matrix, Vector]:
    some = sample.hierarchy.shuffled[:most]
    return some, sample.hierarchy.index.points[some], sample.hierarchy.masses[some]


def whiten(points: Matrix, masses: Vector, labels: Indices) -> Matrix:
    """On axes along which the variance within these clusters is 1."""
    members = np.equal.outer(np.unique(labels), labels) * masses
    means = members @ points / members.sum(axis=1, keepdims=True)
    deviations = (points - means[members.argmax(axis=0)]) * np.sqrt(masses / masses.sum())[:, None]
    scales = np.linalg.norm(deviations, axis=0)
    scales[scales == 0] = 1
    variances, axes = np.linalg.eigh((deviations / scales).T @ (deviations / scales))
    whitened = (points - means[0]) / scales @ axes / np.sqrt(variances + RIDGE)
    return np.ascontiguousarray(whitened, np.float32)
