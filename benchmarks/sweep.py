"""Every estimator, metric, format and call on generated inputs of extreme shapes.

The folder given is used for scratch.
"""

import json
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.metrics import pairwise_distances_argmin

import medoidal
from benchmarks.harness import command, heading, row, run_cases
from benchmarks.medoids import one_batch_pam
from medoidal import IMMFC, KMedoids
from medoidal._base.method_names import METHODS as ESTIMATORS
from medoidal._base.method_names import estimator_class
from medoidal._base.parallel import one_blas_thread
from medoidal._kernels import pairwise
from medoidal.distances import METRICS
from medoidal.solvers.fasterpam import swap_medoids


def blobs(rows, width, k, dtype=np.float32):
    rng = np.random.default_rng([rows, width, k])
    X = rng.standard_normal((rows, width), np.float32)
    X += rng.uniform(0, 6 * k ** (1 / width), (k, width)).astype(np.float32)[
        rng.integers(k, size=rows)
    ]
    return X.astype(dtype, copy=False)


SHAPES = {
    "300 x 8, k = 3": (partial(blobs, 300, 8, 3), 3),
    "3,000 x 8, k = 5": (partial(blobs, 3_000, 8, 5), 5),
    "4,000 x 2, k = 10": (partial(blobs, 4_000, 2, 10), 10),
    "4,000 x 16, k = 150": (partial(blobs, 4_000, 16, 150), 150),
    "10,000 x 8, k = 200": (partial(blobs, 10_000, 8, 200), 200),
    "5,000 x 32, k = 20": (partial(blobs, 5_000, 32, 20), 20),
    "3,000,000 x 8, k = 10": (partial(blobs, 3_000_000, 8, 10), 10),
    "100,000 x 2, k = 2": (partial(blobs, 100_000, 2, 2), 2),
    "10,000 x 5,000, k = 10": (partial(blobs, 10_000, 5_000, 10), 10),
    "100,000 x 8, k = 1,000": (partial(blobs, 100_000, 8, 1_000), 1_000),
    "100,000 x 32 float64, k = 10": (partial(blobs, 100_000, 32, 10, np.float64), 10),
    "100,000 x 8, 200 distinct, k = 10": (lambda: np.tile(blobs(200, 8, 10), (500, 1)), 10),
}
PEER_ROWS = 1_000_000  # OneBatchPAM needs about 7 kB a row


def seconds(work, patience=0.5):
    """The fastest of some runs. One that is slow even so has run twice, so it has compiled."""
    times = []
    while len(times) < 2 or (sum(times[1:]) < patience and len(times) < 200):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def shown(value):
    return f"{value * 1e3:.3g} ms" if value < 1 else f"{value:.3g} s"


def fitting(estimator, k, X, **parameters):
    return seconds(lambda: estimator(n_clusters=k, random_state=0, **parameters).fit(X))


def shapes(_):
    ours = "KMedoids", "IMMFC, compact", "IMMFC"
    heading("Fit and label", "input", *ours, "OneBatchPAM", "KMeans, 1 start")
    for name, (make, k) in SHAPES.items():
        X = make()
        peer = partial(one_batch_pam(k, "euclidean"), X, 0)
        compact = fitting(IMMFC, k, X, shape="compact")
        times = [fitting(KMedoids, k, X), compact, fitting(IMMFC, k, X)]
        peers = shown(seconds(peer)) if len(X) <= PEER_ROWS else "not run"
        row(name, *map(shown, times), peers, shown(fitting(KMeans, k, X, n_init=1)))


def growth(_):
    """From 100,000 x 20 with k = 10, or 2,000 rows for a whole matrix, to ten times of each."""
    heading(
        "Time, and its factor at ten times", "method", "300 rows", "base", "rows", "columns", "k"
    )
    for method in ESTIMATORS:
        rows, estimator = 2_000 if method in ("pfc", "fcmdd") else 100_000, estimator_class(method)
        fixed = {"chunk_size": 5_000, "tu": 1.0} if method == "immfc-published" else {}
        rows = 10_000 if fixed else rows
        base, *larger = (
            fitting(estimator, k, blobs(n, width, k), **fixed)
            for n, width, k in (
                (rows, 20, 10),
                (10 * rows, 20, 10),
                (rows, 200, 10),
                (rows, 20, 100),
            )
        )
        small = fitting(estimator, 3, blobs(300, 8, 3))
        row(estimator.__name__, shown(small), shown(base), *(f"{one / base:.1f}" for one in larger))


def calls(_):
    heading(
        "Calls on a compact model of 16 columns, k = 10",
        "call",
        "ours",
        "beside",
        "its time",
        "ratio",
    )
    X = blobs(1_000_000, 16, 10)
    model = IMMFC(10, shape="compact", random_state=0).fit(X)
    hard, peer = KMedoids(10, random_state=0).fit(X), KMeans(10, n_init=1, random_state=0).fit(X)
    few, one, batches = blobs(300, 16, 10), X[:1], np.split(X[:100_000], 1_000)

    def in_batches(estimator):
        learner = estimator(10, random_state=0)
        for batch in batches:
            learner.partial_fit(batch)
        return learner.cluster_centers_

    def fit(estimator, rows, k=10, **parameters):
        return lambda: estimator(k, random_state=0, **parameters).fit(rows)

    ten_starts, whole_fit = fit(KMeans, few, n_init=10), fit(IMMFC, X)
    for name, ours, other, theirs in [
        ("`predict`, 1 row", lambda: model.predict(one), "KMeans", lambda: peer.predict(one)),
        (
            "`predict_proba`, 1 row",
            lambda: model.predict_proba(one),
            "KMeans",
            lambda: peer.transform(one),
        ),
        ("`predict`, 1 million", lambda: model.predict(X), "KMeans", lambda: peer.predict(X)),
        ("the same, `KMedoids`", lambda: hard.predict(X), "KMeans", lambda: peer.predict(X)),
        (
            "`predict_proba`, 1 million",
            lambda: model.predict_proba(X),
            "KMeans `transform`",
            lambda: peer.transform(X),
        ),
        ("`fit`, 300 rows", fit(IMMFC, few, shape="compact"), "KMeans, 10 starts", ten_starts),
        ('the same, `shape="auto"`', fit(IMMFC, few), "KMeans, 10 starts", ten_starts),
        ("the same, `KMedoids`", fit(KMedoids, few), "KMeans, 10 starts", ten_starts),
        (
            "`partial_fit`, 1,000 x 100 rows",
            partial(in_batches, IMMFC),
            "MiniBatchKMeans",
            partial(in_batches, MiniBatchKMeans),
        ),
        (
            "`choose_k`, 1 million",
            lambda: medoidal.choose_k(X, random_state=0),
            "our `fit`",
            whole_fit,
        ),
        ("`describe`", model.describe, "our `fit`", whole_fit),
    ]:
        first, second = seconds(ours), seconds(theirs)
        row(name, shown(first), other, shown(second), f"{first / second:.2f}")


def metrics(_):
    heading(
        "KMedoids by metric, k = 10",
        "metric",
        "input",
        "fit and label",
        "scikit-learn, labels alone",
    )
    rng, X = np.random.default_rng(0), np.abs(blobs(50_000, 16, 10))
    words = ["".join(map(chr, 97 + (row % 26).astype(int))) for row in X]
    wide = sparse.random_array((50_000, 100_000), density=3e-4, rng=0, format="csr")
    inputs = {
        "haversine": ("50,000 places", rng.uniform(-80, 80, (50_000, 2))),
        "levenshtein": ("50,000 words", words),
        "ngram": ("50,000 lines", [" ".join(words[at - 8 : at]) for at in range(8, 50_000)]),
        "jaccard": ("50,000 x 100,000 sparse", wide),
    }
    yes_no = ["dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule"]
    inputs |= dict.fromkeys(yes_no, ("50,000 x 16 yes/no", np.median(X) < X))
    for name in (name for name in METRICS if name != "precomputed"):
        what, rows = inputs.get(name, ("50,000 x 16", X))
        try:
            peer = shown(seconds(partial(pairwise_distances_argmin, rows, rows[:10], metric=name)))
        except (TypeError, ValueError):  # it lacks this metric, or this kind of input
            peer = ""
        row(name, what, shown(fitting(KMedoids, 10, rows, metric=name)), peer)


def formats(options):
    heading(
        "The command by format, 16 columns",
        "file",
        "rows",
        "pandas reads it",
        "we read it",
        "cluster",
        "predict",
        "update",
        "peak MB",
    )
    X = blobs(1_000_000, 16, 10).round(4)
    table = pd.DataFrame(X).add_prefix("x")
    with tempfile.TemporaryDirectory(dir=options.data) as scratch:
        out, model = Path(scratch) / "out.csv", Path(scratch) / "model"
        as_csv, as_json = (
            partial(pd.DataFrame.to_csv, index=False),
            {"orient": "records", "lines": True},
        )
        for name, rows, write, peer in [
            ("small.csv", 300, as_csv, pd.read_csv),
            ("rows.npy", len(X), lambda part, path: np.save(path, part.to_numpy()), np.load),
            (
                "rows.npz",
                len(X),
                lambda part, path: np.savez_compressed(path, X=X),
                lambda path: np.load(path)["X"],
            ),
            ("rows.parquet", len(X), pd.DataFrame.to_parquet, pd.read_parquet),
            ("rows.csv", len(X), as_csv, pd.read_csv),
            ("rows.csv.gz", 300_000, as_csv, pd.read_csv),
            (
                "rows.jsonl",
                300_000,
                partial(pd.DataFrame.to_json, **as_json),
                partial(pd.read_json, **as_json),
            ),
            ("rows.xlsx", 20_000, partial(pd.DataFrame.to_excel, index=False), pd.read_excel),
        ]:
            write(table[:rows], path := Path(scratch) / name)
            reading = seconds(partial(peer, path)), seconds(partial(read_all, path))
            cluster = ("cluster", path, "-k", 10, "-o", out, "--model", model, "--json")
            assert json.loads(command(*cluster)[2])["rows"] == rows  # and it has compiled
            runs = [
                command(*cluster),
                command("predict", model, path, "-o", out),
                command("update", model, path, "-o", out, "--again"),
            ]
            times = [*reading, *(run[0] for run in runs)]
            row(name, f"{rows:,}", *map(shown, times), f"{runs[0][1]:.0f}")


def read_all(path):
    for _ in medoidal.read(path).batches(16_384):
        pass


def kernels(_):
    heading("Kernels on one core", "kernel", "rate", "beside", "its rate", "share")
    rng, side = np.random.default_rng(0), 2_048
    out = np.empty((side, side), np.float32)
    square = rng.random((side, side), np.float32)
    with one_blas_thread():
        product = side**3 / seconds(partial(np.matmul, square, square + 1, out=out)) / 1e9
    for name, width, squared, capped in [
        ("Euclidean", 784, True, False),
        ("Euclidean", 54, True, False),
        ("Euclidean", 16, True, False),
        ("Manhattan", 784, False, False),
        ("mixed", 54, True, True),
    ]:
        rows = rng.random((side, width), np.float32)
        terms = pairwise.plain_terms(width, squared=squared, root=squared)._replace(capped=capped)
        rate = (
            side
            * side
            * width
            / seconds(partial(pairwise.fill, rows, pairwise.pack(rows), terms, out))
            / 1e9
        )
        row(
            f"{name}, {width} columns",
            f"{rate:.1f} G terms/s",
            "BLAS `sgemm`",
            f"{product:.1f}",
            f"{rate / product:.0%}",
        )

    matrix, X = rng.random((8_192, 8_192), np.float32), rng.random((4_000_000, 16), np.float32)
    bandwidth = matrix.nbytes / seconds(matrix.max) / 1e9
    settled = swap_medoids(matrix, np.ones(8_192), np.arange(10), 100).medoids
    for name, size, work in [
        (
            "a pass of swaps",
            matrix.nbytes,
            partial(swap_medoids, matrix, np.ones(8_192), settled, 1),
        ),
        (
            "nearest of 10, 16 columns",
            X.nbytes,
            partial(pairwise.nearest, X, X[:10], pairwise.plain_terms(16)),
        ),
    ]:
        rate = size / seconds(work) / 1e9
        row(
            name,
            f"{rate:.1f} GB/s",
            "reading memory",
            f"{bandwidth:.1f}",
            f"{rate / bandwidth:.0%}",
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cases = (shapes, growth, calls, metrics, formats, kernels)
    run_cases(__doc__, {case.__name__: case for case in cases})
