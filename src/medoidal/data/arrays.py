"""Arrays, sparse matrices and lists that are already in memory."""

import hashlib
import pickle
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from medoidal._limits import MAX_COLUMNS
from medoidal._types import Batch, Indices, Matrix, Objects, Schema
from medoidal.data.source import Source


class WidthError(ValueError):
    """Input has another number of features than the model."""

    def __init__(self, found: int, expected: int) -> None:
        super().__init__(found, expected)
        self.found, self.expected = found, expected

    def __str__(self) -> str:
        return f"The data has {self.found} features, but the model expects {self.expected}."


class ArraySource(Source):
    """Rows of any kind that can be sliced."""

    def __init__(self, rows: Objects, schema: Schema) -> None:
        self.rows, self.schema, self.n_rows = rows, schema, rows.shape[0]

    def batches(
        self, size: int, start: int = 0, stop: int | None = None, *, whole: bool = False
    ) -> Iterator[Batch]:
        stop = self.n_rows if stop is None else min(stop, self.n_rows)
        for first in range(start, stop, size):
            yield Batch(first, self.rows[first : min(first + size, stop)])

    def take(self, rows: Indices, *, whole: bool = False) -> Batch:
        return Batch(int(rows[0]) if len(rows) else 0, self.rows[rows])

    def fingerprint(self) -> str:
        return hashlib.sha256(pickle.dumps(self.rows)).hexdigest()


def numbers(X: Any) -> Matrix:
    array = np.asarray(X)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if array.dtype.kind not in "biuf":
        array = array.astype(np.float64)
    if array.ndim != 2:
        raise ValueError(f"Expected a 2-D array, got {array.ndim}-D. Reshape your data.")
    if not array.shape[1]:
        raise ValueError(f"0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    if array.shape[1] > MAX_COLUMNS:
        raise ValueError(f"The data has more than {MAX_COLUMNS:,} columns.")
    return array


def as_source(X: Any, like: Schema | None = None, objects: bool = False) -> Source:
    if isinstance(X, Source):
        return X
    if sparse.issparse(X):
        rows = sparse.csr_array(X)
        schema = Schema("sparse", rows.shape[1])
    elif isinstance(X, list) and X and isinstance(X[0], str):
        rows, schema = np.array(X, dtype=object), Schema("text")
    else:
        rows = numbers(X)
        schema = Schema("numbers", rows.shape[1])
    if like is not None and like.width != schema.width:
        raise WidthError(schema.width, like.width)
    return ArraySource(rows, schema)


def read(X: Any, *, like: Schema | None = None, objects: bool = False) -> Source:
    return as_source(X, like, objects)
