"""Builds Backtrader's engine, a Cerebro, for a backtest on one or more assets that share an account."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import backtrader as bt

from backcheck.guest.backtrader._broker import RecordingBroker
from backcheck.guest.request import PackedBars


class Parts(NamedTuple):
    """The constructors of a backtest's components. `tuned/` has a faster set with the same results."""

    cerebro: Callable[[], Any]
    feed: Callable[..., Any]
    """The constructor of a data feed.

    It takes `PackedBars`, and Backtrader's `timeframe` and `compression`.
    """
    broker: Callable[..., Any]
    recording_broker: Callable[..., Any]
    """The constructor of the broker for untrusted code. That broker also records each order and fill."""


def _pandas_feed(bars: PackedBars, **settings: int) -> Any:
    return bt.feeds.PandasData(dataname=bars.frame(), **settings)


UNPATCHED = Parts(bt.Cerebro, _pandas_feed, bt.brokers.BackBroker, RecordingBroker)
"""Backtrader's own components, without Backcheck's speed-ups."""


def build_cerebro(parts: Parts, market: Sequence[PackedBars], broker: Any, commission: float) -> Any:
    """Return a Cerebro with a data feed for each asset in `market`. The caller adds the strategy."""
    cerebro = parts.cerebro()
    cerebro.broker = broker
    broker.setcommission(commission=commission)
    for bars in market:
        timeframe = getattr(bt.TimeFrame, bars.unit.title())
        feed = parts.feed(bars, timeframe=timeframe, compression=bars.compression)
        cerebro.adddata(feed, name=bars.symbol if len(market) > 1 else None)
    return cerebro
