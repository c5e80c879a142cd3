"""Runs a corpus's rows as conversations with tools, for training. These names are public.

The tools run in the workers that `backcheck.rewards` describes, under the same environment variables.
"""

from backcheck.episodes._episode import Episode
from backcheck.episodes._trl import TrlEnvironment

__all__ = ["Episode", "TrlEnvironment"]
