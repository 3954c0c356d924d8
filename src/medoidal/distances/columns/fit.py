"""Builders of the metrics that add up columns: what each learns from the data."""

from dataclasses import replace
from typing import Any

import numpy as np

from medoidal._base.format_constants import CODE_SPACING, LARGEST_VALUE
from medoidal._base.types import Indices, Mask, Matrix, Objects, Vector
from medoidal.distances import angles
from medoidal.distances.cells import Cells
from medoidal.distances.columns import proportions, scales
from medoidal.distances.columns.census import (
    Census,
    near_twins,
    take_census,
    ticked_cells,
    with_categories,
    with_ticks,
)
from medoidal.distances.columns.encoding import WILD, safe_unit
from medoidal.distances.columns.metric import (
    ColumnMetric,
    SharedColumnsMetric,
)
from medoidal.distances.request import Request

# The most rows and cells to sample. A scale is then within about 1%. The small sample only has to
# find offsets and the cost of a missing value.
LARGE_SAMPLE = (8_192, 1 << 21)
SMALL_SAMPLE = (1_024, 1 << 17)
FEWEST_ROWS = 64
# An offset of this many spreads costs 8 of float32's 24 bits.
COSTLY_OFFSET = 256
NEARLY_EMPTY = 0.25  # of the values of the fullest column
MOST_TWINS = 20  # pairs of categories to name


def differences(request: Request) -> ColumnMetric:
    """Euclidean, squared Euclidean, Manhattan and mixed."""
    return differences_between(_with_angles(request, by_name=request.scaled), request)


def differences_between(cells: Cells, request: Request) -> ColumnMetric:
    squared, root = request.name != "manhattan", request.name in ("euclidean", "mixed")
    metric = unfitted(cells, request, squared=squared, root=root)
    if not (request.scaled or metric.cells.table):
        return _unscaled(metric, metric.cells.read(sample_of(request, SMALL_SAMPLE)))
    metric, values, census = _surveyed(metric, request)
    if not request.scaled:
        return _unscaled(metric, values)
    if request.scale is True:
        return _scaled(metric, values, census, cells.spaces)
    varying = cells.of_type("number") & (scales.ranges(census) > 0)
    for space in cells.spaces:
        varying[space] = False
    plain = not (cells.table or cells.angles or metric.categorical.any() or request.name == "mixed")
    if plain and proportions.already_scaled(metric.cells, values, census, varying):
        return replace(
            _unscaled(metric, values), treatment={"scaling": "none", **_remarks(metric, census)}
        )
    spaces = [*cells.spaces, *proportions.embeddings(cells, census, varying)]
    return _scaled(metric, values, census, spaces)


def gower(request: Request) -> ColumnMetric:
    cells = _with_angles(request, by_name=False)
    metric, values, census = _surveyed(unfitted(cells, request, averaged=True), request)
    columns, spans = scales.statistics(values, squared=False), scales.ranges(census)
    weights = metric.weights.copy()
    for space in cells.spaces:  # a time of day counts as one column
        spans[space], weights[space] = spans[space].mean(), weights[space] / len(space)
    metric = replace(metric, weights=weights)
    if isinstance(metric, SharedColumnsMetric):
        metric = replace(metric, asymmetric=bool(cells.of_type("boolean").any()))
    knees = np.where(spans > 0, WILD, scales.IDLE_KNEE)
    metric = replace(
        metric, knees=knees, treatment={"scaling": "range", **_remarks(metric, census)}
    )
    return _with_scores(metric, values, columns, columns.medians, inverse(spans))


def hamming(request: Request) -> ColumnMetric:
    metric = unfitted(ticked_cells(request.survey), request, averaged=True)
    if metric.cells.table:
        metric = _surveyed(metric, request)[0]
    cells = replace(metric.cells, coded=True)
    metric = replace(metric, cells=cells, categorical=np.ones(cells.width, np.bool_), treatment={})
    return _with_mismatches(metric, cells.read(sample_of(request, SMALL_SAMPLE)))


def plain_euclidean(sample: Matrix) -> ColumnMetric:
    """The unscaled metric for rows like these."""
    cells, stride = Cells(sample.shape[1], (), table=False), 1 + len(sample) // SMALL_SAMPLE[0]
    return _unscaled(_blank("euclidean", cells, squared=True, root=True), sample[::stride])


def unfitted(
    cells: Cells,
    request: Request,
    *,
    squared: bool = False,
    root: bool = False,
    averaged: bool = False,
) -> ColumnMetric:
    request.allow("weights", "missing")
    metric = _blank(request.name, cells, squared=squared, root=root)
    metric = replace(metric, weights=request.weights()[cells.features], averaged=averaged)
    skip = request.choice("missing", "mean", "skip") == "skip"
    return SharedColumnsMetric(**vars(metric)) if skip else metric


def _with_angles(request: Request, *, by_name: bool) -> Cells:
    cells = Cells.of(request.schema) if request.scaled else ticked_cells(request.survey)
    candidates = angles.candidates(cells.columns, by_name=by_name)
    if not candidates:
        return cells
    values = cells.read(sample_of(request, LARGE_SAMPLE))
    found = (angles.confirmed(at, of, values, cells.name(at[0])) for at, of in candidates.items())
    return replace(cells, angles=tuple(filter(None, found)))


def _blank(name: str, cells: Cells, *, squared: bool, root: bool) -> ColumnMetric:
    return ColumnMetric(
        name=name,
        cells=cells,
        squared=squared,
        root=root,
        categorical=cells.of_type("category", "boolean"),
        centres=np.zeros(cells.size),
        factors=np.ones(cells.size),
        knees=np.full(cells.width, WILD),
        missing_scores=np.zeros(cells.size),
        weights=np.ones(cells.size),
        averaged=False,
        score_unit=1.0,
        treatment={"scaling": "none"},
    )


def sample_of(request: Request, budget: tuple[int, int]) -> Objects:
    return request.survey.sample(_sample_size(request, budget))


def _sample_size(request: Request, budget: tuple[int, int]) -> int:
    rows, cells = budget
    return max(FEWEST_ROWS, min(rows, cells // request.schema.width))


def _surveyed(metric: ColumnMetric, request: Request) -> tuple[ColumnMetric, Matrix, Census]:
    census = take_census(request.survey, metric.cells, _sample_size(request, LARGE_SAMPLE))
    sample = sample_of(request, LARGE_SAMPLE)
    cells, census = with_ticks(with_categories(metric.cells, sample, census), census)
    return replace(metric, cells=cells), cells.read(sample), census


def _unscaled(metric: ColumnMetric, values: Matrix) -> ColumnMetric:
    """Leave the numbers as they are, unless float32 could not hold their differences."""
    columns = scales.statistics(values, metric.squared)
    spreads = np.where(metric.categorical, 0, columns.deviations)
    widest = spreads.max()
    offset = abs(columns.medians) > COSTLY_OFFSET * np.where(spreads > 0, spreads, widest)
    # A mismatch costs 1 in the user's units, so beside categories the unit has to stay.
    unit = 1.0 if metric.categorical.any() else safe_unit(widest)
    centres, factors = np.where(offset, columns.medians, 0), np.full(len(spreads), 1 / unit)
    return _with_scores(replace(metric, score_unit=unit), values, columns, centres, factors)


def _scaled(
    metric: ColumnMetric, values: Matrix, census: Census, spaces: list[Indices]
) -> ColumnMetric:
    """Divide each column by its spread. Those in one of the ``spaces`` keep their proportions."""
    columns = scales.statistics(values, metric.squared)
    # A column that is almost empty may have had no value in the sample.
    medians = np.where(np.isfinite(census.lowest[0]), census.lowest[0], 0)
    medians = np.where(np.isfinite(values).any(axis=0), columns.medians, medians)
    spreads, shared = scales.common_scales(values, columns, census, metric.cells, spaces)
    factors = inverse(spreads)
    for space in metric.cells.spaces:  # which count as many columns as they came from
        factors[space] *= np.sqrt((len(space) - 1) / len(space))
        shared[space] = False
    knees = np.where(spreads > 0, scales.knees(census, medians, factors), scales.IDLE_KNEE)
    together = shared.any() and (shared | (scales.ranges(census) == 0)).all()
    treatment: dict[str, Any] = {"scaling": "shared" if together else "standard"}
    if metric.categorical.all():
        treatment["scaling"] = "none"
    elif shared.any() and not together:
        treatment["shared_unit"] = _names(metric, shared)
    metric = replace(metric, knees=knees, treatment=treatment | _remarks(metric, census))
    return _with_scores(metric, values, columns, medians, factors)


def _with_scores(
    metric: ColumnMetric,
    values: Matrix,
    columns: scales.ColumnStatistics,
    centres: Vector,
    factors: Vector,
) -> ColumnMetric:
    missing_scores = np.minimum(columns.differences * factors, WILD) * _expected(values)
    metric = replace(metric, centres=centres, factors=factors, missing_scores=missing_scores)
    return _with_mismatches(metric, values) if metric.categorical.any() else metric


def _with_mismatches(metric: ColumnMetric, values: Matrix) -> ColumnMetric:
    """Set the categorical columns, where a missing value costs the chance of a mismatch."""
    missing_scores, categorical = metric.missing_scores.copy(), metric.categorical
    for position in np.flatnonzero(categorical):
        column = values[:, position]
        counts = np.unique(column[column == column], return_counts=True)[1]
        chance = 1 - (counts @ counts) / counts.sum() ** 2 if len(counts) else 0.0
        missing_scores[position] = np.sqrt(chance) if metric.squared else chance
    missing_scores[categorical] *= _expected(values)[categorical]
    return replace(
        metric,
        centres=np.where(categorical, 0, metric.centres),
        factors=np.where(categorical, CODE_SPACING, metric.factors),
        knees=np.where(categorical, LARGEST_VALUE, metric.knees),
        missing_scores=missing_scores,
    )


def _expected(values: Matrix) -> Vector:
    """How much a row lacks with a blank: next to nothing, where next to no row has a value."""
    known = np.count_nonzero(values == values, axis=0)
    return np.asarray(np.minimum(known / max(1, NEARLY_EMPTY * known.max()), 1) ** 2)


def inverse(spreads: Vector) -> Vector:
    return 1 / np.where(spreads > 1 / LARGEST_VALUE, spreads, 1)


def _names(metric: ColumnMetric, chosen: Mask) -> list[str]:
    return [
        metric.cells.name(position)
        for position in np.flatnonzero(chosen[: metric.cells.width]).tolist()
    ]


def _remarks(metric: ColumnMetric, census: Census) -> dict[str, list[str]]:
    """What a summary should tell of the columns, such as those that tell no rows apart."""
    cells = metric.cells
    empty = np.isinf(census.lowest[0])
    constant = ~empty & (scales.ranges(census) == 0)
    for position in census.categories:
        levels = len(cells.columns[position].levels)
        empty[position], constant[position] = levels == 0, levels == 1
    named = [" with ".join(map(cells.name, of.columns[::-1])) for of in cells.angles]
    sizes = [len(of.columns) for of in cells.angles]
    found = {
        "constant": _names(metric, constant),
        "empty": _names(metric, empty),
        "ticks": list(map(cells.name, cells.ticks)),
        "cycles": [name for name, size in zip(named, sizes, strict=True) if size == 1],
        "places": [name for name, size in zip(named, sizes, strict=True) if size == 2],
        "near_twins": near_twins(cells)[:MOST_TWINS],
    }
    return {key: names for key, names in found.items() if names}
