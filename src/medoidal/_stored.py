"""The classes that a model file may hold. Loading builds these and nothing else.

Kernels do not check bounds, so loading does. Each field must match its annotation, and a class
whose fields must also agree with each other says how in a ``check`` method.
"""

import math
from collections.abc import Callable
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

Class = TypeVar("Class", bound=type)

STORED_CLASSES: dict[str, type] = {}


def stored(name: str) -> Callable[[Class], Class]:
    """Let model files hold a dataclass. ``name`` and its field names are part of the format."""

    def register(cls: Class) -> Class:
        STORED_CLASSES[name] = cls
        return cls

    return register


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def require_below(indices: Any, stop: int, least: int = 0) -> None:
    require(((indices >= least) & (indices < stop)).all(), "an index is out of range")


def require_lengths(length: int, *arrays: Any) -> None:
    require(all(len(array) == length for array in arrays), "its arrays differ in length")


def require_runs(owners: Any, k: int) -> None:
    """Clusters 0 to k - 1 in order, each at least once."""
    steps = np.diff(owners, prepend=-1)
    rising = len(owners) and owners[0] == 0 and ((steps == 0) | (steps == 1)).all()
    require(rising and owners[-1] == k - 1, "its clusters are out of order")


def check_stored(value: Any) -> None:
    for name, hint in _hints(type(value)).items():  # type: ignore[arg-type]
        field = getattr(value, name)
        is_seed = name == "seed" and isinstance(field, int) and field >= 0  # of any size
        require(is_seed or conforms(field, hint), f"{type(value).__name__}.{name} is not valid")
    if hasattr(value, "check"):
        value.check()


@cache
def _hints(cls: type) -> dict[str, Any]:
    return get_type_hints(cls, include_extras=True)


def conforms(value: Any, hint: Any) -> bool:
    """Whether a value is of an annotated type. An int is never negative, and a float is finite."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        _, ndim, dtypes = parts
        is_array = isinstance(value, np.ndarray) and value.ndim == ndim and value.dtype in dtypes
        return is_array and not np.isnan(value).any()
    if origin in (Union, UnionType):
        return any(conforms(value, part) for part in parts)
    if origin is Literal:
        return isinstance(value, str) and value in parts
    if origin in (tuple, list):
        return isinstance(value, origin) and all(conforms(item, parts[0]) for item in value)
    if origin is dict:
        pairs = value.items() if isinstance(value, dict) else [(None, None)]
        return all(conforms(key, parts[0]) and conforms(item, parts[1]) for key, item in pairs)
    if origin is Callable or getattr(hint, "_is_protocol", False):
        return callable(value)
    if hint is int:
        return type(value) is int and 0 <= value < 2**63
    if hint is float:
        return isinstance(value, int | float) and math.isfinite(value)
    return hint is Any or isinstance(value, hint)
