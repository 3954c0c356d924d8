from itertools import product

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

from medoidal.solvers.gaussian_mixture import fit_mixture


def sheared(rows=600, width=3):
    rng, truth = np.random.default_rng(0), np.arange(rows) % 3
    shears, centres = rng.normal(size=(3, width, width)), 4 * rng.normal(size=(3, width))
    X = centres[truth] + np.einsum("ij,ijk->ik", rng.normal(size=(rows, width)), shears[truth])
    return X.astype(np.float32), truth


def test_it_agrees_with_scikit_learn():
    X, truth = sheared()
    fitted = fit_mixture(X, np.ones(len(X)), truth, 3)
    peer = GaussianMixture(3, means_init=fitted.mixture.means, random_state=0).fit(X.astype(float))
    assert abs(fitted.mixture.posteriors(X)[0] - peer.predict_proba(X)).mean() < 0.02
    assert fitted.log_likelihood - 1.5 * np.log(2 * np.pi) == pytest.approx(peer.score(X), abs=0.05)
    assert fitted.gain > 0.9  # after the BIC has taken 0.1


def test_round_clusters_of_one_size_gain_nothing():
    truth = np.arange(600) % 3
    X = (9 * np.eye(3)[truth] + np.random.default_rng(0).normal(size=(600, 3))).astype(np.float32)
    assert fit_mixture(X, np.ones(600), truth, 3).gain < 0


def test_a_row_with_missing_values_is_judged_by_the_columns_that_it_has():
    X, truth = sheared()
    mixture, rows = fit_mixture(X, np.ones(len(X)), truth, 3).mixture, X[:8].copy()
    rows[np.array(list(product([False, True], repeat=3)))] = np.nan
    covariances = np.linalg.inv(mixture.whiteners.transpose(0, 2, 1) @ mixture.whiteners)
    masses = np.exp(mixture.log_peaks) / np.linalg.det(mixture.whiteners)
    found = mixture.posteriors(rows)[0]
    np.testing.assert_allclose(found[-1], masses / masses.sum(), atol=1e-5)
    for row, chances in zip(rows[:-1], found, strict=False):
        known = row == row
        plain = masses * [
            multivariate_normal.pdf(row[known], mean[known], covariance[known][:, known])
            for mean, covariance in zip(mixture.means, covariances, strict=True)
        ]
        np.testing.assert_allclose(chances, plain / plain.sum(), atol=1e-4)


def test_a_row_has_the_same_probabilities_in_any_batch_however_wild_or_incomplete():
    X, truth = sheared()
    mixture = fit_mixture(X, np.ones(len(X)), truth, 3).mixture
    X[70, 0], X[71] = np.nan, 1e30
    together = mixture.posteriors(X)[0]
    np.testing.assert_allclose(together.sum(axis=1), 1)
    for row in (0, 70, 71, 599):
        np.testing.assert_array_equal(mixture.posteriors(X[row : row + 1])[0][0], together[row])


def test_no_component_is_narrower_than_its_floor():
    X, truth = sheared(width=2)
    X[truth == 0, 1] = 0
    within = np.mean([X[truth == cluster, 1].var() for cluster in range(3)])
    whitener = fit_mixture(X, np.ones(600), truth, 3, np.array([0, 0.25])).mixture.whiteners[0]
    assert np.linalg.inv(whitener.T @ whitener)[1, 1] >= 0.25 * within * (1 - 1e-3)
