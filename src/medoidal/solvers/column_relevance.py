"""Which columns show any sign of clusters, judged before there are clusters.

Weights learned from a partition feed on themselves: split along a noise column, and that column
looks tight. But clusters leave marks that noise lacks. They make columns depend on one another, and
they leave valleys in a column's own density.
"""

import numpy as np

from medoidal._base.types import Indices, Mask, Matrix, Vector
from medoidal._kernels.jit import kernel

ROWS_PER_SQUARED_BIN = 36  # few bins find weak dependence in few rows, many find any shape
FEWEST_BINS, MOST_BINS = 4, 12
MOST_SUMS = 1 << 28  # wide data is compared with as many of its columns as this allows
FEWEST_PARTNERS = 16
# Where columns do depend, by how much: multiples of the typical excess over chance ...
EFFECTS = np.array([0.125, 0.25, 0.5, 1, 2])
LEAST_EFFECT = 3  # ... which is taken to be at least this many standard errors
NEGLIGIBLE = 0.05  # of the typical excess; one noise column let in costs more than a weak one lost
CLEAR_EFFECT, LEAST_POWER = 10.0, 0.25  # standard errors; below, chances are evened out
CERTAIN = 40.0  # a log likelihood ratio beyond doubt
SHARE_STEPS = 20
WINDOWS = (6, 16, 48, 128)  # a column's values are cut into this many, to find valleys of any width
FEWEST_IN_WINDOW = 6
VALLEY_ERRORS = 7.5  # standard errors; flat noise, the worst case, seldom reaches it
VALLEY_EFFECT = 0.3  # of the variance: clusters that leave a valley would explain about this much


def relevance(points: Matrix, categorical: Mask) -> Vector:
    """For each column, the chance that it is more than independent noise with one hump."""
    height, width = points.shape
    values = np.array(points.T, order="C")
    for column in np.flatnonzero(categorical):
        values[column] = _by_frequency(values[column])
    order = np.argsort(values, axis=1)  # NaN comes last
    n_bins = int(np.clip(np.sqrt(height / ROWS_PER_SQUARED_BIN), FEWEST_BINS, MOST_BINS))
    scores, bins, valleys = _rank(values, order, categorical, n_bins)
    varying = scores.any(axis=0)
    if not varying.any():
        return np.ones(width)
    partners = np.flatnonzero(varying)
    partners = partners[:: -(-len(partners) // max(FEWEST_PARTNERS, MOST_SUMS // points.size))]
    statistics, freedoms = _dependence(scores, bins, partners, n_bins)
    excess = np.maximum(statistics - freedoms, 0)
    effects = np.sum(excess**2, axis=1) / np.maximum(excess.sum(axis=1), 1)
    effect = max(effects.max(), VALLEY_EFFECT * height * valleys.any())
    ratios = np.where(valleys, np.exp(CERTAIN), _likelihood_ratios(statistics, freedoms, effect))
    chances = np.zeros(width)
    chances[varying] = _posterior(ratios[varying])
    # Where even real columns barely show, a wrong guess costs more than a right one gains.
    errors = effect / np.sqrt(2 * freedoms[0].max() + 2)
    tempered: Vector = chances ** np.clip(errors / CLEAR_EFFECT, LEAST_POWER, 1)
    return tempered


def _by_frequency(column: Vector) -> Vector:
    """Categories as numbers, the commonest first."""
    _, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
    places = np.argsort(np.argsort(-counts, kind="stable"))
    return np.where(np.isnan(column), np.nan, places[inverse])


def _likelihood_ratios(statistics: Matrix, freedoms: Matrix, typical: float) -> Vector:
    """How much likelier a column's chi-squared statistics are if one was inflated than if none."""
    freedom = freedoms.max(axis=1, keepdims=True) + 1
    least = LEAST_EFFECT * np.sqrt(2 * freedom)
    inflations = 1 + EFFECTS[:, None, None] * np.maximum(typical, least) / freedom
    statistics = statistics - np.minimum(NEGLIGIBLE * typical, least)
    logs = (statistics * (1 - 1 / inflations) - freedoms * np.log(inflations)) / 2
    ratios: Vector = np.exp(logs.clip(-CERTAIN, CERTAIN)).mean(axis=(0, 1))
    return ratios


@kernel
def _posterior(ratios: Vector) -> Vector:
    """Estimate the share of real columns along with the chances, so that where nearly all are
    real, a weak one gets the benefit of the doubt."""
    share, chances = 0.5, np.empty(len(ratios))
    for _ in range(SHARE_STEPS):
        for column in range(len(ratios)):
            chances[column] = share * ratios[column] / (share * ratios[column] + 1 - share)
        share = (chances.sum() + 0.5) / (len(ratios) + 1)
    return chances


@kernel
def _rank(
    values: Matrix, order: Indices, categorical: Mask, n_bins: int
) -> tuple[Matrix, Indices, Mask]:
    """Standardised ranks by row (0 if missing), bins by column (``n_bins`` if so), and valleys."""
    width, height = values.shape
    scores, bins = np.zeros((height, width), np.float32), np.full((width, height), np.int8(n_bins))
    valleys, ordered, ranks = np.zeros(width, np.bool_), np.empty(height), np.empty(height)
    for column in range(width):
        known = 0
        for row in order[column]:
            ordered[known] = values[column, row]
            if np.isnan(ordered[known]):
                break
            known += 1
        first, level, squares = 0, 0, 0.0
        for stop in range(1, known + 1):
            if stop < known and ordered[stop] == ordered[first]:
                continue
            middle = (first + stop) / 2
            place = min(level, n_bins - 1) if categorical[column] else int(n_bins * middle / known)
            for tied in range(first, stop):
                ranks[tied], bins[column, order[column, tied]] = middle - known / 2, place
                squares += ranks[tied] ** 2
            first, level = stop, level + 1
        if level > 1:
            for at in range(known):
                scores[order[column, at], column] = ranks[at] * np.sqrt(known / squares)
            valleys[column] = not categorical[column] and has_valley(ordered[:known])
    return scores, bins, valleys


@kernel
def has_valley(ordered: Vector) -> bool:
    """Whether a window of sorted values is much wider than one before it and one after it.

    No place is given to look at, so this scans spacings, where ``valley_merging`` counts rows.
    """
    # Rounded values tie, so no window counts as narrower than the step beside a tie.
    grid, steps = 0.0, 0
    for at in range(1, len(ordered) - 1):
        below, above = ordered[at] - ordered[at - 1], ordered[at + 1] - ordered[at]
        if (below == 0) != (above == 0):
            grid, steps = grid + np.log(below + above), steps + 1
    grid = np.exp(grid / steps) if steps else 0.0
    for windows in WINDOWS:
        size = len(ordered) // windows
        if size < FEWEST_IN_WINDOW:
            break
        ratio = np.exp(VALLEY_ERRORS / np.sqrt(size))
        narrowest, bar = np.inf, 0.0  # ``bar`` is the widest window that has passed the first test
        for first in range(0, len(ordered) - size, size // 2):
            span = ordered[first + size] - ordered[first]
            if bar > ratio * (span + grid):
                return True
            if span > ratio * narrowest:
                bar = max(bar, span)
            narrowest = min(narrowest, span + grid)
    return False


@kernel
def _dependence(scores: Matrix, bins: Indices, partners: Indices, n_bins: int) -> Matrix:
    """Three chi-squared tests of each column, as statistics and degrees of freedom.

    They ask how far its scores follow a trend over the bins of its partners, how far they differ
    between those bins in any way, and how far its own bins explain the other columns.
    """
    height, width = scores.shape
    tests, known = np.zeros((2, 3, width)), np.zeros(width)
    for row in range(height):
        for column in range(width):
            known[column] += scores[row, column] ** 2 / height
    for partner in partners:
        sums, sizes = np.zeros((n_bins + 1, width), np.float32), np.zeros(n_bins + 1)
        for row in range(height):
            place = bins[partner, row]
            sizes[place] += 1
            for column in range(width):
                sums[place, column] += scores[row, column]
        for column in range(width):
            if column == partner or known[column] == 0:
                continue
            trend, spread, between, freedom = 0.0, 0.0, 0.0, -1
            for place in range(n_bins + 1):
                if sizes[place] > 0:
                    trend += sums[place, column] * sums[place, partner] / sizes[place]
                    spread += sums[place, partner] ** 2 / sizes[place]
                    between += sums[place, column] ** 2 / sizes[place]
                    freedom += 1
            if spread > 0:
                tests[0, 0, column] += trend**2 / spread / known[column]
                tests[1, 0, column] += 1
            for test, tested in ((1, np.int64(column)), (2, np.int64(partner))):
                tests[0, test, tested] += between / known[column]
                tests[1, test, tested] += freedom
    return tests
