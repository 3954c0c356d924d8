"""Saving and loading a model with the parameters of its method."""

import os
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from medoidal._base.checks import check_unchanged, snapshot
from medoidal._base.invariants import require
from medoidal._base.method_names import method_class
from medoidal._base.permissions import Readers
from medoidal._base.types import Block
from medoidal.explain.description import cluster_names
from medoidal.methods.base import Method
from medoidal.methods.steps.views import read_views
from medoidal.model.fitted import Model, Unsolved
from medoidal.model.inputs import is_precomputed
from medoidal.model.outliers import OutlierModel
from medoidal.persistence import codec
from medoidal.persistence.validation import checked_state


def save(
    path: str | os.PathLike[str], method: Method, state: Model | Unsolved, predict_only: bool
) -> int:
    """Write a file, and return how many real rows it holds."""
    parameters, fixed = saved_parameters(method), state.sketch.fixed if state.sketch else {}
    parameters |= {name: fixed[name] for name in parameters.keys() & fixed.keys()}
    if isinstance(state, Model):
        cluster_names(state)  # while there is a sample to suggest them from
        outliers = state.outlier_model() if method.reject else None
        state.baseline()  # once, and not in every run that checks for drift
        if predict_only:
            solution = replace(state.solution, grown=(), outliers=outliers)
            state = replace(state, solution=solution, sketch=None, labels=None)
            if not isinstance(parameters.get("init", ""), str):
                del parameters["init"]
    content = {"method": method.name, "parameters": parameters, "state": state}
    codec.write(path, "model", content, state.readers)
    return _rows_held(state)


def load(path: str | os.PathLike[str], function: Any = None) -> tuple[Method, Model | Unsolved]:
    """``function`` is the callable metric of a model that has one."""
    content = codec.read(path, "model", function)
    try:
        method: Method = method_class(content["method"])(**snapshot(content["parameters"]))
        state = checked_state(content["state"])
        if state.sketch is not None:
            check_unchanged(state.sketch.fixed, method.fixed)
            of_rows = not is_precomputed(method.fixed["metric"])
            read_views(method.parameters.get("views"), state.schema)
            require(of_rows == state.metric.has_objects, "its metric is another")
    except codec.DAMAGE as error:
        raise codec.damaged(path, error) from error
    if isinstance(state, Model):
        state = replace(state, title=method.title, reject=method.reject)
    return method, replace(state, readers=Readers.of([path]))


def saved_parameters(method: Method) -> dict[str, Any]:
    parameters = dict(sorted(method.parameters.items()))
    if not isinstance(method.random_state, Integral):
        parameters["random_state"] = None  # the sketch has the seed that was drawn
    if isinstance(method.n_clusters, range):
        parameters["n_clusters"] = list(method.n_clusters)
    return parameters


def _rows_held(state: Model | Unsolved) -> int:
    blocks: list[Block | OutlierModel] = []
    numbers = [np.array([-1])]  # that of an invented centre
    if sketch := state.sketch:
        if sketch.held:
            return sketch.n_rows
        stream = sketch.stream
        blocks += [*stream.drawn, *stream.tail, *(subtree.block for subtree in stream.subtrees)]
    if isinstance(state, Model):
        solution = state.solution
        blocks += filter(None, [solution.prototypes, solution.outliers, *solution.grown])
        numbers.append(solution.rule.rows_held)
    return len(np.unique(np.concatenate([*numbers, *(block.row_ids for block in blocks)]))) - 1
