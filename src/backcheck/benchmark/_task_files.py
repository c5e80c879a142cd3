"""Reads benchmark tasks from a corpus, or from a file whose records name their family in the field `kind`."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice
from typing import Any

from pydantic import BaseModel, ValidationError, model_validator

from backcheck.benchmark._corpus_files import StoredRow, corpus_path, rows_to_ask
from backcheck.benchmark._registry import DEFAULT_FAMILY, family_as, family_named, is_family
from backcheck.benchmark._task_hooks import TaskHooks
from backcheck.benchmark._tasks import Task
from backcheck.errors import InputError
from backcheck.storage import RecordSource, describe_invalid, read_records

_log = logging.getLogger(__name__)

_MAX_WARNINGS = 20
# A user's file may use these field names for something else. Such a field is ignored, with a warning that
# says what its value should be.
_EXPECTED_VALUES = {
    "reference": "a solution's code",
    "level": "a number from 1 to 5",
    "kind": "a family's name",
}
# How alike two names must be for one to be suggested for the other, from 0 to 1.
_MIN_NAME_SIMILARITY = 0.8


class _TaskRecord(BaseModel):
    task: Task
    ignored_fields: set[str]

    @model_validator(mode="wrap")
    @classmethod
    def _parse_by_kind(cls, record: Any, _: object) -> Any:
        task_type = _family_for(str(record.get("kind"))).task
        return cls.model_construct(
            task=task_type.model_validate(record), ignored_fields=task_type.ignored(record)
        )


def load_tasks(source: RecordSource, *, warn: bool = True) -> dict[str, Task]:
    """Map each task's id, as a string, to the task.

    `source` may also name a built-in set, like `examples`, or a corpus, whose test rows are then the tasks.
    """
    if isinstance(source, str):
        source = _family_for(DEFAULT_FAMILY).named_tasks(source)
    tasks: dict[str, Task] = {}
    tasks_by_ignored_field: dict[str, list[Task]] = defaultdict(list)
    records: Iterator[tuple[str, _TaskRecord]]
    if corpus := corpus_path(source):
        records = ((place, _record_of_row(row, place)) for place, row in rows_to_ask(corpus, warn=warn))
    else:
        records = read_records(source, _TaskRecord)
    for location, record in records:
        if tasks.setdefault(str(record.task.id), record.task) is not record.task:
            raise InputError(f"{location}: the id {record.task.id!r} is used by an earlier task too.")
        for field in sorted(record.ignored_fields):
            tasks_by_ignored_field[field].append(record.task)
    if not tasks:
        name = source if isinstance(source, str | os.PathLike) else "the list"
        raise InputError(f"There are no tasks in {name}.")
    if warn:
        for field, affected in islice(tasks_by_ignored_field.items(), _MAX_WARNINGS):
            _warn_of_ignored_field(field, affected)
    return tasks


def _record_of_row(row: StoredRow, place: str) -> _TaskRecord:
    """Return a row's task, with exactly the row's prompt. Its id is the row's `extra_info.id`."""
    family_named(row.kind)  # Raises if the family is not installed.
    if not is_family(TaskHooks, row.kind):
        raise InputError(
            f"{place} is a {row.kind} row, and not a task. Evaluate it with `backcheck eval {row.kind}`, "
            "or score replies to it with `backcheck.rewards`."
        )
    try:
        task = _family_for(row.kind).task_from_ground_truth(row.ground_truth)
    except ValidationError as error:
        raise InputError(f"{place}: in the ground truth, {describe_invalid(error)}") from None
    fields = row.model_dump(include={"id", "level", "voice"}) | {
        "kind": row.kind,
        "description": row.text,
        "system_prompt": row.system_prompt,
        "source": "generated",
        # A row whose task has no difficulty repeats its level there.
        "difficulty": None if row.difficulty == f"level {row.level}" else row.difficulty,
    }
    return _TaskRecord.model_construct(task=task.model_copy(update=fields), ignored_fields=set())


def _family_for(kind: str) -> TaskHooks[Any]:
    """Return the family named `kind`, or the default family if there is none.

    A user's file may use the field `kind` for something other than a family's name.
    """
    return family_as(TaskHooks, kind if is_family(TaskHooks, kind) else DEFAULT_FAMILY)  # type: ignore[type-abstract]


def _warn_of_ignored_field(field: str, tasks: list[Task]) -> None:
    known_fields = list(type(tasks[0]).model_fields)
    hint = ""
    if field in known_fields:
        hint = f" It must be {_EXPECTED_VALUES.get(field, 'spelled so')}."
    elif similar := get_close_matches(field, known_fields, 1, cutoff=_MIN_NAME_SIMILARITY):
        hint = f" Did you mean {similar[0]}?"
    more = f" and {len(tasks) - 1:,} more" if len(tasks) > 1 else ""
    _log.warning("The field %.40r of task %.40s%s is ignored.%s", field, tasks[0].id, more, hint)
