"""The sandbox's handler for tuned runs."""

import itertools
import json
from functools import partial
from typing import Any

import backtrader as bt
import numpy as np

from backcheck.guest.backtrader import run as stock
from backcheck.guest.backtrader._broker import RecordingBroker
from backcheck.guest.backtrader._feed import ArrayFeed
from backcheck.guest.backtrader._tripwires import trip_if_outside, watch_use, watch_writes
from backcheck.guest.backtrader.tuned._idling import LazyPosition
from backcheck.guest.backtrader.tuned._shortcuts import install_shortcuts
from backcheck.guest.request import NEEDS_STOCK, Request

run = partial(stock.run, tuned=True)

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
    """Python specialises code as it runs, and a fork that did so would copy every page that it touched."""
    bars = 48
    prices = np.tile(10 + np.sin(np.arange(bars)), 5)
    packed = np.arange(bars).astype("M8[h]").astype("<M8[us]").tobytes() + prices.astype("<f8").tobytes()
    request = Request(
        code=_REHEARSAL, unit="minutes", count=60, lengths=[bars], seconds=60, cash=100, wants="both"
    )
    for _ in range(9):
        run(json.dumps(vars(request)).encode() + b"\n" + packed)
    bt.order.OrderBase.refbasis, bt.Trade.refbasis = itertools.count(1), itertools.count(1)


def _lay_tripwires() -> None:
    """On all that a tuned run leaves stale, leaves out, or takes to be unchanged between orders."""
    ticks = [f"tick_{name}" for name in ("open", "high", "low", "close", "volume", "openinterest", "last")]
    values = ["_value", "_valuemkt", "_valuelever", "_valuemktlever", "_leverage", "_unrealized", "_fundval"]
    for owner, names in {
        ArrayFeed: ticks,
        RecordingBroker: [*values, "d_credit", "_cash_addition", "comminfo"],
        bt.Strategy: ["stats", "observers"],
    }.items():
        for name in names:
            watch_use(owner, name, NEEDS_STOCK)
    for owner, names in {
        RecordingBroker: ["cash", "_fundshares"],
        LazyPosition: ["size", "price"],
        bt.CommInfoBase: ["_creditrate", "_stocklike", "_commtype"],
    }.items():
        for name in names:
            watch_writes(owner, name, NEEDS_STOCK)
    bt.Strategy.getobservers = _observers
    bt.CommInfoBase.params.__setattr__ = _set_parameter


def _observers(strategy: Any) -> Any:
    trip_if_outside(NEEDS_STOCK)
    return strategy._lineiterators[strategy.ObsType]


def _set_parameter(parameters: object, name: str, value: object) -> None:
    trip_if_outside(NEEDS_STOCK)
    object.__setattr__(parameters, name, value)


install_shortcuts()
_lay_tripwires()
_rehearse()
