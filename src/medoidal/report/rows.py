"""Rows as a page can show them: cells, text, curves or small images, each of a bounded size."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.image import imsave

from medoidal._base.text import cell as cell_text
from medoidal._base.text import clipped
from medoidal._base.types import Matrix, Schema
from medoidal.data import arrow
from medoidal.distances import Metric

MOST_COLUMNS = 16
MOST_NAMED_NUMBERS = 40  # a row of more columns, all numbers, reads better as a curve
CELL_LENGTH, TEXT_LENGTH, TEXT_LINES = 60, 300, 6
CURVE_WIDTH, CURVE_HEIGHT, CURVE_STEPS, CHANNELS = 240, 56, 120, 3
IMAGE_SIDES = range(8, 65)
SMOOTH = 0.75  # in an image, a pixel is this much nearer to the one below than to any other


@dataclass(frozen=True)
class Shown:
    """One row. At most one of its forms is set."""

    name: str  # its id, or else its number
    cells: Sequence[str] = ()
    text: str | None = None
    curves: Sequence[str] = ()  # the points of a line for each channel
    image: str | None = None


@dataclass(frozen=True)
class Style:
    """How the rows of one model are shown."""

    form: str
    low: float = 0.0
    high: float = 1.0
    steps: int = 1
    warping: Metric | None = None  # whose series are drawn as it compares them

    @classmethod
    def of(cls, schema: Schema, metric: Metric, exemplars: list[dict[str, Any]]) -> "Style":
        """Curves and images share the scale of the exemplars, so that clusters can be compared."""
        has_text = any("text" in exemplar for exemplar in exemplars)
        if has_text or not metric.has_objects or schema.kind in ("text", "objects", "sparse"):
            return cls("text")
        most = MOST_NAMED_NUMBERS if schema.columns else MOST_COLUMNS
        warped = metric.warps or schema.kind == "series"
        if schema.kind == "table" or (schema.width <= most and not warped):
            return cls("cells")
        warping = metric if metric.warps else None
        rows = [_numbers(exemplar["values"], warping) for exemplar in exemplars]
        values = np.concatenate([row.ravel() for row in rows])
        known = values[np.isfinite(values)]
        low, high = (known.min(), known.max()) if len(known) else (0, 1)
        pictures = not warped and _are_images(np.hstack(rows).T)
        return cls("image" if pictures else "curves", low, high, max(map(len, rows)), warping)

    def columns(self, schema: Schema, first: Sequence[str] = ()) -> list[int]:
        """The columns to show. If not all fit, those named ``first`` are among them."""
        if self.form != "cells":
            return []
        names = [schema.column_title(at) for at in range(schema.width)]
        return sorted(
            sorted(range(len(names)), key=lambda at: names[at] not in first)[:MOST_COLUMNS]
        )

    def show(self, record: dict[str, Any], columns: list[int]) -> Shown:
        values = record["values"]
        name = cell(record["row"] if record["id"] is None else record["id"])
        if self.form == "cells":
            listed = list(values.values()) if isinstance(values, dict) else values
            return Shown(name, cells=[cell(listed[at]) for at in columns])
        if self.form == "text":
            return Shown(name, text=_excerpt(record.get("text", values)))
        if self.form == "curves":
            return Shown(name, curves=self._curves(_numbers(values, self.warping)))
        side, stream = math.isqrt(len(values)), io.BytesIO()
        pixels = _numbers(values).reshape(side, side)
        imsave(stream, pixels, self.low, self.high, "gray_r", "png")
        return Shown(name, image=data_uri("image/png", stream.getvalue()))

    def _curves(self, series: Matrix) -> list[str]:
        lines = []
        low, high = min(self.low, np.nanmin(series)), max(self.high, np.nanmax(series))
        for values in series.T[:CHANNELS]:
            steps = np.flatnonzero(np.isfinite(values))
            if len(steps) > CURVE_STEPS:  # the extremes of each stretch, so that no peak is lost
                parts = np.array_split(steps, CURVE_STEPS // 2)
                steps = np.unique([at[[values[at].argmin(), values[at].argmax()]] for at in parts])
            xs = steps * CURVE_WIDTH / max(self.steps - 1, len(series) - 1, 1)
            ys = 2 + (high / 2 - values[steps] / 2) / (high / 2 - low / 2 or 1) * (CURVE_HEIGHT - 4)
            lines.append(" ".join(f"{x:.0f},{y:.1f}" for x, y in zip(xs, ys, strict=True)))
        return lines


def _numbers(values: Any, warping: Metric | None = None) -> Matrix:
    """Steps by channels."""
    listed = list(values.values()) if isinstance(values, dict) else values
    steps = np.array(listed, np.float64).reshape(len(listed), -1)
    return warping.encode(arrow.object_array([steps]))[0] if warping else steps


def _are_images(rows: Matrix) -> bool:
    side = math.isqrt(rows.shape[1])
    if side not in IMAGE_SIDES or side * side != rows.shape[1] or not np.isfinite(rows).all():
        return False
    # In a smooth series, half a line on is nearer than a whole one. In an image it is farther.
    below, aside = (abs(rows[:, step:] - rows[:, :-step]).mean() for step in (side, side // 2))
    return bool(below < SMOOTH * aside)


def cell(value: Any) -> str:
    return cell_text(value, CELL_LENGTH)


def _excerpt(value: Any) -> str | None:
    if isinstance(value, dict):  # a sparse row, whose largest entries say most
        entries = sorted(value.items(), key=lambda entry: -abs(entry[1]))
        listed = ", ".join(f"{at}: {cell(entry)}" for at, entry in islice(entries, MOST_COLUMNS))
        return listed + f", ... ({len(entries)} in all)" * (len(entries) > MOST_COLUMNS)
    if not isinstance(value, str):
        return None
    lines = value[:TEXT_LENGTH].expandtabs(4).splitlines()
    cut = len(value) > TEXT_LENGTH or len(lines) > TEXT_LINES
    return "\n".join(clipped(line, TEXT_LENGTH) for line in lines[:TEXT_LINES]) + " ..." * cut


def data_uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
