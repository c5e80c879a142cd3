"""Tasks and answers to them, as users' files give them."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, Field, field_validator, model_validator

from backcheck.errors import InputError
from backcheck.families.codegen._answer_key import AnswerKey
from backcheck.families.codegen._published import published_tasks
from backcheck.market import Timeframe
from backcheck.runs import Record, RecordSource, Text, as_text, digest, read_records

_EXAMPLES = Path(__file__).with_name("examples.jsonl")
_MAX_DESCRIPTION = 100_000
_PUBLISHED_NAMES = {"reformulated_task": "description", "yf_symbol": "symbol"}


def _checked_id(value: object) -> int | str:
    if isinstance(value, float) and value.is_integer():  # How a data frame writes whole numbers.
        return int(value)
    if isinstance(value, str) and value.strip():
        return as_text(value.strip())
    if isinstance(value, int) and not isinstance(value, bool):
        return value
    raise ValueError("expected a whole number or a name")


TaskId: TypeAlias = Annotated[int | str, BeforeValidator(_checked_id)]
"""Kept as the file spells it. Ids match as text, so 7 and "7" are one task."""


class _TypedByHand(Record):
    @model_validator(mode="before")
    @classmethod
    def _ignore_case_of_fields(cls, record: Any) -> Any:
        if not isinstance(record, Mapping):
            return record
        fields = {str(name).strip().lower(): value for name, value in record.items()}
        if not isinstance(fields.get("format", 0), int):  # The user's own field, not our version.
            del fields["format"]
        return cls._prepared(fields)

    @classmethod
    def _prepared(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return fields


class Task(_TypedByHand):
    id: TaskId
    description: Annotated[Text, Field(min_length=1, max_length=_MAX_DESCRIPTION)]
    symbol: Text | None = None
    timeframe: str | None = None
    difficulty: Text | None = None
    source: Text | None = None
    answer_key: AnswerKey | None = None
    """Present in a generated task, which is graded by its fills and needs no judge."""
    is_published: bool = False
    """In QuantCode-Bench's format, whose daily tasks run on the paper's dates."""

    @classmethod
    def _prepared(cls, fields: dict[str, Any]) -> dict[str, Any]:
        tidy = {name: value.strip() if isinstance(value, str) else value for name, value in fields.items()}
        given = {name: value for name, value in tidy.items() if value not in ("", None)}
        renamed = {ours: given[theirs] for theirs, ours in _PUBLISHED_NAMES.items() if theirs in given}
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


class Response(_TypedByHand):
    """A `response` of null stands for a call that failed, and is left unscored."""

    task_id: TaskId
    response: Text | None


def load_tasks(source: RecordSource) -> dict[str, Task]:
    """Tasks by id as text, in order. `source` may also be `examples` or `quantcode`."""
    if source == "examples":
        source = _EXAMPLES
    elif source == "quantcode":
        source = published_tasks()
    tasks: dict[str, Task] = {}
    for place, task in read_records(source, Task):
        if tasks.setdefault(str(task.id), task) is not task:
            raise InputError(f"{place}: the id {task.id!r} is used by an earlier task too.")
    if not tasks:
        raise InputError(
            f"There are no tasks in {source if isinstance(source, str | os.PathLike) else 'the list'}."
        )
    return tasks


def tasks_hash(tasks: Iterable[Task]) -> str:
    """The same wherever the same tasks are built or loaded, so that two labs can check that they match."""
    return digest([task.model_dump(mode="json", exclude_defaults=True) for task in tasks])
