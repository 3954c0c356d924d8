"""Where a command's work runs, and what the user sees meanwhile."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from medoidal._base.parallel import Workers
from medoidal.cli.compiling import watch_compiling
from medoidal.cli.inputs import Options

CONNECT_SECONDS = 20


@contextmanager
def running(options: Options, *, fits: bool = True) -> Iterator[Workers]:
    with ExitStack() as stack:
        address, jobs = options["scheduler"], options["jobs"]
        stack.enter_context(watch_compiling(with_helper=fits and Workers.of(jobs).threads > 1))
        executor = stack.enter_context(_client(address, jobs)) if address else None
        yield Workers.of(jobs, executor, verbose=sys.stderr.isatty())


@contextmanager
def _client(address: str, jobs: int | None) -> Iterator[Any]:
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise ImportError(
            '--scheduler needs Dask. In a clone of medoidal, run: pip install ".[dask]"'
        ) from None
    with ExitStack() as stack:
        target: Any = address
        if address == "local":
            # Left to its defaults, a cluster serves its dashboard on every interface.
            target = stack.enter_context(
                LocalCluster(
                    n_workers=Workers.of(jobs).threads,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                    silence_logs=logging.CRITICAL,
                )
            )
        client = stack.enter_context(Client(target, timeout=CONNECT_SECONDS, set_as_default=False))
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        yield client
