import signal

import numpy as np
import pytest

from medoidal._kernels import pairwise


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that signals")
def test_ctrl_c_during_a_kernel_is_a_keyboard_interrupt():
    rows, terms = np.ones((4_000, 64), np.float32), pairwise.plain_terms(64)
    pairwise.nearest(rows[:1], rows, terms)  # compiles

    def work_until_interrupted():
        signal.setitimer(signal.ITIMER_REAL, 0.002)
        for _ in range(1_000):
            pairwise.nearest(rows, rows, terms)

    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            work_until_interrupted()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)
