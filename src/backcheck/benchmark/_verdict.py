"""What grading found out about one answer."""

from typing import Self

from pydantic import ConfigDict

from backcheck.benchmark._tasks import TaskId
from backcheck.engine import Failure
from backcheck.storage import Record, Text


class Verdict(Record):
    """A stage is false if it or an earlier one failed, and None if it was not checked.

    A family may add fields of its own.
    """

    model_config = ConfigDict(extra="allow")

    task_id: TaskId
    compiled: bool | None = None
    ran: bool | None = None
    traded: bool | None = None
    trades: int | None = None
    final_value: float | None = None
    causal: bool | None = None
    faithful: bool | None = None
    timing: float | None = None
    sizing: float | None = None
    judged: bool | None = None
    """The judge's own verdict; None where no judge gave one."""
    passed: bool | None = None
    failure: str | None = None
    detail: Text = ""
    line: int | None = None
    """A line of `code`, from 1."""
    hint: str | None = None
    reward: float | None = None
    unscored: bool = False
    """Something outside the answer kept it from a full verdict. `detail` says what."""
    judge_reason: Text | None = None
    notes: list[Text] = []  # noqa: RUF012 - pydantic copies defaults.
    code: Text | None = None
    bars: str | None = None
    """The fingerprint of the bars that the code was run on."""
    engine: str | None = None
    """`stock` if a run was on stock Backtrader, and otherwise `fast`; None if it did not finish."""

    @property
    def needs_judge(self) -> bool:
        """It trades, and nothing has yet said whether it is the strategy that was asked for."""
        is_open = self.passed is None or bool(self.failure)
        return bool(self.traded) and self.faithful is None and self.judged is None and is_open

    def failing(self, failure: Failure) -> Self:
        return self.model_copy(
            update={
                "passed": False,
                "reward": 0.0,
                "failure": failure.name,
                "detail": f"Line {failure.line}: {failure.detail}" if failure.line else failure.detail,
                "line": failure.line,
                "hint": failure.hint,
            }
        )

    def left_unscored(self, reason: str) -> Self:
        return self.model_copy(update={"unscored": True, "reward": None, "detail": f"Unscored: {reason}."})

    def cut_off(self) -> Self:
        """The verdict on a reply that the token limit ended: a failure is put down to that."""
        if not self.failure:
            return self
        detail = f"The reply was cut off by the token limit. {self.detail}"
        hint = "Answer more briefly, with the code first."
        return self.model_copy(update={"failure": "cut_off", "detail": detail, "hint": hint})
