"""Quicker bodies for Backtrader's most called methods, with the same results.

They replace Backtrader's own for the whole process, so only a worker that Backcheck started installs them.
"""

import operator
from array import array
from collections.abc import Callable
from functools import cache
from typing import Any

import backtrader as bt
from backtrader.linebuffer import LineBuffer
from backtrader.lineroot import LineRoot
from backtrader.lineseries import Lines, LineSeries

from backcheck.engine._indicator_shortcuts import install_indicator_shortcuts
from backcheck.engine._order_shortcuts import install_order_shortcuts
from backcheck.engine._watch import install_watch

_NAN = float("nan")
_OPERATORS = ("lt", "le", "gt", "ge", "eq", "ne", "add", "sub", "mul", "truediv")


@cache
def install_shortcuts() -> None:
    install_watch()  # Its way of reading a line is the quicker one too.
    LineBuffer.__setitem__ = _set_line_value
    LineBuffer.advance = _advance
    LineBuffer.forward = _forward
    Lines.__iter__ = lambda self: iter(self.lines)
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


def _forward(self: Any, value: float = _NAN, size: int = 1) -> None:
    if self.useislice or size == 1:
        _stock_forward(self, value, size)
    else:
        self._idx += size
        self.lencount += size
        self.array.extend(array("d", [value]) * size)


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
