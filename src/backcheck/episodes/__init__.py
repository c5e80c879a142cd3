"""Runs the rows of a training corpus as conversations with tools, for training. These names are public.

The tools run code in sandboxed workers. `backcheck.rewards` lists the environment variables that set them up.
"""

from backcheck.episodes._episode import Episode
from backcheck.episodes._trl import TrlEnvironment

__all__ = ["Episode", "TrlEnvironment"]
