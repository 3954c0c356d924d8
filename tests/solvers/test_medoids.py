from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from medoidal._kernels.cluster_means import weighted_means
from medoidal.solvers.chunk_medoids import represent
from medoidal.solvers.exemplars import _herd
from medoidal.solvers.farthest_first import farthest_first
from medoidal.solvers.fasterpam import swap_medoids
from medoidal.solvers.immfc_algorithm1 import fit_multi_medoids
from medoidal.solvers.kernel_kmeans import kernel_kmeans, partition
from medoidal.solvers.kmeans_plusplus import kmeans_plusplus
from medoidal.solvers.simplex import project_rows
from medoidal.solvers.ward import merge_pieces
from tests.naive import medoids as naive

quick = settings(derandomize=True, deadline=None, max_examples=20)
seeds = st.integers(0, 10**6)


def problem(seed, rows=24):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(rows, 3))
    return rng, cdist(points, points).astype(np.float32), rng.uniform(0.5, 3, rows)


@quick
@given(seeds, st.integers(1, 5), st.sampled_from([7, 300]))
def test_no_swap_improves_on_the_result(seed, k, candidates):
    rng = np.random.default_rng(seed)
    distances = cdist(rng.normal(size=(40, 2)), rng.normal(size=(candidates, 2))).astype("f4")
    weights = rng.uniform(0.1, 5, 40)
    found = swap_medoids(distances, weights, np.arange(k), 100)
    assert found.loss == pytest.approx(naive.loss(distances, weights, found.medoids))
    assert naive.best_swap_loss(distances, weights, list(found.medoids)) > found.loss * (1 - 1e-5)


@quick
@given(seeds, st.floats(0.01, 10))
def test_projection_is_eq_13(seed, tu):
    costs = np.random.default_rng(seed).uniform(size=(5, 7))
    expected = [naive.memberships(row, tu) for row in costs]
    np.testing.assert_allclose(project_rows(costs, tu), expected, atol=1e-12)


@quick
@given(seeds, st.floats(0.05, 2), st.integers(0, 12), st.integers(1, 6))
def test_algorithm_1_follows_the_paper_line_by_line(seed, tu, n_pairs, iterations):
    rng, R, _ = problem(seed)
    pairs, start = rng.permutation(24).reshape(12, 2)[:n_pairs], rng.dirichlet(np.ones(3), 24)
    found = fit_multi_medoids(R, np.ones(24), start, tu, pairs=pairs, max_iter=iterations, tol=0)
    U, V, objective = naive.algorithm_1(R.astype(float), start, tu, pairs, iterations)
    np.testing.assert_allclose(found.memberships, U, atol=1e-9)
    np.testing.assert_allclose(found.representation, V, atol=1e-9)
    assert found.objective == pytest.approx(objective)


@pytest.mark.parametrize("seed", range(4))
def test_algorithm_1_loses_nothing_by_its_shortlists(seed):
    """They take over late, where many rows still move a little and few have weight."""
    rng, R, _ = problem(seed, 200)
    start, ones = rng.dirichlet(np.ones(2), 200), np.ones(200)
    before = naive.algorithm_1(R.astype(float), start, 0.2, [], 19)[0]
    U, V, _ = naive.algorithm_1(R.astype(float), before, 0.2, [], 1)
    found = fit_multi_medoids(R, ones, start, 0.2, max_iter=20, tol=0)
    np.testing.assert_allclose(found.memberships, U, atol=1e-9)
    np.testing.assert_allclose(found.representation, V, atol=1e-9)
    np.testing.assert_allclose(found.medoid_costs, before.T @ R, atol=1e-9)


@quick
@given(seeds, st.floats(0.01, 2), st.integers(0, 12))
def test_the_objective_never_rises(seed, tu, n_pairs):
    rng, R, masses = problem(seed)
    pairs, start = rng.permutation(24).reshape(12, 2)[:n_pairs], rng.dirichlet(np.ones(4), 24)
    objectives = [
        fit_multi_medoids(R, masses, start, tu, pairs=pairs, max_iter=steps, tol=0).objective
        for steps in range(1, 12)
    ]
    assert np.diff(objectives).max() < 1e-9


@quick
@given(seeds)
def test_no_move_improves_on_regrouping(seed):
    _, R, masses = problem(seed)
    groups = kernel_kmeans(R, masses, np.arange(24) % 3, 3)
    assert groups.cost() == pytest.approx(naive.partition_cost(R, masses, groups.labels))
    for row, cluster in np.ndindex(24, 3):
        moved = np.where(np.arange(24) == row, cluster, groups.labels)
        assert naive.partition_cost(R, masses, moved) > groups.cost() * (1 - 1e-6)


@quick
@given(seeds, st.integers(1, 12))
def test_each_merge_adds_least_to_the_cost(seed, k):
    rng, R, masses = problem(seed)
    labels = rng.permutation(np.arange(24) % 10)
    merged = merge_pieces(partition(R, masses, labels, 10), masses, k)
    for _ in range(10 - k):
        pairs = combinations(np.unique(labels), 2)
        tried = [np.where(labels == gone, kept, labels) for kept, gone in pairs]
        labels = min(tried, key=lambda joined: naive.partition_cost(R, masses, joined))
    assert len(set(zip(labels, merged.labels, strict=True))) == len(merged.sizes) == min(k, 10)
    assert merged.cost() == pytest.approx(naive.partition_cost(R, masses, labels))
    assert merged.sums == pytest.approx((np.eye(min(k, 10))[merged.labels].T * masses) @ R)


def test_the_error_of_a_gain_is_its_spread_over_resamples():
    rng, R, masses = problem(0, rows=300)
    one, other = (kernel_kmeans(R, masses, rng.integers(4, size=300), 4) for _ in range(2))
    gains = [
        partition(R, masses * counts, other.labels, 4).cost()
        - partition(R, masses * counts, one.labels, 4).cost()
        for counts in rng.multinomial(300, np.full(300, 1 / 300), 500)
    ]
    assert one.error_of_gain(other, masses) == pytest.approx(np.std(gains), rel=0.15)


@quick
@given(seeds)
def test_each_spread_medoid_brings_the_chosen_closest_to_the_cluster(seed):
    _, R, masses = problem(seed)
    chosen = np.empty(5, np.int64)
    _herd(R, np.arange(24), R @ masses / masses.sum(), np.zeros(24), chosen)
    for step, row in enumerate(chosen):
        tried = [
            naive.energy_distance(R, masses / masses.sum(), [*chosen[:step], r]) for r in range(24)
        ]
        assert tried[row] == pytest.approx(min(tried), abs=1e-5)


@quick
@given(seeds)
def test_representatives_keep_the_mass_and_a_far_row(seed):
    rng = np.random.default_rng(seed)
    points, weights = rng.normal(size=(32, 2)), rng.uniform(1, 2, 32)
    points[13] = 1e5
    R = cdist(points, points).astype(np.float32)
    medoids, masses = represent(R[None], weights, rng.random((1, 2)))
    (far,) = np.flatnonzero(medoids[0, :, 0] == 13)
    assert masses[0, far].tolist() == [weights[13], 0]
    rest = np.delete(np.arange(32), 13)
    best = rest[np.argsort(weights[rest] @ R[np.ix_(rest, rest)])[:2]]
    np.testing.assert_array_equal(medoids[0, 1 - far], best)
    nearer = R[np.ix_(rest, best)].argmin(axis=1)
    np.testing.assert_allclose(masses[0, 1 - far], np.bincount(nearer, weights[rest]))


def test_starts_stop_at_the_distinct_rows():
    points = np.array([[0.0], [0], [1], [1], [1], [9]])
    R, weights = cdist(points, points).astype(np.float32), np.ones(6)
    assert farthest_first(R, weights, 5).tolist() == [2, 5, 0]
    assert sorted(kmeans_plusplus(R, weights, 5, np.random.default_rng(0))) == [0, 2, 5]


@quick
@given(seeds, st.integers(8, 500))
def test_kmeans_plusplus_draws_rows_by_their_weighted_distance(seed, rows):
    rng = np.random.default_rng(seed)
    points, weights = rng.normal(size=(rows, 2)), rng.uniform(1, 9, rows)
    R, expected = cdist(points, points).astype(np.float32), []
    for uniform in np.random.default_rng(seed).random(8):
        chances = np.cumsum(weights * R[expected].min(axis=0) if expected else weights)
        expected.append(np.searchsorted(chances, uniform * chances[-1], side="right"))
    assert kmeans_plusplus(R, weights, 8, np.random.default_rng(seed)).tolist() == expected


def test_means_pass_over_missing_values_and_fixed_columns():
    points = np.array([[1, 7, np.nan], [4, 8, np.nan], [9, 9, 9]], np.float32)
    centres, fixed = np.full((3, 3), 2, np.float32), np.array([False, True, False])
    means = weighted_means(points, np.array([2.0, 1, 1]), np.array([0, 0, 2]), centres, fixed)
    np.testing.assert_allclose(means, [[2, 2, 2], [2, 2, 2], [9, 2, 9]], atol=1e-6)
