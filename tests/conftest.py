from typing import NamedTuple

import pytest

from medoidal.cli import run


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def medoidal(capsys):
    """Run the command in this process."""

    def command(*words):
        status = run([str(word) for word in words])
        out, err = capsys.readouterr()
        return Ran(
            status, out, "".join(line for line in err.splitlines(True) if "Compiling" not in line)
        )

    return command
