"""Adapts `Episode`, a conversation with tools, to the `environment_factory` of the TRL training library."""

from typing import Any

from backcheck.benchmark import CODE_ARGUMENT, TOOLS
from backcheck.episodes._episode import Episode


class TrlEnvironment:
    """Gives TRL an episode's tools, as in `GRPOTrainer(environment_factory=TrlEnvironment, ...)`.

    TRL offers every public method except `reset` to the model as a tool. TRL never passes the model's reply
    to this class, so `backcheck.rewards.reward` does the scoring.
    """

    def reset(self, **row: Any) -> str:
        """Start an episode on this row, and return the note on tools that TRL adds to the prompt."""
        self._episode = Episode(row)
        return f"\n\n{self._episode.note()}"

    def python(self, code: str) -> str:
        return self._episode.call("python", code)

    def practice(self, code: str) -> str:
        return self._episode.call("practice", code)


# TRL reads a tool's description from its docstring.
for _name, _description in TOOLS.items():
    getattr(TrlEnvironment, _name).__doc__ = f"{_description}\n\nArgs:\n    code: {CODE_ARGUMENT}"
