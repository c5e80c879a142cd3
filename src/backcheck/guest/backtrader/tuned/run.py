"""Runs backtests inside the sandbox on tuned Backtrader: patched for speed, with the same results.

Importing this module patches Backtrader in the worker, the process from which each run is forked.
"""

import itertools
from functools import partial
from typing import Any

import backtrader as bt
import numpy as np

from backcheck.guest.backtrader import run as backtests
from backcheck.guest.backtrader._tripwires import guard_access, guard_writes, trip_unless_library
from backcheck.guest.backtrader.tuned._broker import LazyPosition, TunedRecordingBroker
from backcheck.guest.backtrader.tuned._feed import ArrayFeed
from backcheck.guest.backtrader.tuned._shortcuts import install_shortcuts
from backcheck.guest.backtrader.tuned.parts import TUNED
from backcheck.guest.request import COLUMNS, NEEDS_UNPATCHED, BacktestRequest, PackedBars

run = partial(backtests.run, parts=TUNED)

_WARM_UP_RUNS = 9
"""Python 3.11 specialises (optimises) a function's bytecode after 8 calls."""
_WARM_UP_BAR_COUNT = 48
_WARM_UP_CODE = """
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


def _warm_up_interpreter() -> None:
    """Run a small backtest in the worker, so that each fork inherits code that Python has specialised.

    Specialising rewrites the bytecode in place. If a fork did that itself, it would have to copy each page of
    memory that it wrote to.
    """
    hours = np.arange(_WARM_UP_BAR_COUNT)
    prices = np.tile(10 + np.sin(hours), len(COLUMNS))
    packed = hours.astype("M8[h]").astype("<M8[us]").tobytes() + prices.astype("<f8").tobytes()
    bars = PackedBars("", "minutes", 60, packed, _WARM_UP_BAR_COUNT)
    request = BacktestRequest(
        code=_WARM_UP_CODE, markets=[[bars]], seconds=60, cash=100, commission=0, wants="both"
    )
    for _ in range(_WARM_UP_RUNS):
        run(request)
    # Orders and trades must be numbered from 1, as in a fresh process.
    bt.order.OrderBase.refbasis, bt.Trade.refbasis = itertools.count(1), itertools.count(1)


def _install_tripwires() -> None:
    """Guard the attributes on which a tuned run could differ from an unpatched one.

    The tuned code leaves some attributes stale or unset, so the strategy must not read or write them. The
    tuned code also assumes that some other attributes change only through orders, so the strategy must not
    write those. If the strategy breaks either rule, the run ends and is repeated on unpatched Backtrader.
    """
    tick_attributes = [
        f"tick_{name}" for name in ("open", "high", "low", "close", "volume", "openinterest", "last")
    ]
    value_attributes = [
        "_value",
        "_valuemkt",
        "_valuelever",
        "_valuemktlever",
        "_leverage",
        "_unrealized",
        "_fundval",
    ]
    for owner, names in {
        ArrayFeed: tick_attributes,
        TunedRecordingBroker: [*value_attributes, "d_credit", "_cash_addition", "comminfo"],
        bt.Strategy: ["stats", "observers"],
    }.items():
        for name in names:
            guard_access(owner, name, NEEDS_UNPATCHED)
    for owner, names in {
        TunedRecordingBroker: ["cash", "_fundshares"],
        LazyPosition: ["size", "price"],
        bt.CommInfoBase: ["_creditrate", "_stocklike", "_commtype"],
    }.items():
        for name in names:
            guard_writes(owner, name, NEEDS_UNPATCHED)
    bt.Strategy.getobservers = _observers
    bt.CommInfoBase.params.__setattr__ = _set_parameter


def _observers(strategy: Any) -> Any:
    trip_unless_library(NEEDS_UNPATCHED)
    return strategy._lineiterators[strategy.ObsType]


def _set_parameter(parameters: object, name: str, value: object) -> None:
    trip_unless_library(NEEDS_UNPATCHED)
    object.__setattr__(parameters, name, value)


install_shortcuts()
_install_tripwires()
_warm_up_interpreter()
