"""What every distance offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from medoidal._base.types import Indices, Mask, Matrix, Objects, Points, Survey, Vector, count, take
from medoidal.distances.fingerprints import fingerprints

# The most distances that a search for neighbours holds at a time.
STRIP_PAIRS = 1 << 20
# A user's distance this little below zero is a rounded zero, as 1 - cosine can be in float32.
ROUNDING = 1e-6


@dataclass(frozen=True)
class Metric(ABC):
    """A distance with all that it learned at fit, such as scales and categories.

    A metric never changes, can be pickled, and runs on the calling thread alone. Distances are
    finite float32 values, and a pair's distance does not depend on the batch that it is in.
    """

    name: str

    @property
    def costly(self) -> bool:
        """Whether a pair takes so long that a fit should ask for as few as quality allows."""
        return False

    @property
    def dense(self) -> bool:
        """Whether points are float32 rows whose differences add up, at a cost of ``row_bytes``."""
        return False

    @property
    def euclidean(self) -> bool:
        """Whether points are dense, and the distance grows with the straight line between them."""
        return False

    @property
    def spherical(self) -> bool:
        """Whether points are dense directions, all of one length."""
        return False

    @property
    def sparse_form(self) -> Literal["cosine", "euclidean"] | None:
        """The distance between points, if they are sparse rows of length 1."""
        return None

    @property
    def by_columns(self) -> bool:
        """Whether it adds up the differences in each of the data's own columns."""
        return False

    @property
    def by_words(self) -> bool:
        """Whether it compares texts by their words, so that keywords can explain a cluster."""
        return False

    @property
    def warps(self) -> bool:
        """Whether a row is a series whose steps may shift, so that they are not columns."""
        return False

    @property
    def has_categories(self) -> bool:
        return False

    @property
    def has_weights(self) -> bool:
        """Whether some columns were told, or have learned, to count for more than others."""
        return False

    @property
    def discrete(self) -> bool:
        """Whether rows differ by whole steps, so that a better medoid may lie several away."""
        return False

    @property
    def holds_documents(self) -> bool:
        """Whether rows are long texts, which a sample shares with its source and never copies."""
        return False

    @property
    def matches_variants(self) -> bool:
        """Whether near rows are ways to write one thing, such as a name or an event."""
        return False

    @property
    def has_templates(self) -> bool:
        """Whether a cluster is told by the text that its rows share, and not by its traits."""
        return False

    @property
    def usual_radius(self) -> float | None:
        """Within which rows are one thing, where that holds for any data. A fit then needs no k."""
        return None

    @property
    def has_objects(self) -> bool:
        """Whether there are rows to show, and not just their distances."""
        return True

    @property
    def can_measure(self) -> bool:
        """Whether it has what it needs to give distances."""
        return True

    @property
    def unit(self) -> float:
        """What a distance is multiplied by to be in the user's units."""
        return 1.0

    @property
    @abstractmethod
    def row_bytes(self) -> int:
        """The rough size of a row in memory, the same whatever dtype or file it came in."""

    @property
    def held_bytes(self) -> int:
        """``row_bytes``, and what else a row needs during a pass, such as text not compared."""
        return self.row_bytes

    @abstractmethod
    def encode(self, objects: Objects, start: int = 0) -> Points:
        """Check rows and put them in the form that distances take. Errors count rows from
        ``start``. The result is ``objects`` itself where nothing has to change."""

    def as_points(self, means: Matrix) -> Points:
        """The points that stand for some means of dense points."""
        return means

    def empty(self, points: Points) -> Mask | None:
        """Which rows have no values at all, or None if all have some."""
        return None

    def as_lengths(self, distances: Matrix) -> Matrix:
        """Distances on a scale on which they add up along a straight line, as squares do not."""
        return distances

    def known_shares(self, points: Points) -> Vector | None:
        """The share of each row's distances that rests on its values, and not on the fixed cost of
        those that it lacks. None if that is all of them."""
        return None

    def over_known_values(self) -> "Metric":
        """The metric on the same points, in which a missing value costs nothing."""
        return self

    def fingerprints(self, points: Points) -> Indices:
        """An int64 for each row, which only equal rows share, and their order does not change."""
        return fingerprints(points)

    @abstractmethod
    def between(self, rows: Points, others: Points) -> Matrix:
        """The distance from each row to each of the others. It need not be contiguous."""

    def fill(self, rows: Points, others: Points, out: Matrix) -> None:
        """``between``, into a contiguous array."""
        out[:] = self.between(rows, others)

    def within(self, points: Points) -> Matrix:
        """The symmetric matrix of distances among some rows."""
        return self.between(points, points)

    def within_chunks(self, points: Points, size: int) -> Matrix:
        """``within`` for each run of ``size`` rows, as one contiguous (chunks, size, size) array.

        ``size`` is a multiple of 16. What lies outside a short last chunk is undefined.
        """
        total = count(points)
        blocks = np.empty((-(-total // size), size, size), np.float32)
        for block, first in zip(blocks, range(0, total, size), strict=True):
            rows = np.arange(first, min(first + size, total))
            block[: len(rows), : len(rows)] = self.within(take(points, rows))
        return blocks

    def nearest(self, rows: Points, others: Points) -> tuple[Indices, Vector]:
        """For each row, the first of its nearest ``others`` and the distance to it."""
        total = count(rows)
        positions, distances = np.empty(total, np.int64), np.empty(total, np.float32)
        strip = max(1, STRIP_PAIRS // count(others))
        for first in range(0, total, strip):
            part = slice(first, first + strip)
            block = self.between(rows[part], others)
            positions[part], distances[part] = block.argmin(axis=1), block.min(axis=1)
        return positions, distances

    def learning(self, survey: Survey, known: Objects) -> "Metric":
        """With what more rows teach it. The known rows stay the points that they are."""
        return self

    def for_keeping(self) -> Self:
        """This metric without anything of the user's that a model should not hold on to."""
        return self

    def settings(self) -> dict[str, Any]:
        """What was chosen or learned that a summary should tell, as short JSON values."""
        return {}


def check_texts(objects: Objects, start: int) -> None:
    """Refuse a row that is neither a string nor None."""
    if set(map(type, objects)) <= {str, type(None)}:
        return
    for row, text in enumerate(objects, start):
        if not isinstance(text, str | None):
            raise ValueError(
                f"Row {row} is of type {type(text).__name__}, but the metric compares text. "
                "Give a string, or None for a missing value."
            )
