"""Where features meet: parameters set after a fit, threads, borrowed input, and attributes."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from medoidal import IMMFC, KMedoids, load
from medoidal.methods.kmedoids import KMedoidsMethod
from tests.kinds import rows_of
from tests.samples import MEDOID, METHODS, blobs, each, make

X = blobs(120)[0]


@each(METHODS)
def test_the_designed_attributes_exist_and_are_listed(method, tmp_path):
    names = ["labels_", "cluster_centers_", "n_clusters_", "metric_", "n_samples_seen_"]
    names += ["medoid_indices_", "exemplars_"] * (method in MEDOID)
    names += ["objective_", "n_iter_"] * (method != "immfc")
    names += ["m_"] * method.endswith("fcm") + ["inertia_"] * (method == "kmedoids")
    names += ["feature_weights_", "view_weights_"] * method.endswith("kmeans")
    assert not any(hasattr(make(method), name) for name in names)
    make(method).fit(X).save(tmp_path / "model")
    for model in (make(method).partial_fit(X), load(tmp_path / "model")):
        assert all(hasattr(model, name) for name in names)
        assert set(names) <= set(dir(model))
        assert hasattr(model, "medoid_indices_") == (method in MEDOID)
        assert not hasattr(model, "lables_")


def test_a_model_that_needs_more_rows_has_no_attributes_yet():
    model = IMMFC(3).partial_fit(X[:2])
    assert not hasattr(model, "labels_")
    assert not hasattr(model, "shape_")
    assert "predict" in dir(model)
    with pytest.raises(ValueError, match="give more rows"):
        model.predict(X)
    assert model.set_params(n_clusters=2).n_clusters_ == 2


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_a_predict_only_model_knows_how_many_rows_it_saw(metric, tmp_path):
    given = cdist(X, X) if metric == "precomputed" else X
    model = KMedoids(3, metric=metric).fit(given)
    model.save(tmp_path / "model", predict_only=True)
    loaded = load(tmp_path / "model")
    assert (loaded.n_samples_seen_, loaded.n_features_in_) == given.shape
    np.testing.assert_array_equal(loaded.predict(given[:7]), model.labels_[:7])


@pytest.mark.parametrize("fit", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    "change",
    [{"metric": "precomputed"}, {"metric": max}, {"scale": True}, {"feature_weights": "learn"}],
)
def test_what_the_first_fit_fixed_stays(fit, change, tmp_path):
    model, untouched = (getattr(make("immfc"), fit)(X) for _ in range(2))
    model.set_params(**change).save(tmp_path / "model")
    for same in (model, load(tmp_path / "model")):
        np.testing.assert_array_equal(same.transform(X), untouched.transform(X))
    with pytest.raises(ValueError, match=f"{next(iter(change))} has changed"):
        model.partial_fit(X)
    assert model.set_params(**untouched.get_params()).partial_fit(X).n_samples_seen_ == 240


@pytest.mark.filterwarnings("ignore:k = 5 is the best")
@pytest.mark.parametrize(("before", "after"), [(3, 2), (3, 5), ("auto", [5])])
def test_a_new_k_applies_from_the_next_batch(before, after):
    model = make("immfc", before).partial_fit(X).set_params(n_clusters=after)
    assert model.n_clusters_ == 3
    assert set(model.partial_fit(X).labels_) == set(range(np.max(after)))


def test_threads_share_one_last_step(monkeypatch):
    steps, gate = [], threading.Barrier(4)

    def counting(method, job, hints, solve=KMedoidsMethod.solve):
        steps.append(threading.Event().wait(0.05))
        return solve(method, job, hints)

    monkeypatch.setattr(KMedoidsMethod, "solve", counting)

    def predict(_):
        gate.wait()
        return model.predict(X)

    model = KMedoids(3).partial_fit(X)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(predict, range(4)))
    assert len(steps) == 1
    np.testing.assert_array_equal(answers, [copy.deepcopy(model).labels_] * 4)


@pytest.mark.parametrize("fit", ["fit", "partial_fit"])
def test_a_model_shares_no_series_with_its_user(fit):
    given, series = (rows_of("series", np.arange(30) % 3) for _ in range(2))
    model = getattr(make("kmedoids"), fit)(given)
    for row in given:
        row[:] = 0
    model.cluster_centers_[0][:] = 0
    model = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(model.labels_, model.predict(series))
    for centre, row in zip(model.cluster_centers_, model.medoid_indices_, strict=True):
        np.testing.assert_array_equal(centre, series[row])


def test_series_may_arrive_one_at_a_time():
    series, model = rows_of("series", np.arange(12) % 3), make("kmedoids", metric="dtw")
    for row in series:
        model.partial_fit([row])
    together = make("kmedoids").partial_fit(series)
    np.testing.assert_array_equal(model.transform(series), together.transform(series))


@each(METHODS)
def test_the_unit_of_the_weights_does_not_matter(method):
    expected = make(method).fit(X).labels_
    for weight in (1e-200, 1e100):
        model = make(method).fit(X, sample_weight=weight)
        assert len(set(zip(expected, model.labels_, strict=True))) == 3
    with pytest.raises(ValueError, match=r"at most 1e\+100"):
        make(method).fit(X, sample_weight=1e200)


@each([method for method in METHODS if "init" in make(method).get_params()])
def test_a_bad_start_is_refused_before_any_row_is_taken(method):
    for init in ("best", 3, None, {0: 1}):
        with pytest.raises(ValueError, match="init must be one of"):
            make(method, init=init).partial_fit(X)
    with pytest.raises(ValueError, match="max_iter must be a whole number from"):
        make(method, max_iter=10**30).partial_fit(X)


def test_as_published_does_not_blame_the_rows_when_its_clusters_share_medoids():
    with pytest.warns(ConvergenceWarning, match="Try a lower tu"):
        model = IMMFC.as_published(5, chunk_size=1.0, tu=1e4).fit(X)
    assert model.cluster_centers_.shape == (5, 4)


@pytest.mark.parametrize("name", ["metric", "executor", "checkpoint", "n_jobs"])
def test_a_parameter_of_the_wrong_type_is_named(name):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        IMMFC(3, **{name: np.eye(2)}).fit(X)


def test_a_start_that_an_update_outdates_can_be_replaced():
    model = make("fcm", init=np.eye(3)[np.arange(120) % 3]).fit(X).partial_fit(X)
    with pytest.raises(ValueError, match="set_params with another init"):
        model.predict(X)
    assert len(model.set_params(init="swaps").labels_) == 120


def test_a_subclass_with_any_sparse_start_is_saved_as_our_class(tmp_path):
    class Three(KMedoids):
        def __init__(self, start=None):
            super().__init__(3, init=start)
            self.start = start

    rows = sparse.csc_array(X)
    model = Three(rows[:3]).fit(rows)
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert type(loaded) is KMedoids
    np.testing.assert_array_equal(loaded.init.toarray(), X[:3])
    np.testing.assert_array_equal(loaded.predict(rows), model.labels_)


def test_advice_about_an_option_of_the_command_is_put_into_python(tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n" + "1,2\n3,4\n" * 20 + "1,2,3,4\n")
    with pytest.raises(ValueError, match=r"read\(X, delimiter=\.\.\.\) and read\(X, skip_rows="):
        IMMFC(2).fit(tmp_path / "rows.csv")
