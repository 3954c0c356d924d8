"""What a run read, did and found, as JSON values. docs/command.md lists the keys."""

from typing import Any

import numpy as np

from medoidal._base.types import Indices
from medoidal.cli.results import Totals
from medoidal.data import Source
from medoidal.explain.description import Description, cluster_names, records
from medoidal.model.diagnostics import Diagnostics
from medoidal.model.fitted import Model

MOST_FILES = 100  # listed by name


Summary = dict[str, Any]


def summarise(
    command: str,
    method: str,
    model: Model,
    source: Source,
    totals: Totals,
    description: Description | None,
    shown: Indices,
) -> Summary:
    found = model.solution.diagnostics
    schema, (empty, rejected), sizes = model.schema, totals.counts[:2].tolist(), totals.counts[2:]
    choice, figures = found.k_choice, totals.profile.figures if totals.profile else []
    asked = {figure.column for figure in figures if figure.requested}
    summary = {
        "command": command,
        "files": [str(path) for path in source.paths[:MOST_FILES]],
        "n_files": len(source.paths),
        "database": source.database,
        "rows": source.n_rows,
        "kind": schema.kind,
        "n_features": schema.width,
        "log": [column.name for column in schema.columns if column.log_from] or None,
        "columns": {column.name: column.type for column in schema.columns}
        | dict.fromkeys(schema.reading.get("channels", ()), "number"),
        "no_weight": list(model.solution.dropped_columns) or None,
        "left_out": {
            name: "profiled" if name in asked else why
            for name, why in source.schema.left_out.items()
        },
        "passed_over": list(source.notes) or None,
        "id": source.schema.id,
        "label": source.schema.label,
        "method": method,
        "algorithm": found.algorithm,
        "metric": model.metric.name,
        "metric_settings": model.metric.settings(),
        "n_clusters": model.k,
        "radius": found.radius,
        "k_choice": choice.to_dict() if choice and command == "cluster" else None,
        "shape": found.shape,
        "shape_reason": found.shape_reason,
        "feature_weights": _named(found.feature_importances, schema.column_name),
        "view_weights": _view_weights(found),
        "clusters": _clusters(model, sizes, description, shown),
        "profile": totals.profile and totals.profile.to_dict(),
        "empty": empty,
        "rejected": rejected,
        "mean_distance": totals.distance / max(1, int(sizes.sum())),
        "scores": totals.classes.scores() if totals.classes.n_rows else None,
        "scored_rows": totals.classes.n_rows if source.schema.label else None,
        "changes": found.changes if command != "predict" else None,
        "moves": found.moves if command == "cluster" else None,
        "notes": description.notes if description else [],
        "written": {},
    }
    return {key: value for key, value in summary.items() if value is not None}


def largest(sizes: Indices, most: int) -> Indices:
    return np.sort(np.argsort(-sizes, kind="stable")[:most])


def _named(weights: Any, name_of: Any) -> dict[str, float] | None:
    """Weights by name, the heaviest first."""
    if weights is None:
        return None
    return {name_of(at): float(weights[at]) for at in np.argsort(-weights, kind="stable")}


def _view_weights(found: Diagnostics) -> dict[str, float] | None:
    names = found.view_names or []
    return _named(found.view_weights, lambda at: str(names[at])) if len(names) > 1 else None


def _clusters(
    model: Model, sizes: Indices, description: Description | None, numbers: Indices
) -> list[Summary]:
    """Each with its leading medoid, or else its centre and the row nearest to that."""
    leaders = model.solution.prototypes.take(model.solution.leaders[numbers])
    clusters, names, total = [], cluster_names(model), max(1, int(sizes.sum()))
    for number, leader in zip(numbers.tolist(), records(leaders, model), strict=True):
        cluster: Summary = {"cluster": number, "name": names[number], "size": int(sizes[number])}
        cluster |= {"centre": leader["values"]} if leader["row"] < 0 else {"medoid": leader}
        if description is not None:
            cluster = description.clusters[number].to_dict() | cluster
            cluster.setdefault("medoid", next(iter(cluster["exemplars"]), None))
        clusters.append({**cluster, "share": int(sizes[number]) / total})
    return clusters
