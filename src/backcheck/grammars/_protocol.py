"""This module defines what a grammar must provide for its tasks to be generated and graded.

A grammar generates random trading rules, which a model must then write as code. The answer is graded by its
fills on synthetic markets. A mutant is a copy of the rules with one deliberate mistake, and a market
"catches" a mutant if the mutant's fills on that market differ from the correct fills. A task stores markets
that together catch its mutants, so that an answer with a similar mistake fails too.
"""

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
        """Return whether this mutant might always trade exactly like the original rules.

        A task is then accepted even if none of its stored markets catches the mutant.
        """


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
    """The number of bars on which a one-asset strategy may trade, or the number of stocks in a portfolio.

    The grader divides by this number to estimate how many of an answer's trades would match by chance.
    """

    @property
    def is_portfolio(self) -> bool:
        return len(self.feeds) > 1


class Explanation(NamedTuple):
    """The feedback that a grammar gives about the first bar on which an answer's fills are wrong."""

    moment: str
    """A phrase that names the bar, such as "on bar 31"."""
    reasons: str
    """Sentences that say why the rules traded, or did not, on that bar."""
    hint: str
    """Advice on what to check in the answer."""
    line: int | None = None
    """The line number, in the answer's code, that the hint is about."""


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
    """True if the market is fit for grading.

    The rules must trade often enough and never run short of cash. No decision may depend on two values that
    are so close that floating-point rounding could reorder them.
    """

    @abstractmethod
    def catches(self, mutant: _Rules) -> bool:
        """Return whether the mutant, run in Backtrader, is certain to get different fills from the rules'."""

    @abstractmethod
    def trades_with(self, mutant: _Rules) -> bool:
        """Return whether the mutant makes any trade on this market."""

    @abstractmethod
    def fills_to_hash(self) -> object:
        """Return the fills in a form that can be hashed.

        Prices are omitted: their last digit varies by CPU.
        """

    def variations(self, mutant: _Rules, rng: Random) -> Iterator[Self]:
        """Yield edited copies of this scenario that are designed to catch the mutant."""
        return iter(())


class MarketSelection(NamedTuple, Generic[_MarketKey]):
    """The markets that a task stores: hidden ones for grading, and practice ones for feedback."""

    hidden: list[_MarketKey]
    practice: list[_MarketKey]


class Grammar(ABC, Generic[_Rules, _MarketKey]):
    """A grammar draws rules and markets. A market key is the short record from which a market is rebuilt."""

    suite: str
    """The name of this set of generated tasks, which is stored in their answer keys."""
    version: int
    """The generator's version. Increase it whenever a change makes an existing seed give different tasks."""
    held_out_voices: Sequence[str] = ()
    """The voices that only the test split has."""
    unusable_limit: int
    """The search for markets gives up after this many unusable markets in a row."""
    simulation_limit: int
    """Grading simulates at most this many markets to catch the mutants that the stored markets miss."""

    @abstractmethod
    def random_for(self, seed: int, index: int, level: int, attempt: int) -> Random:
        """Return the random generator for one attempt at building a task."""

    @abstractmethod
    def draw_rules(self, rng: Random, level: int, split: str) -> _Rules | None:
        """Draw random rules. Return None if they do not suit the difficulty level or the train/test split."""

    @abstractmethod
    def draw_market(self, rules: _Rules, rng: Random, number: int) -> _MarketKey:
        """Draw a candidate market. `number` counts the candidates that were drawn before it."""

    @abstractmethod
    def simulate(self, rules: _Rules, market: _MarketKey) -> SimulatedScenario[_Rules]: ...

    @abstractmethod
    def select_markets(self, rules: _Rules, rng: Random) -> MarketSelection[_MarketKey] | None:
        """Choose the markets that a task stores. Return None if too many are needed to catch the mutants."""

    @abstractmethod
    def describe(self, rules: _Rules, rng: Random, level: int, split: str) -> tuple[str, str | None]:
        """Return the rules in English, and the name of the text's voice if the grammar has voices."""

    def house_rules(self, level: int) -> str:
        """Return the conventions that the texts of this level leave unsaid."""
        return ""

    @abstractmethod
    def source(self, rules: _Rules, level: int | None = None) -> str:
        """Return the rules as a Backtrader strategy."""

    @abstractmethod
    def mutants(self, rules: _Rules) -> Sequence[Mutant[_Rules]]:
        """Return the mutants that the markets chosen by `select_markets` should catch."""

    @abstractmethod
    def parameter_steps(self, rules: _Rules) -> Mapping[str, int]:
        """Return step sizes, by field name, for the extra mutants that grading makes.

        Grading moves each number in the rules up and down by one step, which is 1 unless it is listed here. A
        field with a step of 0 is never moved.
        """

    def usable_scenarios(
        self, rules: _Rules, rng: Random
    ) -> Iterator[tuple[_MarketKey, SimulatedScenario[_Rules]]]:
        """Yield fresh usable markets, until too many in a row are unusable."""
        drawn = unusable_in_a_row = 0
        while unusable_in_a_row < self.unusable_limit:
            market = self.draw_market(rules, rng, drawn)
            scenario = self.simulate(rules, market)
            drawn += 1
            unusable_in_a_row = 0 if scenario.is_usable else unusable_in_a_row + 1
            if scenario.is_usable:
                yield market, scenario
