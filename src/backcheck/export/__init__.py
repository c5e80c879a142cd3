"""Writes generated tasks in other harnesses' formats."""

from backcheck.export._harbor import write_harbor

__all__ = ["write_harbor"]
