"""Choosing k, rejecting and growing, and the cost of a description, a profile and a report."""

import tempfile
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import medoidal
from benchmarks import datasets
from benchmarks.harness import heading, row, run_cases

KNOWN_K = ("s1", "s2", "s3", "s4", "a3", "d31", "unbalance", "aggregation", "birch1", "mnist")
HELD_BACK = 0.2  # of the known families' reports


def _choices(X, seeds):
    choices = [medoidal.choose_k(X, random_state=seed) for seed in range(seeds)]
    return ", ".join(str(c.n_clusters) if c.has_clusters else "none" for c in choices)


def choosing(options):
    heading("The k chosen with the default range", "data", "classes", "k, for each seed")
    for name in KNOWN_K:
        X, y = datasets.numbers(options.data, name)
        row(name, len(set(y)), _choices(X, options.seeds))
    penguins = medoidal.read(options.data / "penguins.csv", label="label")
    row("penguins", 3, _choices(penguins, options.seeds))
    rng = np.random.default_rng(0)
    for width in (2, 20):
        row(f"uniform, 10,000 x {width}", 1, _choices(rng.random((10_000, width)), options.seeds))
        gaussian = rng.normal(size=(10_000, width))
        row(f"one Gaussian, 10,000 x {width}", 1, _choices(gaussian, options.seeds))


def _seconds(work, repeats):
    work()  # compiles and imports
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - start) / repeats


def costs(options):
    heading("Seconds", "data", "fit", "choose_k", "describe")
    for name, k in (("covtype", 7), ("mnist", 10)):
        X, model = datasets.numbers(options.data, name)[0], medoidal.IMMFC(k, random_state=0)
        steps = (lambda X=X, m=model: m.fit(X), lambda X=X: medoidal.choose_k(X), model.describe)
        row(name, *(f"{_seconds(step, options.seeds):.2f}" for step in steps))


def _left_out(texts, new, k, seed):
    """The figures for one new family, and one split of the others."""
    unseen = np.random.default_rng(seed).random(len(texts)) < HELD_BACK
    model = medoidal.IMMFC(k, reject=True, random_state=seed, compute_labels=False)
    model.fit(list(texts[~new & ~unseen]))
    arrivals, is_new = list(texts[new | unseen]), new[new | unseen]
    rejected = model.predict(arrivals) < 0
    before = model.set_params(reject=False).predict(arrivals)
    after = model.partial_fit(arrivals, grow=True).predict(arrivals)
    placed, kept = np.mean(after[is_new] >= k), np.mean((before == after)[~is_new])
    return rejected[is_new].mean(), rejected[~is_new].mean(), model.n_clusters_ - k, placed, kept


def malware(options):
    """A family near the limit is rejected whole or not at all, so one split says little."""
    texts, families = datasets.texts(options.data, "malware24")
    texts, names = np.array(texts, object), np.unique(families)
    heading(
        "Each Malware24 family left out in turn",
        *("family", "rejected", "known rejected", "new clusters", "in them", "known keep numbers"),
    )
    figures = []
    for name in names:
        split = partial(_left_out, texts, families == name, len(names) - 1)
        figures.append(np.mean(list(map(split, range(options.seeds))), axis=0))
        row(name, *(f"{figure:.3g}" for figure in figures[-1]))
    row("mean", *(f"{figure:.3g}" for figure in np.mean(figures, axis=0)))


def report(_):
    heading("A report on a million rows of 10 numbers", "k", "seconds, with imports", "MB")
    rng = np.random.default_rng(0)
    for k in (100, 10):
        X = 8 * rng.normal(size=(k, 10))[rng.integers(k, size=1_000_000)]
        model = medoidal.IMMFC(k, random_state=0).fit(X + rng.normal(size=X.shape))
        with tempfile.TemporaryDirectory() as folder:
            path, start = Path(folder) / "report.html", time.perf_counter()
            medoidal.report.write_report(path, model)
            row(k, f"{time.perf_counter() - start:.1f}", f"{path.stat().st_size / 1e6:.2f}")


def profile(options):
    """Each contender labels every row, so the first is the cost of a pass."""
    import pandas as pd

    heading("A profile of 8 clusters", "rows", "work", "seconds", "time ratio", "peak MB")
    rng = np.random.default_rng(0)
    for rows in (1_000_000, 8_000_000):
        X = rng.standard_normal((rows, 8), np.float32)
        X += 6 * rng.standard_normal((8, 8), np.float32)[np.arange(rows) * 8 // rows]
        model = medoidal.IMMFC(8, shape="compact", compute_labels=False, random_state=0).fit(X)
        contenders = {
            "predict": model.predict,
            "profile": model.profile,
            "predict, then pandas": lambda X, m=model: (
                pd.DataFrame(X).groupby(m.predict(X)).median()
            ),
        }
        first = None
        for name, work in contenders.items():
            seconds = _seconds(partial(work, X), options.seeds)
            first = first or seconds
            tracemalloc.start()
            work(X)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            row(f"{rows:,}", name, f"{seconds:.2f}", f"{seconds / first:.1f}", f"{peak:.0f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cases = {"choosing": choosing, "costs": costs, "malware": malware, "report": report}
    cases["profile"] = profile
    run_cases(__doc__, cases)
