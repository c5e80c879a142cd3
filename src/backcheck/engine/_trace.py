"""An instrumented run of a strategy that Backcheck wrote itself, in this process and so with no sandbox."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from backcheck.engine._workers import wants_stock

if TYPE_CHECKING:  # The sandbox loads this package, and must not load the market's generator.
    from backcheck.market import Bars

_MODULE = "backcheck_traced_strategy"


class Execution(NamedTuple):
    bar: int
    """From 0."""
    size: float
    """Negative for a sale."""
    price: float
    fee: float
    cash: float
    shares: float
    """Both as they stand after it."""


@dataclass
class Trace:
    executions: list[Execution] = field(default_factory=list)
    closed_trades: list[tuple[int, float]] = field(default_factory=list)
    """Each one's last bar, from 0, and its profit after fees."""
    buy_signals: int = 0
    sell_signals: int = 0
    rejections: int = 0
    averages: dict[int, Sequence[float]] = field(default_factory=dict)
    """The simple moving averages of the close, by period."""


def trace(
    source: str, bars: "Bars", *, cash: float, commission: float, averages: Sequence[int] = ()
) -> Trace:
    """Run the `TradingStrategy` in `source`, which must be trusted."""
    import backtrader as bt

    from backcheck.guest.backtrader._feed import make_feed, unpack
    from backcheck.guest.backtrader.tuned._idling import IdlingBroker
    from backcheck.guest.backtrader.tuned._loop import TunedCerebro

    tuned, found = not wants_stock(), Trace()
    cerebro = (TunedCerebro if tuned else bt.Cerebro)(stdstats=False)
    cerebro.broker = IdlingBroker(cash=cash)
    cerebro.broker.setcommission(commission=commission)
    cerebro.adddata(make_feed(unpack(bars.packed), bars.timeframe.unit, bars.timeframe.count, tuned=tuned))
    cerebro.addstrategy(_instrumented(source), found, averages)
    [strategy] = cerebro.run()
    found.averages = {period: line.array for period, line in strategy.reported_averages.items()}
    return found


def tune_this_process() -> None:
    """Make `trace` quicker, by changing Backtrader for the whole process."""
    from backcheck.guest.backtrader.tuned._shortcuts import install_shortcuts

    if not wants_stock():
        install_shortcuts()


@lru_cache(maxsize=8)
def trusted_class(source: str) -> Any:
    """The `TradingStrategy` in `source`, loaded in this process."""
    sys.modules.setdefault(_MODULE, ModuleType(_MODULE))  # Backtrader's metaclasses look it up.
    names: dict[str, Any] = {"__name__": _MODULE}
    with _unregistered():
        exec(source, names)
    return names["TradingStrategy"]


@contextmanager
def _unregistered() -> Iterator[None]:
    """Backtrader files each class's settings under an ever longer name, which would keep them all alive."""
    import backtrader as bt

    registered = set(vars(bt.metabase))
    yield
    for name in vars(bt.metabase).keys() - registered:
        delattr(bt.metabase, name)


@lru_cache(maxsize=8)
@_unregistered()
def _instrumented(source: str) -> Any:
    import backtrader as bt

    written: Any = trusted_class(source)

    class Instrumented(written):  # type: ignore[misc]
        def __init__(self, found: Trace, averages: Sequence[int]) -> None:
            super().__init__()
            self.found = found
            self.reported_averages = {
                period: bt.ind.SMA(self.data.close, period=period) for period in averages
            }

        def buy(self, **options: Any) -> Any:
            self.found.buy_signals += 1
            return super().buy(**options)

        def sell(self, **options: Any) -> Any:
            self.found.sell_signals += 1
            return super().sell(**options)

        def notify_order(self, order: Any) -> None:
            super().notify_order(order)
            self.found.rejections += order.status == order.Margin
            if order.status == order.Completed:
                done, cash = order.executed, self.broker.getcash()
                self.found.executions.append(
                    Execution(len(self) - 1, done.size, done.price, done.comm, cash, done.psize)
                )

        def notify_trade(self, trade: Any) -> None:
            if trade.isclosed:
                self.found.closed_trades.append((len(self) - 1, trade.pnlcomm))

    return Instrumented
