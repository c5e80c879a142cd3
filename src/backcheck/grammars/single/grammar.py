"""This module presents single-asset rule sets as a `Grammar`, and chooses the markets that a task stores.

A rule set is a one-asset trading strategy, held as data. A mutant is a copy of the rules with one deliberate
mistake. A market "catches" a mutant if the mutant's fills on that market differ from the correct fills.
Hidden markets are used to grade an answer, and practice markets to give feedback on it. `Grammar` documents
the methods.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from random import Random

from backcheck.grammars import Grammar, MarketSelection, Mutant
from backcheck.grammars.single._markets import MarketKey, can_start_quietly, draw_market
from backcheck.grammars.single._model import Difficulty, RuleSet
from backcheck.grammars.single._mutants import mutants
from backcheck.grammars.single._sampler import sample_plain_rules, sample_rules
from backcheck.grammars.single._scenario import CASH, COMMISSION, AssetScenario, RuleSetScenario
from backcheck.grammars.single._source import backtrader_source, brief_source
from backcheck.grammars.single._splits import split_of
from backcheck.grammars.single.voices import HELD_OUT_VOICES, describe, house_rules
from backcheck.market import Timeframe

__all__ = ["CASH", "COMMISSION", "DIFFICULTY_OF_LEVEL", "SINGLE", "AssetScenario", "MarketKey"]

DIFFICULTY_OF_LEVEL: dict[int, Difficulty] = {1: "easy", 2: "easy", 3: "medium", 4: "hard", 5: "hard"}

# Changing any number below changes the tasks that a seed gives.
_CHANCE_OF_STATING_FIRST_BAR = 0.05
_ROUND_BARS = 10  # People who state a first bar state a round one.
_MIN_HIDDEN = 3
_MAX_HIDDEN = 6
_PRACTICE_COUNT = 3
# Maps the number of markets tried to the most required mutants that may still be uncaught. For example, the
# rules are discarded if more than 16 are uncaught after 4 markets. The numbers were tuned by trial.
_MAX_UNCAUGHT_AFTER = {4: 16, 10: 7, 20: 4, 40: 2, 70: 0}


class _SingleGrammar(Grammar[RuleSet, MarketKey]):
    suite = "backcheck-rules"
    version = 2
    held_out_voices = HELD_OUT_VOICES
    unusable_limit = 6
    simulation_limit = 300  # A few seconds. Only a task with an equivalent mutant spends them all.

    def random_for(self, seed: int, index: int, level: int, attempt: int) -> Random:
        return Random(f"{self.suite}/{self.version}/{seed}/{index}/{attempt}")

    def draw_rules(self, rng: Random, level: int, split: str) -> RuleSet | None:
        rules = sample_plain_rules(rng) if level == 1 else sample_rules(rng, DIFFICULTY_OF_LEVEL[level])
        if not (_suits_level(rules, level) and split_of(rules) == split):
            return None
        is_start_stated = level > 1 and rng.random() < _CHANCE_OF_STATING_FIRST_BAR
        if not is_start_stated and can_start_quietly(rules):
            return replace(rules, states_first_bar=False)
        if level == 1:  # Its short texts never state a first bar.
            return None
        return replace(rules, first_bar=_ROUND_BARS * math.ceil(rules.first_bar / _ROUND_BARS))

    def draw_market(self, rules: RuleSet, rng: Random, number: int) -> MarketKey:
        return draw_market(rules, rng, number)

    def simulate(self, rules: RuleSet, market: MarketKey) -> RuleSetScenario:
        return RuleSetScenario(rules, market.bars(rules.timeframe))

    def select_markets(self, rules: RuleSet, rng: Random) -> MarketSelection[MarketKey] | None:
        uncaught = [mutant.rules for mutant in mutants(rules) if not mutant.may_be_equivalent]
        # The first market is always kept, so the other markets need only catch the mutants that it misses.
        missed_by_first: list[RuleSet] = []
        # Each market that is worth keeping, with the positions in `missed_by_first` of what it catches.
        caught_by: dict[MarketKey, set[int]] = {}
        candidates = self.usable_scenarios(rules, rng)
        for tried, (market, scenario) in enumerate(candidates, 1):
            newly_caught = set(filter(scenario.catches, uncaught))
            if newly_caught or tried <= _MIN_HIDDEN or not uncaught:
                caught_by[market] = {
                    index
                    for index, mutant in enumerate(missed_by_first)
                    if mutant in newly_caught or (mutant not in uncaught and scenario.catches(mutant))
                }
                uncaught = [mutant for mutant in uncaught if mutant not in newly_caught]
            if tried == 1:
                missed_by_first = uncaught
            if tried >= _MIN_HIDDEN and not uncaught:
                hidden = _greedy_cover(caught_by)
                if len(hidden) <= _MAX_HIDDEN:
                    practice = [market for market, _ in islice(candidates, _PRACTICE_COUNT)]
                    return MarketSelection(hidden, practice) if len(practice) == _PRACTICE_COUNT else None
            if tried >= max(_MAX_UNCAUGHT_AFTER) or len(uncaught) > _MAX_UNCAUGHT_AFTER.get(tried, math.inf):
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
        # One more percent of risk per trade could exhaust the cash, and one more dollar seldom buys a share.
        if rules.sizing.kind in ("risk", "volatility") or rules.sizing.base == "dollars":
            steps["amount"] = 0
        bar_minutes = Timeframe.parse(rules.timeframe).count
        return steps | dict.fromkeys(("first", "last", "flat_at"), bar_minutes)


def _suits_level(rules: RuleSet, level: int) -> bool:
    """Return whether the rules suit the level. Level 1 needs the simplest, and level 5 the most complex."""
    if level == 1:
        return rules.is_plain
    if level == 5:
        return bool(len(rules.sides) == 2 and rules.order and rules.protection and rules.protection.rests)
    return True


def _greedy_cover(caught_by: dict[MarketKey, set[int]]) -> list[MarketKey]:
    """Take the first market, then repeatedly add the market that catches the most uncaught mutants."""
    chosen = [next(iter(caught_by))]
    uncaught = set().union(*caught_by.values())
    while uncaught or len(chosen) < _MIN_HIDDEN:
        unused = [market for market in caught_by if market not in chosen]
        best = max(unused, key=lambda market: (len(caught_by[market] & uncaught), len(caught_by[market])))
        chosen.append(best)
        uncaught -= caught_by[best]
    return chosen


SINGLE = _SingleGrammar()
