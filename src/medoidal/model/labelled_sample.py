"""Labelled rows that speak for a fitted model: a uniform sample, and more of small clusters."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from medoidal._base.parallel import Workers
from medoidal._base.types import Block, Indices, Vector, members_of
from medoidal.distances import Metric
from medoidal.model.solution import Solution
from medoidal.streaming.sample import thin
from medoidal.streaming.sketch import Sketch

FEWEST = 12  # rows of a cluster, where the model knows that many
COSTLY_SEARCH = 4  # times the sample's size is labelled to find them, under a costly distance


class LabelledSample(NamedTuple):
    """Its points are in the solution's metric, and its weights are numbers of rows."""

    rows: Block
    labels: Indices
    distances: Vector  # from each row to its cluster, as the rule measures it
    described: Indices | None = None  # the clusters to find traits of, where that is not all

    def take(self, positions: Indices) -> "LabelledSample":
        columns = self.labels[positions], self.distances[positions]
        return LabelledSample(self.rows.take(positions), *columns, self.described)

    def members(self, k: int) -> list[Indices]:
        """The positions of each cluster's rows."""
        return members_of(self.labels, k)

    def thinned(self, k: int, size: int) -> "LabelledSample":
        """About ``size`` of the rows, in which small clusters lose none."""
        share, weights = size / len(self.labels), self.rows.weights.copy()
        if share >= 1:
            return self
        kept = []
        for own in filter(len, self.members(k)):
            kept.append(own[: max(round(share * len(own)), min(FEWEST, size // k), 1)])
            weights[kept[-1]] *= weights[own].sum() / weights[kept[-1]].sum()
        reweighed = self._replace(rows=replace(self.rows, weights=weights))
        return reweighed.take(np.sort(np.concatenate(kept)))


def labelled_sample(
    solution: Solution, sketch: Sketch, size: int, workers: Workers, fewest: int = FEWEST
) -> LabelledSample:
    """About ``size`` real rows in random order, with some of every cluster that is known at all."""
    sample = sketch.job(solution.k, workers).sample
    drawn = thin(sample, size, sketch.seed + 6)
    labelled = _labelled(solution, drawn, sketch.metric)
    short = np.bincount(labelled.labels, minlength=solution.k) < fewest
    if short.any() and not (drawn is sample and sketch.stream.sampler.keeps_all):
        wider = (
            thin(sample, COSTLY_SEARCH * size, sketch.seed + 6) if sketch.metric.costly else sample
        )
        sources = [
            _labelled(solution, wider, sketch.metric),
            *_beyond_sample(solution, sketch, workers),
        ]
        kept = labelled.take(np.flatnonzero(~short[labelled.labels]))
        labelled = _joined(
            [kept, *(_all_known(sources, at, fewest) for at in np.flatnonzero(short).tolist())]
        )
    rows = labelled.rows.weights * (sketch.stream.sampler.rows / sketch.stream.sampler.weight)
    labelled = labelled._replace(rows=replace(labelled.rows, weights=rows))
    return labelled.take(np.random.default_rng(sketch.seed).permutation(len(rows)))


def known_rows(solution: Solution, sketch: Sketch, size: int, workers: Workers) -> Block:
    """About ``size`` sampled rows, and the summary's, which include the farthest of all."""
    sample = sketch.job(solution.k, workers).sample
    drawn = thin(sample, size, sketch.seed + 6)
    blocks = [replace(drawn, points=solution.points_of(drawn, sketch.metric))]
    if not (drawn is sample and sketch.stream.sampler.keeps_all):
        blocks += [labelled.rows for labelled in _beyond_sample(solution, sketch, workers)]
    return Block.join(blocks).distinct()


def _labelled(solution: Solution, block: Block, encoded_by: Metric) -> LabelledSample:
    block = replace(block, points=solution.points_of(block, encoded_by))
    return LabelledSample(block, *solution.rule.assign(solution.metric, block.points))


def _beyond_sample(solution: Solution, sketch: Sketch, workers: Workers) -> list[LabelledSample]:
    """The other real rows that a model holds. A small far cluster may have no others."""
    stream = sketch.stream
    lightest = np.full(len(solution.owners), stream.sampler.mean_weight)
    medoids = replace(solution.prototypes, weights=lightest * solution.prototypes.weights)
    blocks = [(block, solution.metric) for block in (medoids, *solution.grown)]
    if stream.strategy is not None and not stream.sampler.keeps_all:
        blocks.append((stream.summary(sketch.metric, workers), sketch.metric))
    real = [(block.take(np.flatnonzero(block.row_ids >= 0)), metric) for block, metric in blocks]
    return [_labelled(solution, block, metric) for block, metric in real if len(block)]


def _all_known(sources: list[LabelledSample], cluster: int, fewest: int) -> LabelledSample:
    """Rows of one cluster, from the first source on, that share its mass evenly."""
    parts = [source.take(np.flatnonzero(source.labels == cluster)) for source in sources]
    # The sample knows a cluster best, unless it has hardly met it.
    parts = parts[:1] if len(parts[0].labels) >= FEWEST else parts
    known, mass = _joined(parts), max(part.rows.weights.sum() for part in parts)
    firsts = np.sort(np.unique(known.rows.row_ids, return_index=True)[1])
    known = known.take(firsts[:: max(1, len(firsts) // fewest)])
    weights = np.full(len(known.labels), mass / max(1, len(known.labels)))
    return known._replace(rows=replace(known.rows, weights=weights))


def _joined(parts: list[LabelledSample]) -> LabelledSample:
    blocks, labels, distances, _ = zip(*parts, strict=True)
    return LabelledSample(Block.join(blocks), np.concatenate(labels), np.concatenate(distances))
