"""Makes Backtrader's orders quicker to create, read and copy, with the same results."""

from collections.abc import Callable
from functools import lru_cache
from types import FunctionType
from typing import Any

import backtrader as bt
from backtrader import feed
from backtrader.brokers import bbroker
from backtrader.order import OrderBase, OrderData


def install_order_shortcuts() -> None:
    # Rebuild `buy` and `sell` with their own globals, in which BuyOrder and SellOrder are quick constructors.
    # All other code must still see the real classes.
    patched_globals = vars(bbroker) | {
        "BuyOrder": _quick_constructor(bt.BuyOrder),
        "SellOrder": _quick_constructor(bt.SellOrder),
    }
    for method in (bbroker.BackBroker.buy, bbroker.BackBroker.sell):
        setattr(
            bbroker.BackBroker,
            method.__name__,
            FunctionType(method.__code__, patched_globals, None, method.__defaults__),
        )
    for name in OrderBase.params._getkeys():
        setattr(OrderBase, name, _Parameter(name))
    OrderBase.clone = _clone_order
    OrderData.clone = _clone_execution
    bt.Trade.__copy__ = _shallow_copy
    # Every order converts the end time of its trading session to a number. That time is the same for all
    # orders of a bar, so cache the conversion.
    feed.date2num = lru_cache(maxsize=16)(bt.date2num)


class _Parameter:
    """Reads an order's parameter directly, where Backtrader would go through the slower `__getattr__`."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, order: Any, owner: Any = None) -> Any:
        return self if order is None else getattr(order.params, self._name)


def _quick_constructor(order_class: Any) -> Callable[..., Any]:
    """Return a constructor that sets the order's `params` directly, bypassing Backtrader's slow metaclass."""
    defaults = dict(order_class.params._getitems())

    def make(**settings: Any) -> Any:
        order: Any = object.__new__(order_class)
        order.params = order.p = object.__new__(order_class.params)
        order.params.__dict__.update(defaults, **settings)
        order.__init__()
        return order

    return make


def _shallow_copy(self: Any) -> Any:
    copy = object.__new__(type(self))
    copy.__dict__ = self.__dict__.copy()
    return copy


def _clone_execution(self: Any) -> Any:
    self.markpending()
    return _shallow_copy(self)


def _clone_order(self: Any) -> Any:
    copy = _shallow_copy(self)
    copy.executed = _clone_execution(self.executed)
    return copy
