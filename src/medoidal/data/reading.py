"""The one way in: any input as a ``Source``."""

import codecs
import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from medoidal._base.errors import InputError, Option
from medoidal._base.stores import is_stored
from medoidal._base.types import Schema
from medoidal.data.databases.connection import is_database
from medoidal.data.databases.snapshot import read_database
from medoidal.data.formats.text_files import as_remembered
from medoidal.data.infer.column_names import Names, listed
from medoidal.data.infer.column_types import guess_type
from medoidal.data.infer.matching import AFRESH
from medoidal.data.infer.roles import filled_column, is_prose
from medoidal.data.options import NO_OPTIONS, Name, Options
from medoidal.data.sources.arrays import ArraySource, open_array
from medoidal.data.sources.base import Source
from medoidal.data.sources.files import open_files
from medoidal.data.sources.in_memory import open_memory
from medoidal.data.sources.long_tables import is_long, open_rows
from medoidal.data.sources.tables import TableSource, glimpse, open_table

FEW_PATHS = 16  # of a list, to look for on disk
LONGEST_PATH = 1024


def read(
    X: Any,
    *,
    id: Name | None = None,
    label: Name | None = None,
    columns: Sequence[Name] | None = None,
    ignore: Sequence[Name] | None = None,
    categorical: Sequence[Name] | None = None,
    numeric: Sequence[Name] | None = None,
    ordinal: Mapping[Any, Sequence[Any]] | None = None,
    log: Sequence[Name] | None = None,
    text: Name | Sequence[Name] | None = None,
    series: Name | None = None,
    time: Name | None = None,
    format: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    missing: Sequence[str] | None = None,
    sheet: str | None = None,
    table: str | None = None,
    query: str | None = None,
    like: Schema | None = None,
    objects: bool = False,
) -> Source:
    """Open files, a database or a table as rows that can be read again, and give columns roles.

    A column is given by its name, or by its position from 0. Options that are not given are found
    from the data, and where the data leaves one open, the error names it.

    Parameters
    ----------
    X : path, list of paths, array, sparse matrix, table or list
        A file, folder, glob or ``"-"`` for standard input; a URL that starts with
        ``postgresql://`` or ``sqlite:///``; or anything that ``fit`` takes.
    id : str or int, optional
        The column that names each row. It is no feature, and is written out as it came in.
    label : str or int, optional
        The column of true classes, or that array of an ``.npz`` file. It never reaches a fit. For
        a folder of documents, ``"suffix"`` or ``"folder"``.
    columns : list of str or int, optional
        The features. By default, all columns but row counters, identifiers and free text.
    ignore : list of str or int, optional
        Columns to leave out.
    categorical : list of str or int, optional
        Columns to take as categories, whatever they look like.
    numeric : list of str or int, optional
        Columns to take as plain numbers, though they look like times, dates or codes.
    ordinal : dict, optional
        Ordered categories: for each such column, its levels from the lowest to the highest.
    log : list of str or int, optional
        Columns of numbers to compare by ratio, so that 10 is as far from 100 as that is from 1,000.
    text : str or int, or a list of them, optional
        A column of strings or documents that is the only feature, or several to be joined.
    series : str or int, optional
        In a table with a row for each reading, the column that tells which series it is of. Each
        series is then one row, and the numbers that change within a series are its channels.
    time : str or int, optional
        The column of those readings' times. Without ``series``, each file is a series.
    format : str, optional
        ``"csv"``, ``"parquet"``, ``"jsonl"``, ``"xlsx"``, ``"arff"``, ``"npy"``, ``"npz"``,
        ``"lines"`` (a string a line), ``"series"`` (a series a line) or ``"documents"`` (a string
        a file).
    encoding : str, optional
        That of a text file. By default it is detected, and ``notes`` names any but Unicode.
    delimiter : str, optional
        One character, or ``"tab"``. A space stands for any run of spaces and tabs.
    header : bool, optional
        Whether a row names the columns.
    skip_rows : int, optional
        Lines to pass over at the top of each file.
    decimal : {".", ","}, optional
        The decimal mark. The other is taken to separate thousands.
    day_first : bool, optional
        Whether ``01/02/2024`` is in February.
    missing : list of str, optional
        The words for a missing value, such as ``"-999"``. Among categories they replace the usual
        ones, so ``missing=[]`` keeps ``NA`` as a category.
    sheet : str, optional
        The sheet of a workbook.
    table : str, optional
        The table or view of a database, as ``name`` or ``schema.name``.
    query : str, optional
        In place of ``table``, a ``SELECT`` statement. It runs once, and changes nothing.
    like : Schema, optional
        A fitted model's schema, whose columns are then looked for and read as it read them.
    objects : bool, default False
        Take a list of anything else as Python objects, for a callable metric.

    Returns
    -------
    Source
        Every estimator takes it as ``X``. Its ``schema`` says what was used and what left out,
        and its ``notes`` what was passed over or guessed.

    Raises
    ------
    ValueError
        If the input is damaged, past a limit or ambiguous. The message says where, and what to do.
    FileNotFoundError
        If a path or pattern means no file.

    Examples
    --------
    >>> source = read("examples/penguins.csv", label="species", ignore=["year"])
    >>> source.n_rows, source.schema.kind, source.schema.width
    (344, 'table', 6)
    """
    options = Options.of(
        id=id,
        label=label,
        columns=columns,
        ignore=ignore,
        categorical=categorical,
        numeric=numeric,
        ordinal=ordinal,
        log=log,
        text=text,
        series=series,
        time=time,
        format=format,
        encoding=encoding,
        delimiter=delimiter,
        header=header,
        skip_rows=skip_rows,
        decimal=decimal,
        day_first=day_first,
        missing=missing,
        sheet=sheet,
    )
    source: Source
    if is_database(X):
        source = open_rows(read_database(X, table, query), _with_missing(options, like), like)
    elif table is not None or query is not None:
        option = Option("query" if table is None else "table", of_read=True)
        raise InputError(option, " needs one URL, which starts with postgresql:// or sqlite:///.")
    else:
        source = _open([Path(item) for item in X] if _are_paths(X) else X, options, like, objects)
    if is_long(options, None) and "series" not in source.schema.reading:
        raise InputError(Option("series", of_read=True), " needs a table with named columns.")
    return source


def as_source(X: Any, like: Schema | None = None, objects: bool = False) -> Source:
    """What an estimator was given as a source. A list of strings is never opened as files."""
    if is_database(X):
        raise InputError("X is a database. Pass ", Option("table", of_read=True), ".")
    # For a model of strings, a word or two may be the name of a file by chance.
    if _names_files(X) and (like is None or like.kind != "text" or all("." in name for name in X)):
        raise InputError(
            "X is a list of the names of files. To cluster what is in them, pass medoidal.read(X)."
        )
    return _open(X, NO_OPTIONS, like, objects)


def other_columns(source: Source, given: Sequence[Name]) -> tuple[list[str], Source | None]:
    """The names of some columns, and a source of those of them that are not features."""
    schema, origin = source.schema, str(source.paths[0]) if source.paths else "X"
    tabular = schema.kind in ("numbers", "table")
    features = [schema.column_name(at) for at in range(schema.width if tabular else 0)]
    outside = filter(None, [*schema.left_out, schema.id, schema.label])
    known = [*schema.reading.get("names", ()), *features, *outside]
    names = Names(list(dict.fromkeys(known)), origin).find_all(given, "profile")
    if not (others := tuple(name for name in names if name not in features)):
        return names, None
    if isinstance(source, TableSource):
        options = replace(source.options, id=None, label=None, text=None, ignore=(), columns=others)
        found = open_table(source.table, options, None)
        if found.schema.kind == "text":  # many different words are still categories here
            found = open_table(source.table, replace(options, categorical=others), None)
        if tuple(column.name for column in found.schema.columns) == others:
            return names, found
    raise InputError(f"Only numbers, dates and categories have a profile: see {listed(others)}.")


def companion_sources(source: Source) -> tuple[Source | None, Source | None]:
    """What a table has beside its features and was not told to ignore: its text, and the rest."""
    spare = [name for name, why in source.schema.left_out.items() if why != "ignored"]
    if not spare or not isinstance(source, TableSource):
        return None, None
    table, sample = source.table, glimpse(source.table)
    options = replace(source.options, id=None, label=None, ignore=(), columns=(), categorical=())
    spare = [name for name in spare if name in sample.column_names]
    prose = [name for name in spare if is_prose(guess_type(name, sample[name], options))]
    usable = (name for name in spare if filled_column(name, sample, table.origin, options))
    others = [name for name in usable if name not in prose]
    texts = open_table(table, replace(options, text=prose[0]), None) if prose else None
    return texts, other_columns(source, others)[1] if others else None


def _names_files(X: Any) -> bool:
    """Whether a list holds only the names of files that exist."""
    listed = isinstance(X, list | tuple) and len(X) > 0
    return listed and all(isinstance(item, str) and os.path.isfile(item) for item in X)  # noqa: PTH113


def _are_paths(X: Any) -> bool:
    """Whether a list names files. One that does is enough, so that a misspelt one is an error."""
    if not isinstance(X, list | tuple) or not all(isinstance(v, str | os.PathLike) for v in X):
        return False
    return _names_files(X) or any(map(_is_path, X[:FEW_PATHS]))


def _is_path(item: str | os.PathLike[str]) -> bool:
    if not isinstance(item, str) or is_stored(item):
        return True
    spelled = (
        len(item) < LONGEST_PATH and item.isprintable() and re.search(r"\w[./]\w|\*\.|\w/", item)
    )
    return bool(spelled) and next(glob.iglob(item), None) is not None  # noqa: PTH207


def _with_missing(options: Options, like: Schema | None) -> Options:
    if like is not None and options.missing is None and "missing" in like.reading:
        return replace(options, missing=tuple(like.reading["missing"]))
    return options


def _open(X: Any, options: Options, like: Schema | None, objects: bool) -> Source:
    options = _with_missing(options, like)
    if isinstance(X, Source):
        source = _reopened(_decoded_as(X, like) if like else X, options, like)
        source.empty_paths = X.empty_paths
        if X.guessed_encoding and not like and source is not X:
            source.guessed_encoding = (
                X.guessed_encoding[0],
                partial(_open, X, options, objects=False),
            )
        return source
    if isinstance(X, str | os.PathLike):
        return open_files([Path(X)], options, like)
    if isinstance(X, list | tuple) and X and all(isinstance(item, os.PathLike) for item in X):
        return open_files([Path(item) for item in X], options, like)
    return open_memory(X, options, like, objects)


def _decoded_as(source: Source, like: Schema) -> Source:
    """A guess made without the model gives way to the model's code page, so that words match."""
    if not source.guessed_encoding:
        return source
    guess, open_as = source.guessed_encoding
    wanted = as_remembered(guess, like.reading)
    return source if codecs.lookup(wanted).name == codecs.lookup(guess).name else open_as(like)


def _reopened(source: Source, options: Options, like: Schema | None) -> Source:
    """The same rows, with other roles or as a model's kind, where they are not so already."""
    own = source.schema
    shape = attrgetter("kind", "width", "columns")
    same = like is None or shape(own) == shape(like)
    if like and "channels" in like.reading.keys() & own.reading.keys():
        same = like.reading["channels"] == own.reading["channels"]
    unclaimed = like is not None and own.id is None and like.id in own.left_out
    if like and AFRESH in like.reading and isinstance(source, TableSource):
        missing = source.options.missing or options.missing
        return open_table(source.table, replace(source.options, missing=missing), like)
    if same and not unclaimed and not options.gives_roles:
        return source
    if isinstance(source, TableSource):
        changes = {key: value for key, value in vars(options).items() if value not in (None, ())}
        # Earlier options still hold, but not a choice of features that is now made afresh.
        by_model = like and like.kind != "text" and (like.columns or source.readings)
        if options.columns or options.text or by_model:
            changes = {"columns": (), "categorical": (), "text": None} | changes
        table, earlier = source.readings or (source.table, source.options)
        return open_rows(table, replace(earlier, **changes), like)
    if isinstance(source, ArraySource) and source.rows.dtype == object:
        return open_memory(source.rows, options, like, own.kind == "objects")
    if isinstance(source, ArraySource):
        return open_array(source.rows, options, like, source.beside, source.paths)
    raise InputError("This source does not hold the columns that are asked for.")
