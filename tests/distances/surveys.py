"""A survey of rows in memory, so that these tests need no reader."""

import pickle
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from medoidal._base.types import Column, Schema, count, take
from medoidal.distances import fit_metric


@dataclass
class Rows:
    objects: object
    schema: Schema
    batch: int = 1000

    def sample(self, size):
        total = count(self.objects)
        return take(self.objects, np.linspace(0, total - 1, min(size, total)).astype(int))

    def scan(self, measure, sample_size=0):
        measure, total = pickle.loads(pickle.dumps(measure)), count(self.objects)
        for first in range(0, total, self.batch):
            yield measure(take(self.objects, np.arange(first, min(first + self.batch, total))))


def boxed(items):
    array = np.empty(len(items), object)
    for position, item in enumerate(items):
        array[position] = item
    return array


def survey(objects, orders=None, names=(), container="array", batch=1000):
    if isinstance(objects, pa.Table):
        types = {pa.string(): "category", pa.bool_(): "boolean", pa.timestamp("us"): "date"}
        columns = tuple(
            Column(field.name, "ordered", orders[field.name])
            if field.name in (orders or {})
            else Column(field.name, types.get(field.type, "number"))
            for field in objects.schema
        )
        schema = Schema("table", len(columns), columns, "arrow")
    elif objects.ndim == 2:
        kind = "sparse" if sparse.issparse(objects) else "numbers"
        schema = Schema(kind, objects.shape[1], tuple(map(Column, names)), container)
    else:
        schema = Schema({str: "text", np.ndarray: "series"}.get(type(objects[0]), "objects"))
    return Rows(objects, schema, batch)


def fitted(metric, objects, scale="auto", **params):
    return fit_metric(metric, survey(objects), params=params, scale=scale)


def matrix(metric, objects, scale="auto", **params):
    """All distances among some rows, in the user's units."""
    metric = fitted(metric, objects, scale, **params)
    return metric.within(metric.encode(objects)).astype(float) * metric.unit
