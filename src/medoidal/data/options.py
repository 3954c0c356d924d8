"""What a user may say about the input."""

import codecs
from dataclasses import dataclass
from typing import Any, TypeAlias

Name: TypeAlias = str | int  # a column's name or its position

FORMATS = ("csv", "parquet", "jsonl", "xlsx", "arff", "npy", "npz", "lines", "series", "documents")
DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Options:
    """The arguments of ``read``, which describes them."""

    id: Name | None = None
    label: Name | None = None
    columns: tuple[Name, ...] = ()
    ignore: tuple[Name, ...] = ()
    categorical: tuple[Name, ...] = ()
    text: Name | None = None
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
        for key in values.keys() & {"columns", "ignore", "categorical", "missing"}:
            items = (values[key],) if isinstance(values[key], str | int | float) else values[key]
            values[key] = tuple(map(str, items) if key == "missing" else items)
        if "delimiter" in values:
            values["delimiter"] = DELIMITER_NAMES.get(values["delimiter"], values["delimiter"])
        return cls(**values)

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise ValueError(f"--format must be one of {', '.join(FORMATS)}, not {self.format!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'--decimal must be "." or ",", not {self.decimal!r}.')
        mark = self.delimiter
        if mark is not None and (len(mark.encode()) != 1 or mark in '"\r\n\0'):
            raise ValueError(f"--delimiter must be one ASCII character or tab, not {mark!r}.")
        if self.skip_rows < 0:
            raise ValueError(f"--skip-rows must not be negative, but is {self.skip_rows}.")
        if self.text is not None and (self.columns or self.categorical):
            raise ValueError("--text names the only feature: drop --columns and --categorical.")
        try:
            codecs.lookup(self.encoding or "utf-8")
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"--encoding {self.encoding} is not a known text encoding.") from None

    @property
    def gives_roles(self) -> bool:
        named = any(name is not None for name in (self.id, self.label, self.text))
        return named or bool(self.columns or self.ignore or self.categorical)


NO_OPTIONS = Options()
