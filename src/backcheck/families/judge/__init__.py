"""The family `judge` measures how often a judge model disagrees with what execution shows."""

from backcheck.families.judge._family import JUDGE

__all__ = ["JUDGE"]
