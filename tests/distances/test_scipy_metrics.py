import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist, squareform

from medoidal.distances import METRICS
from medoidal.distances.scipy_metrics import BOOLEAN
from tests.distances.surveys import fitted, matrix

NAMES = [
    name for name, entry in METRICS.items() if "scipy_metrics:build" in entry.builders.values()
]
rng = np.random.default_rng(0)
ROWS = rng.random((30, 12)) * (rng.random((30, 12)) < 0.6)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        *((name, {}) for name in [*NAMES, "jaccard"]),
        ("minkowski", {"p": 3}),
        ("seuclidean", {"V": list(range(1, 13))}),
        ("mahalanobis", {"VI": np.eye(12) + 0.5}),
    ],
)
def test_agrees_with_scipy(name, params):
    expected = pdist(ROWS != 0 if name in BOOLEAN else ROWS, name, **params)
    assert_allclose(squareform(matrix(name, ROWS, **params), checks=False), expected, rtol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_zero_rows_and_constant_columns_give_finite_distances(name):
    rows = np.vstack([ROWS, np.zeros((2, 12))])
    rows[:, 0] = 0
    distances = matrix(name, rows)
    assert distances.max() < 100
    if name not in ("russellrao", "jensenshannon"):
        assert distances[-1, -2] == 0


def test_chebyshev_can_be_scaled():
    rows = ROWS[:, :2] * [1, 1000]
    expected = squareform(pdist(rows / rows.std(axis=0), "chebyshev"))
    assert_allclose(matrix("chebyshev", rows, True), expected, atol=1e-5)


@pytest.mark.parametrize(("name", "value"), [("canberra", np.nan), ("jensenshannon", -1)])
def test_a_value_that_the_metric_cannot_take_is_named(name, value):
    with pytest.raises(ValueError, match=f'Row 1, column 0: metric "{name}"'):
        fitted(name, ROWS[:, :2]).encode(np.array([[1, 1], [value, 1]]))
