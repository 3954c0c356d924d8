import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from medoidal import choose_k
from medoidal.selection.valleys import has_valleys, stretch_counts


@pytest.mark.parametrize("seed", range(5))
def test_counts_from_distances_agree_with_those_from_coordinates(seed):
    rng, labels = np.random.default_rng(seed), np.arange(200) % 4
    points = rng.normal(size=(4, 3))[labels] + rng.normal(size=(200, 3))
    weights = rng.integers(1, 4, 200).astype(float)
    means = [np.average(points, 0, weights * (labels == cluster)) for cluster in range(4)]
    midway, at_mean = stretch_counts(cdist(points, points), weights, labels)
    for own, other in itertools.permutations(range(4), 2):
        axis, counts = means[own] - means[other], weights / weights.mean() * (labels == own)
        along = (points - means[other]) @ axis / (axis @ axis)
        assert midway[own, other] == pytest.approx(counts[abs(along - 0.5) < 0.25].sum())
        assert at_mean[own, other] == pytest.approx(counts[abs(along - 1) < 0.25].sum())


def test_two_groups_have_a_valley_and_the_halves_of_an_even_spread_have_none():
    def parted(values, depth=0.0):
        lengths = abs(values[:, None] - values)
        return has_valleys(lengths, np.ones(len(values)), (values > 0).astype(int), depth)

    groups = np.random.default_rng(0).normal(np.repeat([-2, 2], 300))
    assert parted(groups)
    assert not parted(groups, depth=2.0)
    assert not parted(np.linspace(-1, 1, 600))


@pytest.mark.parametrize(("k", "seed"), [(2, 2), (2, 6), (3, 6), (3, 11), (4, 4), (4, 9)])
def test_tight_groups_are_not_cut_along_an_evenly_spread_column(k, seed):
    rng, truth = np.random.default_rng(seed), np.arange(1_500) % k
    centres = np.array([[0, 0, 0], [30, 0, 30], [0, 30, 60], [60, 60, 0]])
    table = pd.DataFrame(centres[truth] + rng.normal(size=(1_500, 3))).add_prefix("x")
    assert choose_k(table.assign(spread=rng.random(1_500)), random_state=0).n_clusters == k


@pytest.mark.parametrize("seed", [7, 21, 23])
def test_the_largest_group_is_not_cut_along_a_category_of_noise(seed):
    rng, shares = np.random.default_rng(seed), 0.6 ** np.arange(5)
    truth = rng.choice(5, 1_500, p=shares / shares.sum())
    table = pd.DataFrame(8 * rng.normal(size=(5, 3))[truth] + rng.normal(size=(1_500, 3)))
    table = table.add_prefix("x").assign(kind=rng.choice(list("abc"), 1_500))
    assert choose_k(table, random_state=0).n_clusters == 5
