import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from medoidal import FCM, FCMdd, KMedoids
from medoidal.evaluation import (
    fuzzy_silhouette,
    medoid_silhouette,
    partition_coefficient,
    validity,
    xie_beni,
)
from tests.samples import blobs

DISTANCES = [[1, 4, 2], [3, 0, 6], [0, 0, 5]]
MEMBERSHIPS = [[0.6, 0.1, 0.3], [0, 1, 0], [0.5, 0.5, 0]]


def test_indices_of_a_worked_example():
    assert partition_coefficient(MEMBERSHIPS) == pytest.approx((0.46 + 1 + 0.5) / 3)
    assert xie_beni(DISTANCES, MEMBERSHIPS, 2) == pytest.approx((0.36 + 0.16 + 0.36) / 3 / 4)
    assert xie_beni(DISTANCES, MEMBERSHIPS, 2, m=1) == pytest.approx((0.6 + 1.6 + 1.2) / 3 / 4)
    assert xie_beni(DISTANCES, MEMBERSHIPS, 0) == np.inf
    assert medoid_silhouette(DISTANCES) == pytest.approx((0.5 + 1 + 0) / 3)
    assert fuzzy_silhouette(DISTANCES, MEMBERSHIPS) == pytest.approx((0.3 * 0.5 + 1) / 1.3)
    assert fuzzy_silhouette(DISTANCES, MEMBERSHIPS, alpha=0) == medoid_silhouette(DISTANCES)
    assert fuzzy_silhouette([[1, 1]], [[0.5, 0.5]]) == 0


def test_validity_adds_up_over_batches_and_leaves_out_empty_rows():
    X, _ = blobs(40_000, gap=4)
    model = FCM(3, random_state=0).fit(X)
    distances, memberships = cdist(X, model.cluster_centers_), model.predict_proba(X)
    assert validity(model, np.vstack([X, np.full((1, 4), np.nan)])) == pytest.approx(
        {
            "partition_coefficient": partition_coefficient(memberships),
            "xie_beni": xie_beni(distances, memberships, pdist(model.cluster_centers_).min()),
            "medoid_silhouette": medoid_silhouette(distances),
            "fuzzy_silhouette": fuzzy_silhouette(distances, memberships),
        },
        rel=1e-5,
    )


def test_validity_takes_any_metric_and_hard_models():
    X, _ = blobs()
    matrix = cdist(X, X, "cityblock")
    named = validity(FCMdd(3, metric="manhattan", random_state=0).fit(X), X)
    model = FCMdd(3, metric="precomputed", random_state=0).fit(matrix)
    assert validity(model, matrix) == pytest.approx(named, rel=1e-5)
    with pytest.raises(ValueError, match="square matrix of the fit"):
        validity(model, matrix[:7])
    words = ["cat", "cut", "cast", "horse", "hose", "horsed"]
    hard = validity(KMedoids(2, random_state=0).fit(words), words)
    assert hard["partition_coefficient"] == 1
    assert hard["fuzzy_silhouette"] == pytest.approx(hard["medoid_silhouette"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: partition_coefficient([0, 1, 1]), "memberships has shape"),
        (lambda: partition_coefficient(np.transpose(MEMBERSHIPS)), "row 0.*sum to 1"),
        (lambda: medoid_silhouette([[1], [2]]), "at least 2 clusters"),
        (lambda: medoid_silhouette([[1, 2], [np.nan, 1]]), "distances, row 1"),
        (lambda: fuzzy_silhouette(DISTANCES[:2], MEMBERSHIPS), "Both must be"),
        (lambda: fuzzy_silhouette(DISTANCES, MEMBERSHIPS, alpha=-1), "alpha must"),
        (lambda: xie_beni(DISTANCES, MEMBERSHIPS, -1), "separation must"),
        (lambda: validity(FCM(1).fit([[1], [2]]), [[1]]), "at least 2"),
        (lambda: validity(FCM(2).fit([[1], [2]]), [[np.nan]]), "No row"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
