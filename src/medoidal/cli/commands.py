"""The commands and their options. The work is imported late, so that ``--help`` answers at once."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from medoidal import __version__
from medoidal._base.limits import MAX_CLUSTERS
from medoidal._base.method_names import METHODS
from medoidal.distances import METRICS
from medoidal.distances.registry import DEFAULT_EMBEDDER

Command = Callable[..., None]


def _names(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
    """The reader splits each at its commas, since only it knows which commas are part of a name."""
    return [value for value in values if value.strip(", ")] or None


def _names_if_given(context: click.Context, option: click.Parameter, values: Any) -> Any:
    return (_names(context, option, values) or []) if values else None


def _joined(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> str | None:
    return ",".join(values) if values else None


def _embedder(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    if name and Path(name).is_file():
        raise click.BadParameter(
            f"it takes a model's name or folder, but {name} is a file. Give the data first."
        )
    return name


def _pairs(_: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [value.partition("=") for value in values]
    for key, equals, _value in pairs:
        if not key or not equals:
            raise click.BadParameter(f"write it as {option.metavar}, not {key!r}.")
    return {key.strip(): value.strip() for key, _equals, value in pairs}


def _settings(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    return {key: _value(text) for key, text in _pairs(context, option, values).items()}


def _weights(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    """A comma parts two weights only after an equals sign, since a column's name may hold one."""
    parts = (part for value in values for part in re.findall(r"[^,].*?=[^,]*|[^,].*", value))
    return _settings(context, option, tuple(parts))


def _value(text: str) -> Any:
    """A number, a list or the like where the text spells one in JSON, and else the text."""
    words = {"true": True, "false": False, "none": None}
    for parse in (lambda: words[text.lower()], lambda: json.loads(text), lambda: float(text)):
        try:
            return parse()
        except (KeyError, ValueError):
            continue
    return text


def _clusters(_: click.Context, __: click.Parameter, text: str | None) -> Any:
    if text is None or text.lower() == "auto":
        return text and "auto"
    low, dots, high = text.partition("..")
    try:
        least, most = int(low), int(high if dots else low)
    except ValueError:
        least = most = 0
    if not 0 < least <= most <= MAX_CLUSTERS:
        raise click.BadParameter(
            f"give a number from 1 to {MAX_CLUSTERS:,}, auto or a range like 2..60, not {text!r}."
        )
    return range(least, most + 1) if dots else least


def _options(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


option = click.option
_LIST: dict[str, Any] = {"metavar": "A,B", "multiple": True, "callback": _names}
_SETTINGS: dict[str, Any] = {"metavar": "KEY=VALUE", "multiple": True, "callback": _settings}

_roles = _options(
    option("--id", metavar="COL", help="The column that names each row in the output."),
    option("--label", metavar="COL", help="True classes: kept out of the fit, and scored against."),
    option("--series", metavar="COL", help="Cluster series: the column of each reading's id."),
    option("--time", metavar="COL", help="The readings' times. Alone, each file is a series."),
)
_features = _options(
    option(
        "--text",
        metavar="COL",
        multiple=True,
        callback=_joined,
        help="The column of strings to cluster; A,B joins several.",
    ),
    option("--columns", **_LIST, help="The features.  [default: all but identifiers]"),
    option("--ignore", **_LIST, help="Columns to leave out."),
    option("--categorical", **_LIST, help="Columns to take as categories."),
    option("--numeric", **_LIST, help="Columns to take as numbers, not times, dates or codes."),
    option(
        "--ordinal",
        metavar="COL=A,B,C",
        multiple=True,
        callback=_pairs,
        help="A column of ordered categories, the lowest first.",
    ),
    option("--log", **_LIST, help="Columns to compare by ratio, such as money and counts."),
)
_reading = _options(
    option(
        "--format",
        metavar="NAME",
        help="csv, parquet, jsonl, xlsx, arff, npy, npz, lines, series or documents.",
    ),
    option("--encoding", metavar="NAME", help="The encoding of a text.  [default: detected]"),
    option("--delimiter", metavar="CHAR", help="One character, or tab."),
    option("--header/--no-header", default=None, help="Whether a row names the columns."),
    option(
        "--skip-rows", type=int, metavar="N", help="Lines to pass over at the top of each file."
    ),
    option("--decimal", metavar="MARK", help="The decimal mark: . or ,"),
    option("--day-first/--month-first", default=None, help="How to read 01/02/2024."),
    option(
        "--missing",
        metavar="VALUE",
        multiple=True,
        help="A mark for a missing value, such as -999.",
    ),
    option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    option("--table", metavar="NAME", help="The table or view of a database."),
    option("--query", metavar="SQL", help="In place of --table, a SELECT statement."),
)
_json = option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
_labelling = _options(
    option(
        "-o",
        "--output",
        metavar="OUT",
        help="A .csv, .tsv, .parquet or .xlsx file, a FOLDER/ of parts, or - for standard output.",
    ),
    option("--to-table", metavar="NAME", help="The table to write, where OUT is a database's URL."),
    option("--replace", is_flag=True, help="Replace that table if it exists."),
    option("--memberships", is_flag=True, help="Add a column for each cluster."),
    option("--keep-columns", is_flag=True, help="Add the input's columns."),
    option("--reject", is_flag=True, help="Give cluster -1 to rows that belong to no cluster."),
    option("--exemplars", metavar="FILE", help="Write each cluster's medoids as whole rows."),
    option(
        "--profile",
        metavar="[A,B]",
        multiple=True,
        is_flag=False,
        flag_value="",
        callback=_names_if_given,
        help="Give each cluster's figures, and those of these columns, which stay out of the fit.",
    ),
    option("--report", metavar="FILE.html", help="Write a page that explains the clusters."),
    _json,
    option(
        "--jobs",
        type=click.IntRange(1),
        metavar="N",
        help="Threads or workers.  [default: all cores]",
    ),
    option(
        "--scheduler", metavar="ADDRESS", help="Run on a Dask cluster; 'local' starts one here."
    ),
)
_allow_drift = option(
    "--allow-drift", is_flag=True, help="Go on where most rows are unlike the fit's in a column."
)
_data = click.argument("data", nargs=-1, required=True)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def medoidal() -> None:
    """Cluster data of any size under any distance, and show each cluster by real rows.

    DATA is files, folders or globs, a database's URL, or - for standard input.
    """


@medoidal.command(epilog=f"Methods: {', '.join(METHODS)}.\n\nMetrics: {', '.join(METRICS)}.")
@_data
@option(
    "-k",
    "n_clusters",
    metavar="N|auto",
    callback=_clusters,
    help="The number of clusters, auto, or a range to choose from, like 2..60.  [default: auto]",
)
@option(
    "--radius",
    metavar="R|auto",
    callback=lambda _, __, text: text and _value(text.lower()),
    help="In place of -k: as many clusters as it takes for each row to lie this near to a medoid.",
)
@option("--method", metavar="NAME", help="One of those below.  [default: immfc]")
@option("--param", **_SETTINGS, help="A parameter of the method, such as m=1.7 or chunk_size=500.")
@option("--metric", metavar="NAME", help="The distance.  [default: chosen from the data]")
@option("--metric-param", "metric_params", **_SETTINGS, help="A parameter of the distance.")
@option(
    "--embed",
    metavar="[MODEL]",
    is_flag=False,
    flag_value=DEFAULT_EMBEDDER,
    callback=_embedder,
    help=f"Cluster by meaning, with an ONNX model's name or folder.  [alone: {DEFAULT_EMBEDDER}]",
)
@option(
    "--scale/--no-scale", default=None, help="Put columns on a common scale.  [default: in tables]"
)
@option("--shape", metavar="NAME", help="auto, compact or connected.  [default: auto]")
@option(
    "--weight",
    "weights",
    metavar="COL=W,COL=W",
    multiple=True,
    callback=_weights,
    help="How much a column counts.  [default: 1]",
)
@option("--learn-weights", is_flag=True, help="Learn which columns matter.")
@option(
    "--view",
    "views",
    metavar="NAME=COL,COL",
    multiple=True,
    callback=_pairs,
    help="A group of columns, for the TW-k-means methods.",
)
@option("--seed", type=click.IntRange(0), metavar="N", help="[default: 0]")
@option(
    "--like",
    "like_path",
    metavar="MODEL",
    help="Keep this model's options, cluster numbers and names.",
)
@option("--model", "model_path", metavar="FILE", help="Save the model, for predict and update.")
@option("--predict-only", is_flag=True, help="Save just what predict needs, and no sample of rows.")
@option("--checkpoint", metavar="DIR", help="Record progress there, and resume from it.")
@option("--again", is_flag=True, help="Take a file that is a copy of another.")
@_allow_drift
@_labelling
@_roles
@_features
@_reading
def cluster(**options: Any) -> None:
    """Find clusters in DATA, print a summary, and label every row."""
    from medoidal.cli import fitting

    fitting.cluster(options)


@medoidal.command()
@click.argument("model_path", metavar="MODEL")
@_data
@_allow_drift
@_labelling
@_roles
@_reading
def predict(**options: Any) -> None:
    """Label the rows of DATA with a saved MODEL."""
    from medoidal.cli import fitting

    fitting.predict(options)


@medoidal.command()
@click.argument("model_path", metavar="MODEL")
@_data
@option("--grow", is_flag=True, help="Make new clusters of rows that belong to no known one.")
@option("--again", is_flag=True, help="Take files or ids that the model already has.")
@option("--allow-regroup", is_flag=True, help="Save even if a number passes to another group.")
@_allow_drift
@_labelling
@_roles
@_reading
def update(**options: Any) -> None:
    """Add the rows of DATA to a saved MODEL, and label them. Clusters keep their numbers."""
    from medoidal.cli import fitting

    fitting.update(options)


@medoidal.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("names", metavar="[N=NAME]...", nargs=-1, callback=_pairs)
@_json
def name(**options: Any) -> None:
    """Name the clusters of a saved MODEL, as in 0=Lapsed, and list their names."""
    from medoidal.cli import naming

    naming.name(options)


@medoidal.command()
@click.argument("labels_path", metavar="OUT")
@click.argument("data", nargs=-1)
@option("--label", metavar="COL", required=True, help="The column of true classes.")
@option("--out-table", metavar="NAME", help="OUT's table, where DATA is a database too.")
@_json
@_reading
def evaluate(**options: Any) -> None:
    """Score the clusters in OUT against true classes, which are in OUT or, row for row, in DATA."""
    from medoidal.cli import evaluating

    evaluating.evaluate(options)
