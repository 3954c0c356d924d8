"""How many clusters a sample shows.

The tree's best branches give about the right k, and ``proposals`` the exact one. Where clusters
overlap too much for that, silhouettes do, since they see distances where the graph sees ranks.
Where there are no clusters, k is the division that comes back best on other rows.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from medoidal._base.errors import TooFewRowsError
from medoidal._base.limits import MAX_CLUSTERS
from medoidal._base.text import listed
from medoidal.model.k_choice import KChoice, Level
from medoidal.selection import constants
from medoidal.selection.diffusion import Diffusion
from medoidal.selection.dithering import dithered_categories
from medoidal.selection.graph_sample import GraphSample
from medoidal.selection.hierarchy import Hierarchy
from medoidal.selection.layers import count_apart
from medoidal.selection.levels import MOST_LEVELS, tree_levels
from medoidal.selection.long_clouds import shows_clusters
from medoidal.selection.mixtures import count_gaussians, whitened_evidence
from medoidal.selection.proposals import most_clusters
from medoidal.selection.round_clusters import RoundClusters, many_clusters
from medoidal.solvers.balanced_cut import TRIES

ANY_K = range(2, MAX_CLUSTERS + 1)


class _Count(NamedTuple):
    clusters: int | None  # None where there are none
    two_gaussians: bool = False  # which may overlap too much to be clusters


def choose_for(sample: GraphSample, ks: Sequence[int]) -> KChoice:
    """The best of the ascending ``ks``."""
    hierarchy = sample.hierarchy
    if len(hierarchy) < ks[0]:
        raise TooFewRowsError(ks[0], len(hierarchy))
    asked = () if ks is ANY_K else ks
    natural: int | None
    if sample.diffusion:
        scores, natural = _topics(hierarchy, sample.diffusion, asked)
    else:
        has_clusters = shows_clusters(sample)
        nearby = _nearby_ks(sample, has_clusters)
        # Smaller ks are cheap to score too, and show the user the whole curve.
        lowest = 1 if nearby.stop <= many_clusters() else nearby.start - 1
        curve = range(lowest, 1 + max(nearby.stop, constants.MOST_PARTS + 1))
        rounds = RoundClusters(sample, sorted({*curve, *asked}))
        natural, two_gaussians = _count(sample, rounds, nearby, has_clusters)
        scores = rounds.scores

    if natural is None:
        levels = rounds.divisions([k for k in ks if k > 1][: constants.MOST_PARTS - 1])
        # Two halves come back most easily and tell least, unless they are two overlapping groups.
        levels.sort(key=lambda at: ((at.n_clusters == 2) != two_gaussians, -at.stability))
        k = levels[0].n_clusters if levels and ks[0] > 1 else ks[0]
        if k == 1:
            levels.insert(0, Level(1, 0.0, 1.0, 1.0))
        levels = sorted(levels[:MOST_LEVELS], key=lambda level: level.n_clusters)
        message = f"The data shows no clusters, so k = {k}"
        message += "." if k == 1 else " only divides it into parts."
    else:
        closest = min(asked or [natural], key=lambda k: (k > len(hierarchy), abs(k - natural)))
        k = natural if natural in ks else best_k(scores, ks) or closest

    if k not in scores and sample.diffusion:
        scores = scores | sample.diffusion.silhouettes([k])
    elif k not in scores:
        scores = scores | {k: rounds.silhouette(hierarchy.level(k)[rounds.vertices])}
    if natural is not None:
        levels = tree_levels(sample, k, best_k(scores, range(k + 1)) or k)
        message = _finding(natural, k, ks, levels)
    tried, found = tuple(sorted(j for j in scores if j in ks)), natural is not None
    at_edge = natural is not None and not ks[0] <= natural <= ks[-1]
    return KChoice(
        k, found, at_edge, message, tried, tuple(map(scores.__getitem__, tried)), tuple(levels)
    )


def best_k(silhouettes: dict[int, float], ks: Sequence[int]) -> int | None:
    tried = [k for k in silhouettes if k in ks and k > 1]
    return max(tried, key=silhouettes.__getitem__, default=None)


def _topics(
    hierarchy: Hierarchy, diffusion: Diffusion, asked: Sequence[int]
) -> tuple[dict[int, float], int]:
    """Some silhouettes, and the best one's k, unless it loses evidence as groups of groups do."""
    k = len(hierarchy.clusters)
    coarser = np.geomspace(2, k, 24).round().astype(int).tolist()
    scores = diffusion.silhouettes(sorted({*coarser, *(j for j in asked if j <= len(hierarchy))}))
    best = best_k(scores, coarser) or k
    # Topics of a few distinct rows, however often those repeat, are too small to have evidence.
    most = min(many_clusters(), int(len(hierarchy) / constants.ROWS_A_NEIGHBOUR))
    finer = np.geomspace(k, max(k, most), 8).round().astype(int).tolist()
    small = diffusion.plain_silhouettes(sorted({*finer} - {k}))
    if (finest := best_k(small, finer)) and small[finest] > constants.DECISIVE * abs(scores[best]):
        below = max(j for j in finer if j < finest)
        above = min((j for j in finer if j > finest), default=finest + 1)
        small |= diffusion.plain_silhouettes(range(below + 1, above), TRIES)
        return scores | small, max(small, key=small.__getitem__)
    loss = hierarchy.strength - hierarchy.score(diffusion.labels(best))
    return scores, best if loss < constants.LEAST_EVIDENCE else k


def _nearby_ks(sample: GraphSample, has_clusters: bool) -> range:
    """The ks that silhouettes may choose from. They favour groups of groups, so they may go
    below the tree's k only as far as its evidence is weak."""
    hierarchy = sample.hierarchy
    if not has_clusters:
        few_rows = len(hierarchy) <= many_clusters() * constants.NARROW_NEIGHBOURS
        most = many_clusters() - 1 if few_rows else constants.MOST_PARTS
        return range(2, 1 + min(most, int(len(sample.rows) / constants.ROWS_A_NEIGHBOUR)))
    k, doubt = len(hierarchy.clusters), constants.LEAST_EVIDENCE / hierarchy.strength
    if k > 2 * many_clusters():
        return range(0)
    fewest, categories = math.ceil(k * (1 - doubt)), dithered_categories(sample.metric)
    # The rows that differ from a cluster in one category may pass for another, but not without it.
    if categories and fewest > 2:
        fewest = min(fewest, count_apart(sample, hierarchy.level(k), categories))
    return range(max(2, fewest), int(k * constants.FINER) + 3)


def _count(sample: GraphSample, rounds: RoundClusters, nearby: range, has_clusters: bool) -> _Count:
    hierarchy, roundest = sample.hierarchy, best_k(rounds.scores, nearby)
    natural: int | None
    if not has_clusters:
        natural = roundest if roundest and rounds.is_evident(roundest) else None
    elif roundest is None:
        natural = len(hierarchy.clusters)
    else:
        if dithered_categories(sample.metric):  # silhouettes would favour the coarsest category
            roundest = rounds.last_elbow(nearby)
        if most := most_clusters(sample, rounds, nearby, roundest):
            return _Count(most)
        natural = _overlapping_k(sample, rounds, roundest)
    gaussians, are_clusters = _gaussians(sample, rounds, natural)
    return _Count(gaussians if are_clusters else natural, gaussians == 2)


def _overlapping_k(sample: GraphSample, rounds: RoundClusters, roundest: int) -> int:
    """The ``roundest`` k, unless round clusters lose much of the tree's evidence."""
    hierarchy, k = sample.hierarchy, len(sample.hierarchy.clusters)
    if roundest == k:
        return k
    # Among categories they lose it to the minor clusters, so a much sharper elbow will do.
    sharper = rounds.elbow(roundest) > constants.DECISIVE * rounds.elbow(k)
    if sharper and dithered_categories(sample.metric):
        return roundest
    loss = hierarchy.strength - hierarchy.score(rounds.vertex_labels(roundest))
    return roundest if loss < constants.MARGIN else k


def _gaussians(sample: GraphSample, rounds: RoundClusters, natural: int | None) -> tuple[int, bool]:
    """How many Gaussians the rows are, or 0, and whether those have more evidence than the tree's
    clusters. A graph breaks up long clusters that lie side by side, or misses them."""
    strength = sample.hierarchy.strength
    most = min(constants.MOST_PARTS, natural - 1) if natural else constants.MOST_PARTS
    in_doubt = strength < constants.MARGIN and sample.hierarchy.can_tell
    mixture = count_gaussians(sample, rounds, most) if in_doubt else None
    if mixture is None or len(mixture.means) == 1:
        return 0, False
    evidence = whitened_evidence(sample, mixture)
    return len(mixture.means), evidence > max(strength, constants.LEAST_EVIDENCE)


def _finding(natural: int, k: int, ks: Sequence[int], levels: Sequence[Level]) -> str:
    # The sample was sized for the ks on offer, and may have missed some clusters beyond them.
    finding = f"The data shows {'at least ' * (natural > ks[-1])}{natural:,} clusters"
    if k != natural:
        side = "larger" if natural > ks[-1] else "smaller" if natural < ks[0] else "other"
        return f"{finding}, and k = {k:,} is the best of those on offer: try {side} ones."
    others = [f"{level.n_clusters:,}" for level in levels if level.n_clusters != k]
    return (
        f"{finding}. Also worth a look: k = {listed(others, MOST_LEVELS)}."
        if others
        else f"{finding}."
    )
