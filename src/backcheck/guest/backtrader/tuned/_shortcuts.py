"""Quicker bodies for Backtrader's most called methods, with the same results.

They replace Backtrader's own for the whole process, so only a worker that Backcheck started installs them.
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
_LAST_DAY = datetime.max.toordinal()
_OPERATORS = ("lt", "le", "gt", "ge", "eq", "ne", "add", "sub", "mul", "truediv")


@cache
def install_shortcuts() -> None:
    install_watch()  # Its way of reading a line is the quicker one too.
    LineBuffer.__setitem__ = _set_line_value
    LineBuffer.advance = _advance
    LineBuffer.forward = _forward
    LineBuffer.datetime = _datetime
    LineBuffer.date = lambda self, ago=0, tz=None, naive=True: _datetime(self, ago, tz, naive).date()
    LineBuffer.time = lambda self, ago=0, tz=None, naive=True: _datetime(self, ago, tz, naive).time()
    for name in ("datetime", "date", "time"):  # Errors about arguments name the method.
        getattr(LineBuffer, name).__qualname__ = f"LineBuffer.{name}"
    Lines.__iter__ = lambda self: iter(self.lines)
    Lines.advance = _advance_all
    bt.metabase.ItemCollection.__iter__ = lambda self: iter(self._items)
    LineSeries.__len__ = lambda self: self.lines.lines[0].lencount
    LineSeries.__getattr__ = _series_attribute
    for name in _OPERATORS:
        setattr(LineRoot, f"__{name}__", _operator(name))
    bt.Strategy.position = property(_position)
    bt.Strategy.position.__set_name__(bt.Strategy, "position")  # Errors name it.
    install_order_shortcuts()
    install_indicator_shortcuts()


_stock_advance, _stock_forward = LineBuffer.advance, LineBuffer.forward


def _set_line_value(self: Any, ago: Any, value: Any) -> None:
    self.array[self._idx + ago] = value
    for binding in self.bindings:
        binding[ago] = value


def _advance(self: Any, size: int = 1) -> None:
    if self.useislice:
        _stock_advance(self, size)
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
        _stock_forward(self, value, size)
    else:
        self._idx += size
        self.lencount += size
        self.array.extend(array("d", [value]) * size)


def _datetime(self: Any, ago: Any = 0, tz: Any = None, naive: bool = True) -> Any:
    number = self.array[self._idx + ago]
    if tz or self._tz is not None or not 1 <= number < _LAST_DAY:
        return bt.num2date(number, tz=tz or self._tz, naive=naive)
    return datetime.fromordinal(int(number)) + _time_of_day(number % 1)


@lru_cache(maxsize=2048)
def _time_of_day(fraction: float) -> Any:
    return bt.num2date(1 + fraction) - datetime.min


def _series_attribute(self: Any, name: str) -> Any:
    found = getattr(self.lines, name)
    if isinstance(found, LineBuffer):  # An object keeps its lines, so the next lookup need not fail first.
        self.__dict__[name] = found
    return found


def _position(self: Any) -> Any:
    return self.broker.getposition(self.datas[0])


def _operator(name: str) -> Callable[[Any, Any], Any]:
    stock, operation = getattr(LineRoot, f"__{name}__"), getattr(operator, name)

    def apply(self: Any, other: Any) -> Any:
        if self._opstage == 1:
            return stock(self, other)
        if isinstance(other, LineRoot):
            other = other[0]
        return operation(self[0], other)

    return apply
