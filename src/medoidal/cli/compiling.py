"""The first run on a machine: it says why it is slow, and shares the compiling with a helper."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click
from numba.core import event

# Numba compiles one kernel at a time in a process. -P keeps the user's folder off the import path.
HELPER = [sys.executable, "-P", "-m", "medoidal.solvers.warm_up"]


@contextmanager
def watch_compiling(with_helper: bool) -> Iterator[None]:
    """The run never waits for the helper, and compiles whatever that has not reached."""
    listener = _FirstCompile(with_helper)
    try:
        with event.install_listener("numba:compile", listener):
            yield
    finally:
        if listener.helper:
            listener.helper.kill()
            listener.helper.wait()


class _FirstCompile(event.Listener):
    def __init__(self, with_helper: bool) -> None:
        self.with_helper, self.seen = with_helper, False
        self.helper: subprocess.Popen[bytes] | None = None

    def on_start(self, compiling: event.Event) -> None:
        if self.seen:
            return
        self.seen, nowhere = True, subprocess.DEVNULL
        click.echo("Compiling for this machine. Later runs start sooner.", err=True)
        if self.with_helper and compiling.data["dispatcher"].stats.cache_path:
            with suppress(OSError):  # as at a limit on processes
                self.helper = subprocess.Popen(
                    HELPER, stdin=nowhere, stdout=nowhere, stderr=nowhere
                )

    def on_end(self, _: event.Event) -> None:
        pass
