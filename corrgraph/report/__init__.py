"""One HTML file about a fitted screen, which works offline."""

from corrgraph.report.page import write_report

__all__ = ["write_report"]
