import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from medoidal.evaluation import Contingency, accuracy, f_measure, nmi, precision_recall

pairs = st.lists(st.tuples(st.integers(0, 6), st.integers(-1, 5)), min_size=1, max_size=60)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(pairs, st.integers(0, 60))
def test_scores_follow_their_definitions_in_any_batches(rows, cut):
    truth, labels = np.array(rows).T
    table, n = contingency_matrix(truth, labels), len(rows)
    best_f = [max(2 * row / (row.sum() + table.sum(axis=0))) for row in table]
    expected = {
        "accuracy": table[linear_sum_assignment(-table)].sum() / n,
        "nmi": normalized_mutual_info_score(truth, labels, average_method="geometric"),
        "f_measure": table.sum(axis=1) @ best_f / n,
        "precision": table.max(axis=0).sum() / n,
        "recall": table.max(axis=1).sum() / n,
    }
    batched = Contingency().add(truth[:cut], labels[:cut]).add(truth[cut:], labels[cut:])
    assert batched.scores() == pytest.approx(expected)
    whole = [score(truth, labels) for score in (accuracy, nmi, f_measure)]
    assert [*whole, *precision_recall(truth, labels)] == pytest.approx(list(expected.values()))


@pytest.mark.parametrize("mean", ["arithmetic", "min", "max"])
def test_nmi_takes_the_other_means(mean):
    truth, labels = [0, 0, 0, 1, 1, 1], [0, 1, 2, 2, 3, 3]
    expected = normalized_mutual_info_score(truth, labels, average_method=mean)
    assert nmi(truth, labels, average_method=mean) == pytest.approx(expected)


@pytest.mark.parametrize(
    "truth",
    [
        ["a", "a", None, "b", "b"],
        np.array([1.0, 1.0, np.nan, 2.5, 2.5]),
        pd.Series(["a", "a", None, "b", "b"], dtype="category"),
        pd.Series([True, True, None, False, False], dtype="boolean"),
        pl.Series(["a", "a", None, "b", "b"]),
        pa.chunked_array([[1.0, 1.0], [float("nan"), 2.0, 2.0]]),
        pa.array(["a", "a", None, "b", "b"]).dictionary_encode(),
    ],
)
def test_rows_without_a_class_are_left_out(truth):
    table = Contingency().add(truth, [0, 0, 0, 1, 0])
    assert (table.accuracy(), table.n_rows, table.n_unlabelled) == (0.75, 4, 1)


def test_a_class_for_each_row_needs_no_dense_table():
    rows = np.arange(100_000)
    assert accuracy(rows, rows % 5000) == 0.05


@pytest.mark.parametrize(
    ("truth", "labels", "message"),
    [
        ([1, 2], [1], "truth has 2 rows and labels has 1"),
        ([], [], "No row has a true class"),
        ([None], [0], "No row has a true class"),
        ([1, 2], [0, None], "labels, row 1"),
        ([1, "a"], [0, 1], "truth must be a column"),
        ([1, 2], np.eye(2), r"labels has shape \(2, 2\)"),
        ([1, 2], [[0], [1]], "labels holds lists"),
    ],
)
def test_bad_columns_are_refused(truth, labels, message):
    with pytest.raises(ValueError, match=message):
        accuracy(truth, labels)
