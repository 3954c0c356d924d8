"""The steps that a series' dates skip, as in an outage. They count as blank readings would."""

import numpy as np

from medoidal._base.limits import MAX_SERIES_LENGTH
from medoidal._base.types import Indices, Vector

MISTYPED = 10  # a gap of this many steps for each reading that it cuts off is no outage


def skipped_steps(times: Vector, bounds: Indices) -> Indices:
    """How many come just before each time. The times rise within each series, and ``bounds`` has
    where each starts and where the last one ends."""
    firsts, lengths = bounds[:-1], np.diff(bounds)
    series, gaps = np.repeat(np.arange(len(firsts)), lengths), np.diff(times, prepend=0)
    gaps[firsts] = 0
    # The median is moved neither by some lost readings nor by some that were sent twice.
    periods = gaps[np.lexsort((gaps, series))[firsts + lengths // 2]]
    before = np.arange(len(times)) - firsts[series]
    cut_off = np.minimum(before, lengths[series] - before)
    gaps[gaps > MISTYPED * periods[series] * cut_off] = 0
    with np.errstate(all="ignore"):
        # A longer period keeps a sparse series from being mostly blanks.
        most = np.minimum(2 * lengths, MAX_SERIES_LENGTH - lengths)
        periods = np.maximum(periods, np.add.reduceat(gaps, firsts) / most)
        skipped: Indices = np.fmax(np.rint(gaps / periods[series]) - 1, 0).astype(np.int64)
    return skipped
