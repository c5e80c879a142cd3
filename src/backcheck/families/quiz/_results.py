"""Defines the result that an evaluation stores for each quiz question."""

from typing import Any, Literal, Self

from backcheck.benchmark import Result
from backcheck.families.quiz._marking import mark
from backcheck.families.quiz._question import Question
from backcheck.storage import Text


class QuizResult(Result):
    """One model's or baseline's answer to one question.

    `passed` is False if the answer is wrong or if none could be parsed from the reply. It is None if the
    result is unscored, which means that there is no reply to mark.
    """

    suite: str = "quiz"
    outcome: Literal["right", "wrong", "unparsed", "unscored"] = "unscored"
    given: Text | None = None
    """The letter or the value that the reply gives."""
    expected: Text
    template: Text
    """The kind of question, such as "max_drawdown"."""
    difficulty: Text | None
    strategy: Text | None
    options: int
    """The number of options, which is 0 for a free response."""
    needs_file: bool
    """True if the bars are not in the prompt, so that a model without tools can only guess."""
    guessable: bool
    """True if the prompt names real bars, or if the options may reveal which is right."""
    cut_off: bool = False
    """True if the reply stopped at the token limit."""
    reply: Text = ""
    prompt: Text = ""

    @classmethod
    def pending(cls, question: Question, **key: Any) -> Self:
        """Return a result with no reply yet.

        `key` holds the fields that identify the result: `model`, `item`, `epoch` and `mode`.
        """
        return cls(
            **key,
            expected=question.letter if question.options else question.answer,
            template=question.type,
            difficulty=question.difficulty,
            strategy=question.strategy_name,
            options=len(question.options),
            needs_file=not question.has_inline_bars,
            guessable=question.guessable,
            fingerprint=question.fingerprint,
        )

    def with_reply(self, question: Question, reply: str) -> Self:
        """Return a copy that holds the reply and whether it is right."""
        answer, is_right = mark(question, reply)
        outcome = "right" if is_right else "wrong"
        if answer is None:
            outcome = "unparsed"
        return self.model_copy(
            update={"passed": is_right, "outcome": outcome, "given": answer, "reply": reply}
        )
