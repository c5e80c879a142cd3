"""Defines a verdict, which records what grading found out about one answer."""

from typing import Self

from pydantic import ConfigDict

from backcheck.benchmark._tasks import TaskId
from backcheck.engine import Failure
from backcheck.storage import Record, Text


class Verdict(Record):
    """The outcome of grading one answer, stage by stage. A family may add fields of its own.

    A stage, such as `ran`, is false if it or an earlier stage failed, and None if it was not checked.
    """

    model_config = ConfigDict(extra="allow")

    task_id: TaskId
    compiled: bool | None = None
    ran: bool | None = None
    traded: bool | None = None
    trades: int | None = None
    final_value: float | None = None
    causal: bool | None = None
    """True if the look-ahead check found nothing, and false if it found look-ahead."""
    faithful: bool | None = None
    """Whether the answer's fills equal the expected fills. None if the task has no expected fills."""
    timing: float | None = None
    """How well the answer's trades match the expected trades in bar and side, from 0 to 1."""
    sizing: float | None = None
    """The fraction of the matching trades that have the right size too."""
    judged: bool | None = None
    """Whether a judge model accepted the answer, or None if no judge was asked or none replied."""
    passed: bool | None = None
    failure: str | None = None
    """The name of the reason why the answer did not pass, such as `syntax_error`."""
    detail: Text = ""
    line: int | None = None
    """The line of `code` that caused the failure, counted from 1."""
    hint: str | None = None
    reward: float | None = None
    unscored: bool = False
    """True if an error outside the answer stopped the grading. `detail` describes the error."""
    judge_reason: Text | None = None
    notes: list[Text] = []  # noqa: RUF012 - pydantic copies defaults.
    code: Text | None = None
    bars: str | None = None
    """A hash that identifies the bars that the code was run on."""
    engine: str | None = None
    """It is "stock" if a backtest used unpatched Backtrader, "fast" if none did, or None if none finished."""

    @property
    def needs_judge(self) -> bool:
        """Return whether the answer trades, and nothing has yet checked it against the description."""
        # An answer that failed for look-ahead is judged too. The report needs that for the pass rate of the
        # QuantCode-Bench paper, which depends on the judge alone.
        has_not_passed = self.passed is None or bool(self.failure)
        return bool(self.traded) and self.faithful is None and self.judged is None and has_not_passed

    def failing(self, failure: Failure) -> Self:
        """Return a copy that has failed in this way, with no reward."""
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
        """Return the verdict for a reply truncated by the token limit. Any failure is blamed on the limit."""
        if not self.failure:
            return self
        detail = f"The reply was cut off by the token limit. {self.detail}"
        hint = "Answer more briefly, with the code first."
        return self.model_copy(update={"failure": "cut_off", "detail": detail, "hint": hint})
