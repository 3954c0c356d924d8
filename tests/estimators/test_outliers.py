import numpy as np
import pytest
from scipy.spatial.distance import cdist

from medoidal import IMMFC, KMedoids, load
from tests.kinds import KINDS, fitted, rows_of
from tests.samples import MAIN, METHODS, blobs, each, make


@each(METHODS)
def test_outliers_among_the_rows_of_the_fit_score_highest(method):
    X = blobs(600)[0]
    X[:4] += 9 * np.array([[0, 0, 1, 0], [0, 0, -1, 0], [0, 0, 0, 1], [0, 0, 0, -1]])
    scores = make(method).fit(X).outlier_score(X)
    assert set(np.argsort(-scores)[:4]) == {0, 1, 2, 3}
    assert scores[:4].min() > 1.5
    assert scores.min() > 0


@pytest.mark.parametrize("rows", [300, 40_000])
@pytest.mark.parametrize("seed", range(3))
def test_a_handful_of_stray_rows_do_not_vouch_for_each_other(rows, seed):
    X = blobs(rows, seed=seed)[0]
    X[:5] = X[0] + [0, 0, 25, 0] + np.random.default_rng(seed).normal(0, 0.1, (5, 4))
    assert (KMedoids(3, reject=True, random_state=seed).fit(X).labels_[:5] == -1).all()


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_group_is_rejected_and_known_ones_are_not(kind):
    model, _ = fitted(kind, reject=True)
    assert (model.predict(rows_of(kind, [3] * 30, seed=1)) == -1).all()
    assert np.mean(model.predict(rows_of(kind, np.arange(150) % 3, seed=1)) == -1) < 0.12


@pytest.mark.parametrize(
    ("reject", "least", "most"), [(True, 0.03, 0.07), (0.8, 0.15, 0.24), (0.99, 0.002, 0.02)]
)
def test_the_quantile_is_the_share_of_ordinary_rows_accepted(reject, least, most):
    X = blobs(12_000)[0]
    model = KMedoids(3, random_state=0).fit(X[:6_000]).set_params(reject=reject)
    rejected = model.predict(X[6_000:]) == -1
    assert least < rejected.mean() < most
    assert np.array_equal(rejected, model.outlier_score(X[6_000:]) > 1)


def test_loose_and_tiny_clusters_keep_their_rows():
    rng = np.random.default_rng(0)
    parts = [
        rng.normal(0, 1, (30_000, 3)),
        rng.normal(300, 8, (900, 3)),
        rng.normal(-5e3, 1, (30, 3)),
    ]
    labels = KMedoids(3, reject=True, random_state=0).fit(np.vstack(parts)).labels_
    assert np.mean(labels[30_000:-30] == -1) < 0.2
    assert np.mean(labels[-30:] == -1) < 0.35


@each(MAIN)
def test_what_always_holds_still_does(method):
    X = np.vstack([blobs(200)[0], [[900] * 4], [[np.nan] * 4]])
    model = make(method, 4, reject=True).fit(X)
    assert np.array_equal(model.labels_, model.predict(X))
    assert model.labels_[model.medoid_indices_].tolist() == [0, 1, 2, 3]
    assert model.outlier_score(X)[-2] > 100
    assert model.outlier_score(X)[-1] == 0
    assert model.outlier_score(X[5:6]) == model.outlier_score(X)[5]
    assert np.array_equal(model.transform(X), model.set_params(reject=False).transform(X))


def test_rejected_rows_are_told_from_empty_ones_and_have_equal_memberships():
    X = blobs()[0]
    model = IMMFC(3, reject=True, random_state=0).fit(X)
    new = np.vstack([model.cluster_centers_[:1], [[99] * 4], [[np.nan] * 4]])
    (labels,) = model.iter_labels(new, lambda _, labels: labels, "membership")
    assert labels.cluster.tolist() == [0, -1, -1]
    assert labels.rejected.tolist() == [False, True, False]
    assert labels.empty.tolist() == [False, False, True]
    assert labels.distance[1] > 100
    assert model.predict_proba(new)[1:] == pytest.approx(1 / 3)


def test_scores_have_no_unit_and_are_finite_where_all_rows_are_copies():
    X = blobs()[0]
    small, large = (
        KMedoids(3, random_state=0).fit(X * by).outlier_score(X * by) for by in (1e-6, 1e6)
    )
    assert small == pytest.approx(large, rel=1e-3)
    model = KMedoids(2, reject=True).fit(np.eye(2).repeat(100, axis=0))
    assert model.labels_.min() == 0
    assert 1 < model.outlier_score([[5, 5]])[0] < 100
    assert KMedoids(1, reject=True).fit([[1.0]]).predict([[1], [2]]).tolist() == [0, -1]


def test_rejecting_can_be_switched_on_after_loading(tmp_path):
    X = blobs()[0]
    model, new = KMedoids(3, random_state=0).fit(X), np.vstack([X, X + 50])
    model.save(tmp_path / "whole")
    model.outlier_score(X)
    assert model.save(tmp_path / "bare", predict_only=True) == 3
    assert model.set_params(reject=True).save(tmp_path / "rejecting", predict_only=True) > 70
    for name in ("whole", "rejecting"):
        loaded = load(tmp_path / name).set_params(reject=True)
        assert np.array_equal(loaded.predict(new), model.predict(new))
    with pytest.raises(ValueError, match="predict-only"):
        load(tmp_path / "bare").set_params(reject=True).predict(new)


def test_an_update_makes_its_rows_known():
    X = blobs()[0]
    model = KMedoids(3, reject=True, random_state=0).fit(X)
    assert (model.predict(X + 50) == -1).all()
    assert np.mean(model.partial_fit(X + 50).labels_ == -1) < 0.1


def test_a_precomputed_fit_can_reject():
    X = blobs()[0]
    model = KMedoids(3, metric="precomputed", random_state=0).fit(cdist(X, X))
    new = np.vstack([X[model.medoid_indices_], X[:1] + 50])
    assert model.set_params(reject=True).predict(cdist(new, X)).tolist() == [0, 1, 2, -1]


@pytest.mark.parametrize("reject", [0, 95, -0.1, "yes", None, np.nan])
def test_a_bad_value_of_reject_is_refused(reject):
    with pytest.raises(ValueError, match="reject must be"):
        IMMFC(3, reject=reject).fit(blobs()[0])
