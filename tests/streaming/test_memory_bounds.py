"""Memory at thousands of clusters and on large rows, brought on sooner by smaller limits."""

import pickle
import tracemalloc
from concurrent.futures import Executor, Future

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from medoidal import FCM, IMMFC, KMedoids, read
from medoidal._base.parallel import SERIAL
from medoidal.evaluation import accuracy
from medoidal.methods import fcmdd
from medoidal.methods.steps import swaps
from medoidal.model.projection import Projection
from medoidal.solvers.sparse_fasterpam import swap_listed
from medoidal.streaming import budget, parts
from tests.naive import medoids as naive
from tests.samples import MAIN, each, make

K = 400


def groups(rows=6_000, k=K, skew=1):
    rng = np.random.default_rng(0)
    truth = np.append(np.arange(k), (k * rng.random(rows - k) ** skew).astype(int))
    return (rng.normal(0, 20, (k, 8))[truth] + rng.normal(size=(rows, 8))).astype("f4"), truth


@pytest.fixture
def few_pairs(monkeypatch):
    monkeypatch.setattr(budget, "MOST_PAIRS", 1 << 18)


def peak_megabytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("k", "rivals"), [(1, 27), (6, 3), (6, 24)])
def test_no_listed_swap_improves_on_the_result(seed, k, rivals):
    rng = np.random.default_rng(seed)
    points, weights = rng.normal(size=(60, 2)), rng.uniform(0.5, 2, 60)
    matrix = cdist(points, points[:30]).astype("f4")
    listed = np.hstack([matrix[:, :k].argsort()[:, :2], k + matrix[:, k:].argsort()[:, :rivals]])
    distances, allowed = np.take_along_axis(matrix, listed, 1), np.full(matrix.shape, np.inf)
    np.put_along_axis(allowed, listed, distances, 1)
    entries = sparse.coo_array((distances.ravel(), (np.indices(listed.shape)[0].flat, listed.flat)))
    entries.resize(matrix.shape)
    found = swap_listed(entries, weights, np.arange(k), 100)
    assert found.loss == pytest.approx(naive.loss(allowed, weights, found.medoids))
    assert naive.best_swap_loss(allowed, weights, list(found.medoids)) > found.loss * (1 - 1e-6)


@each(MAIN)
@pytest.mark.parametrize("skew", [1, 3])
def test_the_search_without_a_matrix_is_as_good_and_small(method, skew, request, monkeypatch):
    X, truth = groups(skew=skew)
    options = {"shape": "compact"} if method == "immfc" else {}
    monkeypatch.setattr(budget, "MANY_MEDOIDS", K + 1)
    with_matrix, model = make(method, K, **options).fit(X), make(method, K, n_jobs=1, **options)
    request.getfixturevalue("few_pairs")
    labels = make(method, K, n_jobs=2, **options).fit(X).labels_
    assert peak_megabytes(lambda: model.fit(X)) < 20  # its largest matrix took 34
    np.testing.assert_array_equal(model.labels_, labels)
    assert -model.score(X) < -1.003 * with_matrix.score(X)
    if skew == 1:  # otherwise chance decides which of the large groups are worth splitting
        assert accuracy(truth, labels) > accuracy(truth, with_matrix.labels_) - 0.01


@each(MAIN)
def test_every_one_of_many_wide_clusters_gets_a_medoid(method):
    rng, truth = np.random.default_rng(0), np.arange(10_000) % 250
    X = rng.normal(size=(250, 256))[truth] + rng.normal(size=(10_000, 256))
    options = {"shape": "compact"} if method == "immfc" else {}
    assert accuracy(truth, make(method, 250, **options).fit(X).labels_) > 0.995


@pytest.mark.parametrize("k", [150, 250])
@pytest.mark.parametrize("seed", range(4, 8))
def test_heavy_rows_are_medoids_though_others_lie_farther(k, seed):
    X, weights = np.random.default_rng(1).normal(size=(6_000, 4)), np.ones(6_000)
    weights[:100] = 1e4
    model = KMedoids(k, random_state=seed).fit(X, sample_weight=weights)
    assert np.isin(np.arange(100), model.medoid_indices_).all()


def test_a_start_in_one_corner_ends_nearly_as_well():
    X = np.random.default_rng(1).normal(size=(10_000, 2))
    cornered = KMedoids(300, init=np.argsort(X[:, 0])[:300], random_state=0).fit(X)
    assert cornered.inertia_ < 1.02 * KMedoids(300, random_state=0).fit(X).inertia_


def test_rows_list_their_nearest_medoids_and_the_rivals_as_near():
    rng, metric = np.random.default_rng(0), Projection("euclidean", np.zeros((1, 1), "f4"), 1.0)
    rows, candidates = rng.random((1_100, 3), "f4"), rng.random((90, 3), "f4")
    start, matrix = np.arange(0, 90, 3), metric.between(rows, candidates)
    ranked, is_medoid = np.sort(matrix[:, start]), np.isin(np.arange(90), start)
    wanted = np.where(is_medoid, matrix <= ranked[:, 5:6], matrix < ranked[:, 2:3])
    listed = swaps.listed_distances(metric, rows, candidates, start, SERIAL)
    np.testing.assert_array_equal(listed.toarray(), matrix * wanted)


@each(["hofcmd", "ofcmd"])
def test_fuzzy_medoids_settle_in_halves_without_a_matrix(method, request, monkeypatch):
    X, truth = groups()
    with_matrix = make(method, K, m=1.2, init=X[:K]).fit(X)
    request.getfixturevalue("few_pairs")
    monkeypatch.setattr(fcmdd, "JUDGED_PAIRS", budget.MOST_PAIRS // 4)
    in_halves = make(method, K, m=1.2, init=X[:K]).fit(X)
    np.testing.assert_array_equal(in_halves.medoid_indices_, with_matrix.medoid_indices_)
    assert accuracy(truth, make(method, K).fit(X).labels_) > 0.99
    assert peak_megabytes(lambda: make(method, K, n_jobs=1).fit(X)) < 20  # a matrix took 67


@pytest.mark.parametrize("init", ["random", "farthest", "rows", "centres", "memberships"])
def test_every_start_works_without_a_matrix(init, few_pairs):
    X, truth = groups(k=50)
    given = {"rows": np.arange(50), "centres": X[:50], "memberships": np.eye(50)[truth]}
    labels = KMedoids(50, init=given.get(init, init), random_state=0).fit(X).labels_
    assert accuracy(truth, labels) == 1
    assert init not in given or np.array_equal(labels, truth)


def test_a_start_with_no_swaps_is_as_good_as_on_a_matrix(monkeypatch):
    X, _ = groups(k=budget.MANY_MEDOIDS)
    model = KMedoids(budget.MANY_MEDOIDS, max_iter=0, random_state=0)
    loss = model.fit(X).inertia_
    monkeypatch.setattr(budget, "MANY_MEDOIDS", len(X))
    assert model.fit(X).inertia_ == loss


def test_learned_weights_settle_region_by_region(few_pairs):
    X, truth = groups(k=20)
    model = IMMFC(20, feature_weights="learn", shape="compact", random_state=0)
    assert accuracy(truth, model.fit(X).labels_) == 1


def test_outlier_scores_are_calibrated_without_a_whole_matrix():
    X, _ = groups(k=600)
    model = KMedoids(600, init=np.arange(600), max_iter=0, n_jobs=1).fit(X)
    KMedoids(3).fit(X[:99]).outlier_score(X[:1])  # compiles
    assert peak_megabytes(lambda: model.outlier_score(X[:1])) < 15  # a whole matrix takes 29


class Scales(Executor):
    """Runs tasks in turn, and weighs what each returns."""

    _max_workers, heaviest = 1, 0

    def submit(self, function, part):
        future = Future()
        future.set_result(function(part))
        self.heaviest = max(self.heaviest, len(pickle.dumps(future.result())))
        return future


@pytest.mark.parametrize("k", [3, 100])
def test_a_task_returns_a_bounded_number_of_bytes(k, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "RETURNED_BYTES", 1 << 20)
    X, _ = groups(900_000 // k, k)
    np.save(path := tmp_path / "rows.npy", X)
    model = IMMFC(k, shape="compact", random_state=0).fit(X[:1_000])
    expected = model.predict_proba(X)
    np.testing.assert_array_equal(
        model.set_params(executor=(scales := Scales())).predict_proba(path), expected
    )
    assert 0 < scales.heaviest < 1 << 20


@each(MAIN)
def test_the_sample_of_wide_rows_is_bounded_in_bytes(method, tmp_path, monkeypatch):
    for module, name in ((budget, "SAMPLE"), (budget, "CANDIDATE"), (parts, "SPAN")):
        monkeypatch.setattr(module, f"{name}_BYTES", getattr(module, f"{name}_BYTES") // 64)
    rng, truth = np.random.default_rng(0), np.arange(4_000) % 5
    X = rng.standard_normal((5, 2_000), "f4")[truth] + rng.standard_normal((4_000, 2_000), "f4")
    np.save(path := tmp_path / "rows.npy", X)
    model = make(method, 5, n_jobs=1, **({"shape": "compact"} if method == "immfc" else {}))
    assert accuracy(truth, model.fit(path).labels_) == 1
    assert peak_megabytes(lambda: model.fit(path)) < 20  # the rows take 32


def test_batches_of_long_categories_are_sized_by_their_text():
    truth = np.arange(2_000) % 3
    table = pa.table({"x": truth * 1.5, "note": [str(group) * 10_000 for group in truth]})
    model = KMedoids(3, random_state=0).fit(read(table, categorical=["note"]))
    sizes = list(model.model_.iter_labels(table, lambda batch, _: batch.objects.nbytes))
    assert max(sizes) <= parts.SPAN_BYTES < sum(sizes)
    assert accuracy(truth, model.labels_) == 1


def test_fuzzy_cmeans_starts_without_a_matrix(few_pairs):
    X, truth = groups(k=50)
    assert accuracy(truth, FCM(50, random_state=0).fit(X).labels_) == 1
