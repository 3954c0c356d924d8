import pytest

from medoidal.data import npy, pieces, spool


@pytest.fixture
def small_pieces(monkeypatch):
    """Make a few kilobytes behave as gigabytes do: many pieces, most of them on disk."""
    monkeypatch.setattr(pieces, "PIECE_BYTES", 2048)
    monkeypatch.setattr(spool, "HELD_BYTES", 4096)
    monkeypatch.setattr(npy, "HELD_BYTES", 4096)
