"""The chain of steps that brings a file of any released version up to today's schema.

A step changes records, never classes, so it stays right whatever becomes of the code. It gives a
new field the value under which the model answers as it did.
"""

from collections.abc import Callable
from typing import Any

from medoidal.persistence.records import Record
from medoidal.persistence.schema import VERSION

# From version 1 to 2, each by the tag that it had in version 1.
_COLUMN_METRICS = ("columns metric", "directions metric", "gap-skipping metric")
RENAMED_FIELDS: dict[str, dict[str, str]] = {
    **{tag: {"gap_scores": "missing_scores"} for tag in _COLUMN_METRICS},
    "block": {"links": "must_links"},
    "stream": {"nodes": "subtrees"},
    "connected rule": {"chart": "anchors", "node_labels": "vertex_labels"},
    "projection": {"reach": "radius"},
    "solution": {"attributes": "diagnostics", "reach": "outliers"},
}
ADDED_FIELDS: dict[str, dict[str, Any]] = {
    "column": {"log_from": 0.0},
    "cells": {"loose": False, "ticks": (), "angles": ()},
    "gap-skipping metric": {"asymmetric": False},
    "function metric": {"times": ()},
    "scipy metric": {"varying": None},
    "several medoids rule": {"prorated": False},
    "dtw metric": {"normalized": ()},
    "schema": {"inputs": ()},
    "solution": {"baseline": None},
    "edit metric": {"fold": False},
    "summarise chunks": {"linked": True},
    "summarise to": {"linked": True},
    "choice of k": {"levels": ()},
}
RENAMED_TAGS: dict[str, str] = {
    "directions metric": "cosine metric",
    "gap-skipping metric": "shared columns metric",
    "globe metric": "haversine metric",
    "node": "subtree",
    "chart": "anchors",
    "node index": "ivf index",
    "reach": "outliers",
}
# What version 1 kept in a dict, where each name had an underscore after it and could be absent.
DIAGNOSTICS = (
    "objective n_iter m tu shape shape_reason k_choice changes feature_weights feature_importances "
    "metric_weights view_weights view_names objective_history best_objectives"
)


def _from_1(content: Any, records: list[Record]) -> Any:
    for record in records:
        renamed = RENAMED_FIELDS.get(record.tag, {})
        fields = {renamed.get(name, name): value for name, value in record.fields.items()}
        record.fields = fields | ADDED_FIELDS.get(record.tag, {})
        record.tag = RENAMED_TAGS.get(record.tag, record.tag)
        if record.tag == "solution":
            record.fields["diagnostics"] = _diagnostics(record.fields["diagnostics"])
            record.fields["names"] = Record("names", {"given": (), "suggested": ()})
        elif record.tag == "schema":  # version 1 took all Latin letters for Windows-1252's
            record.fields["reading"] = record.fields["reading"] | {"latin encoding": "cp1252"}
        elif record.tag == "state":
            record.tag, record.fields = _model_or_unsolved(record.fields)
    if isinstance(content, dict) and "of" in content:
        content["older roles"] = True  # a checkpoint, whose input may now be given other roles
    return content


def _diagnostics(attributes: dict[str, Any]) -> Record:
    fields = {name: attributes.get(f"{name}_") for name in DIAGNOSTICS.split()}
    return Record(
        "diagnostics",
        {**fields, "algorithm": "not recorded", "collapse": None, "radius": None, "moves": None},
    )


def _model_or_unsolved(state: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Version 1 had one record for every phase of a fit."""

    def kept(names: str) -> dict[str, Any]:
        return {name: state[name] for name in names.split()}

    sketch, n_rows = None, state["dropped_rows"]
    if state["stream"] is not None:
        fields = kept("schema metric seed fixed stream held") | {
            "files": state["absorbed"],
            "ids": None,
        }
        held = sum(len(block.fields["weights"]) for block in state["held"])
        sketch, n_rows = Record("sketch", fields), held or state["stream"].fields["n_rows"]
    if state["solution"] is None:
        return "unsolved", kept("previous previous_rows new_groups last_batch") | {"sketch": sketch}
    added = {"n_rows": n_rows, "sketch": sketch, "sizes": None}
    return "model", kept("schema solution labels loss") | added


# A step takes a file's content and every record in it, each after those that it holds.
STEPS: dict[int, Callable[[Any, list[Record]], Any]] = {1: _from_1}


def upgraded(content: Any, records: list[Record], version: int) -> Any:
    for older in range(version, VERSION):
        content = STEPS[older](content, records)
    return content
