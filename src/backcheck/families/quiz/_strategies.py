"""Drawing the strategy that a question is about, and a benchmark to compare it with."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from random import Random

from backcheck.grammars.single import (
    CLASSICS,
    DIFFICULTIES,
    RuleSet,
    Sizing,
    classic_rules,
    sample_rules,
    with_periods,
)

SAMPLED = "sampled_rules"
STRATEGIES = (*CLASSICS, SAMPLED)

SHORT_MARKET = 150
"""Below this many bars, periods are shortened so that a strategy still trades."""

_RANGES = {
    "pfast": (5, 15), "pslow": (20, 50), "psignal": (5, 12),
    "rsi_period": (7, 14), "rsi_buy_threshold": (30, 40), "rsi_sell_threshold": (55, 70),
}  # fmt: skip
_SHORT_RANGES = _RANGES | {"pfast": (2, 3), "pslow": (5, 8), "psignal": (2, 4), "rsi_period": (3, 5)}


@dataclass(frozen=True)
class Strategy:
    name: str
    parameters: dict[str, float]
    rules: RuleSet
    benchmark: RuleSet


def draw_strategy(name: str, pinned: Mapping[str, float], length: int, draw: Random) -> Strategy:
    """`pinned` parameters are kept, and the others drawn to suit `length` bars."""
    is_short = length < SHORT_MARKET
    ranges = _SHORT_RANGES if is_short else _RANGES
    parameters = {
        key: pinned.get(key, draw.randint(*ranges[key])) for key in CLASSICS.get(name, ("pfast", "pslow"))
    }
    if name == SAMPLED:
        rules = _long_only(draw)
        if is_short:
            rules = with_periods(rules, lambda period: max(period // 4, 2))
        benchmark = with_periods(rules, lambda period: period + max(period // 3, 1))
        first_bar = max(rules.first_bar, *map(int, parameters.values()))
        return Strategy(name, parameters, replace(rules, first_bar=first_bar), benchmark)
    parameters["target_percent"] = pinned.get("target_percent", draw.choice([1.0, 1.0, 0.8, 0.5]))
    return Strategy(
        name,
        parameters,
        classic_rules(name, parameters),
        classic_rules(name, _shifted(parameters, is_short, draw)),
    )


def _shifted(parameters: Mapping[str, float], is_short: bool, draw: Random) -> dict[str, float]:
    def near(value: float, *steps: int) -> float:
        return value + draw.choice([-1, 1]) * draw.choice([1, 2] if is_short else steps)

    fast = max(2, near(parameters["pfast"], 2, 3, 5))
    shifted = {"pfast": fast, "pslow": max(fast + (2 if is_short else 5), near(parameters["pslow"], 5, 10))}
    if "rsi_period" in parameters:  # Its two averages take no part in its rules.
        shifted["rsi_period"] = max(2, near(parameters["rsi_period"], 2, 3))
    return {**parameters, **shifted}


def _long_only(draw: Random) -> RuleSet:
    """Rules on which every template keeps its meaning, and that need no dates."""
    while True:
        rules = sample_rules(draw, draw.choice(DIFFICULTIES))
        if rules.long and rules.timeframe == "1d" and not rules.reads_the_calendar:
            break
    has_exit = rules.long.exit or rules.time_exit or not rules.reverses
    if not has_exit:
        return _long_only(draw)
    # Under a fixed size, most questions about shares would have one or two possible answers.
    sizing = (
        Sizing("share", draw.choice([30, 40, 50, 60, 75])) if rules.sizing.kind == "fixed" else rules.sizing
    )
    protection = rules.protection and replace(rules.protection, rests=False)
    return replace(rules, short=None, reverses=False, sizing=sizing, protection=protection)
