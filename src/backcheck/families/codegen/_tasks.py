"""Coding tasks: generated ones, a user's own and QuantCode-Bench's."""

from typing import Any

from pydantic import field_validator

from backcheck.families import Task
from backcheck.families.codegen._answer_key import AnswerKey
from backcheck.market import Timeframe
from backcheck.runs import Text

_PUBLISHED_NAMES = {"reformulated_task": "description", "yf_symbol": "symbol"}


class CodingTask(Task):
    symbol: Text | None = None
    timeframe: str | None = None
    answer_key: AnswerKey | None = None
    """Present in a generated task, which is graded by its fills and needs no judge."""
    is_published: bool = False
    """In QuantCode-Bench's format, whose daily tasks run on the paper's dates."""

    @classmethod
    def _prepared(cls, fields: dict[str, Any]) -> dict[str, Any]:
        tidy = {name: value.strip() if isinstance(value, str) else value for name, value in fields.items()}
        given = {name: value for name, value in tidy.items() if value not in ("", None)}
        renamed = {ours: given[theirs] for theirs, ours in _PUBLISHED_NAMES.items() if theirs in given}
        given.pop("kind", None)  # These two may be the user's own fields.
        if given.get("level") not in range(1, 6):
            given.pop("level", None)
        return {"is_published": "reformulated_task" in given} | given | renamed

    @field_validator("timeframe")
    @classmethod
    def _usual_spelling(cls, timeframe: str | None) -> str | None:
        return timeframe and str(Timeframe.parse(timeframe))

    @field_validator("symbol")
    @classmethod
    def _upper_case(cls, symbol: str | None) -> str | None:
        return symbol and symbol.upper()

    @field_validator("difficulty", "source", mode="before")
    @classmethod
    def _as_label(cls, label: object) -> object:
        return str(label).lower() if isinstance(label, str | int | float) else label
