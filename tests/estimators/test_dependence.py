"""Which of two partitions explains how the columns go together."""

import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from medoidal.selection.dependence import _total_correlation, explains_less, tied_shares


def test_the_total_correlation_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=500)
    bins = labels[:, None] * 3 + rng.integers(8, size=(500, 4))
    told = sum(mutual_info_score(labels, column) for column in bins.T)
    assert _total_correlation(bins, labels) == pytest.approx(
        told - mutual_info_score(labels, labels)
    )


def test_the_tail_of_one_column_explains_less_than_groups_do():
    rng = np.random.default_rng(0)
    truth, spent = rng.integers(2, size=1_000), rng.lognormal(size=1_000)
    points = np.column_stack([rng.normal(size=(1_000, 3)) + 2 * truth[:, None], spent])
    assert explains_less(points, (spent > 2) * 1, truth)
    assert not explains_less(points, truth, (spent > 2) * 1)


@pytest.mark.parametrize("turn", [np.eye(2), np.array([[1, 1], [-1, 1]])])
def test_bars_that_cross_explain_no_less_than_two_halves(turn):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=900)
    points = rng.normal(size=(900, 2)) * np.array([[5, 0.2], [0.2, 5]])[truth] @ turn
    assert not explains_less(points, truth, (points[:, 0] > 0) * 1)


def test_bars_side_by_side_explain_no_less_than_slices_of_their_length():
    rng = np.random.default_rng(0)
    truth, points = rng.integers(3, size=1_500), rng.normal(size=(1_500, 3))
    points[:, 1] += 3.2 * truth
    assert not explains_less(points, truth, np.digitize(points[:, 0], [-0.5, 0.5]))


def test_only_ties_that_nothing_explains_count():
    rng = np.random.default_rng(0)
    labels, together, alone = rng.integers(2, size=(3, 1_000))
    kept = np.column_stack([np.ones(1_000), alone, labels, together, together])
    shares = tied_shares(rng.normal(size=(1_000, 5)) * kept, labels)
    np.testing.assert_allclose(shares, [0, 0.5, 0, 0, 0], atol=0.07)
