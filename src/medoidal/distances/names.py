"""Names as their pairs and triples of letters, each weighted by its rarity, under cosine."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from medoidal._base.format_constants import GOLDEN_RATIO, NAME_GRAM_BITS
from medoidal._base.invariants import require, require_lengths
from medoidal._base.types import Indices, Objects, Points, Vector
from medoidal._kernels.jit import kernel
from medoidal.distances.base import check_texts
from medoidal.distances.folding import folded
from medoidal.distances.request import Request
from medoidal.distances.sparse import UnitRowsMetric

COLUMNS = 1 << NAME_GRAM_BITS
NAME_BYTES = 640  # of a usual name with its grams
_SPACE, _GOLDEN_RATIO = ord(" "), np.uint64(GOLDEN_RATIO)
_CODE_BITS = np.uint64(21)  # of a character


@dataclass(frozen=True)
class NameMetric(UnitRowsMetric):
    """No gram spans two words, so their order does not matter."""

    holders: Indices  # how many names of the fit have the grams of each hashed column
    n_names: int

    def check(self) -> None:
        require_lengths(COLUMNS, self.holders)
        require(0 <= self.holders.min() <= self.holders.max() <= self.n_names, "it is miscounted")

    @property
    def matches_variants(self) -> bool:
        return True

    @property
    def row_bytes(self) -> int:
        return NAME_BYTES

    @cached_property
    def _rarity(self) -> Vector:
        return np.asarray(1 + np.log((1 + self.n_names) / (1 + self.holders)))

    def encode(self, objects: Objects, start: int = 0) -> Points:
        check_texts(objects, start)
        columns, starts = _grams_of(objects)
        layout = (self._rarity[columns], columns, starts)
        return self.normalised(sparse.csr_array(layout, shape=(len(objects), COLUMNS)))


def build(request: Request) -> NameMetric:
    request.allow()
    holders, n_names = np.zeros(COLUMNS, np.int64), 0
    for counts, names in request.survey.scan(_count):  # a sample would depend on the rows' order
        holders += counts
        n_names += names
    return NameMetric("name", holders, n_names)


def _count(objects: Objects) -> tuple[Indices, int]:
    texts = [text for text in objects if isinstance(text, str)]
    return np.bincount(_grams_of(texts)[0], minlength=COLUMNS), len(texts)


def _grams_of(texts: Objects) -> tuple[Indices, Indices]:
    padded = [f" {folded(text)} " if text else "" for text in texts]
    codes = np.frombuffer("".join(padded).encode("utf-32-le", "surrogatepass"), np.uint32)
    return distinct_grams(codes, np.cumsum([0, *map(len, padded)]))


@kernel
def distinct_grams(codes: Vector, bounds: Indices) -> tuple[Indices, Indices]:
    """The columns of each text's grams, and where each text's start."""
    columns, starts = np.empty(2 * len(codes), np.int32), np.zeros(len(bounds), np.int32)
    last_holder, found = np.full(COLUMNS, -1, np.int32), 0
    for text in range(len(bounds) - 1):
        for first in range(bounds[text], bounds[text + 1] - 1):
            gram = np.uint64(codes[first])
            for last in range(first + 1, min(first + 3, bounds[text + 1])):
                if codes[last] == codes[last - 1] == _SPACE:
                    break
                gram = gram << _CODE_BITS | np.uint64(codes[last])
                mixed = gram * _GOLDEN_RATIO
                mixed = (mixed ^ mixed >> np.uint64(32)) * _GOLDEN_RATIO
                column = mixed >> np.uint64(64 - NAME_GRAM_BITS)
                if last_holder[column] != text:
                    last_holder[column], columns[found] = text, column
                    found += 1
                if codes[last] == _SPACE:
                    break
        starts[text + 1] = found
    return columns[:found], starts
