"""Distances, one file a family, and the table of their names."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np

from medoidal._types import Survey, Vector
from medoidal.distances.base import Metric
from medoidal.distances.columns import ColumnMetric

__all__ = ["ColumnMetric", "Metric", "fit_metric"]


def fit_metric(
    metric: str | Callable[[Any, Any], float],
    survey: Survey,
    *,
    params: Mapping[str, Any] | None = None,
    scale: bool | Literal["auto"] = "auto",
    feature_weights: Vector | None = None,
) -> Metric:
    """Choose a distance and fix its scales and categories from the surveyed source."""
    width = survey.schema.width
    squared = metric != "manhattan"
    caps, gaps = np.full(width, np.inf, np.float32), np.zeros(width, np.float32)
    return ColumnMetric("euclidean" if squared else "manhattan", squared, squared, caps, gaps)
