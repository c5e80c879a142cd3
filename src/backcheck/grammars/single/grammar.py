"""This module presents single-asset rule sets as a `Grammar`, and chooses the markets that a task stores.

A rule set is a one-asset trading strategy, held as data. A mutant is a copy of the rules with one deliberate
mistake. A market "catches" a mutant if the mutant's fills on that market differ from the correct fills.
Hidden markets are used to grade an answer, and practice markets to give feedback on it. `Grammar` documents
the methods.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from random import Random
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from backcheck.grammars import Grammar, MarketSelection, Mutant
from backcheck.grammars.single._model import Difficulty, RuleSet
from backcheck.grammars.single._mutants import mutants
from backcheck.grammars.single._sampler import sample_rules
from backcheck.grammars.single._scenario import CASH, COMMISSION, AssetScenario, RuleSetScenario
from backcheck.grammars.single._signals import Signals
from backcheck.grammars.single._source import backtrader_source, brief_source
from backcheck.grammars.single._splits import split_of
from backcheck.grammars.single.voices import HELD_OUT_VOICES, describe, house_rules
from backcheck.market import Bars, Timeframe, synthetic_bars

__all__ = ["CASH", "COMMISSION", "DIFFICULTY_OF_LEVEL", "SINGLE", "AssetScenario", "MarketKey"]

DIFFICULTY_OF_LEVEL: dict[int, Difficulty] = {1: "easy", 2: "easy", 3: "medium", 4: "hard", 5: "hard"}

# Changing any number below changes the tasks that a seed gives.
_MARKET_BARS = 400
_MAX_OFFSET = 150
_FIRST_DAY = pd.Timestamp("2021-01-04")
# The calendar days to generate for each timeframe: enough for `_MAX_OFFSET + _MARKET_BARS` bars.
_CALENDAR_DAYS = {"1d": 830, "1h": 125, "30m": 70, "15m": 40}
# With only two decimals, prices would often equal each other or a stop level, and make a rule ambiguous.
_DECIMALS = 4
_MIN_HIDDEN = 3
_MAX_HIDDEN = 6
_PRACTICE_COUNT = 3
# Maps the number of markets tried to the most required mutants that may still be uncaught. For example, the
# rules are discarded if more than 16 are uncaught after 4 markets. The numbers were tuned by trial.
_MAX_UNCAUGHT_AFTER = {4: 16, 10: 7, 20: 4, 40: 2, 70: 0}


@dataclass(frozen=True)
class MarketKey:
    """Identifies a market: 400 bars, starting at bar `offset`, of the series generated from `seed`."""

    seed: int
    offset: Annotated[int, Field(ge=0, le=_MAX_OFFSET)]

    def bars(self, timeframe: str) -> Bars:
        series = _whole_series(self.seed, timeframe)
        return replace(series, frame=series.frame.iloc[self.offset : self.offset + _MARKET_BARS])


@lru_cache(maxsize=256)
def _whole_series(seed: int, timeframe: str) -> Bars:
    end = _FIRST_DAY + pd.Timedelta(days=_CALENDAR_DAYS[timeframe])
    return synthetic_bars(
        "SYN", Timeframe.parse(timeframe), seed=seed, start=_FIRST_DAY, end=end, decimals=_DECIMALS
    )


class _SingleGrammar(Grammar[RuleSet, MarketKey]):
    suite = "backcheck-rules"
    version = 2
    held_out_voices = HELD_OUT_VOICES
    unusable_limit = 5
    simulation_limit = 300  # About two seconds. One task in eight reaches this limit.

    def random_for(self, seed: int, index: int, level: int, attempt: int) -> Random:
        return Random(f"{self.suite}/{self.version}/{seed}/{index}/{attempt}")

    def draw_rules(self, rng: Random, level: int, split: str) -> RuleSet | None:
        rules = sample_rules(rng, DIFFICULTY_OF_LEVEL[level])
        return rules if _suits_level(rules, level) and split_of(rules) == split else None

    def draw_market(self, rules: RuleSet, rng: Random, number: int) -> MarketKey:
        """Draw a market.

        In two draws out of three, the offset is chosen so that an entry signal falls on `rules.first_bar` or
        on the bar before.

        Otherwise few markets would expose an answer that starts trading on the wrong bar, or that starts an
        indicator from the wrong initial value.
        """
        seed, offset = rng.getrandbits(48), rng.randrange(_MAX_OFFSET + 1)
        if number % 3 == 0:
            return MarketKey(seed, offset)
        signal_bar = rules.first_bar - number % 3
        signals = Signals(_whole_series(seed, rules.timeframe))
        has_entry = np.logical_or.reduce(
            [signals.evaluate(side.entry).holds for side in rules.sides.values()]
        )
        offsets = np.flatnonzero(has_entry[signal_bar:][: _MAX_OFFSET + 1]).tolist()
        return MarketKey(seed, rng.choice(offsets) if offsets else offset)

    def simulate(self, rules: RuleSet, market: MarketKey) -> RuleSetScenario:
        return RuleSetScenario(rules, market.bars(rules.timeframe))

    def select_markets(self, rules: RuleSet, rng: Random) -> MarketSelection[MarketKey] | None:
        to_try = dict(enumerate(mutants(rules)))
        required = {index for index, mutant in to_try.items() if not mutant.may_be_equivalent}
        candidates = self.usable_scenarios(rules, rng)
        caught_by: dict[MarketKey, set[int]] = {}
        for tried, (market, scenario) in enumerate(candidates, 1):
            caught_by[market] = {index for index in to_try if scenario.catches(to_try[index].rules)}
            if tried == 1:  # The first market is always kept, so what it catches need not be tried again.
                to_try = {index: to_try[index] for index in to_try.keys() - caught_by[market]}
            uncaught_count = len(required.difference(*caught_by.values()))
            if tried >= _MIN_HIDDEN and not uncaught_count:
                hidden = _greedy_cover(caught_by, required)
                if len(hidden) <= _MAX_HIDDEN:
                    practice = [market for market, _ in islice(candidates, _PRACTICE_COUNT)]
                    return MarketSelection(hidden, practice) if len(practice) == _PRACTICE_COUNT else None
            if tried >= max(_MAX_UNCAUGHT_AFTER) or uncaught_count > _MAX_UNCAUGHT_AFTER.get(
                tried, uncaught_count
            ):
                break
        return None

    def describe(self, rules: RuleSet, rng: Random, level: int, split: str) -> tuple[str, str]:
        return describe(rules, rng, level, split)

    def house_rules(self, level: int) -> str:
        return house_rules(level)

    def source(self, rules: RuleSet, level: int | None = None) -> str:
        """Return the rules as a strategy. At level 1 it is as short as possible, for very small models."""
        return brief_source(rules) if level == 1 and rules.is_plain else backtrader_source(rules, cash=CASH)

    def mutants(self, rules: RuleSet) -> Sequence[Mutant[RuleSet]]:
        return mutants(rules)

    def parameter_steps(self, rules: RuleSet) -> Mapping[str, int]:
        # A step of 0 skips a field. `mutants` already varies these fields, and changes an indicator
        # everywhere that the rules use it.
        steps = dict.fromkeys(("periods", "ago", "streak", "days", "times"), 0)
        if rules.sizing.kind == "risk":
            steps["amount"] = 0  # One more percent of risk per trade could exhaust the cash.
        bar_minutes = Timeframe.parse(rules.timeframe).count
        return steps | {"first": bar_minutes, "last": bar_minutes}


def _suits_level(rules: RuleSet, level: int) -> bool:
    """Return whether the rules suit the level. Level 1 needs the simplest, and level 5 the most complex."""
    if level == 1:
        return rules.is_plain
    if level == 5:
        return bool(len(rules.sides) == 2 and rules.order and rules.protection and rules.protection.rests)
    return True


def _greedy_cover(caught_by: dict[MarketKey, set[int]], required: set[int]) -> list[MarketKey]:
    """Take the first market, then repeatedly add the market that catches the most uncaught mutants."""
    chosen = [next(iter(caught_by))]
    uncaught = required - caught_by[chosen[0]]
    while uncaught or len(chosen) < _MIN_HIDDEN:
        unused = [market for market in caught_by if market not in chosen]
        best = max(unused, key=lambda market: (len(caught_by[market] & uncaught), len(caught_by[market])))
        chosen.append(best)
        uncaught -= caught_by[best]
    return chosen


SINGLE = _SingleGrammar()
