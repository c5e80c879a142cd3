"""Generated items, built over several cores and each only once."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from backcheck.benchmark._task_family import TaskFamily
from backcheck.benchmark._tasks import Task
from backcheck.engine import tune_this_process
from backcheck.options import JobOptions, TaskOptions
from backcheck.storage import Journal, Record, digest, in_processes, map_unordered

_UNITS_WORTH_A_PROCESS = 3

_build: Callable[[int], list[Record]]
"""In a worker. It can hold years of bars, so it is sent once and not with every unit."""


class _Unit(Record):
    """With these defaults, a line in the first release's form is passed over and built again."""

    identity: str = ""
    items: list[dict[str, Any]] = []  # noqa: RUF012 - pydantic copies defaults.


def built_once(
    build: Callable[[int], Any],
    recipe: object,
    count: int,
    options: JobOptions,
    kept_in: Path | None,
    *,
    unit: int = 1,
) -> list[dict[str, Any]]:
    """`build` gives the `unit` records of one number. Those of this `recipe` in `kept_in` stay."""
    journal = Journal(kept_in, _Unit, lambda each: each.identity)
    keys = [digest([recipe, number]) for number in range(math.ceil(count / unit))]
    waiting = [number for number, key in enumerate(keys) if journal.get(key) is None]
    jobs = min(options.cores, max(len(waiting) // _UNITS_WORTH_A_PROCESS, 1))
    if waiting:
        options.tell("building items", (len(keys) - len(waiting)) * unit, count)
    with in_processes(_records, jobs=jobs, set_up=partial(_set_up, build)) as records:
        units = map_unordered(lambda n: _Unit(identity=keys[n], items=records(n)), waiting, jobs=2 * jobs)
        for done, built in enumerate(units, len(keys) - len(waiting) + 1):
            journal.add(built)
            options.tell("building items", min(done * unit, count), count)
    return [item for key in keys if (each := journal.get(key)) for item in each.items][:count]


def built_tasks(family: TaskFamily[Any], options: TaskOptions, kept_in: Path | None = None) -> list[Task]:
    recipe = [family.name, family.version, options.seed, options.level]
    build = partial(_task, family, options.seed, options.level)
    records = built_once(build, recipe, options.count, options, kept_in)
    return list(map(family.task.model_validate, records))


def _task(family: TaskFamily[Any], seed: int, level: int | None, index: int) -> list[Task]:
    return [family.built(seed, index, level)]


def _set_up(build: Callable[[int], list[Record]]) -> None:
    global _build
    _build = build
    tune_this_process()


def _records(number: int) -> list[dict[str, Any]]:
    return [each.model_dump(mode="json") for each in _build(number)]
