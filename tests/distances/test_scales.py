import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from medoidal.distances import fit_metric
from tests.distances.surveys import fitted, survey


def scores(values, **options):
    metric = fit_metric("euclidean", survey(values, container="table file", **options))
    return metric.encode(values), metric


def loss(metric, points, medoids):
    return metric.nearest(points, points[medoids])[1].sum()


def middle(points, rows):
    return rows[((points[rows] - np.median(points[rows], axis=0)) ** 2).sum(axis=1).argmin()]


def test_auto_scales_table_files_and_leaves_arrays_alone():
    values = np.random.default_rng(0).normal([0, 5e4], [1, 1e4], (500, 2))
    assert_allclose(scores(values)[0].std(axis=0), 1, rtol=0.01)
    assert_allclose(fitted("auto", values).encode(values), values, rtol=1e-6)
    unscaled = fit_metric("auto", survey(values, container="table file"), scale=False)
    assert unscaled.settings() == {"scaling": "none"}


@pytest.mark.parametrize("size", [60, 400, 20_000])
def test_a_mistyped_income_neither_flattens_its_column_nor_takes_a_cluster(size):
    rng = np.random.default_rng(0)
    young = np.arange(size) % 2 == 0
    values = np.column_stack([rng.normal(np.where(young, 25, 65), 3), rng.normal(5e4, 1e4, size)])
    values[1, 1] = 1e9
    points, metric = scores(values)
    assert points[2:, 1].std() == pytest.approx(1, abs=0.05)
    assert points[1, 1] > points[2:, 1].max() + 4
    groups = [middle(points, np.flatnonzero(side)) for side in (young, ~young)]
    assert loss(metric, points, groups) < loss(metric, points, [middle(points, np.arange(size)), 1])


def test_a_small_far_group_is_worth_a_cluster():
    rng = np.random.default_rng(0)
    blobs = np.arange(100_000) % 3
    values = rng.normal(size=(100_030, 2))
    values[30:] += np.array([[0, 0], [8, 0], [4, 7]])[blobs]
    values[:30] += 1000
    points, metric = scores(values)
    first, *others = (30 + np.flatnonzero(blobs == blob) for blob in range(3))
    kept = [middle(points, rows) for rows in others]
    halves = [middle(points, first[side * values[first, 0] > 0]) for side in (1, -1)]
    with_far = loss(metric, points, [*kept, middle(points, first), 0])
    assert with_far < loss(metric, points, kept + halves)


def test_columns_of_one_unit_keep_their_proportions():
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (3000, 30)) * (rng.random((3000, 30)) < np.linspace(0, 0.9, 30))
    pixels[:, 1] //= 20
    plane = rng.normal(5e5, [2.4e5, 2e5], (500, 2))
    strip = rng.normal(0, [5, 1], (500, 2))
    for values, names in [(pixels, ()), (plane, ()), (strip, ("x", "y"))]:
        metric = scores(values, names=names)[1]
        assert metric.settings()["scaling"] == "shared"
        assert len(set(metric.factors)) == 1
    assert scores(strip)[1].settings()["scaling"] == "standard"

    beside = np.column_stack([pixels, rng.normal(0, 1e5, 3000), rng.random(3000) < 0.1])
    points, metric = scores(beside)
    assert metric.settings()["shared_unit"] == [str(column) for column in range(1, 30)]
    assert points[:, -2].std() == pytest.approx(1, abs=0.01)
    assert np.ptp(points[:, -1]) == 1


def test_rare_constant_and_empty_columns_are_harmless():
    values = np.zeros((20_000, 5))
    values[:, 0] = np.arange(20_000)
    values[1, 1], values[:, 2], values[:, 3:] = 1, 7, np.nan
    values[[1, 3], 4] = 1e9, 1e9 + 5  # like the lone 1, these miss the sample
    points, metric = scores(values, names=("time", "rare", "same", "none", "few"))
    assert metric.settings() == {"scaling": "standard", "constant": ["same"], "empty": ["none"]}
    assert_allclose(metric.between(points[:1], points[1:3]), [[1, 0]], atol=1e-3)
    assert_array_equal(points[[1, 3], 4], [0, 1])
    later = metric.encode(np.array([[0, 0, 1e6, 1e6, np.nan]]))
    assert metric.between(points[:1], later) < 2


def test_batch_sizes_do_not_change_the_metric():
    rng = np.random.default_rng(0)
    towns = [f"town {number}" for number in rng.integers(0, 3000, 9000)]
    table = pa.table({"income": rng.lognormal(0, 2, 9000), "town": towns})
    small, large = (fit_metric("auto", survey(table, batch=size)) for size in (700, 9000))
    assert small.cells == large.cells
    assert_array_equal(small.encode(table), large.encode(table))
