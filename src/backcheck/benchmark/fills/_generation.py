"""Draws a task's strategy rules and simulated markets at random.

The right fills come from Backcheck's own simulator. A task is kept only if its reference solution, run in
Backtrader, gives the same fills.
"""

from collections.abc import Iterator
from itertools import count, islice
from typing import Any, TypeVar

from backcheck.benchmark.fills._answer_key import AnswerKey
from backcheck.engine import trace
from backcheck.errors import BackcheckError
from backcheck.grammars import Expectation, first_difference, net_fills

_Key = TypeVar("_Key", bound=AnswerKey[Any, Any])

# If Backtrader and the simulator disagree on a task, another task is drawn. This many disagreements in a row
# suggest that a different version of Backtrader is installed.
_MAX_DISAGREEMENTS = 5


def generate_key(
    key_type: type[_Key], seed: int, index: int, level: int, split: str | None
) -> tuple[_Key, str]:
    """Return the answer key and the description of the task that these arguments determine."""
    for key, description in islice(draw_tasks(key_type, seed, index, level, split), _MAX_DISAGREEMENTS):
        source = key.grammar.source(key.rules, level)
        if all(backtrader_agrees(source, expectation) for expectation in key.expectations()):
            return key, description
    raise BackcheckError(
        "Backtrader keeps disagreeing with the simulator. Is the installed version the pinned one?"
    )


def backtrader_agrees(source: str, expected: Expectation) -> bool:
    """Return whether our own `source` gives the expected fills in Backtrader, with no order rejected."""
    run = trace(source, expected.feeds, cash=expected.cash, commission=expected.commission)
    fills = net_fills((fill.bar, fill.feed, fill.price, fill.size) for fill in run.executions)
    return not run.rejections and first_difference(fills, expected.fills) is None


def draw_tasks(
    key_type: type[_Key], seed: int, index: int, level: int, split: str | None
) -> Iterator[tuple[_Key, str]]:
    """Yield the key and description of each draw that has suitable markets. Backtrader is not run."""
    grammar = key_type.grammar
    for attempt in count():
        rng = grammar.random_for(seed, index, level, attempt)
        rules = grammar.draw_rules(rng, level, split)
        if rules and (markets := grammar.select_markets(rules, rng)):
            yield key_type.from_selection(rules, markets), grammar.describe(rules, rng, level)
