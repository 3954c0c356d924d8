"""The classes that a model file may hold. Loading builds these and nothing else."""

from collections.abc import Callable
from typing import TypeVar

Class = TypeVar("Class", bound=type)

STORED_CLASSES: dict[str, type] = {}


def stored(name: str) -> Callable[[Class], Class]:
    """Let model files hold a dataclass. ``name`` and its field names are part of the format."""

    def register(cls: Class) -> Class:
        STORED_CLASSES[name] = cls
        return cls

    return register
