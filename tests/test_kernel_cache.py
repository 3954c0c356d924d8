import ast
import importlib
import os
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from medoidal._kernels import disk_cache
from medoidal._kernels.jit import kernel

MODULES = {
    "constants": "STEP = 1\n",
    "callee": (
        "from medoidal.constants import (\n    STEP,\n)\n@kernel\ndef add(x): return x + STEP"
    ),
    "caller": "from medoidal import callee\n@kernel\ndef twice(x): return 2 * callee.add(x)",
}


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Import three small modules, which stand in for the package, as a new process would."""
    package = importlib.import_module("medoidal")
    monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path)])
    monkeypatch.setattr(disk_cache, "_PACKAGE", tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "_kernels").mkdir()
    (tmp_path / "_kernels/jit.py").touch()
    for name, text in MODULES.items():
        (tmp_path / f"{name}.py").write_text(f"from medoidal._kernels.jit import kernel\n{text}")

    def forget():
        for remembering in (disk_cache._read, disk_cache._digest, disk_cache._remove_stale):
            remembering.cache_clear()
        for name in MODULES:
            sys.modules.pop(f"medoidal.{name}", None)
            vars(package).pop(name, None)

    def run():
        forget()
        twice = importlib.import_module("medoidal.caller").twice
        return twice(10), "loaded" if twice.stats.cache_hits else "compiled"

    yield run
    forget()


@pytest.mark.parametrize(
    ("name", "old", "new", "result"), [("callee", "x +", "x -", 18), ("constants", "1", "5", 30)]
)
def test_an_upgrade_never_runs_old_kernels_and_removes_them(
    start, tmp_path, name, old, new, result
):
    assert [start(), start()] == [(22, "compiled"), (22, "loaded")]
    before = set(tmp_path.rglob("*.nb?"))
    next(iter(before)).with_name("removed.kernel-1.py311.nbi").touch()
    path = tmp_path / f"{name}.py"
    path.write_text(path.read_text().replace(old, new))
    assert start() == (result, "compiled")
    after = set(tmp_path.rglob("*.nb?"))
    assert len(after) == len(before)
    assert not after & before


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_cache_is_compiled_again(start, tmp_path, suffix, kept):
    start()
    for path in tmp_path.rglob(f"*.{suffix}"):
        data = path.read_bytes()
        middle = int(len(data) * kept)
        path.write_bytes(data[:middle] + bytes(64) + data[middle + 64 :] if kept else b"")
    assert [start(), start()] == [(22, "compiled"), (22, "loaded")]


def test_a_cache_that_cannot_be_written_does_not_end_the_run(start, tmp_path):
    start()
    for path in list(tmp_path.rglob("*.nb?")):
        path.unlink()
        path.mkdir()
    assert start() == (22, "compiled")


def test_kernels_compile_where_numba_is_turned_off(tmp_path):
    code = (
        "import numba, numpy; from medoidal._kernels.pairwise import pack\n"
        "print(pack(numpy.ones((16, 4), 'f')).sum(), numba.config.DISABLE_JIT)"
    )
    settings = os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=settings).split() == [
        b"64.0",
        b"1",
    ]


def test_every_import_is_of_the_form_that_the_cache_follows():
    for path in Path(disk_cache.__file__).parents[1].rglob("*.py"):
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            assert not (isinstance(node, ast.ImportFrom) and node.level), path
            assert not (isinstance(node, ast.Import) and "medoidal" in ast.unparse(node)), path


def test_a_kernel_is_compiled_once_for_all_constants_that_another_passes(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    @kernel
    def doubled(number):
        return 2 * number

    @kernel
    def total():
        return doubled(1) + doubled(2)

    assert total() == 6
    assert len(doubled.signatures) == 1
