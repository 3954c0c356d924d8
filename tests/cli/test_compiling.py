import runpy
import subprocess
import sys

import numba
import pytest
from numba.core import event

from medoidal._kernels.jit import _Kernel
from medoidal._kernels.pairwise import pack
from medoidal.cli import compiling
from medoidal.cli.engine import running
from tests.cli.test_commands import PENGUINS


def compile_something(dispatcher=pack):
    with event.trigger_event("numba:compile", data={"dispatcher": dispatcher}):
        pass


def test_the_helper_compiles_only_what_a_fit_calls(medoidal, monkeypatch):
    calls, call = set(), _Kernel.__call__

    def noted(kernel, *arguments):
        calls.add((kernel, *map(numba.typeof, arguments)))
        return call(kernel, *arguments)

    monkeypatch.setattr(_Kernel, "__call__", noted)
    runpy.run_module(compiling.HELPER[-1], run_name="__main__")
    compiled_ahead = calls.copy()
    calls.clear()
    assert medoidal("cluster", PENGUINS).status == 0
    assert set() < compiled_ahead <= calls


@pytest.mark.parametrize(("jobs", "fits", "n_helpers"), [(2, True, 1), (1, True, 0), (2, False, 0)])
def test_one_helper_starts_for_a_fit_and_ends_with_it(jobs, fits, n_helpers, monkeypatch, capsys):
    helpers, start = [], subprocess.Popen

    def sleeper(_, **streams):
        helpers.append(start([sys.executable, "-c", "import time; time.sleep(60)"], **streams))
        return helpers[-1]

    def interrupted_run():
        with running({"scheduler": None, "jobs": jobs}, fits=fits):
            assert not helpers
            compile_something()
            compile_something()
            raise KeyboardInterrupt

    monkeypatch.setattr(subprocess, "Popen", sleeper)
    with pytest.raises(KeyboardInterrupt):
        interrupted_run()
    assert [bool(helper.returncode) for helper in helpers] == [True] * n_helpers
    assert capsys.readouterr().err.count("Compiling") == 1


def test_a_helper_that_cannot_start_does_not_end_the_run(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(compiling, "HELPER", [str(tmp_path / "missing")])
    with compiling.watch_compiling(with_helper=True):
        compile_something()
    assert "Compiling" in capsys.readouterr().err


def test_no_helper_starts_where_there_is_no_cache_to_share(monkeypatch):
    started = []
    monkeypatch.setattr(subprocess, "Popen", lambda command, **_: started.append(command))
    with compiling.watch_compiling(with_helper=True):
        compile_something(numba.njit(lambda: 0))
    assert not started


def test_the_helper_imports_nothing_from_the_users_folder(tmp_path):
    (tmp_path / "numpy.py").write_text("raise SystemExit(3)")
    assert subprocess.run(compiling.HELPER, cwd=tmp_path, check=False).returncode == 0
