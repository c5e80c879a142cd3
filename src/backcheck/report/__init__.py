"""Turns the results of runs into metrics and leaderboards, and writes runs and audits as HTML pages."""

from backcheck.report._exports import export, is_earlier_export, is_export, table_exports
from backcheck.report._html import write_audit_html, write_html
from backcheck.report._provenance import provenance
from backcheck.report._run import Run, read_run, write_run
from backcheck.report._sarif import is_our_sarif, write_sarif
from backcheck.report._summary import Summary, summarise
from backcheck.report._tables import printed_tables

__all__ = [
    "Run",
    "Summary",
    "export",
    "is_earlier_export",
    "is_export",
    "is_our_sarif",
    "printed_tables",
    "provenance",
    "read_run",
    "summarise",
    "table_exports",
    "write_audit_html",
    "write_html",
    "write_run",
    "write_sarif",
]
