"""Builds generated tasks and questions on several cores.

Items are built in groups, called units. Each finished unit goes to a journal, an append-only file, so that an
interrupted build resumes.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from backcheck.benchmark._task_hooks import TaskHooks
from backcheck.benchmark._tasks import Task
from backcheck.engine import tune_this_process
from backcheck.options import JobOptions, TaskOptions
from backcheck.storage import Journal, Record, digest, migrations, process_map

# Starting a process costs about as much as building this many units.
_MIN_UNITS_PER_PROCESS = 3


class _Unit(Record):
    """A group of items that are built together. `identity` is a hash of the recipe and the unit's number."""

    identity: str
    items: list[dict[str, Any]]


def build_once(
    build: Callable[[int], Sequence[Record]],
    recipe: object,
    count: int,
    options: JobOptions,
    journal_file: Path | None,
    *,
    unit: int = 1,
) -> list[dict[str, Any]]:
    """Return `count` items, where `build(n)` gives the nth group of items and `unit` is a group's size.

    `recipe` is any JSON-like value that holds every setting that the items depend on, such as the seed. Items
    that `journal_file` holds for the same recipe are not built again.
    """
    journal = Journal(
        journal_file, _Unit, lambda stored: stored.identity, upgrade=migrations.upgrade_built_unit
    )
    identities = [digest([recipe, number]) for number in range(math.ceil(count / unit))]
    missing = [number for number, identity in enumerate(identities) if journal.get(identity) is None]
    if missing:
        units_done = len(identities) - len(missing)
        options.report_progress("building items", units_done * unit, count)
        jobs = min(options.cores, max(len(missing) // _MIN_UNITS_PER_PROCESS, 1))
        with process_map(partial(_build_as_json, build), jobs=jobs, set_up=tune_this_process) as build_all:
            for number, items in zip(missing, build_all(missing), strict=True):
                journal.add(_Unit(identity=identities[number], items=items))
                units_done += 1
                options.report_progress("building items", min(units_done * unit, count), count)
    return [item for stored in map(journal.get, identities) if stored for item in stored.items][:count]


def build_family_tasks(
    family: TaskHooks[Any], options: TaskOptions, journal_file: Path | None = None
) -> list[Task]:
    """Return the first `options.count` tasks for `options.seed`, reusing those in `journal_file`."""
    recipe = [family.name, family.version, options.seed, options.level]
    build = partial(_build_task, family, options.seed, options.level)
    records = build_once(build, recipe, options.count, options, journal_file)
    return list(map(family.task.model_validate, records))


def _build_task(family: TaskHooks[Any], seed: int, level: int | None, index: int) -> list[Task]:
    return [family.built(seed, index, level)]


def _build_as_json(build: Callable[[int], Sequence[Record]], number: int) -> list[dict[str, Any]]:
    return [record.model_dump(mode="json") for record in build(number)]
