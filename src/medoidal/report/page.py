"""Gathering what the page shows. The template escapes every value."""

import io
import os
from collections.abc import Callable, Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from medoidal import __version__, plot
from medoidal._base.atomic_files import check_writable, whole_file
from medoidal._base.limits import MAX_CLUSTERS
from medoidal._base.parallel import one_blas_thread
from medoidal._base.permissions import Readers
from medoidal._base.text import clipped, listed, percent, rounded
from medoidal._base.types import Schema
from medoidal.data import Source
from medoidal.explain import notable_rows
from medoidal.explain.description import Cluster, Description, describe, records
from medoidal.explain.linkage import has_linkage
from medoidal.explain.notable_rows import NotableRows
from medoidal.explain.profile import Profile
from medoidal.explain.profiling import default_profile
from medoidal.model.fitted import Model, model_of

try:
    import jinja2
    from markupsafe import Markup
    from matplotlib import rc_context
    from matplotlib.figure import Figure
except ImportError as error:
    raise ImportError(plot.INSTALL) from error

from medoidal.report.charts import charts
from medoidal.report.rows import CELL_LENGTH, Style, cell, data_uri

MOST_CARDS = 200  # the largest clusters
MOST_NOTABLE = 10
SURE = 0.75  # a row of this certainty is not between clusters
MOST_WEIGHTS = 15
MOST_NAMES = 30
PLURALS = {
    "number": "Numbers",
    "category": "Categories",
    "ordered": "Ordered categories",
    "boolean": "Yes or no",
    "date": "Dates",
    "time": "Times of day",
}


def write_report(
    path: str | os.PathLike[str],
    model: Any,
    description: Description | None = None,
    summary: Mapping[str, Any] | None = None,
    rows: Any = None,
    *,
    distances: Any = None,
    profile: Profile | None = None,
) -> None:
    """Write one HTML page that explains a fitted model, and opens offline.

    Parameters
    ----------
    path : path
    model : a fitted estimator
    description : Description, optional
        The result of ``model.describe()``, if it is at hand.
    summary : dict, optional
        The command's JSON summary, or any of its keys, such as ``files`` and ``scores``.
    rows : optional
        Data, as ``predict`` takes it, in which to look for outliers and uncertain rows. That costs
        a pass. By default they are looked for among the rows that the model holds.
    distances : array, optional
        The matrix of a fit with ``metric="precomputed"``.
    profile : Profile, optional
        The result of ``model.profile``. By default, that of ``rows`` or else of the model's sample.
    """
    model, summary = model_of(model).with_distances(distances), summary or {}
    if not model.metric.has_objects and (not model.metric.can_measure or rows is not None):
        raise ValueError(
            "A report on a precomputed fit needs its matrix as distances, and no rows."
        )
    check_writable(path)
    description = description or describe(model)
    largest = sorted(description.clusters, key=lambda cluster: -cluster.size)[:MOST_CARDS]
    clusters = sorted(largest, key=lambda cluster: cluster.cluster)
    style = Style.of(model.schema, model.metric, [e for c in clusters for e in c.exemplars])
    choice, names = description.k_choice, [Path(file).name for file in summary.get("files", ())]
    source = None if rows is None else model.read(rows).source
    profile = profile or default_profile(model, source)
    has_ids = any(row["id"] is not None for cluster in clusters for row in cluster.exemplars)
    nests = model.k > 2 and has_linkage(model)
    page = _template().render(
        profile=profile,
        profile_table=profile and Markup(profile.to_html(MOST_CARDS)),
        title=_listed(names[:1], summary.get("n_files", len(names))),
        version=__version__,
        n_rows=summary.get("rows", model.n_rows),
        description=description,
        notes=list(dict.fromkeys([*description.notes, *summary.get("notes", ())])),
        facts=[(name, text) for name, text in _facts(model, summary) if text],
        scores=[_score(*pair) for pair in summary.get("scores", {}).items()],
        label=summary.get("label"),
        map=_figure(lambda ax: plot.cluster_map(model, ax), 5.6, 4.8),
        curve=choice and _figure(lambda ax: plot.k_curve(choice, ax), 5.2, 2.9),
        tree=nests and _figure(lambda ax: plot.dendrogram(model, ax), 9.0, 2.9),
        weights=_weights(model),
        medoids=model.solution.has_medoids,
        fuzzy=model.fuzzy,
        cards=[_card(cluster, model.schema, style, profile) for cluster in clusters],
        style=style,
        row_title=cell(model.schema.id or ("id" if has_ids else "row")),
        width=model.schema.width,
        **_notable_rows(model, source, style),
    )
    with whole_file(path, model.readers & Readers.of(source.paths if source else ())) as stream:
        stream.write(page.encode(errors="replace"))


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "colour": plot.colour,
        "count": "{:,}".format,
        "percent": percent,
        "figure": lambda value: "" if value is None else rounded(value),
        "fixed": lambda value: "" if value is None else f"{value:z.2f}",
    }
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))


def _figure(draw: Callable[[Any], Any], width: float, height: float) -> str:
    # A fixed salt and no date make the same model give the same page.
    with rc_context({"svg.hashsalt": "medoidal", "svg.fonttype": "path", "text.usetex": False}):
        figure, stream = Figure((width, height), layout="constrained"), io.BytesIO()
        draw(figure.subplots())
        figure.savefig(stream, format="svg", metadata={"Date": None})
    return data_uri("image/svg+xml", stream.getvalue())


def _listed(names: list[str], total: int | None = None) -> str:
    return listed((clipped(name, CELL_LENGTH) for name in names), MOST_NAMES, total or len(names))


def _facts(model: Model, summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """What was read and done."""
    schema, diagnostics = model.schema, model.solution.diagnostics
    yield "Database", summary.get("database", "")
    yield "Files", _listed(summary.get("files", [])[:3], summary.get("n_files"))
    counts = [f"{summary.get('rows', model.n_rows):,}"]
    for key, meaning in (("empty", "with no values"), ("rejected", "rejected")):
        counts += [f"{summary[key]:,} {meaning}"] if summary.get(key) else []
    yield "Rows", "; ".join(counts)
    if summary.get("command") in ("predict", "update"):
        yield "Model", f"has seen {model.n_rows:,} rows, which the map and the clusters show"
    if schema.kind in ("text", "series", "objects"):
        yield f"Used as {schema.kind}", _listed([column.name for column in schema.columns])
    elif not schema.columns and model.metric.has_objects:
        yield "Numbers", f"{schema.width:,} columns"
    else:
        for kind, plural in PLURALS.items():
            yield plural, _listed([column.name for column in schema.columns if column.type == kind])
    yield "Given no weight", _listed(list(model.solution.dropped_columns))
    roles = {name: role for name, role in ((schema.id, "id"), (schema.label, "label")) if name}
    left_out = roles | summary.get("left_out", schema.left_out)
    yield "Left out", _listed([f"{name} ({why})" for name, why in left_out.items()])
    yield "Method", f"{model.title}: {diagnostics.algorithm}"
    settings = [f"{key}: {_setting(value)}" for key, value in model.metric.settings().items()]
    yield "Distance", "; ".join([model.metric.name, *settings])
    if diagnostics.shape:
        yield "Shape", f"{diagnostics.shape}. {diagnostics.shape_reason}"
    grown = [str(change["cluster"]) for change in summary.get("changes", ()) if change["grown"]]
    yield "New clusters", _listed(grown)


def _score(key: str, value: float) -> tuple[str, str]:
    name = {"nmi": "NMI", "f_measure": "F-measure"}.get(key, key.replace("_", " ").capitalize())
    return name, f"{value:.3f}" if isinstance(value, float) else str(value)


def _setting(value: Any) -> str:
    if isinstance(value, dict):
        return _listed([f"{key} = {cell(item)}" for key, item in value.items()])
    return _listed(list(map(cell, value))) if isinstance(value, list) else cell(value) or "none"


def _weights(model: Model) -> dict[str, list[tuple[str, float]]]:
    """The heaviest columns and views, where weights were learned."""
    schema, found = model.schema, model.solution.diagnostics
    columns, views = (
        () if of is None else of for of in (found.feature_weights, found.view_weights)
    )
    named = {
        "Columns": [(schema.column_title(at), weight) for at, weight in enumerate(columns)],
        "Views": list(zip(found.view_names or (), views, strict=True)) if len(views) > 1 else [],
    }
    return {
        title: [(cell(name), weight) for name, weight in heaviest[:MOST_WEIGHTS]]
        for title, pairs in named.items()
        if (heaviest := sorted(pairs, key=lambda pair: -pair[1]))
    }


def _titles(schema: Schema, columns: list[int]) -> list[str]:
    return [cell(schema.column_title(at)) for at in columns]


def _card(
    cluster: Cluster, schema: Schema, style: Style, profile: Profile | None
) -> dict[str, Any]:
    named = [trait.name for trait in cluster.traits]
    columns = style.columns(schema, named)
    exemplars = [style.show(record, columns) for record in cluster.exemplars]
    # A name or a word stands for its cluster better than its row number does.
    short = [row.text for row in exemplars[:1] if row.text and len(row.text) <= CELL_LENGTH]
    names = [f"row {of['row']}" if of["id"] is None else cell(of["id"]) for of in cluster.exemplars]
    like = [*short, *names, ""][0]
    return {
        **vars(cluster),
        "like": like,
        "charts": charts(profile, cluster.cluster, named) if profile else [],
        "columns": _titles(schema, columns),
        "exemplars": exemplars,
    }


def _notable_rows(model: Model, source: Source | None, style: Style) -> dict[str, Any]:
    with one_blas_thread():
        if model.k > MAX_CLUSTERS:  # as by radius; each row's rival takes a distance to every one
            found, looked, everything = None, 0, True
        elif source is None:
            found, looked = notable_rows.among_known(model, MOST_NOTABLE)
            everything = model.kept_rows().stream.sampler.keeps_all and not model.metric.costly
        else:
            found, looked = notable_rows.among_all(model, source, MOST_NOTABLE), 0
            everything = True
    columns = style.columns(model.schema)

    def lines_of(some: NotableRows) -> list[dict[str, Any]]:
        shown = (style.show(of, columns) for of in records(some.rows, model))
        lines = zip(shown, *(column.tolist() for column in some[1:]), strict=True)
        return [dict(zip(("row", *some._fields[1:]), line, strict=True)) for line in lines]

    uncertain = lines_of(found.least_certain(MOST_NOTABLE)) if found and model.k > 1 else []
    outliers = lines_of(found.farthest(MOST_NOTABLE)) if found else []
    return {
        "compared": model.k <= MAX_CLUSTERS,
        "uncertain": [line for line in uncertain if line["certainty"] < SURE],
        "outliers": [line for line in outliers if line["score"] > 1],
        "looked_at": None if everything or looked == model.n_rows else looked,
        "columns": _titles(model.schema, columns),
    }
