"""Replaces Backtrader's most often called methods with quicker ones that give the same results.

The change affects the whole process, so it is made only in processes that Backcheck started. A line is
Backtrader's word for a series with one value per bar.
"""

import operator
from array import array
from collections.abc import Callable
from datetime import datetime
from functools import cache, lru_cache
from typing import Any

import backtrader as bt
from backtrader.linebuffer import LineBuffer
from backtrader.lineroot import LineRoot
from backtrader.lineseries import Lines, LineSeries

from backcheck.guest.backtrader._watch import install_watch
from backcheck.guest.backtrader.tuned._indicator_shortcuts import install_indicator_shortcuts
from backcheck.guest.backtrader.tuned._order_shortcuts import install_order_shortcuts

_NAN = float("nan")
_MAX_DAY_NUMBER = datetime.max.toordinal()
_OPERATORS = ("lt", "le", "gt", "ge", "eq", "ne", "add", "sub", "mul", "truediv")


@cache
def install_shortcuts() -> None:
    install_watch()  # Its methods, which record reads of future bars, are also quicker than Backtrader's.
    LineBuffer.__setitem__ = _set_line_value
    LineBuffer.advance = _advance
    LineBuffer.forward = _forward
    LineBuffer.datetime = _datetime
    LineBuffer.date = lambda self, ago=0, tz=None, naive=True: _datetime(self, ago, tz, naive).date()
    LineBuffer.time = lambda self, ago=0, tz=None, naive=True: _datetime(self, ago, tz, naive).time()
    for name in ("datetime", "date", "time"):  # Error messages must keep the usual names.
        getattr(LineBuffer, name).__qualname__ = f"LineBuffer.{name}"
    Lines.__iter__ = lambda self: iter(self.lines)
    Lines.advance = _advance_all
    bt.metabase.ItemCollection.__iter__ = lambda self: iter(self._items)
    LineSeries.__len__ = lambda self: self.lines.lines[0].lencount
    LineSeries.__getattr__ = _series_attribute
    for name in _OPERATORS:
        setattr(LineRoot, f"__{name}__", _operator(name))
    bt.Strategy.position = property(_position)
    bt.Strategy.position.__set_name__(bt.Strategy, "position")  # Error messages show this name.
    install_order_shortcuts()
    install_indicator_shortcuts()


_unpatched_advance, _unpatched_forward = LineBuffer.advance, LineBuffer.forward


def _set_line_value(self: Any, ago: Any, value: Any) -> None:
    self.array[self._idx + ago] = value
    for binding in self.bindings:
        binding[ago] = value


def _advance(self: Any, size: int = 1) -> None:
    if self.useislice:
        _unpatched_advance(self, size)
    else:
        self._idx += size
        self.lencount += size


def _advance_all(self: Any, size: int = 1) -> None:
    for line in self.lines:
        if type(line) is LineBuffer and not line.useislice:
            line._idx += size
            line.lencount += size
        else:
            line.advance(size)


def _forward(self: Any, value: float = _NAN, size: int = 1) -> None:
    if self.useislice or size == 1:
        _unpatched_forward(self, value, size)
    else:
        self._idx += size
        self.lencount += size
        self.array.extend(array("d", [value]) * size)


def _datetime(self: Any, ago: Any = 0, tz: Any = None, naive: bool = True) -> Any:
    day_number = self.array[self._idx + ago]
    if tz or self._tz is not None or not 1 <= day_number < _MAX_DAY_NUMBER:
        return bt.num2date(day_number, tz=tz or self._tz, naive=naive)
    return datetime.fromordinal(int(day_number)) + _time_of_day(day_number % 1)


@lru_cache(maxsize=2048)
def _time_of_day(fraction_of_day: float) -> Any:
    return bt.num2date(1 + fraction_of_day) - datetime.min


def _series_attribute(self: Any, name: str) -> Any:
    attribute = getattr(self.lines, name)
    # An object's lines never change, so cache this line for the next lookup.
    if isinstance(attribute, LineBuffer):
        self.__dict__[name] = attribute
    return attribute


def _position(self: Any) -> Any:
    return self.broker.getposition(self.datas[0])


def _operator(name: str) -> Callable[[Any, Any], Any]:
    """Return a quicker method for the operator `name` on lines."""
    unpatched = getattr(LineRoot, f"__{name}__")
    operation = getattr(operator, name)

    def apply(self: Any, operand: Any) -> Any:
        if self._opstage == 1:  # In a strategy's `__init__`, an operator builds a new line.
            return unpatched(self, operand)
        if isinstance(operand, LineRoot):
            operand = operand[0]
        return operation(self[0], operand)

    return apply
