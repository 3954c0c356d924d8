"""The ``medoidal`` command."""

import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from medoidal.cli.commands import medoidal

FAILED, INTERRUPTED = 1, 130


def main() -> NoReturn:
    # Unwinding, rather than dying, removes the drafts of files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(run(sys.argv[1:]))


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status. An error is one line on standard error."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            medoidal.main(arguments or ["--help"], "medoidal", standalone_mode=False)
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        return _fail("Interrupted. No output or model was changed.", INTERRUPTED)
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        return _fail("Out of memory. Try fewer --jobs, or a smaller --param sample_size=N.")
    except (ValueError, TypeError, ImportError) as error:
        return _fail(str(error))
    return 0


def _fail(message: str, status: int = FAILED) -> int:
    click.echo(f"Error: {printable(message)}", err=True)
    return status


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {printable(str(message))}", err=True)


def printable(text: str) -> str:
    """One line, in which users' text cannot steer the terminal."""
    return "".join(char if char.isprintable() else " " for char in text.strip())
