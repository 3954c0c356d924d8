"""The rows that k and shape are chosen on, in the form in which their neighbours are searched."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from medoidal._base.parallel import SERIAL, Workers
from medoidal._base.types import Block, Matrix, Points, Vector
from medoidal.distances import Metric
from medoidal.distances.matrices import matrix_within, workers_for
from medoidal.distances.precomputed import Precomputed
from medoidal.model.projection import Projection, SphericalProjection, find_projection
from medoidal.selection import constants
from medoidal.selection.diffusion import Diffusion
from medoidal.selection.dithering import dither
from medoidal.selection.hierarchy import SEED, Hierarchy, build_hierarchy
from medoidal.streaming.budget import Budget
from medoidal.streaming.job import Job
from medoidal.streaming.sample import thin

FAR_ROWS = 128  # the most that are added from the summary


@dataclass(frozen=True)
class GraphSample:
    rows: Block  # in random order
    metric: Metric  # the rows' own, their projection, or a matrix of their costly distances
    points: Points  # under that metric, and perhaps dithered
    workers: Workers
    whole: bool = True  # whether the job has no more rows to offer
    steps: Vector | float = 0.0  # by which the columns of numbers were dithered

    @property
    def projection(self) -> Projection | None:
        return self.metric if isinstance(self.metric, Projection) else None

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return build_hierarchy(self.metric, self.points, self.rows.weights, self.workers)

    @cached_property
    def diffusion(self) -> Diffusion | None:
        """For embeddings that show clusters."""
        suited = isinstance(self.metric, SphericalProjection) and self.hierarchy.has_clusters
        return Diffusion(self.hierarchy, self.workers) if suited else None


def graph_sample(job: Job, *, coarse: bool = False) -> GraphSample:
    """The job's sample, or a ``coarse`` part of it, with any far group that those would miss."""
    metric, sample, rng = job.metric, job.sample, np.random.default_rng(SEED)
    budget, most = Budget.of(metric, 1), len(sample)
    fewest = constants.ROWS if metric.dense else constants.ROWS // 2  # as other distances cost more
    size = max(fewest, constants.NEIGHBOURS * job.k) if coarse else most
    if metric.costly:  # a small sample's matrix is needed anyway
        most = most if most <= budget.exact else budget.coreset
        size = most // 2 if coarse and most < len(sample) else most
    rows = job.with_far_rows(thin(sample, size, job.seed + 3), most=FAR_ROWS)
    # What a row mostly lacks is filled in alike for all, which would make a cluster of such rows.
    known = metric.known_shares(rows.points)
    if known is not None and len(rows) > constants.NEIGHBOURS:
        rows = rows.take(np.flatnonzero(2 * known >= np.median(known)))
    order, whole = rng.permutation(len(rows)), size >= most
    if metric.costly:
        matrix = job.matrix if rows is sample else matrix_within(metric, rows.points, job.workers)
        return GraphSample(
            rows.take(order), Precomputed("", matrix), order[:, None], job.workers, whole
        )
    return sample_of_rows(metric, rows.take(order), job.workers, whole)


def sample_of_rows(
    metric: Metric, rows: Block, workers: Workers, whole: bool = True
) -> GraphSample:
    """From rows in random order."""
    rng, workers = np.random.default_rng(SEED + 1), workers_for(metric, len(rows) ** 2, workers)
    if projection := find_projection(metric, rows.points, rng):
        sample = GraphSample(rows, projection, projection.encode(rows.points), workers, whole)
        if sample.diffusion and len(sample.hierarchy.clusters) <= constants.MOST_PARTS:
            # Directions from the middle of one long cloud gather at its ends, as if in clusters.
            flat = Projection(projection.name, projection.landmarks, projection.radius)
            plain = replace(sample, metric=flat, points=flat.encode(rows.points))
            return sample if plain.hierarchy.has_clusters else plain
        return sample
    points, steps = dither(metric, rows.points, rng) if metric.dense else (rows.points, 0.0)
    return GraphSample(rows, metric, points, workers, whole, steps)


def sample_of_matrix(matrix: Matrix, weights: Vector) -> GraphSample:
    """From the distances among rows in random order."""
    numbers = np.arange(len(matrix))
    rows = Block(numbers[:, None], numbers[:, None], weights, numbers)
    return GraphSample(rows, Precomputed("", matrix), rows.points, SERIAL)
