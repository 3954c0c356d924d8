"""How far the suite's means move when one constant that decides k and shape is changed.

ROWS_A_NEIGHBOUR, MOST_PARTS and ONE_LAYER change no mean, but tests fail without them. They serve
data that the suite hardly has: a few dozen rows, no clusters at all, and counts. Among the 17
series, one set that changes its shape can move the mean by over 0.02.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.harness import heading, row
from benchmarks.quality import HALVES, KINDS, MODES, best_score, load, ours
from medoidal.selection import constants

FACTOR = 1.4
NAMES = [name for name in vars(constants) if name.isupper()]


def means(suite):
    return np.array(
        [
            np.mean([best_score(cluster, data, mode, 0) for data in sets])
            for cluster, sets in suite
            for mode in MODES
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, help="the folder of the suite")
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS[:4])
    parser.add_argument("--half", choices=HALVES, default="all", help="every other set, by name")
    options = parser.parse_args()

    warnings.simplefilter("ignore")
    kinds, half = options.kinds, HALVES[options.half]
    suite = [
        (
            partial(ours, metric="dtw" if kind == "series" else "auto"),
            [load(path) for path in sorted((options.suite / kind).iterdir())[half]],
        )
        for kind in kinds
    ]
    usual = means(suite)
    heading("Change in the mean ARI", "constant", *(f"{k}, {m}" for k in kinds for m in MODES))
    for name in options.only:
        value = getattr(constants, name)
        for moved in (value / FACTOR, value * FACTOR):
            moved = round(moved) if isinstance(value, int) else moved
            with mock.patch.object(constants, name, moved):
                row(f"{name} = {moved:.3g}", *(f"{change:+.3f}" for change in means(suite) - usual))


if __name__ == "__main__":
    main()
