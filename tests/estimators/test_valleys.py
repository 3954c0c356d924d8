import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons

from medoidal import IMMFC, KMedoids, choose_k
from medoidal.evaluation import accuracy
from medoidal.selection.valleys import lines_between


@pytest.mark.parametrize("seed", range(5))
def test_all_lines_at_once_agree_with_each_alone(seed):
    rng, labels = np.random.default_rng(seed), np.arange(200) % 4
    points = rng.normal(size=(4, 3))[labels] + rng.normal(size=(200, 3))
    weights = rng.integers(1, 4, 200).astype(float)
    means = [np.average(points, 0, weights * (labels == cluster)) for cluster in range(4)]
    lines = lines_between(points, weights, labels)
    for pair in itertools.permutations(range(4), 2):
        own, other = (means[cluster] for cluster in pair)
        rows, masses = points[labels == pair[0]], weights[labels == pair[0]]
        length = np.linalg.norm(other - own)
        along = (rows - own) @ (other - own) / length
        assert lines.midway[pair] == masses[abs(along - length / 2) < length / 4].sum()
        assert lines.at_mean[pair] == masses[abs(along) < length / 4].sum()
        in_all = masses @ np.square(rows - own).sum(axis=1)
        assert lines.variance_shares[pair] == pytest.approx(masses @ along**2 / in_all)


@pytest.mark.parametrize("blanks", [0, 0.02])
def test_the_halves_of_a_rod_have_no_valley_and_two_blobs_have_one(blanks):
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], 300)
    noise = np.where(rng.random((600, 3)) < blanks, np.nan, rng.normal(size=(600, 3)))
    rod = lines_between(noise + np.linspace([0, 0, 0], [30, 0, 0], 600), np.ones(600), labels)
    blobs = lines_between(noise + np.outer(labels, [4, 0, 0]), np.ones(600), labels)
    assert (rod.are_halves[0, 1], rod.lack_valley[0, 1]) == (True, True)
    assert (blobs.are_halves[0, 1], blobs.lack_valley[0, 1]) == (False, False)


@pytest.mark.parametrize("weight", [1, 1_000])
@pytest.mark.parametrize(("copies", "is_valley"), [(1, False), (20, True)])
def test_a_dip_that_chance_explains_is_no_valley(copies, is_valley, weight):
    half = np.tile([0, 1, 4, 4, 5, 5, 6, 6, 9, 10], copies)
    points, labels = np.r_[-half, half][:, None] / 1.0, np.repeat([0, 1], len(half))
    lines = lines_between(points, np.full(len(points), weight), labels)
    assert lines.lack_valley[0, 1] != is_valley


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("sizes", "blanks"), [([150] * 4, 0.2), ([1_000, 100, 300, 300], 0)])
def test_close_blobs_need_no_valley_where_blanks_or_a_large_one_fill_it(sizes, blanks, seed):
    rng, truth = np.random.default_rng(seed), np.repeat(range(4), sizes)
    centres = np.array([[0, 0, 0, 0], [2, 2, 2, 2], [40, 40, 0, 0], [-40, 40, 0, 0]])
    X = centres[truth] + rng.normal(size=(len(truth), 4))
    X[rng.random(X.shape) < blanks] = np.nan
    assert choose_k(X, random_state=seed).n_clusters == 4


@pytest.mark.parametrize("draw", ["normal", "uniform"])
@pytest.mark.parametrize(
    ("rows", "width", "length"), [(1_000, 5, 3), (1_000, 20, 3), (3_000, 2, 30), (3_000, 100, 1)]
)
def test_one_cloud_of_correlated_columns_has_no_clusters(draw, rows, width, length):
    rng = np.random.default_rng(0)
    factor = getattr(rng, draw)(size=(rows, 1))
    X = length * factor / factor.std() + rng.normal(size=(rows, width))
    assert not choose_k(X, random_state=0).has_clusters


def test_a_long_cloud_of_few_rows_in_many_columns_seldom_passes_for_clusters():
    rngs = map(np.random.default_rng, range(20))
    clouds = (rng.normal(size=(200, 30)) + 4 * rng.random((200, 1)) for rng in rngs)
    assert sum(choose_k(X, random_state=0).has_clusters for X in clouds) <= 3


@pytest.mark.parametrize(("length", "blanks"), [(10, 0.03), (10, 0.1), (3, 0.25)])
def test_blanks_make_no_clusters_of_a_long_cloud(length, blanks):
    rng = np.random.default_rng(1)
    X = length * rng.normal(size=(2_000, 1)) + rng.normal(size=(2_000, 5))
    X[rng.random(X.shape) < blanks] = np.nan
    assert not choose_k(X[~np.isnan(X).all(axis=1)], random_state=0).has_clusters


@pytest.mark.parametrize(("gap", "weak"), [(0, True), (12, False)])
def test_given_k_the_slices_of_a_long_cloud_are_called_weak(gap, weak):
    rng = np.random.default_rng(0)
    factor = 3 * rng.normal(size=(1_000, 1)) + gap * (np.arange(1_000)[:, None] % 3)
    notes = KMedoids(3, random_state=0).fit(factor + rng.normal(size=(1_000, 5))).describe().notes
    assert any("is weak" in note for note in notes) == weak


@pytest.mark.parametrize("width", [2, 20, 100])
def test_groups_in_a_row_are_no_slices(width):
    rng, truth = np.random.default_rng(0), np.arange(1_500) % 3
    choice = choose_k(5 * truth[:, None] / width**0.5 + rng.normal(size=(1_500, width)))
    assert (choice.n_clusters, choice.has_clusters) == (3, True)


@pytest.mark.parametrize(("k", "seed"), [(2, 2), (2, 6), (3, 6), (3, 11), (4, 4), (4, 9)])
def test_tight_groups_are_not_cut_along_an_evenly_spread_column(k, seed):
    rng, truth = np.random.default_rng(seed), np.arange(1_500) % k
    centres = np.array([[0, 0, 0], [30, 0, 30], [0, 30, 60], [60, 60, 0]])
    table = pd.DataFrame(centres[truth] + rng.normal(size=(1_500, 3))).add_prefix("x")
    assert choose_k(table.assign(spread=rng.random(1_500)), random_state=0).n_clusters == k


@pytest.mark.parametrize("seed", [2, 11, 18])
def test_far_bricks_are_not_cut_into_halves(seed):
    rng, truth = np.random.default_rng(seed), np.arange(1_500) % 3
    bricks = rng.uniform(-1, 1, (1_500, 3)) * [5, 2, 2]
    X = np.array([[0, 0, 0], [0, 40, 0], [0, 0, 40]])[truth] + bricks
    assert choose_k(X, random_state=0).n_clusters == 3


@pytest.mark.parametrize("k", [2, "auto"])
@pytest.mark.parametrize(("rows", "noise", "seed"), [(200, 0.08, 3), (200, 0.08, 19)])
def test_blurred_moons_are_no_slices(k, rows, noise, seed):
    X, truth = make_moons(rows, noise=noise, random_state=seed)
    assert accuracy(truth, IMMFC(k, random_state=0).fit_predict(X)) > 0.98
