"""Texts as sets of n-grams, scaled to length 1, under Euclidean distance.

For MIST reports this is the embedding of Rieck, Trinius, Willems and Holz (2011).
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse

from medoidal._base.format_constants import FNV_BASIS, FNV_PRIME, GOLDEN_RATIO, GRAM_BITS
from medoidal._base.invariants import require
from medoidal._base.text import IDEOGRAPHS, count_words
from medoidal._base.types import Indices, Mask, Matrix, Objects, Points, Vector
from medoidal._kernels.jit import kernel
from medoidal.distances.base import Metric, check_texts
from medoidal.distances.request import Request
from medoidal.distances.sparse import bare_rows, slot_of, slots_for, sparse_distances

UNITS = ("char", "word", "line")
CHAR, WORD, LINE = range(len(UNITS))

_NEWLINE, _SPACE, _BAR, _COMMENT = b"\n |#"
_IN_WORDS = np.array([byte >= 0x80 or chr(byte).isalnum() for byte in range(256)])
_FNV_BASIS, _FNV_PRIME, _GOLDEN_RATIO = map(np.uint64, (FNV_BASIS, FNV_PRIME, GOLDEN_RATIO))
TEXTS_TO_JUDGE = 64
HEAD = 4_096  # characters of each by which the unit is chosen
DEFAULT_N = {"char": 3, "word": 1, "line": 2}
IDEOGRAPHIC_N = 2  # characters, as in most Chinese and Japanese words
MAX_N = MAX_LEVEL = 100
GROUP_BYTES = 1 << 18  # of text cut at a time, so that its tokens stay in cache
# A trace has at least this many lines, most of which other traces have too.
TRACE_LINES = 5
# Words tell texts apart when each has a few, and they are no longer than real words. Otherwise
# the text is a name, a sequence, or a script without spaces.
FEWEST_WORDS = 4
LONGEST_WORD = 16  # bytes, on average
_MIST_LINE = re.compile(r"[0-9a-fA-F]{2} [0-9a-fA-F]{2} *(\||$)")
_WIDE_PUNCTUATION = re.compile(r"[\u0080-\u00bf\u2000-\u206f\u3000-\u3004\u3008-\u3020\uff0c]")
_JOINTS = {"char": "", "word": " ", "line": "\n"}


@dataclass(frozen=True)
class NgramMetric(Metric):
    """Its points are CSR rows with a hashed column for each gram. Distances run from 0 to √2."""

    token: str  # "char", "word" or "line"
    n: int
    level: int  # of MIST instructions, or 0 for whole lines
    text_bytes: int  # of a usual text

    def check(self) -> None:
        require(self.n >= 1 and self.token in UNITS, "its n-grams are not valid")

    @property
    def by_words(self) -> bool:
        return (self.token, self.n) == ("word", 1)

    @property
    def holds_documents(self) -> bool:
        return True

    @property
    def row_bytes(self) -> int:
        return self.text_bytes

    @property
    def sparse_form(self) -> Literal["euclidean"]:
        return "euclidean"

    def settings(self) -> dict[str, Any]:
        return {"unit": self.token, "n": self.n} | ({"level": self.level} if self.level else {})

    def encode(self, objects: Objects, start: int = 0) -> Points:
        check_texts(objects, start)
        columns, sizes = [], []
        for group in self._groups(objects):
            grams = distinct_grams(self._cut(group), self.n)
            columns.append(grams.columns.astype(np.int32))
            sizes.append(np.diff(grams.starts))
        counts = np.concatenate(sizes)
        values = np.repeat(1 / np.sqrt(np.maximum(counts, 1)), counts)
        layout = (values, np.concatenate(columns), np.append(0, counts.cumsum()))
        points = sparse.csr_array(layout, shape=(len(objects), 1 << GRAM_BITS))
        points.sort_indices()
        return points

    def grams(self, text: str | None) -> dict[int, str]:
        """The grams of a text, by their column in its point."""
        data = self._bytes(text)
        found = self._cut([data])
        grams = distinct_grams(found, self.n)
        return {
            column: _JOINTS[self.token].join(
                data[a:b].decode(errors="replace") for a, b in found.spans[first : first + self.n]
            )
            for column, first in zip(grams.columns.tolist(), grams.first_tokens, strict=True)
        }

    def empty(self, points: Points) -> Mask | None:
        return bare_rows(points)

    def between(self, rows: Points, others: Points) -> Matrix:
        return sparse_distances(rows, others, "euclidean")

    def _bytes(self, text: str | None) -> bytes:
        text = text or ""
        if self.token != "line":
            text = text.casefold()
        if self.token == "word" and not text.isascii():
            text = _WIDE_PUNCTUATION.sub(" ", text)
        return text.encode(errors="surrogatepass")

    def _groups(self, texts: Objects) -> Iterator[list[bytes]]:
        group, size = [], 0
        for text in texts:
            group.append(self._bytes(text))
            size += len(group[-1])
            if size >= GROUP_BYTES:
                yield group
                group, size = [], 0
        yield group

    def _cut(self, texts: list[bytes]) -> "Tokens":
        data = np.frombuffer(b"".join(texts), np.uint8)
        ends = np.cumsum([len(text) for text in texts], dtype=np.int64)
        return tokenise(data, ends, UNITS.index(self.token), self.level)


def build(request: Request) -> NgramMetric:
    request.allow("unit", "n", "level")
    texts = [text for text in request.survey.sample(TEXTS_TO_JUDGE) if isinstance(text, str)]
    heads = [text[:HEAD] for text in texts if text]
    level, mist = request.whole("level", 0, MAX_LEVEL), _is_mist(heads)
    unit = request.choice("unit", "auto", *UNITS)
    if unit == "auto":
        unit = "line" if level or are_traces(heads) else _unit(heads)
    if level and unit != "line":
        raise request.refusal("unit", '"line" when a level is given')
    if level is None:
        level = int(mist and unit == "line")
    size = max(64, sum(map(len, texts)) // max(1, len(texts)))  # a Python string takes that much
    whole = "".join(heads)
    ideographic = unit == "char" and 2 * len(IDEOGRAPHS.findall(whole)) > len(whole)
    n = request.whole("n", 1, MAX_N) or (IDEOGRAPHIC_N if ideographic else DEFAULT_N[unit])
    return NgramMetric("ngram", unit, n, level, size)


def _lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.split("\n")) if line]


def _is_mist(heads: list[str]) -> bool:
    lines = [line for head in heads for line in _lines(head) if not line.startswith("#")]
    return 2 * sum(bool(_MIST_LINE.match(line)) for line in lines) > len(lines)


def are_traces(heads: list[str]) -> bool:
    texts = [_lines(head) for head in dict.fromkeys(heads)]
    holders = Counter(line for lines in texts for line in set(lines))
    total = sum(map(len, texts))
    common = sum(holders[line] > 1 for lines in texts for line in lines)
    return (total >= TRACE_LINES * len(texts) and 2 * common > total) or _is_mist(heads)


def _unit(heads: list[str]) -> str:
    heads = list(dict.fromkeys(heads))
    if sum(map(count_words, heads)) > 2 * sum(len(head.split()) for head in heads):
        return "char"  # spaces part few of its words
    words = [word for head in heads for word in re.split(r"[\s!-/:-@\[-`{-~]+", head) if word]
    size = len("".join(words).encode(errors="replace"))
    return "word" if len(words) >= max(FEWEST_WORDS * len(heads), size / LONGEST_WORD) else "char"


class Tokens(NamedTuple):
    hashes: Vector
    spans: Indices  # (tokens, 2): the bytes of each
    starts: Indices  # each text's first token, and the end


class Grams(NamedTuple):
    """The distinct grams of each text, in the order of first appearance."""

    columns: Indices
    first_tokens: Indices
    starts: Indices


@kernel
def tokenise(data: Vector, ends: Indices, unit: int, level: int) -> Tokens:
    """The tokens of texts that lie end to end. A ``level`` above 0 reads lines as MIST."""
    most = len(data) if unit == CHAR else len(data) // 2 + len(ends)
    spans, starts = np.empty((most, 2), np.int64), np.zeros(len(ends) + 1, np.int64)
    # One call a text: counting the arrays' references on each would cost more than a short token.
    for text in range(len(ends)):
        at, end, free = ends[text - 1] if text else 0, ends[text], spans[starts[text] :]
        if unit == CHAR:
            found = _char_spans(data, at, end, free)
        elif unit == WORD:
            found = _word_spans(data, at, end, free)
        else:
            found = _line_spans(data, at, end, level, free)
        starts[text + 1] = starts[text] + found
    hashes = np.empty(starts[-1], np.uint64)
    for token in range(len(hashes)):
        value = _FNV_BASIS
        for position in range(spans[token, 0], spans[token, 1]):
            value = (value ^ np.uint64(data[np.uint64(position)])) * _FNV_PRIME
        hashes[token] = value
    return Tokens(hashes, spans[: len(hashes)], starts)


@kernel
def _char_spans(data: Vector, at: int, end: int, spans: Indices) -> int:
    """Like the next two, this fills the first of ``spans``, and returns how many."""
    found = 0
    while at < end:
        first, at = at, at + 1
        while at < end and data[at] & 0xC0 == 0x80:  # a continuation byte
            at += 1
        spans[found, 0], spans[found, 1] = first, at
        found += 1
    return found


@kernel
def _word_spans(data: Vector, at: int, end: int, spans: Indices) -> int:
    found = 0
    while at < end:
        first = at
        while at < end and _IN_WORDS[data[at]]:
            at += 1
        if first < at:
            spans[found, 0], spans[found, 1] = first, at
            found += 1
        at += 1
    return found


@kernel
def _line_spans(data: Vector, at: int, end: int, level: int, spans: Indices) -> int:
    """The part of each line that counts."""
    found = 0
    while at < end:
        first, bars = at, 0
        # An unsigned index spares the check for a negative one, in the loops that see every byte.
        while level > 0 and at < end and data[np.uint64(at)] != _NEWLINE:
            bars += int(data[np.uint64(at)] == _BAR)
            if bars == level:
                break
            at += 1
        last = at
        while at < end and data[np.uint64(at)] != _NEWLINE:
            at += 1
        if level == 0:
            last = at
        while first < last and data[first] <= _SPACE:
            first += 1
        while first < last and data[last - 1] <= _SPACE:
            last -= 1
        if first < last and not (level > 0 and data[first] == _COMMENT):
            spans[found, 0], spans[found, 1] = first, last
            found += 1
        at += 1
    return found


@kernel
def distinct_grams(tokens: Tokens, n: int) -> Grams:
    """Each text's runs of ``n`` tokens. A shorter text is one gram."""
    columns = np.empty(len(tokens.hashes), np.int64)
    first_tokens = np.empty(len(tokens.hashes), np.int64)
    starts = np.zeros(len(tokens.starts), np.int64)
    found = 0
    for text in range(len(starts) - 1):
        first, end = tokens.starts[text], tokens.starts[text + 1]
        size = max(1, min(n, end - first))
        seen = np.full(slots_for(end - first), -1, np.int64)
        for token in range(first, end - size + 1):
            value = _FNV_BASIS
            for part in range(token, token + size):
                value = (value ^ tokens.hashes[part]) * _GOLDEN_RATIO
                value ^= value >> np.uint64(32)
            column = np.int64(value * _GOLDEN_RATIO >> np.uint64(64 - GRAM_BITS))
            slot = slot_of(seen, int(column))
            if seen[slot] == -1:
                seen[slot] = columns[found] = column
                first_tokens[found] = token
                found += 1
        starts[text + 1] = found
    return Grams(columns[:found], first_tokens[:found], starts)
