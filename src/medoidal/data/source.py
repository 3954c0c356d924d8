"""What every source of rows offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from medoidal._types import Batch, Indices, Schema


class Source(ABC):
    """Rows that can be read again and again, with memory that does not grow with their number."""

    schema: Schema
    n_rows: int
    paths: tuple[Path, ...] = ()  # every file that it reads

    @abstractmethod
    def batches(
        self, size: int, start: int = 0, stop: int | None = None, *, whole: bool = False
    ) -> Iterator[Batch]:
        """Rows ``start`` to ``stop``, exactly ``size`` at a time but for the last batch.

        A batch may share memory with the user's data, and stays valid after the next is read.
        With ``whole``, each also carries all of the input's columns.
        """

    @abstractmethod
    def take(self, rows: Indices, *, whole: bool = False) -> Batch:
        """The rows with these ascending numbers."""

    def portable(self, start: int, stop: int) -> "Source | None":
        """A source with the same row numbers and a small pickle, from which another machine that
        sees the same files can read these rows cheaply. None where only the caller can."""
        return None

    @abstractmethod
    def fingerprint(self) -> str:
        """A hash of the content, the same for a renamed copy. It may cost a pass."""
