"""Building generated tasks."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from backcheck.api._arguments import journal_beside, output_file, takes
from backcheck.benchmark import Response, TaskFamily, built_tasks, family_as
from backcheck.errors import InputError
from backcheck.options import TaskOptions
from backcheck.storage import (
    Record,
    write_records,
)

_log = logging.getLogger(__name__)


@takes(TaskOptions)
def build_tasks(options: TaskOptions) -> list[dict[str, Any]]:
    """Generate tasks that are graded by execution. Task i depends on `kind`, `level`, `seed` and i alone.

    Args:
        output: Where to write the tasks. With it, the same call resumes an interrupted one.
        solutions: Where to write each task's reference solution, as a response.
        mutants: Where to write up to `mutants_per_task` wrong answers to each, with their `mutation`.

    Returns:
        The tasks' records, which `grade` and `evaluate` take as `tasks`.
    """
    family: TaskFamily[Any] = family_as(TaskFamily, options.kind)  # type: ignore[type-abstract]
    paths = [
        None if each is None else output_file(each)
        for each in (options.output, options.solutions, options.mutants)
    ]
    named = [path.resolve() for path in paths if path]
    if len(set(named)) < len(named):
        raise InputError("The tasks, the solutions and the mutants each need a file of their own.")
    with journal_beside(paths[0]) as kept_in:
        tasks = built_tasks(family, options, kept_in)
        _write(paths[0], tasks)
        _write(paths[1], (Response(task_id=task.id, response=family.reference(task)) for task in tasks))
        wrong = (
            _Mutant(task_id=task.id, response=code, mutation=kind)
            for task in tasks
            for kind, code in family.mutants(task, options.mutants_per_task)
        )
        _write(paths[2], wrong)
        if paths[2] and type(family).mutants is TaskFamily.mutants:
            _log.warning("%s is empty, since %s tasks have no mutants.", paths[2], family.name)
    return [task.model_dump(mode="json") for task in tasks]


class _Mutant(Response):
    mutation: str


def _write(path: Path | None, records: Iterable[Record]) -> None:
    if path:
        write_records(path, records)
