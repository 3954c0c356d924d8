"""What holds for every estimator."""

import numpy as np
import pytest

from medoidal import load
from medoidal.evaluation import accuracy
from tests.samples import FUZZY, MEDOID, METHODS, STREAMING, WHOLE_MATRIX, blobs, each, make

LARGE = 40_000  # several spans, and more rows than the sample


def rows_for(method):
    return 900 if method in WHOLE_MATRIX else LARGE


def make_for_large(method, k=3, **parameters):
    model = make(method, k, **parameters)
    if isinstance(getattr(model, "chunk_size", None), float):
        model.set_params(chunk_size=500)
    return model


@each(METHODS)
def test_labels_are_predictions_in_any_batch(method):
    X, truth = blobs()
    model = make(method).fit(X)
    assert accuracy(truth, model.labels_) == 1
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_array_equal(model.transform(X[7:8]), model.transform(X)[7:8])
    assert model.score(X) == pytest.approx(-model.transform(X)[np.arange(300), model.labels_].sum())


@each(FUZZY)
def test_predict_is_the_largest_membership(method):
    X, _ = blobs(gap=2.5)
    model = make(method).fit(X)
    memberships = model.predict_proba(np.vstack([X, model.cluster_centers_]))
    np.testing.assert_allclose(memberships.sum(axis=1), 1)
    np.testing.assert_array_equal(memberships.argmax(axis=1)[:300], model.labels_)
    assert memberships.min() >= 0
    assert memberships.max(axis=1).min() < 0.9


@each(METHODS)
def test_only_fuzzy_methods_have_memberships(method):
    assert hasattr(make(method), "predict_proba") != ("kme" in method)


@each(METHODS)
def test_a_row_with_no_values_has_no_cluster(method):
    X, truth = blobs()
    X[5], X[9, 3] = np.nan, np.nan
    model = make(method).fit(X)
    assert np.flatnonzero(model.labels_ < 0).tolist() == [5]
    assert accuracy(np.delete(truth, 5), np.delete(model.labels_, 5)) == 1
    assert np.isfinite(model.transform(X)).all()
    if method in FUZZY:
        np.testing.assert_allclose(model.predict_proba(X)[5], 1 / 3)


@each(MEDOID)
def test_medoids_are_real_rows_that_have_weight(method):
    X, _ = blobs()
    weights = np.arange(300) % 3 == 0
    model = make(method).fit(X, sample_weight=weights)
    np.testing.assert_array_equal(model.cluster_centers_, X[model.medoid_indices_])
    np.testing.assert_array_equal(model.labels_[model.medoid_indices_], np.arange(3))
    for leader, exemplars in zip(model.medoid_indices_, model.exemplars_, strict=True):
        np.testing.assert_array_equal(exemplars.objects, X[exemplars.rows])
        assert exemplars.rows[0] == leader
        assert weights[exemplars.rows].all()
        assert exemplars.weights.sum() == pytest.approx(1)


@each(METHODS)
def test_weights_act_like_repeated_rows(method):
    X = np.random.default_rng(0).uniform(size=(600, 1))
    weights = np.where(X[:, 0] > 0.8, 12, 1)
    weighted = make(method, 1).fit(X, sample_weight=weights)
    repeated = make(method, 1).fit(np.random.default_rng(1).permutation(X.repeat(weights, axis=0)))
    assert weighted.cluster_centers_[0, 0] == pytest.approx(
        repeated.cluster_centers_[0, 0], abs=0.1
    )
    assert weighted.cluster_centers_[0, 0] > 0.7


@each(METHODS)
def test_one_seed_gives_one_result_on_any_number_of_threads(method, monkeypatch):
    monkeypatch.setattr("medoidal.distances.matrices.THREADED_BYTES", 0)
    X, _ = blobs(rows_for(method), gap=4)
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    one, four = (make_for_large(method, n_jobs=jobs).fit(X) for jobs in (1, 4))
    np.testing.assert_array_equal(one.transform(X[:99]), four.transform(X[:99]))
    np.testing.assert_array_equal(one.labels_, four.labels_)
    make(method, random_state=None).fit(X[:99])
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


@each(METHODS)
def test_a_file_gives_the_same_model_as_its_array(method, tmp_path):
    X, _ = blobs(gap=4)
    np.save(tmp_path / "rows.npy", X)
    from_file = make(method).fit(tmp_path / "rows.npy")
    np.testing.assert_array_equal(from_file.transform(X), make(method).fit(X).transform(X))


@each(METHODS)
def test_batch_sizes_do_not_change_partial_fit(method):
    X, truth = blobs(rows_for(method))
    models = [make_for_large(method), make_for_large(method)]
    for model, batches in zip(models, (2, 23), strict=True):
        for batch in np.array_split(X, batches):
            model.partial_fit(batch)
    np.testing.assert_array_equal(models[0].transform(X[:99]), models[1].transform(X[:99]))
    np.testing.assert_array_equal(model.labels_, model.predict(batch))
    assert accuracy(truth, model.predict(X)) > 0.999


@each([method for method in STREAMING if method != "immfc-published"])
def test_row_order_does_not_matter(method):
    X, truth = blobs(LARGE, k=6)
    order = np.argsort(truth, kind="stable")
    assert accuracy(truth[order], make_for_large(method, 6).fit(X[order]).labels_) > 0.999


@each(METHODS)
def test_a_loaded_model_is_as_one_never_saved(method, tmp_path):
    X, _ = blobs(600, gap=4)
    model = make(method).fit(X[:400])
    assert model.save(tmp_path / "whole") >= model.save(tmp_path / "small", predict_only=True)
    whole, small = load(tmp_path / "whole"), load(tmp_path / "small")
    assert type(whole) is type(model)
    np.testing.assert_array_equal(whole.labels_, model.labels_)
    np.testing.assert_array_equal(small.transform(X), model.transform(X))
    np.testing.assert_array_equal(
        whole.partial_fit(X[400:]).transform(X), model.partial_fit(X[400:]).transform(X)
    )
    with pytest.raises(ValueError, match="predict-only"):
        small.partial_fit(X)


@each(METHODS)
def test_bad_input_leaves_the_model_as_it_was(method):
    X, _ = blobs()
    model = make(method).fit(X)
    before, bad = model.transform(X), X.copy()
    bad[17, 2] = np.inf
    for change in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match=r"[Rr]ow 17\b.*column \W?2"):
            change(bad)
    with pytest.raises(ValueError, match="X has 3 features"):
        model.partial_fit(X[:, :3])
    assert model.n_samples_seen_ == 300
    np.testing.assert_array_equal(model.transform(X), before)


@each(METHODS)
def test_too_few_distinct_rows_are_counted(method):
    X = np.array([[0.0, 0], [5, 1], [1, 9]])
    with pytest.raises(ValueError, match="3 distinct rows"):
        make(method, 5).fit(X[np.arange(200) % 3])
    with pytest.raises(ValueError, match="4 distinct rows"):
        make(method, 10).fit(np.arange(8.0).reshape(4, 2))


@each([method for method in METHODS if method != "immfc-published"])
def test_units_offsets_and_dtypes_do_not_change_the_partition(method):
    X, _ = blobs(gap=7, width=2)
    expected = make(method).fit(X).labels_
    for changed in (X * 1e-6, X * 1e6, (X + 1e5).astype(np.float32), X + 1e12, X * 1e-30):
        assert accuracy(expected, make(method).fit(changed).labels_) == 1
    pixels = np.clip(X * 12 + 20, 0, 255).astype(np.uint8)
    untouched = pixels.copy()
    np.testing.assert_array_equal(
        make(method).fit(pixels).transform(pixels), make(method).fit(pixels * 1.0).transform(pixels)
    )
    np.testing.assert_array_equal(pixels, untouched)


@each(WHOLE_MATRIX)
def test_whole_matrix_methods_refuse_large_data(method):
    with pytest.raises(ValueError, match="Use IMMFC"):
        make(method).fit(np.zeros((100_000, 10)))
