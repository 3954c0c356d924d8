"""The steps that a series' times skip, as in an outage. They count as blank readings would."""

import numpy as np

from medoidal._base.limits import MAX_SERIES_LENGTH
from medoidal._base.types import Indices, Vector


def skipped_steps(times: Vector, bounds: Indices) -> Indices:
    """How many come just before each time. The times rise within each series, and ``bounds`` has
    where each starts and where the last one ends."""
    firsts, lengths = bounds[:-1], np.diff(bounds)
    series = np.repeat(np.arange(len(firsts)), lengths)
    with np.errstate(all="ignore"):
        gaps = np.diff(times, prepend=0)
        gaps[firsts] = 0
        # The lower quartile of the gaps is still one step where half of the readings are lost.
        steps = gaps[np.lexsort((gaps, series))[firsts + (lengths + 2) // 4]]
        # A gap of more steps than there are readings is a break, or a mistyped date.
        gaps = np.where(gaps < (steps * lengths)[series], gaps, 0)
        # Longer steps keep a sparse series from being mostly blanks.
        most = np.minimum(2 * lengths, MAX_SERIES_LENGTH - lengths)
        steps = np.maximum(steps, np.add.reduceat(gaps, firsts) / most)
        skipped: Indices = np.fmax(np.rint(gaps / steps[series]) - 1, 0).astype(np.int64)
    return skipped
