"""From options to a source and an estimator."""

import inspect
from pathlib import Path
from typing import Any, TypeAlias

from medoidal._names import ESTIMATORS
from medoidal._types import Schema
from medoidal.data import Source, read
from medoidal.estimators.storage import estimator_class

Options: TypeAlias = dict[str, Any]

# Each argument of ``read`` has an option of the same name.
_READ_OPTIONS = inspect.signature(read).parameters


def open_data(options: Options, like: Schema | None = None) -> Source:
    given = {name: options[name] for name in options if name in _READ_OPTIONS}
    given["missing"] = given["missing"] or None
    return read([Path(path) for path in options["data"]], like=like, **given)


def build_model(options: Options) -> Any:
    method = _method(options["method"])
    estimator = estimator_class(method)
    accepted = inspect.signature(estimator).parameters
    n_clusters = options["n_clusters"]
    if n_clusters is None and isinstance(accepted["n_clusters"].default, int):
        n_clusters = "auto"
    views = {
        name: [c.strip() for c in listed.split(",")] for name, listed in options["views"].items()
    }
    wanted = {
        "n_clusters": ("-k", n_clusters),
        "random_state": ("--seed", options["seed"]),
        "metric": ("--metric", options["metric"] and options["metric"].lower()),
        "metric_params": ("--metric-param", options["metric_params"] or None),
        "scale": ("--scale", options["scale"]),
        "shape": ("--shape", options["shape"] and options["shape"].lower()),
        "feature_weights": ("--learn-weights", "learn" if options["learn_weights"] else None),
        "views": ("--view", views or None),
        "checkpoint": ("--checkpoint", options["checkpoint"]),
        **{name: (f"--param {name}", value) for name, value in options["param"].items()},
    }
    given = {name: value for name, (_, value) in wanted.items() if value is not None}
    for name in given.keys() - accepted.keys():
        raise ValueError(f"{wanted[name][0]} does not apply to --method {method}.")
    return estimator(**given)


def _method(name: str) -> str:
    """A method's name, however its case and hyphens were typed."""
    methods = {_letters(method): method for method in ESTIMATORS}
    if _letters(name) not in methods:
        raise ValueError(f"--method must be one of {', '.join(ESTIMATORS)}, not {name!r}.")
    return methods[_letters(name)]


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
