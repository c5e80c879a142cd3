"""Episodes as TRL's `environment_factory` takes them."""

from typing import Any

from backcheck.benchmark import CODE_ARGUMENT, TOOLS
from backcheck.episodes._episode import Episode


class TrlEnvironment:
    """`GRPOTrainer(environment_factory=TrlEnvironment, reward_funcs=backcheck.rewards.reward, ...)`.

    TRL shows an environment no reply, so the reward function does the scoring. It offers each other public
    method as a tool.
    """

    def reset(self, **row: Any) -> str:
        """TRL adds what this returns to the prompt."""
        self._episode = Episode(row)
        return f"\n\n{self._episode.note()}"

    def python(self, code: str) -> str:
        return self._episode.call("python", code)

    def practice(self, code: str) -> str:
        return self._episode.call("practice", code)


# TRL reads a tool's description from its docstring.
for _name, _description in TOOLS.items():
    getattr(TrlEnvironment, _name).__doc__ = f"{_description}\n\nArgs:\n    code: {CODE_ARGUMENT}"
