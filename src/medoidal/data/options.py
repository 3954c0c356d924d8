"""What a user may say about the input."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from medoidal._base.errors import InputError, Option, Wording

Name: TypeAlias = str | int  # a column's name or its position

FORMATS = ("csv", "parquet", "jsonl", "xlsx", "arff", "npy", "npz", "lines", "series", "documents")
FEATURE_OPTIONS = ("columns", "categorical", "numeric", "ordinal", "log")
LIST_OPTIONS = ("columns", "ignore", "categorical", "numeric", "log", "missing")
DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Options:
    """The arguments of ``read``, which describes them."""

    id: Name | None = None
    label: Name | None = None
    columns: tuple[Name, ...] = ()
    ignore: tuple[Name, ...] = ()
    categorical: tuple[Name, ...] = ()
    numeric: tuple[Name, ...] = ()
    ordinal: tuple[tuple[Name, tuple[str, ...]], ...] = ()
    log: tuple[Name, ...] = ()
    text: Name | None = None
    series: Name | None = None
    time: Name | None = None
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    decimal: str | None = None
    day_first: bool | None = None
    missing: tuple[str, ...] | None = None
    sheet: str | None = None

    @classmethod
    def of(cls, **given: Any) -> "Options":
        """From arguments in which None means unset, and one name may stand for a list."""
        values = {key: value for key, value in given.items() if value is not None}
        for key in values.keys() & LIST_OPTIONS:
            items = (values[key],) if isinstance(values[key], str | int | float) else values[key]
            values[key] = tuple(map(str, items) if key == "missing" else items)
        if isinstance(values.get("text"), list | tuple):
            values["text"] = ",".join(map(str, values["text"]))
        if "ordinal" in values:
            values["ordinal"] = _orders(values["ordinal"])
        if "delimiter" in values:
            values["delimiter"] = DELIMITER_NAMES.get(values["delimiter"], values["delimiter"])
        return cls(**values)

    def __post_init__(self) -> None:
        mark = self.delimiter or ","
        demands = {
            "format": (self.format in (None, *FORMATS), f"one of {', '.join(FORMATS)}"),
            "decimal": (self.decimal in (None, ".", ","), '"." or ","'),
            "delimiter": (
                self.delimiter != "" and len(mark.encode()) == 1 and mark not in '"\r\n\0',
                "one ASCII character or tab",
            ),
            "skip_rows": (self.skip_rows >= 0, "0 or more"),
            "encoding": (_is_encoding(self.encoding or "utf-8"), "a known text encoding"),
        }
        for name, (met, demand) in demands.items():
            if not met:
                given = getattr(self, name)
                raise InputError(Option(name, of_read=True), f" must be {demand}, not {given!r}.")
        long = self.series is not None or self.time is not None
        if long and (self.text is not None or self.id not in (None, self.series)):
            other = Option("id" if self.text is None else "text", of_read=True)
            raise InputError(other, " does not apply to readings, whose series have ids.")
        others = [name for name in FEATURE_OPTIONS if getattr(self, name)]
        if self.text is not None and others:
            other = Option(others[0], of_read=True)
            raise InputError(
                Option("text", of_read=True), " names the only feature: drop ", other, "."
            )

    @property
    def gives_roles(self) -> bool:
        named = any(
            name is not None for name in (self.id, self.label, self.text, self.series, self.time)
        )
        return named or any(getattr(self, name) for name in (*FEATURE_OPTIONS, "ignore"))


def _orders(given: Any) -> tuple[tuple[Name, tuple[str, ...]], ...]:
    orders = []
    for name, order in given.items() if isinstance(given, Mapping) else [("COLUMN", "")]:
        listed = (
            next(csv.reader([order], skipinitialspace=True)) if isinstance(order, str) else order
        )
        levels = tuple(str(level).strip() for level in listed) if np.iterable(listed) else ()
        if not 1 < len({level.casefold() for level in levels} - {""}) == len(levels):
            raise InputError(
                "An order has two or more different levels, the lowest first, as in ",
                Wording(f'ordinal={{"{name}": ["low", "high"]}}', f"--ordinal '{name}=low,high'"),
                ".",
            )
        orders.append((name, levels))
    return tuple(orders)


def _is_encoding(name: str) -> bool:
    try:
        return bool("a".encode(name))
    except LookupError:
        return False


NO_OPTIONS = Options()
