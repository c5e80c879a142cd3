"""The first N generated tasks of a seed, built over several cores."""

from pathlib import Path
from typing import Any

from pydantic import JsonValue

from backcheck.engine import tune_this_process
from backcheck.families._task_family import TaskFamily
from backcheck.families._tasks import Task
from backcheck.options import TaskOptions
from backcheck.runs import Journal, Record, digest, in_processes, map_unordered

_TASKS_WORTH_A_PROCESS = 3


class _Built(Record):
    identity: str
    task: dict[str, JsonValue]

    def key(self) -> str:
        return self.identity


def built_tasks(family: TaskFamily[Any], options: TaskOptions, kept_in: Path | None = None) -> list[Task]:
    """In order. Those that the file `kept_in` holds are not built again."""
    seed, count, level = options.seed, options.count, options.level
    journal = Journal(kept_in, _Built, _Built.key)
    keys = [digest([family.name, family.version, seed, level, index]) for index in range(count)]
    waiting = [index for index, key in enumerate(keys) if journal.get(key) is None]
    jobs = min(options.cores, max(len(waiting) // _TASKS_WORTH_A_PROCESS, 1))
    if waiting:
        options.tell("building tasks", count - len(waiting), count)
        with in_processes(family.built, jobs=jobs, set_up=tune_this_process) as generate:

            def build(index: int) -> _Built:
                return _Built(identity=keys[index], task=generate(seed, index, level).model_dump(mode="json"))

            for done, built in enumerate(map_unordered(build, waiting, jobs=jobs), count - len(waiting) + 1):
                journal.add(built)
                options.tell("building tasks", done, count)
    return [family.task.model_validate(each.task) for key in keys if (each := journal.get(key))]
