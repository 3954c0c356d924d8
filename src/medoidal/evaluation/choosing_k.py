"""How many clusters a weighted sample shows, from its distances alone.

``matrix`` is the symmetric float32 matrix of distances among rows that are in random order, and
``weights`` says how many rows each stands for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from medoidal._stored import stored
from medoidal._types import Indices, Matrix, Vector
from medoidal.solvers.swaps import swap_medoids

CANDIDATES_A_CLUSTER = 8
FEWEST_CANDIDATES = 512
SWAP_PASSES = 6  # a warm start has little left to gain after these
# A knee is a drop in the log of the loss this many times each of the next few.
KNEE_RATIO = 3.0
LOOKAHEAD = 3
# At a cliff, what the silhouette lacks of 1 is near its least, and grows this much at the next k.
NEAR_BEST = 1.4
CLIFF_RATIO = 1.4
BAND = 0.15  # rows this share of a gap from its middle or its ends are counted there
MARKS = (0, -0.5, 0.5)  # the middle of a gap and its ends
VALLEY_DEPTH = 0.6  # the middle holds less than this share of what the thinner end does ...
VALLEY_DEVIATIONS = 3.0  # ... by more than chance would give
PAIR_DEVIATIONS = 3.5  # more for a single pair of clusters, as there are many to try
NEIGHBOURS_A_DOUBLING = 1.6  # of the rows; with fewer, chance cuts even a uniform line in two
# A knee with this silhouette shows clusters in rows too few to count valleys in. One cloud scores
# up to 0.65, along a line. A few stray rows are no second cluster, though.
EVIDENT = 0.7
FEWEST_ROWS = 5
ABOUT_AS_GOOD = 0.8


@stored("choice of k")
@dataclass(frozen=True)
class KChoice:
    """A suggested number of clusters, and the evidence for it.

    Attributes
    ----------
    n_clusters : int
    scores : dict
        The mean silhouette of each k that was tried, from -1 to 1.
    has_clusters : bool
        Whether rows thin out between the clusters. If not, ``n_clusters`` is 1 where the range
        allows, and otherwise the smallest k that scores about as well as any.
    at_edge : bool
        Whether a k beyond the range may be better.
    message : str
        All that on one line.
    """

    n_clusters: int
    has_clusters: bool
    at_edge: bool
    message: str
    tried: tuple[int, ...] = field(repr=False)
    silhouettes: tuple[float, ...] = field(repr=False)

    @property
    def scores(self) -> dict[int, float]:
        return dict(zip(self.tried, self.silhouettes, strict=True))

    def to_dict(self) -> dict[str, Any]:
        """The choice as JSON values."""
        names = ("n_clusters", "has_clusters", "at_edge", "message")
        scores = {str(k): score for k, score in self.scores.items()}
        return {**{name: getattr(self, name) for name in names}, "scores": scores}

    def __str__(self) -> str:
        return self.message


class Trial(NamedTuple):
    k: int
    labels: Indices
    loss: float
    silhouette: float


def choose(matrix: Matrix, weights: Vector, ks: Sequence[int]) -> KChoice | int:
    """The best of the ascending ``ks``, or the number of distinct rows if that is below them all."""
    step = ks[-1] - ks[-2] if len(ks) > 1 else 1
    beyond = range(ks[-1] + step, min(ks[-1] + step * LOOKAHEAD, len(matrix)) + 1, step)
    trials = _try_each(matrix, weights, sorted({1, max(1, ks[0] - step), *ks, *beyond}))
    allowed = {trial.k: trial for trial in trials if trial.k in ks}
    if not allowed:
        return len(_candidates(matrix, ks[0]))
    scores = {k: trial.silhouette for k, trial in allowed.items()}
    stops = [k for k in _natural_stops(trials) if k in allowed]
    k = max([max(scores, key=scores.__getitem__), *stops])

    islands = _islands(matrix)
    n_islands, counts = int(islands.max()) + 1, _valley_counts(matrix, weights, k, islands)
    # Silhouettes favour cutting a long or bent group into round pieces.
    pieces = k not in stops and not _has_valleys(counts[counts[:, 2] > 0])
    if pieces and 1 < n_islands < k and n_islands in allowed:
        k = n_islands
    sizes = np.bincount(allowed[k].labels, weights)
    enough = np.clip(sizes.mean() / 2, 2, FEWEST_ROWS)
    evident = k in stops and scores[k] >= EVIDENT and np.sort(sizes)[-2] >= enough
    found = bool(evident) or n_islands > 1 or _has_valleys(counts)

    low, high = min(allowed), max(allowed)
    span, edge = f"k from {low} to {high}", False
    if not found:
        good = max(scores.values()) - (1 - ABOUT_AS_GOOD) * abs(max(scores.values()))
        k = 1 if low == 1 else min(k for k in scores if scores[k] >= good)
        message = f"The data shows no clusters for {span}, so k = {k}"
        message += "." if k == 1 else " only divides it into parts."
    else:
        better = [t.k for t in trials if t.k not in allowed and t.silhouette > scores[k]]
        above = high < trials[-1].k and (
            k == high or (k > high - LOOKAHEAD and max([0, *better]) > k)
        )
        edge = above or k == low > 2
        message = f"k = {k} is the best of {span} (silhouette {scores[k]:.2f})"
        side = "larger" if above else "smaller"
        message += f", but lies at the end of the range: try {side} ones." if edge else "."
    return KChoice(k, found, edge, message, tuple(scores), tuple(scores.values()))


def _try_each(matrix: Matrix, weights: Vector, ks: Sequence[int]) -> list[Trial]:
    """Cluster for each of the ascending ``ks``, as far as there are distinct rows for."""
    trials = []
    shares = (weights / weights.sum()).astype(np.float32)
    # Few rows change cluster from one k to the next, so their sums of distances are carried on.
    sums, before = np.zeros((ks[-1], len(matrix))), np.zeros(len(matrix), np.int64)
    sums[0] = shares @ matrix
    for labels, loss in _partitions(matrix, weights, ks):
        k, moved = int(labels.max()) + 1, np.flatnonzero(labels != before)
        change = np.zeros((k, len(moved)), np.float32)
        change[labels[moved], np.arange(len(moved))] = shares[moved]
        change[before[moved], np.arange(len(moved))] = -shares[moved]
        sums[:k] += change @ matrix[moved]
        widths = _widths(sums[:k], labels, shares, matrix.diagonal())
        trials.append(Trial(k, labels, loss, float(shares @ widths)))
        before = labels
    return trials


def _partitions(
    matrix: Matrix, weights: Vector, ks: Sequence[int]
) -> Iterator[tuple[Indices, float]]:
    """Each k starts from the medoids of the last, and the rows that add most to them."""
    if not ks:
        return
    rows = _candidates(matrix, max(FEWEST_CANDIDATES, CANDIDATES_A_CLUSTER * ks[-1]))
    served = np.ascontiguousarray(matrix[rows].T)
    shares = (weights / weights.sum()).astype(np.float32)
    medoids = np.argmin(shares @ served, keepdims=True)
    nearest = served[:, medoids[0]]
    for k in ks:
        if k > len(rows):
            return
        while len(medoids) < k:
            losses = shares @ np.minimum(served, nearest[:, None])
            losses[medoids] = np.inf
            medoids = np.append(medoids, losses.argmin())
            nearest = np.minimum(nearest, served[:, medoids[-1]])
        medoids, loss, _ = swap_medoids(served, weights, medoids, SWAP_PASSES)
        labels, nearest = matrix[rows[medoids]].argmin(axis=0), matrix[rows[medoids]].min(axis=0)
        labels[rows[medoids]] = np.arange(k)
        yield labels, loss


def _candidates(matrix: Matrix, most: int) -> Indices:
    """Distinct rows: the first ones, which are typical, then those farthest from all so far."""
    own = matrix.diagonal()  # above zero in a row with gaps
    chosen, nearest = [], np.full(len(matrix), np.inf, np.float32)
    for step in range(min(most, len(matrix))):
        row = step if 4 * step < 3 * most and nearest[step] > 0 else int(nearest.argmax())
        if nearest[row] <= 0:
            break
        chosen.append(row)
        np.minimum(nearest, matrix[row] - own, out=nearest)
    return np.array(chosen)


def silhouettes(matrix: Matrix, weights: Vector, labels: Indices) -> Vector:
    """For each row, from -1 to 1, how much nearer its own cluster is than the next."""
    shares = (weights / weights.sum()).astype(np.float32)
    sums = _members(labels, shares) @ matrix
    return _widths(sums, labels, shares, matrix.diagonal())


def _members(labels: Indices, shares: Vector) -> Matrix:
    members = np.zeros((labels.max() + 1, len(labels)), np.float32)
    members[labels, np.arange(len(labels))] = shares
    return members


def _widths(sums: Matrix, labels: Indices, shares: Vector, diagonal: Vector) -> Vector:
    masses, own = np.bincount(labels, shares, len(sums)), (labels, np.arange(len(labels)))
    with np.errstate(all="ignore"):
        inside = (sums[own] - shares * diagonal).clip(0) / (masses[labels] - shares)
        means = sums / masses[:, None]
        means[own], means[masses == 0] = np.inf, np.inf
        outside = means.min(axis=0)
        widths = (outside - inside) / np.maximum(inside, outside)
    return np.where(np.isfinite(widths), widths, 0.0)  # a row alone in its cluster counts as 0


def _natural_stops(trials: Sequence[Trial]) -> list[int]:
    """The ks past which a real group has to be split, so that gains or scores fall at once.

    The best silhouette often belongs to a coarser level, at which groups of groups are far apart.
    """
    losses = np.array([trial.loss for trial in trials])
    logs = np.log(np.maximum(losses, losses[0] * 1e-9 + 1e-300))
    drops = -np.diff(logs) / np.diff([trial.k for trial in trials])
    faults = 1 - np.array([trial.silhouette for trial in trials])
    stops = []
    for at in range(1, len(trials)):
        later = drops[at : at + LOOKAHEAD]
        knee = len(later) == LOOKAHEAD and drops[at - 1] > KNEE_RATIO * max(later.max(), 1e-9)
        cliff = len(later) > 0 and faults[at + 1] > CLIFF_RATIO * faults[at]
        perfect = losses[at] == 0
        if knee or perfect or (cliff and faults[at] < NEAR_BEST * faults.min()):
            stops.append(trials[at].k)
    return stops


def _valley_counts(matrix: Matrix, weights: Vector, k: int, islands: Indices) -> Matrix:
    """Cluster each half of the rows, and see how the other half lies between the clusters.

    For each cluster and its nearest neighbour, a row of: the number of rows midway between the
    two, the number around the thinner of them, and whether both are on one island.
    """
    counts = [(0, 0, False)]
    half, everyone = (len(matrix) + 1) // 2, np.arange(len(matrix))
    worth = weights * weights.sum() / (weights @ weights)  # as evidence, in rows of equal weight
    for known, others in ((slice(half), slice(half, None)), (slice(half, None), slice(half))):
        for labels, _ in _partitions(matrix[known, known], weights[known], [k] * (k > 1)):
            members = _members(labels, weights[known] / np.bincount(labels, weights[known])[labels])
            # Squared distances are enough to project rows onto the line through two means.
            squares = members @ np.square(matrix[known] / (matrix.max() or 1))
            among = squares[:, known] @ members.T
            spreads = among.diagonal() / 2
            to_means = squares[:, others] - spreads[:, None]
            gaps = among - spreads - spreads[:, None]
            np.fill_diagonal(gaps, np.inf)
            owners = to_means.argmin(axis=0)
            homes = islands[everyone[known][members.argmax(axis=1)]]
            for one, other in {tuple(sorted(pair)) for pair in enumerate(gaps.argmin(axis=1))}:
                if 0 < gaps[one, other] < np.inf:
                    rows = (owners == one) | (owners == other)
                    places = (to_means[one, rows] - to_means[other, rows]) / (2 * gaps[one, other])
                    middle, *ends = worth[others][rows] @ (abs(places[:, None] - MARKS) < BAND)
                    counts.append((middle, min(ends), homes[one] == homes[other]))
    return np.array(counts)


def _has_valleys(counts: Matrix) -> bool:
    """Whether rows thin out between the clusters on the whole, or plainly between any two."""

    def thin(middle: Vector, end: Vector, deviations: float) -> bool:
        beyond_chance = end - middle > deviations * np.sqrt(end + middle)
        return bool(np.any((middle < VALLEY_DEPTH * end) & beyond_chance))

    middle, end = counts[:, 0], counts[:, 1]
    return thin(middle.sum(), end.sum(), VALLEY_DEVIATIONS) or thin(middle, end, PAIR_DEVIATIONS)


def _islands(matrix: Matrix) -> Indices:
    """Number the groups of rows, of any shape, that no row's nearest neighbours lead out of."""
    reach = int(NEIGHBOURS_A_DOUBLING * np.log2(len(matrix)))
    # Copies of a row count once, or each much repeated value would be an island.
    firsts = np.argmax(matrix <= matrix.diagonal()[:, None], axis=1)
    distinct, copies = np.unique(firsts, return_inverse=True)
    if len(distinct) <= 2 * reach:
        return np.zeros(len(matrix), np.int64)
    among = matrix if len(distinct) == len(matrix) else matrix[distinct][:, distinct]
    radii = np.partition(among, reach, axis=1)[:, [reach]]
    return np.asarray(connected_components(csr_array(among <= radii), directed=False)[1][copies])
