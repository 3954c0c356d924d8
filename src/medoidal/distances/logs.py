"""Log lines as the sets of their constant words, under cosine.

A field is variable if it has a digit, names a day or a month, or is a path, an address or a dotted
name. So is a word at a place where lines that are otherwise alike have many different ones.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from medoidal._base.format_constants import (
    FAINT_WEIGHT,
    FNV_BASIS,
    FNV_PRIME,
    GOLDEN_RATIO,
    GRAM_BITS,
)
from medoidal._base.invariants import require
from medoidal._base.types import Indices, Mask, Objects, Points, Survey, Vector
from medoidal._kernels.jit import kernel
from medoidal.distances.base import check_texts
from medoidal.distances.fingerprints import hash_runs, mixed
from medoidal.distances.request import Request
from medoidal.distances.sparse import UnitRowsMetric

EVENT_RADIUS = 0.1  # lines of one event may differ in one word of ten
MANY_WORDS = 5  # at one place. Fewer are taken for events, such as started, paused and stopped
MANY_LONE_WORDS = 32  # with no word beside them, where a program's methods also stand
MOST_LINES = 1 << 15  # distinct ones, from which those places are learned
LINE_BYTES = 1_024  # that a usual line takes while it is encoded
WILDCARD = "<*>"
# Masking leaves at most this share of a log's distinct lines, or the second where lines tell the
# time, as even a short log does. Names and addresses have fewer fields than a log line.
MOST_LEFT, MOST_LEFT_IF_TIMED = 0.5, 0.9
FEWEST_FIELDS = 5

# The rest decides what a stored model answers, so the format version fixes it.
WORD, NAME, NUMBER = range(3)  # a field is of the highest kind that any of its bytes suggests
_SEPARATOR, _DOT = -1, ord(".")
_KINDS = np.full(256, WORD, np.int8)
_KINDS[[*range(33), *b"""=,;:()[]{}<>"'|"""]] = _SEPARATOR
_KINDS[list(b"/\\@")], _KINDS[list(b"0123456789")] = NAME, NUMBER
_LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8)
_CALENDAR = (
    "monday tuesday wednesday thursday friday saturday sunday january february march april may "
    "june july august september october november december"
)
_WORD_COLUMNS = 1 << GRAM_BITS - 1  # the others are the faint columns of whole lines
_MASKED = np.uint64(1)  # the hash of a run of variable fields
_FNV_BASIS, _FNV_PRIME, _GOLDEN_RATIO = map(np.uint64, (FNV_BASIS, FNV_PRIME, GOLDEN_RATIO))
_CLOCK = re.compile(r"\d:\d\d:\d\d")
_RUN = re.compile(r"<\*>(?:[\s:,]*<\*>)+")


class Fields(NamedTuple):
    hashes: Vector
    kinds: Indices
    spans: Indices  # (fields, 2): the bytes of each
    starts: Indices  # each line's first field, and the end


@dataclass(frozen=True)
class LogMetric(UnitRowsMetric):
    variable_places: Indices  # sorted hashes, each of a masked line with one word left out
    # Words at such places that rows had before an update found the place, each plus its place.
    constant_words: Indices

    def check(self) -> None:
        kinds = {self.variable_places.dtype, self.constant_words.dtype}
        require(kinds == {np.dtype(np.int64)}, "its places are not valid")

    @property
    def row_bytes(self) -> int:
        return LINE_BYTES

    @property
    def matches_variants(self) -> bool:
        return True

    @property
    def has_templates(self) -> bool:
        return True

    @property
    def usual_radius(self) -> float:
        return EVENT_RADIUS

    def encode(self, objects: Objects, start: int = 0) -> Points:
        check_texts(objects, start)
        hashes, wholes, filled = hash_lines(*_joined_bytes(objects))
        firsts, copies = np.unique(hashes, True, True)[1:]
        words, starts = _masked(_fields([objects[first] for first in firsts]))
        words[self._variable(words, starts)] = _MASKED
        columns = (words * _GOLDEN_RATIO >> np.uint64(65 - GRAM_BITS)).astype(np.int32)
        # Each line ends with room for its faint column, unless it is blank.
        ends = starts[1:][filled[firsts]]
        columns = np.insert(columns, ends, _WORD_COLUMNS)
        starts = (starts + np.append(0, filled[firsts].cumsum())).astype(np.int32)
        layout = (np.ones(len(columns)), columns, starts)
        points = sparse.csr_array(layout, shape=(len(firsts), 1 << GRAM_BITS))
        points.sum_duplicates()
        points.data[:] = points.indices < _WORD_COLUMNS
        points = self.normalised(points)[copies]
        faint = points.indptr[1:][filled] - 1
        points.data[faint] = FAINT_WEIGHT
        points.indices[faint] += wholes[filled] % _WORD_COLUMNS
        return points

    def fingerprints(self, points: Points) -> Indices:
        """Of the words' columns, which fix their values."""
        columns = np.minimum(points.indices, _WORD_COLUMNS).astype(np.uint32)
        return hash_runs(columns, points.indptr.astype(np.int64))

    def learning(self, survey: Survey, known: Objects) -> "LogMetric":
        """New events have variable places of their own."""
        lines = _distinct_lines(known)
        found = _variable_places(chain([lines], survey.scan(_distinct_lines)))
        words, starts = _joined(lines)
        places, new = _places(words, starts), np.setdiff1d(found, self.variable_places)
        constant = (places + words.view(np.int64))[np.isin(places, new)]
        return LogMetric(
            self.name,
            np.union1d(self.variable_places, new),
            np.union1d(self.constant_words, constant),
        )

    def _variable(self, words: Vector, starts: Indices) -> Mask:
        places = _places(words, starts)
        variable = np.isin(places, self.variable_places)
        return variable & ~np.isin(places + words.view(np.int64), self.constant_words)

    def template(self, lines: Sequence[str]) -> str:
        """The first line, with a wildcard for numbers and for what not all the lines have."""
        fields = _fields(lines)
        first, *rest = np.split(fields.hashes, fields.starts[1:-1])
        shared = set(first.tolist()).intersection(*(line.tolist() for line in rest))
        words, starts = _masked(_fields(lines[:1]))
        shared -= set(words[self._variable(words, starts)].tolist())
        text = bytearray(_bytes(lines[0]))
        for at, word in reversed(list(enumerate(first.tolist()))):
            if fields.kinds[at] == NUMBER or word not in shared:
                text[slice(*fields.spans[at])] = WILDCARD.encode()
        return " ".join(_RUN.sub(WILDCARD, text.decode(errors="replace")).split())


def build(request: Request) -> LogMetric:
    request.allow()
    return LogMetric("log", _variable_places(request.survey.scan(_distinct_lines)), np.arange(0))


def _variable_places(parts: Iterable[dict[int, Vector]]) -> Indices:
    known: dict[int, Vector] = {}
    for lines in parts:
        known |= lines
        if len(known) > MOST_LINES:  # keeping the lowest hashes does not depend on the order
            known = {key: known[key] for key in sorted(known)[:MOST_LINES]}
    words, starts = _joined(known)
    is_word, follows = words != _MASKED, ~np.isin(np.arange(len(words)), starts)
    has_neighbour = (np.roll(is_word, 1) & follows) | np.roll(is_word & follows, -1)
    places, firsts, different = np.unique(_places(words, starts), True, return_counts=True)
    many = np.where(has_neighbour[firsts], MANY_WORDS, MANY_LONE_WORDS)
    variable: Indices = places[different >= many]
    return variable


def is_log(texts: Sequence[str]) -> bool:
    """Whether lines mostly differ in their variable fields alone."""
    lines = list(set(texts))
    fields = _fields(lines)
    timed = 2 * sum(bool(_CLOCK.search(line)) for line in lines) > len(lines)
    left = len(_distinct_lines(lines)) / len(lines)
    wordy = len(fields.kinds) >= FEWEST_FIELDS * len(lines) and (fields.kinds == WORD).any()
    return bool(wordy and left <= (MOST_LEFT_IF_TIMED if timed else MOST_LEFT))


def _bytes(line: object) -> bytes:
    return line.encode(errors="surrogatepass") if isinstance(line, str) else b""


@cache
def _calendar() -> Vector:
    names = " ".join(f"{name} {name[:3]}" for name in _CALENDAR.split()).encode()
    data, bounds = np.frombuffer(names, np.uint8), np.array([0, len(names)])
    return np.sort(split_fields(data, bounds, np.zeros(1, np.uint64)).hashes)


def _fields(lines: Objects) -> Fields:
    return split_fields(*_joined_bytes(lines), _calendar())


def _joined_bytes(lines: Objects) -> tuple[Vector, Indices]:
    try:  # most logs are ASCII, which is quicker to encode in one piece
        parts = lines.tolist() if isinstance(lines, np.ndarray) else lines
        data = "".join(parts).encode("ascii")
    except (TypeError, UnicodeEncodeError):
        data = b"".join(parts := list(map(_bytes, lines)))
    bounds = np.append(0, np.fromiter(map(len, parts), np.int64, len(parts)).cumsum())
    return np.frombuffer(data, np.uint8), bounds


def _masked(fields: Fields) -> tuple[Vector, Indices]:
    """The lines' words, with one mark for each run of variable fields, and where each starts."""
    variable: Mask = fields.kinds != WORD
    kept = np.ones(len(variable) + 1, np.bool_)
    kept[1:-1] = ~(variable[1:] & variable[:-1])
    kept[fields.starts] = True
    positions = np.flatnonzero(kept[:-1])
    words = np.where(variable[positions], _MASKED, fields.hashes[positions])
    return words, np.searchsorted(positions, fields.starts)


def _distinct_lines(objects: Objects) -> dict[int, Vector]:
    """The masked lines by their hashes."""
    firsts = np.unique(hash_lines(*_joined_bytes(objects))[0], True)[1]
    words, starts = _masked(_fields([objects[first] for first in firsts]))
    lines = (words[low:high].copy() for low, high in pairwise(starts))
    return dict(zip(hash_runs(words, starts).tolist(), lines, strict=True))


def _joined(lines: dict[int, Vector]) -> tuple[Vector, Indices]:
    words = np.concatenate([np.empty(0, np.uint64), *lines.values()])
    return words, np.cumsum([0, *map(len, lines.values())])


def _places(words: Vector, starts: Indices) -> Indices:
    """For each word, a hash of its position and of the rest of its line."""
    sizes = np.diff(starts)
    position = (np.arange(len(words)) - np.repeat(starts[:-1], sizes)).astype(np.uint64)
    terms = (words + position) * _GOLDEN_RATIO
    terms = (terms ^ terms >> np.uint64(32)) * _GOLDEN_RATIO
    sums = np.append(np.uint64(0), terms.cumsum())
    rest: Vector = np.repeat(np.diff(sums[starts]), sizes) - terms + position
    return rest.view(np.int64)


@kernel
def _field(data: Vector, at: int, end: int) -> tuple[int, Any, int]:
    """The end, hash and kind of the field that starts here, which may be empty."""
    value, kind, previous = _FNV_BASIS, WORD, 0
    while at < end and _KINDS[data[np.uint64(at)]] != _SEPARATOR:
        byte = data[np.uint64(at)]
        kind = max(kind, _KINDS[byte], NAME * (previous == _DOT and byte != _DOT))
        value, previous = (value ^ np.uint64(_LOWER[byte])) * _FNV_PRIME, byte
        at += 1
    return at, value, kind


@kernel
def hash_lines(data: Vector, bounds: Indices) -> tuple[Indices, Indices, Mask]:
    """For each line, a hash that spares splitting its like, a hash of all its fields, and whether
    it has any. Lines with equal first hashes are equal once masked."""
    size = len(bounds) - 1
    masked, wholes = np.empty(size, np.int64), np.empty(size, np.int64)
    for line in range(size):
        at, end, words, whole = bounds[line], bounds[line + 1], _FNV_BASIS, _FNV_BASIS
        while at < end:
            last, value, kind = _field(data, at, end)
            if last > at:
                words, whole = mixed(words, value if kind == WORD else _MASKED), mixed(whole, value)
            at = last + 1
        masked[line], wholes[line] = np.int64(words), np.int64(whole)
    return masked, wholes, wholes != np.int64(_FNV_BASIS)


@kernel
def split_fields(data: Vector, bounds: Indices, calendar: Vector) -> Fields:
    """The fields of lines that lie end to end. ``calendar`` is the sorted hashes of its names."""
    most = len(data) // 2 + len(bounds)
    hashes, kinds = np.empty(most, np.uint64), np.empty(most, np.int8)
    spans, starts = np.empty((most, 2), np.int64), np.zeros(len(bounds), np.int64)
    found = 0
    for line in range(len(bounds) - 1):
        at, end = bounds[line], bounds[line + 1]
        while at < end:
            first = at
            at, value, kind = _field(data, at, end)
            if at > first:
                if kind == WORD and calendar[np.searchsorted(calendar[:-1], value)] == value:
                    kind = NUMBER
                hashes[found], kinds[found] = value, kind
                spans[found, 0], spans[found, 1] = first, at
                found += 1
            at += 1
        starts[line + 1] = found
    return Fields(hashes[:found], kinds[:found], spans[:found], starts)
