"""Building generated tasks."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from backcheck.api._arguments import (
    MAX_JOBS,
    PathLike,
    check_range,
    file_errors_explained,
    output_file,
    partial_folder,
)
from backcheck.errors import InputError
from backcheck.families.codegen import (
    MAX_COUNT,
    Response,
    generated_tasks,
    reference_solution,
    wrong_solutions,
)
from backcheck.runs import (
    Progress,
    Record,
    available_cores,
    no_progress,
    write_records,
)


@file_errors_explained()
def build_tasks(
    *,
    count: int,
    seed: int = 0,
    output: PathLike | None = None,
    solutions: PathLike | None = None,
    mutants: PathLike | None = None,
    mutants_per_task: int = 3,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[dict[str, Any]]:
    """Generate coding tasks that are graded by their fills. Task i depends on `seed` and i alone.

    Args:
        output: Where to write the tasks. With it, the same call resumes an interrupted one.
        solutions: Where to write each task's reference solution, as a response.
        mutants: Where to write up to `mutants_per_task` wrong answers to each, with their `mutation`.

    Returns:
        The tasks' records, which `grade` and `evaluate` take as `tasks`.
    """
    check_range("count", count, 1, MAX_COUNT)
    check_range("mutants_per_task", mutants_per_task, 1, 1000)
    check_range("jobs", jobs, 1, MAX_JOBS)
    paths = [None if each is None else output_file(each) for each in (output, solutions, mutants)]
    named = [path.resolve() for path in paths if path]
    if len(set(named)) < len(named):
        raise InputError("The tasks, the solutions and the mutants each need a file of their own.")
    jobs = jobs or available_cores()
    with ExitStack() as stack:
        folder = partial_folder(paths[0], stack)
        built = generated_tasks(count, seed, jobs=jobs, progress=progress or no_progress, folder=folder)
        tasks = list(built.values())
        _write(paths[0], tasks)
        keyed = [(task.id, task.answer_key) for task in tasks if task.answer_key]
        _write(paths[1], (Response(task_id=name, response=reference_solution(key)) for name, key in keyed))
        wrong = (
            _Mutant(task_id=name, response=code, mutation=kind)
            for name, key in keyed
            for kind, code in wrong_solutions(key, mutants_per_task)
        )
        _write(paths[2], wrong)
        if folder:
            folder.discard()
    return [task.model_dump(mode="json") for task in tasks]


class _Mutant(Response):
    mutation: str


def _write(path: Path | None, records: Iterable[Record]) -> None:
    if path:
        write_records(path, records)
