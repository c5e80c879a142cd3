"""What a generated task holds for grading: its rules, and the markets that tell them from their mutants."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from backcheck.errors import UnscoredError
from backcheck.families.codegen._account import CASH, COMMISSION
from backcheck.grammars.single import RuleSet, Signals, Simulation, simulate
from backcheck.market import Bars, Timeframe, synthetic_bars
from backcheck.storage import digest

SUITE = "backcheck-rules"
VERSION = 1
"""Goes up with any change to what a seed gives. Stored tasks keep their markets whatever it is."""
MARKET_BARS = 400
MAX_OFFSET = 150

_FIRST_DAY = pd.Timestamp("2021-01-04")
_CALENDAR_DAYS = {"1d": 830, "1h": 125, "30m": 70, "15m": 40}
# In whole cents, prices would often tie with each other and with levels.
_DECIMALS = 4


@dataclass(frozen=True)
class MarketKey:
    """`MARKET_BARS` bars of a synthetic series, from its bar `offset`."""

    seed: int
    offset: Annotated[int, Field(ge=0, le=MAX_OFFSET)]

    def bars(self, timeframe: str) -> Bars:
        series = long_series(self.seed, timeframe)
        return replace(series, frame=series.frame.iloc[self.offset : self.offset + MARKET_BARS])


@dataclass(frozen=True)
class Expectation:
    """A market, and what the rules do on it."""

    bars: Bars
    expected: Simulation


class AnswerKey(BaseModel):
    model_config = ConfigDict(frozen=True)

    suite: str = SUITE
    version: int = VERSION
    rules: RuleSet
    hidden: Annotated[tuple[MarketKey, ...], Field(min_length=3, max_length=32)]
    practice: Annotated[tuple[MarketKey, ...], Field(min_length=1, max_length=32)]
    """The only markets that feedback speaks of."""
    fills_hash: str

    def expectations(self) -> list[Expectation]:
        """Raises `UnscoredError` if they are not the ones that the task was built with."""
        trials = [expectation(self.rules, market) for market in self.hidden]
        if hash_fills(trials) != self.fills_hash:
            raise UnscoredError("the task's rules and markets do not give the fills that it was built with")
        return trials


@lru_cache(maxsize=256)
def long_series(seed: int, timeframe: str) -> Bars:
    end = _FIRST_DAY + pd.Timedelta(days=_CALENDAR_DAYS[timeframe])
    return synthetic_bars(
        "SYN", Timeframe.parse(timeframe), seed=seed, start=_FIRST_DAY, end=end, decimals=_DECIMALS
    )


@lru_cache(maxsize=256)
def expectation(rules: RuleSet, market: MarketKey) -> Expectation:
    bars = market.bars(rules.timeframe)
    return Expectation(bars, simulate(rules, Signals(bars), cash=CASH, commission=COMMISSION))


def hash_fills(trials: list[Expectation]) -> str:
    # Prices are left out, since their last digit may differ between processors.
    return digest([[(fill.bar, round(fill.size)) for fill in each.expected.fills] for each in trials])
