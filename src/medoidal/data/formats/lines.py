"""Texts with one string or series a line, and files that are each one document."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from medoidal._base.errors import InputError
from medoidal._base.limits import MAX_LINE_BYTES
from medoidal.data import arrow
from medoidal.data.formats import fragments
from medoidal.data.formats.fragments import Fragment, KeptFragment
from medoidal.data.formats.spool import Spool
from medoidal.data.formats.text_files import Encoding, TextFile
from medoidal.data.infer import cells
from medoidal.data.infer.plan import quoted


def read_lines(file: TextFile, spool: Spool, skip: int) -> Iterator[Fragment]:
    for text in file.blocks():
        whole = arrow.strings([text.data.decode().replace("\r\n", "\n").replace("\r", "\n")])
        lines = pc.split_pattern(whole, "\n").flatten()[max(0, skip + 1 - text.line) :]
        lines = pc.utf8_trim(lines, cells.PADDING)
        lines = lines.filter(pc.binary_length(lines).cast(pa.bool_()))
        yield KeptFragment(pa.table({"text": lines}), file.name, spool)


def read_series(file: TextFile, spool: Spool) -> Iterator[Fragment]:
    """Lines of numbers, as many on each as its series has steps."""
    for text in file.blocks():
        lines = text.numbered()
        spaced = [line.decode().replace(",", " ").replace(";", " ") for line in lines.values()]
        rows = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(arrow.strings(spaced)))
        words = cells.tidy(rows.values, cells.MISSING_NUMBERS)
        numbers = cells.parse_numbers(words)
        for at in pc.indices_nonzero(pc.and_(numbers.is_null(), words.is_valid())).to_pylist():
            line = list(lines)[rows.value_parent_indices()[at].as_py()]
            stray = quoted(words[at].as_py())
            raise InputError(f"{file.name}, line {line}: {stray} is not a number. Fix it.")
        series = pa.ListArray.from_arrays(rows.offsets, numbers)
        yield KeptFragment(pa.table({"values": series}), file.name, spool, list(lines))


def read_documents(
    paths: Sequence[Path], names: Sequence[str], encoding: Encoding, spool: Spool
) -> Iterator[Fragment]:
    """Each file as a row of ``name``, ``folder``, ``suffix`` and ``text``."""
    rows, size = [], 0
    for number, (path, name) in enumerate(zip(paths, names, strict=True), 1):
        data = bytearray()
        for block in TextFile(path, encoding).blocks():
            data += block.data
            if len(data) > MAX_LINE_BYTES:
                raise InputError(f"{path} holds more than {MAX_LINE_BYTES >> 20} MB, the limit.")
        rows.append((name, path.parent.name, path.suffix.removeprefix("."), data.decode()))
        size += len(data)
        if size > fragments.FRAGMENT_BYTES or number == len(paths):
            columns = [arrow.strings(column) for column in zip(*rows, strict=True)]
            table = pa.table(columns, names=["name", "folder", "suffix", "text"])
            yield KeptFragment(table, str(path.parent), spool)
            rows, size = [], 0
