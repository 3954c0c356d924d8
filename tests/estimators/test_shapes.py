"""Connected and elliptical clusters, and the choice between them and compact ones."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine, make_circles, make_moons
from sklearn.utils.estimator_checks import check_clustering

from medoidal import IMMFC, load
from medoidal.evaluation import accuracy
from tests.samples import blobs


def moons(rows=400, noise=0.06):
    return make_moons(rows, noise=noise, random_state=0)


def rings(rows=400, noise=0.05):
    return make_circles(rows, noise=noise, factor=0.5, random_state=0)


def wide_rings(rows):
    X, truth = rings(rows)
    rng = np.random.default_rng(0)
    return X @ rng.normal(size=(2, 120)) + rng.normal(0, 0.1, (rows, 120)), truth


def fit(X, k=2, shape="connected", **parameters):
    return IMMFC(k, shape=shape, **{"random_state": 0, **parameters}).fit(X)


def assert_sound(model, X, k):
    """What always holds."""
    memberships = model.predict_proba(X)
    np.testing.assert_allclose(memberships.sum(axis=1), 1)
    assert 0 <= memberships.min() <= memberships.max() <= 1
    np.testing.assert_array_equal(memberships.argmax(axis=1), model.labels_)
    np.testing.assert_array_equal(model.labels_[model.medoid_indices_], np.arange(k))
    assert np.isfinite(model.transform(X)).all()
    for cluster, exemplars in enumerate(model.exemplars_):
        assert (model.labels_[exemplars.rows] == cluster).all()
        assert exemplars.weights.sum() == pytest.approx(1)
        assert exemplars.weights[0] == exemplars.weights.max()


@pytest.mark.parametrize("k", [2, "auto"])
@pytest.mark.parametrize("rows", [150, 200])
def test_rings_of_few_rows_are_followed(rows, k):
    for seed in range(3):
        X, truth = make_circles(rows, noise=0.05, factor=0.5, random_state=seed)
        assert accuracy(truth, IMMFC(k, random_state=0).fit_predict(X)) == 1


@pytest.mark.parametrize("rows", [400, 30_000])
@pytest.mark.parametrize("shapes", [moons, rings, wide_rings])
def test_the_default_finds_moons_and_rings(shapes, rows):
    X, truth = shapes(rows)
    model = IMMFC(2, random_state=0).fit(X)
    assert model.shape_ == "connected"
    assert "evidence" in model.shape_reason_
    assert accuracy(truth, model.labels_) > 0.99
    assert_sound(model, X, 2)
    np.testing.assert_array_equal(model.predict_proba(X[7:8]), model.predict_proba(X[:99])[7:8])
    np.testing.assert_array_equal(model.transform(X[7:8]), model.transform(X[:99])[7:8])


def test_chance_gaps_do_not_break_long_thin_shapes():
    for seed in range(6):
        X, truth = make_moons(6_000, noise=0.005, random_state=seed)
        assert accuracy(truth, fit(X, shape="auto", random_state=seed).labels_) == 1


def test_compact_is_kept_when_asked_for():
    X, truth = moons()
    model = fit(X, shape="compact")
    assert (model.shape_, model.shape_reason_) == ("compact", "It was asked for.")
    assert accuracy(truth, model.labels_) < 0.85


def test_an_unknown_shape_is_refused():
    with pytest.raises(ValueError, match="shape must be one of 'auto', 'compact', 'connected'"):
        fit(moons()[0], shape="round")


def test_touching_shapes_give_one_result_on_any_engine_and_in_any_order():
    X, truth = moons(24_000, noise=0.14)
    one = fit(X, n_jobs=1)
    with ThreadPoolExecutor(3) as executor:
        other = fit(X, n_jobs=4, executor=executor)
    np.testing.assert_array_equal(one.labels_, other.labels_)
    assert accuracy(truth, one.labels_) > 0.98
    assert accuracy(np.sort(truth), fit(X[np.argsort(truth)]).labels_) > 0.98


WITHOUT_SHAPE = {
    "overlapping": lambda rng: (blobs(1_200, 9, 2, gap=3, seed=rng)[0], 9),
    "two overlapping": lambda rng: (blobs(600, 2, 2, gap=2.5, seed=rng)[0], 2),
    "too many clusters": lambda rng: (blobs(600, 3, 2, seed=rng)[0], 5),
    "wide": lambda rng: (blobs(500, 4, 80, seed=rng)[0], 4),
    "one blob": lambda rng: (rng.normal(size=(800, 2)), 3),
    "uniform": lambda rng: (rng.uniform(size=(800, 3)), 4),
    "one column": lambda rng: (rng.normal(size=(500, 1)), 3),
    "a lattice": lambda rng: (rng.integers(12, size=(900, 2)), 4),
}


@pytest.mark.parametrize("kind", WITHOUT_SHAPE)
def test_auto_stays_compact_where_rows_have_no_other_shape(kind):
    for seed in range(4):
        X, k = WITHOUT_SHAPE[kind](np.random.default_rng(seed))
        model = fit(X, k, "auto")
        assert model.shape_ == "compact"
    np.testing.assert_array_equal(model.transform(X), fit(X, k, "compact").transform(X))


@pytest.mark.parametrize("seed", range(3))
def test_a_line_and_too_many_blobs_are_not_cut_as_connected_shapes(seed):
    rng = np.random.default_rng(seed)
    assert fit(rng.normal(size=(900, 1)) * [1, 2], 3, "auto").shape_ != "connected"
    assert fit(blobs(600, 9, 3, seed=rng)[0], 4, "auto").shape_ != "connected"


def crossing_bars(rows=900):
    rng, truth = np.random.default_rng(0), np.arange(rows) % 2
    return rng.normal(size=(rows, 2)) * np.array([[5, 0.2], [0.2, 5]])[truth], truth


@pytest.mark.parametrize("decimals", [0, 2])
@pytest.mark.parametrize("k", [3, 5])
def test_columns_of_many_zeros_do_not_draw_the_clusters(k, decimals):
    rng, truth = np.random.default_rng(0), np.arange(1_500) % k
    groups = 2.5 * np.eye(k)[truth] + rng.normal(size=(1_500, k))
    spent = rng.normal(0, 100, (1_500, 2)).clip(0).round(decimals)
    table = pd.DataFrame(np.hstack([groups, spent])).add_prefix("v")
    assert accuracy(truth, IMMFC(k, random_state=0).fit_predict(table)) > 0.85


def test_zeros_that_belong_to_a_cluster_set_it_apart():
    truth = np.arange(900) % 3
    spent = np.random.default_rng(0).gamma(3, 100, (900, 3)) * np.eye(3)[truth]
    assert accuracy(truth, IMMFC(3, random_state=0).fit_predict(spent.round(2))) > 0.99


def test_rows_that_are_zero_in_several_columns_at_once_are_a_cluster():
    rng, truth = np.random.default_rng(0), np.arange(1_200) % 2
    X = rng.normal(size=(1_200, 4))
    X[truth == 0, 2:] = 0
    assert accuracy(truth, IMMFC(2, random_state=0).fit_predict(X)) > 0.98


def test_clusters_that_cross_are_elliptical():
    X, truth = crossing_bars()
    model = fit(X, shape="auto")
    assert model.shape_ == "elliptical"
    assert accuracy(truth, model.labels_) > 0.95
    assert_sound(model, X, 2)
    assert (model.partial_fit(X[:300]).predict(X) == fit(X, shape="auto").labels_).mean() > 0.99


def test_tight_spirals_of_few_rows_are_followed():
    truth, along = np.arange(330) % 3, np.linspace(0.02, 1, 110).repeat(3) ** 0.8
    angles = 7 * along + 2 * np.pi * truth / 3
    X = np.column_stack([np.cos(angles), np.sin(angles)]) * (3 + 11 * along[:, None])
    assert accuracy(truth, fit(X, "auto", "auto").labels_) == 1


def test_categories_are_not_taken_for_shapes():
    X, _ = blobs(300, width=2, gap=5)
    table = pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "c": list("abc") * 100})
    assert fit(table, 3, "auto").shape_ == "compact"
    assert fit(table, 5, "auto").shape_reason_.startswith("Categories")
    assert_sound(fit(table, 3), table, 3)


@pytest.mark.parametrize("k", ["auto", 2])
def test_moons_are_followed_across_a_category_that_has_nothing_to_do_with_them(k, tmp_path):
    X, truth = moons(3_000)
    kinds = np.random.default_rng(0).choice(["a", "b", "c", None], len(X), p=[0.5, 0.3, 0.19, 0.01])
    table = pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "kind": kinds})
    model = fit(table[:2_000], k, "auto")
    assert (model.n_clusters_, model.shape_) == (2, "connected")
    model.save(tmp_path / "model", predict_only=True)
    assert accuracy(truth, load(tmp_path / "model").predict(table)) > 0.99
    assert accuracy(truth, model.with_clusters(2).predict(table)) > 0.99
    for later in (IMMFC().fit(table, like=model), model.partial_fit(table[2_000:])):
        assert accuracy(truth, later.predict(table)) > 0.99


def test_series_that_show_no_clusters_are_divided_compactly():
    series = np.random.default_rng(0).normal(size=(200, 30))
    assert {fit(series, k, "auto", metric="dtw").shape_ for k in (2, 3, 4)} == {"compact"}


def test_choosing_k_and_shape_takes_few_more_calls_of_a_costly_distance():
    X, calls = blobs(90, 2, 2)[0], []

    def distance(a, b):
        calls.append(None)
        return float(np.hypot(*(a - b)))

    fit(X, shape="compact", metric=distance)
    compact = len(calls)
    assert fit(X, "auto", "auto", metric=distance).n_clusters_ == 2
    assert len(calls) - compact < 1.5 * compact


@pytest.mark.parametrize("shape", ["auto", "connected"])
@pytest.mark.parametrize(("rows", "far"), [(600, 12), (600, 40), (40_000, 30)])
def test_a_tiny_far_group_stays_a_cluster_beside_moons(shape, rows, far):
    X, truth = moons(rows)
    X[:far], truth[:far] = X[:far] / 10 + 1e4, 2
    model = fit(X, 3, shape)
    assert model.shape_ == "connected"
    assert np.flatnonzero(model.labels_ == model.labels_[0]).tolist() == list(range(far))
    assert accuracy(truth, model.labels_) > 0.99


def test_a_few_stray_rows_do_not_take_a_cluster():
    X, truth = moons(2_000, noise=0.1)
    X[:12] = X[:12] / 100 + (-1.8, 0)
    assert accuracy(truth[12:], fit(X).labels_[12:]) > 0.99


def test_the_leader_is_central_and_the_exemplars_cover_the_shape():
    X, _ = moons(1_000)
    model = fit(X)
    for cluster, exemplars in enumerate(model.exemplars_):
        own = X[model.labels_ == cluster]
        assert cdist(exemplars.objects[:1], own).mean() < 1.02 * cdist(own, own).mean(axis=1).min()
        nearest = cdist(X, exemplars.objects).min(axis=1)
        np.testing.assert_allclose(model.transform(X)[:, cluster], nearest, atol=1e-5)
        assert nearest[model.labels_ == cluster].max() < 0.35


def test_softness_changes_memberships_more_than_labels():
    X, _ = moons(1_000, noise=0.17)
    hard, usual, soft = (fit(X, softness=softness) for softness in (0.1, 0.5, 5))
    doubts = [1 - model.predict_proba(X).max(axis=1).mean() for model in (hard, usual, soft)]
    assert doubts[0] < doubts[1] < doubts[2]
    assert accuracy(hard.labels_, soft.labels_) > 0.99


@pytest.mark.parametrize("metric", ["manhattan", "sqeuclidean", "chebyshev", "haversine"])
def test_other_metrics_find_moons(metric):
    X, truth = moons(800)
    assert accuracy(truth, fit(X, metric=metric).labels_) > 0.99


def test_sparse_precomputed_and_callable_distances_find_moons():
    X, truth = moons(600)
    assert accuracy(truth, fit(sparse.csr_array(X)).labels_) == 1
    model = fit(cdist(X, X), metric="precomputed")
    assert accuracy(truth, model.labels_) == 1
    np.testing.assert_array_equal(model.predict(cdist(X[:7], X)), model.labels_[:7])
    called = fit(X[:150], metric=lambda a, b: abs(a[0] - b[0]) + abs(a[1] - b[1]))
    assert accuracy(truth[:150], called.labels_) == 1


def test_chains_of_strings_are_followed():
    chains = [a * step + b * (40 - step) + "-" * 9 for a, b in ("ab", "cd") for step in range(41)]
    model = fit(chains)
    assert accuracy(np.arange(82) // 41, model.labels_) == 1
    assert_sound(model, chains, 2)


def test_rows_with_gaps_or_no_weight_are_labelled_but_empty_ones_are_not():
    X, truth = moons(800)
    X = np.column_stack([X, np.random.default_rng(0).normal(0, 0.02, 800)])
    X[::5, 2], X[3] = np.nan, np.nan
    # A weightless bridge between the moons must not join them.
    bridge = np.linspace((0, 1, 0), (1, -0.5, 0), 300)
    model = IMMFC(2, random_state=0).fit(
        np.vstack([X, bridge]), sample_weight=np.arange(1100) < 800
    )
    assert np.flatnonzero(model.labels_ < 0).tolist() == [3]
    assert accuracy(np.delete(truth, 3), np.delete(model.labels_[:800], 3)) == 1


def test_units_and_offsets_do_not_change_the_partition():
    X, _ = moons(noise=0.1)
    for changed in (X * 1e-6, X * 1e6, X * 1e-30, X + 1e9):
        assert accuracy(fit(X).labels_, fit(changed).labels_) == 1


@pytest.mark.parametrize(("rows", "k"), [(1, 1), (2, 2), (10, 2), (10, 9), (30, 12), (900, 150)])
def test_every_cluster_has_its_leader_however_few_the_rows(rows, k):
    for seed in range(3):
        X = np.random.default_rng(seed).normal(size=(rows, 3))
        model = fit(X, k, random_state=seed)
        assert model.shape_ == "connected"
        assert_sound(model, X, k)


def test_every_cluster_has_members_among_few_distinct_rows():
    for seed in range(10):
        X = np.random.default_rng(seed).integers(2, size=(300, 3))
        assert_sound(fit(X, 6, random_state=seed), X, 6)


def test_scikit_learn_accepts_connected_clusters():
    check_clustering("IMMFC", IMMFC(2, shape="connected"))


def test_updates_keep_cluster_numbers_and_batch_sizes_do_not_matter():
    X, truth = rings(6_000)
    watched, plain = IMMFC(2, random_state=0), IMMFC(2, random_state=0)
    first = watched.partial_fit(X[:1_000]).predict(X)
    for batch in np.array_split(X[1_000:], 5):
        assert (watched.partial_fit(batch).predict(X) == first).mean() > 0.99
        assert (watched.predict(watched.cluster_centers_) == [0, 1]).all()
        assert not np.diagonal(watched.transform(watched.cluster_centers_)).any()
    assert accuracy(plain.partial_fit(X).predict(X), watched.predict(X)) == 1
    assert accuracy(truth, watched.predict(X)) > 0.99


@pytest.mark.parametrize("shapes", [moons, wide_rings, crossing_bars])
def test_a_loaded_model_answers_alike(shapes, tmp_path):
    X, _ = shapes(900)
    model = fit(X, shape="auto")
    model.save(tmp_path / "model", predict_only=True)
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.shape_ == model.shape_ != "compact"
        np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
        np.testing.assert_array_equal(copy.transform(X), model.transform(X))


def test_layers_of_whole_numbers_are_not_followed():
    X, truth = moons(1_000)
    assert fit(np.column_stack([X, truth]), shape="auto").shape_ != "connected"


def customers(seed):
    rng, rows = np.random.default_rng(seed), 2_000
    orders = np.where(rng.random(rows) < 0.5, 1, 1 + rng.geometric(0.25, rows))
    days = np.where(orders == 1, rng.uniform(460, 545, rows), 545 * rng.beta(1, orders / 2))
    spend = orders * rng.lognormal(3, 0.6, rows)
    return pd.DataFrame({"days": days, "orders": orders, "spend": spend})


@pytest.mark.parametrize("seed", [1, 5])
def test_a_cut_does_not_peel_off_the_single_orders(seed):
    assert fit(customers(seed), shape="auto").shape_ != "connected"


@pytest.mark.parametrize("seed", range(3))
def test_no_mixture_is_fitted_where_a_few_customers_buy_far_more(seed):
    X = customers(seed).to_numpy(copy=True)
    X[:20, 1:] = np.outer(np.geomspace(20, 100, 20).round(), [1, 25])
    assert fit(X / X.std(axis=0), shape="auto").shape_ != "elliptical"


@pytest.mark.parametrize("k", ["auto", 2])
@pytest.mark.parametrize("shapes", [moons, rings])
@pytest.mark.parametrize(("rows", "steps"), [(1_500, 10), (10_000, 15)])
def test_curves_with_rounded_coordinates_are_followed(rows, steps, shapes, k):
    X, truth = shapes(rows)
    assert accuracy(truth, fit((steps * X).round(), k, "auto").labels_) > 0.99


@pytest.mark.parametrize(
    ("rows", "noise", "seed", "k"),
    [(1_000, 0.06, 5, 2), (1_000, 0.06, 2, "auto"), (30_000, 0.09, 0, 2)],
)
def test_a_column_of_counts_does_not_hide_a_shape(rows, noise, seed, k):
    X, truth = make_moons(rows, noise=noise, random_state=seed)
    counts = np.random.default_rng(seed).poisson(1, rows)
    table = pd.DataFrame(X, columns=["u", "v"]).assign(counts=counts)
    assert accuracy(truth, fit(table, k, "auto").labels_) > 0.99


@pytest.mark.parametrize("seed", [14, 22])
def test_the_trees_own_clusters_need_only_half_the_lead(seed):
    X, truth = make_moons(120, noise=0.05, random_state=seed)
    X = np.column_stack([X, np.random.default_rng(seed).normal(0, 0.1, 120)])
    assert accuracy(truth, fit(X, shape="auto").labels_) == 1


@pytest.mark.parametrize("rest", [0, 1])
def test_rows_that_differ_only_in_whole_numbers_give_a_sound_model(rest):
    X = np.column_stack([(6 * moons(3_000)[0]).round(), np.ones((3_000, rest))])
    assert_sound(fit(X, shape="auto"), X, 2)


def topics(sizes, noise, seed=0):
    """Unit rows around random directions."""
    rng, truth = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    X = rng.normal(size=(len(sizes), 96))[truth] + rng.normal(1, noise, (len(truth), 96))
    return X / np.linalg.norm(X, axis=1, keepdims=True), truth


@pytest.mark.parametrize("k", [12, "auto"])
def test_a_large_topic_is_not_split_at_the_cost_of_small_ones(k, tmp_path):
    X, truth = topics([900, 300] + [30] * 10, noise=1.3)
    model = IMMFC(k, random_state=0).fit(X)
    assert "diffusion" in model.algorithm_
    assert accuracy(truth, model.labels_) > 0.98
    assert accuracy(truth, IMMFC(12, shape="compact", random_state=0).fit_predict(X)) < 0.8
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict(X[::7]), model.labels_[::7])


@pytest.mark.parametrize(
    ("rows", "apart", "length"), [(400, 6, 30), (3_000, 8, 30), (2_000, 5, 10)]
)
def test_long_clusters_side_by_side_are_found(rows, apart, length):
    truth = np.arange(rows) % 2
    X = np.random.default_rng(0).normal(size=(rows, 2)) * [length, 1] + np.outer(truth, [0, apart])
    model = IMMFC(random_state=0).fit(X @ [[0.8, 0.6], [-0.6, 0.8]])
    assert (model.n_clusters_, model.k_choice_.has_clusters) == (2, True)
    assert accuracy(truth, model.labels_) > 0.98


def test_no_mixture_undoes_the_weights_of_columns():
    rng = np.random.default_rng(0)
    truth, other = rng.integers(2, size=(2, 1_000))
    X = rng.normal(np.column_stack([4 * truth, 30 * other]))
    model = IMMFC(2, feature_weights=[1, 1e-4], random_state=0).fit(X)
    assert model.shape_ != "elliptical"
    assert accuracy(truth, model.labels_) > 0.95


def test_a_mixture_also_starts_from_whitened_rows():
    X, truth = load_wine(return_X_y=True)
    assert accuracy(truth, fit(X, "auto", "auto").labels_) > 0.9


@pytest.mark.parametrize("seed", range(4))
def test_no_gaussian_is_spent_on_a_long_tail(seed):
    rng, truth = np.random.default_rng(seed), np.arange(2_500) % 2
    X = rng.standard_t(2, (2_500, 2)) + np.outer(truth, [1, 3])
    assert accuracy(truth, fit(X, shape="auto").labels_) > 0.8


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("spreads", [[[4, 0.3], [0.5, 5]], [[1, 1], [5, 5]]], ids=["cross", "core"])
def test_a_smaller_and_wider_gaussian_at_the_same_place_is_a_cluster(spreads, seed):
    rng = np.random.default_rng(seed)
    truth = (rng.random(2_000) < 0.25).astype(int)
    X = rng.normal(size=(2_000, 2)) * np.array(spreads)[truth]
    assert accuracy(truth, fit(X, shape="auto").labels_) > 0.9


@pytest.mark.parametrize("k", ["auto", 2])
def test_a_count_that_goes_with_the_rings_does_not_hide_them(k):
    X, truth = make_circles(2_000, noise=0.04, factor=0.4, random_state=0)
    counts = np.random.default_rng(0).binomial(3, 0.15 + 0.35 * truth)
    assert accuracy(truth, fit(np.column_stack([4 * X, counts]), k, "auto").labels_) == 1


@pytest.mark.parametrize("seed", range(5))
def test_round_groups_beside_categories_stay_compact(seed):
    rng, truth = np.random.default_rng(seed), np.arange(1_500) % 6
    table = pd.DataFrame(2 * rng.normal(size=(6, 3))[truth] + rng.normal(size=(1_500, 3)))
    usual = rng.integers(4, size=(6, 4))[truth]
    answers = np.where(rng.random(usual.shape) < 0.8, usual, rng.integers(4, size=usual.shape))
    table = table.add_prefix("x").join(
        pd.DataFrame(np.array(list("abcd"))[answers]).add_prefix("q")
    )
    assert fit(table, 6, "auto").shape_ == "compact"


@pytest.mark.parametrize("k", ["auto", 2])
@pytest.mark.parametrize("seed", [4, 6])
def test_curves_need_only_half_the_evidence(k, seed):
    X, truth = make_moons(100, noise=0.05, random_state=seed)
    assert accuracy(truth, IMMFC(k, random_state=0).fit_predict(X)) == 1


@pytest.mark.parametrize("seed", range(3))
def test_overlapping_blobs_keep_their_borders_when_connected_is_asked_for(seed):
    rng, truth = np.random.default_rng(seed), np.arange(2_700) % 9
    X = 4 * np.c_[divmod(truth, 3)] + rng.normal(size=(2_700, 2))
    compact, connected = (
        IMMFC(9, shape=shape, random_state=0).fit(X) for shape in ("compact", "connected")
    )
    assert connected.shape_ == "connected"
    assert accuracy(truth, connected.labels_) > accuracy(truth, compact.labels_) - 0.015


@pytest.mark.parametrize("seed", [3, 16])
def test_touching_groups_on_a_line_are_not_cut_at_chance_gaps(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=1_000)
    X = np.outer(4 * truth + rng.normal(size=1_000), [1, 2])
    assert accuracy(truth, fit(X, 3, "auto", metric="manhattan").labels_) > 0.95


@pytest.mark.parametrize("seed", [13, 23, 33, 39])
def test_a_small_group_beside_two_moons_is_not_balanced_away(seed):
    X, truth = make_moons(1_500, noise=0.1, random_state=seed)
    small = np.random.default_rng(seed).normal([1.8, 1.1], 0.1, (60, 2))
    assert accuracy(np.r_[truth, [2] * 60], fit(np.vstack([X, small]), 3, "auto").labels_) > 0.99
