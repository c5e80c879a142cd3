"""Records the account, orders and fills of each run of a script's own Backtrader `Cerebro`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from backcheck.guest.frameworks._runs import CashWatch, Runs, Trading, after, before, script_location
from backcheck.guest.location import Location
from backcheck.guest.script._dates import Times
from backcheck.guest.script._series import Series
from backcheck.guest.script._surroundings import Inert
from backcheck.guest.script.reference import Reference

_ORDINAL_OF_1970 = 719_163
_SECONDS_PER_DAY = 86_400


@dataclass
class _Record:
    """What has been recorded of one backtest."""

    trading: Trading = field(default_factory=Trading)
    cash_watch: CashWatch = field(default_factory=CashWatch)
    day_numbers: list[float] = field(default_factory=list)
    """The time of each bar, in Backtrader's days since the year 1."""
    values: list[float] = field(default_factory=list)
    """The account's value on each bar."""
    placements: dict[int, tuple[int, Location | None]] = field(default_factory=dict)
    """The bar index and the source location at which each order was placed, by the order's `ref`."""


def watch(bt: Any, runs: Runs) -> None:
    """Patch Backtrader to add each backtest to `runs`, to skip charts, and to stay in one process."""
    broker_class = bt.brokers.BackBroker
    kinds = {bt.Order.Limit: "limit", bt.Order.Stop: "stop", bt.Order.StopTrail: "stop"}
    records: dict[int, _Record] = {}  # By the id of the broker.
    unpatched_run = bt.Cerebro.run
    bt.Cerebro.run = lambda self, **options: unpatched_run(self, **options | {"maxcpus": 1})
    bt.Cerebro.plot = Inert()

    @after(broker_class, "start")
    def start_record(_: None, broker: Any) -> None:
        records[id(broker)] = _Record()

    @before(bt.Cerebro, "_brokernotify")
    def record_cash_flows(cerebro: Any) -> None:
        broker = cerebro.broker
        if record := records.get(id(broker)):
            record.cash_watch.before_bar(len(record.day_numbers), broker.cash, sum(broker._cash_addition))

    @after(bt.Cerebro, "_brokernotify")
    def record_bar(_: None, cerebro: Any) -> None:
        if not (record := records.get(id(cerebro.broker))):
            return
        record.cash_watch.cash = cerebro.broker.cash
        if day := max((feed.datetime[0] for feed in cerebro.datas if len(feed)), default=0):
            record.day_numbers.append(float(day))
            record.values.append(cerebro.broker.getvalue())

    @after(broker_class, "submit")
    def record_order(_: Any, broker: Any, order: Any, check: bool = True) -> None:
        if record := records.get(id(broker)):
            # Under cheat-on-open, an order is placed on a bar that the broker has yet to process.
            is_early = not record.day_numbers or order.data.datetime[0] > record.day_numbers[-1]
            bar = len(record.day_numbers) if is_early else len(record.day_numbers) - 1
            location = script_location()
            record.placements[order.ref] = (bar, location)
            kind = kinds.get(order.exectype, "market")
            # A price or a size may be a Backtrader series. Adding 0 gives its current value.
            price = 0 if kind == "market" else order.created.price + 0.0
            record.trading.add_order(bar, _symbol(order), kind, order.created.size + 0.0, price, location)

    @after(broker_class, "notify")
    def record_fill(_: None, broker: Any, order: Any) -> None:
        if not (record := records.get(id(broker))):
            return
        if order.status == order.Margin:
            record.trading.rejections += 1
        if order.status in (order.Completed, order.Partial) and order.executed.exbits:
            fill, feed, bar = order.executed.exbits[-1], order.data, len(record.day_numbers)
            placed, location = record.placements.get(order.ref, (bar, None))
            record.trading.add_fill(
                bar,
                _symbol(order),
                kinds.get(order.exectype, "market"),
                fill.size + 0.0,
                fill.price + 0.0,
                placed=placed,
                fee=fill.comm / (broker.getcommissioninfo(feed).p.mult or 1),
                open_high_low=(feed.open[0], feed.high[0], feed.low[0]),
                location=location,
            )

    @after(bt.Cerebro, "runstrategies")
    def record_run(_: Any, cerebro: Any, *__: Any, **___: Any) -> None:
        record = records.pop(id(cerebro.broker), _Record())
        label = ", ".join(type(strategy).__name__ for strategy in cerebro.runningstrats)
        runs.add("backtrader", partial(_series, record, label[:100]), cerebro)


def _series(record: _Record, label: str, reference: Reference) -> Iterator[Series]:
    start = float(record.cash_watch.start or 0)
    if record.day_numbers and start > 0:
        values, find_times = np.array(record.values, float), partial(_times, record.day_numbers)
        yield Series(
            reference,
            values,
            find_times,
            has_date_index=True,
            start=start,
            details=record.trading.report,
            payments=record.cash_watch.payments,
            label=label,
        )


def _times(day_numbers: list[float]) -> Times:
    since_1970 = np.array(day_numbers) - _ORDINAL_OF_1970
    seconds = np.floor(since_1970 * _SECONDS_PER_DAY + 1e-3)  # A float of days is off by microseconds.
    # Backtrader gives a daily bar from a file the time 23:59:59.99999. Round that down to the start of the
    # same day.
    is_near_midnight = (seconds + 1) % _SECONDS_PER_DAY < 2
    if is_near_midnight.all() and (since_1970 % 1 > 0.5).all():
        seconds = np.floor(since_1970) * _SECONDS_PER_DAY
    times: Times = seconds.astype(np.int64).astype("M8[s]")
    return times


def _symbol(order: Any) -> str:
    return str(order.data._name or "")[:40] or f"feed {order.data._id}"
