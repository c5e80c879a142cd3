"""Finds extra simulated markets, to catch wrong answers that a task's stored markets would let pass.

A task asks a model to code a strategy, and `rules` is that strategy as data. A grammar is the random
generator of such rules. A mutant is a copy of the rules with one deliberate mistake. A scenario is a market
together with the fills that the rules give on it. A scenario "catches" a mutant if the mutant's fills on that
market differ from the correct fills.

The search depends only on the task's answer key, so it also works for tasks that were built earlier. The
search runs the first time that an answer has the correct fills on all stored markets. The result is cached.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from functools import cache, lru_cache
from itertools import islice
from random import Random
from threading import Lock
from typing import Any, TypeVar

from pydantic import TypeAdapter

from backcheck.benchmark.fills._answer_key import AnswerKey
from backcheck.grammars import Expectation, Grammar, SimulatedScenario

_Rules = TypeVar("_Rules")

# The most edited copies of one market that are tried for one mutant. `benchmarks/portfolio.py mutants` checks
# that this is enough.
_MAX_VARIATIONS = 8
# The extra markets of a portfolio take about half a megabyte for each key.
_MAX_CACHED_KEYS = 256


def extra_expectations(key: AnswerKey[Any, Any]) -> list[Expectation]:
    """Return the extra markets with their right fills. Threads that grade one task share one search."""
    with _lock_for(key):
        return _cached_expectations(key)


@lru_cache(maxsize=_MAX_CACHED_KEYS)
def _lock_for(key: AnswerKey[Any, Any]) -> Lock:
    return Lock()


@lru_cache(maxsize=_MAX_CACHED_KEYS)
def _cached_expectations(key: AnswerKey[Any, Any]) -> list[Expectation]:
    return [scenario.expectation for scenario in extra_scenarios(key)]


def extra_scenarios(key: AnswerKey[_Rules, Any]) -> list[SimulatedScenario[_Rules]]:
    """Search for markets that catch the mutants which the task's stored markets miss."""
    grammar, hidden = key.grammar, key.hidden_scenarios()
    # A task is built only if its stored markets catch these mutants, so they are not checked again.
    known_caught = {mutant.rules for mutant in grammar.mutants(key.rules) if not mutant.may_be_equivalent}
    uncaught = [
        mutant
        for mutant in all_mutants(grammar, key.rules)
        if mutant not in known_caught and not any(scenario.catches(mutant) for scenario in hidden)
    ]
    rng = Random(f"extra/{key.fingerprint}")
    chosen = []
    # Each simulation, of a new market or of an edited one, uses up one item of this shared iterator.
    budget = iter(range(grammar.simulation_limit))
    for number in budget:
        if not uncaught:
            break
        scenario = grammar.simulate(key.rules, grammar.draw_market(key.rules, rng, number))
        if not scenario.is_usable:
            continue
        scenario, newly_caught = _edit_to_catch(scenario, uncaught, rng, budget)
        if newly_caught:
            chosen.append(scenario)
            uncaught = [mutant for mutant in uncaught if mutant not in newly_caught]
    return chosen


def all_mutants(grammar: Grammar[_Rules, Any], rules: _Rules) -> dict[_Rules, str]:
    """Map each mutant to its kind of mistake.

    The mutants are the grammar's own, plus each copy of the rules with one number off by one. Such a copy is
    left out if its Backtrader code is unchanged, as when the number is an unused period.
    """
    kinds = {mutant.rules: mutant.kind for mutant in grammar.mutants(rules)}
    source = grammar.source(rules)
    for field, mutant in _off_by_one_variants(rules, "", grammar.parameter_steps(rules)):
        if mutant not in kinds and _is_valid(mutant) and grammar.source(mutant) != source:
            kinds[mutant] = f"{field}_by_one"
    return kinds


def _edit_to_catch(
    scenario: SimulatedScenario[_Rules], mutants: list[_Rules], rng: Random, budget: Iterator[int]
) -> tuple[SimulatedScenario[_Rules], list[_Rules]]:
    """Edit a market's prices to catch more mutants. Return the market and the mutants that it catches.

    Editing keeps the number of markets low. Each extra market costs one more backtest for a correct answer.
    """
    caught = list(filter(scenario.catches, mutants))
    for mutant in mutants:
        if mutant in caught:
            continue
        variations = islice(scenario.variations(mutant, rng), _MAX_VARIATIONS)
        for variation, _ in zip(variations, budget, strict=False):
            if variation.is_usable and all(map(variation.catches, [mutant, *caught])):
                scenario = variation
                caught.append(mutant)
                break
    return scenario, caught


def _off_by_one_variants(part: Any, name: str, steps: Mapping[str, int]) -> Iterator[tuple[str, Any]]:
    """Yield (field name, copy of `part`) for each way to move one number in `part` up or down by one step.

    `part` is the rules or any value nested in them, and `name` is its field's name. `steps` gives the step
    for a field, by default 1. Zeros are left alone, since a zero marks an unused clause.
    """
    if isinstance(part, tuple):
        for position, element in enumerate(part):
            for field_name, moved in _off_by_one_variants(element, name, steps):
                yield field_name, (*part[:position], moved, *part[position + 1 :])
    elif is_dataclass(part) and not isinstance(part, type):
        for field in fields(part):
            for field_name, moved in _off_by_one_variants(getattr(part, field.name), field.name, steps):
                yield field_name, replace(part, **{field.name: moved})
    elif type(part) in (int, float) and part and (step := steps.get(name, 1)):
        yield name, part - step
        yield name, part + step


def _is_valid(rules: object) -> bool:
    """Return whether every field is within the limits that its type declares."""
    adapter = _adapter(type(rules))  # type: ignore[arg-type]
    with suppress(ValueError):
        adapter.validate_python(adapter.dump_python(rules, warnings=False))
        return True
    return False


@cache
def _adapter(rules_type: type) -> TypeAdapter[Any]:
    return TypeAdapter(rules_type)
