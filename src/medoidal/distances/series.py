"""Series of any length, with one channel or several, under DTW or TWE."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from medoidal._base.errors import InputError, Option
from medoidal._base.invariants import require
from medoidal._base.limits import MAX_SERIES_LENGTH
from medoidal._base.types import Mask, Matrix, Objects, Points
from medoidal.distances.base import Metric
from medoidal.distances.cells import Cells
from medoidal.distances.columns import ColumnMetric
from medoidal.distances.columns.fit import inverse, plain_euclidean
from medoidal.distances.request import Request
from medoidal.distances.series_levels import levels_matter, z_normalized
from medoidal.distances.warping import Moves, warping_distances

SERIES_TO_JUDGE = 256
ARRAY_BYTES = 128  # of an empty NumPy array
# Five times as quick as no limit, and it stops a short stretch from matching most of a series.
DEFAULT_WINDOW = 0.1
TWE_DEFAULTS = {"stiffness": 0.001, "penalty": 1.0}  # the usual ones, for unit variance


@dataclass(frozen=True)
class DtwMetric(Metric):
    """The root of the least sum of squared differences along a warping path.

    Its points are an object array of float32 (steps, channels) arrays. Missing values at either end
    of a series are padding, and those inside it are filled in along a straight line.
    """

    cells: Cells | None  # where each series is a row of an array or a table
    steps: ColumnMetric  # scales the channels, or just brings them into the range of float32
    window: int | float | None
    length: int  # of a usual series
    normalized: tuple[int, ...]  # the channels in which each series is z-normalised by itself

    def check(self) -> None:
        require(self.window is None or self.window >= 0, "its window is negative")
        require(set(self.normalized) <= set(range(self.steps.cells.width)), "a channel is unknown")

    @property
    def costly(self) -> bool:
        return True

    @property
    def warps(self) -> bool:
        return True

    @property
    def unit(self) -> float:
        return self.steps.unit

    @property
    def row_bytes(self) -> int:
        return ARRAY_BYTES + self.length * self.steps.row_bytes

    def settings(self) -> dict[str, Any]:
        channels = self.steps.cells.width
        shared = "channel" if self.steps.is_standardised else "none"
        each = ["series" if at in self.normalized else shared for at in range(channels)]
        normalize = each[0] if len(set(each)) == 1 else each
        return {"window": self.window, "channels": channels, "normalize": normalize}

    @property
    def moves(self) -> Moves:
        window = MAX_SERIES_LENGTH if self.window is None else self.window
        return Moves(float(min(window, MAX_SERIES_LENGTH)))

    def series(self, objects: Objects, start: int = 0) -> Iterator[Matrix]:
        """Each row as (steps, channels) in the data's own units, with no missing value."""
        as_rows = self.cells is not None and len(objects.shape) > 1
        listed = self.cells.read(objects, start) if self.cells and as_rows else objects
        return (self._checked(series, row) for row, series in enumerate(listed, start))

    def encode(self, objects: Objects, start: int = 0) -> Points:
        # Copies, so that a kept row does not hold on to its whole batch.
        series = (_normalized(one, self.normalized) for one in self.series(objects, start))
        return np.fromiter((self.steps.encode(one).copy() for one in series), object, len(objects))

    def _checked(self, series: Any, row: int) -> Matrix:
        values, channels = _as_steps(series), self.steps.cells.width
        if not values.size:
            return np.empty((0, channels))
        if values.shape[1:] != (channels,):
            raise ValueError(
                f"Row {row} has shape {np.shape(series)}, but the series have {channels} "
                "channel(s). Give each as (steps, channels)."
            )
        if len(values) > MAX_SERIES_LENGTH:
            raise ValueError(
                f'Row {row} has {len(values):,} steps, and metric "{self.name}" takes at most '
                f"{MAX_SERIES_LENGTH:,}. Downsample the series."
            )
        return values if np.isfinite(values).all() else _interpolated(values, row)

    def empty(self, points: Points) -> Mask | None:
        empty = np.array([len(series) == 0 for series in points], np.bool_)
        return empty if empty.any() else None

    def between(self, rows: Points, others: Points) -> Matrix:
        return warping_distances(rows, others, self.moves)


@dataclass(frozen=True)
class TweMetric(DtwMetric):
    """Marteau's time warp edit distance (2009), which charges for each step that it drops."""

    stiffness: float  # the paper's nu: the cost of matching steps, for each step between them
    penalty: float  # its lambda: the cost of dropping a step

    def check(self) -> None:
        super().check()
        require(self.stiffness >= 0 and self.penalty >= 0, "a cost is negative")

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"stiffness": self.stiffness, "penalty": self.penalty}

    @property
    def moves(self) -> Moves:
        return Moves(super().moves.window, True, self.stiffness, self.penalty)


def _normalized(series: Matrix, channels: tuple[int, ...]) -> Matrix:
    if not (channels and len(series)):
        return series
    series = series.copy()
    series[:, channels] = z_normalized(series[:, channels])
    return series


def _as_steps(series: Any) -> Matrix:
    values = np.asarray(() if series is None else series, np.float64)
    return values[:, None] if values.ndim == 1 else values


def _interpolated(values: Matrix, row: int) -> Matrix:
    for step, _ in np.argwhere(np.isinf(values))[:1]:
        raise ValueError(
            f"Row {row}, step {step}: the value is infinite (inf). Fix it, or make it missing."
        )
    known = ~np.isnan(values)
    used = np.flatnonzero(known.any(axis=1))
    if not len(used):
        return values[:0]
    for channel in np.flatnonzero(~known.any(axis=0))[:1]:
        raise ValueError(f"Row {row} has no values in channel {channel}. Leave one of them out.")
    steps = np.arange(used[0], used[-1] + 1)
    channels = zip(known.T, values.T, strict=True)
    return np.column_stack([np.interp(steps, at.nonzero()[0], of[at]) for at, of in channels])


def dtw(request: Request) -> DtwMetric:
    request.allow("window", "normalize")
    return _fitted(request, needs_unit_variance=False)


def twe(request: Request) -> TweMetric:
    request.allow("window", "normalize", *TWE_DEFAULTS)
    costs = {key: request.params.get(key, usual) for key, usual in TWE_DEFAULTS.items()}
    for key, cost in costs.items():
        if isinstance(cost, bool) or not isinstance(cost, Real) or not 0 <= float(cost) < np.inf:
            raise request.refusal(key, "a number that is not negative")
    base = _fitted(request, needs_unit_variance=True)
    stiffness, penalty = map(float, costs.values())
    return TweMetric(**vars(base), stiffness=stiffness, penalty=penalty)


def _fitted(request: Request, *, needs_unit_variance: bool) -> DtwMetric:
    normalize = request.choice("normalize", "auto", "series", "channel", "none")
    cells = None if request.schema.kind == "series" else _steps_in_columns(request)
    sample = _sample(request, cells)
    channels = sample[0].shape[1]
    normalized = tuple(
        at
        for at in range(channels)
        if normalize == "series"
        or (normalize == "auto" and not levels_matter([series[:, at] for series in sample]))
    )
    values = np.concatenate([_normalized(series, normalized) for series in sample])
    steps = plain_euclidean(values)
    if normalize == "channel" or (normalize == "auto" and (channels > 1 or needs_unit_variance)):
        sizes = np.maximum(abs(values).max(axis=0), 1e-300)  # so that no square overflows
        centres, spreads = (values / sizes).mean(axis=0), (values / sizes).std(axis=0)
        scaled = replace(steps, centres=centres * sizes, factors=inverse(spreads * sizes))
        steps = replace(scaled, score_unit=1.0, treatment={"scaling": "standard"})
    length = len(values) // len(sample)
    return DtwMetric(request.name, cells, steps, _window(request), length, normalized)


def _steps_in_columns(request: Request) -> Cells:
    if dates := [of.name for of in request.schema.columns if of.type in ("date", "time")]:
        raise InputError(
            f'Metric "{request.name}" takes each row as one series, but column {dates[0]!r} holds '
            "dates or times. If each row is one reading, name the column of ids with ",
            Option("series", of_read=True),
            ". If each row is a series, leave the column out with ",
            Option("ignore", dates, of_read=True),
            ".",
        )
    return Cells.of(request.schema)


def _sample(request: Request, cells: Cells | None) -> list[Matrix]:
    """Complete series with the same channels. ``encode`` refuses the others, and says which."""
    rows = request.survey.sample(SERIES_TO_JUDGE)
    listed = [_as_steps(series) for series in (cells.read(rows) if cells else rows)]
    listed = [series for series in listed if series.ndim == 2 and series.size]
    usable = [one for one in listed if not (np.isinf(one).any() or np.isnan(one).all(0).any())]
    channels = listed[0].shape[1] if listed else 1
    listed = [_interpolated(series, 0) for series in usable] or [np.zeros((1, channels))]
    return [series for series in listed if series.shape[1] == listed[0].shape[1]]


def _window(request: Request) -> int | float | None:
    window = request.params.get("window", DEFAULT_WINDOW)
    if window is None:
        return None
    if isinstance(window, Real) and not isinstance(window, bool):
        size = float(window)
        if 0 <= size <= 1 and not isinstance(window, Integral):
            return size if size < 1 else None
        if size >= 0 and size.is_integer():
            return int(size)
    raise request.refusal("window", "a whole number of steps, or a share of the length up to 1.0")
