"""What every family keeps of one entrant's go at one item."""

from typing import Literal, Self, TypeAlias

from pydantic import BaseModel

from backcheck.storage import Record, Sent, Text, Usage

Mode: TypeAlias = Literal["no_tools", "tools", "agent"]


class Step(BaseModel):
    """A program that the model ran or tried out, and what came of it."""

    code: Text
    output: Text


class Result(Record):
    """A line of `results.jsonl` and, at each step on the way there, of the family's journal."""

    suite: str
    model: str
    item: int | str
    epoch: int
    mode: Mode = "no_tools"
    passed: bool | None = None
    unscored: bool = False
    detail: Text = ""
    fingerprint: str | None = None
    """Of the item. Results pair up across runs only where this is equal."""
    usage: Usage = Usage()
    sent: Sent | None = None
    """With its last call."""
    steps: list[Step] = []  # noqa: RUF012 - pydantic copies defaults.

    def key(self) -> tuple[str, Mode, str, int]:
        return self.model, self.mode, str(self.item), self.epoch

    @property
    def entrant(self) -> str:
        return f"{self.model} with tools" if self.mode == "tools" else self.model

    @property
    def unit(self) -> str:
        """Results that share it are not independent, and are averaged before anything else."""
        return f"{self.item}/{self.fingerprint}"

    @property
    def judges(self) -> dict[str, Usage]:
        """Those that were asked about it, and what that took."""
        return {}

    def left_unscored(self, reason: str) -> Self:
        return self.model_copy(update={"unscored": True, "detail": f"Unscored: {reason}."})
