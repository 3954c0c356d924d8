"""Columns that were empty at the first fit, and that an update is the first to fill."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from medoidal._base.parallel import Workers
from medoidal._base.types import Block, Schema, count, join
from medoidal.data import Source, as_source, as_table
from medoidal.data.infer.matching import UNFILLED
from medoidal.data.infer.roles import NO_VALUES
from medoidal.distances import Metric
from medoidal.methods.base import Method
from medoidal.model.fitted import Model, Unsolved
from medoidal.model.rules.power import PowerRule
from medoidal.model.solution import Solution
from medoidal.streaming.held import HeldSource
from medoidal.streaming.sample import thin
from medoidal.streaming.survey import SourceSurvey

ROWS = 8_192  # of the old rows, and of the new ones, on which the metric is fixed again


def _unfilled(known: Model | Unsolved) -> list[str]:
    # A radius means what it did only under the same distance.
    if not known.metric.by_columns or (isinstance(known, Model) and known.by_radius):
        return []
    left_out = [name for name, why in known.schema.left_out.items() if why == NO_VALUES]
    return [*left_out, *known.metric.settings().get("empty", ())]


def schema_to_absorb(known: Model | Unsolved) -> Schema:
    """The model's schema, but that its empty columns are read as whatever they now hold."""
    schema, names = known.schema, _unfilled(known)
    return replace(schema, reading=schema.reading | {UNFILLED: names}) if names else schema


def with_filled_columns(
    method: Method, known: Model | Unsolved, source: Source, workers: Workers
) -> Model | Unsolved:
    """What is known, under a metric that has the columns which this source fills, if any."""
    sketch, unfilled, new = known.sketch, _unfilled(known), source.schema
    if not (sketch and unfilled):
        return known
    arrivals = SourceSurvey(source, workers).sample(ROWS)
    table = as_table(arrivals, new)
    filled = [
        of for of in table.column_names if of in unfilled and table[of].null_count < len(table)
    ]
    if not filled and new.columns == sketch.schema.columns:
        return known
    left_out = {
        name: why for name, why in sketch.schema.left_out.items() if name not in table.column_names
    }
    schema = replace(
        sketch.schema, kind=new.kind, width=new.width, columns=new.columns, left_out=left_out
    )

    def widened(block: Block, metric: Metric | None) -> Block:
        old, blank = as_table(block.objects, known.schema), pa.nulls(len(block))
        rows = pa.table({of: blank if of in unfilled else old[of] for of in table.column_names})
        objects = as_source(rows, like=schema).take(np.arange(len(block))).objects
        return replace(block, objects=objects, points=metric.encode(objects) if metric else objects)

    kept = Block.join(sketch.held) if sketch.held else sketch.stream.sample()
    earlier = [widened(thin(kept, ROWS, sketch.seed), None).objects] if kept else []
    objects = join([*earlier, arrivals])
    both = Block(objects, objects, np.ones(count(objects)), np.arange(count(objects)))
    metric = method.fit_metric(SourceSurvey(HeldSource(schema, both), workers))

    def again(blocks: tuple[Block, ...]) -> tuple[Block, ...]:
        return tuple(widened(block, metric) for block in blocks)

    def stand_in(solution: Solution) -> Solution:
        """Enough of a solution to carry its numbers, names and grown clusters over to the next."""
        prototypes, owners = widened(solution.prototypes, metric), solution.owners
        rule = PowerRule(prototypes.points, owners, 2.0, np.zeros(len(owners), np.float32))
        solution = replace(solution, grown=again(solution.grown), outliers=None)
        return replace(solution, metric=metric, rule=rule, prototypes=prototypes)

    stream = sketch.stream.with_each(lambda block: widened(block, metric))
    held = tuple(widened(block, None) for block in sketch.held)
    sketch = replace(sketch, schema=schema, metric=metric, stream=stream, held=held)
    if isinstance(known, Model):
        return Unsolved(sketch, stand_in(known.solution), known.n_rows)
    previous = known.previous and stand_in(known.previous)
    return Unsolved(sketch, previous, known.previous_rows, again(known.new_groups))
