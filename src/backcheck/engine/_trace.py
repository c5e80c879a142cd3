"""Backtest a strategy that Backcheck wrote itself. Such code is trusted, so it runs without the sandbox.

Backtrader is slow to import, so each function imports it only when it is called.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from types import ModuleType
from typing import Any, NamedTuple

from backcheck.engine._feeds import Feeds, pack_markets
from backcheck.engine._libraries import wants_unpatched

_MODULE_NAME = "backcheck_traced_strategy"


class Execution(NamedTuple):
    """An order that was filled completely."""

    bar: int
    size: float
    """Negative for a sale."""
    price: float
    fee: float
    cash: float
    """The account's cash after this bar's fills."""
    shares: float
    """The position after this fill."""
    feed: int
    """The asset's index in the list of feeds."""


@dataclass
class Trace:
    """What happened in a backtest. Bars are counted from 0."""

    executions: list[Execution] = field(default_factory=list)
    closed_trades: list[tuple[int, float]] = field(default_factory=list)
    """Each trade's last bar, and its profit after fees."""
    buy_signals: int = 0
    sell_signals: int = 0
    """The number of calls of `sell`. Likewise, `buy_signals` counts the calls of `buy`."""
    rejections: int = 0
    """The number of orders that were refused for lack of cash."""
    averages: dict[int, Sequence[float]] = field(default_factory=dict)
    """The simple moving averages of the first feed's close, by period."""


def trace(
    source: str, feeds: Feeds, *, cash: float, commission: float, averages: Sequence[int] = ()
) -> Trace:
    """Run the `TradingStrategy` in `source`, which must be trusted.

    `averages` lists the periods of the moving averages to put in `Trace.averages`.
    """
    from backcheck.guest.backtrader._cerebro import UNPATCHED, build_cerebro

    # The Backtrader classes to build from: its own, or Backcheck's faster ("tuned") versions.
    parts = UNPATCHED
    if not wants_unpatched():
        from backcheck.guest.backtrader.tuned.parts import TUNED

        parts = TUNED
    [market] = pack_markets([feeds])
    cerebro = build_cerebro(parts, market, parts.broker(cash=cash), commission)
    result = Trace()
    cerebro.addstrategy(_instrumented(source), result, averages)
    [strategy] = cerebro.run()
    result.averages = {period: line.array for period, line in strategy.reported_averages.items()}
    return result


def tune_this_process() -> None:
    """Make `trace` quicker, by patching Backtrader for the whole process."""
    if not wants_unpatched():
        from backcheck.guest.backtrader.tuned._shortcuts import install_shortcuts

        install_shortcuts()


@contextmanager
def _without_registering_classes() -> Iterator[None]:
    """Unregister the classes that are defined in this block. Backtrader would keep them in memory forever."""
    import backtrader as bt

    registered = set(vars(bt.metabase))
    yield
    for name in vars(bt.metabase).keys() - registered:
        delattr(bt.metabase, name)


@lru_cache(maxsize=8)
@_without_registering_classes()
def _instrumented(source: str) -> Any:
    """Return a subclass of the source's `TradingStrategy` that fills in a `Trace` as it runs."""
    import backtrader as bt

    sys.modules.setdefault(
        _MODULE_NAME, ModuleType(_MODULE_NAME)
    )  # Backtrader's metaclasses look the module up.
    namespace: dict[str, Any] = {"__name__": _MODULE_NAME}
    exec(source, namespace)
    strategy_class: Any = namespace["TradingStrategy"]

    class Instrumented(strategy_class):  # type: ignore[misc]
        def __init__(self, trace: Trace, averages: Sequence[int]) -> None:
            super().__init__()
            self.trace = trace
            self.feed_numbers = {id(feed): number for number, feed in enumerate(self.datas)}
            self.reported_averages = {
                period: bt.ind.SMA(self.data.close, period=period) for period in averages
            }

        def buy(self, *arguments: Any, **options: Any) -> Any:
            self.trace.buy_signals += 1
            return super().buy(*arguments, **options)

        def sell(self, *arguments: Any, **options: Any) -> Any:
            self.trace.sell_signals += 1
            return super().sell(*arguments, **options)

        def notify_order(self, order: Any) -> None:
            super().notify_order(order)
            self.trace.rejections += order.status == order.Margin
            if order.status == order.Completed:
                fill = order.executed
                cash = self.broker.getcash()
                feed = self.feed_numbers[id(order.data)]
                self.trace.executions.append(
                    Execution(len(self) - 1, fill.size, fill.price, fill.comm, cash, fill.psize, feed)
                )

        def notify_trade(self, trade: Any) -> None:
            super().notify_trade(trade)
            if trade.isclosed:
                self.trace.closed_trades.append((len(self) - 1, trade.pnlcomm))

    return Instrumented
