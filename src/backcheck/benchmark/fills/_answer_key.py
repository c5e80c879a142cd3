"""Defines an answer key, which holds what grading needs of a generated task: its rules and its markets.

A task asks a model to code a strategy, and `rules` is that strategy as data. A grammar is the random
generator of such rules. A market is a simulated price history, stored as a small key from which it can be
rebuilt. A scenario is a market together with the fills that the rules give on it.

A mutant is a copy of the rules with one deliberate mistake. A scenario "catches" a mutant if the mutant's
fills on that market differ from the correct fills.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from random import Random
from typing import Annotated, Any, ClassVar, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from backcheck.errors import UnscoredError
from backcheck.grammars import Expectation, Grammar, MarketSelection, Mutant, SimulatedScenario
from backcheck.storage import digest

_Rules = TypeVar("_Rules")
_MarketKey = TypeVar("_MarketKey")


class AnswerKey(BaseModel, Generic[_Rules, _MarketKey]):
    """The rules and markets of one task.

    A subclass sets `grammar`, and uses that grammar's `suite` as its default.
    """

    model_config = ConfigDict(frozen=True)
    grammar: ClassVar[Grammar[Any, Any]]

    suite: str
    version: int = 1
    """The default never changes, since the hash of a task file leaves out the fields at their defaults."""
    rules: _Rules
    hidden: Annotated[tuple[_MarketKey, ...], Field(min_length=3, max_length=32)]
    """The markets that answers are graded on."""
    practice: Annotated[tuple[_MarketKey, ...], Field(min_length=1, max_length=32)]
    """The only markets that feedback may mention."""
    fills_hash: str
    """A hash of the fills on the hidden markets, which shows whether the key was edited."""

    @classmethod
    def from_selection(cls, rules: _Rules, markets: MarketSelection[_MarketKey]) -> Self:
        fills_hash = _hash_fills([cls.grammar.simulate(rules, market) for market in markets.hidden])
        fields = {"version": cls.grammar.version, "rules": rules, "fills_hash": fills_hash}
        return cls.model_validate(fields | markets._asdict())

    @property
    def fingerprint(self) -> str:
        return digest(self.model_dump(mode="json"))

    def hidden_scenarios(self) -> list[SimulatedScenario[_Rules]]:
        """Simulate the hidden markets. Raises `UnscoredError` if the task was built with other fills."""
        scenarios = [self.grammar.simulate(self.rules, market) for market in self.hidden]
        if _hash_fills(scenarios) != self.fills_hash:
            raise UnscoredError("the task's rules and markets do not give the fills that it was built with")
        return scenarios

    def expectations(self) -> list[Expectation]:
        """Return the hidden markets, each with the fills that a correct answer gives."""
        return _expectations(self)

    def practice_scenarios(self) -> Iterator[SimulatedScenario[_Rules]]:
        return (_practice_scenario(self, number) for number in range(len(self.practice)))

    def wrong_solutions(self, limit: int) -> list[tuple[str, str]]:
        """Return the kind and source code of up to `limit` mutants.

        Each mutant trades, and is caught by a hidden market. No kind of mistake is repeated until every kind
        has appeared once.
        """
        scenarios = self.hidden_scenarios()
        caught = (
            mutant
            for mutant in _shuffle_by_kind(self.grammar.mutants(self.rules), Random(self.fills_hash))
            if any(scenario.catches(mutant.rules) for scenario in scenarios)
            and any(scenario.trades_with(mutant.rules) for scenario in scenarios)
        )
        return [(mutant.kind, self.grammar.source(mutant.rules)) for mutant in islice(caught, limit)]


def _hash_fills(scenarios: Sequence[SimulatedScenario[Any]]) -> str:
    return digest([scenario.fills_to_hash() for scenario in scenarios])


@lru_cache(maxsize=64)
def _expectations(key: AnswerKey[Any, Any]) -> list[Expectation]:
    return [scenario.expectation for scenario in key.hidden_scenarios()]


@lru_cache(maxsize=32)
def _practice_scenario(key: AnswerKey[Any, Any], number: int) -> SimulatedScenario[Any]:
    return key.grammar.simulate(key.rules, key.practice[number])


def _shuffle_by_kind(mutants: Sequence[Mutant[Any]], rng: Random) -> list[Mutant[Any]]:
    """Shuffle the mutants into rounds, each of which holds at most one mutant of a kind."""
    by_kind: dict[str, list[Mutant[Any]]] = {}
    for mutant in mutants:
        by_kind.setdefault(mutant.kind, []).append(mutant)
    ranked = [
        (round_number + rng.random(), mutant)
        for same_kind in by_kind.values()
        for round_number, mutant in enumerate(rng.sample(same_kind, len(same_kind)))
    ]
    return [mutant for _, mutant in sorted(ranked, key=lambda pair: pair[0])]
