"""This module defines what a grammar must provide for its tasks to be generated and graded."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

from backcheck.engine import Backtest
from backcheck.grammars._fills import NetFills
from backcheck.market import Bars

_Rules = TypeVar("_Rules")
_AnyRules = TypeVar("_AnyRules", covariant=True)
_MarketKey = TypeVar("_MarketKey")


class Mutant(Protocol[_AnyRules]):
    """A mutant is a copy of a task's rules that is wrong in one clause."""

    @property
    def kind(self) -> str: ...
    @property
    def rules(self) -> _AnyRules: ...
    @property
    def may_be_equivalent(self) -> bool:
        """Return whether a task may be built even though none of its stored markets catches this mutant."""


@dataclass(frozen=True, kw_only=True)
class Expectation:
    """An expectation holds a market, the account to trade it with, and the fills that are right."""

    feeds: Sequence[Bars]
    cash: float
    commission: float
    fills: NetFills
    first_bar: int
    """The first bar, counted from 1, at whose close an order may be placed."""
    random_choices: int
    """The number of bars (for one asset) or stocks (for a portfolio) on which a random trade could fall."""

    @property
    def is_portfolio(self) -> bool:
        return len(self.feeds) > 1


class Explanation(NamedTuple):
    """An explanation is a grammar's part of the feedback on a bar where an answer's fills are wrong."""

    moment: str
    """A phrase that names the bar, such as "on bar 31"."""
    reasons: str
    """Sentences that say what the rules saw there."""
    hint: str
    line: int | None = None
    """The line of the answer that the hint is about."""


class Scenario(ABC):
    """A scenario is a market together with what a right answer does on it."""

    @property
    @abstractmethod
    def expectation(self) -> Expectation: ...

    @abstractmethod
    def explain(self, run: Backtest, bar: int) -> Explanation:
        """Explain why `run` first differs from the expected fills on `bar`."""


class SimulatedScenario(Scenario, Generic[_Rules]):
    """A simulated scenario gets its fills from a grammar's simulator, which can also run mutants."""

    is_usable: bool
    """True if the rules trade enough, and no decision rests on a tie or on the last of the cash."""

    @abstractmethod
    def catches(self, mutant: _Rules) -> bool:
        """Return whether the mutant is certain to give other fills than the rules in Backtrader."""

    @abstractmethod
    def trades_with(self, mutant: _Rules) -> bool:
        """Return whether the mutant makes any trade on this market."""

    @abstractmethod
    def fills_to_hash(self) -> object:
        """Return the fills without their prices, whose last digit may differ between processors."""

    def variations(self, mutant: _Rules, random: Random) -> Iterator[Self]:
        """Yield edited copies of this scenario that are designed to catch the mutant."""
        return iter(())


class MarketSelection(NamedTuple, Generic[_MarketKey]):
    hidden: list[_MarketKey]
    practice: list[_MarketKey]


class Grammar(ABC, Generic[_Rules, _MarketKey]):
    """A grammar draws rules and markets. A market key is the short record from which a market is rebuilt."""

    suite: str
    version: int
    """Raise the version with any change to the tasks that a seed gives."""
    unusable_limit: int
    """The search for markets gives up after this many unusable markets in a row."""
    simulation_limit: int
    """Grading simulates at most this many markets to catch the mutants that the stored markets miss."""

    @abstractmethod
    def random_for(self, seed: int, index: int, level: int, attempt: int) -> Random:
        """Return the source of randomness for one attempt at a task."""

    @abstractmethod
    def draw_rules(self, random: Random, level: int, split: str | None) -> _Rules | None:
        """Draw rules, and return None if they do not suit the level or the split."""

    @abstractmethod
    def draw_market(self, rules: _Rules, random: Random, number: int) -> _MarketKey:
        """Draw the market that a search tries after `number` others."""

    @abstractmethod
    def simulate(self, rules: _Rules, market: _MarketKey) -> SimulatedScenario[_Rules]: ...

    @abstractmethod
    def select_markets(self, rules: _Rules, random: Random) -> MarketSelection[_MarketKey] | None:
        """Choose the markets that a task stores, or return None if some clause never seems to matter."""

    @abstractmethod
    def describe(self, rules: _Rules, random: Random, level: int) -> str:
        """Return the rules in English."""

    @abstractmethod
    def source(self, rules: _Rules, level: int | None = None) -> str:
        """Return the rules as a Backtrader strategy."""

    @abstractmethod
    def mutants(self, rules: _Rules) -> Sequence[Mutant[_Rules]]:
        """Return the mutants by which `select_markets` chooses."""

    @abstractmethod
    def parameter_steps(self, rules: _Rules) -> Mapping[str, int]:
        """Return the fields whose smallest step is not 1. A field with a step of 0 is never moved."""

    def usable_scenarios(
        self, rules: _Rules, random: Random
    ) -> Iterator[tuple[_MarketKey, SimulatedScenario[_Rules]]]:
        """Yield fresh usable markets, until too many in a row are unusable."""
        drawn = unusable = 0
        while unusable < self.unusable_limit:
            market = self.draw_market(rules, random, drawn)
            scenario = self.simulate(rules, market)
            drawn += 1
            unusable = 0 if scenario.is_usable else unusable + 1
            if scenario.is_usable:
                yield market, scenario
