"""Generated tasks. Task i depends on the seed, i, the level and the split alone."""

from collections.abc import Iterator
from itertools import count, islice
from random import Random

from backcheck.engine import trace_portfolio
from backcheck.errors import BackcheckError, InputError
from backcheck.families.portfolio._answer_key import (
    SUITE,
    VERSION,
    AnswerKey,
    Expectation,
    PortfolioTask,
    hash_fills,
)
from backcheck.families.portfolio._comparison import by_day, first_wrong_day
from backcheck.families.portfolio._hidden_markets import Selection, select_markets
from backcheck.grammars.portfolio._english import MAX_WORDS, describe
from backcheck.grammars.portfolio._rules import CASH, Rules, split_of
from backcheck.grammars.portfolio._sampler import LEVELS, sample_rules
from backcheck.grammars.portfolio._source import backtrader_source
from backcheck.grammars.single import Split
from backcheck.storage import digest

_MAX_DISAGREEMENTS = 5


def generate(seed: int, index: int, level: int, split: Split | None = None) -> PortfolioTask:
    """The first draw that has markets, on all of which real Backtrader gives the simulated fills."""
    if level not in LEVELS:
        raise InputError(f"The level must be from {LEVELS[0]} to {LEVELS[-1]}, not {level}.")
    for rules, selection in islice(_proposals(seed, index, level, split), _MAX_DISAGREEMENTS):
        if all(backtrader_agrees(rules, each) for each in selection.hidden.values()):
            key = AnswerKey(
                rules=rules,
                hidden=tuple(selection.hidden),
                practice=tuple(selection.practice),
                fills_hash=hash_fills([each.expected for each in selection.hidden.values()]),
            )
            description = describe(rules)
            name = f"{index:04}-{digest(description)[:6]}"
            return PortfolioTask(
                id=name, description=description, level=level, source="generated", answer_key=key
            )
    raise BackcheckError(
        "Backtrader keeps disagreeing with the simulator. Is the installed version the pinned one?"
    )


def backtrader_agrees(rules: Rules, on: Expectation) -> bool:
    source = backtrader_source(rules)
    fills = trace_portfolio(source, on.market.feeds, cash=CASH, commission=rules.commission / 100)
    return first_wrong_day(by_day(fills, on.expected)) is None


def _proposals(seed: int, index: int, level: int, split: Split | None) -> Iterator[tuple[Rules, Selection]]:
    for attempt in count():
        draw = Random(f"{SUITE}/{VERSION}/{seed}/{index}/{level}/{attempt}")
        rules = sample_rules(draw, level)
        is_wanted = split in (None, split_of(rules)) and len(describe(rules).split()) <= MAX_WORDS
        if is_wanted and (selection := select_markets(rules, draw)):
            yield rules, selection
