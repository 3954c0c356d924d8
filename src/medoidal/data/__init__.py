"""Files, tables and arrays as batches of rows, and results as files."""

from medoidal.data.arrays import WidthError, as_source, read
from medoidal.data.source import Source

__all__ = ["Source", "WidthError", "as_source", "read"]
