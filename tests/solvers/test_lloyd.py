from functools import partial

import numpy as np
import pytest

from medoidal._kernels import pairwise
from medoidal.solvers.lloyd import _relabel, lloyd


def plain_means(points, weights, means, n_iter, nearest):
    for _ in range(n_iter):
        labels = nearest(points, means)[0]
        means = means.copy()
        for cluster in np.unique(labels):
            own = labels == cluster
            means[cluster] += np.average(
                np.nan_to_num(points[own] - means[cluster]), 0, weights[own]
            )
    return means


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("missing", [0, 0.002])
def test_skipping_the_means_that_stay_changes_nothing(seed, missing):
    rng, pairs = np.random.default_rng(seed), []
    centres = 12 * rng.normal(size=(40, 3))
    points = (centres[np.arange(800) % 40] + rng.normal(size=(800, 3))).astype(np.float32)
    start, weights = points[rng.choice(800, 40, replace=False)], rng.uniform(1, 3, 800)
    points[rng.random(points.shape) < missing] = np.nan
    nearest = partial(pairwise.nearest, terms=pairwise.plain_terms(3))

    def counted(rows, means):
        pairs.append(len(rows) * len(means))
        return nearest(rows, means)

    fit = lloyd(points, weights, start, counted)
    assert sum(pairs) < (fit.n_iter + 1) * 800 * 40
    expected = plain_means(points, weights, start, fit.n_iter, nearest)
    assert fit.means == pytest.approx(expected, abs=1e-4)
    np.testing.assert_array_equal((fit.labels, fit.distances), nearest(points, fit.means))


def test_a_row_between_a_mean_that_stays_and_one_that_moves_goes_to_the_first():
    points, means = np.float32([[0], [4]]), np.float32([[-1], [1], [3], [5], [50], [60]])
    nearest = partial(pairwise.nearest, terms=pairwise.plain_terms(1))
    moved = np.isin(np.arange(6), [0, 3])
    labels, _ = _relabel(points, means, moved, np.array([1, 2]), np.float32([1, 1]), nearest)
    assert labels.tolist() == [0, 2]
