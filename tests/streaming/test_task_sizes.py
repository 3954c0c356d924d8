"""How work is cut up for speed, which must not show in the answers."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from medoidal import IMMFC, read
from medoidal._base.parallel import SERIAL, Workers
from medoidal.distances import fit_metric
from medoidal.distances.matrices import workers_for
from medoidal.model.ivf_index import IVFIndex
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
        (WIDE, 1_200, 150, True),  # and where they would be slower
        (WIDE, 900, 300, False),
        (WIDE, 9_000, 10, False),
        (STRINGS, 2_400, 800, True),
    ],
)
def test_short_lists_come_sooner_only_for_many_medoids(metric, candidates, k, whole):
    assert searches_matrix(metric, 9_000, candidates, k) == whole


def test_threads_share_a_small_search_and_find_the_same_neighbours():
    points = NARROW.encode(X.round(1), 0)  # with ties
    one = build_hierarchy(NARROW, points, np.ones(len(X)), SERIAL)
    with mock.patch.object(IVFIndex, "search", autospec=True, side_effect=IVFIndex.search) as spy:
        three = build_hierarchy(NARROW, points, np.ones(len(X)), Workers(3))
    assert max(len(call.args[2]) for call in spy.call_args_list) == 1_024
    np.testing.assert_array_equal(one.found.vertices, three.found.vertices)


def span_of(call, rows):
    """The rows that a call labels at a time, where 64 are usual. Its answers must stay the same."""
    expected = call(rows)
    with (
        mock.patch.object(parts, "SPAN_ROWS", (64, 64)),
        mock.patch.object(Labeller, "answer", autospec=True, side_effect=Labeller.answer) as spy,
    ):
        np.testing.assert_array_equal(call(rows), expected)
    return sorted(call.args[1].start for call in spy.call_args_list)[1]


def fitted(k=3, rows=X, **options):
    return IMMFC(k, random_state=0, n_jobs=2, **{"shape": "compact", **options}).fit(rows[:600])


@pytest.mark.parametrize("name", ["predict", "predict_proba", "transform"])
def test_narrow_rows_are_labelled_in_longer_spans_that_leave_no_thread_idle(name):
    call = getattr(fitted(), name)
    assert [span_of(call, X[:rows]) for rows in (200, 600, 2_100)] == [64, 128, 256]


def test_longer_spans_are_bounded_in_bytes(monkeypatch):
    monkeypatch.setattr(parts, "SPAN_BYTES", 2 * 64 * (16 + 36))  # a point and its answers
    assert span_of(fitted().predict_proba, X) == 128


@pytest.mark.parametrize("options", [{"k": 40}, {"shape": "connected"}, {"reject": True}])
def test_slow_labelling_keeps_short_spans_so_that_ctrl_c_is_quick(options):
    assert span_of(fitted(**options).predict, X) == 64


def test_tables_and_executors_keep_their_spans():
    table = pd.DataFrame(X).add_prefix("x").assign(kind=np.where(X[:, 0] > 3, "a", "b"))
    assert span_of(fitted(rows=table).predict, table) == 64
    with ThreadPoolExecutor(2) as executor:
        assert span_of(fitted(executor=executor).predict, X) == 64
