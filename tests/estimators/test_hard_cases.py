"""Inputs on which other clustering libraries break."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist

from medoidal import IMMFC, KMedoids, load, read
from medoidal.evaluation import accuracy
from tests.naive import medoids as naive
from tests.samples import MAIN, MEDOID, METHODS, STREAMING, blobs, each, make

TUNED = "immfc-published"  # its Tu has units, and it may lose a cluster
SELF_TUNING = [method for method in MEDOID if method != TUNED]


@each(SELF_TUNING)
def test_yes_no_columns_fill_every_cluster(method):
    X = np.random.default_rng(0).integers(0, 2, (300, 3))
    for seed in range(20):
        model = make(method, 6, random_state=seed).fit(X)
        np.testing.assert_array_equal(model.labels_[model.medoid_indices_], np.arange(6))
        np.testing.assert_array_equal(model.predict(X[::-1])[::-1], model.labels_)


@each(MAIN)
@pytest.mark.parametrize("places", [slice(0, 30), slice(-30, None), slice(7, 90_007, 3_000)])
@pytest.mark.parametrize("seed", range(3))
def test_thirty_far_rows_are_a_cluster(method, places, seed):
    X, truth = blobs(100_030, seed=seed)
    X[places] = np.random.default_rng(seed).normal(1_000, 1, (30, 4))
    truth[places] = 3
    assert accuracy(truth, make(method, 4, random_state=seed).fit(X).labels_) == 1


@pytest.mark.parametrize("seed", range(4))
def test_a_wild_row_does_not_hide_an_unsampled_far_group(seed):
    X, truth = blobs(100_000, seed=seed)
    X[7::25_000], truth[7::25_000] = np.random.default_rng(seed).normal(1e4, 1, (4, 4)), 3
    X[50], truth[50] = 1e10, 4
    model = make("kmedoids", 5, scale=False, random_state=seed).fit(X)
    assert accuracy(truth, model.labels_) == 1


@each(MAIN)
def test_rare_distinct_rows_among_many_copies_are_found(method):
    X = np.zeros((60_000, 2))
    X[::2], X[[5, 30_001, 59_999]] = 1, [[0, 1], [1, 0], [0.5, 0.5]]
    assert len(np.unique(make(method, 5).fit(X).labels_)) == 5
    with pytest.raises(ValueError, match="5 distinct rows"):
        make(method, 6).fit(X)


@each(["immfc", "pfc"])
@pytest.mark.parametrize(
    ("k", "rows", "width", "spread"), [(20, 2_000, 12, 10), (5, 200, 2_500, 0.5)]
)
def test_many_groups_and_many_columns(method, k, rows, width, spread):
    rng, truth = np.random.default_rng(0), np.arange(rows) % k
    X = rng.normal(0, spread, (k, width))[truth] + rng.normal(size=(rows, width))
    model = make(method, k).fit(X)
    assert accuracy(truth, model.labels_) == 1
    assert model.predict_proba(X).max(axis=1).mean() > 0.9


@each(MEDOID)
def test_named_callable_and_precomputed_metrics_agree(method):
    X, _ = blobs(107)
    old, new = X[:100], X[100:]
    expected = make(method, metric="manhattan").fit(old).predict(new)
    called = make(method, metric=lambda a, b: np.abs(a - b).sum()).fit(old)
    assert accuracy(expected, called.predict(new)) == 1
    assert called.predict(new[:1]) == called.predict(new)[0]
    for matrix in (cdist(old, old, "cityblock"), pdist(old, "cityblock")):
        given = make(method, metric="precomputed").fit(matrix)
        labels = given.predict(cdist(new, old, "cityblock"))
        assert accuracy(expected, labels) == 1
        assert given.predict(cdist(new[:1], old, "cityblock")) == labels[0]


@each(MAIN)
def test_a_plain_callable_is_called_sparingly_and_one_way_round(method):
    X, truth = blobs(4_000, width=2)
    rows, calls = [(at, complex(*row)) for at, row in enumerate(X)], []

    def distance(a, b):
        calls.append(a[0] > b[0])
        return abs(a[1] - b[1])

    model = make(method, metric=distance, compute_labels=False).fit([{0: a, 1: b} for a, b in rows])
    assert len(calls) < 4_000**2 / 2 / 3
    assert not any(calls)
    assert accuracy(truth[:99], model.predict([{0: a, 1: b} for a, b in rows[:99]])) == 1


@each(MEDOID)
def test_odd_tables_fit(method):
    rng = np.random.default_rng(0)
    words = pd.DataFrame({"a": rng.choice(list("xyz"), 90), "b": rng.choice(list("pq"), 90)})
    numbers = pd.DataFrame({"size": rng.normal(size=90)})
    for table in (words, numbers, pd.concat([words, numbers], axis=1).assign(same=1, none=np.nan)):
        model = make(method, 2).fit(table)
        assert set(model.labels_) == {0, 1}
        np.testing.assert_array_equal(model.transform(table[4:5]), model.transform(table)[4:5])


@each(MAIN)
def test_rows_with_missing_values_do_not_lead(method):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice(list("abc"), (2_000, 6)), columns=list("uvwxyz"))
    table.iloc[:150, :4], table.iloc[150] = None, None
    model = make(method, 8).fit(table)
    assert not model.cluster_centers_.isna().any(axis=None)
    assert model.labels_[150] == -1


@each(MAIN)
def test_a_mixed_model_goes_on_in_a_new_process(method, tmp_path):
    table = pd.read_csv("examples/penguins.csv")
    model = make(method).fit(table[::2])
    model.save(tmp_path / "model")
    script = (
        "import sys, medoidal, pandas; model = medoidal.load(sys.argv[1]);"
        "model.partial_fit(pandas.read_csv('examples/penguins.csv')[1::2]).save(sys.argv[1])"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "model"], check=True)
    expected = model.partial_fit(table[1::2]).transform(table)
    np.testing.assert_array_equal(load(tmp_path / "model").transform(table), expected)


def shapes(lengths):
    forms = (lambda t: np.sin(12 * t), lambda t: 2 * t - 1, lambda t: np.sign(0.5 - t))
    return [forms[at % 3](np.linspace(0, 1, length)) for at, length in enumerate(lengths)]


@each(SELF_TUNING)
def test_series_of_unequal_length(method):
    model = make(method).fit(shapes(np.random.default_rng(0).integers(20, 81, 60)))
    assert model.metric_ == "dtw"
    assert accuracy(np.arange(60) % 3, model.labels_) == 1
    np.testing.assert_array_equal(model.predict(shapes([120] * 3)), model.labels_[:3])


def test_series_of_equal_length_admit_others_later():
    model = KMedoids(3, metric="dtw").fit(np.array(shapes([40] * 9)))
    for lengths in ([120] * 3, [20, 50, 90]):
        np.testing.assert_array_equal(model.predict(shapes(lengths)), model.labels_[:3])


@each(SELF_TUNING)
def test_misspellings(method):
    rng, words = np.random.default_rng(0), ["necessary", "rhythm", "überraschung"]
    texts = [word[:at] + "x" + word[at + 1 :] for word in words for at in rng.integers(0, 6, 20)]
    model = make(method).fit([*texts, ""])
    assert accuracy(np.arange(60) // 20, model.labels_[:60]) == 1
    assert set(model.cluster_centers_) <= set(texts)


def test_text_does_not_depend_on_the_hash_seed():
    script = (
        "from medoidal import KMedoids;"
        "texts = [' '.join(f'w{i * j % 97}' for j in range(20)) for i in range(50)];"
        "print(KMedoids(3, metric='ngram', random_state=0).fit_transform(texts).tolist())"
    )
    runs = [
        subprocess.Popen(
            [sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": seed}, stdout=-1
        )
        for seed in "12"
    ]
    first, second = (run.communicate()[0] for run in runs)
    assert first == second != b""


def peak_megabytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


@each(MAIN)
def test_wide_sparse_rows_stay_sparse(method):
    X = sparse.random_array((5_000, 500_000), density=2e-5, rng=0, format="lil")
    X[7] = 0
    model = make(method, metric="cosine")
    assert peak_megabytes(lambda: model.fit(X.tocsr())) < 500
    assert sparse.issparse(model.cluster_centers_)
    assert model.labels_[7] == -1
    assert np.isfinite(model.transform(X.tocsr())).all()


@each([method for method in STREAMING if method != TUNED])
def test_a_hundred_thousand_rows_need_no_matrix(method):
    X, _ = blobs(100_000, k=10, width=10)
    model = make(method, 10, n_jobs=2)
    assert peak_megabytes(lambda: model.fit(X).score(X)) < 500


@each([method for method in METHODS if method != TUNED])
def test_one_row_at_a_time(method):
    X, truth = blobs(60, k=10)
    model = make(method, 10).partial_fit(X[:0])
    for at in range(60):
        model.partial_fit(X[at : at + 1]).partial_fit(X[:0])
        if at == 3:
            with pytest.raises(ValueError, match="more rows"):
                model.predict(X)
    assert accuracy(truth, model.predict(X)) > 0.9


def test_the_large_search_is_close_to_the_exact_one():
    X, _ = blobs(5_000, k=12, width=20, gap=2)
    exact = KMedoids(12, random_state=0).fit(X)
    streamed = KMedoids(12, random_state=0, sample_size=3_000).fit(X)
    assert exact.inertia_ == pytest.approx(
        naive.loss(cdist(X, exact.cluster_centers_), np.ones(5_000), range(12))
    )
    assert streamed.inertia_ < 1.005 * exact.inertia_


@pytest.mark.parametrize("rows", [300, 30_000])
def test_every_form_of_init_is_where_the_search_starts(rows):
    X, truth = blobs(rows)
    wanted = np.array([np.flatnonzero(truth == cluster)[5] for cluster in (2, 0, 1)])
    assert KMedoids(3, init=wanted, max_iter=0).fit(X).medoid_indices_.tolist() == wanted.tolist()
    for init in (wanted.tolist(), X[wanted], np.eye(3)[(truth + 1) % 3]):
        np.testing.assert_array_equal(KMedoids(3, init=init).fit(X).labels_, (truth + 1) % 3)
    for init in ("best", [0, 0, 1], [0, 1, rows], X[:2], np.ones((rows, 3))):
        with pytest.raises(ValueError, match="init"):
            KMedoids(3, init=init).fit(X)


def test_as_published_finds_blobs_and_warns_of_a_lost_cluster():
    X, truth = blobs(2_000, k=5)
    assert accuracy(truth, IMMFC.as_published(5, 0.05, 1.0).fit(X).labels_) == 1
    with pytest.warns(UserWarning, match="share a medoid"):
        IMMFC.as_published(5, 0.05, 1e4).fit(X)


@pytest.mark.parametrize(
    "wrong",
    [
        {"n_clusters": 0},
        {"n_clusters": 2.5},
        {"n_clusters": 10**6},
        {"softness": 0},
        {"chunk_size": 3},
        {"sample_size": -1},
        {"shape": "round"},
        {"scale": "yes"},
        {"n_jobs": 0},
        {"random_state": -1},
    ],
)
def test_a_bad_parameter_is_refused_by_name(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        IMMFC(**{"n_clusters": 2, **wrong}).fit(blobs()[0])


def test_row_numbers_and_ids_continue_across_updates():
    X, _ = blobs(200)
    table = pd.DataFrame(X).add_prefix("x").assign(name=[f"{row:03}" for row in range(200)])
    model = KMedoids(4, random_state=0).fit(read(table[:100], id="name"))
    model.partial_fit(table[100:].assign(x0=500))
    assert model.medoid_indices_.max() >= 100
    assert [each.ids for each in model.exemplars_] == [[f"{r:03}"] for r in model.medoid_indices_]


@each(MAIN)
def test_none_of_a_hundred_shuffled_blobs_is_missed(method):
    rng = np.random.default_rng(0)
    truth = rng.integers(100, size=150_000)
    X = rng.normal(0, 8, (100, 10))[truth] + rng.normal(size=(len(truth), 10))
    for seed in range(3):
        assert accuracy(truth, make(method, 100, random_state=seed).fit(X).labels_) > 0.999


def test_a_connected_model_counts_its_vertices_as_real_rows(tmp_path):
    model = IMMFC(3, shape="connected", random_state=0).fit(blobs(600)[0])
    assert model.save(tmp_path / "model", predict_only=True) > 500
