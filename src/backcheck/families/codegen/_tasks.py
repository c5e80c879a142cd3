"""Coding tasks: generated ones, a user's own and QuantCode-Bench's."""

from collections.abc import Mapping
from typing import Any

from pydantic import field_validator

from backcheck.benchmark import Task
from backcheck.families.codegen._answer_key import AnswerKey
from backcheck.market import Timeframe
from backcheck.replies import extract_code
from backcheck.storage import Text

_PUBLISHED_NAMES = {"reformulated_task": "description", "yf_symbol": "symbol"}


class CodingTask(Task):
    symbol: Text | None = None
    timeframe: str | None = None
    answer_key: AnswerKey | None = None
    """Present in a generated task, which is graded by its fills and needs no judge."""
    reference: Text | None = None
    """A user's own solution, by whose fills an answer is graded."""
    is_published: bool = False
    """In QuantCode-Bench's format, whose daily tasks run on the paper's dates."""

    @property
    def is_exact(self) -> bool:
        return bool(self.answer_key or self.reference)

    @classmethod
    def ignored(cls, record: Mapping[str, Any]) -> set[str]:
        fields = {
            str(name).strip().lower(): value for name, value in record.items() if value not in ("", None)
        }
        if "reformulated_task" in fields:  # The published set's other fields are known to be of no use.
            return set()
        return (
            fields.keys() - (cls._prepared(fields).keys() & cls.model_fields.keys()) - _PUBLISHED_NAMES.keys()
        )

    @classmethod
    def _prepared(cls, fields: dict[str, Any]) -> dict[str, Any]:
        tidy = {name: value.strip() if isinstance(value, str) else value for name, value in fields.items()}
        given = {name: value for name, value in tidy.items() if value not in ("", None)}
        renamed = {ours: given[theirs] for theirs, ours in _PUBLISHED_NAMES.items() if theirs in given}
        # Each of these may be a user's own field, with another meaning.
        if given.get("kind") != "codegen":
            given.pop("kind", None)
        reference = given.pop("reference", None)
        if isinstance(reference, str) and "Strategy" in (code := extract_code(reference) or ""):
            given["reference"] = code
        if given.get("level") not in (*range(1, 6), *"12345"):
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
