"""Splits a family's section by set of items, so that runs on different items never share a ranking.

A run whose items are all among another run's belongs to that run's set.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from backcheck.benchmark import Entrant, Section, family_named
from backcheck.stats.ranking import with_holm


def sections_by_item_set(whole: Section, entrants: Sequence[Entrant[Any]]) -> list[Section]:
    """Return a section for each set of items. `whole` is the section on all the family's `entrants`."""
    groups = _by_item_set(entrants)
    if len(groups) == 1:
        return [whole]
    family = family_named(whole.family)
    return [
        replace(_with_outside_pairs(family.section(members), whole), item_set=run_name, set_number=number)
        for number, (run_name, members) in enumerate(groups, start=1)
    ]


def _by_item_set(entrants: Sequence[Entrant[Any]]) -> list[tuple[str, list[Entrant[Any]]]]:
    """Return, for each set of items, the name of the first run that has all of it, and its entrants."""
    items_by_run: dict[int, frozenset[str]] = {}
    for entrant in entrants:
        earlier_items = items_by_run.get(id(entrant.info), frozenset())
        items_by_run[id(entrant.info)] = earlier_items | {result.unit for result in entrant.results}
    groups: dict[frozenset[str], tuple[str, list[Entrant[Any]]]] = {}
    for entrant in entrants:
        items = items_by_run[id(entrant.info)]
        if not any(items < rival_items for rival_items in items_by_run.values()):
            groups.setdefault(items, (entrant.info.name, []))
    for entrant in entrants:
        item_set = next(items for items in groups if items >= items_by_run[id(entrant.info)])
        groups[item_set][1].append(entrant)
    return list(groups.values())


def _with_outside_pairs(section: Section, whole: Section) -> Section:
    """Add the pairs that the section's entrants lead against those of a set that overlaps theirs in part."""
    labels = set(section.labels)
    rankings = []
    for own, overall in zip(section.rankings, whole.rankings, strict=True):
        outside_pairs = [pair for pair in overall.pairs if pair.first in labels and pair.second not in labels]
        rankings.append(replace(own, pairs=with_holm([*own.pairs, *outside_pairs])))
    extended = replace(section, rankings=rankings)
    if len(extended.pairs) == len(section.pairs):
        return section
    # Such a pair may differ in its judge or turns, which only the whole family's warnings tell.
    return replace(extended, warnings=[*section.warnings, *whole.warnings])
