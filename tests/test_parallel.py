import multiprocessing
import os
import threading
import time

import pytest

from medoidal._base.parallel import Workers

TWO = Workers(2)


def test_maps_nest_and_keep_their_order():
    def row(first):
        return list(TWO.map(lambda second: 10 * first + second, range(5)))

    assert list(TWO.map(row, range(5))) == [[*range(at, at + 5)] for at in range(0, 50, 10)]


def test_later_maps_start_no_threads():
    seen = {thread for _ in range(20) for thread in TWO.map(_thread, range(4))}
    assert len(seen) == 2


def _thread(_):
    time.sleep(0.002)
    return threading.current_thread()


def test_no_task_is_still_running_when_a_map_fails():
    started, finished = threading.Event(), []

    def task(item):
        if item == 0:
            started.wait()
            raise ValueError("the first")
        started.set()
        time.sleep(0.1)
        finished.append(item)

    with pytest.raises(ValueError, match="the first"):
        list(TWO.map(task, range(2)))
    assert finished == [1]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_not_wait_for_its_parents_threads():
    list(TWO.map(_thread, range(4)))
    fork = multiprocessing.get_context("fork")
    child = fork.Process(target=lambda: list(TWO.map(abs, range(4))), daemon=True)
    child.start()
    child.join(20)
    assert child.exitcode == 0
