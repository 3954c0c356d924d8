import json
import warnings
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster
from sklearn.datasets import load_iris, make_circles, make_moons

from medoidal import IMMFC, ChoiceWarning, KMedoids, choose_k, load, read
from medoidal._base.method_names import method_class
from medoidal.evaluation import accuracy
from medoidal.streaming.job import Job
from tests.samples import METHODS, blobs, each, make

CHOOSING = [method for method in METHODS if method_class(method).chooses_k]


@pytest.mark.parametrize(
    ("rows", "k", "width"), [(12, 3, 2), (200, 2, 3), (600, 7, 30), (900, 20, 2)]
)
def test_finds_the_number_of_blobs(rows, k, width):
    choice = choose_k(blobs(rows, k, width)[0])
    assert (choice.n_clusters, choice.has_clusters, choice.at_edge) == (k, True, False)
    assert max(choice.scores, key=choice.scores.get) == k
    assert json.loads(json.dumps(choice.to_dict()))["scores"][str(k)] == choice.scores[k]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("width", [2, 10])
def test_two_close_blobs_are_told_apart_beside_a_far_one(seed, width):
    centres = np.pad([[0, 0], [4, 0], [0, 20]], [(0, 0), (0, width - 2)]).repeat(150, axis=0)
    X = centres + np.random.default_rng(seed).normal(size=centres.shape)
    choice = choose_k(X, random_state=seed)
    assert choice.n_clusters == 3
    assert [level.n_clusters for level in choice.levels][:2] == [2, 3]


def test_small_loose_clusters_count_beside_large_tight_ones():
    rng = np.random.default_rng(0)
    tight = [rng.normal([10 * at, 0], 1, (400, 2)) for at in range(3)]
    loose = [rng.normal([120 + 25 * (at % 2), 25 * (at // 2)], 2.5, (25, 2)) for at in range(4)]
    assert choose_k(np.vstack(tight + loose)).n_clusters == 7


def test_a_far_group_that_the_sample_misses_is_counted():
    X = blobs(60_000, 3, 2)[0]
    X[:15] += 5_000 - X[:15].round()
    assert choose_k(X, range(2, 9)).n_clusters == 4


def test_small_groups_far_from_a_large_one_are_all_found():
    centres = np.array([[0, 0], [15, 0], [-15, 0], [0, 15], [0, -15]])
    truth = np.repeat(range(5), [20_000, 200, 200, 200, 200])
    X = centres[truth] + np.random.default_rng(0).normal(size=(len(truth), 2))
    assert accuracy(truth, IMMFC(random_state=0).fit_predict(X)) == 1


@pytest.mark.parametrize("width", [2, 5])
def test_background_noise_is_no_cluster(width):
    rng, X = np.random.default_rng(0), blobs(2_100, 5, width)[0]
    noise = rng.uniform(X.min(axis=0) - 5, X.max(axis=0) + 5, (900, width))
    assert choose_k(np.vstack([X, noise])).n_clusters == 5


def test_hundreds_of_small_clusters_are_counted():
    rng, truth = np.random.default_rng(0), np.arange(4_800) % 400
    X = 5 * rng.normal(size=(400, 16))[truth] + rng.normal(size=(4_800, 16))
    assert accuracy(truth, IMMFC(random_state=0).fit_predict(X)) == 1


def test_a_thousand_clusters_are_counted_on_more_rows_than_the_sample_has():
    truth = np.arange(60_000) % 1_000
    X = 12 * np.c_[divmod(truth, 40)] + np.random.default_rng(0).normal(size=(60_000, 2))
    assert choose_k(X, random_state=0).n_clusters == 1_000
    assert accuracy(truth, KMedoids(random_state=0).fit_predict(X)) > 0.999


def test_clusters_too_small_to_have_evidence_in_the_sample_are_counted_on_more_rows():
    rng, truth = np.random.default_rng(0), np.arange(60_000) % 2_000
    X = 20 * rng.normal(size=(2_000, 8))[truth] + rng.normal(size=(60_000, 8))
    assert choose_k(X, random_state=0).n_clusters == 2_000


@pytest.mark.parametrize(("sets", "ks"), [(2_000, None), (1_000, range(2, 9))])
def test_no_more_rows_are_drawn_for_clusters_that_would_not_be_chosen(sets, ks):
    X = blobs(sets, 4, width=10, gap=30)[0].repeat(20, axis=0)
    X = X + np.random.default_rng(0).normal(0, 0.01, X.shape)
    with mock.patch.object(Job, "scan", side_effect=AssertionError("another pass")):
        assert choose_k(X, ks, random_state=0).n_clusters == 4


def test_every_way_of_choosing_k_sees_the_same_wide_rows():
    X = blobs(10_000, 4, width=256)[0]
    choice = choose_k(X, random_state=0)
    assert choice == IMMFC(random_state=0).fit(X).k_choice_
    assert choice == KMedoids(random_state=0).fit(X).k_choice_


@pytest.mark.parametrize(("pairs", "width", "gap"), [(1_000, 10, 2), (600, 60, 0.8)])
def test_pairs_of_rows_are_no_level(pairs, width, gap):
    rng, truth = np.random.default_rng(0), np.arange(pairs) % 2
    X = (rng.normal(size=(pairs, width)) + gap * truth[:, None]).repeat(2, axis=0)
    levels = choose_k(X + rng.normal(0, 0.01, X.shape), random_state=0).levels
    assert [level.n_clusters for level in levels] == [2]


def test_whole_numbers_are_not_taken_for_clusters():
    rng = np.random.default_rng(0)
    assert not choose_k(rng.integers(5, size=(1_000, 2))).has_clusters
    mixed = np.column_stack([rng.poisson(2, 2_000), rng.normal(size=2_000)])
    assert not choose_k(mixed).has_clusters


def test_long_clusters_that_touch_are_counted():
    penguins = pd.read_csv("examples/penguins.csv").dropna()
    sizes = penguins.select_dtypes("number").drop(columns="year")
    for rows, truth in ((sizes, penguins["species"]), load_iris(return_X_y=True)):
        assert accuracy(truth, IMMFC(random_state=0).fit_predict(rows)) > 0.95


@pytest.mark.parametrize("levels", [(2,), (4, 3), (2, 3, 4, 5)])
def test_combinations_of_categories_are_not_taken_for_clusters(levels):
    rng, rows = np.random.default_rng(0), 4_000
    kinds = {f"kind{at}": rng.choice(list("abcde")[:n], rows) for at, n in enumerate(levels)}
    cloud = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["u", "v"])
    assert not choose_k(cloud.assign(**kinds)).has_clusters
    assert len(levels) == 1 or not choose_k(pd.DataFrame(kinds)).has_clusters
    truth = np.arange(rows) % 3
    groups = cloud + np.array([[0, 0], [7, 0], [3.5, 6]])[truth]
    assert accuracy(truth, IMMFC(random_state=0).fit_predict(groups.assign(**kinds))) > 0.99


@pytest.mark.parametrize("rows", [500, 12_000])
@pytest.mark.parametrize("numbers", [0, 2])
def test_answers_that_go_together_are_clusters_and_their_slips_are_not(rows, numbers):
    rng, truth = np.random.default_rng(0), np.arange(rows) % 4
    usual = np.array([rng.permutation(4) for _ in range(8)]).T[truth]
    answers = np.where(rng.random(usual.shape) < 0.8, usual, rng.integers(4, size=usual.shape))
    table = pd.DataFrame(np.array(list("abcd"))[answers]).add_prefix("question")
    table = table.assign(**{f"x{at}": truth + rng.normal(size=rows) for at in range(numbers)})
    assert accuracy(truth, IMMFC(random_state=0).fit_predict(table)) > 0.97


@pytest.mark.parametrize("seed", [1, 3, 6, 10])
def test_common_mixes_of_extras_are_not_taken_for_plans(seed):
    rng, truth = np.random.default_rng(seed), np.arange(1_500) % 3
    taken = rng.random((6, len(truth))) < np.where(truth == 1, 0.2, 0.8)
    extras = np.where(truth == 0, "none", np.where(taken, "yes", "no"))
    table = pd.DataFrame(extras.T).add_prefix("extra")
    table["price"] = np.array([0, 4, 6])[truth] + rng.normal(size=len(truth))
    assert choose_k(table, random_state=0).n_clusters == 3


@pytest.mark.parametrize("seed", range(3, 7))
def test_slips_in_categories_do_not_split_groups_that_numbers_set_apart(seed):
    rng, truth = np.random.default_rng(seed), np.arange(1_500) % 3
    table = pd.DataFrame(6 * rng.normal(size=(3, 2))[truth] + rng.normal(size=(1_500, 2)))
    is_usual = rng.random((1_500, 3)) < 0.85
    answers = np.where(is_usual, truth[:, None], rng.integers(3, size=is_usual.shape))
    table = table.add_prefix("x").join(pd.DataFrame(np.array(list("abc"))[answers]).add_prefix("q"))
    assert choose_k(table, random_state=0).n_clusters == 3


@pytest.mark.parametrize(("seed", "fewest"), [(3, 4), (6, 4), (8, 4), (7, 5), (21, 5), (23, 5)])
def test_a_category_of_noise_neither_merges_nor_cuts_groups_of_unequal_size(seed, fewest):
    rng, shares = np.random.default_rng(seed), 0.6 ** np.arange(5)
    truth = rng.choice(5, 1_500, p=shares / shares.sum())
    table = pd.DataFrame(8 * rng.normal(size=(5, 3))[truth] + rng.normal(size=(1_500, 3)))
    table = table.add_prefix("x").assign(kind=rng.choice(list("abc"), 1_500))
    assert fewest <= choose_k(table, random_state=0).n_clusters <= 5


@pytest.mark.parametrize("seed", range(3))
def test_groups_of_answers_are_not_taken_for_the_two_kinds_that_they_make(seed):
    rng, truth = np.random.default_rng(seed), np.arange(3_000) % 4
    usual = np.column_stack([truth // 2] * 6 + [truth] * 2)
    answers = np.where(rng.random(usual.shape) < 0.85, usual, rng.integers(4, size=usual.shape))
    table = pd.DataFrame(np.array(list("abcd"))[answers]).add_prefix("question")
    assert choose_k(table, random_state=0).n_clusters == 4


@pytest.mark.parametrize("seed", [0, 1, 9, 18])
def test_close_clusters_in_many_columns_are_told_apart(seed):
    rng, truth = np.random.default_rng(seed), np.arange(800) % 6
    hidden = 1.3 * rng.normal(size=(6, 10))[truth] + rng.normal(size=(800, 10))
    X = hidden @ rng.normal(size=(10, 100)) + rng.normal(size=(800, 100))
    assert choose_k(X, random_state=0).n_clusters == 6


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (["kind"], {}),
        (["u", "v", "kind"], {"feature_weights": {"kind": 25}}),
        (["u", "v", "kind"], {"feature_weights": {"kind": 25}, "shape": "connected"}),
        (["u", "v", "kind"], {"metric": "gower"}),
    ],
)
def test_a_category_that_outweighs_the_other_columns_makes_clusters(columns, options):
    rng, truth = np.random.default_rng(0), np.arange(600) % 10
    table = pd.DataFrame(rng.normal(size=(600, 2)), columns=["u", "v"])
    table["kind"] = np.array(list("abcdefghij"))[truth]
    assert accuracy(truth, IMMFC(random_state=0, **options).fit_predict(table[columns])) == 1


@pytest.mark.parametrize("kinds", ["a", "ab"])
def test_a_category_does_not_merge_close_clusters_beside_a_large_one(kinds):
    rng = np.random.default_rng(1)
    truth = rng.choice(4, 1_500, p=[0.55, 0.15, 0.15, 0.15])
    X = rng.normal(size=(1_500, 2)) + np.array([[0, 0], [30, 0], [30, 30], [38, 30]])[truth]
    table = pd.DataFrame(X, columns=["u", "v"]).assign(kind=rng.choice(list(kinds), 1_500))
    assert accuracy(truth, IMMFC(random_state=0).fit_predict(table)) > 0.99


def test_a_flag_of_noise_does_not_merge_the_clusters_beside_a_far_group():
    rng = np.random.default_rng(1)
    truth, centres = rng.integers(5, size=3_000), 2.5 * rng.normal(size=(6, 6))
    truth[:90], centres[5] = 5, centres[5] + 40
    table = pd.DataFrame(centres[truth] + rng.normal(size=(3_000, 6))).add_prefix("x")
    table["flag"] = rng.choice(["y", "n"], 3_000, p=[0.1, 0.9])
    assert choose_k(table).n_clusters == 6


def test_flags_that_count_only_when_set_show_their_clusters():
    rng, truth = np.random.default_rng(0), np.arange(1_500) % 4
    chances = np.where(np.arange(20) // 5 == truth[:, None], 0.5, 0.02)
    flags = pd.DataFrame(rng.random(chances.shape) < chances).add_prefix("flag")
    choice = choose_k(flags, metric="gower", metric_params={"missing": "skip"})
    assert (choice.n_clusters, choice.has_clusters) == (4, True)


@pytest.mark.parametrize("rows", [9, 12, 16])
def test_a_few_rows_of_noise_seldom_pass_for_clusters(rows):
    samples = np.random.default_rng(0).normal(size=(20, rows, 3))
    assert sum(choose_k(X).has_clusters for X in samples) <= 1


@pytest.mark.parametrize(("k", "size", "gap"), [(2, 9, 6), (3, 6, 6), (30, 5, 11)])
def test_groups_of_a_few_rows_in_many_columns_are_counted(k, size, gap):
    rng, truth = np.random.default_rng(0), np.arange(k * size) % k
    corners = np.c_[np.unravel_index(np.arange(k), [2] * 6)] if k > 3 else np.eye(k, 6)
    model = IMMFC(random_state=0).fit(gap * corners[truth] + rng.normal(size=(k * size, 6)))
    assert accuracy(truth, model.labels_) == 1
    assert not any("is weak" in note for note in model.describe().notes)


def test_three_groups_of_ten_rows_are_counted():
    truth = np.arange(30) % 3
    tables = (
        5 * np.eye(3)[truth] + np.random.default_rng(seed).normal(size=(30, 3))
        for seed in range(20)
    )
    assert [choose_k(X, random_state=0).n_clusters for X in tables] == [3] * 20


def test_nested_clusters_show_as_levels_and_as_a_linkage():
    centres = np.array([[x + 80 * side, y] for side in (0, 1) for x, y in [(0, 0), (8, 0), (4, 7)]])
    truth = np.arange(900) % 6
    X = centres[truth] + np.random.default_rng(0).normal(size=(900, 2))
    model = IMMFC(random_state=0).fit(X)
    levels = {level.n_clusters: level for level in model.k_choice_.levels}
    assert (model.n_clusters_, list(levels)) == (6, [2, 6])
    assert levels[6].evidence > 2
    assert min(level.stability for level in levels.values()) > 0.95
    assert levels[6].smallest == pytest.approx(1 / 6, abs=0.01)
    assert accuracy(truth // 3, fcluster(model.linkage_, 2, "maxclust")[model.labels_]) == 1

    coarse = model.with_clusters(2)
    assert (coarse.n_clusters, model.n_clusters_) == (2, 6)
    assert accuracy(truth // 3, coarse.labels_) == 1


def test_another_k_needs_only_what_a_saved_model_keeps(tmp_path):
    X, truth = blobs(3_000, 4)
    model = IMMFC(2, sample_size=500, random_state=0).fit(X)
    model.save(tmp_path / "whole")
    other = load(tmp_path / "whole").with_clusters(4)
    assert accuracy(truth, other.predict(X)) == 1
    assert not hasattr(other, "labels_")
    model.save(tmp_path / "bare", predict_only=True)
    assert load(tmp_path / "bare").linkage_.shape == (1, 4)
    with pytest.raises(ValueError, match="predict-only"):
        load(tmp_path / "bare").with_clusters(4)
    with pytest.raises(ValueError, match="only as it reads"):
        make("spfcm", 2).fit(X).with_clusters(4)


def test_another_k_drops_a_start_that_suited_the_old_one():
    X, truth = blobs(60, 3)
    model = KMedoids(2, init=[0, 1], random_state=0).fit(X)
    assert accuracy(truth, model.with_clusters(3).labels_) == 1
    assert model.init == [0, 1]


def test_another_k_is_refused_with_the_cause():
    X = blobs(60, 3)[0]
    with pytest.raises(ValueError, match="fitted by radius"):
        IMMFC(radius=5).fit(X).with_clusters(2)
    with pytest.raises(ValueError, match="metric has changed"):
        KMedoids(3).fit(X).set_params(metric="manhattan").with_clusters(2)


def test_a_grown_model_is_not_described_by_its_old_k():
    X = blobs(90, 3)[0]
    model = KMedoids(random_state=0).fit(X)
    assert "shows 3 clusters" in str(model.describe())
    assert model.partial_fit(X[::3] / 20 + 500, grow=True).n_clusters_ == 4
    assert model.describe().k_choice is None


def test_a_choice_of_one_cluster_is_among_the_levels():
    choice = choose_k(np.random.default_rng(1).random((60, 2)), range(1, 9))
    assert choice.n_clusters == choice.levels[0].n_clusters == 1


def test_rings_are_not_cut_into_round_pieces():
    choice = choose_k(make_circles(600, noise=0.03, factor=0.5, random_state=0)[0])
    assert (choice.n_clusters, choice.has_clusters) == (2, True)


@pytest.mark.parametrize("draw", ["random", "standard_normal", "standard_exponential"])
@pytest.mark.parametrize("shape", [(60, 2), (500, 1), (500, 2), (500, 30)])
def test_one_cloud_has_no_clusters(draw, shape):
    X = getattr(np.random.default_rng(1), draw)(shape)
    choice = choose_k(X)
    assert not choice.has_clusters
    assert not choice.at_edge
    assert "no clusters" in choice.message
    assert choose_k(X, range(1, 6)).n_clusters == 1


def test_the_ends_of_the_range_are_pointed_out():
    X = blobs(600, 8)[0]
    low, high = choose_k(X, range(2, 7)), choose_k(X, range(9, 12))
    assert (low.n_clusters, low.at_edge, list(low.scores)) == (6, True, [2, 3, 4, 5, 6])
    assert "larger" in low.message
    assert (high.n_clusters, high.at_edge) == (9, True)
    assert "smaller" in high.message
    assert not choose_k(X, range(8, 12)).at_edge
    assert choose_k(X, [12, 4, 8, 16]).n_clusters == 8


def test_any_distance_will_do():
    rng = np.random.default_rng(0)
    words = [
        word[:at] + rng.choice(list("xyz")) + word[at + 1 :]
        for word in ("necessary", "rhododendron", "platypus")
        for at in rng.integers(8, size=30)
    ]
    X = blobs(120, 4)[0]
    assert choose_k(words).n_clusters == 3
    assert choose_k(abs(X[:, None] - X).sum(axis=2), metric="precomputed").n_clusters == 4
    assert choose_k(X, metric=lambda a, b: abs(a[0] - b[0]) + abs(a[1] - b[1])).n_clusters == 4
    assert choose_k(read("examples/penguins.csv", label="species")).n_clusters in (2, 3)


def test_a_few_repeated_values_are_each_a_cluster():
    choice = choose_k(np.array([[0.0], [1], [5], [7]]).repeat(50, axis=0))
    assert (choice.n_clusters, choice.has_clusters, choice.at_edge) == (4, True, False)
    with pytest.raises(ValueError, match="1 distinct row"):
        choose_k(np.ones((50, 2)))


def test_weights_count_as_rows():
    grid = np.linspace(-4, 24, 600)
    weights = sum(np.exp(-((grid - centre) ** 2) / 2) for centre in (0, 10, 20))
    choice = choose_k(grid[:, None], sample_weight=weights)
    assert (choice.n_clusters, choice.has_clusters) == (3, True)


@pytest.mark.parametrize("ks", [range(5), range(5, 2), range(2, 10**12), [2.5], 7, "many"])
def test_bad_ranges_are_refused(ks):
    with pytest.raises(ValueError, match=r"k to try|k_range"):
        choose_k(blobs()[0], ks)


@each(CHOOSING)
def test_estimators_choose_their_own_k(method):
    X, truth = blobs(240, 4, 2)
    model = make(method, "auto").fit(X)
    assert model.n_clusters_ == model.k_choice_.n_clusters == 4
    assert accuracy(truth, model.labels_) == 1


@each(sorted(set(METHODS) - {*CHOOSING, "entropy-fcm"}))
def test_methods_that_need_k_first_say_so(method):
    with pytest.raises(ValueError, match="choose_k"):
        make(method, "auto").fit(blobs()[0])


def test_a_fit_warns_of_no_clusters_and_still_divides_the_rows():
    with pytest.warns(ChoiceWarning, match="no clusters"):
        model = IMMFC("auto", random_state=0).fit(np.random.default_rng(0).normal(size=(400, 2)))
    assert len(set(model.labels_)) == model.k_choice_.n_clusters >= 2
    assert "no clusters" in str(model.describe())


@pytest.mark.parametrize("grow", [False, True])
def test_batches_warn_once_of_no_clusters_whichever_call_chooses_k(grow):
    model = KMedoids("auto", random_state=0)
    first, second, third = np.random.default_rng(0).normal(size=(3, 200, 2))
    model.partial_fit(first)
    with pytest.warns(ChoiceWarning, match="no clusters") as given:
        model.partial_fit(second, grow=grow).partial_fit(third, grow=grow).predict(first)
    assert len(given) == 1


def test_an_update_keeps_the_chosen_k_even_after_loading(tmp_path):
    X = blobs(300, 3)[0]
    KMedoids(range(2, 9), random_state=0).fit(X).save(tmp_path / "model")
    model = load(tmp_path / "model")
    with warnings.catch_warnings(action="error", category=ChoiceWarning):
        assert model.partial_fit(X + 0.5).n_clusters_ == model.k_choice_.n_clusters == 3
    assert model.fit(np.vstack([X, X + 40])).n_clusters_ == 6
    assert not hasattr(KMedoids(3).fit(X), "k_choice_")


def test_chance_gaps_along_a_curve_are_no_borders():
    assert choose_k(make_moons(1_000, noise=0.05, random_state=0)[0]).n_clusters == 2
    assert not choose_k(np.random.default_rng(0).random((3_000, 1))).has_clusters


@pytest.mark.parametrize("spread", [2, 3])
def test_uneven_weights_make_no_clusters_of_noise(spread):
    rng = np.random.default_rng(0)
    X, weights = rng.random((3_000, 2)), rng.lognormal(0, spread, 3_000)
    assert not choose_k(X, sample_weight=weights).has_clusters


@pytest.mark.parametrize("weight", [1e15, 1e18])
def test_one_row_of_nearly_all_the_weight_does_not_break_the_mixtures(weight):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(200, 24)) + 5 * rng.integers(3, size=(200, 1))
    model = IMMFC(random_state=0).fit(X, sample_weight=np.r_[weight, np.ones(199)])
    assert np.array_equal(model.predict(X), model.labels_)


def test_rows_with_few_values_are_no_cluster():
    rng, X = np.random.default_rng(0), blobs(1_000, 4, 100)[0]
    X[:200][rng.random((200, 100)) < 0.9] = np.nan
    assert choose_k(X).n_clusters == 4


def test_one_cloud_is_halved_only_if_it_is_two_overlapping_groups():
    X = np.random.default_rng(0).normal(size=(2_000, 2)) * [3, 1]
    assert 3 <= choose_k(X).n_clusters <= 8
    X[:1_000] = X[:1_000, ::-1] + 1
    assert choose_k(X).n_clusters == 2


def test_groups_of_topics_are_not_taken_for_topics():
    rng, truth = np.random.default_rng(0), np.arange(1_200) % 12
    centres = rng.normal(size=(12, 96)) + 1.5 * rng.normal(size=(3, 96)).repeat(4, axis=0)
    X = centres[truth] + rng.normal(size=(1_200, 96))
    assert choose_k(X, metric="cosine").n_clusters == 12
    assert choose_k(X, [5, 11, 2_000], metric="cosine").n_clusters in (5, 11)


@pytest.mark.parametrize("seed", range(3))
def test_the_ends_of_one_long_cloud_of_directions_are_no_clusters(seed):
    X = np.random.default_rng(seed).normal(size=(1_000, 384)) / np.arange(1, 385) ** 0.5 + 0.2
    assert not choose_k(X, metric="cosine").has_clusters


def test_topics_of_a_few_repeated_rows_are_not_taken_for_their_groups():
    rng, truth = np.random.default_rng(0), np.arange(160) % 32
    centres = rng.normal(size=(32, 96)) + 0.7 * rng.normal(size=(4, 96)).repeat(8, axis=0)
    X = (centres[truth] + rng.normal(0, 0.3, (160, 96))).repeat(4, axis=0)
    assert choose_k(X, metric="cosine").n_clusters >= 16


@pytest.mark.parametrize(("k", "size"), [(20, 5), (32, 5), (60, 4)])
def test_small_topics_are_counted_exactly(k, size):
    assert choose_k(_small_topics(k, size, 0)[0], metric="cosine").n_clusters == k


@pytest.mark.parametrize(("k", "size", "seed"), [(10, 8, 0), (12, 9, 2), (18, 8, 1)])
def test_diffusion_does_not_blur_small_topics_at_a_given_k(k, size, seed):
    X, truth = _small_topics(k, size, seed)
    assert accuracy(truth, IMMFC(k, metric="cosine", random_state=0).fit(X).labels_) == 1


def _small_topics(k, size, seed):
    """Tight ones, in four loose groups."""
    rng, truth = np.random.default_rng(seed), np.arange(k * size) % k
    centres = rng.normal(size=(k, 96)) + 0.7 * rng.normal(size=(4, 96))[np.arange(k) % 4]
    return centres[truth] + rng.normal(0, 0.3, (len(truth), 96)), truth


@pytest.mark.parametrize("shape", [(30, 13), (30, 20), (40, 15), (50, 40), (80, 60)])
def test_noise_with_few_rows_a_column_is_no_mixture(shape):
    for seed in range(5):
        X = np.random.default_rng(seed).normal(size=shape)
        assert not choose_k(X).has_clusters
        assert IMMFC(3, random_state=0).fit(X).shape_ == "compact"


def test_a_level_shows_something_that_the_others_do_not():
    rng = np.random.default_rng(0)
    many = rng.normal(0, 6, (200, 16)).repeat(15, axis=0) + rng.normal(size=(3_000, 16))
    assert [level.n_clusters for level in choose_k(many).levels] == [200]
    two = rng.normal(size=(600, 2)) + np.repeat([[0, 0], [20, 0]], 300, axis=0)
    assert [level.n_clusters for level in choose_k(two).levels] == [2]
