"""The first N generated tasks of a seed, built over several cores."""

from backcheck.engine import tune_this_process
from backcheck.errors import InputError
from backcheck.families.codegen._answer_key import VERSION
from backcheck.families.codegen._generation import generate_task
from backcheck.families.codegen._tasks import Task
from backcheck.runs import (
    Journal,
    Progress,
    Record,
    RunFolder,
    digest,
    in_processes,
    map_unordered,
    no_progress,
)

DEFAULT_COUNT = 60
MAX_COUNT = 100_000
_TASKS_WORTH_A_PROCESS = 3


class _Built(Record):
    identity: str
    task: Task

    def key(self) -> str:
        return self.identity


def generated_tasks(
    count: int,
    seed: int,
    *,
    jobs: int,
    progress: Progress = no_progress,
    folder: RunFolder | None = None,
) -> dict[str, Task]:
    """By id, in order. Those already in `folder` are not built again."""
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"The number of generated tasks must be from 1 to {MAX_COUNT:,}, not {count}.")
    journal = folder.journal(_Built, _Built.key) if folder else Journal(None, _Built, _Built.key)
    keys = [digest([VERSION, seed, index]) for index in range(count)]
    waiting = [index for index, key in enumerate(keys) if journal.get(key) is None]
    progress("building tasks", count - len(waiting), count)
    jobs = min(jobs, max(len(waiting) // _TASKS_WORTH_A_PROCESS, 1))
    with in_processes(generate_task, jobs=jobs, set_up=tune_this_process) as generate:

        def build(index: int) -> _Built:
            return _Built(identity=keys[index], task=generate(seed, index))

        for done, built in enumerate(map_unordered(build, waiting, jobs=jobs), count - len(waiting) + 1):
            journal.add(built)
            progress("building tasks", done, count)
    return {str(each.task.id): each.task for key in keys if (each := journal.get(key))}
