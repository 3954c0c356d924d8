"""Runs contenders on the same data, each warmed up, and prints a Markdown table."""

import argparse
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

from medoidal.evaluation import accuracy

WARM_UP_ROWS = 6_000  # above the limit of the exact search, so that large-data code is warm too


class Outcome(NamedTuple):
    """Means over seeds. ``memory`` is the peak, in MB, above what the data and imports took."""

    seconds: float
    memory: float
    loss: float | None
    accuracy: float | None


def arguments(description, cases=()):
    """The command line of a benchmark: the data folder, the cases to run, and how many seeds."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--only", nargs="+", choices=list(cases), default=list(cases))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--peer-seeds", type=int, help="fewer seeds for the peers, which are slow")
    return parser.parse_args()


def run_cases(description, cases):
    """Run the chosen ones of some functions, each given the parsed command line."""
    options = arguments(description, cases)
    for name in options.only:
        cases[name](options)


def measure(run, X, *, truth=None, loss=None, seeds=5, warm_up_rows=WARM_UP_ROWS):
    """Time ``run(X, seed)``, which returns ``(labels, model)``, in a process of its own.

    ``loss(X, labels, model)`` is computed outside the timing, the same way for every contender.
    """
    global _task
    _task = (run, X, truth, loss, seeds, warm_up_rows)  # a fork inherits what pickle would refuse
    with ProcessPoolExecutor(1, get_context("fork")) as process:
        return process.submit(_measure_here).result()


def _measure_here():
    run, X, truth, loss, seeds, warm_up_rows = _task
    run(X[:warm_up_rows], 0)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, memory, runs = _megabytes("VmRSS"), None, []
    for seed in range(seeds):
        start = time.perf_counter()
        labels, model = run(X, seed)
        seconds = time.perf_counter() - start
        memory = _megabytes("VmHWM") - before if memory is None else memory
        score = np.nan if truth is None else accuracy(truth, labels)
        runs.append((seconds, loss(X, labels, model) if loss else np.nan, score))
        del labels, model
    seconds, mean_loss, score = np.mean(runs, axis=0)
    return Outcome(seconds, memory, mean_loss if loss else None, None if truth is None else score)


def _megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def compare(case, X, ours, peers, options, **how):
    """Print a row for each contender. ``ours`` and ``peers`` map names to functions to measure."""
    outcomes = {name: measure(run, X, seeds=options.seeds, **how) for name, run in ours.items()}
    for name, run in peers.items():
        outcomes[name] = measure(run, X, seeds=options.peer_seeds or options.seeds, **how)
    first = next(iter(outcomes.values()))
    for name, (seconds, memory, loss, score) in outcomes.items():
        loss = "" if loss is None else f"{loss:.5g} ({loss / first.loss - 1:+.2%})"
        score = "" if score is None else f"{score:.3f}"
        row(
            case,
            name,
            f"{seconds:.3g}",
            f"{seconds / first.seconds:.1f}",
            f"{memory:.0f}",
            loss,
            score,
        )
    return outcomes


def comparison_heading(title):
    heading(title, "data", "method", "seconds", "time ratio", "peak MB", "loss", "accuracy")


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def command(*words):
    """Run ``medoidal``, and return its seconds, its peak memory in MB and what it printed."""
    # A child's peak starts from its parent's, so a small process in between does the measuring.
    words = [sys.executable, "-m", "medoidal", *map(os.fspath, map(str, words))]
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_run_command, words).result()


def _run_command(words):
    start = time.perf_counter()
    printed = subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout
    seconds = time.perf_counter() - start
    return seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024, printed
