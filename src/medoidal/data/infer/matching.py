"""Reading a new table as a fitted model read its own."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pyarrow as pa

from medoidal._base.errors import InputError, Option
from medoidal._base.types import Column, Schema
from medoidal.data import arrow
from medoidal.data.infer.cells import DURATION, FLAG
from medoidal.data.infer.column_names import Names, listed
from medoidal.data.infer.column_types import Conventions, as_number, guess_type
from medoidal.data.infer.notations import with_hemispheres
from medoidal.data.infer.plan import Field, Plan
from medoidal.data.infer.roles import (
    Origin,
    declared_columns,
    filled_column,
    find_roles,
    key_of,
    kind_of,
)
from medoidal.data.options import NO_OPTIONS, Options
from medoidal.data.sources.base import WidthError, kind_error

# In a schema's ``reading``: the columns that had no values, and become features if they now do.
UNFILLED = "unfilled"
# Also there: the table is for a fresh fit, in which the options may change the model's features.
AFRESH = "afresh"


def match_roles(
    sample: pa.Table, complete: bool, origin: Origin, options: Options, like: Schema
) -> Plan:
    """Find the model's features among a table's columns, and pass over the rest."""
    if like.kind == "objects":
        raise kind_error("table", like)
    names = Names(sample.column_names, origin.name)
    former = like.reading.get("names", [])
    # Where either side has no header, columns can only be told by their positions.
    by_position = not (origin.named and like.reading.get("header", True))
    renamed = dict(zip(former, names.names, strict=False))
    aligned = by_position and len(former) == len(names.names)

    def locate(name: str | None) -> str | None:
        if by_position:
            return renamed.get(name) if aligned else None
        return names.match(name)

    id_name = names.find(options.id, "id") or locate(like.id)
    label = names.find(options.label, "label") or locate(like.label)
    afresh = AFRESH in like.reading
    if afresh and (options.columns or options.text is not None):
        return find_roles(sample, complete, origin, replace(options, id=id_name, label=label))
    ignored = names.find_all(options.ignore, "ignore") if afresh or UNFILLED in like.reading else []
    for name in like.reading.get(UNFILLED, ()) if like.columns else ():
        there = locate(name)
        if there not in (None, *ignored) and (
            column := filled_column(str(there), sample, origin, options)
        ):
            like = _with_column(like, replace(column, name=name))
    if afresh:
        declared = declared_columns(sample, origin, options)
        for name in names.find_all(options.categorical, "categorical"):
            declared.setdefault(name, Column(name, "category"))
        like = _revised(like, locate, declared, {*ignored, id_name, label})
        like = like if by_position else replace(like, container=origin.container)
    listed_name = like.reading.get("list")
    columns = (Column(listed_name),) if listed_name else like.columns
    if "texts" in like.reading:
        columns = tuple(map(Column, like.reading["texts"]))
    found = [locate(column.name) for column in columns]
    if options.text is not None or options.columns:
        option = "columns" if options.columns else "text"
        found = [*names.find_all(options.columns or [str(options.text)], option)]
        if len(found) == len(columns) and {names.match(c.name) for c in columns} == set(found):
            found = [names.match(column.name) for column in columns]
    elif not columns or None in found:
        named = like.kind != "text" or (len(columns) > 1 and len(names.names) > 1)
        if columns and not by_position and named and not listed_name:
            absent = [column.name for column, name in zip(columns, found, strict=True) if not name]
            raise ValueError(
                f"{origin.name} lacks {len(absent)} column(s) that the model was fitted on: "
                f"{listed(absent)}. Its columns are {listed(names.names)}."
            )
        spare = {id_name, label, *names.find_all(options.ignore, "ignore")}
        found = [name for name in names.names if name not in spare]
        if len(found) != like.width and not _are_lists(sample, found):
            own = replace(options, id=id_name, label=label)
            alone = find_roles(sample, complete, origin, own)
            if like.kind == "text" and alone.schema.kind != "text":
                raise InputError(
                    f"{origin.name} lacks the model's column of text. ",
                    f"Choose one of {listed(names.names)} with ",
                    Option("text", of_read=True),
                    ".",
                )
            found = [field.name for field in alone.fields]

    sources = [str(name) for name in found]
    reading = {key: value for key, value in like.reading.items() if key != "list"}
    if sources == [listed_name] or (
        like.kind not in ("table", "text") and _are_lists(sample, found)
    ):
        reading["list"] = sources[0]
    elif like.kind == "series" and like.width > 1:
        raise kind_error("table", like)
    elif len(sources) not in (like.width, len(columns)) and like.kind != "series":
        raise WidthError(len(sources), like.width)
    if len(columns) != len(sources):
        columns = tuple(map(Column, sources))

    spelled = [name for name in sources if arrow.is_text(sample.field(name).type)]
    guesses = {
        name: guess_type(name, sample[name], options) for name in spelled if like.kind != "text"
    }
    for name, column in zip(sources, columns, strict=True):
        # A model of format 1 does not say which of its numbers are flags.
        is_flag = column.name in like.reading.get("flags", [column.name])
        if name in guesses and column.type == "number":
            if guesses[name].content == "category" and like.reading.get("decimal") == ",":
                guesses[name] = guess_type(name, sample[name], replace(options, decimal=","))
            guess = as_number(guesses[name], DURATION)
            guesses[name] = with_hemispheres(as_number(guess, FLAG) if is_flag else guess)
    conventions = Conventions(list(guesses.values()), origin.name, like.reading)
    fields = tuple(
        conventions.field(guesses[name], column, origin.delimiter)
        if name in guesses
        else Field(name, column)
        for name, column in zip(sources, columns, strict=True)
    )
    notations = like.reading.get("notations", {})
    fields = tuple(replace(of, unit=notations.get(of.column.name, of.unit)) for of in fields)
    used = {*sources, id_name, label}
    left_out = {name: "not in the model" for name in names.names if name not in used}
    if afresh:
        left_out |= {name: why for name, why in like.left_out.items() if name in left_out}
    schema = replace(like, id=id_name, label=label, left_out=left_out, reading=reading)
    key = locate(key_of(like))
    wanted = not id_name and key not in (*used, *names.find_all(options.ignore, "ignore"))
    return Plan(schema, fields, options.missing, origin.typed_in, True, key if wanted else None)


def _revised(
    schema: Schema,
    locate: Callable[[str], str | None],
    declared: dict[str, Column],
    dropped: set[str | None],
) -> Schema:
    """The schema of a fresh fit, with the types and omissions that its own options ask for."""
    reading = {key: of for key, of in schema.reading.items() if key not in (AFRESH, UNFILLED)}
    if schema.kind not in ("numbers", "table"):
        return replace(schema, reading=reading)
    found = {locate(of.name) or of.name: of for of in schema.columns} | declared
    columns = tuple(column for name, column in found.items() if name not in dropped)
    if not columns:
        raise ValueError("None of the model's columns is left to cluster on.")
    reading["scales"] = [of for of in reading.get("scales", ()) if locate(of) not in declared]
    notations = reading.get("notations", {}).items()
    reading["notations"] = {of: unit for of, unit in notations if locate(of) not in declared}
    offered = (*schema.input_names, *declared)
    inputs = tuple(dict.fromkeys(name for name in offered if name not in dropped))
    shape: dict[str, Any] = {"kind": kind_of(columns), "width": len(columns), "columns": columns}
    return replace(schema, **shape, reading=reading, inputs=inputs)


def _with_column(schema: Schema, column: Column) -> Schema:
    columns = tuple(({of.name: of for of in schema.columns} | {column.name: column}).values())
    return replace(schema, kind=kind_of(columns), width=len(columns), columns=columns)


def _are_lists(sample: pa.Table, names: list[str | None]) -> bool:
    if len(names) != 1:
        return False
    return guess_type(str(names[0]), sample[names[0]], NO_OPTIONS).content == "list"
