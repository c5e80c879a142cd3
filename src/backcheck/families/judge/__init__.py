"""Judges, measured against execution."""

from backcheck.families.judge._family import JUDGE

__all__ = ["JUDGE"]
