"""Backtrader, with the script's own Cerebro."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from backcheck.guest.frameworks._runs import Runs, Trading, after, calling_line
from backcheck.guest.script._series import Series
from backcheck.guest.script._surroundings import Inert

_ORDINAL_OF_1970 = 719_163


@dataclass
class _Record(Trading):
    days: list[float] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    placed: dict[int, tuple[int, int | None]] = field(default_factory=dict)

    def report(self) -> dict[str, Any]:
        return Trading(self.orders, self.fills, self.rejections).report()


def watch(bt: Any, runs: Runs) -> None:
    broker_class, stock_run = bt.brokers.BackBroker, bt.Cerebro.run
    kinds = {bt.Order.Limit: "limit", bt.Order.Stop: "stop", bt.Order.StopTrail: "stop"}
    records: dict[int, _Record] = {}
    bt.Cerebro.plot = Inert()
    bt.Cerebro.run = lambda self, **options: stock_run(self, **options | {"maxcpus": 1})

    def now(cerebro: Any) -> float:
        return float(max((feed.datetime[0] for feed in cerebro.datas if len(feed)), default=0))

    @after(broker_class, "start")
    def _(_: None, broker: Any) -> None:
        records[id(broker)] = _Record()

    @after(bt.Cerebro, "_brokernotify")
    def _(_: None, cerebro: Any) -> None:
        if (record := records.get(id(cerebro.broker))) and (day := now(cerebro)):
            record.days.append(day)
            record.values.append(cerebro.broker.getvalue())

    @after(broker_class, "submit")
    def _(_: Any, broker: Any, order: Any, check: bool = True) -> None:
        if record := records.get(id(broker)):
            # Under cheat-on-open, an order is placed on a bar that the broker has yet to work on.
            is_early = not record.days or order.data.datetime[0] > record.days[-1]
            bar, line = record.placed[order.ref] = len(record.days) - (not is_early), calling_line()
            kind, created = kinds.get(order.exectype, "market"), order.created
            price = 0.0 if kind == "market" else created.price + 0.0
            record.orders.append((bar, _symbol(order), kind, created.size + 0.0, price, line))

    @after(broker_class, "notify")
    def _(_: None, broker: Any, order: Any) -> None:
        if not (record := records.get(id(broker))):
            return
        record.rejections += order.status == order.Margin
        if order.status in (order.Completed, order.Partial) and order.executed.exbits:
            part, feed, bar = order.executed.exbits[-1], order.data, len(record.days)
            placed, line = record.placed.get(order.ref, (bar, None))
            kind, prices = kinds.get(order.exectype, "market"), (feed.open[0], feed.high[0], feed.low[0])
            record.fills.append(
                (bar, _symbol(order), kind, part.size + 0.0, part.price + 0.0, line, placed, *prices)
            )

    @after(bt.Cerebro, "runstrategies")
    def _(_: Any, cerebro: Any, *__: Any, **___: Any) -> None:
        record, start = records.pop(id(cerebro.broker), None), float(cerebro.broker.startingcash)

        def series() -> Iterator[Series]:
            if record and record.days and start > 0:
                # A daily bar from a file is stamped just before midnight, which must not round up.
                seconds = np.floor((np.array(record.days) - _ORDINAL_OF_1970) * 86_400 + 1e-3)
                is_a_day = (seconds + 1) % 86_400 < 2
                ends_a_day = is_a_day.all() and (np.array(record.days) % 1 > 0.9).all()
                seconds = (np.floor(record.days) - _ORDINAL_OF_1970) * 86_400 if ends_a_day else seconds
                times = seconds.astype(np.int64).astype("M8[s]")
                yield Series(
                    "",
                    np.array(record.values, float),
                    lambda: times,
                    "backtrader",
                    start,
                    trading=record.report,
                )

        runs.add(series, cerebro)


def _symbol(order: Any) -> str:
    return str(order.data._name or "")[:40] or f"feed {order.data._id}"
