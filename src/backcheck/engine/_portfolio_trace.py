"""A run on several feeds of a strategy that Backcheck wrote itself, and so with no sandbox."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from backcheck.engine._report import Fill
from backcheck.engine._trace import trusted_class
from backcheck.engine._workers import wants_stock
from backcheck.guest.request import Request

if TYPE_CHECKING:  # The sandbox loads this package, and must not load the market's generator.
    from backcheck.market import Bars


def trace_portfolio(source: str, feeds: Sequence["Bars"], *, cash: float, commission: float) -> list[Fill]:
    """The fills of the `TradingStrategy` in `source`, which must be trusted. See `Engine.run_portfolios`."""
    from backcheck.guest.backtrader._feed import unpack
    from backcheck.guest.backtrader._portfolio import portfolio_cerebro

    request = Request(
        code=source,
        unit=feeds[0].timeframe.unit,
        count=feeds[0].timeframe.count,
        lengths=[len(bars) for bars in feeds],
        seconds=0,
        cash=cash,
        symbols=tuple(bars.symbol for bars in feeds),
    )
    cerebro = portfolio_cerebro(request, [unpack(bars.packed) for bars in feeds], tuned=not wants_stock())
    cerebro.broker.setcommission(commission=commission)
    cerebro.addstrategy(trusted_class(source))
    cerebro.run()
    return [Fill(**event) for event in cerebro.broker.events if event["event"] == "fill"]
