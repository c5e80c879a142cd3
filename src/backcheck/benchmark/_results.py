"""Defines the fields that every benchmark family stores about one model's attempt at one item."""

from typing import Literal, Self, TypeAlias

from pydantic import BaseModel

from backcheck.storage import Record, Sent, Text, Usage

Mode: TypeAlias = Literal["no_tools", "tools", "agent"]


class Step(BaseModel):
    """A step is one tool call: the program that the model sent, and the output that it got back."""

    code: Text
    output: Text


class Result(Record):
    """One line of `results.jsonl`. It is also saved while unfinished, so that a run can resume."""

    suite: str
    """The family's name."""
    model: str
    item: int | str
    epoch: int
    """The number of this independent repeat of the item, counted from 1."""
    mode: Mode = "no_tools"
    passed: bool | None = None
    unscored: bool = False
    """True if an error outside the answer, such as a failed call, stopped the grading."""
    detail: Text = ""
    fingerprint: str | None = None
    """A hash of the item. Results from different runs are compared only if their hashes are equal."""
    usage: Usage = Usage()
    sent: Sent | None = None
    """The generation settings that were sent with the last call."""
    steps: list[Step] = []  # noqa: RUF012 - pydantic copies defaults.
    """The programs that were run for the model, whether it sent them as tool calls or in its text."""
    tool_calls: int = 0
    """The calls that the model made through its provider's interface for tools, valid or not."""

    def key(self) -> tuple[str, Mode, str, int]:
        return self.model, self.mode, str(self.item), self.epoch

    @property
    def entrant(self) -> str:
        """Return the name under which reports list this result's model."""
        return f"{self.model} with tools" if self.mode == "tools" else self.model

    @property
    def unit(self) -> str:
        """Return the statistical sampling unit, which by default is the item.

        Results with the same unit, such as an item's epochs, are not independent, and so are averaged first.
        """
        return f"{self.item}/{self.fingerprint}"

    @property
    def judges(self) -> dict[str, Usage]:
        """Return the usage of each judge that was asked about this result."""
        return {}

    def left_unscored(self, reason: str) -> Self:
        return self.model_copy(update={"unscored": True, "detail": f"Unscored: {reason}."})
