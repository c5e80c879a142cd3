"""A question file's records: ours, mined ones and Backtrader-Bench's own."""

import logging
import re
from functools import cached_property
from typing import Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    JsonValue,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from backcheck.errors import InputError
from backcheck.families.portfolio import PortfolioSetup
from backcheck.families.quiz._bars import BarsKey
from backcheck.families.quiz._prompt import LETTERS
from backcheck.families.quiz._setup import Ask, Scenario
from backcheck.families.quiz._verifier import Verifier
from backcheck.storage import Record, RecordSource, Text, digest, read_numbered

_log = logging.getLogger(__name__)

VERSION = 1
"""Goes up with any change to what a seed gives. Stored questions are verified whatever it is."""
MAX_QUESTION_CHARACTERS = 200_000

_OPTIONS = re.compile("".join(rf"^[ \t]*{letter}[.)] +(\S.*)\n+" for letter in LETTERS), re.MULTILINE)


class Setup(BaseModel):
    """What it takes to work a generated question out again."""

    model_config = ConfigDict(frozen=True)

    version: int = VERSION
    scenario: Scenario
    ask: Ask
    bars: BarsKey
    seal: str
    """Of the text before the options, so that a change to it is seen."""


class Question(Record):
    id: Text | int | None = None
    question: Text
    answer: Text
    """A letter or, where there are no options, the value."""
    benchmark: Text = "backtrader"
    author: Text | None = None
    type: Text = "unknown"
    difficulty: Text | None = None
    strategy_name: Text | None = None
    strategy_params: dict[str, JsonValue] = {}  # noqa: RUF012 - pydantic copies defaults.
    config: dict[str, JsonValue] = {}  # noqa: RUF012
    guessable: bool = True
    """Whether the prompt names real bars, or the options were not made to hide the right one."""
    setup: Setup | None = None
    verifier: Verifier | None = None
    portfolio: PortfolioSetup | None = None
    """In place of `setup`, for a question about a fund. Other questions are written without the field."""

    @model_serializer(mode="wrap")
    def _without_no_portfolio(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in dump(self).items() if name != "portfolio" or value}

    @field_validator("question")
    @classmethod
    def _is_plain(cls, text: str) -> str:
        if len(text) > MAX_QUESTION_CHARACTERS:
            raise ValueError(f"it is longer than the limit of {MAX_QUESTION_CHARACTERS:,} characters")
        return text.replace("\r\n", "\n")

    @field_validator("type", "difficulty", "strategy_name")
    @classmethod
    def _is_lower_case(cls, name: str | None) -> str | None:
        return name and name.strip().lower()

    @model_validator(mode="after")
    def _has_a_usable_key(self) -> Self:
        if self.options and self.letter not in list(LETTERS):
            raise ValueError(f"the field 'answer' must be A, B, C or D, not {self.answer!r:.40}")
        if not self.options and (self.letter in list(LETTERS) or not self.letter):
            raise ValueError("the question has no options on lines that begin 'A. ' to 'D. '")
        return self

    @property
    def letter(self) -> str:
        return self.answer.strip().upper()

    @cached_property
    def _parts(self) -> tuple[str, list[str]]:
        listings = list(_OPTIONS.finditer(self.question + "\n"))
        if not listings:
            return self.question.partition("\n\nEnd with your answer in")[0].strip(), []
        return self.question[: listings[-1].start()].strip(), [each.strip() for each in listings[-1].groups()]

    @property
    def stem(self) -> str:
        """The text before the options or the answer's form."""
        return self._parts[0]

    @property
    def options(self) -> list[str]:
        return self._parts[1]

    @property
    def value(self) -> str:
        """The key's answer, as printed."""
        return self.options[LETTERS.index(self.letter)] if self.options else self.answer

    @property
    def has_inline_bars(self) -> bool:
        return self.setup is not None and self.setup.bars.source == "prompt"

    @property
    def fingerprint(self) -> str:
        keys = [self.setup.bars] if self.setup else self.verifier.bars if self.verifier else []
        markets = [self.portfolio] if self.portfolio else keys
        return digest([self.question, self.value, *(each.fingerprint for each in markets)])


def read_questions(source: RecordSource) -> dict[int, Question]:
    """By line number, or by position in an array."""
    questions: dict[int, Question] = {}
    by_id: dict[str, dict[str, int]] = {}
    for number, place, question in read_numbered(source, Question):
        if questions.setdefault(number, question) is not question:
            raise InputError(f"{place}: put each question on a line of its own, or all of them in one array.")
        if question.id is not None:
            first = by_id.setdefault(str(question.id), {}).setdefault(question.fingerprint, number)
            if first != number:
                raise InputError(
                    f"{place}: the question with the id {question.id!r:.60} is a duplicate of number "
                    f"{first}, and would count twice. Remove it."
                )
    if not questions:
        raise InputError("There are no questions in that file.")
    if shared := [name for name, each in by_id.items() if len(each) > 1]:
        _log.warning(
            "The id %.60r is duplicated on %d different questions, so all are named by their place instead.",
            shared[0],
            len(by_id[shared[0]]),
        )
    return questions


def by_item(questions: dict[int, Question]) -> dict[str, Question]:
    """By their ids or, unless each has one of its own, by their place among the others."""
    ids = [str(question.id) for question in questions.values() if question.id is not None]
    items = ids if len(set(ids)) == len(questions) else map(str, range(1, len(questions) + 1))
    return dict(zip(items, questions.values(), strict=True))
