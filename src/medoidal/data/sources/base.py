"""What every source of rows offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence, Set
from pathlib import Path
from typing import Any

from medoidal._base.types import Batch, Indices, Schema
from medoidal.data.sources.fingerprint import content_hash

KINDS = {
    "numbers": "rows of numbers",
    "sparse": "rows of numbers",
    "table": "a table",
    "text": "strings",
    "series": "series",
    "objects": "a list of objects",
}


class WidthError(ValueError):
    """Input has another number of features than the model."""

    def __init__(self, found: int, expected: int) -> None:
        super().__init__(found, expected)
        self.found, self.expected = found, expected

    def __str__(self) -> str:
        return f"The data has {self.found} features, but the model expects {self.expected}."


def kind_error(kind: str, like: Schema) -> ValueError:
    return ValueError(f"The model was fitted on {KINDS[like.kind]}, but was given {KINDS[kind]}.")


class Source(ABC):
    """Rows that can be read again and again, with memory that does not grow with their number.

    Attributes
    ----------
    schema : Schema
        The kind of the rows, their features, and the columns that were left out.
    n_rows : int
        How many rows there are.
    paths : tuple of Path
        Every file that it reads.
    database : str or None
        The table or query that it was read from, and where, without a password.
    empty_paths : set of Path
        Those of them that hold no rows.
    notes : tuple of str
        A sentence on each line or file that was passed over, and on each guess in reading.
    key : str or None
        A left-out column that is recognised as naming the rows, where no ``id`` is given.
    """

    schema: Schema
    n_rows: int
    paths: tuple[Path, ...] = ()
    database: str | None = None
    empty_paths: Set[Path] = frozenset()
    notes: tuple[str, ...] = ()
    key: str | None = None
    seek_rows = 0  # the most rows that it decodes or fetches to get at one
    # A code page that was guessed, and how to open the files again as a model reads them.
    guessed_encoding: "tuple[str, Callable[[Schema], Source]] | None" = None

    @abstractmethod
    def batches(
        self, size: int, start: int = 0, stop: int | None = None, *, whole: bool = False
    ) -> Iterator[Batch]:
        """Rows ``start`` to ``stop``, exactly ``size`` at a time but for the last batch.

        Parameters
        ----------
        size, start, stop : int
            The rows of a batch, the first row, and the row after the last.
        whole : bool, default False
            Whether each batch also carries all of the input's columns.

        Yields
        ------
        Batch
            It may share memory with the user's data, and stays valid after the next is read.
        """

    @abstractmethod
    def take(self, rows: Indices, *, whole: bool = False) -> Batch:
        """The rows with these ascending numbers."""

    def portable(self, start: int, stop: int) -> "Source | None":
        """A source with the same row numbers and a small pickle, from which another machine that
        sees the same files can read these rows cheaply. None where only the caller can."""
        return None

    def futures(self) -> Sequence[Any]:
        """Dask's futures, where their results on its workers hold the rows."""
        return ()

    def whole_row_bytes(self) -> int:
        """About how much a row of a table unpacks to with all its columns, used or not."""
        return 0

    def fingerprint(self) -> str:
        """A hash of the content, the same for a renamed copy. It may cost a pass."""
        return content_hash(self.schema, self.batches)
