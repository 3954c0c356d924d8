"""How much work the default methods do: the sizes of chunks, samples and summaries."""

from dataclasses import dataclass

from medoidal.distances import ColumnMetric, Metric
from medoidal.streaming.parts import span_rows
from medoidal.streaming.sample import Sampler
from medoidal.streaming.strategies import Merge
from medoidal.streaming.stream import Stream
from medoidal.streaming.summary import SummariseChunks, SummariseTo

CHUNK_SIZE, WIDE_CHUNK_SIZE = 64, 32
SAMPLE_ROWS = 16_384
SAMPLE_ROWS_A_CLUSTER = 48
WIDE_HARD_SAMPLE_ROWS = 8_192  # enough to judge one medoid a cluster, and half as much to copy
SAMPLE_BYTES = 128 << 20  # a smaller sample of very large rows
WIDE_BYTES = 1_024  # of dense rows, from which on a distance costs far more than a step of a search


def is_wide(metric: Metric) -> bool:
    return isinstance(metric, ColumnMetric) and metric.row_bytes >= WIDE_BYTES


def has_short_strings(metric: Metric) -> bool:
    return metric.name == "levenshtein" and not metric.costly


@dataclass(frozen=True)
class Budget:
    """In rows. Each is where the loss stopped falling, over data sets of 2 to 784 columns."""

    exact: int  # up to this many, the search has every distance
    candidates: int  # otherwise it swaps among this many, which is the summary's size,
    served: int  # to serve this many,
    finalists: int  # and then among this many near the middle of clusters,
    judges: int  # to serve this many
    sample: int
    nodes: int  # that stand for all rows in the last step of IMMFC
    medoids: int  # of all clusters together, to each of which labelling takes a distance

    @classmethod
    def of(cls, metric: Metric, k: int, rows: int = 0) -> "Budget":
        if metric.costly:
            exact, candidates, served, finalists, judges = 1_500, 512, 2_048, 96, 2_048
            nodes, medoids = 1_024, 36
        elif is_wide(metric):
            exact, candidates, served, finalists = 5_000, 512, 2_048, 448 - 4 * k
            # Nearness to the middle ranks rows less well under absolute differences.
            finalists *= 1 if isinstance(metric, ColumnMetric) and metric.squared else 3
            nodes, medoids = 2_560, 160
            judges = max(served, min(9_000, rows // 7))  # in step with the cost of a pass
        else:
            exact, candidates, served, finalists, judges = 5_000, 1_536, 4_096, 384, 16_384
            nodes, medoids = 2_560, 96 if isinstance(metric, ColumnMetric) else 160
        affordable = min(SAMPLE_ROWS, SAMPLE_BYTES // max(1, metric.row_bytes))
        return cls(
            exact=max(exact, 2 * k),
            candidates=max(candidates, 3 * k),
            served=max(served, 6 * k),
            finalists=max(finalists, k if is_wide(metric) else 2 * k),
            judges=max(judges, 8 * k),
            sample=max(affordable, exact, SAMPLE_ROWS_A_CLUSTER * k),
            nodes=max(nodes, 8 * k),
            medoids=medoids,
        )


def hard_sample_rows(metric: Metric, k: int) -> int:
    """The size of the sample for ``KMedoids``."""
    enough = max(WIDE_HARD_SAMPLE_ROWS, SAMPLE_ROWS_A_CLUSTER * k)
    usual = Budget.of(metric, k).sample
    if has_short_strings(metric):  # which take little room, and get no pass for better medoids
        return max(usual, 2 * SAMPLE_ROWS)
    return min(usual, enough) if is_wide(metric) else usual


def sample_stream(metric: Metric, k: int, seed: int, sample_size: int | None = None) -> Stream:
    """A stream that keeps a sample and nothing else."""
    size = Budget.of(metric, k).sample if sample_size is None else max(sample_size, 2 * k)
    return Stream(span_rows(metric.row_bytes), None, Sampler(size, seed))


def summary_stream(
    metric: Metric, k: int, seed: int, sample_size: int | None, chunk_size: int | None = None
) -> Stream:
    """A stream that keeps a sample and the default summary."""
    sampled = sample_stream(metric, k, seed, sample_size)
    chunk = -(-(chunk_size or (WIDE_CHUNK_SIZE if is_wide(metric) else CHUNK_SIZE)) // 16) * 16
    shrink = SummariseTo(Budget.of(metric, k).candidates, seed)
    strategy = Merge(SummariseChunks(chunk, seed), shrink)
    return Stream(max(1, sampled.span // chunk) * chunk, strategy, sampled.sampler)
