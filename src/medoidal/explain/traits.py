"""The columns, n-grams or other traits that set each cluster apart from the rest.

A trait's strength, from 0 to 1, is the largest difference between the share of the cluster's rows
and the share of the others that lie in some range or have some value. So numbers and categories
are ranked on one scale, which no wild value moves.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from medoidal._base.text import cell, clipped, percent, rounded_alike
from medoidal._base.types import Indices, Mask, Matrix, Schema, Vector
from medoidal.distances import Metric, NgramMetric
from medoidal.distances.angles import circular_mean
from medoidal.distances.series import DtwMetric
from medoidal.model.labelled_sample import LabelledSample

MOST_TRAITS = 5
SHORTLIST = 10  # of the columns of numbers, for each cluster
WEAKEST = 0.25
CHANCE = 1.7  # the strength that chance passes once in 150 tries, in standard units ...
CERTAIN = 0.9  # ... though a few rows may still show a trait that all of them and no others have
LONGEST_NAME = 60
PIECE, HEAD = 3, 200  # under an edit distance: pieces of 3 characters, from the first 200


@dataclass(frozen=True)
class Trait:
    """One way in which a cluster differs from the other rows.

    For a number or a date, ``relation`` is "high", "low" or "middling", and ``inside`` and
    ``outside`` are medians. For a value that wraps around, such as a time of day, it is "around".
    Otherwise they are shares of the rows, and it is "is", "missing", "blank" (not ticked),
    "present" (in sparse data) or "contains"; or "above", "at most" or "between" for an ordered
    category, and for a number whose median would say nothing.
    """

    name: str  # of the column, or the n-gram itself
    relation: str
    value: Any  # what the share is of, or else the middle half of the cluster and its typical row
    inside: Any
    outside: Any
    strength: float

    @property
    def is_share(self) -> bool:
        return self.relation not in ("high", "low", "middling", "around")

    def __str__(self) -> str:
        name = clipped(self.name, LONGEST_NAME)
        if self.relation in ("middling", "around"):
            median, first, third = rounded_alike([self.inside, *self.value])
            where = "middling" if self.relation == "middling" else f"around {median}"
            return f"{name} is {where} ({first} to {third})"
        if self.relation in ("high", "low"):
            dated = {"high": "late", "low": "early"} if isinstance(self.inside, str) else {}
            relation = dated.get(self.relation, self.relation)
            inside, outside = rounded_alike([self.inside, self.outside])
            return f"{name} is {relation} ({inside} vs {outside})"
        values = self.value if isinstance(self.value, list) else [self.value]
        value = " and ".join(cell(of, LONGEST_NAME) for of in values)
        what = {
            "is": f"{name} is {value}",
            **{of: f"{name} is {of} {value}" for of in ("above", "at most", "between")},
            "missing": f"{name} is missing",
            "blank": f"{name} is blank",
            "present": f"{name} is not zero",
            "contains": f'contains "{name}"',
        }
        return f"{what[self.relation]} ({percent(self.inside)} vs {percent(self.outside)})"


def find_traits(
    sample: LabelledSample, k: int, schema: Schema, metric: Metric
) -> list[list[Trait]]:
    """For each cluster of rows that have no columns, its strongest traits."""
    contrast = Contrast(sample, k)
    found: list[dict[str, Trait]] = [{} for _ in range(k)]
    traits = _traits(contrast, sample, schema, metric) if k > 1 and not metric.has_templates else ()
    for cluster, trait in sorted(traits, key=lambda pair: -pair[1].strength):
        found[cluster].setdefault(trait.name, trait)
    return [list(own.values())[:MOST_TRAITS] for own in found]


Found = Iterator[tuple[int, Trait]]


def _traits(contrast: "Contrast", sample: LabelledSample, schema: Schema, metric: Metric) -> Found:
    objects, points = sample.rows.objects, sample.rows.points
    if isinstance(metric, NgramMetric):
        grams = cache(lambda row: metric.grams(objects[row]))
        # In a file that was tampered with, a text may lack a gram of its point.
        yield from contrast.marks(
            points, lambda at, row: (grams(row).get(at, "?"), "contains", None)
        )
    elif schema.kind == "text":
        heads = [text[:HEAD] for text in objects]
        yield from contrast.numbers(np.array([[len(text)] for text in objects]), ["length"])
        yield from contrast.listed(
            [(head[at : at + PIECE], "contains", None) for at in range(len(head) - PIECE + 1)]
            for head in heads
        )
    elif isinstance(metric, DtwMetric):
        yield from contrast.numbers(*_series_measures(list(metric.series(objects)), schema))
    elif schema.kind == "sparse":
        yield from contrast.marks(objects, lambda at, _: (schema.column_title(at), "present", None))


def _series_measures(series: list[Matrix], schema: Schema) -> tuple[Matrix, list[str]]:
    """Warping leaves no columns to compare, so these are measures of each series as a whole."""
    measures = ("mean", "range", "rise from start to end", "mean step")
    values = [
        [s.mean(axis=0), np.ptp(s, axis=0), s[-1] - s[0], abs(s[1:] - s[:-1]).sum(axis=0) / len(s)]
        for s in series
    ]
    numbered = [f"channel {at}" for at in range(series[0].shape[1])]
    channels = schema.reading.get("channels", numbered)
    suffixes = [f" of {name}" if len(channels) > 1 else "" for name in channels]
    names = ["length", *(measure + suffix for measure in measures for suffix in suffixes)]
    flat = np.reshape(values, (len(series), -1))
    return np.column_stack([list(map(len, series)), flat]), names


class Contrast:
    """Compares each cluster's weighted rows with all the others."""

    def __init__(self, sample: LabelledSample, k: int) -> None:
        members, weights = sample.members(k), sample.rows.weights
        self.members, self.weights = members, weights / weights.sum()
        rows, sizes = np.concatenate(members), np.array(list(map(len, members)))
        layout = (self.weights[rows], rows, np.append(0, sizes.cumsum()))
        self.summing = sparse.csr_array(layout, shape=(len(members), len(weights)))
        self.masses = self.summing.sum(axis=1)
        others = len(weights) - sizes
        wanted = np.arange(k) if sample.described is None else sample.described
        self.clusters = wanted[((sizes > 0) & (others > 0))[wanted]].tolist()
        self.floors = (CHANCE * np.sqrt(1 / sizes.clip(1) + 1 / others.clip(1))).clip(
            WEAKEST, CERTAIN
        )

    def listed(self, rows: Iterable[Iterable[Hashable]]) -> Found:
        """Traits that rows have or lack, each given as its name, relation and value."""
        codes: dict[Any, int] = {}
        coded = [sorted({codes.setdefault(mark, len(codes)) for mark in row}) for row in rows]
        columns = np.array([code for row in coded for code in row], np.int64)
        layout = (np.ones(len(columns)), columns, np.cumsum([0, *map(len, coded)]))
        marks = list(codes)
        marked = sparse.csr_array(layout, shape=(len(coded), len(marks) + 1))
        return self.marks(marked, lambda at, _: marks[at])

    def shares_outside(self, cluster: int, masses: Vector) -> Vector:
        """Masses as shares of the other clusters', which one huge weight may round to nothing."""
        shares: Vector = (masses / max(1 - self.masses[cluster], 1e-300)).clip(0, 1)
        return shares

    def marks(self, marked: Any, name: Callable[[int, int], tuple[str, str, Any]]) -> Found:
        """The columns of a CSR array that are not zero. ``name`` gets one and a row with it."""
        used, columns = np.unique(marked.indices, return_inverse=True)
        layout = ((marked.data != 0).astype(np.float64), columns, marked.indptr)
        sums = self.summing @ sparse.csr_array(layout, shape=(marked.shape[0], len(used) + 1))
        sums.sort_indices()
        totals = sums.sum(axis=0)
        for cluster in self.clusters:
            own, mass = slice(*sums.indptr[cluster : cluster + 2]), self.masses[cluster]
            present, inside = sums.indices[own], sums.data[own] / mass
            outside = self.shares_outside(cluster, totals[present] - sums.data[own])
            strengths = (inside - outside).round(9)
            for at in np.argsort(-strengths, kind="stable")[:MOST_TRAITS]:
                if strengths[at] >= self.floors[cluster]:
                    column = int(used[present[at]])
                    row = next(r for r in self.members[cluster] if column in _held(marked, r))
                    shares = min(1.0, float(inside[at])), float(outside[at]), float(strengths[at])
                    yield cluster, Trait(*name(column, row), *shares)

    def numbers(self, values: Matrix, names: list[str], compare: Any = None) -> Found:
        missing = values != values
        if missing.any():
            yield from self.marks(
                sparse.csr_array(missing), lambda at, _: (names[at], "missing", None)
            )

        @cache
        def ordered(column: int) -> tuple[Indices, Vector]:
            order = np.argsort(values[:, column], kind="stable")
            order = order[~missing[order, column]]
            return order, values[order, column].astype(np.float64)

        shortlists = self._shortlists(values)
        for cluster in self.clusters:
            inside = np.zeros(len(values))
            inside[self.members[cluster]] = self.weights[self.members[cluster]]
            for column in shortlists[cluster].tolist():
                order, ascending = ordered(column)
                own, rest = inside[order], self.weights[order] - inside[order]
                if own.any() and rest.any():
                    trait = (compare or _compare)(names[column], ascending, own, rest)
                    if trait.strength >= self.floors[cluster]:
                        yield cluster, trait

    def cycle(self, values: Vector, name: str, period: float) -> Found:
        """A column that wraps around, cut open opposite each cluster's own values."""
        known = values == values
        yield from self.marks(sparse.csr_array(~known[:, None]), lambda *_: (name, "missing", None))
        for cluster in self.clusters:
            inside = np.isin(np.arange(len(values)), self.members[cluster])[known]
            if inside.all() or not inside.any():
                continue
            turns, weights = values[known].astype(np.float64), self.weights[known]
            order = np.argsort((turns - circular_mean(turns[inside], period) + period / 2) % period)
            own, rest = (weights * inside)[order], (weights * ~inside)[order]
            trait = _by_medians(name, turns[order], own, rest)[0]
            if trait.strength >= self.floors[cluster]:
                yield cluster, trait

    def _shortlists(self, values: Matrix) -> Matrix:
        """For each cluster, the columns in which it differs most at a few thresholds."""
        if values.shape[1] <= SHORTLIST:
            return np.tile(np.arange(values.shape[1]), (len(self.members), 1))
        some = np.sort(values[:64].astype(np.float64), axis=0)  # the rows are in random order
        known, columns = (some == some).sum(axis=0).clip(1), np.arange(some.shape[1])
        contrasts = np.zeros((len(self.members), values.shape[1]))
        for share in (0.1, 0.5, 0.9):
            above = values > some[((known - 1) * share).astype(int), columns].astype(values.dtype)
            sums = self.summing.astype(np.float32) @ above.astype(np.float32)
            surplus = sums / self.masses.clip(1e-300)[:, None] - sums.sum(axis=0)
            contrasts = np.maximum(contrasts, abs(surplus))
        return np.argsort(-contrasts, axis=1, kind="stable")[:, :SHORTLIST]


def _held(marked: Any, row: int) -> Indices:
    return np.asarray(marked.indices[marked.indptr[row] : marked.indptr[row + 1]])


def _compare(name: str, ascending: Vector, own: Vector, rest: Vector) -> Trait:
    """One column, from its sorted values and the weight of each in the cluster and outside it."""
    trait, high, low = _by_medians(name, ascending, own, rest)
    contrary = (trait.inside - trait.outside) * (high - low) < 0
    if contrary or min(high, low) > max(high, low) / 2:  # the others lie on both sides
        telling = trait.value[0] < trait.value[1]
        trait = replace(trait, relation="middling")
    else:
        telling = trait.inside != trait.outside
        trait = replace(trait, relation="high" if high > low else "low", strength=max(high, low))
    is_flag = np.count_nonzero(np.diff(ascending)) == 1
    return trait if telling and not is_flag else share_trait(name, ascending, own, rest)


def _by_medians(
    name: str, ascending: Vector, own: Vector, rest: Vector
) -> tuple[Trait, float, float]:
    """A trait as strong as Kuiper's statistic, and how far the cluster lies above and below."""
    own_below, rest_below = own.cumsum() / own.sum(), rest.cumsum() / rest.sum()
    lead = (rest_below - own_below)[_last_of_ties(ascending)].round(9)
    high, low = float(lead.max()), float(-lead.min())
    first, inside, third = ascending[np.searchsorted(own_below, (0.25, 0.5, 0.75))].tolist()
    outside = float(ascending[np.searchsorted(rest_below, 0.5)])
    return Trait(name, "around", [first, third], inside, outside, high + low), high, low


def share_trait(name: str, ascending: Vector, own: Vector, rest: Vector) -> Trait:
    """The range of values in which the cluster's share most exceeds that of the other rows."""
    ends = _last_of_ties(ascending)
    levels = ascending[ends].tolist()
    below = np.pad([of.cumsum()[ends] / of.sum() for of in (own, rest)], [(0, 0), (1, 0)])
    lead = (below[0] - below[1]).round(9)
    stop = max(1, int(np.argmax(lead - np.minimum.accumulate(lead))))
    start = stop - 1 - int(np.argmin(lead[:stop][::-1]))
    form: tuple[str, Any] = ("between", [levels[start], levels[stop - 1]])
    if stop == start + 1:
        form = "is", levels[start]
    elif start == 0:
        form = "at most", levels[stop - 1]
    elif stop == len(levels):
        form = "above", levels[start - 1]
    inside, outside = (below[:, stop] - below[:, start]).clip(0, 1).tolist()
    return Trait(name, *form, inside, outside, round(inside - outside, 9))


def _last_of_ties(ascending: Vector) -> Mask:
    return np.append(ascending[1:] != ascending[:-1], True)
