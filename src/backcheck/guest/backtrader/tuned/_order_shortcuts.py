"""Quicker ways to make, read and copy Backtrader's orders, with the same results."""

from collections.abc import Callable
from functools import lru_cache
from types import FunctionType
from typing import Any

import backtrader as bt
from backtrader import feed
from backtrader.brokers import bbroker
from backtrader.order import OrderBase, OrderData


def install_order_shortcuts() -> None:
    # Only these two methods see the makers, so that the classes' names still name classes.
    names = vars(bbroker) | {"BuyOrder": _maker(bt.BuyOrder), "SellOrder": _maker(bt.SellOrder)}
    for stock in (bbroker.BackBroker.buy, bbroker.BackBroker.sell):
        setattr(
            bbroker.BackBroker, stock.__name__, FunctionType(stock.__code__, names, None, stock.__defaults__)
        )
    for name in OrderBase.params._getkeys():
        setattr(OrderBase, name, _Parameter(name))
    OrderBase.clone, OrderData.clone, bt.Trade.__copy__ = _clone_order, _clone_execution, _twin
    feed.date2num = lru_cache(maxsize=16)(bt.date2num)  # The orders of one bar share its session's end.


class _Parameter:
    """What the order's `__getattr__` would find, without a lookup that fails first."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, order: Any, kind: Any = None) -> Any:
        return self if order is None else getattr(order.params, self._name)


def _maker(kind: Any) -> Callable[..., Any]:
    """Does what the metaclass does for an order, less its search for packages and nested settings."""
    defaults = dict(kind.params._getitems())

    def make(**settings: Any) -> Any:
        order: Any = object.__new__(kind)
        order.params = order.p = object.__new__(kind.params)
        order.params.__dict__.update(defaults, **settings)
        order.__init__()
        return order

    return make


def _twin(self: Any) -> Any:
    twin = object.__new__(type(self))
    twin.__dict__ = self.__dict__.copy()
    return twin


def _clone_execution(self: Any) -> Any:
    self.markpending()
    return _twin(self)


def _clone_order(self: Any) -> Any:
    twin = _twin(self)
    twin.executed = _clone_execution(self.executed)
    return twin
