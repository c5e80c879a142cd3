"""Defines what an evaluation stores about each task, and each entrant's metrics over all tasks.

An entrant is a model, agent or baseline under test. Its answer goes through stages of grading, such as
compiled, ran and passed, and the outcome is a verdict. A judge is a model that assesses an answer.
"""

from typing import TypeAlias

from pydantic import BaseModel, ConfigDict, SerializeAsAny

from backcheck.benchmark._entrants import Standing
from backcheck.benchmark._results import Result
from backcheck.benchmark._verdict import Verdict
from backcheck.stats.rates import Rate
from backcheck.storage import Text, Usage

Funnel: TypeAlias = dict[str, Rate | None]
"""Maps each stage to its pass rate over the tasks where it was checked, or to None if it never was."""


class Turn(BaseModel):
    """A turn is one reply and its verdict. `verdict` is None until the reply has been graded."""

    model_config = ConfigDict(frozen=True)

    reply: Text
    cut_off: bool = False
    usage: Usage = Usage()
    verdict: SerializeAsAny[Verdict] | None = None
    grading_seconds: float = 0
    judge_usage: Usage = Usage()


class TaskResult(Verdict, Result):
    """A task's result is the verdict on an entrant's last reply, with the history of all its turns."""

    turns: int = 0
    generated: bool = False
    """True if the task is graded by execution alone, so that `passed` needs no judge."""
    level: int | None = None
    difficulty: Text | None = None
    source: Text | None = None
    timeframe: str | None = None
    voice: Text | None = None
    held_out_voice: bool | None = None
    """True if the task's voice occurs only in the test split."""
    judge: str | None = None
    """The judge's name, once it has given a verdict."""
    prompt: Text = ""
    history: list[Turn] = []  # noqa: RUF012 - pydantic copies defaults.

    @property
    def judges(self) -> dict[str, Usage]:
        return {self.judge or "": sum((turn.judge_usage for turn in self.history), Usage())}


class TaskStanding(Standing):
    """One entrant's metrics over all of a family's tasks."""

    judge: str | None
    success_stage: str
    """The last stage that was checked. `success_by_turn` and `pass_at_k` count passes of this stage."""
    generated_items: int
    stages: Funnel
    first_turn_stages: Funnel
    paper_passed: Rate | None
    """The pass rate as the QuantCode-Bench paper counts it: the judge may pass an answer that looks ahead."""
    mean_reward: float | None
    by: dict[str, dict[str, Funnel]]
    """Pass rates by group. For example, `by["level"]["2"]["ran"]` is the rate of `ran` on level-2 tasks."""
    success_by_turn: list[float]
    """The fraction of tasks that had succeeded by the first turn, by the second, and so on."""
    pass_at_k: dict[int, float]
    failures: dict[str, int]
    """The number of final replies with each kind of failure. Replies counted in `cut_off` are left out."""
    first_turn_failures: dict[str, int]
    """The number of first replies with each kind of failure, of which "cut_off" is one."""
    cut_off: int
    """The number of final replies that were truncated by the token limit and failed."""
    replies_cut_off: int
    """The number of replies, in any turn, that were truncated by the token limit."""
    judge_usage: Usage
    grading_seconds: float
    judge_cost: float | None
