"""A sample that depends on the seed and on row numbers alone.

A row is in it when a hash of its number falls below its chance. Chances only fall as rows arrive,
so samples of parts can be joined and drawn from again, with the same result on every engine.
"""

from dataclasses import dataclass, replace

import numpy as np

from medoidal._base.invariants import require
from medoidal._base.types import Block, Indices, Vector


def uniform_by_row(seed: int, row_ids: Indices) -> Vector:
    """A number in [0, 1) for each row, by SplitMix64."""
    mixed = (row_ids.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= np.uint64(seed * 0xD1342543DE82EF95 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return (mixed >> np.uint64(11)).view(np.int64) * 2.0**-53


@dataclass(frozen=True)
class Sampler:
    """Draws about ``size`` of ``rows`` rows, whose weights add up to ``weight``."""

    size: int
    seed: int
    rows: int = 0
    weight: float = 0.0

    def check(self) -> None:
        require(self.size and bool(self.rows) == (self.weight > 0), "its sample is miscounted")

    @property
    def keeps_all(self) -> bool:
        return self.rows <= self.size

    @property
    def mean_weight(self) -> float:
        return self.weight / self.rows

    def including(self, rows: int, weight: float) -> "Sampler":
        return replace(self, rows=self.rows + rows, weight=self.weight + weight)

    def chosen(self, block: Block) -> Indices:
        """The positions of the rows that are in the sample."""
        if self.keeps_all:
            return np.arange(len(block))
        return np.flatnonzero(uniform_by_row(self.seed, block.row_ids) < self._chances(block))

    def weighed(self, drawn: Block) -> Block:
        """Give drawn rows the weight of all that they stand for."""
        if self.keeps_all:
            return drawn
        return replace(drawn, weights=drawn.weights / self._chances(drawn))

    def draw(self, block: Block) -> Block:
        return self.weighed(block.take(self.chosen(block)))

    def _chances(self, block: Block) -> Vector:
        # A heavy row must not be missed, and must not crowd out the light ones either.
        shares: Vector = np.maximum(block.weights / self.weight, 1 / self.rows)
        return (self.size * shares).clip(max=1.0)


def thin(block: Block, size: int, seed: int) -> Block:
    """About ``size`` rows that stand for the whole block. Pass another seed than its sampler's."""
    sampler = Sampler(size, seed, len(block), float(block.weights.sum()))
    return block if sampler.keeps_all else sampler.draw(block)
