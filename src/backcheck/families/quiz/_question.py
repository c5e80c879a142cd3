"""Defines and reads the records of a question file.

A question has one of three origins. A generated question is made from a template (a fixed kind of question),
and has a `setup` or a `portfolio`. A mined question is written by a model, and has a `verifier`, the program
that computes its answer. A question published by the benchmark Backtrader-Bench has none of these.
"""

import logging
import re
from collections.abc import Sequence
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

from backcheck.benchmark import StoredRow, corpus_path, rows_to_ask
from backcheck.errors import InputError
from backcheck.families.quiz._bars import BarsKey, extract_table
from backcheck.families.quiz._portfolio_questions import PortfolioSetup
from backcheck.families.quiz._prompt import LETTERS
from backcheck.families.quiz._setup import Ask, Scenario
from backcheck.families.quiz._verifier import Verifier
from backcheck.storage import Record, RecordSource, Text, digest, read_numbered

_log = logging.getLogger(__name__)

VERSION = 2
"""The generator's version, which must be increased whenever a change makes a seed give different questions.

Questions stored by an earlier version can still be verified.
"""
MAX_QUESTION_CHARACTERS = 200_000
"""The limit on a question's length. It is several times the longest table of bars that a prompt may hold."""

_OPTIONS = re.compile("".join(rf"^[ \t]*{letter}[.)] +(\S.*)\n+" for letter in LETTERS), re.MULTILINE)


class Setup(BaseModel):
    """Everything needed to work out a generated question's answer again."""

    model_config = ConfigDict(frozen=True)

    version: int = VERSION
    scenario: Scenario
    """The strategy and its account."""
    ask: Ask
    """The template and its arguments."""
    bars: BarsKey
    seal: str
    """A hash of the text before the options, which shows whether that text was edited."""


class Question(Record):
    """One line of a question file. The field names are Backtrader-Bench's, with some additions."""

    id: Text | int | None = None
    question: Text
    answer: Text
    """The right option's letter or, for a question with no options, the value."""
    benchmark: Text = "backtrader"
    author: Text | None = None
    type: Text = "unknown"
    """The name of the question's template."""
    difficulty: Text | None = None
    strategy_name: Text | None = None
    strategy_params: dict[str, JsonValue] = {}  # noqa: RUF012 - pydantic copies defaults.
    config: dict[str, JsonValue] = {}  # noqa: RUF012
    """The symbol, the dates, the account and the strategy, in Backtrader-Bench's format."""
    guessable: bool = True
    """True if the prompt names real bars, or if the options may reveal which is right."""
    setup: Setup | None = None
    verifier: Verifier | None = None
    portfolio: PortfolioSetup | None = None
    """Used instead of `setup` in a question about a portfolio.

    Other questions are stored without this field.
    """

    @model_serializer(mode="wrap")
    def _omit_empty_portfolio(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in dump(self).items() if name != "portfolio" or value}

    @field_validator("question")
    @classmethod
    def _check_text(cls, text: str) -> str:
        if len(text) > MAX_QUESTION_CHARACTERS:
            raise ValueError(f"it is longer than the limit of {MAX_QUESTION_CHARACTERS:,} characters")
        return text.replace("\r\n", "\n")

    @field_validator("type", "difficulty", "strategy_name")
    @classmethod
    def _to_lower_case(cls, name: str | None) -> str | None:
        return None if name is None else name.strip().lower()

    @model_validator(mode="after")
    def _check_key(self) -> Self:
        if self.options and self.letter not in list(LETTERS):
            raise ValueError(f"the field 'answer' must be A, B, C or D, not {self.answer!r:.40}")
        if not self.options and (self.letter in list(LETTERS) or not self.letter):
            raise ValueError("the question has no options on lines that begin 'A. ' to 'D. '")
        return self

    @property
    def letter(self) -> str:
        return self.answer.strip().upper()

    @cached_property
    def _stem_and_options(self) -> tuple[str, list[str]]:
        option_lists = list(_OPTIONS.finditer(self.question + "\n"))
        if not option_lists:
            return self.question.partition("\n\nEnd with your answer in")[0].strip(), []
        return self.question[: option_lists[-1].start()].strip(), [
            option.strip() for option in option_lists[-1].groups()
        ]

    @property
    def stem(self) -> str:
        """The text before the options or, for a free response, before the required format of the answer."""
        return self._stem_and_options[0]

    @property
    def options(self) -> list[str]:
        return self._stem_and_options[1]

    @property
    def value(self) -> str:
        """The text of the right answer, such as "$12.50". It is never an option's letter."""
        return self.options[LETTERS.index(self.letter)] if self.options else self.answer

    @property
    def has_inline_bars(self) -> bool:
        """True if the prompt holds the table of bars, as that of a corpus's row does."""
        if self.setup:
            return self.setup.bars.source == "prompt"
        return self.author == "backcheck" and not self.verifier and bool(extract_table(self.question))

    @property
    def fingerprint(self) -> str:
        """A hash of the question's text, its answer and its markets."""
        if self.portfolio:
            markets = [self.portfolio.fingerprint]
        elif self.setup:
            markets = [self.setup.bars.fingerprint]
        else:
            markets = [key.fingerprint for key in self.verifier.bars] if self.verifier else []
        return digest([self.question, self.value, *markets])


def read_questions(source: RecordSource) -> dict[int, Question]:
    """Return the questions by line number or, in a JSON array, by position. Raises `InputError`.

    `source` may also be a corpus, whose test rows are then the questions.
    """
    if corpus := corpus_path(source):
        source = [_fields_of_row(row, place) for place, row in rows_to_ask(corpus)]
    questions: dict[int, Question] = {}
    # `numbers_by_id[id][fingerprint]` is the number of the first question with that id and fingerprint.
    numbers_by_id: dict[str, dict[str, int]] = {}
    for number, place, question in read_numbered(source, Question):
        if questions.setdefault(number, question) is not question:
            raise InputError(f"{place}: put each question on a line of its own, or all of them in one array.")
        if question.id is not None:
            first = numbers_by_id.setdefault(str(question.id), {}).setdefault(question.fingerprint, number)
            if first != number:
                raise InputError(
                    f"{place}: the question with the id {question.id!r:.60} is a duplicate of number "
                    f"{first}, and would count twice. Remove it."
                )
    if not questions:
        raise InputError("There are no questions in that file.")
    if reused_ids := [question_id for question_id, numbers in numbers_by_id.items() if len(numbers) > 1]:
        _log.warning(
            "The id %.60r is duplicated on %d different questions, so all are named by their place instead.",
            reused_ids[0],
            len(numbers_by_id[reused_ids[0]]),
        )
    return questions


def _fields_of_row(row: StoredRow, place: str) -> dict[str, Any]:
    if row.kind != "quiz":
        raise InputError(f"{place} is a {row.kind} row, and not a question. Try `backcheck eval {row.kind}`.")
    return {
        "id": row.id,
        "question": row.text,
        "answer": row.ground_truth,
        "author": "backcheck",
        "type": row.template or "unknown",
        "difficulty": row.difficulty,
        "guessable": False,
    }


def questions_by_item(questions: Sequence[Question]) -> dict[str, Question]:
    """Return the questions keyed by item, which is the name that a run uses for a question.

    The item is the question's id. If any id is missing or repeated, every item is a position counted from 1.
    """
    ids = [str(question.id) for question in questions if question.id is not None]
    items = ids if len(set(ids)) == len(questions) else map(str, range(1, len(questions) + 1))
    return dict(zip(items, questions, strict=True))
