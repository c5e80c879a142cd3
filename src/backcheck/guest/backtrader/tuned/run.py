"""The guest's handler for tuned backtests. Importing this module patches Backtrader for the whole worker."""

import itertools
from functools import partial
from typing import Any

import backtrader as bt
import numpy as np

from backcheck.guest.backtrader import run as backtests
from backcheck.guest.backtrader._tripwires import trip_unless_library, watch_use, watch_writes
from backcheck.guest.backtrader.tuned._broker import LazyPosition, TunedRecordingBroker
from backcheck.guest.backtrader.tuned._feed import ArrayFeed
from backcheck.guest.backtrader.tuned._shortcuts import install_shortcuts
from backcheck.guest.backtrader.tuned.parts import TUNED
from backcheck.guest.request import COLUMNS, NEEDS_UNPATCHED, BacktestRequest, PackedBars

run = partial(backtests.run, parts=TUNED)

_REHEARSALS = 9
"""Python 3.11 specialises a function after it has been called 8 times."""
_REHEARSAL_BARS = 48
_REHEARSAL = """
import backtrader as bt

class Rehearsal(bt.Strategy):
    def __init__(self):
        self.cross = bt.ind.CrossOver(bt.ind.SMA(period=2), bt.ind.EMA(period=4))
        self.rsi, self.atr = bt.ind.RSI(period=3, safediv=True), bt.ind.ATR(period=3)
        self.top = bt.ind.Highest(self.data.high(-1), period=3)
        self.bands = bt.ind.BollingerBands(period=3)

    def notify_order(self, order):
        order.status == order.Completed and order.isbuy()

    def next(self):
        if self.position:
            self.order_target_percent(target=0)
        elif self.cross > 0 and self.data.datetime.date(0) and self.broker.getvalue():
            self.buy_bracket(size=1, exectype=bt.Order.Market, stopprice=1, limitprice=11)
        elif self.rsi[0] < 50:
            self.order_target_size(target=-1)
"""


def _rehearse() -> None:
    """Run a small backtest in the worker, so that each fork inherits code that Python has specialised.

    A fork that specialised the code itself would copy every page of memory that it touched.
    """
    hours = np.arange(_REHEARSAL_BARS)
    prices = np.tile(10 + np.sin(hours), len(COLUMNS))
    packed = hours.astype("M8[h]").astype("<M8[us]").tobytes() + prices.astype("<f8").tobytes()
    bars = PackedBars("", "minutes", 60, packed, _REHEARSAL_BARS)
    request = BacktestRequest(
        code=_REHEARSAL, markets=[[bars]], seconds=60, cash=100, commission=0, wants="both"
    )
    for _ in range(_REHEARSALS):
        run(request)
    # Orders and trades must be numbered from 1, as in a fresh process.
    bt.order.OrderBase.refbasis, bt.Trade.refbasis = itertools.count(1), itertools.count(1)


def _lay_tripwires() -> None:
    """Watch each attribute that a tuned run leaves stale, omits, or assumes to be constant between orders."""
    ticks = [f"tick_{name}" for name in ("open", "high", "low", "close", "volume", "openinterest", "last")]
    values = ["_value", "_valuemkt", "_valuelever", "_valuemktlever", "_leverage", "_unrealized", "_fundval"]
    for owner, names in {
        ArrayFeed: ticks,
        TunedRecordingBroker: [*values, "d_credit", "_cash_addition", "comminfo"],
        bt.Strategy: ["stats", "observers"],
    }.items():
        for name in names:
            watch_use(owner, name, NEEDS_UNPATCHED)
    for owner, names in {
        TunedRecordingBroker: ["cash", "_fundshares"],
        LazyPosition: ["size", "price"],
        bt.CommInfoBase: ["_creditrate", "_stocklike", "_commtype"],
    }.items():
        for name in names:
            watch_writes(owner, name, NEEDS_UNPATCHED)
    bt.Strategy.getobservers = _observers
    bt.CommInfoBase.params.__setattr__ = _set_parameter


def _observers(strategy: Any) -> Any:
    trip_unless_library(NEEDS_UNPATCHED)
    return strategy._lineiterators[strategy.ObsType]


def _set_parameter(parameters: object, name: str, value: object) -> None:
    trip_unless_library(NEEDS_UNPATCHED)
    object.__setattr__(parameters, name, value)


install_shortcuts()
_lay_tripwires()
_rehearse()
