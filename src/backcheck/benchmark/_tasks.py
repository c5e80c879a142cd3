"""Defines benchmark tasks, and models' responses to them, as they appear in users' files."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from backcheck.storage import Record, Text, as_text, digest

_MAX_DESCRIPTION_CHARACTERS = 100_000


def _parse_id(value: object) -> int | str:
    if isinstance(value, float) and value.is_integer():  # A data frame may write 7 as 7.0.
        return int(value)
    if isinstance(value, str) and value.strip():
        return as_text(value.strip())
    if isinstance(value, int) and not isinstance(value, bool):
        return value
    raise ValueError("expected a whole number or a name")


TaskId: TypeAlias = Annotated[int | str, BeforeValidator(_parse_id)]
"""An id keeps the type that the file gave it. Ids are matched as text, so 7 and "7" are one task."""


def _is_none(value: object) -> bool:
    """Return whether to leave a field out of a task's JSON, so that older tasks keep their hashes."""
    return value is None


class _UserRecord(Record):
    """A record that a user may have typed, so the case of its field names does not matter."""

    @model_validator(mode="before")
    @classmethod
    def _ignore_case_of_fields(cls, record: Any) -> Any:
        if not isinstance(record, Mapping):
            return record
        fields = {str(name).strip().lower(): value for name, value in record.items()}
        # Our `format` is the file format's version number. A non-integer is the user's own field.
        if not isinstance(fields.get("format", 0), int):
            del fields["format"]
        return cls._clean_fields(fields)

    @classmethod
    def _clean_fields(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Return the fields to validate. A subclass may rename or drop some."""
        return fields


class Task(_UserRecord):
    """A task has an id and a description. Each family's subclass adds what its grading needs."""

    id: TaskId
    description: Annotated[Text, Field(min_length=1, max_length=_MAX_DESCRIPTION_CHARACTERS)]
    kind: str = ""
    """The name of the task's family."""
    level: Annotated[int, Field(ge=1, le=5)] | None = None
    difficulty: Text | None = None
    source: Text | None = None
    voice: Annotated[Text | None, Field(exclude_if=_is_none)] = None
    """The manner in which a generated description is written, such as "forum"."""
    system_prompt: Annotated[Text | None, Field(exclude_if=_is_none)] = None
    """The system prompt that the task was built with. A task without one gets its family's."""

    @classmethod
    def ignored(cls, record: Mapping[str, Any]) -> set[str]:
        """Return the names of the record's fields that will have no effect."""
        return {str(name).strip().lower() for name in record} - cls.model_fields.keys()


class Response(_UserRecord):
    """A model's reply to a task. A `response` of null stands for a failed call, and is left unscored."""

    task_id: TaskId
    response: Text | None


def tasks_hash(tasks: Iterable[Task]) -> str:
    """Return a hash by which two labs can check that they built or loaded the same tasks."""
    return digest([task.model_dump(mode="json", exclude_defaults=True, exclude={"level"}) for task in tasks])
