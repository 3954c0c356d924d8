from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from medoidal.distances import Precomputed, precomputed

CONDENSED = pdist(np.random.default_rng(0).normal(size=(9, 2))).astype(np.float32)
SQUARE = squareform(CONDENSED)
ROWS, OTHERS = np.array([[8], [0], [3], [3]]), np.array([[3], [8], [1]])


@pytest.mark.parametrize("given", [SQUARE, CONDENSED])
def test_gathers_from_a_memory_map(given, tmp_path, monkeypatch):
    monkeypatch.setattr(precomputed, "STRIP_ENTRIES", 9)
    np.save(tmp_path / "distances.npy", given)
    metric = Precomputed.of(np.load(tmp_path / "distances.npy", mmap_mode="r"))
    assert isinstance(metric.matrix, np.memmap)
    assert metric.n_rows == 9
    assert_array_equal(metric.between(ROWS, OTHERS), SQUARE[ROWS, OTHERS.T])


def test_new_rows_against_the_fitted():
    metric = Precomputed.of(SQUARE[5:7].tolist(), columns=9)
    assert_array_equal(metric.between(np.array([[1]]), OTHERS), SQUARE[6, OTHERS.T])
    with pytest.raises(ValueError, match="does not keep"):
        replace(metric, matrix=None).between(ROWS, OTHERS)


@pytest.mark.parametrize(
    ("given", "columns", "message"),
    [
        (SQUARE[:3], None, "square"),
        (CONDENSED[:-1], None, "condensed"),
        (5.0, None, "square"),
        (SQUARE, 8, "each of the 8"),
        (sparse.csr_array(SQUARE), None, "dense"),
        ([["a"]], None, "real numbers"),
        (np.exp(-SQUARE), None, "similarities"),
    ],
)
def test_a_wrong_matrix_is_refused(given, columns, message):
    with pytest.raises(ValueError, match=message):
        Precomputed.of(given, columns)


@pytest.mark.parametrize("value", [np.nan, np.inf, -0.5])
def test_a_bad_entry_is_named(value):
    matrix = SQUARE.copy()
    matrix[3, 8] = value
    with pytest.raises(ValueError, match="Row 3, column 8"):
        Precomputed.of(matrix).between(ROWS, OTHERS)
