"""Draws the strategy that a question is about, and a similar strategy to compare it with.

A strategy is either one of the `CLASSICS`, which Backtrader-Bench published, or a randomly sampled rule set.
As in that benchmark, `pfast`, `pslow` and `psignal` are the periods of moving averages.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from random import Random

from backcheck.grammars.single import (
    CLASSICS,
    DIFFICULTIES,
    RuleSet,
    Sizing,
    Split,
    classic_rules,
    sample_rules,
    split_of,
    with_periods,
)

SAMPLED = "sampled_rules"
STRATEGIES = (*CLASSICS, SAMPLED)

_MIN_BARS_FOR_FULL_PERIODS = 150
"""Below this many bars, periods are shortened so that a strategy still trades."""

# The range from which each parameter is drawn.
_RANGES = {
    "pfast": (5, 15), "pslow": (20, 50), "psignal": (5, 12),
    "rsi_period": (7, 14), "rsi_buy_threshold": (30, 40), "rsi_sell_threshold": (55, 70),
}  # fmt: skip
_SHORT_MARKET_RANGES = _RANGES | {"pfast": (2, 3), "pslow": (5, 8), "psignal": (2, 4), "rsi_period": (3, 5)}


@dataclass(frozen=True)
class Strategy:
    """A randomly drawn strategy.

    `benchmark` is the same strategy with slightly different periods, for questions that compare two
    strategies.
    """

    name: str
    parameters: dict[str, float]
    rules: RuleSet
    benchmark: RuleSet


def draw_strategy(name: str, pinned: Mapping[str, float], length: int, split: Split, rng: Random) -> Strategy:
    """Draw the named strategy for a market of `length` bars. Parameters in `pinned` are not drawn.

    Sampled rules come from `split`. The published strategies are all in the test split.
    """
    is_short_market = length < _MIN_BARS_FOR_FULL_PERIODS
    ranges = _SHORT_MARKET_RANGES if is_short_market else _RANGES
    parameters = {
        key: pinned.get(key, rng.randint(*ranges[key])) for key in CLASSICS.get(name, ("pfast", "pslow"))
    }
    if name == SAMPLED:
        rules = _draw_long_only_rules(rng, split)
        if is_short_market:
            rules = with_periods(rules, lambda period: max(period // 4, 2))
        benchmark = with_periods(rules, lambda period: period + max(period // 3, 1))
        first_bar = max(rules.first_bar, *map(int, parameters.values()))
        return Strategy(name, parameters, replace(rules, first_bar=first_bar), benchmark)
    parameters["target_percent"] = pinned.get("target_percent", rng.choice([1.0, 1.0, 0.8, 0.5]))
    return Strategy(
        name,
        parameters,
        classic_rules(name, parameters),
        classic_rules(name, _nearby_parameters(parameters, is_short_market, rng)),
    )


def _nearby_parameters(
    parameters: Mapping[str, float], is_short_market: bool, rng: Random
) -> dict[str, float]:
    """Return the parameters with each period moved up or down by a few bars."""

    def shift_period(value: float, *distances: int) -> float:
        return value + rng.choice([-1, 1]) * rng.choice([1, 2] if is_short_market else distances)

    fast = max(2, shift_period(parameters["pfast"], 2, 3, 5))
    shifted = {
        "pfast": fast,
        "pslow": max(fast + (2 if is_short_market else 5), shift_period(parameters["pslow"], 5, 10)),
    }
    if "rsi_period" in parameters:  # The RSI strategy's rules ignore the two averages.
        shifted["rsi_period"] = max(2, shift_period(parameters["rsi_period"], 2, 3))
    return {**parameters, **shifted}


def _draw_long_only_rules(rng: Random, split: Split) -> RuleSet:
    """Draw long-only rules of this split, to which every template applies."""
    while True:
        drawn = sample_rules(rng, rng.choice(DIFFICULTIES))
        if _suits_questions(drawn) and split_of(rules := _fit_for_questions(drawn, rng)) == split:
            return rules


def _suits_questions(rules: RuleSet) -> bool:
    """Return whether the long side needs no dates, has an exit, and trades by one buy and one sale."""
    if not rules.long or rules.needs_dates:
        return False
    # A strategy that exits only by reversing into a short would have no exit without its short side.
    if rules.reverses and not (rules.long.exit or rules.time_exit):
        return False
    has_partial_exit = rules.protection and rules.protection.partial
    # A limit may count days, and on real bars a level may lie on the wrong side of the price.
    return not (has_partial_exit or rules.adding or rules.limit or rules.levels)


def _fit_for_questions(rules: RuleSet, rng: Random) -> RuleSet:
    """Return the long side of the rules, with sizes that vary and with no resting exit."""
    # With a fixed number of shares, most questions about shares would have one or two possible answers. Use a
    # percentage of the account instead, which is the kind of sizing called "share".
    sizing = rules.sizing
    if sizing.kind == "fixed":
        sizing = Sizing("share", rng.choice([30, 40, 50, 60, 75]))
    # The prompt defines a sell signal as a decision at a close. Stop-losses and profit targets (the
    # "protection") must therefore be checked at each close, and not be left with the broker as resting
    # orders.
    protection = replace(rules.protection, rests=False) if rules.protection else None
    return replace(rules, short=None, reverses=False, sizing=sizing, protection=protection)
