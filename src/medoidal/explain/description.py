"""What a model's clusters are like, in the user's names and units, from its sample alone."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa

from medoidal._base.checks import check_integer
from medoidal._base.parallel import Workers, one_blas_thread
from medoidal._base.text import cell, clipped, counted, listed, percent, printable, rounded
from medoidal._base.types import Block, Indices, Matrix, Points, Vector, count, take
from medoidal.data import as_records
from medoidal.data.export import plain
from medoidal.explain.column_traits import column_traits
from medoidal.explain.embeddings import embedding_traits
from medoidal.explain.keywords import keywords
from medoidal.explain.names import suggest
from medoidal.explain.profile import Profile
from medoidal.explain.tables import Cell, Tabular, html_table
from medoidal.explain.templates import templates, titles
from medoidal.explain.traits import MOST_TRAITS, Contrast, Trait, find_traits
from medoidal.model.baseline import has_columns
from medoidal.model.companions import embedding_columns
from medoidal.model.fitted import Model
from medoidal.model.k_choice import KChoice
from medoidal.model.labelled_sample import LabelledSample
from medoidal.model.solution import Solution
from medoidal.selection.structure import Structure, examine

# The least and most rows that are looked at, and those of them whose every distance is taken.
SAMPLE_ROWS, COSTLY_SAMPLE_ROWS = (2_048, 8_192), (384, 2_048)
MATRIX_ROWS, COSTLY_MATRIX_ROWS = (768, 2_048), (256, 768)
ROWS_A_CLUSTER = 24
STRIP_ROWS = 1_024
BORDER = 0.25  # a row is on a border where its lead over the other cluster is this share of usual
UNSTABLE = 0.6  # below this overlap, a cluster is commonly taken not to be there
MOST_NAMED = 8  # clusters in a note
MOST_SUGGESTED = 500  # clusters; finding the traits of more would make saving slow
LINE = 100
TABLE = {
    "cluster": pa.int32(),
    "name": pa.string(),
    "size": pa.int64(),
    **dict.fromkeys(("share", "radius", "silhouette", "stability", "overlap"), pa.float64()),
    "neighbour": pa.int32(),
    **dict.fromkeys(("distinguished_by", "like"), pa.string()),
}
MOST_COMPARED = 256  # clusters of a fit by radius


@dataclass(frozen=True)
class Cluster:
    """One cluster. What cannot be measured is None.

    Attributes
    ----------
    cluster, size : int
    name : str
        The user's, or one that its traits suggest.
    share : float
        Of the rows that are in a cluster.
    exemplars : list of dict
        The ``row``, ``id`` and ``values`` of its heaviest medoids, or of the sampled rows nearest
        to its centre. Embeddings that came with texts also have a ``text``.
    radius : float
        The median distance from its rows to its leading medoid or centre.
    silhouette : float
        From -1 to 1, how much nearer its rows are to each other than to the next cluster.
    neighbour : int
        The cluster that it overlaps most, or else the nearest.
    overlap : float
        The share of its rows that lie on the border with that one.
    stability : float
        From 0 to 1, how well it is found again in random halves of the sample.
    traits : list of Trait
        What sets it apart, the strongest first.
    keywords : list of str
        Of texts, or of embeddings that came with them: its most telling words.
    template : str
        Of log lines: what they share, with ``<*>`` for the rest.
    """

    cluster: int
    size: int
    share: float
    exemplars: list[dict[str, Any]]
    radius: float | None = None
    silhouette: float | None = None
    neighbour: int | None = None
    overlap: float | None = None
    stability: float | None = None
    traits: tuple[Trait, ...] = ()
    name: str = ""
    template: str | None = None
    keywords: tuple[str, ...] = ()

    @property
    def distinguished_by(self) -> str:
        """Its three strongest traits, on one line."""
        return ", ".join(map(str, self.traits[:3]))

    @property
    def like(self) -> str:
        """The id or number of its first exemplar, and the start of that row."""
        row = next(iter(self.exemplars), None)
        if row is None:
            return ""
        name = f"row {row['row']}" if row["id"] is None else row["id"]
        shown = row.get("text") or row["values"]
        return name + ("" if shown is None else f": {_in_brief(shown)}")

    def to_dict(self) -> dict[str, Any]:
        """The cluster as JSON values."""
        traits = [{**asdict(trait), "text": str(trait)} for trait in self.traits]
        return {
            **vars(self),
            "traits": traits,
            "keywords": list(self.keywords),
            "distinguished_by": self.distinguished_by,
        }

    def lines(self, about: str) -> Iterator[str]:
        """The cluster in print, with ``about`` before its size."""
        facts = [f"{about}{counted(self.size, 'row')} ({percent(self.share)})"]
        if self.radius is not None:
            facts.append(f"radius {rounded(self.radius)}")
        if self.neighbour is not None and self.overlap is not None:
            border = (
                f"{self.overlap:.0%} on the border with" if self.overlap >= 0.005 else "next to"
            )
            facts.append(f"{border} cluster {self.neighbour}")
        title = f"Cluster {self.cluster}"
        title += f" ({printable(self.name)})" * (self.name != title)
        yield f"{title}: {', '.join(facts)}"
        if self.template not in (None, self.name):
            yield f"  {printable(self.template)}"
        if self.exemplars:
            yield clipped(f"  like {self.like}", LINE)
        if self.keywords:
            yield clipped(f"  keywords: {', '.join(self.keywords)}", LINE)
        yield from (f"  - {trait}" for trait in self.traits[:3])


def _in_brief(values: Any) -> str:
    if isinstance(values, dict):  # in the digits that it takes to see that the traits hold
        return ", ".join(f"{name}={cell(of, LINE, '?')}" for name, of in list(values.items())[:20])
    return ", ".join(map(_in_brief, values[:50])) if isinstance(values, list) else rounded(values)


@dataclass(frozen=True)
class Description(Tabular):
    """The result of ``describe``. Print it, or convert it with one of its ``to_`` methods.

    Attributes
    ----------
    clusters : list of Cluster
    notes : list of str
        On weak or unstable structure, and on what could not be measured.
    exact_sizes : bool
        Whether sizes were counted, and not estimated from the sample.
    sampled_rows : int
        How many rows the other figures rest on.
    silhouette : float or None
    k_choice : KChoice or None
    """

    clusters: list[Cluster]
    notes: list[str]
    exact_sizes: bool
    sampled_rows: int
    silhouette: float | None
    k_choice: KChoice | None

    def to_dict(self) -> dict[str, Any]:
        """The description as JSON values."""
        clusters = [cluster.to_dict() for cluster in self.clusters]
        choice = self.k_choice and self.k_choice.to_dict()
        return {**vars(self), "clusters": clusters, "k_choice": choice}

    def counted(self, sizes: Indices, profile: Profile | None) -> "Description":
        """With exact sizes, and with traits that quote the profile which is shown beside them."""
        pairs, total = zip(self.clusters, sizes.tolist(), strict=True), int(sizes.sum() or 1)
        clusters = [replace(cluster, size=size, share=size / total) for cluster, size in pairs]
        if profile:
            clusters = [
                replace(of, traits=profile.quoted_in(of.traits, of.cluster)) for of in clusters
            ]
        return replace(self, clusters=clusters, exact_sizes=True)

    def to_arrow(self) -> pa.Table:
        columns = {name: [getattr(cluster, name) for cluster in self.clusters] for name in TABLE}
        return pa.table(columns, pa.schema(TABLE))

    def _repr_html_(self) -> str:
        grid = [["", "name", "rows", "what sets it apart", "typical row", "radius", "stability"]]
        for of in self.clusters:
            size = f"{'about ' * (not self.exact_sizes)}{of.size:,} ({percent(of.share)})"
            figures = ("" if at is None else rounded(at) for at in (of.radius, of.stability))
            traits = "\n".join(map(str, of.traits[:3]))
            grid.append([str(of.cluster), of.name, size, traits, clipped(of.like, LINE), *figures])
        notes = [*([self.k_choice.message] if self.k_choice else []), *self.notes]
        return html_table([list(map(Cell, row)) for row in grid], "left", notes)

    def __str__(self) -> str:
        about = "" if self.exact_sizes else "about "
        lines = [line for cluster in self.clusters for line in cluster.lines(about)]
        return "\n".join([*lines, *([self.k_choice.message] if self.k_choice else []), *self.notes])

    __repr__ = __str__


def describe(
    model: Model, sizes: Any = None, exemplars: int = 3, only: Indices | None = None
) -> Description:
    """Clusters outside ``only`` get just a size, a name, a silhouette and a stability."""
    check_integer("exemplars", exemplars, 1)
    sizes = _exact_sizes(model, sizes)
    with one_blas_thread():
        sampled = partial(_from_sample, only=only)
        describer = sampled if model.metric.can_measure else _without_distances
        found = (_by_medoids if _medoids_say_all(model) else describer)(model, sizes, exemplars)
    names = cluster_names(model, [cluster.traits for cluster in found.clusters])
    shown = zip_longest(found.clusters, names, templates(model))
    return replace(found, clusters=[replace(c, name=name, template=of) for c, name, of in shown])


def cluster_names(model: Model, traits: Sequence[Sequence[Trait]] | None = None) -> list[str]:
    """Each cluster's name. The model keeps the suggested ones, so that they stay as first shown."""
    solution, k = model.solution, model.k
    known = replace(solution.names, given=()).shown(k)
    if not all(known):
        if _medoids_say_all(model) or model.metric.has_templates:
            known, traits = titles(model, known), [()] * k
        traits = [()] * k if k > MOST_SUGGESTED else traits
        if traits is None and model.sketch and model.metric.has_objects:
            with one_blas_thread():
                traits = _sample_and_traits(model)[1]
        suggested = tuple(suggest(traits or [()] * k, known))
        solution.names = replace(solution.names, suggested=suggested)
    return solution.names.shown(k)


def _medoids_say_all(model: Model) -> bool:
    """Whether clusters are copies of one name or event, or too many to compare with each other."""
    many = model.k > MOST_COMPARED or model.metric.matches_variants
    return model.by_radius and many and model.metric.can_measure


def _by_medoids(model: Model, sizes: Vector | None, _: int) -> Description:
    sample, k = model.sample(model.n_rows), model.k
    whole = model.kept_rows().stream.sampler.keeps_all
    exact = sizes is not None or whole
    if sizes is None:
        sizes = np.rint(np.bincount(sample.labels, None if whole else sample.rows.weights, k))
    order, held = np.lexsort((sample.distances, sample.labels)), np.bincount(sample.labels, None, k)
    medians = sample.distances[order[held.cumsum() - held // 2 - 1]] * model.metric.unit
    radii = (float(median) if rows else None for median, rows in zip(medians, held, strict=True))
    shares = sizes / (sizes.sum() or 1)
    medoids = ([record] for record in records(model.solution.prototypes, model))
    columns = (range(k), map(int, sizes), shares.tolist(), medoids, radii)
    return Description(list(map(Cluster, *columns)), [], exact, len(order), None, None)


def _rows_for(model: Model, bounds: tuple[int, int], if_costly: tuple[int, int]) -> int:
    wanted = ROWS_A_CLUSTER * model.k
    return int(
        np.clip(wanted // 2, *if_costly) if model.metric.costly else np.clip(wanted, *bounds)
    )


def _sample_and_traits(
    model: Model, only: Indices | None = None
) -> tuple[LabelledSample, list[list[Trait]]]:
    sample = model.sample(_rows_for(model, SAMPLE_ROWS, COSTLY_SAMPLE_ROWS))._replace(
        described=only
    )
    if model.schema.kind == "text" and model.metric.by_words:
        return sample, keywords(sample.rows.objects, Contrast(sample, model.k))
    if model.k == 1 or not has_columns(model.schema, model.metric):
        return sample, find_traits(sample, model.k, model.schema, model.metric)
    solution, members = model.solution, enumerate(sample.members(model.k))
    centres = (solution.prototypes.take(solution.leaders[[at]]) for at in range(model.k))
    firsts = (_exemplars(solution, sample, at, own, 1) for at, own in members)
    typical = Block.join([row or centre for row, centre in zip(firsts, centres, strict=True)])
    if hidden := embedding_columns(sample.rows.objects, model.schema, model.metric):
        return sample, embedding_traits(sample, typical, model.schema, hidden, model.companions)
    return sample, column_traits(sample, typical.objects, model.schema, model.metric)


def _from_sample(
    model: Model, sizes: Vector | None, exemplars: int, only: Indices | None
) -> Description:
    solution, k, metric = model.solution, model.k, model.metric
    choice, few = _choice(solution), _rows_for(model, MATRIX_ROWS, COSTLY_MATRIX_ROWS)
    sample, traits = _sample_and_traits(model, only)
    members = sample.members(k)
    exact = True
    if sizes is None:
        sizes, exact = _sizes_from_sample(model, sample)
    structure = _structure(solution, sample, few, model.workers)
    leaders, clusters = take(solution.prototypes.points, solution.leaders), []
    wordy = metric.by_words or model.schema.kind != "text"
    for at, own in enumerate(members):
        cluster = Cluster(at, int(sizes[at]), float(sizes[at] / (sizes.sum() or 1)), [])
        wanted = only is None or at in only
        if wanted and len(own):
            points = take(sample.rows.points, own)
            radii = metric.between(points, leaders[at : at + 1])[:, 0]
            weights = sample.rows.weights[own]
            radius = np.quantile(radii, 0.5, weights=weights, method="inverted_cdf")
            cluster = replace(cluster, radius=float(radius) * metric.unit)
            words = tuple(of.name for of in traits[at] if wordy and of.relation == "contains")
            cluster = replace(cluster, traits=tuple(traits[at][:MOST_TRAITS]), keywords=words)
            if k > 1:
                neighbour, overlap = _border(solution, at, points, weights)
                cluster = replace(cluster, neighbour=neighbour, overlap=overlap)
        if wanted:
            rows = _exemplars(solution, sample, at, own, exemplars)
            cluster = replace(cluster, exemplars=records(rows, model))
        clusters.append(replace(cluster, **structure.of_cluster(at)) if structure else cluster)
    notes = list(_notes(clusters, structure, choice))
    silhouette = structure.silhouette if structure else None
    return Description(clusters, notes, exact, len(sample.labels), silhouette, choice)


def _exact_sizes(model: Model, sizes: Any) -> Vector | None:
    """The exact sizes, where they are known."""
    k = model.k
    if sizes is not None:
        given = np.asarray(sizes)
        if given.shape != (k,) or given.dtype.kind not in "iu" or given.min() < 0:
            raise ValueError(f"sizes must be {k} counts of rows, one for each cluster.")
        return given
    if model.labels is None or len(model.labels) != model.n_rows:
        return model.sizes
    return np.bincount(model.labels + 1, minlength=k + 1)[1:]


def _sizes_from_sample(model: Model, sample: LabelledSample) -> tuple[Vector, bool]:
    """Sizes that add up to the rows in the fit, and whether they are exact."""
    solution, sketch = model.solution, model.kept_rows()
    sampler = sketch.stream.sampler
    if sampler.keeps_all:
        labels = solution.assign(sketch.job(model.k, model.workers).sample, sketch.metric)[0]
        return np.bincount(labels, minlength=model.k), sampler.rows == model.n_rows
    masses = np.bincount(sample.labels, sample.rows.weights, model.k)
    sizes, remainders = np.divmod(masses * (sampler.rows / masses.sum()), 1)
    sizes[np.argsort(-remainders, kind="stable")[: sampler.rows - int(sizes.sum())]] += 1
    return sizes, False


def _without_distances(model: Model, sizes: Vector | None, exemplars: int) -> Description:
    advice = "The model does not keep its precomputed matrix. Call describe(distances=matrix)"
    if sizes is None:
        raise ValueError(f"{advice}.")
    medoids = [_medoids(model.solution, at, exemplars) for at in range(len(sizes))]
    clusters = [
        Cluster(at, size, size / int(sizes.sum() or 1), records(rows, model))
        for at, (size, rows) in enumerate(zip(sizes.tolist(), medoids, strict=True))
    ]
    note = f"{advice} for radii, overlaps and stability."
    return Description(clusters, [note], True, 0, None, _choice(model.solution))


def _medoids(solution: Solution, cluster: int, most: int) -> Block:
    real = (solution.owners == cluster) & (solution.prototypes.row_ids >= 0)
    return solution.prototypes.take(np.flatnonzero(real)[:most])


def _exemplars(
    solution: Solution, sample: LabelledSample, cluster: int, own: Indices, most: int
) -> Block:
    """A cluster's heaviest medoids, or else those of its sampled rows nearest to its centre."""
    medoids = _medoids(solution, cluster, most)
    if len(medoids) or not len(own):
        return medoids
    centre = take(solution.prototypes.points, solution.leaders[[cluster]])
    radii = solution.metric.between(take(sample.rows.points, own), centre)[:, 0]
    return sample.rows.take(own[np.argsort(radii, kind="stable")[:most]])


def records(rows: Block, model: Model) -> list[dict[str, Any]]:
    """The number, id and values of each row, as JSON values."""
    blank = [None] * len(rows)
    ids = blank if rows.ids is None else rows.ids.cast("string").to_pylist()
    if rows.ids is None and rows.keys is not None:
        ids = [key if key is None else str(plain(key)) for key in rows.keys.to_pylist()]
    values = as_records(rows.objects, model.schema) if blank and model.metric.has_objects else blank
    found = [
        {"row": row, "id": id, "values": held}
        for row, id, held in zip(rows.row_ids.tolist(), ids, values, strict=True)
    ]
    if (beside := model.companions) and beside.texts is not None:
        for record, at in zip(found, beside.positions(rows.row_ids), strict=True):
            record["text"] = beside.texts[at] if at >= 0 else None
    return found


def _structure(
    solution: Solution, sample: LabelledSample, size: int, workers: Workers
) -> Structure | None:
    if solution.k == 1 or 2 * solution.k > size:
        return None
    sample = sample.thinned(solution.k, size)
    compact = solution.diagnostics.shape in (None, "compact") and not _has_parts(solution)
    return examine(solution.metric, sample.rows, sample.labels, solution.k, compact, workers)


def _has_parts(solution: Solution) -> bool:
    """Whether clusters are made of several centres, and so may have any shape."""
    return bool(np.count_nonzero(solution.prototypes.row_ids < 0) > solution.k)


def _distances_and_leads(solution: Solution, points: Points) -> tuple[Matrix, Matrix]:
    """Each row's distance to every cluster, and by how much its own cluster beats that one."""
    distances, memberships = np.empty((2, count(points), solution.k), np.float32)
    for low in range(0, len(distances), STRIP_ROWS):
        part = slice(low, low + STRIP_ROWS)
        distances[part], memberships[part] = solution.rule.weigh(solution.metric, points[part])
    own = np.take_along_axis(distances, memberships.argmax(axis=1)[:, None], axis=1)
    # Where clusters are bent, distances to their medoids say little about their borders.
    if solution.diagnostics.shape in ("elliptical", "connected"):
        return distances, memberships.max(axis=1, keepdims=True) - memberships
    return distances, distances - own


def _border(solution: Solution, cluster: int, points: Points, weights: Vector) -> tuple[int, float]:
    distances, leads = _distances_and_leads(solution, points)
    shares = weights @ (leads <= BORDER * np.median(leads, axis=0)) / weights.sum()
    shares[cluster] = -1
    neighbour = int(np.lexsort((np.median(distances, axis=0), -shares))[0])
    return neighbour, float(shares[neighbour])


def _choice(solution: Solution) -> KChoice | None:
    """What the first rows showed no longer holds once new clusters have grown."""
    return None if solution.grown else solution.diagnostics.k_choice


def _notes(
    clusters: list[Cluster], structure: Structure | None, choice: KChoice | None
) -> Iterator[str]:
    if structure and structure.weak and (choice is None or choice.has_clusters):
        yield (
            f"The structure is weak (silhouette {structure.silhouette:.2f}): the rows do not thin "
            "out between the clusters, which divide the data more than they are found in it."
        )
    unstable = [c.cluster for c in clusters if c.stability is not None and c.stability < UNSTABLE]
    if 2 * len(unstable) > len(clusters):
        yield "Most clusters change under resampling, so other rows may be divided otherwise."
    elif unstable:
        named, one = listed(map(str, unstable), MOST_NAMED), len(unstable) == 1
        yield f"Cluster{'s' * (not one)} {named} change{'s' * one} under resampling."
