"""What an evaluation keeps of each question."""

from typing import Literal, Self, TypeAlias

from pydantic import BaseModel

from backcheck.families.quiz._marking import mark
from backcheck.families.quiz._question import Question
from backcheck.runs import Record, Text, Usage

Mode: TypeAlias = Literal["no_tools", "tools", "agent"]


class Step(BaseModel):
    """A program that the model ran, and what came of it."""

    code: Text
    output: Text


class QuizResult(Record):
    """A line of `results.jsonl`. An unparsed reply has not `passed`; an unscored one has None."""

    suite: str = "quiz"
    model: str
    item: str
    epoch: int
    mode: Mode
    passed: bool | None = None
    outcome: Literal["right", "wrong", "unparsed", "unscored"] = "unscored"
    given: Text | None = None
    expected: Text
    template: Text
    difficulty: Text | None
    strategy: Text | None
    options: int
    needs_file: bool
    """The bars are not in the prompt, so that without tools the answer can only be guessed."""
    guessable: bool
    fingerprint: str
    detail: Text = ""
    cut_off: bool = False
    usage: Usage = Usage()
    reply: Text = ""
    steps: list[Step] = []  # noqa: RUF012 - pydantic copies defaults.
    prompt: Text = ""

    @classmethod
    def pending(cls, question: Question, *, model: str, item: str, epoch: int, mode: Mode) -> Self:
        return cls(
            model=model,
            item=item,
            epoch=epoch,
            mode=mode,
            expected=question.letter if question.options else question.answer,
            template=question.type,
            difficulty=question.difficulty,
            strategy=question.strategy_name,
            options=len(question.options),
            needs_file=not question.has_inline_bars,
            guessable=question.guessable,
            fingerprint=question.fingerprint,
        )

    def marked(self, question: Question, reply: str) -> Self:
        given, is_right = mark(question, reply)
        outcome = "right" if is_right else "unparsed" if given is None else "wrong"
        return self.model_copy(
            update={"passed": is_right, "outcome": outcome, "given": given, "reply": reply}
        )

    def key(self) -> tuple[str, str, str, int]:
        return self.model, self.mode, self.item, self.epoch
