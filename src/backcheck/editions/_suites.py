"""Gives a run the items of its edition, and keeps those public items away from agents and exports.

An agent has a network, and an exported task is solved by one, so either could look up a public answer. Items
are recognised by their content, since a user can copy them into a file.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from backcheck.benchmark import Context, Family, Suite, Task, load_tasks
from backcheck.editions._edition import EDITIONS, Edition, edition_named
from backcheck.errors import InputError
from backcheck.market import Market

# In a suite's settings, these name the file that its records came from.
_SOURCE_SETTINGS = ("tasks", "questions")


def open_suite(family: Family[Any], context: Context) -> Suite[Any]:
    """Return a family's items for a run: those of its edition, or else those that its options ask for."""
    if context.options.edition:
        return _frozen_suite(edition_named(context.options.edition), family, context)
    suite = family.suite(context)
    if context.options.agent_cmd is not None:
        for edition in _editions_with(family.name):
            if not set(edition.items(family.name).hashes).isdisjoint(suite.inputs.values()):
                raise InputError(
                    f"Some of these {family.name} items are in the public edition {edition.name}, so an "
                    "agent could look their answers up. Leave out --tasks, --questions and --seed, and the "
                    "agent gets private items."
                )
    return suite


def refuse_public_tasks(tasks: Sequence[Task]) -> None:
    """Raise `InputError` if a task that is about to be exported has the answer key of an edition's task."""
    for family in dict.fromkeys(task.kind for task in tasks):
        for edition in _editions_with(family):
            public_tasks = load_tasks(edition.items(family).records).values()
            public_keys = set(map(_answer_key_of, public_tasks))
            if public := next((task for task in tasks if _answer_key_of(task) in public_keys), None):
                raise InputError(
                    f"Task {public.id!r:.40} is in the public edition {edition.name}, so an agent could look "
                    "its answer up. Export the private tasks that `tasks build` writes."
                )


def suite_of_records(
    edition: Edition, family: Family[Any], records: Sequence[dict[str, Any]], context: Context
) -> Suite[Any]:
    """Return the suite that asks `records`. Each family reads them from the one place that is its own."""
    options = replace(context.options, tasks=records, questions=records, limit=edition.counts[family.name])
    market = Market(seed=edition.market_seed)
    return family.suite(replace(context, options=options, market=market, cases=records))


def _frozen_suite(edition: Edition, family: Family[Any], context: Context) -> Suite[Any]:
    items = edition.items(family.name)
    suite = suite_of_records(edition, family, items.records, context)
    # Prompts and simulated bars pass through today's code, so check that they came out as they were frozen.
    for name, item_hash in suite.inputs.items():
        if item_hash not in items.hashes:
            raise InputError(
                f"This copy of Backcheck does not give {name} as the edition {edition.name} has it, so its "
                "results could not be compared with others'. Install a released version of Backcheck."
            )
    suite.settings = {name: value for name, value in suite.settings.items() if name not in _SOURCE_SETTINGS}
    return suite


def _editions_with(family: str) -> Iterable[Edition]:
    return (edition for edition in EDITIONS.values() if family in edition.counts)


def _answer_key_of(task: Task) -> str:
    return task.model_dump_json(include={"answer_key"})
