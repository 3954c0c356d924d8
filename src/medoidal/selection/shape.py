"""Choosing the shape: the simplest whose clusters have nearly as much evidence as any."""

from collections.abc import Callable
from functools import partial

import numpy as np

from medoidal._base.types import Block, Indices, Mask, take
from medoidal.distances.columns import as_columns
from medoidal.distances.matrices import strips
from medoidal.model.solution import Solution
from medoidal.selection import constants
from medoidal.selection.dependence import explains_less
from medoidal.selection.graph_sample import GraphSample, graph_sample
from medoidal.selection.hierarchy import TASK_ROWS
from medoidal.selection.layers import follows_layers
from medoidal.selection.levels import ROUNDING
from medoidal.selection.long_clouds import shows_clusters
from medoidal.selection.mixtures import likeliest_mixture, models_a_tail, whitened_evidence
from medoidal.selection.round_clusters import many_clusters
from medoidal.selection.shaped import (
    DIFFUSION,
    SETTLED_COMPACT,
    Regions,
    connected_solution,
    elliptical_solution,
    find_regions,
)
from medoidal.solvers.balanced_cut import move_vertices
from medoidal.solvers.gaussian_mixture import FittedMixture
from medoidal.streaming.budget import is_wide
from medoidal.streaming.job import Job

SHAPES = ("auto", "compact", "connected")

ASKED = "It was asked for."
TOO_FEW = "There are too few different rows to show a shape."
NO_BETTER = "No other shape keeps neighbouring rows together much better."
CATEGORIES = "Categories leave gaps between rows whatever the clusters' shape."
UNEQUAL = "The clusters are far from round, or from one size."
BETTER = (
    "It follows the rows' neighbours: its evidence is {:.1f}, against {:.1f} for a simpler one."
)


def solve_shape(
    job: Job,
    solve_compact: Callable[[], Solution],
    shape: str,
    softness: float,
    sample: GraphSample | None = None,
) -> Solution:
    """The solution of this shape, which says what that is and why."""
    if shape == "connected":
        return _connected(job, solve_compact(), sample or graph_sample(job), softness)
    if excuse := ASKED if shape == "compact" else _why_no_shape(job):
        return solve_compact().reporting(shape="compact", shape_reason=excuse)
    compact, sample = (solve_compact(), sample) if sample else _first_look(job, solve_compact)
    reason = CATEGORIES if _would_follow_categories(job, sample) else NO_BETTER
    other = _better_shape(job, compact, sample, softness)
    return other or compact.reporting(shape="compact", shape_reason=reason)


def solve_shape_from(
    job: Job, start: Callable[[Block], Indices], shape: str | None, softness: float, reason: str
) -> Solution | None:
    """Connected or elliptical clusters, improved from the labels that ``start`` gives to rows."""
    if shape not in ("connected", "elliptical"):
        return None
    sample = graph_sample(job)
    labels = start(sample.rows.take(sample.hierarchy.positions)).astype(np.int64)
    # A cluster whose rows have all left starts from one of the most isolated.
    vacant = np.setdiff1d(np.arange(job.k), labels)[: len(labels)]
    labels[np.argsort(-sample.hierarchy.radii, kind="stable")[: len(vacant)]] = vacant
    if not np.array_equal(np.unique(labels), np.arange(job.k)):
        return None
    if shape == "connected":
        regions = Regions(move_vertices(sample.hierarchy.graph, labels, 0.0), np.nan)
        return connected_solution(job, sample, regions, softness, reason)
    fitted = _mixture(sample, job.k, labels)
    return elliptical_solution(job, sample, fitted, softness, reason) if fitted else None


def _connected(job: Job, compact: Solution, sample: GraphSample, softness: float) -> Solution:
    other, hierarchy = None, sample.hierarchy
    if len(hierarchy) >= job.k:
        labels = _labels(job, compact, sample).astype(np.int64)
        regions = find_regions(sample, job.k, unequal=_sets_apart(labels, hierarchy.remote))
        # Among blobs a cut gains a little by dodging between rows, and its borders are rougher.
        smooth = hierarchy.settled(labels)
        evidence, least = hierarchy.score(smooth.labels), constants.LEAST_EVIDENCE
        if evidence > max(regions.evidence - least, 0) and len(np.unique(smooth.labels)) == job.k:
            regions = Regions(smooth, evidence, SETTLED_COMPACT)
        other = connected_solution(job, sample, regions, softness, ASKED)
    return other or compact.reporting(shape="compact", shape_reason=TOO_FEW)


def _why_no_shape(job: Job) -> str:
    if job.k == 1:
        return "There is only one cluster."
    # Dithering would hide how few different rows there are.
    sample, is_narrow = job.sample.points, job.metric.dense and not is_wide(job.metric)
    distinct = np.unique(job.metric.fingerprints(sample)) if is_narrow else job.sample
    if len(distinct) < constants.NARROW_NEIGHBOURS * job.k:
        return TOO_FEW
    if job.metric.dense and job.sample.points.shape[1] == 1:
        return "A single column has no other shape."
    if job.metric.has_categories and np.count_nonzero(~as_columns(job.metric).categorical) < 2:
        return CATEGORIES
    if job.metric.name == "lsa":
        return "Texts on one topic gather around its words, and shared words chain topics together."
    return ""


def _first_look(job: Job, solve_compact: Callable[[], Solution]) -> tuple[Solution, GraphSample]:
    """The compact clusters, and a coarse sample with its tree.

    On small inputs neither keeps two cores busy. A larger graph would add to the peak of memory.
    """
    if not job.metric.dense or is_wide(job.metric) or job.k > many_clusters():
        return solve_compact(), graph_sample(job, coarse=True)
    sample = graph_sample(job, coarse=True)
    return sample.workers.both(solve_compact, lambda: sample.hierarchy)[0], sample


def _better_shape(
    job: Job, compact: Solution, sample: GraphSample, softness: float
) -> Solution | None:
    hierarchy = sample.hierarchy
    if len(hierarchy) < constants.NARROW_NEIGHBOURS * job.k:
        return None
    if _would_follow_categories(job, sample):
        return None
    labels = _labels(job, compact, sample)
    if _are_alike(labels, hierarchy.level(job.k), job.k):
        return None
    far_group = _sets_apart(labels, hierarchy.remote)  # which another shape must keep
    regions, score = sample.workers.both(
        partial(find_regions, sample, job.k, unequal=far_group), partial(hierarchy.score, labels)
    )
    cut, cut_score, _ = regions
    if job.metric.has_categories:  # dithering strands some rows, which a cut would only tidy
        score = max(score, hierarchy.score(move_vertices(hierarchy.graph, labels, 0.0).labels))
    # The tree's own clusters were not searched for, and so gain less by chance.
    margin = constants.MARGIN / (constants.DECISIVE if hierarchy.is_natural(job.k) else 1)
    # Short curves never have much evidence. In thicker data, so little may come from codes alone.
    least = constants.LEAST_EVIDENCE * (1 if hierarchy.is_thin else constants.DECISIVE)
    if job.metric.warps:  # nothing makes clusters round under warping
        margin, least = 0.0, -np.inf
    elif sample.diffusion and regions.algorithm == DIFFUSION:
        margin, least = constants.LEAST_EVIDENCE, 0.0  # as it never sought evidence
    promising = not sample.whole and cut_score >= score + margin / constants.DECISIVE
    if promising and not follows_layers(sample, cut.labels):
        return _better_shape(job, compact, graph_sample(job), softness)
    if _are_alike(labels, cut.labels, job.k):
        return None

    simpler = None
    if fitted := _mixture(sample, job.k, labels, cut.labels):
        points = sample.rows.points[hierarchy.positions]
        own = fitted.mixture.posteriors(points)[0].argmax(axis=1)
        whitened = partial(whitened_evidence, sample, fitted.mixture)
        own_score = max(sample.workers.both(partial(hierarchy.score, own), whitened))
        some = hierarchy.shuffled[: constants.ROWS]
        as_good = own_score > max(score, constants.LEAST_EVIDENCE) or (
            own_score > score - constants.MARGIN
            and not explains_less(points[some], own[some], labels[some])
            and not models_a_tail(sample, fitted, own, labels)
        )
        if as_good and _sets_apart(own, hierarchy.remote) >= far_group:
            simpler = elliptical_solution(job, sample, fitted, softness, UNEQUAL)
            score = max(score, own_score) if simpler else score
    better = cut_score >= max(score + margin, least) - ROUNDING and shows_clusters(sample)
    keeps_far_group = _sets_apart(cut.labels, hierarchy.remote) >= far_group
    if not (better and keeps_far_group) or follows_layers(sample, cut.labels):
        return simpler
    reason = BETTER.format(cut_score, score)
    return connected_solution(job, sample, regions, softness, reason) or simpler


def _would_follow_categories(job: Job, sample: GraphSample) -> bool:
    """Any cut but the tree's own would follow the order that they were dithered in."""
    return job.metric.has_categories and not sample.hierarchy.is_natural(job.k)


def _labels(job: Job, compact: Solution, sample: GraphSample) -> Indices:
    """The compact cluster of each vertex."""
    points, positions = sample.rows.points, sample.hierarchy.positions
    parts = (take(points, positions[strip]) for strip in strips(len(positions), TASK_ROWS))
    return np.concatenate(list(job.workers.map(partial(compact.rule.labels, job.metric), parts)))


def _are_alike(labels: Indices, others: Indices, k: int) -> bool:
    """Whether two partitions into k clusters differ only in their numbering."""
    return len(np.unique(labels * k + others)) == k


def _sets_apart(labels: Indices, remote: Mask) -> bool:
    """Whether some cluster has only remote vertices."""
    return bool(len(np.setdiff1d(labels[remote], labels[~remote])))


def _mixture(sample: GraphSample, k: int, *starts: Indices) -> FittedMixture | None:
    """The likeliest Gaussian mixture, if it gains enough over round clusters."""
    best = likeliest_mixture(sample, k, list(starts), 2 * constants.ROWS)
    return best if best and best.gain > constants.ELLIPTICAL_GAIN else None
