"""A progress bar on standard error, for work that turns out to be long."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

PATIENCE_SECONDS = 0.5


@contextmanager
def progress(description: str, total: int, shown: bool) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number of rows done so far."""
    due = time.monotonic() + PATIENCE_SECONDS
    bar = None

    def report(done: int) -> None:
        nonlocal bar
        if bar is None and shown and done < total and time.monotonic() > due:
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            bar = Progress(console=console, transient=console.is_terminal, redirect_stdout=False)
            cleanup.enter_context(bar).add_task(description, total=total)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as cleanup:
        yield report
