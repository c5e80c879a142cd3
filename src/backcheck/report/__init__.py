"""Turns the results of runs into metrics and leaderboards, and writes runs and audits as HTML pages."""

from backcheck.report._html import write_audit_html, write_html
from backcheck.report._leaderboard import is_leaderboard, write_leaderboard
from backcheck.report._run import Run, read_run, write_run
from backcheck.report._sarif import is_our_sarif, write_sarif
from backcheck.report._summary import Summary, summarise
from backcheck.report._tables import pair_table

__all__ = [
    "Run",
    "Summary",
    "is_leaderboard",
    "is_our_sarif",
    "pair_table",
    "read_run",
    "summarise",
    "write_audit_html",
    "write_html",
    "write_leaderboard",
    "write_run",
    "write_sarif",
]
