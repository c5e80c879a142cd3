"""Builds generated tasks and questions on several cores.

Items are built in groups, called units. Each finished unit goes to a journal, an append-only file, so that an
interrupted build resumes.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from backcheck.benchmark._family import Context
from backcheck.benchmark._task_hooks import TaskHooks
from backcheck.benchmark._tasks import Task
from backcheck.engine import tune_this_process
from backcheck.errors import InputError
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
    earlier_recipes: Sequence[object] = (),
) -> list[dict[str, Any]]:
    """Return `count` items, where `build(n)` gives the nth group of items and `unit` is a group's size.

    `recipe` is any JSON-like value that holds every setting that the items depend on, such as the seed. Items
    that `journal_file` holds for the same recipe are not built again.

    `earlier_recipes` are the same settings with earlier versions of the generator. If the journal holds items
    of one, those are returned, so that a stored run keeps its items. Raises `InputError` if it has too few.
    """
    journal = Journal(
        journal_file, _Unit, lambda stored: stored.identity, upgrade=migrations.upgrade_built_unit
    )
    stored_recipe = next((earlier for earlier in earlier_recipes if journal.get(digest([earlier, 0]))), None)
    identities = [digest([stored_recipe or recipe, number]) for number in range(math.ceil(count / unit))]
    missing = [number for number, identity in enumerate(identities) if journal.get(identity) is None]
    if missing and stored_recipe:
        raise InputError(
            f"{journal_file} holds {missing[0] * unit:,} items from an earlier version of the generator, and "
            f"this release cannot add to them. Set --limit to at most that, or choose another output."
        )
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


def refuse_lost_items(context: Context, family: str, *, option: str) -> None:
    """Raise `InputError` if the run has results for generated items that it did not keep."""
    if context.folder and migrations.has_results_without_items(context.folder, family):
        raise InputError(
            f"The run in {context.folder} kept no copy of its {family} items, and this release no longer has "
            f"the generator that made them. `backcheck report` still reads it. To resume it, build those "
            f"items from the run's seed with the release that began it, and give their file with {option}. "
            "Otherwise choose another output."
        )


def build_family_tasks(
    family: TaskHooks[Any], options: TaskOptions, journal_file: Path | None = None, *, is_run: bool = False
) -> list[Task]:
    """Return the first `options.count` test tasks for `options.seed`, reusing those in `journal_file`.

    With `is_run`, the journal is an evaluation's, which keeps its tasks even if the generator has changed.
    """
    recipe = [family.name, family.version, options.seed, options.level]
    earlier_versions = range(1, family.version) if is_run else ()
    earlier = [[family.name, version, options.seed, options.level] for version in earlier_versions]
    build = partial(_build_task, family, options.seed, options.level)
    records = build_once(build, recipe, options.count, options, journal_file, earlier_recipes=earlier)
    return list(map(family.task.model_validate, records))


def _build_task(family: TaskHooks[Any], seed: int, level: int | None, index: int) -> list[Task]:
    return [family.built(seed, index, level)]


def _build_as_json(build: Callable[[int], Sequence[Record]], number: int) -> list[dict[str, Any]]:
    return [record.model_dump(mode="json") for record in build(number)]
