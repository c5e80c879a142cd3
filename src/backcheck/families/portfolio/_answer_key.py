"""What a task holds for grading: its rules, and the seeds of markets that tell them from their mutants."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from backcheck.benchmark import Task
from backcheck.errors import UnscoredError
from backcheck.grammars.portfolio._market import Market, make_market
from backcheck.grammars.portfolio._measures import Measures
from backcheck.grammars.portfolio._rules import INDEX, Rules
from backcheck.grammars.portfolio._sampler import longest_window
from backcheck.grammars.portfolio._simulation import Simulation, simulate
from backcheck.storage import digest

SUITE: Literal["backcheck-portfolio"] = "backcheck-portfolio"
VERSION = 1
"""Goes up with any change to what a seed gives."""


def _can_be_run(rules: Rules) -> Rules:
    if len({stock.symbol for stock in rules.stocks} - {INDEX}) < len(rules.stocks):
        raise ValueError(f"each stock needs a symbol of its own, other than {INDEX}")
    if rules.universe.history < longest_window(rules):
        raise ValueError("the rules read more bars than they ask an eligible stock to have")
    return rules


WholeRules: TypeAlias = Annotated[Rules, AfterValidator(_can_be_run)]
"""As a user's file gives them."""
Seed: TypeAlias = Annotated[int, Field(ge=0, lt=2**48)]


@dataclass(frozen=True)
class Expectation:
    """A market, and what the rules do on it."""

    market: Market
    expected: Simulation


class AnswerKey(BaseModel):
    model_config = ConfigDict(frozen=True)

    suite: Literal["backcheck-portfolio"] = SUITE
    version: int = VERSION
    rules: WholeRules
    hidden: Annotated[tuple[Seed, ...], Field(min_length=3, max_length=32)]
    practice: Annotated[tuple[Seed, ...], Field(min_length=1, max_length=32)]
    """The only markets that feedback speaks of."""
    fills_hash: str

    @property
    def fingerprint(self) -> str:
        return digest(self.model_dump(mode="json"))

    def expectations(self) -> list[Expectation]:
        """Of the hidden markets. Raises `UnscoredError` if the task was built with others."""
        found = [expectation(self.rules, seed) for seed in self.hidden]
        if hash_fills([each.expected for each in found]) != self.fills_hash:
            raise UnscoredError("the task's rules and markets do not give the fills that it was built with")
        return found


class PortfolioTask(Task):
    answer_key: AnswerKey


@lru_cache(maxsize=64)
def expectation(rules: Rules, seed: int) -> Expectation:
    market = make_market(rules, seed)
    return Expectation(market, simulate(rules, Measures(market)))


def hash_fills(runs: list[Simulation]) -> str:
    # Prices are left out, since their last digit may differ between processors.
    return digest([sorted(trade[:3] for day in run.trades for trade in day) for run in runs])
