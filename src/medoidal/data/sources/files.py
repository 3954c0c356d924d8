"""Files as one source: the format of each, and how their rows are joined."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
from scipy import sparse

from medoidal._base import text
from medoidal._base.errors import InputError, Option
from medoidal._base.stores import as_path
from medoidal._base.types import Schema
from medoidal.data import arrow
from medoidal.data.formats.arff import read_arff
from medoidal.data.formats.csv_dialect import first_lines, text_format
from medoidal.data.formats.delimited import read_delimited
from medoidal.data.formats.fragments import RawTable
from medoidal.data.formats.input_file import InputFile
from medoidal.data.formats.json_records import read_json
from medoidal.data.formats.lines import read_documents, read_lines, read_series
from medoidal.data.formats.npy import JoinedRows, open_npy, open_npz
from medoidal.data.formats.parquet import read_parquet
from medoidal.data.formats.spool import Spool
from medoidal.data.formats.text_files import STDIN, Encoding, TextFile
from medoidal.data.formats.xlsx import read_workbook
from medoidal.data.infer.column_names import Names, listed
from medoidal.data.infer.roles import Origin
from medoidal.data.options import Options
from medoidal.data.sources.arrays import check_axes, open_array
from medoidal.data.sources.base import Source
from medoidal.data.sources.folders import SHOWN_FILES, Listing, list_files, partition_keys
from medoidal.data.sources.long_tables import FILE, is_long, open_rows
from medoidal.data.sources.tables import open_table

SUFFIXES = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), "csv"),
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    ".arff": "arff",
    ".npy": "npy",
    ".npz": "npz",
    ".log": "lines",
}
MAGIC = {b"PAR1": "parquet", b"\x93NUMPY": "npy"}
UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old or locked Excel file",
    b"\x89HDF": "HDF5",
    b"ARROW1": "Feather",
}
MAYBE_TABLES = ("", ".txt", ".data", ".dat", ".part")  # the last as Dask names its CSV files
ARRAYS = {"npy", "npz"}
MOST_NOTES = 4
COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip")


def open_files(given: Sequence[Path], options: Options, like: Schema | None) -> Source:
    given = [*map(as_path, given)]
    found = list_files(given, lambda path: _suffix(path) in SUFFIXES)
    files = [InputFile(path) for path in found.paths if path != STDIN and path.is_file()]
    return _open_unchanged(found, found.paths != (given[0],), files, options, like)


def _open_unchanged(
    found: Listing, several: bool, files: list[InputFile], options: Options, like: Schema | None
) -> Source:
    encoding = Encoding(options.encoding, like.reading if like else None)
    try:
        source = _open(found, several, encoding, options, like)
        if encoding.guessed and len(files) == len(found.paths):  # a pipe is read only once
            again = partial(_open_unchanged, found, several, files, options)
            source.guessed_encoding = encoding.guessed, again
        return source
    finally:  # a change is also the likeliest cause of any other error
        for file in files:
            file.check()


def _open(
    found: Listing, several: bool, encoding: Encoding, options: Options, like: Schema | None
) -> Source:
    paths, spool = found.paths, Spool()
    formats = [options.format or _format_of(path) for path in paths]
    maybe = not is_long(options, like) and _are_documents(paths, formats, several, like)
    if "documents" in formats or maybe:
        names = found.names if len(set(found.names)) == len(paths) else list(map(str, paths))
        fragments = list(read_documents(paths, names, encoding, spool))
        origin = Origin(f"{paths[0].parent}", "table file", True, format="documents")
        options = replace(options, id=options.id or "name", text=options.text or "text")
        table = RawTable(fragments, origin, paths, found.notes + encoding.notes)
        return open_table(table, replace(options, encoding=encoding.name), like)
    if ARRAYS.issuperset(formats):
        source = _open_arrays(paths, formats, options, like)
        source.notes = found.notes
        return source
    if ARRAYS.intersection(formats):
        raise InputError("Arrays and tables cannot be read together. Name files of one kind.")
    pairs = zip(paths, formats, strict=True)
    tables = [_table(*pair, encoding, options, like, spool, len(paths) == 1) for pair in pairs]
    options = replace(options, encoding=encoding.name)
    # A model that goes by position is only given the keys that it knows.
    known = None if like is None or like.reading.get("header", True) else like.reading.get("names")
    for table, keys in zip(tables, partition_keys(paths, found.root), strict=True):
        for fragment in table.fragments:
            fragment.keys = [key for key in keys if known is None or key[0] in known]
    if is_long(options, like) and (several or like):
        found = _with_file_names(tables, found, options, like)
    table = _joined(tables)
    notes = found.notes + encoding.notes + table.notes
    table = table._replace(paths=tuple(p for p in paths if p != STDIN), notes=notes)
    if table.origin.format == "lines" and like is None and not options.gives_roles:
        options = replace(options, text="text")
    if like is None and options.missing is None:
        options = replace(options, missing=table.missing)
    source = open_rows(table, options, like)
    counts = [sum(fragment.n_rows or 0 for fragment in part.fragments) for part in tables]
    source.empty_paths = {path for path, rows in zip(paths, counts, strict=True) if not rows}
    return source


def _with_file_names(
    tables: list[RawTable], found: Listing, options: Options, like: Schema | None
) -> Listing:
    """Where no column tells a reading's series, add one of the files' names, and a note of it."""
    known = like.reading.get("series", FILE) if like else FILE
    series = str(known if options.series is None else options.series)
    first = next((fragment for table in tables for fragment in table.fragments), None)
    columns = [*first.schema.names, *dict(first.keys)] if first else []
    if series.lstrip("-").isdigit() or Names(columns, "").match(series):
        return found
    stems = [unpacked_name(Path(name)).with_suffix("").as_posix() for name in found.names]
    names = stems if len(set(stems)) == len(stems) else list(map(str, found.paths))
    for table, name in zip(tables, arrow.strings(names), strict=True):
        for fragment in table.fragments:
            fragment.keys = [*fragment.keys, (series, name)]
    note = f'There is no column "{series}", so each file is one series.'
    return found if series == FILE else found._replace(notes=(*found.notes, note))


def _suffix(path: Path) -> str:
    """The suffix that tells the format: ``.csv`` for ``a.CSV.gz``."""
    return unpacked_name(path).suffix.lower()


def unpacked_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED else path


def _format_of(path: Path) -> str | None:
    """What a file's first bytes or its name tell. Other text shows its format when it is read."""
    if path != STDIN and path.is_file():
        with path.open("rb") as file:
            start = file.read(8)
        for magic, what in UNREAD.items():
            if start.startswith(magic):
                raise InputError(f"{path} is {what}. Save it as Parquet, CSV or xlsx.")
        if found := [format for magic, format in MAGIC.items() if start.startswith(magic)]:
            return found[0]
    return SUFFIXES.get(_suffix(path))


def _are_documents(
    paths: Sequence[Path], formats: list[str | None], several: bool, like: Schema | None
) -> bool:
    suffixes = {_suffix(path) for path in paths}
    if any(formats) and None in formats and suffixes - {*SUFFIXES, *MAYBE_TABLES}:
        raise InputError(
            f"{paths[formats.index(None)]} is not of a kind with the other files. Name those to "
            "read with a pattern such as '*.csv', or take each file as one object with ",
            Option("format", "documents", of_read=True),
            ".",
        )
    if any(formats):
        return False
    if like is not None:
        plain = like.kind == "text" and like.reading.get("format") != "lines"
        return plain and (bool(like.reading.get("documents")) or (not like.columns and several))
    if not several or STDIN in paths:
        return False
    if not suffixes.issubset(MAYBE_TABLES):
        return True
    heads = (TextFile(path, Encoding("latin-1")).head for path in paths)
    lines = next(filter(None, map(first_lines, heads)), [])
    return len(lines) < 2 or text_format(lines) == "lines"


def _open_arrays(
    paths: tuple[Path, ...], formats: list[str | None], options: Options, like: Schema | None
) -> Source:
    wanted = {role: getattr(options, role) or getattr(like, role, None) for role in ("id", "label")}
    opened = [
        open_npz(path, wanted) if format == "npz" else (open_npy(path), {})
        for path, format in zip(paths, formats, strict=True)
    ]
    rows, beside = opened[0]
    for path, (other, sides) in zip(paths, opened, strict=True):
        numeric = {other.dtype.kind, rows.dtype.kind} <= set("biuf")
        alike = numeric or other.dtype == rows.dtype
        alike &= sparse.issparse(other) == sparse.issparse(rows)
        if other.shape[1:] != rows.shape[1:] or sides.keys() != beside.keys() or not alike:
            raise InputError(
                f"{path} holds {other.dtype} of shape {other.shape}, unlike {paths[0]} "
                f"({rows.dtype}, {rows.shape}), or lacks one of its arrays."
            )
    for role in wanted.keys() - beside.keys():
        name = getattr(options, role)
        if "npz" in formats and name is not None and not str(name).lstrip("-").isdigit():
            raise InputError(
                f'{paths[0]} has no array "{name}" for ', Option(role, of_read=True), "."
            )
    if len(opened) > 1:
        rows = JoinedRows([part for part, _ in opened])
        beside = {
            role: (name, JoinedRows([sides[role][1] for _, sides in opened]))
            for role, (name, _) in beside.items()
        }
    if not rows.shape[0]:
        raise InputError(f"{paths[0]} is empty: its shape is {rows.shape}.")
    check_axes(() if like else rows.shape)
    source = open_array(rows, options, like, beside, paths)
    source.empty_paths = {
        p for p, (part, _) in zip(paths, opened, strict=True) if not part.shape[0]
    }
    return source


def _table(
    path: Path,
    format: str | None,
    encoding: Encoding,
    options: Options,
    like: Schema | None,
    spool: Spool,
    alone: bool,
) -> RawTable:
    if format == "xlsx":
        return read_workbook(path, options, like, spool)
    if format == "parquet" and path.stat().st_size:
        return read_parquet(path, spool)
    file = TextFile(path, encoding)
    if not file.head.strip():
        return RawTable([], Origin(file.name, "table file"))
    format = format or _sniffed(file, options, like)
    if format == "csv":
        return read_delimited(file, options, like, spool)
    if format == "arff":
        return read_arff(file, like, spool)
    if format == "jsonl":
        fragments = read_json(file, spool, several_rows=alone and like is None)
    elif format == "series":
        fragments = read_series(file, spool)
    else:
        fragments = read_lines(file, spool, options.skip_rows)
    origin = Origin(file.name, "table file", True, delimiter=",", format=format)
    return RawTable([fragment for fragment in fragments if fragment.n_rows], origin)


def _sniffed(file: TextFile, options: Options, like: Schema | None) -> str:
    start = file.head[:65536].lstrip()
    if start.startswith((*MAGIC, b"PK\x03\x04")):
        raise InputError(f"{file.name} is not text. Give such data as an uncompressed file.")
    if re.match(rb'(\[\s*+)?\{\s*+"|\[[-\d.,e ]++\]\s*+(\[|$)', start):
        return "jsonl"
    if re.search(rb"(?im)^@relation\b", start) and re.search(rb"(?im)^@attribute\b", start):
        return "arff"
    if options.delimiter or options.header is not None or options.gives_roles:
        return "csv"
    if like is None:
        return text_format(first_lines(file.head)[options.skip_rows :])
    if like.kind == "text":
        header = Names(re.split(r"[,;|\t]", start.partition(b"\n")[0].decode(errors="replace")), "")
        named = like.reading.get("format") != "lines" and any(
            header.match(c.name) for c in like.columns
        )
        return "csv" if named else "lines"
    return "series" if like.kind == "series" and not is_long(options, like) else "csv"


def _joined(tables: list[RawTable]) -> RawTable:
    """Several files as one table, with their columns matched by name."""
    filled = [table for table in tables if table.fragments]
    if not filled:
        raise InputError(f"{tables[0].origin.name} is empty: it has no rows of data.")
    first = filled[0]
    names = Names(first.fragments[0].schema.names, first.origin.name)
    for table in filled[1:]:
        own = table.fragments[0].schema.names
        formats = {table.origin.format, first.origin.format}
        # A record may lack any field, but one with none of a table's is no row of it.
        related = len(formats) == 1 or any(map(names.match, own))
        if own == names.names or ("jsonl" in formats and related):
            continue
        by_position = not (table.origin.named and first.origin.named)
        matched = [names.match(name) or name for name in own]
        if by_position and len(own) == len(names.names):
            matched = list(names.names)
        if sorted(matched) != sorted(names.names):
            odd = sorted(set(matched) ^ set(names.names)) or own
            raise InputError(
                f"{table.origin.name} and {first.origin.name} differ in the column(s) "
                f"{listed(odd)}. Files that are read together must have the same columns."
            )
        for fragment in table.fragments:
            fragment.schema = pa.schema(zip(matched, fragment.schema.types, strict=True))
    typed_in = any(table.origin.typed_in for table in filled)
    fragments = [fragment for table in filled for fragment in table.fragments]
    notes = [note for table in tables for note in table.notes]
    if more := len(notes[MOST_NOTES:]):
        notes[MOST_NOTES:] = [f"Likewise in {text.counted(more, 'more place')}."]
    if empty := [table.origin.name for table in tables if not table.fragments]:
        notes.append(f"Passed over {text.listed(empty, SHOWN_FILES)}: empty.")
    origin = replace(first.origin, typed_in=typed_in)
    return first._replace(fragments=fragments, origin=origin, notes=tuple(notes))
