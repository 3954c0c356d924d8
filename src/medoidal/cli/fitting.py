"""The commands that fit or apply a model."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

from medoidal._base.atomic_files import all_or_none, check_writable
from medoidal._base.parallel import SERIAL
from medoidal._base.permissions import ANYONE, Readers
from medoidal._base.stores import as_path, is_stored
from medoidal._base.types import Schema
from medoidal.cli import interrupts
from medoidal.cli.databases import check_target, table_target, warn_of_nameless_rows
from medoidal.cli.engine import running
from medoidal.cli.exemplars import write_exemplars
from medoidal.cli.guards import check_numbers, checked_drift, checked_likeness
from medoidal.cli.inputs import Distances, Options, build_method, for_model, open_data
from medoidal.cli.parts import label_to_folder
from medoidal.cli.printing import MOST_CLUSTERS, print_summary
from medoidal.cli.profiles import add_sheets, columns_to_profile, remember_profile
from medoidal.cli.results import label_rows
from medoidal.cli.spelling import flag
from medoidal.cli.summary import Summary, largest, summarise
from medoidal.data import Source, as_source, check_output, open_output
from medoidal.data.databases.connection import is_database
from medoidal.data.infer.matching import AFRESH
from medoidal.data.part_folder import check_folder, is_folder
from medoidal.data.workbook import WorkbookOutput, check_sheet
from medoidal.data.writers import is_workbook
from medoidal.explain.description import MOST_SUGGESTED, describe
from medoidal.explain.drift import ColumnDrift, watch
from medoidal.explain.profiling import UNASKED_CLUSTERS, Columns
from medoidal.methods import fitting, updating
from medoidal.methods.base import Method
from medoidal.methods.like import fit_like, method_for_columns, schema_like
from medoidal.methods.updates.filled_columns import schema_to_absorb
from medoidal.model.fitted import Model, Unsolved
from medoidal.model.inputs import is_precomputed
from medoidal.persistence.checkpoints import Checkpoint
from medoidal.persistence.model_files import load, save
from medoidal.streaming.survey import Glimpse


def cluster(options: Options) -> None:
    like = _load_finished(options["like_path"]) if options["like_path"] else None
    method, folder, old = build_method(options, like), options["checkpoint"], like and like[1]
    if options["predict_only"] and not options["model_path"]:
        raise ValueError("--predict-only needs --model FILE.")
    if folder and Path(folder).is_file():
        raise ValueError(f"--checkpoint {folder} is a file. Name a folder.")
    source = _open(options, method, None, options["model_path"], schema_like(old) if old else None)
    if old and AFRESH in source.schema.reading:  # an array, whose columns have no roles
        source = old.read(source).source
    method = method_for_columns(method, old.schema, source.schema) if old else method
    profiled = columns_to_profile(source, options, fitting=True)
    remember_profile(source, profiled)
    drift = checked_likeness(old, source, options) if old else []
    with _transaction(options, source, old.readers if old else ANYONE):
        with running(options) as workers:
            rows = fitting.open_input(method, for_model(source))
            progress = Checkpoint(folder, method, rows) if folder else None
            fit = partial(fit_like, old) if old else fitting.fit
            model = fit(_to_run(method), rows, workers, progress, again=options["again"])
            # An earlier release's checkpoint may have read the rows otherwise.
            if progress and (as_read := as_source(source, like=model.schema)) is not source:
                source, profiled = as_read, columns_to_profile(as_read, options, fitting=True)
            # --reject on an update is for that run, and at the first fit for the model too.
            method = replace(method, reject=method.reject or options["reject"])
            summary = _finish(
                "cluster", method, model, source, options, options["model_path"], profiled
            )
            summary |= _drift_entry(drift)
        print_summary(summary, options)


def predict(options: Options) -> None:
    method, state = load(options["model_path"])
    source = _open(options, method, state, None)
    profiled = columns_to_profile(source, options, fitting=False)
    with _transaction(options, source, state.readers):
        with running(options, fits=False) as workers:
            model = replace(updating.finish(method, state, workers), workers=workers)
            glimpse, drift = watch(model, source), []
            if "-" in (options["output"], options["exemplars"]):  # which cannot be taken back
                glimpse, drift = None, checked_drift(model, glimpse, options)
            summary = _finish("predict", method, model, source, options, None, profiled, glimpse)
            summary |= _drift_entry(drift or checked_drift(model, glimpse, options))
        print_summary(summary, options)


def update(options: Options) -> None:
    path = as_path(options["model_path"])
    loaded_at, (method, known) = path.stat().st_mtime_ns, load(path)
    if not known.metric.has_objects:
        raise ValueError("A model of precomputed distances cannot be updated. Cluster afresh.")
    source = _open(options, method, known, options["model_path"])
    profiled = columns_to_profile(source, options, fitting=True)
    with _transaction(options, source, known.readers):
        with running(options) as workers:
            old = known if isinstance(known, Model) and known.sketch else None
            drift = checked_drift(old, watch(old, source), options) if old else []
            how = {"again": options["again"], "grow": options["grow"]}
            state = updating.update(_to_run(method), known, source, None, workers, **how)
            model = replace(updating.finish(method, state or known, workers), workers=workers)
            if state is not known:
                check_numbers(model, options)
            model = model.with_companions(source)
            summary = _finish(
                "update", method, model, source, options, options["model_path"], profiled
            )
            summary |= _drift_entry(drift)
        if path.stat().st_mtime_ns != loaded_at:  # saving would drop the other run's rows
            raise ValueError(f"Another run changed {path} meanwhile. Run this update again.")
        print_summary(summary, options)


def _load_finished(path: str) -> tuple[Method, Model]:
    method, state = load(path)
    return method, updating.finish(method, state, SERIAL)


def _drift_entry(columns: list[ColumnDrift]) -> Summary:
    return {"drift": [column._asdict() for column in columns]} if columns else {}


@contextmanager
def _transaction(options: Options, source: Source, of_model: Readers = ANYONE) -> Iterator[None]:
    """Replacing the files is the last thing that a run does, so one that fails changes none."""
    redirected = ["/dev/stdin"] if "-" in options["data"] else []
    with all_or_none(of_model & Readers.of([*source.paths, *redirected])):
        yield
        interrupts.ignore()


def _to_run(method: Method) -> Method:
    """The command labels rows in a pass of its own."""
    return replace(method, compute_labels=False)


def _open(
    options: Options,
    method: Method,
    fitted: Model | Unsolved | None,
    saving_to: str | None,
    like: Schema | None = None,
) -> Source:
    """Open the data, and refuse before any work what could not be written after it."""
    targets = _targets(options, saving_to)
    if fitted.metric.has_objects if fitted else not is_precomputed(method.fixed["metric"]):
        like = (schema_to_absorb(fitted) if saving_to else fitted.schema) if fitted else like
        source = open_data(options, like)
    elif fitted and options["report"]:
        raise ValueError("On precomputed distances, only cluster can write a --report.")
    else:
        source = Distances(options, fitted.n_rows if fitted else None)
    if is_workbook(options["output"] or ""):  # the exemplars' sheet has the input's columns
        width = source.schema.width * (source.schema.kind != "sparse")
        check_sheet(source.n_rows, width + len(source.schema.left_out))
    inputs = [*source.paths, *([Path(options["model_path"])] if fitted and not saving_to else [])]
    if options.get("like_path") and not (
        saving_to and Path(saving_to).resolve() == Path(options["like_path"]).resolve()
    ):
        inputs.append(Path(options["like_path"]))
    if is_folder(options["output"]):
        beside = filter(None, [options.get("checkpoint")])
        check_folder(options["output"], [*map(as_path, [*inputs, *targets, *beside])])
    for target in targets:
        if target.is_file() and any(_is_same(target, as_path(path)) for path in inputs):
            raise ValueError(f"{target} is also an input. Write to another file.")
    warn_of_nameless_rows(source, options)
    return source


def _is_same(target: Path, path: Path) -> bool:
    if is_stored(target) or is_stored(path):
        return target == path
    return path.exists() and target.samefile(path)


def _targets(options: Options, saving_to: str | None) -> list[Path]:
    """The files that the run will write."""
    for name in ("memberships", "keep_columns"):
        if options[name] and not options["output"]:
            raise ValueError(f"{flag(name)} adds to the output, so it needs -o OUT.")
    if "-" in (options["report"], saving_to):
        raise ValueError("A model or a report cannot go to standard output. Name a file.")
    if any(map(is_database, (options["exemplars"], options["report"], saving_to))):
        raise ValueError("Only the labels can go to a database, with -o. Name a file for the rest.")
    if table := table_target(options):
        check_target(table, options)
    output = None if table or is_folder(options["output"]) else options["output"]
    tables = [path for path in (output, options["exemplars"]) if path]
    targets = [path for path in (*tables, options["report"], saving_to) if path and path != "-"]
    for path in tables:
        check_output(path)
    if options["report"]:
        import_module("medoidal.report")  # it says what to install if its extra is missing
    for path in targets:
        check_writable(path)
    every = [*targets, *([table.database.path] if table and table.database.path else [])]
    if len({Path(path).resolve() for path in every}) < len(every) or tables == ["-", "-"]:
        raise ValueError("Two outputs have the same path. Give each its own.")
    return list(map(as_path, targets))


def _finish(
    command: str,
    method: Method,
    model: Model,
    source: Source,
    options: Options,
    saving_to: str | None,
    profiled: Columns | None,
    glimpse: Glimpse | None = None,
) -> Summary:
    """Label the rows and write every file."""
    if command != "predict" and model.solution.diagnostics.collapse:
        warnings.warn(model.solution.diagnostics.collapse, stacklevel=1)
    model = replace(model, reject=method.reject or options["reject"])
    profiled = None if model.k > UNASKED_CLUSTERS and options["profile"] is None else profiled
    fitted_rows, description = source if command == "cluster" else None, None
    distances = source.matrix if isinstance(source, Distances) else None
    wanted = command != "predict" or options["report"]
    in_full = model.k <= MOST_SUGGESTED or options["report"] or options["as_json"]
    if wanted and in_full:  # first, as the rows' names come of its traits
        description = describe(model.with_distances(distances))
    table, path = table_target(options), options["output"]
    if is_folder(path):
        totals = label_to_folder(model, source, options, profiled, glimpse)
    else:
        with table.open() if table else open_output(path) if path else nullcontext() as output:
            totals = label_rows(
                model, source, options, method.random_state, output, profiled, glimpse
            )
            if isinstance(output, WorkbookOutput):
                add_sheets(output, model, totals.profile, fitted_rows, profiled)
    if isinstance(source, Distances):  # which is mapped, so no read has checked it
        source.file.check()
    shown = largest(totals.counts[2:], model.k if options["as_json"] else MOST_CLUSTERS)
    if wanted and not in_full:
        description = describe(model.with_distances(distances), only=shown)
    if command == "cluster" and description:
        model, description = (
            replace(model, sizes=totals.counts[2:]),
            description.counted(totals.counts[2:], totals.profile),
        )
    summary = summarise(command, method.name, model, source, totals, description, shown)
    written = summary["written"]
    if options["output"]:
        written["output"] = str(table or path)
    if options["exemplars"]:
        write_exemplars(model, options["exemplars"], fitted_rows, profiled)
        written["exemplars"] = options["exemplars"]
    if options["report"]:
        from medoidal.report import write_report

        # The model's sample stands for the rows of a fit, but not for later ones.
        rows = None if command == "cluster" else source
        write_report(
            options["report"],
            model,
            description,
            summary,
            rows,
            distances=distances,
            profile=totals.profile,
        )
        written["report"] = options["report"]
    if saving_to:
        held = save(saving_to, method, model, options.get("predict_only", False))
        written |= {"model": saving_to, "rows_in_model": held}
    return summary
