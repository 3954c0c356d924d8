"""Work on the caller's threads."""

import threading

import pytest

from medoidal._base.parallel import Workers


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("size", [0, 1, 3, 200])
def test_each_result_is_in_its_items_place(threads, size):
    assert Workers(threads).each(str, range(size)) == list(map(str, range(size)))


def test_two_jobs_run_side_by_side():
    barrier = threading.Barrier(2, timeout=10)
    assert sorted(Workers(2).both(barrier.wait, barrier.wait)) == [0, 1]


def test_the_caller_runs_the_first_job():
    for _ in range(20):
        assert Workers(2).both(threading.current_thread, list)[0] is threading.current_thread()


@pytest.mark.parametrize("in_caller", [True, False])
def test_after_an_error_on_any_thread_no_item_is_begun(in_caller):
    caller, barrier, begun = threading.current_thread(), threading.Barrier(2, timeout=10), []

    def task(item):
        begun.append(item)
        if item < 2:
            barrier.wait()
        if (threading.current_thread() is caller) == in_caller:
            raise KeyError(item)
        threading.Event().wait(0.01)

    with pytest.raises(KeyError):
        Workers(2).each(task, range(1_000))
    assert len(begun) < 100
