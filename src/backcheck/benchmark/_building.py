"""This module builds generated items on several cores, and keeps them in a journal so a build can resume."""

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
_UNITS_WORTH_A_PROCESS = 3


class _Unit(Record):
    """A unit is the items that are built together. `identity` is a hash of the recipe and its number."""

    identity: str
    items: list[dict[str, Any]]


def build_once(
    build: Callable[[int], Sequence[Record]],
    recipe: object,
    count: int,
    options: JobOptions,
    kept_in: Path | None,
    *,
    unit: int = 1,
) -> list[dict[str, Any]]:
    """Return `count` items, where `build(n)` gives the nth group of `unit` items.

    `recipe` is all that the items depend on. Items of the same recipe in the journal `kept_in` are reused.
    """
    journal = Journal(kept_in, _Unit, lambda stored: stored.identity, upgrade=migrations.upgrade_built_unit)
    identities = [digest([recipe, number]) for number in range(math.ceil(count / unit))]
    missing = [number for number, identity in enumerate(identities) if journal.get(identity) is None]
    if missing:
        done = len(identities) - len(missing)
        options.report_progress("building items", done * unit, count)
        jobs = min(options.cores, max(len(missing) // _UNITS_WORTH_A_PROCESS, 1))
        with process_map(partial(_build_as_json, build), jobs=jobs, set_up=tune_this_process) as build_all:
            for number, items in zip(missing, build_all(missing), strict=True):
                journal.add(_Unit(identity=identities[number], items=items))
                done += 1
                options.report_progress("building items", min(done * unit, count), count)
    return [item for stored in map(journal.get, identities) if stored for item in stored.items][:count]


def build_family_tasks(
    family: TaskHooks[Any], options: TaskOptions, kept_in: Path | None = None
) -> list[Task]:
    """Return the first `options.count` tasks of a seed. Tasks in the journal `kept_in` are reused."""
    recipe = [family.name, family.version, options.seed, options.level]
    build = partial(_build_task, family, options.seed, options.level)
    records = build_once(build, recipe, options.count, options, kept_in)
    return list(map(family.task.model_validate, records))


def _build_task(family: TaskHooks[Any], seed: int, level: int | None, index: int) -> list[Task]:
    return [family.built(seed, index, level)]


def _build_as_json(build: Callable[[int], Sequence[Record]], number: int) -> list[dict[str, Any]]:
    return [record.model_dump(mode="json") for record in build(number)]
