"""A summary as short text."""

import json
import shlex
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import click

from medoidal._base.atomic_files import to_standard_stream
from medoidal._base.text import (
    cell,
    clipped,
    column_title,
    counted,
    listed,
    percent,
    printable,
    rounded,
)
from medoidal.cli.inputs import Options
from medoidal.cli.scores import SCORES
from medoidal.cli.summary import Summary
from medoidal.data.infer.roles import FREE_TEXT, LISTS
from medoidal.distances.registry import SERIES_METRICS
from medoidal.explain.drift import ColumnDrift, drift_line
from medoidal.explain.profile import Profile

MOST_NAMES = 8  # in a list of columns
MOST_CLUSTERS = 30
MOST_TRAITS = 3  # of a cluster
LONGEST_CELL = 40
PLURALS = {
    "number": "numbers",
    "category": "categories",
    "ordered": "ordered",
    "boolean": "yes/no",
    "date": "dates",
    "time": "times of day",
}
SCALINGS = {
    "standard": ", with the columns on a common scale",
    "shared": ", with the columns taken to share one unit",
    "range": ", with each column divided by its range",
}
COLUMN_REMARKS = {
    "shared_unit": "Taken to share one unit",
    "places": "Taken as places on the globe",
    "cycles": "Taken to wrap around",
    "ticks": "A blank is taken to mean no in",
    "near_twins": "Kept apart, though spelled nearly alike",
    "constant": "The same in every row of the fit",
    "empty": "Empty in every row of the fit",
}


def print_summary(summary: Summary, options: Options) -> None:
    if options["as_json"]:
        text = json.dumps(summary, indent=2)
    else:
        width = max(60, shutil.get_terminal_size((120, 24)).columns)
        text = "\n".join(_lines(summary, width))
    show(text, err="-" in (options["output"], options["exemplars"]))


def show(text: str, *, err: bool = False) -> None:
    with to_standard_stream(sys.stderr if err else sys.stdout):
        click.echo(text, err=err)


def scores_line(label: str, scores: dict[str, float]) -> str:
    figures = ", ".join(f"{name} {scores[key]:.3f}" for key, name in SCORES.items())
    return f"Against {printable(column_title(label))}: {figures}."


def _lines(summary: Summary, width: int) -> Iterator[str]:
    def wrapped(sentences: Iterable[str]) -> Iterator[str]:
        for sentence in sentences:
            yield textwrap.fill(
                printable(sentence), width, subsequent_indent="  ", break_on_hyphens=False
            )

    yield from wrapped(_what_was_read(summary))
    yield from wrapped(_what_was_done(summary))
    yield ""
    if len(levels := summary.get("k_choice", {}).get("levels", ())) > 1:
        yield from _levels(levels, summary["n_clusters"])
        yield ""
    yield from _table(summary, width)
    yield ""
    if "profile" in summary:
        yield from Profile.from_dict(summary["profile"]).lines(width)
        yield ""
    if "moves" in summary:
        yield from _moves(summary["moves"], summary["n_clusters"], width)
        yield ""
    yield from wrapped(_what_came_of_it(summary))


def _listed(names: Iterable[str]) -> str:
    return listed(names, MOST_NAMES)


def _what_was_read(summary: Summary) -> Iterator[str]:
    files, columns, left_out = summary["n_files"], summary["columns"], summary["left_out"]
    origin = counted(files, "file") if files > 1 else [*summary["files"], "standard input"][0]
    yield f"Read {counted(summary['rows'], 'row')} from {summary.get('database', origin)}."
    yield from summary.get("passed_over", ())
    if summary["metric"] == "precomputed":
        return
    if summary["kind"] == "text" and files == summary["rows"] > 1:
        yield "Used as text: each file."
        return
    if summary["kind"] in ("text", "series"):
        yield f"Used as {summary['kind']}: {_listed(columns) or 'each row'}."
    elif not columns:
        yield f"Used as numbers: {summary['n_features']:,} in each row."
    else:
        for kind, plural in PLURALS.items():
            if names := [name for name in columns if columns[name] == kind]:
                yield f"Used as {plural}: {_columns(names)}."
    if "log" in summary:
        yield f"Compared by ratio: {_columns(summary['log'])}."
    if "no_weight" in summary:
        yield f"Given no weight by the fit: {_columns(summary['no_weight'])}."
    roles = {summary[role]: role for role in ("id", "label") if role in summary}
    if reasons := [f"{column_title(name)} ({why})" for name, why in (roles | left_out).items()]:
        yield f"Left out: {_listed(reasons)}."
    for why, option in ((FREE_TEXT, "--text"), (LISTS, "--columns")):
        for name in [name for name in left_out if left_out[name] == why][:1]:
            yield f"To cluster on {column_title(name)} instead, give {option} {shlex.quote(name)}."


def _columns(names: list[str]) -> str:
    if not all(map(str.isdigit, names)):
        return _listed(names)
    if len(names) > MOST_NAMES:
        return counted(len(names), "column")
    return f"column{'s' * (len(names) > 1)} {', '.join(names)}"


def _what_was_done(summary: Summary) -> Iterator[str]:
    settings = dict(summary["metric_settings"])
    scaling = SCALINGS.get(settings.pop("scaling", None), "")
    remarks = [
        f"{COLUMN_REMARKS[key]}: {_columns(settings.pop(key))}."
        for key in COLUMN_REMARKS
        if key in settings
    ]
    told = (pair for pair in settings.items() if pair[1] is not None and pair != ("channels", 1))
    chosen = ", ".join(f"{key}={value}" for key, value in told)
    distance = f"{summary['metric']} distance{f' ({chosen})' * bool(chosen)}{scaling}"
    yield f"Method: {summary['method']}, {counted(summary['n_clusters'], 'cluster')}, {distance}."
    yield f"Algorithm: {summary['algorithm']}."
    if "radius" in summary:
        yield f"Radius: {rounded(summary['radius'])}. No row is farther from its medoid."
    yield from remarks
    if "k_choice" in summary:
        yield summary["k_choice"]["message"]
    if "shape" in summary and summary["command"] != "predict":
        yield f"Shape: {summary['shape']}. {summary.get('shape_reason', '')}"
    for key, noun in (("view_weights", "views"), ("feature_weights", "columns")):
        if weights := summary.get(key):
            heaviest = (f"{column_title(name)} ({weight:.2g})" for name, weight in weights.items())
            yield f"Heaviest {noun}: {', '.join(islice(heaviest, MOST_NAMES))}."


def _levels(levels: list[Summary], chosen: int) -> Iterator[str]:
    yield "      k  evidence  stability  smallest"
    for level in levels:
        figures = f"{level['evidence']:>8.1f}  {level['stability']:>9.2f}"
        mark = "  chosen" * (level["n_clusters"] == chosen)
        yield f"{level['n_clusters']:>7,}  {figures}  {percent(level['smallest']):>8}{mark}"


def _table(summary: Summary, width: int) -> Iterator[str]:
    largest = summary["clusters"]
    size_width = max(4, len(f"{summary['rows']:,}"))
    title = "name, typical row" + " of the model" * (summary["command"] != "cluster")
    title += ", and what sets the cluster apart" * any(c.get("traits") for c in largest)
    yield f"cluster  {'size':>{size_width}}  share  {title}"
    for cluster in largest:
        share = percent(cluster["share"])
        start = f"{cluster['cluster']:>7}  {cluster['size']:>{size_width},}  {share:>5}  "
        room = width - len(start)
        yield start + clipped(_title(cluster), room)
        yield " " * len(start) + clipped(f"like {_typical(cluster, summary, room - 5)}", room)
        traits = cluster.get("traits", ())
        if words := cluster.get("keywords"):
            yield " " * len(start) + clipped(f"keywords: {', '.join(words)}", room)
            traits = [trait for trait in traits if trait["relation"] != "contains"]
        for trait in traits[: _traits_shown(len(largest))]:
            yield " " * len(start) + clipped(f"- {trait['text']}", room)
    if others := summary["n_clusters"] - len(largest):
        yield f"and {counted(others, 'smaller cluster')}; --json lists all."


def _title(cluster: Summary) -> str:
    """Its name, or the template that the name was cut from."""
    name, template = cluster["name"], cluster.get("template")
    if template is None or template.startswith(name.partition("...")[0]):
        return str(template or name)
    return f"{name}: {template}"


def _traits_shown(clusters: int) -> int:
    return min(MOST_TRAITS, max(1, MOST_CLUSTERS // clusters))


def _typical(cluster: Summary, summary: Summary, room: int) -> str:
    """A medoid's name, and as much of it as tells a reader something and fits on a line."""
    medoid = cluster.get("medoid") or {"id": "centre", "values": cluster["centre"]}
    name: str = f"row {medoid['row']}" if medoid["id"] is None else medoid["id"]
    values = medoid.get("text") or medoid["values"]
    if isinstance(values, str):
        is_document = medoid["id"] is not None and "\n" in values.strip()
        return name if is_document else f"{name}: {values[:room]}"
    if values and summary["metric"] in SERIES_METRICS:
        return f"{name}: {counted(len(values), 'step')}"
    if isinstance(values, dict) and not all(map(str.isdigit, values)):
        telling = [trait["name"] for trait in cluster.get("traits", ())]
        return _fitting(f"{name}: ", values, telling, room)
    # The first few of many nameless numbers, such as an image's corner, say nothing.
    if not values or summary["n_features"] > MOST_NAMES or summary["kind"] == "sparse":
        return name
    cells = values.values() if isinstance(values, dict) else values
    return f"{name}: {', '.join(map(_shown, cells))}"


def _fitting(start: str, values: dict[str, Any], telling: list[str], room: int) -> str:
    """Whole cells: all in their order if they fit, and else the most telling."""
    cells = {name: f"{name}={_shown(value)}" for name, value in values.items()}
    if len(line := start + ", ".join(cells.values())) <= room:
        return line
    ranked = [cells[name] for name in dict.fromkeys([*telling, *cells]) if name in cells]
    for count in range(min(len(ranked) - 1, room // len("a=1, ")), 0, -1):
        line = f"{start}{', '.join(ranked[:count])} and {len(ranked) - count:,} more"
        if len(line) <= room:
            break
    return line


def _shown(value: Any) -> str:
    return cell(value, LONGEST_CELL, missing="?")


def _what_came_of_it(summary: Summary) -> Iterator[str]:
    if summary["empty"] + summary["rejected"] < summary["rows"]:
        yield f"Mean distance from a row to its cluster: {rounded(summary['mean_distance'])}."
    if summary["empty"]:
        yield f"Cluster -1 holds {counted(summary['empty'], 'row')} with no values."
    if summary["rejected"]:
        share = percent(summary["rejected"] / summary["rows"])
        rows = f"{counted(summary['rejected'], 'row')} ({share})"
        yield f"Rejected {rows} as belonging to no cluster (-1). The shares above are of the rest."
    drift = [ColumnDrift(**column) for column in summary.get("drift", ())]
    yield from filter(None, [drift_line(drift, "broken"), drift_line(drift, "shifted")])
    if "moves" in summary:
        if others := [str(of["cluster"]) for of in summary["changes"] if not of["same"]]:
            yield f"NOT THE GROUP that had the number before, so named afresh: {_listed(others)}."
    elif "changes" in summary:
        yield from _changes(summary["changes"])
    if "scores" in summary:
        yield scores_line(summary["label"], summary["scores"])
        if summary["rejected"]:
            yield "Rejected rows count as wrong."
    if unscored := summary["rows"] - summary.get("scored_rows", summary["rows"]):
        yield f"Not scored, for want of a true class: {counted(unscored, 'row')}."
    yield from summary["notes"]
    written = summary["written"]
    paths = [
        written[key] for key in ("output", "exemplars", "report") if written.get(key, "-") != "-"
    ]
    if paths:
        yield f"Wrote {', '.join(paths)}."
    if "model" in written:
        held = counted(written["rows_in_model"], "real row")
        yield f"Saved the model to {written['model']}. It holds {held} of the data."


def _moves(moves: list[dict[str, int]], k: int, width: int) -> Iterator[str]:
    """Rows by their old and new cluster: as a grid if that fits, and else the largest moves."""
    rows = {(move["from"], move["to"]): move["rows"] for move in moves}
    stayed = sum(rows.get((cluster, cluster), 0) for cluster in range(k))
    share = stayed / max(1, sum(rows.values()))
    yield f"{share:.1%} of the rows keep the number that the old model gives them."
    olds, size = sorted({old for old, _ in rows}), len(f"to {stayed:,}") + 1
    if max(k, len(olds)) <= min(MOST_CLUSTERS, width // size - 2):
        yield " " * 8 + "".join(f"to {new}".rjust(size) for new in range(k))
        for old in olds:
            cells = (f"{rows.get((old, new), 0):,}".rjust(size) for new in range(k))
            yield f"from {old:<3}{''.join(cells)}"
        return
    moved = sorted((pair for pair in rows if pair[0] != pair[1]), key=lambda pair: -rows[pair])
    for old, new in moved[:MOST_CLUSTERS]:
        yield f"from {old} to {new}: {counted(rows[old, new], 'row')}"


def _changes(changes: list[dict[str, Any]]) -> Iterator[str]:
    moved = [
        c for c in changes if c["grown"] or not c["same"] or c["kept"] < 0.95 or c["gained"] > 0.05
    ]
    if grown := [str(change["cluster"]) for change in changes if change["grown"]]:
        yield f"New cluster{'s' * (len(grown) > 1)}: {_listed(grown)}."
    old = [change for change in moved if not change["grown"]]
    for change in sorted(old, key=lambda change: change["same"])[:MOST_CLUSTERS]:
        number = change["cluster"]
        how = (
            f"it kept {change['kept']:.0%} of its earlier rows, "
            f"and {change['new']:.0%} of its rows are new"
        )
        if change["same"]:
            yield f"Cluster {number} moved: {how}."
        else:
            yield f"Cluster {number} NOW STANDS FOR A DIFFERENT GROUP: {how}."
    if len(moved) < len(changes):
        yield f"{'The other' if moved else 'All'} clusters kept their numbers and their rows."
