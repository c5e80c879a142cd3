"""backtesting.py."""

from collections.abc import Iterator
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any

from backcheck.guest.frameworks._runs import Runs, Trading, after, calling_line
from backcheck.guest.script._dates import as_times
from backcheck.guest.script._series import Series
from backcheck.guest.script._surroundings import Inert, SerialPool


class _Unshared(nullcontext[Any]):
    """For `optimize`, which here runs in one process."""

    def __init__(self) -> None:
        super().__init__(SimpleNamespace(df2shm=lambda frame: frame))

    @staticmethod
    def shm2df(frame: Any) -> tuple[Any, tuple[()]]:
        return frame, ()


def watch(library: Any, runs: Runs) -> None:
    core = library.backtesting
    core.Backtest.plot = Inert()
    core.SharedMemoryManager = library.lib.SharedMemoryManager = _Unshared
    core._tqdm = lambda items, **_: items
    library.Pool = SerialPool

    def trading(broker: Any) -> Trading:
        record: Trading = vars(broker).setdefault("_backcheck", Trading())
        return record

    def order(broker: Any, kind: str, size: float, price: float | None) -> None:
        trading(broker).orders.append(
            (len(broker._data) - 1, "", kind, float(size), float(price or 0), calling_line())
        )

    def fill(broker: Any, kind: str, size: float, price: float) -> None:
        bars, bar = broker._data, len(broker._data) - 1
        prices = (float(bars.Open[-1]), float(bars.High[-1]), float(bars.Low[-1]))
        trading(broker).fills.append((bar, "", kind, float(size), float(price), None, bar - 1, *prices))

    @after(core._Broker, "new_order")
    def _(placed: Any, broker: Any, *_: Any, **__: Any) -> None:
        kind = "stop" if placed.stop else "limit" if placed.limit else "market"
        order(broker, kind, placed.size, placed.stop or placed.limit)

    @after(core.Trade, "close")
    def _(_: None, trade: Any, *__: Any, **___: Any) -> None:
        order(trade._Trade__broker, "market", -trade.size, None)

    @after(core._Broker, "_open_trade")
    def _(_: None, broker: Any, price: float, size: float, *__: Any, **___: Any) -> None:
        fill(broker, "market", size, price)

    @after(core._Broker, "_close_trade")
    def _(_: None, broker: Any, trade: Any, price: float, *__: Any) -> None:
        # A stop order loses its price when it is set off.
        is_stop = trade._sl_order is not None and trade.sl in (None, price)
        fill(broker, "limit" if price == trade.tp else "stop" if is_stop else "market", -trade.size, price)

    @after(core.Backtest, "run")
    def _(stats: Any, *_: Any, **__: Any) -> None:
        equity, record = stats["_equity_curve"]["Equity"], trading(stats["_strategy"]._broker)

        def series() -> Iterator[Series]:
            values = equity.to_numpy(float)
            yield Series(
                "", values, lambda: as_times(equity.index), "backtesting.py", values[0], trading=record.report
            )

        runs.add(series, stats)
