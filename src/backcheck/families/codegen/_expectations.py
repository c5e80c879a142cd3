"""The fills that an answer must give: those of generated rules, or of a user's reference solution."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from backcheck.engine import Backtest, Engine
from backcheck.errors import UnscoredError
from backcheck.families.codegen._account import CASH, COMMISSION
from backcheck.families.codegen._answer_key import MARKET_BARS, AnswerKey, Expectation, expectation
from backcheck.grammars.single import SimulatedFill, Simulation
from backcheck.market import Bars, synthetic_bars
from backcheck.storage import digest

_UNSEEN_MARKETS = 2


@dataclass(frozen=True)
class Expectations:
    graded: Sequence[Expectation]
    practice: Callable[[], Iterable[Expectation]]
    """The only markets that feedback speaks of."""
    first_bar: int
    bar_count: int
    """Those of one market on which a decision can be taken."""


def of_rules(key: AnswerKey) -> Expectations:
    def practice() -> Iterable[Expectation]:
        return (expectation(key.rules, market) for market in key.practice)

    return Expectations(key.expectations(), practice, key.rules.first_bar, MARKET_BARS - key.rules.first_bar)


@lru_cache(maxsize=256)
def of_reference(engine: Engine, code: str, bars: Bars) -> Expectations:
    """On the task's bars, and on some that no solver has seen, so that a list of dates cannot pass.

    Raises `UnscoredError` if it does not run and trade, or trades differently each time.
    """

    def run(bars: Bars) -> Backtest:
        return engine.run(code, bars, cash=CASH, commission=COMMISSION)

    if (own := run(bars)).failure:
        raise UnscoredError(f"a reference solution fails ({own.failure.detail.rstrip('.')})")
    if run(bars).fills != own.fills:
        raise UnscoredError("a reference solution trades differently each time")
    seed, times = int(digest(code), 16), bars.frame.index
    others = [
        synthetic_bars(
            bars.symbol, bars.timeframe, seed=seed + number, start=times[0], end=times[-1], decimals=4
        )
        for number in range(_UNSEEN_MARKETS)
    ]
    runs = [(bars, own), *((each, found) for each in others if len(each) and not (found := run(each)).error)]
    graded = [Expectation(each, _as_simulated(found)) for each, found in runs]
    return Expectations(
        graded, lambda: graded[:1], own.reported.warm_up + 1, max(len(bars) - own.reported.warm_up, 1)
    )


def _as_simulated(run: Backtest) -> Simulation:
    return Simulation(
        [SimulatedFill(fill.bar, fill.size, fill.price, "") for fill in run.fills], run.trades or 0
    )
