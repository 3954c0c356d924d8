"""Whether rows thin out between clusters, as they do not between the halves of an even spread."""

import numpy as np
from scipy import sparse

from medoidal._base.types import Indices, Matrix, Vector


def has_valleys(lengths: Matrix, weights: Vector, labels: Indices, depth: float = 0.0) -> bool:
    """Whether every two clusters have fewer rows midway between their means than at those, by a
    log ratio of over ``depth``. ``lengths`` is the symmetric matrix of the rows' distances."""
    midway, at_mean = stretch_counts(lengths, weights, labels)
    pairs = np.triu_indices(len(midway), 1)
    valleys, peaks = (midway + midway.T)[pairs], np.sqrt(at_mean * at_mean.T)[pairs]
    # The root of a count has a steady error, and chance makes up 1 about one time in twenty.
    beyond_chance = np.sqrt(valleys) + 1 < np.sqrt(peaks)
    return bool((beyond_chance & (valleys * np.exp(depth) < peaks)).all())


def stretch_counts(lengths: Matrix, weights: Vector, labels: Indices) -> tuple[Matrix, Matrix]:
    """For each cluster and another, its rows in two equal stretches of the line through their
    means: the one around the midpoint, and the one around its own mean."""
    rows, labels = np.arange(len(labels)), np.unique(labels, return_inverse=True)[1]
    members = sparse.csr_array((weights / weights.mean(), (labels, rows)))
    average = (members / members.sum(axis=1)[:, None]).astype(np.float32)
    # The squared distance to a mean is the mean of those to its rows, less their variance.
    to_rows = (average @ np.square(lengths)).T
    to_means = to_rows - np.diag(average @ to_rows) / 2
    leads = to_means - to_means[rows, labels, None]
    with np.errstate(all="ignore"):
        places = np.rint(leads / (average @ leads)[labels])  # 0 at the midpoint, 1 at the mean
    return members @ (places == 0), members @ (places == 1)
