"""One attempt at a new question, as far as it has come."""

from typing import Literal, TypeAlias, get_args

from pydantic import BaseModel

from backcheck.benchmark import Step
from backcheck.families.quiz._question import Question
from backcheck.families.quiz._verifier import Verifier
from backcheck.storage import Record, Text, Usage

Status: TypeAlias = Literal[
    "malformed", "verifier_failed", "duplicate", "too_easy", "kept", "needs_review", "unscored"
]
STATUSES: tuple[Status, ...] = get_args(Status)


class Variant(BaseModel):
    """What the verifier printed for one seed and one pair of markets."""

    verifier: Verifier
    sentence: Text
    value: Text
    is_askable: bool
    """Its sentence and its bars tell it from the others."""


class Trial(BaseModel):
    expected: str
    given: str | None
    reply: Text


class Candidate(Record):
    """A line of `candidates.jsonl`. It has a `status` once it has gone as far as it can."""

    attempt: int
    status: Status | None = None
    detail: Text = ""
    review: Literal["accepted", "rejected"] | None = None
    suggested_topic: str
    topics: list[str] = []  # noqa: RUF012 - pydantic copies defaults.
    sentence: Text = ""
    code: Text = ""
    rationale: Text = ""
    reply: Text | None = None
    """The generator's."""
    variants: list[Variant] = []  # noqa: RUF012
    question: Question | None = None
    is_new: bool = False
    """It was compared with the earlier ones, and is like none."""
    trials: list[Trial] = []  # noqa: RUF012
    tool_trial: Trial | None = None
    steps: list[Step] = []  # noqa: RUF012
    generator_usage: Usage = Usage()
    solver_usage: Usage = Usage()
    seconds: float = 0

    def key(self) -> int:
        return self.attempt

    @property
    def is_finished(self) -> bool:
        return self.status not in (None, "unscored")
