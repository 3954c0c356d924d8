"""Generated rows of every kind: some of known groups, and some of a group that is like no other."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from medoidal import IMMFC


def _table(rng, groups):
    return pa.table(
        {
            "age": np.array([25, 50, 75, 160])[groups] + rng.normal(size=len(groups)),
            "town": np.array(["Ayr", "Bath", "Cork", "Derry"])[groups].tolist(),
            "noise": rng.normal(size=len(groups)),
        }
    )


def _words(rng, groups):
    words = np.array(["necessarily", "rhododendron", "platypuses", "kilimanjaro"])[groups]
    places, letters = rng.integers(10, size=len(groups)), rng.choice(list("qvwxz"), len(groups))
    return [w[:at] + new + w[at + 1 :] for w, at, new in zip(words, places, letters, strict=True)]


def _documents(rng, groups):
    return [
        " ".join([f"topic{group}", *(f"t{group}w{word}" for word in rng.integers(14, size=24))])
        for group in groups
    ]


def _series(rng, groups):
    shapes = (lambda t: np.sin(9 * t), lambda t: 2 * t - 1, lambda t: 1 - 2 * t, lambda t: t + 5)
    times = [np.linspace(0, 1, length) for length in rng.integers(20, 40, len(groups))]
    return [shapes[g](t) + rng.normal(0, 0.1, len(t)) for g, t in zip(groups, times, strict=True)]


def _sparse(rng, groups):
    values = np.kron(np.eye(4), np.ones(5))[groups] * rng.uniform(0.7, 1.3, (len(groups), 20))
    return sparse.csr_array(values)


def _numbers(rng, groups):
    return 12 * np.eye(4)[groups] + rng.normal(size=(len(groups), 4))


KINDS = {
    "numbers": (_numbers, {}),
    "function": (_numbers, {"metric": lambda a, b: float(abs(a - b).max())}),
    "learned weights": (_numbers, {"feature_weights": "learn"}),
    "table": (_table, {}),
    "words": (_words, {}),
    "documents": (_documents, {}),
    "series": (_series, {}),
    "sparse": (_sparse, {"metric": "cosine"}),
}


def rows_of(kind, groups, seed=0):
    """A row for each of the ``groups``, which are numbers from 0 to 3."""
    return KINDS[kind][0](np.random.default_rng(seed), np.asarray(groups))


def fitted(kind, rows=120, **parameters):
    """A model of groups 0 to 2, and its cluster for each."""
    model = IMMFC(3, random_state=0, **KINDS[kind][1], **parameters)
    model.fit(rows_of(kind, np.arange(rows) % 3))
    return model, model.labels_[:3]
