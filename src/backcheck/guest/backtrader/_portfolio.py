"""A Cerebro with several feeds and one account. Runs in the sandbox."""

from collections.abc import Iterable
from typing import Any

import backtrader as bt

from backcheck.guest.backtrader import _watch
from backcheck.guest.backtrader._broker import RecordingBroker
from backcheck.guest.backtrader._feed import ArrayFeed, Prices, make_feed
from backcheck.guest.backtrader._tripwires import watch_vars
from backcheck.guest.backtrader.tuned._idling import IdlingBroker
from backcheck.guest.request import NEEDS_STOCK, Request

_NEVER = float("inf")


class _Broker(RecordingBroker):
    """Its bars are the first feed's, and its records say which feed each order is for."""

    def __init__(self, feeds: list[Any], request: Request) -> None:
        self._places = {id(feed): place for place, feed in enumerate(feeds)}
        self._last_bar = request.last_bar
        self._reads_ahead: dict[int, int] = {}
        super().__init__(feeds[0], records_decisions=request.wants != "fills")

    def next(self) -> None:
        self._end_bar()
        super().next()

    def stop(self) -> None:
        _watch.reads.clear()
        _watch.reads.update(self._reads_ahead)

    def _end_bar(self) -> None:
        if _watch.reads:  # They are noted by each feed's own bars.
            self._reads_ahead[self.bars_run - 1] = next(iter(_watch.reads.values()))
            _watch.reads.clear()
        if self.bars_run - 1 == self._last_bar:
            self.cerebro.runstop()

    def _execute(self, order: Any, ago: int | None = None, **options: Any) -> Any:
        if ago is None:  # A trial, to see whether the cash would do.
            return IdlingBroker._execute(self, order, **options)
        events = self.events
        earlier = len(events)
        super()._execute(order, ago, **options)
        if len(events) > earlier:
            events[-1]["feed"] = self._places.get(id(order.data), len(self._places))
        return None

    def _record_decision(self, order: Any, action: str) -> None:
        super()._record_decision(order, f"{action} for {order.data._name}")


class _TunedBroker(_Broker):
    """With plain stocks and no interest, it leaves out the steps that then change nothing."""

    __dict__ = watch_vars(RecordingBroker, NEEDS_STOCK)

    def next(self) -> None:
        if not self.may_idle or self._toactivate:
            super().next()
            return
        self._end_bar()
        if self.submitted or self.pending:
            self._record_terms()
            self._execute_orders()
        self.is_value_stale, self.bars_run = True, len(self._feed)
        for feed, position in self.positions.items():
            if position.size:
                close, times = feed.close, feed.datetime
                vars(position).update(adjbase=close.array[close._idx], datetime=times.array[times._idx])

    def _execute_orders(self) -> None:
        self.is_value_stale = False
        if self.p.checksubmit:
            self.check_submitted()
        self.pending.append(None)
        while (order := self.pending.popleft()) is not None:
            if order.expire():
                self.notify(order)
                self._ococheck(order)
                self._bracketize(order, cancel=True)
                continue
            if order.active() and order.exectype == order.Market:
                feed = order.data
                self._try_exec_market(order, feed.open[0], feed.high[0], feed.low[0])
            elif order.active():
                self._try_exec(order)
            if order.alive():
                self.pending.append(order)
            elif order.status == order.Completed:
                self._bracketize(order)

    def _get_value(self, datas: Any = None, lever: bool = False) -> Any:
        """Backtrader's sums, in its order."""
        schemes = self.comminfo
        settings = schemes[None].p
        is_plain = len(schemes) == settings.mult == settings.leverage == 1 and self.p.shortcash
        if datas or lever or self._cash_addition or not (self.may_idle and is_plain):
            return super()._get_value(datas=datas, lever=lever)
        held = unlevered = unrealized = 0.0
        for feed, position in self.positions.items():
            if size := position.size:
                line = feed.close
                close = line.array[line._idx]
                value, gain = size * close, size * (close - position.price)
                held, unrealized = held + value, unrealized + gain
                unlevered = unlevered + (value - gain) + gain if value > 0 else unlevered + value
        self._value = total = self.cash + unlevered
        self._fundval, self._unrealized = total / self._fundshares, unrealized
        self._valuemkt, self._valuemktlever, self._valuelever = unlevered, held, self.cash + held
        self._leverage = held / (unlevered or 1.0)
        return total


class _TicklessFeed(ArrayFeed):
    """The broker then reads the lines, which hold the same prices as the ticks would."""

    def start(self) -> None:
        super().start()
        ArrayFeed._tick_nullify(self)
        self._buffers = self.lines.lines

    def _tick_nullify(self) -> None:
        pass

    def _tick_fill(self, force: bool = False) -> None:
        pass

    def advance_peek(self) -> float:
        times = self._buffers[self.DateTime]
        return float(times.array[times._idx + 1]) if times.lencount < len(times.array) else _NEVER

    def advance(self, size: int = 1, datamaster: Any = None, ticks: bool = True) -> None:
        if datamaster is not None:
            super().advance(size, datamaster, ticks)
            return
        for line in self._buffers:
            line._idx += size
            line.lencount += size


def portfolio_cerebro(request: Request, prices: Iterable[Prices], *, tuned: bool) -> Any:
    feeds = [make_feed(each, request.unit, request.count, tuned=tuned, kind=_TicklessFeed) for each in prices]
    cerebro = bt.Cerebro(stdstats=not tuned)
    cerebro.broker = (_TunedBroker if tuned else _Broker)(feeds, request, cash=request.cash)  # type: ignore[call-arg]
    for symbol, feed in zip(request.symbols, feeds, strict=True):
        cerebro.adddata(feed, name=symbol)
    return cerebro
