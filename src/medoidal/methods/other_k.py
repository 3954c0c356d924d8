"""``with_clusters``: the last step again at another k, on the rows that a model keeps."""

from dataclasses import replace
from functools import partial
from typing import Any

from medoidal._base.checks import check_unchanged, snapshot
from medoidal._base.parallel import one_blas_thread
from medoidal.methods.base import Hints, Method
from medoidal.methods.fitting import last_step, new_model, solve_at_any_k, solve_on_columns_of
from medoidal.model.fitted import Model
from medoidal.model.inputs import Input
from medoidal.streaming.held import HeldSource

AGAIN = "Fit again, with another n_clusters."


def method_at_other_k(method: Method, model: Model, k: Any) -> Method:
    if model.by_radius:
        raise ValueError(
            "A model that was fitted by radius has no other k. "
            "Fit again, with another radius or with n_clusters in its place."
        )
    if not method.chooses_k:
        raise ValueError(f"{method.title} takes its k only as it reads the rows. {AGAIN}")
    if not model.metric.can_measure:
        raise ValueError(f'A fit with metric="precomputed" does not keep its matrix. {AGAIN}')
    if model.sketch is None:
        raise ValueError("This model was saved as predict-only, so it has no rows to divide anew.")
    check_unchanged(model.sketch.fixed, method.fixed)
    parameters = snapshot(method.parameters) | {"n_clusters": k}
    if not isinstance(parameters.get("init", ""), str):  # such a start suits only the old k
        del parameters["init"]
    return type(method)(**parameters)


def solve_at_other_k(method: Method, model: Model) -> Model:
    """The new model has labels if the old one has them, and keeps every row."""
    sketch = model.kept_rows()
    with one_blas_thread():
        solve = partial(solve_at_any_k, method)
        if method.ks is None and method.given_k == model.k:
            solve = partial(method.solve, hints=Hints.at_k_of(model.solution))
        solve = partial(solve_on_columns_of, model.solution, method, solve)
        solution = last_step(method, sketch, solve, model.workers)
        other = new_model(method, sketch, solution, model.workers, model.readers)
        other = replace(other, companions=model.companions)
        sample = sketch.stream.sample()
        if sample and model.labels is not None and len(sample) == len(model.labels) == model.n_rows:
            rows = Input(None, HeldSource(model.schema, sample), None)
            return replace(other, labels=other.label(rows).array())
    return other
