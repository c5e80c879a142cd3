"""Backtrader's broker, sparing itself the bars on which it has nothing to do."""

from collections.abc import Callable
from typing import Any

import backtrader as bt

_READERS = ("get_value", "getvalue", "get_value_lever", "get_fundvalue", "get_leverage")


class LazyPosition(bt.Position):  # type: ignore[misc]
    """Its time may be set as Backtrader's number for it, which is converted only if it is read."""

    @property
    def datetime(self) -> Any:
        time = vars(self).get("datetime", self)
        if time is self:
            raise AttributeError("'Position' object has no attribute 'datetime'")
        return bt.num2date(time) if isinstance(time, float) else time

    @datetime.setter
    def datetime(self, time: Any) -> None:
        self.__dict__["datetime"] = time


LazyPosition.__name__ = "Position"  # As errors name it.


class IdlingBroker(bt.brokers.BackBroker):  # type: ignore[misc]
    """With no order open and no interest due, a bar changes only the account's value, so that can wait."""

    may_idle = False
    is_value_stale = False

    def init(self) -> None:
        super().init()
        self.positions.default_factory = LazyPosition

    def next(self) -> None:
        self.is_value_stale = False
        super().next()
        self.may_idle = not (self._fundhist or self._userhist) and all(
            type(scheme) is bt.CommInfoBase and scheme.stocklike and not scheme._creditrate
            for scheme in self.comminfo.values()
        )

    def settle(self) -> None:
        if self.is_value_stale:
            self.is_value_stale = False
            self._get_value()

    @property
    def fundvalue(self) -> Any:
        return self.get_fundvalue()


def _settled_first(name: str, *, is_change: bool) -> Callable[..., Any]:
    stock = getattr(bt.brokers.BackBroker, name)

    def method(self: IdlingBroker, *arguments: Any, **options: Any) -> Any:
        self.settle()
        if is_change:
            self.may_idle = False
        return stock(self, *arguments, **options)

    method.__name__, method.__qualname__ = stock.__name__, stock.__qualname__
    return method


for _name in dir(bt.brokers.BackBroker):
    if _name in _READERS or _name.startswith(("set", "add")):
        setattr(IdlingBroker, _name, _settled_first(_name, is_change=_name not in _READERS))
