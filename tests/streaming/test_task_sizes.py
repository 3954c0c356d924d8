"""How work is cut up for speed, which must not show in the answers."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from medoidal import IMMFC, read
from medoidal._base.parallel import SERIAL, Workers
from medoidal.distances import fit_metric
from medoidal.distances.matrices import workers_for
from medoidal.model.labelling import Labeller
from medoidal.selection.hierarchy import build_hierarchy
from medoidal.streaming import parts
from medoidal.streaming.budget import searches_matrix
from medoidal.streaming.survey import SourceSurvey
from tests.samples import blobs

X, _ = blobs(2_100, gap=3)


def metric_of(name, rows):
    return fit_metric(name, SourceSurvey(read(rows), SERIAL))


NARROW, WIDE = (metric_of("euclidean", rows) for rows in (X, np.tile(X[:50], 200)))
STRINGS = metric_of("levenshtein", ["one", "two", "three"])


@pytest.mark.parametrize(
    ("metric", "pairs", "threads"),
    [(NARROW, 10**6, 1), (NARROW, 10**8, 2), (WIDE, 10**6, 2), (STRINGS, 10**3, 2)],
)
def test_only_quick_distances_stay_on_one_thread(metric, pairs, threads):
    assert workers_for(metric, pairs, Workers(2)).threads == threads


@pytest.mark.parametrize(
    ("metric", "candidates", "k", "whole"),
    [
        (WIDE, 1_200, 10, True),  # where short lists would miss the best of many rivals
        (WIDE, 1_200, 400, False),
        (WIDE, 600, 200, True),
        (WIDE, 2_400, 10, False),
        (STRINGS, 2_400, 800, True),
    ],
)
def test_short_lists_come_sooner_only_for_few_rivals(metric, candidates, k, whole):
    assert searches_matrix(metric, 9_000, candidates, k) == whole


def test_threads_that_share_a_small_search_find_the_same_neighbours():
    points = NARROW.encode(X.round(1), 0)  # with ties
    one, three = (build_hierarchy(NARROW, points, np.ones(len(X)), Workers(n)) for n in (1, 3))
    np.testing.assert_array_equal(one.found.vertices, three.found.vertices)


@pytest.mark.parametrize("call", ["predict", "predict_proba", "transform", "outlier_score"])
def test_narrow_rows_are_labelled_in_longer_spans_that_leave_no_thread_idle(call, monkeypatch):
    model = IMMFC(3, random_state=0, n_jobs=2).fit(X[:300])
    expected, answer, starts = getattr(model, call)(X), Labeller.answer, []

    def recorded(labeller, batch, weights):
        starts.append(batch.start)
        return answer(labeller, batch, weights)

    def span_for(rows):
        starts.clear()
        np.testing.assert_array_equal(getattr(model, call)(X[:rows]), expected[:rows])
        return sorted(starts)[1]

    monkeypatch.setattr(parts, "SPAN_ROWS", (64, 64))
    monkeypatch.setattr(Labeller, "answer", recorded)
    assert [span_for(rows) for rows in (200, 600, 2_100)] == [64, 128, 256]
    with ThreadPoolExecutor(2) as executor:
        model.set_params(executor=executor)
        assert span_for(2_100) == 64
