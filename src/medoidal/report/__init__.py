"""One self-contained page that explains a model. Importing this needs the ``report`` extra."""

from medoidal.report.page import write_report

__all__ = ["write_report"]
