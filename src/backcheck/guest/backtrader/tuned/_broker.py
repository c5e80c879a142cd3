"""A faster broker, which skips the steps of Backtrader's broker that would change nothing."""

from collections.abc import Callable
from typing import Any

import backtrader as bt

from backcheck.guest.backtrader._broker import RecordingBroker
from backcheck.guest.backtrader._tripwires import guard_vars
from backcheck.guest.request import NEEDS_UNPATCHED

_VALUE_GETTERS = ("get_value", "getvalue", "get_value_lever", "get_fundvalue", "get_leverage")


class LazyPosition(bt.Position):  # type: ignore[misc]
    """A position whose `datetime` may be set as Backtrader's float of days, and is converted when read."""

    @property
    def datetime(self) -> Any:
        if "datetime" not in vars(self):
            raise AttributeError("'Position' object has no attribute 'datetime'")
        time = vars(self)["datetime"]
        return bt.num2date(time) if isinstance(time, float) else time

    @datetime.setter
    def datetime(self, time: Any) -> None:
        self.__dict__["datetime"] = time


LazyPosition.__name__ = "Position"  # Error messages must name the class as Backtrader's do.


class TunedBroker(bt.brokers.BackBroker):  # type: ignore[misc]
    """A broker that skips interest and futures settlement if there are none. It values the account lazily."""

    is_simple = False
    """True while every asset is a stock under Backtrader's own commission scheme, with no interest.

    The broker skips work only while this is True. Each of the broker's `set...` and `add...` methods makes it
    False, and the next bar checks the conditions again.
    """
    is_value_stale = False
    """True if the account's value has not been computed for the current bar."""
    last_bar: int | None = None
    """The index of the last bar to run, or None to run to the end."""

    def init(self) -> None:
        super().init()
        self.positions.default_factory = LazyPosition

    def next(self) -> None:
        self.is_value_stale = False
        if not self.is_simple or self._toactivate:
            super().next()
            self.is_simple = not (self._fundhist or self._userhist) and all(
                type(scheme) is bt.CommInfoBase and scheme.stocklike and not scheme._creditrate
                for scheme in self.comminfo.values()
            )
            return
        if self.submitted or self.pending:
            self._execute_orders()
        self.is_value_stale = True
        for feed, position in self.positions.items():
            if position.size:
                close, times = feed.close, feed.datetime
                vars(position).update(adjbase=close.array[close._idx], datetime=times.array[times._idx])

    def refresh_value(self) -> None:
        if self.is_value_stale:
            self.is_value_stale = False
            self._get_value()

    @property
    def fundvalue(self) -> Any:
        return self.get_fundvalue()

    def _execute_orders(self) -> None:
        """Try each pending order once, as Backtrader's `next` does."""
        if self.p.checksubmit:
            self.check_submitted()
        # Orders that stay pending are queued again behind this marker, so each is tried only once.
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
        """Value the account. Terms are added in the same sequence as in Backtrader, to round identically."""
        schemes = self.comminfo
        params = schemes[None].p
        is_plain = len(schemes) == params.mult == params.leverage == 1 and self.p.shortcash
        if datas or lever or self._cash_addition or not (self.is_simple and is_plain):
            return super()._get_value(datas=datas, lever=lever)
        market_value = unlevered_value = unrealized = 0.0
        for feed, position in self.positions.items():
            if size := position.size:
                closes = feed.close
                close = closes.array[closes._idx]
                value = size * close
                gain = size * (close - position.price)
                market_value += value
                unrealized += gain
                unlevered_value = (
                    unlevered_value + (value - gain) + gain if value > 0 else unlevered_value + value
                )
        self._value = total = self.cash + unlevered_value
        self._fundval = total / self._fundshares
        self._unrealized = unrealized
        self._valuemkt = unlevered_value
        self._valuemktlever = market_value
        self._valuelever = self.cash + market_value
        self._leverage = market_value / (unlevered_value or 1.0)
        return total


def _with_value_refresh(name: str, *, is_setter: bool) -> Callable[..., Any]:
    """Return Backtrader's method `name`, wrapped so that the account's value is up to date when it runs."""
    unpatched = getattr(bt.brokers.BackBroker, name)

    def method(self: TunedBroker, *arguments: Any, **options: Any) -> Any:
        self.refresh_value()
        if is_setter:
            self.is_simple = False
        return unpatched(self, *arguments, **options)

    method.__name__, method.__qualname__ = unpatched.__name__, unpatched.__qualname__
    return method


for _name in dir(bt.brokers.BackBroker):
    if _name in _VALUE_GETTERS or _name.startswith(("set", "add")):
        setattr(TunedBroker, _name, _with_value_refresh(_name, is_setter=_name not in _VALUE_GETTERS))


class TunedRecordingBroker(RecordingBroker, TunedBroker):
    """The tuned broker for untrusted code.

    `vars(broker)` would show stale values, so a strategy that calls it is run again on unpatched Backtrader.
    """

    __dict__ = guard_vars(RecordingBroker, NEEDS_UNPATCHED)
