"""A file or standard input as blocks of UTF-8 that end where a line ends."""

import bz2
import codecs
import gzip
import lzma
import re
import sys
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from itertools import chain, filterfalse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from medoidal._base.errors import InputError, Option
from medoidal._base.limits import MAX_LINE_BYTES
from medoidal.data.formats import fragments
from medoidal.data.formats.input_file import InputFile, damage_reported
from medoidal.data.formats.spool import Span

STDIN = Path("-")
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5"]
ENCODINGS += ["koi8-r", "euc-jp", *(f"cp{of}" for of in (874, 932, 949, *range(1250, 1258)))]
LATIN = ("cp1250", "cp1252", "cp1254", "cp1257")
# On chardet's confidence in Windows-1252: on equal terms, "Peña" among names becomes "Peńa".
WESTERN_FACTOR, WESTERN_LEAD = 2, 0.01
# Signs, as in "°C" or "m³", and a word's last accent fit any code page.
_SIGNS = "°ºµ²³·§\N{EN DASH}—\N{RIGHT SINGLE QUOTATION MARK}“”€£±\N{MULTIPLICATION SIGN}®™•…\xa0"
_TELLING = re.compile(
    rb"(?![%(signs)b]{2})([\x80-\xff])(?!\1)[\x80-\xff]"  # two different letters past ASCII
    rb"|[^\0-\x7f%(signs)b][A-Za-z]"  # one inside a word
    rb"|\xb3[a-z]{2}|\xba[a-z]" % {b"signs": _SIGNS.encode("cp1252")}  # "ł" and "ş" in Windows-1250
)
# Not "|", which is the second byte of many letters in Big5 and Shift-JIS.
_WORD_ENDS = bytes.maketrans(b'\t\r ",;', b"\n" * 6)


class Lines(NamedTuple):
    """Some whole lines."""

    data: bytes
    line: int  # the number of the first, from 1
    span: Span | None = None  # where a plain UTF-8 file holds these very bytes

    def after(self, size: int) -> "Lines":
        span = self.span and Span(self.span.file, self.span.offset + size, self.span.length - size)
        return Lines(self.data[size:], self.line + count_lines(self.data[:size]), span)

    def numbered(self) -> dict[int, bytes]:
        """Those that are neither blank nor the fence of a block of code."""
        lines = enumerate(self.data.splitlines(), self.line)
        return {number: line for number, line in lines if line.strip() and line[:3] != b"```"}


def count_lines(data: bytes) -> int:
    # Ten times as fast as ``bytes.count``.
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))) or data.count(b"\r")


def last_line_end(data: bytes, before: int | None = None) -> int:
    return data.rfind(b"\n", 0, before) + 1 or data.rfind(b"\r", 0, before) + 1


class Encoding:
    """That of some files. Those not in Unicode share one, so that their words stay the same."""

    def __init__(self, given: str | None, reading: Mapping[str, Any] | None = None) -> None:
        """What a model remembers in ``reading`` takes the place of a guess."""
        self.given, self.name, self._remembered = given, given, reading or {}

    def of(self, data: bytes) -> str:
        if (found := _detected(data)).lower().startswith("utf"):
            return found
        self.name = self.name or as_remembered(found, self._remembered)
        return self.name

    @property
    def guessed(self) -> str | None:
        return None if self.given else self.name

    @property
    def notes(self) -> tuple[str, ...]:
        advice = "If letters look wrong, give --encoding (encoding= in read)."
        return (f"Read the text as {self.name}. {advice}",) if self.guessed else ()


def as_remembered(guess: str, reading: Mapping[str, Any]) -> str:
    """The code page that a model which remembers ``reading`` takes in place of a guess."""
    latin = codecs.lookup(guess).name in LATIN and reading.get("latin encoding")
    return str(reading.get("encoding") or latin or guess)


def _is_wide(data: bytes) -> bool:
    """Whether it is UTF-16 or UTF-32, where each line end has a zero byte."""
    start = data[: 1 << 16]
    marked = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return marked or 0 in start[:4] or b"\n\0" in start or b"\0\n" in start


def _utf_8_letters(data: bytes) -> tuple[int, int]:
    """How many characters past ASCII it has as UTF-8, and how many bytes that are none."""
    is_whole = len(data) < fragments.FRAGMENT_BYTES  # or it may end inside a character
    text, size = codecs.utf_8_decode(data, "ignore", is_whole)
    return len(text) - len(text.encode("ascii", "ignore")), size - len(text.encode())


def _detected(data: bytes) -> str:
    """chardet judges by 16 kB, which in a table are mostly figures, so it is shown the words."""
    if _is_wide(data):
        return _likeliest(data)
    letters, faults = _utf_8_letters(data)
    if letters >= 100 * faults:  # any faults are then an error
        return "utf-8"
    words = filterfalse(bytes.isascii, data.translate(_WORD_ENDS).splitlines(keepends=True))
    distinct = b"".join(dict.fromkeys(words))
    found = _likeliest(distinct) if _TELLING.search(distinct) else "Windows-1252"
    # Mostly UTF-8 words make it faulty UTF-8 too. Chinese needs more, as GBK has such by chance.
    letters, faults = _utf_8_letters(distinct)
    is_chinese = bool("中".encode(found, "ignore"))
    return "utf-8" if letters >= faults * (3 if is_chinese else 1) else found


def _likeliest(data: bytes) -> str:
    from chardet import detect_all  # which takes 0.1 s

    ranked = detect_all(data, ignore_threshold=True, include_encodings=ENCODINGS)
    fits = {of["encoding"]: of["confidence"] for of in ranked}
    fits["Windows-1252"] = WESTERN_FACTOR * fits.get("Windows-1252", -1) + WESTERN_LEAD
    return max(fits, key=fits.__getitem__) or "utf-8"


class TextFile:
    """One pass over a text, which may be compressed."""

    def __init__(self, path: Path, encoding: Encoding) -> None:
        self.name, self._offset = "standard input" if path == STDIN else str(path), 0
        self._verbatim = InputFile(path) if path != STDIN and path.is_file() else None
        self._chunks = self._decoded(self._unpacked(path), encoding)
        self.head = next(self._chunks, b"")  # the first few megabytes

    def blocks(self, cut: Callable[[bytes], int] = last_line_end) -> Iterator[Lines]:
        """``cut`` gives the length of the whole records at the start of some bytes."""
        line, pending = 1, self.head
        for chunk in chain(self._chunks, [None]):
            if size := len(pending) if chunk is None else cut(pending):
                span = Span(self._verbatim, self._offset, size) if self._verbatim else None
                block = Lines(pending[:size], line, span)
                line, self._offset = line + count_lines(block.data), self._offset + size
                yield block
            pending = pending[size:] + (chunk or b"")
            if len(pending) > MAX_LINE_BYTES and not cut(pending[:MAX_LINE_BYTES]):
                raise InputError(
                    f"{self.name}, line {line} is longer than {MAX_LINE_BYTES >> 20} MB, the "
                    "limit, or opens a quote that is never closed."
                )

    def _unpacked(self, path: Path) -> Iterator[bytes]:
        opened: Any = nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb")
        with opened as stream, damage_reported(self.name, "compressed text"):
            if unpack := unpacker_of(stream):
                stream, self._verbatim = unpack(stream), None
            yield from iter(lambda: stream.read(fragments.FRAGMENT_BYTES), b"")

    def _decoded(self, chunks: Iterator[bytes], shared: Encoding) -> Iterator[bytes]:
        decoder, encoding = None, shared.given
        for number, chunk in enumerate(chain(chunks, [b""])):
            # ASCII needs no encoding, so the first chunk that holds anything else decides it.
            if not decoder and (encoding or not chunk.isascii() or _is_wide(chunk)):
                chunk += next(chunks, b"")  # which may end the only other character
                encoding = encoding or shared.of(chunk)
                decoder = codecs.getincrementaldecoder(encoding)()
                plain = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
                self._verbatim = self._verbatim if plain else None
            if decoder:
                try:
                    text = decoder.decode(chunk, final=not chunk)
                    chunk = chunk if plain else text.encode()
                except UnicodeError:
                    problem = f"{self.name} is not all {encoding} text. Name its encoding with "
                    raise InputError(problem, Option("encoding", of_read=True), ".") from None
            if not number and chunk.startswith(codecs.BOM_UTF8):
                chunk, self._offset = chunk[3:], 3
            if chunk:
                yield chunk


def unpacker_of(stream: Any) -> Callable[[Any], Any] | None:
    """What opens the content of a stream, if its first bytes say that it is compressed."""
    start = stream.peek(10) if hasattr(stream, "peek") else b""
    return next((UNPACKERS[magic] for magic in UNPACKERS if start.startswith(magic)), None)


def _only_member(raw: Any) -> Any:
    archive = zipfile.ZipFile(raw)
    names = [name for name in archive.namelist() if name[-1:] != "/" and "__MACOSX/" not in name]
    if len(names) != 1:
        raise zipfile.BadZipFile(f"the archive holds {len(names)} files, so unpack it first")
    return archive.open(names[0])


UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda raw: pa.CompressedInputStream(raw, "zstd"),
    b"\x04\x22\x4d\x18": lambda raw: pa.CompressedInputStream(raw, "lz4"),
    b"PK\x03\x04": _only_member,
}
