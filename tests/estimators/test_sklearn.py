import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from medoidal import IMMFC, KMedoids
from medoidal.evaluation import accuracy
from tests.samples import METHODS, blobs, each, make

AS_FOR_KMEANS = "Weights equal repeated rows only statistically, as the start is random."


@each(METHODS)
@pytest.mark.filterwarnings("ignore")
def test_estimator_checks(method):
    expected = {
        "check_sample_weight_equivalence_on_dense_data": AS_FOR_KMEANS,
        "check_sample_weight_equivalence_on_sparse_data": AS_FOR_KMEANS,
    }
    results = check_estimator(
        make(method, 2, random_state=None), expected_failed_checks=expected, on_fail=None
    )
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failed
    assert len(results) > 40


def test_pipeline_and_grid_search():
    X, truth = blobs()
    pipeline = make_pipeline(StandardScaler(), IMMFC(3, random_state=0))
    assert accuracy(truth, pipeline.fit_predict(X[:, :2])) == 1
    search = GridSearchCV(KMedoids(random_state=0), {"n_clusters": [1, 3]}, cv=2).fit(X)
    assert search.best_params_ == {"n_clusters": 3}


def test_clone_shares_an_executor_and_pickle_drops_it():
    X, _ = blobs()
    with ThreadPoolExecutor(2) as pool:
        model = IMMFC(3, executor=pool, random_state=0).fit(X)
        assert clone(model).executor is pool
        copy = pickle.loads(pickle.dumps(model))
        assert copy.executor is None
        assert model.executor is pool
        np.testing.assert_array_equal(copy.predict(X), model.labels_)
