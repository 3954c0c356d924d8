import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import chi2_contingency
from sklearn.datasets import make_blobs, make_moons
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from medoidal import IMMFC, load
from medoidal._base.types import Block
from medoidal.evaluation import accuracy
from medoidal.selection.independence import Relations


def groups(seed=0, gap=8, rows=1_000):
    """Two of the four are ``gap`` apart, where one mismatch of regions is about 25."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(4, size=rows)
    X = np.array([[0, 0], [gap, 0], [60, 0], [0, 60]])[truth] + rng.normal(size=(rows, 2))
    return pd.DataFrame(X, columns=["a", "b"]).assign(region=rng.choice(list("NESW"), rows)), truth


@pytest.mark.parametrize("k", ["auto", 4])
@pytest.mark.parametrize(("seed", "rows"), [(0, 400), (1, 1_000), (2, 30_000)])
def test_an_unrelated_category_does_not_merge_close_groups(k, seed, rows):
    table, truth = groups(seed, rows=rows)
    model = IMMFC(k, random_state=0).fit(table)
    assert accuracy(truth, model.labels_) > 0.999
    assert model.metric_weights_.tolist() == [1, 1, 0]
    assert model.algorithm_.endswith("with no weight on region")


def test_an_unrelated_category_does_not_hide_a_thousand_close_clusters():
    rng, truth = np.random.default_rng(0), np.arange(50_000) % 1_000
    table = pd.DataFrame(12 * np.c_[divmod(truth, 40)] + rng.normal(size=(50_000, 2)))
    table = table.add_prefix("x").assign(region=rng.choice(list("NES"), 50_000))
    assert IMMFC(random_state=0).fit(table).n_clusters_ == 1_000


@pytest.mark.parametrize("k", ["auto", 4])
def test_later_steps_keep_those_groups(k, tmp_path):
    (table, _), (later, truth) = groups(0), groups(1)
    IMMFC(k, random_state=0).fit(table).save(tmp_path / "model")
    model = load(tmp_path / "model")
    labels = model.predict(later)
    assert accuracy(truth, labels) == 1
    assert accuracy(truth, model.with_clusters(4).predict(later)) == 1
    assert_array_equal(IMMFC().fit(later, like=model).labels_, labels)
    assert_array_equal(model.partial_fit(later).labels_, labels)


def test_neither_a_finer_k_nor_an_odd_batch_brings_the_category_back():
    (table, truth), (later, groups_later) = groups(0), groups(1)
    model = IMMFC(random_state=0).fit(table)
    assert model.with_clusters(5).metric_weights_.tolist() == [1, 1, 0]
    model.partial_fit(later[groups_later == 2][:30].assign(region="new"))
    assert accuracy(truth, model.predict(table)) > 0.999
    assert accuracy(truth, model.with_clusters("auto").predict(table)) > 0.999


def test_nor_does_an_update_that_chooses_k_anew():
    (table, truth), (later, groups_later) = groups(0), groups(1)
    model = IMMFC(4, random_state=0).fit(table).set_params(n_clusters="auto")
    model.partial_fit(later[groups_later == 2][:30].assign(region="new"))
    assert model.metric_weights_.tolist() == [1, 1, 0]
    assert accuracy(truth, model.predict(table)) > 0.999


@pytest.mark.parametrize("seed", range(3))
def test_a_tiny_far_group_needs_no_evidence(seed):
    table, truth = groups(seed, rows=10_000)
    far = np.random.default_rng(seed).normal([400, 0], size=(20, 2))
    table.loc[:19, ["a", "b"]], truth[:20] = far, 4
    assert accuracy(truth, IMMFC(5, random_state=0).fit_predict(table)) > 0.999


@pytest.mark.parametrize(
    ("k", "gap", "options"),
    [("auto", 30, {}), (4, 30, {}), (4, 8, {"metric": "mixed"}), (4, 8, {"metric": "gower"})],
)
def test_every_column_counts_where_none_misleads_or_the_distance_was_named(k, gap, options):
    model = IMMFC(k, random_state=0, **options).fit(groups(gap=gap)[0])
    assert not hasattr(model, "metric_weights_")


def test_a_k_that_only_the_category_can_fill_uses_it():
    table, truth = groups(gap=30)
    is_north = table.region.isin(["N", "E"])
    model = IMMFC(8, random_state=0).fit(table.assign(region=np.where(is_north, "N", "S")))
    assert accuracy(2 * truth + is_north, model.labels_) == 1


@pytest.mark.parametrize("k", ["auto", 4])
@pytest.mark.parametrize("seed", range(3))
def test_a_category_that_only_echoes_the_groups_does_not_merge_them(k, seed):
    (table, truth), rng = groups(seed), np.random.default_rng(seed + 9)
    usual = np.array(list("NNEW"))[truth]
    table["region"] = np.where(rng.random(1_000) < 0.6, usual, table.region)
    model = IMMFC(k, random_state=0).fit(table)
    assert accuracy(truth, model.labels_) > 0.999
    assert model.metric_weights_.tolist() == [1, 1, 0]


def test_categories_that_agree_with_each_other_keep_their_groups():
    rng, truth = np.random.default_rng(0), np.arange(1_200) % 4
    table = pd.DataFrame(30 * (truth[:, None] % 2) + rng.normal(size=(1_200, 2))).add_prefix("x")
    for name in "pqr":
        table[name] = np.where((truth < 2) == (rng.random(1_200) < 0.98), "tea", "coffee")
    assert accuracy(truth, IMMFC(random_state=0).fit_predict(table)) > 0.98


def moons_beside_noise(seed):
    X, truth = make_moons(300, noise=0.05, random_state=seed)
    noise = np.random.default_rng(seed).random(300)
    return pd.DataFrame(X, columns=["a", "b"]).assign(noise=noise), truth


@pytest.mark.parametrize("k", ["auto", 2])
@pytest.mark.parametrize("seed", range(4))
def test_an_unrelated_number_does_not_hide_curves(k, seed):
    table, truth = moons_beside_noise(seed)
    assert accuracy(truth, IMMFC(k, random_state=0).fit_predict(table)) == 1


@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler])
@pytest.mark.parametrize("k", ["auto", 2])
@pytest.mark.parametrize("seed", range(4))
def test_nor_does_one_out_of_a_scaler(scaler, k, seed):
    table, truth = moons_beside_noise(seed)
    X = scaler().fit_transform(table)
    assert accuracy(truth, IMMFC(k, random_state=0).fit_predict(X)) == 1


@pytest.mark.parametrize("seed", [1, 29, 33, 38, 57])
def test_a_group_that_noise_makes_long_is_not_cut_at_a_chance_gap(seed):
    rng, truth = np.random.default_rng(seed), np.arange(300) % 3
    centres = np.array([[0, 0], [25, 0], [0, 25]])
    table = pd.DataFrame(centres[truth] + rng.normal(size=(300, 2)), columns=["a", "b"])
    labels = IMMFC(random_state=0).fit_predict(table.assign(noise=1_000 * rng.random(300)))
    assert accuracy(truth, labels) == 1


@pytest.mark.parametrize("seed", [0, 25, 42])
def test_a_column_that_sets_a_small_group_apart_is_kept(seed):
    X, truth = make_blobs(400, centers=[[0, 0], [10, 0], [20, 0]], random_state=seed)
    small = np.random.default_rng(seed).normal([10, 4.5], 0.4, (15, 2))
    labels = IMMFC(4, random_state=seed).fit_predict(StandardScaler().fit_transform([*X, *small]))
    assert accuracy(np.r_[truth, [3] * 15], labels) == 1


@pytest.mark.parametrize("k", ["auto", 8])
def test_noise_does_not_hide_the_groups_of_a_single_other_column(k):
    rng, truth = np.random.default_rng(0), np.arange(600) % 8
    table = pd.DataFrame({"a": 12 * truth + rng.normal(size=600), "noise": rng.random(600)})
    assert accuracy(truth, IMMFC(k, random_state=0).fit_predict(table)) == 1


def test_a_few_wrong_clusters_in_a_thousand_do_not_bring_the_noise_back():
    X, truth = make_blobs(
        50_000, 3, centers=1_000, center_box=(-100, 100), cluster_std=0.5, random_state=0
    )
    X = StandardScaler().fit_transform(np.c_[X, np.random.default_rng(0).random(50_000)])
    assert accuracy(truth, IMMFC(1_000, random_state=0).fit_predict(X)) > 0.98


def test_a_given_k_is_not_spent_on_the_tails_of_gaussian_noise():
    X, truth = make_blobs(9_000, 3, centers=300, center_box=(-150, 150), random_state=0)
    X = StandardScaler().fit_transform(np.c_[X, np.random.default_rng(0).normal(size=9_000)])
    assert accuracy(truth, IMMFC(300, random_state=0).fit_predict(X)) > 0.98


def test_numbers_of_unequal_spreads_that_were_not_scaled_all_count():
    table = moons_beside_noise(0)[0]
    wide = table.assign(noise=3 * table.noise)
    assert not hasattr(IMMFC(2, scale=False).fit(wide), "metric_weights_")
    assert not hasattr(IMMFC(2).fit(wide.to_numpy()), "metric_weights_")


@pytest.mark.parametrize("share", [0.5, 0.02])
def test_an_unrelated_number_that_has_groups_of_its_own_keeps_them(share):
    (table, truth), rng = groups(gap=30, rows=2_000), np.random.default_rng(1)
    is_high = rng.random(2_000) < share
    table = table[["a", "b"]].assign(c=50 * is_high + rng.normal(size=2_000))
    labels = IMMFC(random_state=0).fit_predict(table)
    assert not set(labels[is_high]) & set(labels[~is_high])
    assert accuracy(truth[~is_high], labels[~is_high]) == 1


def test_a_scaled_array_goes_without_the_same_columns():
    table = moons_beside_noise(0)[0]
    model = IMMFC(scale=True, random_state=0).fit(table.to_numpy())
    assert_array_equal(model.labels_, IMMFC(scale=True, random_state=0).fit_predict(table))
    assert model.algorithm_.endswith("with no weight on 2")
    assert model.partial_fit(table.to_numpy()[:50]).metric_weights_.tolist() == [1, 1, 0]


def two_groups(seed):
    rng, truth = np.random.default_rng(seed), np.arange(1_000) % 2
    table = pd.DataFrame(8 * truth[:, None] + rng.normal(size=(1_000, 2)), columns=["a", "b"])
    return table, truth, rng


@pytest.mark.parametrize("seed", range(3))
def test_a_fee_that_only_some_rows_pay_keeps_its_groups(seed):
    table, truth, rng = two_groups(seed)
    pays = rng.random(1_000) < 0.5
    labels = IMMFC(random_state=0).fit_predict(table.assign(fee=pays * rng.normal(100, 5, 1_000)))
    assert accuracy(2 * truth + pays, labels) == 1


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", ["humps", "plans"])
def test_no_number_or_related_category_is_dropped_at_the_cost_of_clusters(kind, seed):
    table, truth, rng = two_groups(seed)
    half = rng.integers(2, size=1_000)
    humps, plans = 3.5 * half + rng.normal(size=1_000), np.array(list("AABC"))[2 * truth + half]
    table["c"] = humps if kind == "humps" else plans
    named = IMMFC(metric="mixed", random_state=0).fit(table)
    assert IMMFC(random_state=0).fit(table).n_clusters_ >= named.n_clusters_


def test_a_number_stays_where_many_rows_have_no_other():
    table = moons_beside_noise(0)[0]
    table.loc[:19, ["a", "b"]] = np.nan
    assert not hasattr(IMMFC(2, random_state=0).fit(table), "metric_weights_")


def relations(*columns, weights=None, strata=None):
    points, numbers = np.column_stack(columns), np.arange(len(columns[0]))
    weights = np.ones(len(points)) if weights is None else weights
    return Relations(Block(points, points, weights, numbers), strata)


@pytest.mark.parametrize("seed", range(40))
def test_dependence_agrees_with_scipy_where_that_is_clear(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=600)
    values = np.where(rng.random(600) < seed / 150, labels, rng.integers(5, size=600))
    chance = chi2_contingency(pd.crosstab(labels, values)).pvalue
    found = relations(values).follows_any(labels, [0])
    assert chance < 0.005 if found else chance > 0.0005


def test_weights_can_be_what_relates_two_columns():
    one, other = np.tile([0, 0, 1, 1], 100), np.tile([0, 1], 200)
    assert not relations(one, other).has_any(0)
    assert relations(one, other, weights=np.tile([9.0, 1, 1, 9], 100)).has_any(0)


def test_a_common_cause_relates_two_columns_only_across_its_strata():
    rng = np.random.default_rng(0)
    cause = rng.integers(3, size=900)
    one, other = cause + rng.integers(2, size=(2, 900))
    assert relations(one, other).has_any(0)
    assert not relations(one, other, strata=cause).has_any(0)
    assert relations(one, one + other, strata=cause).has_any(0)
