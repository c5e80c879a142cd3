"""Defines the record of one attempt to mine a question, which is filled in step by step.

In mining, a generator model writes a question and a verifier, which is a program that computes the answer.
The record stores them as `sentence` and `code`. A solver model then tries the question, first without tools
and then with them.
"""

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
    """What the verifier printed for one seed and one pair of markets. `value` is the printed answer."""

    verifier: Verifier
    sentence: Text
    value: Text
    is_askable: bool
    """True if this variant may be the right option.

    A variant qualifies only if its question text or its bars differ from those of the earlier variants.
    Otherwise a solver could not tell which variant it is being asked about.
    """


class Trial(BaseModel):
    """One try by a solver. `given` is the letter that it chose, and `expected` is the right letter."""

    expected: str
    given: str | None
    reply: Text


class Candidate(Record):
    """A line of `candidates.jsonl`. The `status` is None while the attempt is under way."""

    attempt: int
    status: Status | None = None
    detail: Text = ""
    review: Literal["accepted", "rejected"] | None = None
    """A person's decision on a candidate whose status was "needs_review"."""
    suggested_topic: str
    """The topic that the generator was asked for. `topics` lists the topics that the verifier really uses."""
    topics: list[str] = []  # noqa: RUF012 - pydantic copies defaults.
    sentence: Text = ""
    code: Text = ""
    rationale: Text = ""
    reply: Text | None = None
    """The generator's whole reply."""
    variants: list[Variant] = []  # noqa: RUF012
    question: Question | None = None
    is_new: bool = False
    """True once the question has been compared with the earlier questions, and duplicates none."""
    trials: list[Trial] = []  # noqa: RUF012
    """The solver's tries without tools."""
    tool_trial: Trial | None = None
    steps: list[Step] = []  # noqa: RUF012
    """The programs that the solver ran in its try with tools."""
    generator_usage: Usage = Usage()
    solver_usage: Usage = Usage()
    seconds: float = 0

    def key(self) -> int:
        return self.attempt

    @property
    def is_finished(self) -> bool:
        return self.status not in (None, "unscored")
