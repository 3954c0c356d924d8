"""KMedoids and IMMFC on vectors, beside OneBatchPAM and FasterPAM."""

import numpy as np
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin_min

from benchmarks import datasets
from benchmarks.harness import compare, comparison_heading, heading, row, run_cases
from medoidal import IMMFC, KMedoids
from medoidal.evaluation import accuracy

LARGE = [
    ("mnist", 10, "euclidean"),
    ("mnist", 100, "euclidean"),
    ("covtype", 7, "euclidean"),
    ("birch1", 100, "euclidean"),
    ("letter", 26, "euclidean"),
    ("mnist", 10, "manhattan"),
]
SMALL = [("s1", 15), ("d31", 31), ("mfeat", 10), ("segmentation", 7), ("letter", 26), ("mnist", 10)]
SMALL_ROWS = 5_000


def ours(estimator, k, metric, **parameters):
    def run(X, seed):
        model = estimator(k, metric=metric, random_state=seed, **parameters).fit(X)
        return model.labels_, model.medoid_indices_

    return run


def one_batch_pam(k, metric):
    from onebatch import OneBatchPAM

    def run(X, seed):
        jobs = None if metric == "euclidean" else -1  # its faster setting; BLAS has its own threads
        model = OneBatchPAM(n_medoids=k, distance=metric, random_state=seed, n_jobs=jobs).fit(X)
        return model.predict(X), model.medoid_indices_  # its labels_ cover its batch alone

    return run


def faster_pam(k, matrix_of):
    import kmedoids

    def run(X, seed):
        found = kmedoids.fasterpam(matrix_of(X), k, random_state=seed)
        return found.labels, found.medoids

    return run


def mean_distance(metric):
    def loss(X, labels, medoids):
        """To the nearest medoid, or for IMMFC the nearest leading one."""
        rows = X.astype(np.float64)
        return pairwise_distances_argmin_min(rows, rows[medoids], metric=metric)[1].mean()

    return loss


def large(options):
    comparison_heading("Beside OneBatchPAM")
    for name, k, metric in LARGE:
        X, truth = datasets.numbers(options.data, name)
        contenders = {
            "KMedoids": ours(KMedoids, k, metric),
            "IMMFC, compact": ours(IMMFC, k, metric, shape="compact"),
        }
        peers = {"OneBatchPAM": one_batch_pam(k, metric)}
        case = f"{name}, k = {k}" + ("" if metric == "euclidean" else f", {metric}")
        compare(case, X, contenders, peers, options, truth=truth, loss=mean_distance(metric))


def small(options):
    comparison_heading(f"Beside FasterPAM, on at most {SMALL_ROWS:,} rows")
    for name, k in SMALL:
        X = datasets.numbers(options.data, name)[0][:SMALL_ROWS]
        peers = {"FasterPAM": faster_pam(k, pairwise_distances)}
        contenders = {"KMedoids": ours(KMedoids, k, "euclidean")}
        compare(f"{name}, k = {k}", X, contenders, peers, options, loss=mean_distance("euclidean"))


def order(options):
    heading("Accuracy of compact IMMFC by row order", "data", "shuffled", "sorted by class")
    for name in ("s1", "a3", "d31", "unbalance", "birch1", "mnist"):
        X, truth = datasets.numbers(options.data, name)
        run, scores = ours(IMMFC, int(truth.max()) + 1, "euclidean", shape="compact"), []
        for seed in range(options.seeds):
            orders = np.random.default_rng(seed).permutation(len(X)), np.argsort(truth, stable=True)
            scores.append([accuracy(truth[rows], run(X[rows], seed)[0]) for rows in orders])
        row(name, *(f"{score:.4f}" for score in np.mean(scores, axis=0)))


if __name__ == "__main__":
    run_cases(__doc__, {"large": large, "small": small, "order": order})
