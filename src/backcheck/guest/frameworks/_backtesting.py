"""Records the equity, orders and fills of each backtest that a script runs with backtesting.py."""

import importlib
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace
from typing import Any

from backcheck.guest.frameworks._runs import CashWatch, Runs, Trading, after, before, script_location
from backcheck.guest.script._dates import as_times
from backcheck.guest.script._pools import SerialExecutor, SerialPool, in_given_order
from backcheck.guest.script._series import Series
from backcheck.guest.script._surroundings import Inert
from backcheck.guest.script.reference import Reference


class _NoSharedMemory(nullcontext[Any]):
    """Stands in for the shared memory of `optimize`, which runs in one process here."""

    def __init__(self) -> None:
        super().__init__(SimpleNamespace(df2shm=lambda frame: frame))

    @staticmethod
    def shm2df(frame: Any) -> tuple[Any, tuple[()]]:
        return frame, ()


def watch(library: Any, runs: Runs) -> None:
    """Patch the library to add each backtest to `runs`, to skip charts, and to stay in one process."""
    importlib.import_module("backtesting.lib")
    core = library.backtesting
    core.Backtest.plot = Inert()
    core.SharedMemoryManager = library.lib.SharedMemoryManager = _NoSharedMemory
    core._tqdm = lambda items, **_: items
    library.Pool = SerialPool
    # Older releases took their own references to these, before the script's pools were made serial.
    core.ProcessPoolExecutor, core.as_completed = SerialExecutor, in_given_order

    @before(core._Broker, "next")
    def record_cash_flows(broker: Any) -> None:
        _cash_watch(broker).before_bar(len(broker._data) - 1, broker._cash)

    @after(core._Broker, "next")
    def record_cash(_: None, broker: Any) -> None:
        _cash_watch(broker).cash = broker._cash

    @after(core._Broker, "new_order")
    def record_order(order: Any, broker: Any, *_: Any, **__: Any) -> None:
        if order.stop:
            _add_order(broker, "stop", order.size, order.stop)
        else:
            _add_order(broker, "limit" if order.limit else "market", order.size, order.limit or 0)

    @after(core.Trade, "close")
    def record_closing_order(_: None, trade: Any, *__: Any, **___: Any) -> None:
        _add_order(trade._Trade__broker, "market", -trade.size, 0)

    @after(core._Broker, "_open_trade")
    def record_entry(_: None, broker: Any, price: float, size: float, *__: Any, **___: Any) -> None:
        _add_fill(broker, "market", size, price)

    @after(core._Broker, "_close_trade")
    def record_exit(_: None, broker: Any, trade: Any, price: float, *__: Any) -> None:
        kind = "market"
        if price == trade.tp:
            kind = "limit"
        # The library clears a stop-loss's price once it has triggered, so `sl` may be None.
        elif trade._sl_order is not None and trade.sl in (None, price):
            kind = "stop"
        _add_fill(broker, kind, -trade.size, price)

    @after(core.Backtest, "run")
    def record_run(stats: Any, *_: Any, **__: Any) -> None:
        runs.add(
            "backtesting.py",
            partial(_series, stats["_equity_curve"]["Equity"], stats["_strategy"]),
            stats,
        )


def _series(equity: Any, strategy: Any, reference: Reference) -> Iterator[Series]:
    values, broker = equity.to_numpy(float), strategy._broker
    find_times = partial(as_times, equity.index)
    yield Series(
        reference,
        values,
        find_times,
        start=values[0],
        details=_trading(broker).report,
        payments=_cash_watch(broker).payments,
        label=str(strategy)[:100],
    )


def _trading(broker: Any) -> Trading:
    """Return the record of this broker's orders and fills, which is stored on the broker."""
    trading: Trading = vars(broker).setdefault("_backcheck", Trading())
    return trading


def _cash_watch(broker: Any) -> CashWatch:
    """Return the record of this broker's deposits and withdrawals, which is stored on the broker."""
    cash_watch: CashWatch = vars(broker).setdefault("_backcheck_cash", CashWatch())
    return cash_watch


def _add_order(broker: Any, kind: str, size: float, price: float) -> None:
    _trading(broker).add_order(len(broker._data) - 1, "", kind, size, price, script_location())


def _add_fill(broker: Any, kind: str, size: float, price: float) -> None:
    bars = broker._data
    bar = len(bars) - 1
    prices = (bars.Open[-1], bars.High[-1], bars.Low[-1])
    # Before release 0.6, `_commission` is a rate and not a function, and the fill price includes it.
    fee = broker._commission(size, price) if callable(broker._commission) else 0
    _trading(broker).add_fill(bar, "", kind, size, price, placed=bar - 1, fee=fee, open_high_low=prices)
