"""The default summary: pairs of medoids, each with the mass that it stands for."""

from dataclasses import dataclass, replace

import numpy as np

from medoidal._base.invariants import require
from medoidal._base.limits import MAX_MATRIX_ROWS
from medoidal._base.parallel import Workers
from medoidal._base.types import Block, Indices, Vector
from medoidal._kernels.pairwise import LANES
from medoidal.distances import Metric
from medoidal.solvers.chunk_medoids import MEDOIDS_PER_CLUSTER, represent

REDUCTION = 8  # the most rows that a medoid replaces in one step
CHUNK_SIZES = (16, 4_096)
MERGE_CHUNK = 256
TASK_PAIRS = 1 << 19  # distances held at a time, so that they stay in the cache


@dataclass(frozen=True)
class SummariseChunks:
    """Keep about one row in ``REDUCTION``. This costs ``chunk_size / 2`` distances a row."""

    chunk_size: int
    seed: int
    linked: bool = False  # whether the two medoids of a cluster are marked as a must-link pair

    def check(self) -> None:
        sizes = range(LANES, MAX_MATRIX_ROWS + 1, LANES)
        require(self.chunk_size in sizes, "its chunks are of no valid size")

    def __call__(self, metric: Metric, block: Block, workers: Workers) -> Block:
        clusters = self.chunk_size // (REDUCTION * MEDOIDS_PER_CLUSTER)
        return _reduce(metric, block, self.chunk_size, clusters, self, workers)


@dataclass(frozen=True)
class SummariseTo:
    """Reduce a block, as often as it takes, to at most ``size`` rows."""

    size: int
    seed: int
    linked: bool = False  # whether the two medoids of a cluster are marked as a must-link pair

    def __call__(self, metric: Metric, block: Block, workers: Workers) -> Block:
        while len(block) > max(self.size, MERGE_CHUNK // REDUCTION):
            kept = max(self.size // -(-len(block) // MERGE_CHUNK), MERGE_CHUNK // REDUCTION)
            clusters = min(kept, MERGE_CHUNK - 1) // MEDOIDS_PER_CLUSTER
            block = _reduce(metric, block, MERGE_CHUNK, clusters, self, workers)
        return block


def _reduce(
    metric: Metric,
    block: Block,
    size: int,
    clusters: int,
    how: SummariseChunks | SummariseTo,
    workers: Workers,
) -> Block:
    chunks = -(-len(block) // size)
    rng = np.random.default_rng([how.seed, abs(block.row_ids[0]), len(block)])
    uniforms = rng.random((chunks, clusters))
    group = max(1, TASK_PAIRS // size**2)

    def reduce_group(first: int) -> tuple[Indices, Vector]:
        rows = slice(first * size, (first + group) * size)
        distances = metric.within_chunks(block.points[rows], size)
        medoids, masses = represent(distances, block.weights[rows], uniforms[first : first + group])
        return medoids + rows.start, masses

    groups = workers.each(reduce_group, range(0, chunks, group))
    medoids, masses = (np.concatenate(parts) for parts in zip(*groups, strict=True))
    kept = masses > 0
    reduced = replace(block.take(medoids[kept]), weights=masses[kept], must_links=None)
    if not how.linked:
        return reduced
    # A pair is named after its leader's row, so that names never clash between blocks.
    links = np.where(kept.all(axis=2), block.row_ids[medoids[:, :, 0]], -1)
    links = np.broadcast_to(links[:, :, None], kept.shape)
    return replace(reduced, must_links=links[kept])


def must_link_pairs(block: Block) -> Indices:
    """The positions, shape (pairs, 2), of rows that belong together."""
    links = np.arange(0) if block.must_links is None else block.must_links
    order = np.argsort(links, kind="stable")
    paired = (links[order[:-1]] == links[order[1:]]) & (links[order[1:]] >= 0)
    return np.column_stack([order[:-1][paired], order[1:][paired]])
