"""What an evaluation keeps of each question."""

from typing import Any, Literal, Self

from backcheck.benchmark import Result
from backcheck.families.quiz._marking import mark
from backcheck.families.quiz._question import Question
from backcheck.storage import Text


class QuizResult(Result):
    """An unparsed reply has not `passed`; an unscored one has None."""

    suite: str = "quiz"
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
    cut_off: bool = False
    reply: Text = ""
    prompt: Text = ""

    @classmethod
    def pending(cls, question: Question, **key: Any) -> Self:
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

    def marked(self, question: Question, reply: str) -> Self:
        given, is_right = mark(question, reply)
        outcome = "right" if is_right else "unparsed" if given is None else "wrong"
        return self.model_copy(
            update={"passed": is_right, "outcome": outcome, "given": given, "reply": reply}
        )
