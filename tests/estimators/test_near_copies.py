import numpy as np
import pytest

from medoidal import IMMFC, KMedoids, choose_k
from medoidal.evaluation import accuracy


def copied(topics=4, pull=1.0, copies=12, seed=0):
    """Embeddings of 120 documents in some topics, each with its near copies."""
    rng, documents = np.random.default_rng(seed), np.arange(120 * copies) % 120
    originals = pull * rng.normal(size=(topics, 96))[np.arange(120) % topics]
    originals += rng.normal(size=originals.shape)
    X = originals[documents] + rng.normal(0, 0.1, (len(documents), 96))
    return X / np.linalg.norm(X, axis=1, keepdims=True), documents % topics


@pytest.mark.parametrize("estimator", [IMMFC, KMedoids])
@pytest.mark.parametrize("seed", range(3))
def test_near_copies_do_not_hide_their_topics(estimator, seed):
    X, truth = copied(seed=seed)
    assert accuracy(truth, estimator(random_state=0).fit_predict(X)) == 1


@pytest.mark.parametrize("repeats", [2, 10])
def test_nor_if_every_row_is_repeated_exactly(repeats):
    assert choose_k(np.tile(copied()[0], (repeats, 1))).n_clusters == 4


def test_they_are_the_clusters_where_there_are_no_topics():
    assert choose_k(copied(pull=0)[0]).n_clusters == 120


def test_or_where_they_fill_a_neighbourhood():
    assert choose_k(copied(copies=40)[0]).n_clusters == 120


def test_or_where_a_range_asks_for_them():
    assert choose_k(copied()[0], range(115, 125)).n_clusters == 120


def test_small_tight_clusters_survive_beside_larger_ones():
    rng, truth = np.random.default_rng(0), np.repeat(np.arange(10), [40] * 3 + [25] * 7)
    X = rng.normal(size=(10, 128))[truth] + rng.normal(0, 0.15, (len(truth), 128))
    assert choose_k(X, metric="cosine").n_clusters == 10


def test_and_beside_topics_that_they_are_no_part_of():
    rng, truth = np.random.default_rng(0), np.repeat(np.arange(43), [300] * 3 + [20] * 40)
    spreads = np.where(truth < 3, 1, 0.15)[:, None]
    X = rng.normal(size=(43, 128))[truth] + rng.normal(0, spreads, (len(truth), 128))
    assert choose_k(X, metric="cosine").n_clusters == 43


def test_copies_of_some_documents_are_no_clusters_beside_their_topics():
    rng, documents = np.random.default_rng(0), np.r_[np.arange(600), np.arange(1_600) % 80]
    originals = 0.7 * rng.normal(size=(4, 96))[np.arange(600) % 4] + rng.normal(size=(600, 96))
    X = originals[documents] + rng.normal(0, 0.1, (len(documents), 96))
    assert choose_k(X, metric="cosine").n_clusters == 4


@pytest.mark.parametrize(("pull", "seed"), [(1, 0), (1.5, 2)])
def test_copies_of_many_small_topics_keep_those_topics(pull, seed):
    rng, documents = np.random.default_rng(seed), np.arange(2_000) % 400
    originals = pull * rng.normal(size=(80, 128))[np.arange(400) % 80] + rng.normal(size=(400, 128))
    X = originals[documents] + rng.normal(0, 0.1, (len(documents), 128))
    assert choose_k(X, metric="cosine").n_clusters == 80


def test_sets_on_both_sides_of_the_limit_are_treated_alike():
    rng, documents = np.random.default_rng(0), np.arange(4_500) % 300
    originals = 0.5 * rng.normal(size=(2, 128))[np.arange(300) % 2] + rng.normal(size=(300, 128))
    X = originals[documents] + rng.normal(0, 0.22, (len(documents), 128))
    assert choose_k(X, metric="cosine").n_clusters == 2


def test_so_are_documents_with_few_copies_and_with_many():
    rng = np.random.default_rng(0)
    documents = np.repeat(np.arange(150), rng.integers(1, 41, 150))
    originals = rng.normal(size=(5, 128))[np.arange(150) % 5] + rng.normal(size=(150, 128))
    X = originals[documents] + rng.normal(0, 0.1, (len(documents), 128))
    assert choose_k(X, metric="cosine").n_clusters == 5


def test_a_few_documents_with_very_many_copies_are_no_clusters_either():
    rng = np.random.default_rng(0)
    documents = np.repeat(np.arange(600), [80] * 3 + [10] * 120 + [1] * 477)
    originals = 0.5 * rng.normal(size=(4, 96))[np.arange(600) % 4] + rng.normal(size=(600, 96))
    X = originals[documents] + rng.normal(0, 0.1, (len(documents), 96))
    assert choose_k(X, metric="cosine").n_clusters == 4


def test_tight_clusters_that_mostly_fill_a_neighbourhood_all_stay():
    rng, documents = np.random.default_rng(0), np.repeat(np.arange(100), [25] * 40 + [45] * 60)
    originals = rng.normal(size=(5, 128))[np.arange(100) % 5] + rng.normal(size=(100, 128))
    X = originals[documents] + rng.normal(0, 0.1, (len(documents), 128))
    assert choose_k(X, metric="cosine").n_clusters == 100
