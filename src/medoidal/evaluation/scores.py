"""Scores of a clustering against true classes.

Classes and clusters may be named by any numbers or strings. A row whose class is missing is left
out. Cluster -1, which holds the empty and the rejected rows, counts as one more cluster.
"""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from medoidal._base.types import Indices, Vector

Average = Literal["geometric", "arithmetic", "min", "max"]

_AVERAGES: dict[str, Callable[[float, float], float]] = {
    "geometric": lambda first, second: (first * second) ** 0.5,
    "arithmetic": lambda first, second: (first + second) / 2,
    "min": min,
    "max": max,
}


class Contingency:
    """How many rows of each class fell in each cluster, added up batch by batch.

    Its memory grows with the number of classes and clusters, never with the number of rows.

    Attributes
    ----------
    counts : sparse array of shape (n_classes, n_clusters)
        The rows of each class in each cluster.
    classes, clusters : dict
        From each name to its row or column of ``counts``.
    n_rows, n_unlabelled : int
        The rows that have a class, and those that have none.

    Examples
    --------
    >>> table = Contingency().add(["cat", "cat"], [0, 0]).add(["dog", "cat"], [1, 1])
    >>> table.accuracy()
    0.75
    """

    def __init__(self) -> None:
        self.classes: dict[Any, int] = {}
        self.clusters: dict[Any, int] = {}
        self.counts = sparse.csr_array((0, 0), dtype=np.int64)
        self.n_rows = 0
        self.n_unlabelled = 0

    def add(self, truth: Any, labels: Any, rows: Any = 1) -> "Contingency":
        """Count a batch.

        Parameters
        ----------
        truth, labels : list, or NumPy, pandas, Polars or Arrow column
            Each row's class and cluster.
        rows : int or array of int, default 1
            How many rows each pair of class and cluster stands for.

        Returns
        -------
        Contingency
            This table.
        """
        truth, labels = _column(truth, "truth"), _column(labels, "labels")
        if len(truth) != len(labels):
            raise ValueError(
                f"truth has {len(truth)} rows and labels has {len(labels)}. "
                "Give one class and one cluster for each row."
            )
        if labels.null_count:
            row = self.n_rows + self.n_unlabelled + pc.index(labels.is_null(), True).as_py()
            raise ValueError(f"labels, row {row}: the cluster is missing. Use -1 for no cluster.")
        rows = np.broadcast_to(np.asarray(rows, np.int64), len(truth))
        if truth.null_count:
            known = np.from_dlpack(truth.is_valid().cast(pa.int8())).view(bool)
            self.n_unlabelled, rows = self.n_unlabelled + int(rows[~known].sum()), rows[known]
        if truth.null_count == len(truth):
            return self
        if truth.null_count:
            truth, labels = truth.drop_null(), labels.filter(truth.is_valid())
        cells = _number(truth, self.classes), _number(labels, self.clusters)
        self.counts.resize(len(self.classes), len(self.clusters))
        self.counts += sparse.csr_array((rows.copy(), cells), self.counts.shape)
        self.n_rows += int(rows.sum())
        return self

    def accuracy(self) -> float:
        """The share of rows that the best one-to-one match of classes to clusters gets right.

        Returns
        -------
        float
            From 0 to 1, and higher is better.
        """
        from scipy.sparse.csgraph import min_weight_full_bipartite_matching

        counts = self._filled()
        counts = counts if counts.shape[0] <= counts.shape[1] else counts.T.tocsr()
        # A spare column for each row lets it stay unmatched. It is worth less than any real count.
        choices = sparse.hstack([2 * counts.shape[0] * counts, sparse.eye_array(counts.shape[0])])
        rows, columns = min_weight_full_bipartite_matching(choices.tocsr(), maximize=True)
        real = columns < counts.shape[1]
        return float(counts[rows[real], columns[real]].sum() / self.n_rows)

    def nmi(self, *, average_method: Average = "geometric") -> float:
        """Mutual information over a mean of the two entropies.

        Parameters
        ----------
        average_method : {"geometric", "arithmetic", "min", "max"}, default="geometric"
            The mean of the two entropies.

        Returns
        -------
        float
            From 0 to 1, and higher is better.
        """
        if average_method not in _AVERAGES:
            raise ValueError(f"average_method={average_method!r}: use {', '.join(_AVERAGES)}.")
        counts = self._filled()
        if 1 in counts.shape:
            return float(counts.shape == (1, 1))
        entropies = entropy(counts.sum(axis=0)), entropy(counts.sum(axis=1))
        # scikit-learn has this line, but importing it would add half a second to the command.
        shared = max(0.0, sum(entropies) - entropy(counts.data))
        return min(1.0, float(shared / _AVERAGES[average_method](*entropies)))

    def f_measure(self) -> float:
        """Each class's best F over the clusters, averaged by class size.

        Returns
        -------
        float
            From 0 to 1, and higher is better.
        """
        cells = self._filled().tocoo()
        class_sizes, cluster_sizes = cells.sum(axis=1), cells.sum(axis=0)
        cells.data = 2 * cells.data / (class_sizes[cells.row] + cluster_sizes[cells.col])
        return float(cells.max(axis=1).toarray().ravel() @ class_sizes / self.n_rows)

    def precision_recall(self) -> tuple[float, float]:
        """How pure the clusters are, and how whole the classes.

        Returns
        -------
        precision, recall : float
            The share of rows in their cluster's largest class, and in their class's largest
            cluster.
        """
        precision, recall = (self._filled().max(axis=axis).sum() / self.n_rows for axis in (0, 1))
        return float(precision), float(recall)

    def scores(self) -> dict[str, float]:
        """Every score by name.

        Returns
        -------
        dict of str to float
            With the keys "accuracy", "nmi", "f_measure", "precision" and "recall".
        """
        precision, recall = self.precision_recall()
        return {
            "accuracy": self.accuracy(),
            "nmi": self.nmi(),
            "f_measure": self.f_measure(),
            "precision": precision,
            "recall": recall,
        }

    def _filled(self) -> sparse.csr_array:
        if not self.n_rows:
            raise ValueError("No row has a true class, so there is nothing to score against.")
        return self.counts


def accuracy(truth: Any, labels: Any) -> float:
    """The share of rows that the best one-to-one match of classes to clusters gets right.

    Parameters
    ----------
    truth, labels : list, or NumPy, pandas, Polars or Arrow column
        Each row's class and cluster.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    Examples
    --------
    >>> accuracy(["cat", "cat", "dog", "dog"], [1, 1, 0, 1])
    0.75
    """
    return Contingency().add(truth, labels).accuracy()


def nmi(truth: Any, labels: Any, *, average_method: Average = "geometric") -> float:
    """Normalised mutual information, as scikit-learn's but with the IMMFC paper's mean.

    Parameters
    ----------
    truth, labels : list, or NumPy, pandas, Polars or Arrow column
        Each row's class and cluster.
    average_method : {"geometric", "arithmetic", "min", "max"}, default="geometric"
        The mean of the two entropies.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    References
    ----------
    Strehl and Ghosh, "Cluster Ensembles" (2002).
    """
    return Contingency().add(truth, labels).nmi(average_method=average_method)


def f_measure(truth: Any, labels: Any) -> float:
    """Each class's best F over the clusters, averaged by class size.

    Parameters
    ----------
    truth, labels : list, or NumPy, pandas, Polars or Arrow column
        Each row's class and cluster.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    References
    ----------
    Larsen and Aone, "Fast and Effective Text Mining Using Linear-time Document Clustering" (1999).
    """
    return Contingency().add(truth, labels).f_measure()


def precision_recall(truth: Any, labels: Any) -> tuple[float, float]:
    """How pure the clusters are, and how whole the classes.

    Parameters
    ----------
    truth, labels : list, or NumPy, pandas, Polars or Arrow column
        Each row's class and cluster.

    Returns
    -------
    precision, recall : float
        The share of rows in their cluster's largest class, and in their class's largest cluster.
    """
    return Contingency().add(truth, labels).precision_recall()


def _column(values: Any, name: str) -> pa.Array:
    """Values as one plain Arrow array, with null for every kind of missing value."""
    shape = getattr(values, "shape", (0,))
    if len(shape) != 1:
        raise ValueError(f"{name} has shape {shape}. Give one value for each row.")
    try:
        if not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        raise ValueError(f"{name} must be a column of numbers or of strings, not a mix.") from None
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if pa.types.is_nested(values.type):
        raise ValueError(f"{name} holds lists. Give one value for each row.")
    if pa.types.is_string_view(values.type):
        values = values.cast(pa.large_string())
    if pa.types.is_floating(values.type):
        values = values.cast(pa.float64())
        values = pc.if_else(pc.is_nan(values), None, values)
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _number(values: pa.Array, known: dict[Any, int]) -> Indices:
    """The number of each value in ``known``, which gains those that are new."""
    coded = values.dictionary_encode()
    numbers = [known.setdefault(name, len(known)) for name in coded.dictionary.to_pylist()]
    return np.array(numbers).take(np.asarray(coded.indices))


def entropy(sizes: Vector) -> float:
    """Of groups of these sizes, none of which is 0."""
    shares = sizes / sizes.sum()
    return -math.fsum(shares * np.log(shares))  # in any order, so that a perfect match scores 1
