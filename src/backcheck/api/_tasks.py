"""Implements `backcheck tasks build`, which generates tasks with their solutions and mutants.

A mutant is a deliberately wrong solution. Its `mutation` is the name of the mistake that was made.
"""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from backcheck.api._arguments import with_options
from backcheck.api._outputs import is_prefix_of_records, journal_beside, output_file, refuse_to_overwrite
from backcheck.benchmark import Response, Task, TaskFamily, build_family_tasks, family_as
from backcheck.errors import InputError
from backcheck.options import TaskOptions
from backcheck.storage import Record, hide_from_agents, write_records

_log = logging.getLogger(__name__)


class _Mutant(Response):
    mutation: str


@with_options(TaskOptions)
def build_tasks(options: TaskOptions) -> list[dict[str, Any]]:
    """Generate tasks that are graded by execution. Task i depends only on `kind`, `level`, `seed` and i.

    Args:
        output: Where to write the tasks. With an output, the same call resumes an interrupted build.
        solutions: Where to write each task's reference solution, as a response.
        mutants: Where to write up to `mutants_per_task` wrong answers to each task, with their `mutation`.

    Returns:
        The tasks' records, which `grade` and `evaluate` take as `tasks`.
    """
    family: TaskFamily[Any] = family_as(TaskFamily, options.kind)  # type: ignore[type-abstract]
    paths = [
        output_file(name) if name else None for name in (options.output, options.solutions, options.mutants)
    ]
    tasks_path, _, mutants_path = paths
    resolved_paths = [path.resolve() for path in paths if path]
    if len(set(resolved_paths)) < len(resolved_paths):
        raise InputError("The tasks, the solutions and the mutants each need a file of their own.")

    def prepare_outputs(tasks: list[Task], *, is_sample: bool) -> dict[Path, list[Record]]:
        """Return the records for each output file. Raises `InputError` if a file must not be overwritten."""
        contents = zip(paths, _output_records(family, tasks, options.mutants_per_task), strict=True)
        outputs = {path: list(records) for path, records in contents if path}
        for path, records in outputs.items():
            is_earlier_output = partial(is_prefix_of_records, records=records, is_sample=is_sample)
            refuse_to_overwrite(path, is_earlier_output, force=options.force)
        return outputs

    if any(path.is_file() for path in resolved_paths) and not options.force:
        # Build one task first, so that an unrelated file is refused before a long build.
        prepare_outputs(build_family_tasks(family, replace(options, count=1, progress=None)), is_sample=True)
    with journal_beside(tasks_path) as journal_file:
        tasks = build_family_tasks(family, options, journal_file)
        for path, records in prepare_outputs(tasks, is_sample=False).items():
            write_records(path, records)
            hide_from_agents(path)
    has_no_mutants = type(family).mutants is TaskFamily.mutants  # The base class's method gives no mutants.
    if mutants_path and has_no_mutants:
        _log.warning("%s is empty, since %s tasks have no mutants.", mutants_path, family.name)
    return [task.model_dump(mode="json") for task in tasks]


def _output_records(
    family: TaskFamily[Any], tasks: list[Task], mutants_per_task: int
) -> list[Iterable[Record]]:
    """Return the tasks, their solutions and their mutants. The last two are lazy generators."""
    solutions = (Response(task_id=task.id, response=family.reference(task)) for task in tasks)
    mutants = (
        _Mutant(task_id=task.id, response=code, mutation=mutation)
        for task in tasks
        for mutation, code in family.mutants(task, mutants_per_task)
    )
    return [tasks, solutions, mutants]
