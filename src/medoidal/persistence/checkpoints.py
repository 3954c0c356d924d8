"""A folder in which a long run records its progress."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from medoidal._base.errors import InputError, Option
from medoidal._base.invariants import require
from medoidal._base.permissions import ANYONE, Readers
from medoidal._base.stores import as_path, is_stored
from medoidal._base.types import Schema
from medoidal.data import Source, as_source
from medoidal.data.options import NO_OPTIONS
from medoidal.data.sources.tables import TableSource
from medoidal.methods.base import Method
from medoidal.model.fitted import Model, Unsolved
from medoidal.model.inputs import Input
from medoidal.persistence import codec
from medoidal.persistence.model_files import saved_parameters
from medoidal.persistence.records import Record
from medoidal.persistence.validation import checked_state

LEAST_SECONDS = 2.0  # between records
WORK_PER_RECORD = 20  # times as long as the last record took, so that recording costs 5% at most
FUNCTIONS = ("metric", "embed")  # the parameters that may be code, which no file holds


class Pace:
    """Says when a record is due."""

    def __init__(self) -> None:
        self._due = time.monotonic() + LEAST_SECONDS

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due

    def write(self, path: Path, content: Any, readers: Readers = ANYONE) -> None:
        start = time.monotonic()
        path.parent.mkdir(parents=True, exist_ok=True)
        codec.write(path, "checkpoint", content, readers)
        end = time.monotonic()
        self._due = end + max(LEAST_SECONDS, WORK_PER_RECORD * (end - start))


class Checkpoint:
    """The latest state of the fit of one method to one input."""

    def __init__(self, folder: Any, method: Method, rows: Input) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise InputError(
                Option("checkpoint"), f" must be the path of a folder, not {folder!r}."
            )
        if is_stored(as_path(folder)):
            raise InputError(Option("checkpoint"), " must be a folder on disk, not in a store.")
        if rows.matrix is not None:
            matrix = Option("metric", "precomputed")
            raise InputError(Option("checkpoint"), " needs the rows themselves, not ", matrix, ".")
        self._folder, self._path, self._pace = folder, Path(folder) / "fit" / "state.npz", Pace()
        self._function = next(filter(callable, map(method.fixed.get, FUNCTIONS)), None)
        self._readers = Readers.of(rows.source.paths)
        self._method, self._rows = method, rows
        self._identity = _identity(method, rows, rows.source.schema)

    def resume(self) -> Model | Unsolved | None:
        if not self._path.exists():
            return None
        content = codec.read(self._path, "checkpoint", self._function)
        try:
            other = _differing(self._identity, content["of"])
            if other and content.get("older roles"):
                other = _differing(
                    self._as_it_was_read(checked_state(content["state"]).schema), content["of"]
                )
            if not other:
                state = checked_state(content["state"])
                require(state.sketch, "it has no rows")
                return state
        except codec.DAMAGE as error:
            raise codec.damaged(self._path, error) from error
        raise ValueError(
            f"The checkpoint in {self._folder} was made with other {' and '.join(other)}. "
            "Delete it, or name another folder."
        )

    def _as_it_was_read(self, schema: Schema) -> dict[str, str]:
        """This run's identity under an earlier release's roles, unless options chose others."""
        source = self._rows.source
        if _chosen_roles(source.schema) == _chosen_roles(schema) and _only_retyped(source, schema):
            with suppress(ValueError):  # it is other data
                rows = self._rows._replace(source=as_source(source, like=schema))
                return _identity(self._method, rows, schema)
        return self._identity

    def record(self, state: Model | Unsolved, *, only_if_due: bool = False) -> None:
        if self._pace.due or not only_if_due:
            self._pace.write(self._path, {"of": self._identity, "state": state}, self._readers)


def _identity(method: Method, rows: Input, schema: Schema) -> dict[str, str]:
    return {
        "data": codec.digest([rows.source.fingerprint(), rows.weights]),
        "options": codec.digest([method.name, _options(method), _columns(schema)]),
    }


def _differing(identity: dict[str, str], recorded: Any) -> list[str]:
    return [key for key, value in identity.items() if recorded.get(key) != value]


def _chosen_roles(schema: Schema) -> tuple[Any, ...]:
    dropped = {name for name, why in schema.left_out.items() if why in ("ignored", "not chosen")}
    return schema.id, schema.label, dropped


def _only_retyped(source: Source, schema: Schema) -> bool:
    """Whether no column is a category in just one of them because an option said so."""
    before = {column.name: column.type == "category" for column in schema.columns}
    options = source.options if isinstance(source, TableSource) else NO_OPTIONS
    if options.numeric or options.ordinal or options.log:
        return False
    declared, scales = bool(options.categorical), source.schema.reading.get("scales", ())
    now = [
        (of.type == "category", before[of.name])
        for of in source.schema.columns
        if of.name in before and of.name not in scales
    ]
    return (False, True) not in now and not (declared and (True, False) in now)


# A checkpoint holds only a hash of what the next two give, which no upgrade can mend. So whatever
# format 1 lacked may enter them only where it is set.


def _options(method: Method) -> dict[str, Any]:
    options = saved_parameters(method)
    del options["compute_labels"]
    if options.get("radius") is None:
        options.pop("radius", None)
    if not method.reject and method.name not in ("immfc", "kmedoids"):
        del options["reject"]
    if not options.get("embed"):
        options.pop("embed", None)
    for key in [key for key in FUNCTIONS if callable(options.get(key))]:
        function = options[key]
        code = getattr(function, "__code__", None)
        name = getattr(function, "__qualname__", type(function).__qualname__)
        options[key] = [name, code and [code.co_code, code.co_names]]
    return options


def _columns(schema: Schema) -> Record:
    columns = tuple(
        Record("column", {key: of for key, of in vars(column).items() if of or key != "log_from"})
        for column in schema.columns
    )
    roles = {"id": schema.id, "label": schema.label, "left_out": schema.left_out, "reading": {}}
    shape = {"kind": schema.kind, "width": schema.width, "columns": columns}
    return Record("schema", {**shape, "container": schema.container, **roles})
