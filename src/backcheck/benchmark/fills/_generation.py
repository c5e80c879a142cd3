"""Draws a task's strategy rules and simulated markets at random.

The right fills come from Backcheck's own simulator. A task is kept only if its reference solution, run in
Backtrader, gives the same fills.
"""

from collections.abc import Iterator
from itertools import count, islice
from random import Random
from typing import Any, Generic, NamedTuple, TypeVar

from backcheck.benchmark.fills._answer_key import AnswerKey
from backcheck.engine import trace
from backcheck.errors import BackcheckError
from backcheck.grammars import Expectation, Grammar, first_difference, net_fills
from backcheck.grammars.single import Split

_Rules = TypeVar("_Rules")
_Key = TypeVar("_Key", bound=AnswerKey[Any, Any])

# If Backtrader and the simulator disagree on a task, another task is drawn. This many disagreements in a row
# suggest that a different version of Backtrader is installed.
_MAX_DISAGREEMENTS = 5


class DrawnTask(NamedTuple, Generic[_Key]):
    key: _Key
    description: str
    voice: str | None


def generate_task(key_type: type[_Key], seed: int, index: int, level: int, split: Split) -> DrawnTask[_Key]:
    """Return the task that these arguments determine."""
    for task in islice(draw_tasks(key_type, seed, index, level, split), _MAX_DISAGREEMENTS):
        key = task.key
        source = key.grammar.source(key.rules, level)
        if all(backtrader_agrees(source, expectation) for expectation in key.expectations()):
            return task
    raise BackcheckError(
        "Backtrader keeps disagreeing with the simulator. Is the installed version the pinned one?"
    )


def backtrader_agrees(source: str, expected: Expectation) -> bool:
    """Return whether our own `source` gives the expected fills in Backtrader, with no order rejected."""
    run = trace(source, expected.feeds, cash=expected.cash, commission=expected.commission)
    fills = net_fills((fill.bar, fill.feed, fill.price, fill.size) for fill in run.executions)
    return not run.rejections and first_difference(fills, expected.fills) is None


def draw_tasks(
    key_type: type[_Key], seed: int, index: int, level: int, split: Split
) -> Iterator[DrawnTask[_Key]]:
    """Yield each draw that has suitable markets. Backtrader is not run."""
    grammar = key_type.grammar
    for rules, rng in draw_rules(grammar, seed, index, level, split):
        if markets := grammar.select_markets(rules, rng):
            yield DrawnTask(
                key_type.from_selection(rules, markets), *grammar.describe(rules, rng, level, split)
            )


def draw_rules(
    grammar: Grammar[_Rules, Any], seed: int, index: int, level: int, split: Split
) -> Iterator[tuple[_Rules, Random]]:
    """Yield rules of this level and split, each with the generator that drew them. Nothing is simulated."""
    for attempt in count():
        rng = grammar.random_for(seed, index, level, attempt)
        if rules := grammar.draw_rules(rng, level, split):
            yield rules, rng
