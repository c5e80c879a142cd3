"""From results to figures, and from figures to one HTML page."""

from backcheck.report._html import write_audit_html, write_html
from backcheck.report._run import Run, read_run, write_run
from backcheck.report._summary import Summary, summarise
from backcheck.report._tables import pair_table

__all__ = [
    "Run",
    "Summary",
    "pair_table",
    "read_run",
    "summarise",
    "write_audit_html",
    "write_html",
    "write_run",
]
