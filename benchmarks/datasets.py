"""Public data sets from a folder, prepared as in the papers."""

import gzip
import json
import lzma
from pathlib import Path

import numpy as np


def _to_unit_range(X):
    return (X - X.min(axis=0)) / np.maximum(np.ptp(X, axis=0), 1e-30)


def standardised(X):
    return (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-30)


PREPARATION = {
    "mnist": lambda X: X / 255,
    "usps": lambda X: X / 1000,
    "covtype": _to_unit_range,
    "s1": _to_unit_range,
    "birch1": standardised,
    "mfeat": standardised,
}


def numbers(folder, name):
    """Float32 rows and their classes, or None where there are no classes."""
    with np.load(Path(folder) / f"{name}.npz") as arrays:
        X, y = arrays["X"].astype(np.float64), arrays.get("y")
    return np.ascontiguousarray(PREPARATION.get(name, np.asarray)(X), np.float32), y


def texts(folder, name):
    path = next(Path(folder).glob(f"{name}.jsonl.*"))
    with (lzma if path.suffix == ".xz" else gzip).open(path, "rt") as lines:
        rows = [json.loads(line) for line in lines]
    return [row["text"] for row in rows], np.array([row["label"] for row in rows])
