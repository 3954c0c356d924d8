"""A summary as short text."""

import json
import shutil
import textwrap
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import click

from medoidal.cli import printable
from medoidal.cli.inputs import Options
from medoidal.cli.summary import Summary

MOST_NAMES = 8  # in a list of columns
MOST_CLUSTERS = 30
PLURALS = {
    "number": "numbers",
    "category": "categories",
    "ordered": "ordered",
    "boolean": "yes/no",
    "date": "dates",
}
SCORES = {
    "accuracy": "accuracy",
    "nmi": "NMI",
    "f_measure": "F-measure",
    "precision": "precision",
    "recall": "recall",
}


def print_summary(summary: Summary, options: Options) -> None:
    if options["as_json"]:
        text = json.dumps(summary, indent=2)
    else:
        width = max(60, shutil.get_terminal_size((120, 24)).columns)
        text = "\n".join(_lines(summary, width))
    click.echo(text, err="-" in (options["output"], options["exemplars"]))


def scores_line(label: str, scores: dict[str, float]) -> str:
    listed = ", ".join(f"{name} {scores[key]:.3f}" for key, name in SCORES.items())
    return f"Against {printable(label)}: {listed}."


def _lines(summary: Summary, width: int) -> Iterator[str]:
    def wrapped(sentences: Iterable[str]) -> Iterator[str]:
        for sentence in sentences:
            yield textwrap.fill(
                printable(sentence), width, subsequent_indent="  ", break_on_hyphens=False
            )

    yield from wrapped(_what_was_done(summary))
    yield ""
    yield from _table(summary, width)
    yield ""
    yield from wrapped(_what_came_of_it(summary))


def _listed(names: Iterable[str], total: int) -> str:
    more = f" and {total - MOST_NAMES:,} more" if total > MOST_NAMES else ""
    return ", ".join(islice(names, MOST_NAMES)) + more


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _what_was_done(summary: Summary) -> Iterator[str]:
    files = summary["n_files"]
    origin = (
        summary["files"][0]
        if files == 1
        else _counted(files, "file")
        if files
        else "standard input"
    )
    yield f"Read {_counted(summary['rows'], 'row')} from {origin}."
    columns = summary["columns"]
    if summary["kind"] in ("text", "series"):
        yield f"Used as {summary['kind']}: {_listed(columns, len(columns)) or 'each row'}."
    elif not columns:
        yield f"Used as numbers: {_counted(summary['n_features'], 'column')}."
    else:
        for kind, plural in PLURALS.items():
            if names := [name for name in columns if columns[name] == kind]:
                yield f"Used as {plural}: {_listed(names, len(names))}."
    roles = {summary[role]: role for role in ("id", "label") if role in summary}
    if left_out := {**roles, **summary["left_out"]}:
        reasons = (f"{name} ({why})" for name, why in left_out.items())
        yield f"Left out: {_listed(reasons, len(left_out))}."
    settings = "; ".join(
        f"{key}: {_shown(value)}" for key, value in summary["metric_settings"].items()
    )
    distance = f"{summary['metric']} distance" + (f" ({settings})" if settings else "")
    yield f"Method: {summary['method']}, {_counted(summary['n_clusters'], 'cluster')}, {distance}."
    if "k_choice" in summary:
        yield summary["k_choice"]["message"]
    if "shape" in summary:
        yield f"Shape: {summary['shape']}. {summary.get('shape_reason', '')}"
    for key, noun in (("view_weights", "views"), ("feature_weights", "columns")):
        if weights := summary.get(key):
            heaviest = (f"{name} {weight:.2g}" for name, weight in weights.items())
            yield f"Heaviest {noun}: {', '.join(islice(heaviest, MOST_NAMES))}."


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}={_shown(item)}" for key, item in islice(value.items(), 40))
    if isinstance(value, list):
        return _listed(map(_shown, value), len(value))
    if isinstance(value, float):
        return f"{value:.6g}"
    return "?" if value is None else str(value)[:400]


def _table(summary: Summary, width: int) -> Iterator[str]:
    clusters = summary["clusters"]
    shown = sorted(clusters, key=lambda cluster: -cluster["size"])[:MOST_CLUSTERS]
    size_width = max(4, len(f"{summary['rows']:,}"))
    yield f"cluster  {'size':>{size_width}}  share  typical row"
    for cluster in sorted(shown, key=lambda cluster: cluster["cluster"]):
        medoid = cluster.get("medoid") or {"id": "centre", "values": cluster["centre"]}
        name = f"row {medoid['row']}" if medoid["id"] is None else medoid["id"]
        start = (
            f"{cluster['cluster']:>7}  {cluster['size']:>{size_width},}  {cluster['share']:>5.0%}  "
        )
        lines = [f"{name}: {_shown(medoid['values'])}"]
        if cluster.get("distinguished_by"):
            lines.append(f"stands out by: {cluster['distinguished_by']}")
        for line in lines:
            room = max(20, width - len(start))
            line = printable(line)
            yield start + (line if len(line) <= room else f"{line[: room - 3]}...")
            start = " " * len(start)
    if len(clusters) > len(shown):
        yield f"and {_counted(len(clusters) - len(shown), 'smaller cluster')}; --json lists all."


def _what_came_of_it(summary: Summary) -> Iterator[str]:
    yield f"Mean distance from a row to its cluster: {summary['mean_distance']:.4g}."
    if summary["empty"]:
        yield f"Cluster -1 holds {_counted(summary['empty'], 'row')} with no values."
    if summary["rejected"]:
        yield f"Rejected {_counted(summary['rejected'], 'row')} as belonging to no cluster (-1)."
    if "changes" in summary:
        yield from _changes(summary["changes"])
    if "scores" in summary:
        yield scores_line(summary["label"], summary["scores"])
    yield from summary["notes"]
    written = summary["written"]
    paths = [
        written[key] for key in ("output", "exemplars", "report") if written.get(key, "-") != "-"
    ]
    if paths:
        yield f"Wrote {', '.join(paths)}."
    if "model" in written:
        held = _counted(written["rows_in_model"], "real row")
        yield f"Saved the model to {written['model']}. It holds {held} of the data."


def _changes(changes: list[dict[str, Any]]) -> Iterator[str]:
    moved = [c for c in changes if not c["same"] or c["kept"] < 0.95 or c["gained"] > 0.05]
    for change in sorted(moved, key=lambda change: change["same"])[:MOST_CLUSTERS]:
        number = change["cluster"]
        how = (
            f"it kept {change['kept']:.0%} of its earlier rows, "
            f"and {change['new']:.0%} of its rows are new"
        )
        if change["grown"]:
            yield f"Cluster {number} is new."
        elif change["same"]:
            yield f"Cluster {number} moved: {how}."
        else:
            yield f"Cluster {number} NOW STANDS FOR A DIFFERENT GROUP: {how}."
    if len(moved) < len(changes):
        yield f"{'The other' if moved else 'All'} clusters kept their numbers and their rows."
