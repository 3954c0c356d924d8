"""The commands that fit or apply a model."""

from importlib import import_module
from pathlib import Path
from typing import Any

from medoidal._files import all_or_none, check_folder
from medoidal.cli.engine import running
from medoidal.cli.exemplars import write_exemplars
from medoidal.cli.inputs import Options, build_model, open_data
from medoidal.cli.printing import print_summary
from medoidal.cli.results import label_rows
from medoidal.cli.summary import summarise
from medoidal.data import Source, check_output
from medoidal.estimators.storage import load


def cluster(options: Options) -> None:
    model = build_model(options)
    model._check_parameters()
    if model.metric == "precomputed":
        raise ValueError("--metric precomputed is for Python, where X is the matrix of distances.")
    if options["predict_only"] and not options["model_path"]:
        raise ValueError("--predict-only needs --model FILE.")
    source = _open(options, None, options["model_path"])
    with running(model, options):
        _finish("cluster", model.fit(source), source, options, options["model_path"])


def predict(options: Options) -> None:
    model = load(options["model_path"])
    source = _open(options, model, None)
    with running(model, options):
        _finish("predict", model, source, options, None)


def update(options: Options) -> None:
    model = load(options["model_path"])
    source = _open(options, model, options["model_path"])
    with running(model, options):
        model.partial_fit(source, again=options["again"], grow=options["grow"])
        _finish("update", model, source, options, options["model_path"])


def _open(options: Options, model: Any, saving_to: str | None) -> Source:
    """Open the data, and refuse before any work what could not be written after it."""
    tables = [path for path in (options["output"], options["exemplars"]) if path]
    targets = [path for path in (*tables, options["report"], saving_to) if path and path != "-"]
    for path in tables:
        check_output(path)
    if options["report"]:
        import_module("medoidal.report")  # it says what to install if its extra is missing
    for path in targets:
        check_folder(path)
        if Path(path).is_dir():
            raise ValueError(f"{path} is a folder. Name a file to write.")
    if len({Path(path).resolve() for path in targets}) < len(targets) or tables == ["-", "-"]:
        raise ValueError("Two outputs have the same path. Give each its own.")
    source = open_data(options, model and model._known().schema)
    inputs = [*source.paths, *([] if saving_to or not model else [Path(options["model_path"])])]
    for target in map(Path, targets):
        if target.is_file() and any(target.samefile(path) for path in inputs if path.exists()):
            raise ValueError(f"{target} is also an input. Write to another file.")
    return source


def _finish(
    command: str, model: Any, source: Source, options: Options, saving_to: str | None
) -> None:
    saved_to_reject, model.reject = model.reject, model.reject or options["reject"]
    with all_or_none():
        tally = label_rows(model, source, options)
        described = command != "predict" or options["report"]
        sizes = tally.counts[2:] if command == "cluster" else None
        description = model.describe(sizes=sizes) if described else None
        summary = summarise(command, model, source, tally, description)
        written = summary["written"]
        if options["output"]:
            written["output"] = options["output"]
        if options["exemplars"]:
            write_exemplars(
                model._finished(), options["exemplars"], source if command == "cluster" else None
            )
            written["exemplars"] = options["exemplars"]
        if options["report"]:
            from medoidal.report import write_report

            # The model's sample stands for the rows of a fit, but not for later ones.
            rows = None if command == "cluster" else source
            write_report(options["report"], model, description, summary, rows)
            written["report"] = options["report"]
        if saving_to:
            model.compute_labels = True
            # --reject on an update is for that run, and at the first fit for the model too.
            model.reject = model.reject if command == "cluster" else saved_to_reject
            held = model.save(saving_to, predict_only=options.get("predict_only", False))
            written |= {"model": saving_to, "rows_in_model": held}
    print_summary(summary, options)
