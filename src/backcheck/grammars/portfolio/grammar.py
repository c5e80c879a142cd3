"""This module presents rule books as a `Grammar`, and chooses the markets that a task stores.

A rule book is the set of rules by which a fund ranks, weights and trades stocks. A mutant is a copy of the
rules with one deliberate mistake. A market "catches" a mutant if the mutant's fills on that market differ
from the correct fills. Hidden markets are used to grade an answer, and practice markets to give feedback on
it. `Grammar` documents the methods.
"""

from collections.abc import Mapping, Sequence
from itertools import islice
from random import Random
from typing import Annotated, TypeAlias

from pydantic import AfterValidator, Field

from backcheck.errors import InputError
from backcheck.grammars import Grammar, MarketSelection, Mutant
from backcheck.grammars.portfolio._english import MAX_WORDS, describe
from backcheck.grammars.portfolio._market import make_market
from backcheck.grammars.portfolio._mutants import mutants
from backcheck.grammars.portfolio._rules import INDEX, Rules, split_of
from backcheck.grammars.portfolio._sampler import LEVELS, longest_window, sample_rules
from backcheck.grammars.portfolio._scenario import FundScenario
from backcheck.grammars.portfolio._source import backtrader_source

# Changing any number below changes the tasks that a seed gives.
_MIN_HIDDEN = 3
_MAX_HIDDEN = 5
_PRACTICE_COUNT = 2
# Maps the number of markets tried to the most required mutants that may still be uncaught. For example, the
# rules are discarded if more than 8 are uncaught after 2 markets. The numbers were tuned by trial.
_MAX_UNCAUGHT_AFTER = {2: 8, 4: 3, 8: 1, 14: 0}
# A mutant that might always trade like the real rules is optional, and is tried on only this many markets. If
# none of them catches the mutant, the search resumes when an answer is graded.
_TRIES_FOR_OPTIONAL_MUTANTS = 5


def _check_runnable(rules: Rules) -> Rules:
    if len({stock.symbol for stock in rules.stocks} - {INDEX}) < len(rules.stocks):
        raise ValueError(f"each stock needs a symbol of its own, other than {INDEX}")
    if rules.universe.history < longest_window(rules):
        raise ValueError("the rules read more bars than they ask an eligible stock to have")
    return rules


CheckedRules: TypeAlias = Annotated[Rules, AfterValidator(_check_runnable)]
"""Rules that are read from a user's file, and so must be checked."""
MarketSeed: TypeAlias = Annotated[int, Field(ge=0, lt=2**48)]


class _PortfolioGrammar(Grammar[Rules, int]):
    suite = "backcheck-portfolio"
    version = 2
    unusable_limit = 6
    simulation_limit = 1000  # About 15 seconds, but nearly every search ends within the first few dozen.

    def random_for(self, seed: int, index: int, level: int, attempt: int) -> Random:
        return Random(f"{self.suite}/{self.version}/{seed}/{index}/{level}/{attempt}")

    def draw_rules(self, rng: Random, level: int, split: str) -> Rules | None:
        if level not in LEVELS:
            raise InputError(f"The level must be from {LEVELS[0]} to {LEVELS[-1]}, not {level}.")
        rules = sample_rules(rng, level)
        is_wanted = split_of(rules) == split and len(describe(rules).split()) <= MAX_WORDS
        return rules if is_wanted else None

    def draw_market(self, rules: Rules, rng: Random, number: int) -> int:
        return rng.getrandbits(48)

    def simulate(self, rules: Rules, market: int) -> FundScenario:
        return FundScenario(rules, make_market(rules, market))

    def select_markets(self, rules: Rules, rng: Random) -> MarketSelection[int] | None:
        """Keep, as a hidden market, each market that catches a mutant which no earlier one caught.

        The other markets are spares. Spares become the practice markets, and pad the hidden list to
        `_MIN_HIDDEN`.
        """
        to_catch = mutants(rules)
        hidden: list[int] = []
        spare: list[int] = []
        candidates = self.usable_scenarios(rules, rng)
        for tried, (seed, scenario) in enumerate(candidates, 1):
            uncaught = [mutant for mutant in to_catch if not scenario.catches(mutant.rules)]
            (hidden if len(uncaught) < len(to_catch) else spare).append(seed)
            required = [mutant for mutant in uncaught if not mutant.may_be_equivalent]
            # The last of the `_MAX_HIDDEN` slots is reserved for the required mutants, if any are left.
            is_full = len(hidden) + bool(required) >= _MAX_HIDDEN
            to_catch = required if is_full or tried >= _TRIES_FOR_OPTIONAL_MUTANTS else uncaught
            if not to_catch:
                spares_needed = max(_MIN_HIDDEN - len(hidden), 0) + _PRACTICE_COUNT
                spare += [seed for seed, _ in islice(candidates, max(spares_needed - len(spare), 0))]
                if len(spare) < spares_needed:
                    return None
                return MarketSelection(hidden + spare[_PRACTICE_COUNT:spares_needed], spare[:_PRACTICE_COUNT])
            if len(hidden) == _MAX_HIDDEN or len(required) > _MAX_UNCAUGHT_AFTER.get(tried, len(required)):
                break
        return None

    def describe(self, rules: Rules, rng: Random, level: int, split: str) -> tuple[str, None]:
        return describe(rules), None

    def source(self, rules: Rules, level: int | None = None) -> str:
        return backtrader_source(rules)

    def mutants(self, rules: Rules) -> Sequence[Mutant[Rules]]:
        return mutants(rules)

    def parameter_steps(self, rules: Rules) -> Mapping[str, int]:
        steps = {"commission": 0}  # The broker sets the commission, so no answer can get it wrong.
        if not rules.has_gaps and rules.universe.history < rules.first_day:
            steps["history"] = 0  # Every stock then has more than enough bars from the first day on.
        return steps


PORTFOLIO_GRAMMAR = _PortfolioGrammar()
