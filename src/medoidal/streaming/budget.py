"""How much work the default methods do: the sizes of chunks, samples and summaries."""

from typing import NamedTuple

from medoidal._kernels.pairwise import LANES
from medoidal.distances import Metric
from medoidal.distances.dense import as_dense
from medoidal.streaming.parts import span_rows
from medoidal.streaming.sample import Sampler
from medoidal.streaming.strategies import Merge
from medoidal.streaming.stream import Stream
from medoidal.streaming.summary import SummariseChunks, SummariseTo

CHUNK_SIZE, WIDE_CHUNK_SIZE = 64, 32
SAMPLE_ROWS = 16_384
SAMPLE_ROWS_A_CLUSTER = 48
WIDE_HARD_SAMPLE_ROWS = 8_192  # enough to judge one medoid a cluster, and half as much to copy
SAMPLE_BYTES = 96 << 20  # a smaller sample of very large rows, which the last step copies
DOCUMENT_BYTES = 448 << 20  # texts are never copied, so their sample may be larger
CANDIDATE_BYTES = 16 << 20  # of a summary, a level of whose tree holds seven, and of finalists
FEWEST_ROWS, FEWEST_ROWS_A_CLUSTER = 32, 8  # whatever their size
RIVALS = (4, 32)
WIDE_BYTES = 1_024  # of dense rows, from which on a distance costs far more than a step of a search
MOST_PAIRS = 1 << 26  # distances that a step may hold: 256 MB
MANY_MEDOIDS = 200  # with which each has few rivals, so that lists are faster and nearly as good


def fits_matrix(rows: int, columns: int) -> bool:
    return rows * columns <= MOST_PAIRS


def searches_matrix(metric: Metric, served: int, candidates: int, k: int) -> bool:
    return fits_matrix(served, candidates) and (k < MANY_MEDOIDS or not metric.dense)


def is_wide(metric: Metric) -> bool:
    return metric.dense and metric.row_bytes >= WIDE_BYTES


def has_short_strings(metric: Metric) -> bool:
    return metric.discrete and not metric.costly


class Budget(NamedTuple):
    """In rows. Each is where the loss stopped falling, over data sets of 2 to 784 columns."""

    exact: int  # up to this many, the search has every distance
    candidates: int  # otherwise it swaps among this many, the summary's first,
    served: int  # to serve this many,
    finalists: int  # and then among this many near the middle of clusters,
    final_served: int  # to serve this many
    coreset: int  # that stand for all rows in the last step of IMMFC
    medoids: int  # of all clusters together, to each of which labelling takes a distance
    sample: int = SAMPLE_ROWS
    summary: int = 0
    rivals: int = 0  # of each cluster, that its whole sample judges in the end

    @staticmethod
    def of(metric: Metric, k: int, rows: int = 0) -> "Budget":
        wide = is_wide(metric)
        least = _COSTLY if metric.costly else _WIDE if wide else _NARROW if metric.dense else _OTHER
        finalists, final_served = least.finalists, least.final_served
        if wide:
            # Nearness to the middle ranks rows less well under absolute differences.
            finalists = (finalists - 4 * k) * (1 if as_dense(metric).terms.squared else 3)
            # About a pass's cost, but enough to place each cluster's middle.
            final_served = max(least.served, min(final_served, max(rows // 7, 16 * k)))
        candidates, served = least.candidates, least.served
        if metric.dense and rows:  # whose refinement makes up for a small first search
            candidates = min(candidates, max(rows // 16, 6 * k))
            # Narrow rows are quickly served, and a few would miss skewed columns' tails.
            served = min(served, max(rows // 6 if wide else max(rows // 2, least.exact), 40 * k))
        size = max(1, metric.held_bytes)
        documents = metric.holds_documents
        room = DOCUMENT_BYTES if documents else SAMPLE_BYTES
        usual = min(least.sample, SAMPLE_BYTES // size)
        needed = min(max(least.exact, SAMPLE_ROWS_A_CLUSTER * k), room // size)
        summary = max(CANDIDATE_BYTES // size, FEWEST_ROWS)
        few = room // size if documents else summary
        return Budget(
            exact=least.exact,
            candidates=max(min(candidates, few), 3 * k),
            served=max(served, 6 * k),
            finalists=max(min(finalists, few), (3 if wide else 2) * k),
            final_served=max(final_served, 8 * k),
            coreset=max(least.coreset, 8 * k),
            medoids=least.medoids,
            sample=max(usual, needed, FEWEST_ROWS, FEWEST_ROWS_A_CLUSTER * k),
            summary=max(min(least.candidates, summary), 3 * k),
            rivals=min(max(2 * few // k, RIVALS[0]), RIVALS[1]),
        )


_COSTLY = Budget(1_500, 512, 2_048, 96, 2_048, 1_024, 36)
_WIDE = Budget(3_000, 512, 2_048, 448, 9_000, 2_560, 160)
_NARROW = Budget(3_000, 1_536, 4_096, 384, 16_384, 2_560, 96)
_OTHER = _NARROW._replace(exact=5_000, medoids=160)


def hard_sample_rows(metric: Metric, k: int, chooses_k: bool) -> int:
    """The size of the sample for ``KMedoids``. Choosing k takes as many rows as for ``IMMFC``."""
    enough = max(WIDE_HARD_SAMPLE_ROWS, SAMPLE_ROWS_A_CLUSTER * k)
    usual = Budget.of(metric, k).sample
    if has_short_strings(metric):  # which take little room, and get no pass for better medoids
        return max(usual, 2 * SAMPLE_ROWS)
    return min(usual, enough) if is_wide(metric) and not chooses_k else usual


def sample_stream(metric: Metric, k: int, seed: int, sample_size: int | None = None) -> Stream:
    """A stream that keeps a sample and nothing else."""
    size = Budget.of(metric, k).sample if sample_size is None else max(sample_size, 2 * k)
    return Stream(span_rows(metric.held_bytes), None, Sampler(size, seed))


def summary_stream(
    metric: Metric,
    k: int,
    seed: int,
    sample_size: int | None,
    chunk_size: int | None = None,
    *,
    linked: bool = False,
) -> Stream:
    """A stream that keeps a sample and the default summary."""
    sampled = sample_stream(metric, k, seed, sample_size)
    chunk = (
        -(-(chunk_size or (WIDE_CHUNK_SIZE if is_wide(metric) else CHUNK_SIZE)) // LANES) * LANES
    )
    shrink = SummariseTo(Budget.of(metric, k).summary, seed, linked)
    strategy = Merge(SummariseChunks(chunk, seed, linked), shrink)
    return Stream(max(1, sampled.span // chunk) * chunk, strategy, sampled.sampler)
