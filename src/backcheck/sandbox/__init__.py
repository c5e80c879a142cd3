"""Run Python under limits, in a fresh confined process each time. Knows nothing of trading."""

from backcheck.sandbox._confinement import reading_rules
from backcheck.sandbox._limits import MEGABYTE, Limits, Stop
from backcheck.sandbox._pool import Closable, Outcome, Preload, Sandbox, checked_python

__all__ = [
    "MEGABYTE",
    "Closable",
    "Limits",
    "Outcome",
    "Preload",
    "Sandbox",
    "Stop",
    "checked_python",
    "reading_rules",
]
