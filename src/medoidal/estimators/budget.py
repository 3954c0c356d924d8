"""How much work the default methods do: the sizes of chunks, samples and summaries."""

from dataclasses import dataclass

from medoidal.distances import Metric
from medoidal.streaming.parts import span_rows
from medoidal.streaming.sample import Sampler
from medoidal.streaming.strategies import Merge
from medoidal.streaming.stream import Stream
from medoidal.streaming.summary import SummariseChunks, SummariseTo

CHUNK_SIZE = 128
SAMPLE_ROWS = 16_384
SAMPLE_ROWS_A_CLUSTER = 48
SAMPLE_BYTES = 128 << 20  # a smaller sample of very large rows


@dataclass(frozen=True)
class Budget:
    exact: int  # up to this many rows, the search has every distance
    candidates: int  # otherwise it swaps among this many rows, which is the summary's size,
    served: int  # to serve this many,
    finalists: int  # and then tries this many rows of each cluster against all that were sampled
    sample: int

    @classmethod
    def of(cls, metric: Metric, k: int) -> "Budget":
        if metric.costly:
            exact, candidates, served, finalists = 1_500, max(512, 3 * k), max(2_048, 6 * k), 24
        else:
            exact, candidates, served, finalists = 5_000, max(1_024, 3 * k), max(4_096, 6 * k), 32
        affordable = min(SAMPLE_ROWS, SAMPLE_BYTES // max(1, metric.row_bytes))
        sample = max(affordable, exact, SAMPLE_ROWS_A_CLUSTER * k)
        return cls(max(exact, 2 * k), candidates, served, finalists, sample)


def sample_stream(metric: Metric, k: int, seed: int, sample_size: int | None = None) -> Stream:
    """A stream that keeps a sample and nothing else."""
    size = Budget.of(metric, k).sample if sample_size is None else max(sample_size, 2 * k)
    return Stream(span_rows(metric.row_bytes), None, Sampler(size, seed))


def summary_stream(
    metric: Metric, k: int, seed: int, sample_size: int | None, chunk_size: int | None = None
) -> Stream:
    """A stream that keeps a sample and the default summary."""
    sampled = sample_stream(metric, k, seed, sample_size)
    chunk = -(-(chunk_size or CHUNK_SIZE) // 16) * 16
    shrink = SummariseTo(Budget.of(metric, k).candidates, seed)
    strategy = Merge(SummariseChunks(chunk, seed), shrink)
    return Stream(max(1, sampled.span // chunk) * chunk, strategy, sampled.sampler)
