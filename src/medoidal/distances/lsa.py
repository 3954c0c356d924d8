"""Latent semantic analysis: texts as their words, weighted by rarity, on their main axes.

Two texts on one topic often share no word, but their words occur together in other texts. The
axes, from a truncated SVD of a sample, carry that over (Deerwester and others, 1990).
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from medoidal._base.format_constants import GOLDEN_RATIO, SKETCH_BITS, SKETCH_WEIGHTS
from medoidal._base.invariants import require, require_lengths
from medoidal._base.text import count_words
from medoidal._base.types import Indices, Matrix, Objects, Points, Survey, Vector, count
from medoidal._kernels.jit import kernel
from medoidal.distances.base import check_texts
from medoidal.distances.cosine import has_unit_rows
from medoidal.distances.dense import UnitVectorMetric
from medoidal.distances.ngram import HEAD, are_traces
from medoidal.distances.request import Request
from medoidal.distances.sparse import ENTRY_BYTES, SparseMetric, slot_of, slots_for
from medoidal.distances.sparse import build as sparse_metric
from medoidal.distances.words import words_of

AXES, MOST_AXES = 64, 1_024  # more of them bring back the noise of single words
ROWS_TO_JUDGE = 64
SAMPLE_ROWS, SAMPLE_BYTES = (256, 32_768), 16 << 20
MOST_WORDS = 32_768  # the commonest, which take 8 MB of a model
# Plain IDF leaves the words of grammar so much weight that they shape the first axes.
RARITY_POWER = 1.5
GIVEN_RARITY_POWER = 1.0  # for weights that have an IDF of their own
SPARE_AXES, ITERATIONS = 16, 4  # of the randomised SVD
SENTENCE_WORDS = 5  # few names and addresses have so many, apart from numbers
FEWEST_COLUMNS = 100  # of a vocabulary
TIED = 0.25  # the correlation of weights with their columns' rarity
_NOT_IN_WORDS = re.compile(r"[\s,;]+")
_GOLDEN_RATIO = np.uint64(GOLDEN_RATIO)

Weighted = tuple[Indices, Vector, Indices]  # the keys and values of words, and each row's first


@dataclass(frozen=True)
class LsaMetric(UnitVectorMetric):
    """A point has a column for each axis, and then a faint random sketch of the words themselves.

    The sketch keeps apart the texts whose words the sample lacked, such as those of a new topic. So
    it is stronger the more such words a text has. In other texts it would only hide the topics.
    """

    weights: SparseMetric | None  # where rows come as a sparse matrix
    keys: Indices  # of the words that several sampled rows have
    rarities: Vector  # of each, and last that of any other word
    axes: Matrix  # a row for each
    object_bytes: int

    def check(self) -> None:
        require_lengths(len(self.keys), self.axes, self.rarities[1:])
        usable = np.isfinite(self.axes).all() and np.isfinite(self.rarities).all()
        require(usable and len(self.rarities) and (self.keys >= 0).all(), "its words are not valid")

    @property
    def by_words(self) -> bool:
        return True

    @property
    def width(self) -> int:
        return int(self.axes.shape[1] + SKETCH_BITS)

    @property
    def row_bytes(self) -> int:
        return 4 * self.width + self.object_bytes

    def settings(self) -> dict[str, Any]:
        return {"words": len(self.keys), "axes": self.axes.shape[1]}

    @cached_property
    def _table(self) -> Indices:
        return _hash_table(self.keys.astype(np.int64))

    def encode(self, objects: Objects, start: int = 0) -> Points:
        sums = [
            _project(*group, self._table, self.rarities, self.axes)
            for group in _weighted(self.weights, objects, start)
        ]
        return self.normalised(np.concatenate(sums))


def _weighted(weights: SparseMetric | None, objects: Objects, start: int) -> Iterator[Weighted]:
    if weights is not None:
        rows = weights.encode(objects, start)
        yield rows.indices.astype(np.int64), rows.data, rows.indptr.astype(np.int64)
        return
    check_texts(objects, start)
    for words, _ in words_of(objects):
        yield words.keys, np.ones(len(words.keys)), words.starts


def are_prose(texts: list[str]) -> bool:
    """Whether most are sentences or documents, and not names, sequences or traces."""
    if are_traces(heads := [text[:HEAD] for text in texts]):
        return False
    words = ([word for word in _NOT_IN_WORDS.split(head) if not word.isdigit()] for head in heads)
    sentences = sum(count_words(" ".join(own)) >= SENTENCE_WORDS for own in words)
    return 2 * sentences > len(heads)


def are_word_weights(survey: Survey) -> bool:
    """Whether sparse rows look like TF-IDF: they have length 1, or rare columns weigh more."""
    if survey.schema.width < FEWEST_COLUMNS:
        return False
    rows = survey.sample(SAMPLE_ROWS[0])
    if not rows.nnz or not (rows.data.min() >= 0 and rows.data.max() < np.inf):
        return False
    _, columns, holders = np.unique(rows.indices, return_inverse=True, return_counts=True)
    with np.errstate(all="ignore"):
        sizes, rarities = np.log(rows.data, dtype=np.float64), -np.log(holders)[columns]
        rarer_weigh_more = rows.nnz > FEWEST_COLUMNS and np.corrcoef(sizes, rarities)[0, 1] > TIED
    return has_unit_rows(rows) or bool(rarer_weigh_more and (rows.data % 1).any())


def build(request: Request) -> LsaMetric:
    request.allow("axes")
    weights, some = None, request.survey.sample(ROWS_TO_JUDGE)
    if sparse.issparse(some):
        weights = sparse_metric(Request("cosine", request.survey, {}, False, None))
        size = ENTRY_BYTES * weights.entries
    else:
        size = sum(len(text) for text in some if isinstance(text, str)) // count(some)
    sample = request.survey.sample(int(np.clip(SAMPLE_BYTES // (size + 1), *SAMPLE_ROWS)))
    if weights is None:  # copies would make their words look like a topic
        sample = sorted({text for text in sample if isinstance(text, str)})
    keys, values, starts = zip(*_weighted(weights, sample, 0), strict=True)
    known, columns, holders = np.unique(np.hstack(keys), return_inverse=True, return_counts=True)
    bounds = np.append(0, np.hstack(list(map(np.diff, starts))).cumsum())
    power = RARITY_POWER if weights is None else GIVEN_RARITY_POWER
    rarities = np.log((len(bounds) + 1) / np.append(holders, 1)) ** power
    layout = (np.hstack(values) * rarities[columns], columns, bounds)
    kept = np.argsort(-holders, kind="stable")[: min(MOST_WORDS, np.count_nonzero(holders > 1))]
    rows = sparse.csr_array(layout, shape=(len(bounds) - 1, len(known)))[:, kept]
    axes = _main_axes(rows, request.whole("axes", 1, MOST_AXES) or AXES)
    return LsaMetric("lsa", weights, known[kept], rarities[np.append(kept, -1)], axes, size)


def _main_axes(rows: Points, wanted: int) -> Matrix:
    """The leading right singular vectors of the rows at length 1, by a randomised SVD."""
    lengths = np.sqrt((rows * rows).sum(axis=1))
    rows = (sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ rows).astype(np.float32)
    shape = (rows.shape[1], min(wanted + SPARE_AXES, *rows.shape))
    basis = np.random.default_rng(0).standard_normal(shape, np.float32)
    for _ in range(ITERATIONS):
        basis = np.linalg.qr(rows.T @ (rows @ basis)).Q
    scores = rows @ basis
    turns = np.linalg.eigh(scores.T @ scores).eigenvectors[:, ::-1]
    return np.ascontiguousarray(basis @ turns[:, :wanted], np.float32)


@kernel
def _hash_table(keys: Indices) -> Indices:
    """The key in each slot, and its position, which in a free slot is the one past the last."""
    table = np.full((2, slots_for(len(keys))), -1, np.int64)
    table[1] = len(keys)
    for position in range(len(keys)):
        slot = slot_of(table[0], keys[position])
        table[0, slot], table[1, slot] = keys[position], position
    return table


@kernel
def _project(
    keys: Indices, values: Vector, starts: Indices, table: Indices, rarities: Vector, axes: Matrix
) -> Matrix:
    width = axes.shape[1]
    sums = np.zeros((len(starts) - 1, width + SKETCH_BITS), np.float32)
    for row in range(len(sums)):
        point, sketch = sums[row, :width], sums[row, width:]
        whole = unknown = np.float32(0)
        for word in range(starts[row], starts[row + 1]):
            position = table[1, slot_of(table[0], keys[word])]
            weight = np.float32(values[word] * rarities[position])
            whole, unknown = whole + abs(weight), unknown + abs(weight) * (position == len(axes))
            for axis in range(width if position < len(axes) else 0):
                point[axis] += weight * axes[position, axis]
            mixed = np.uint64(keys[word] + 1) * _GOLDEN_RATIO
            mixed = (mixed ^ mixed >> np.uint64(32)) * _GOLDEN_RATIO
            signs = np.int64(mixed ^ mixed >> np.uint64(32))
            step = weight * np.float32(1 / np.sqrt(SKETCH_BITS))
            for bit in range(SKETCH_BITS):
                sketch[bit] += step if signs >> bit & 1 else -step
        least, most = SKETCH_WEIGHTS
        strength = np.float32(least + (most - least) * (unknown / whole if whole else 0) ** 2)
        for bit in range(SKETCH_BITS):
            sketch[bit] *= strength
    return sums
