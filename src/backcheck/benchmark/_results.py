"""This module holds the fields that every family stores about one entrant's attempt at one item."""

from typing import Literal, Self, TypeAlias

from pydantic import BaseModel

from backcheck.storage import Record, Sent, Text, Usage

Mode: TypeAlias = Literal["no_tools", "tools", "agent"]


class Step(BaseModel):
    """A step is one tool call: the program that the model sent, and the output that it got back."""

    code: Text
    output: Text


class Result(Record):
    """A result is a line of `results.jsonl`. While unfinished, it is saved in the family's journal."""

    suite: str
    model: str
    item: int | str
    epoch: int
    mode: Mode = "no_tools"
    passed: bool | None = None
    unscored: bool = False
    detail: Text = ""
    fingerprint: str | None = None
    """A hash of the item. Results from different runs are paired only if their hashes are equal."""
    usage: Usage = Usage()
    sent: Sent | None = None
    """The settings that were sent with the last call."""
    steps: list[Step] = []  # noqa: RUF012 - pydantic copies defaults.

    def key(self) -> tuple[str, Mode, str, int]:
        return self.model, self.mode, str(self.item), self.epoch

    @property
    def entrant(self) -> str:
        return f"{self.model} with tools" if self.mode == "tools" else self.model

    @property
    def unit(self) -> str:
        """Return the unit of sampling. Results of one unit are not independent, and are averaged first."""
        return f"{self.item}/{self.fingerprint}"

    @property
    def judges(self) -> dict[str, Usage]:
        """Return the usage of each judge that was asked about this result."""
        return {}

    def left_unscored(self, reason: str) -> Self:
        return self.model_copy(update={"unscored": True, "detail": f"Unscored: {reason}."})
