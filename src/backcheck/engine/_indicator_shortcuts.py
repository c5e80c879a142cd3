"""The loops in which Backtrader computes a whole line, run by `map`.

Each applies the same Python operation to the same floats in the same order, so the results are the same to
the last bit. Anything but plain arrays that cover the range goes to the stock loop.
"""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import Any

from backtrader import functions, indicators, linebuffer

_Values = Callable[[Any, int, int], Iterable[float]]


class _UnusualError(Exception):
    pass


def install_indicator_shortcuts() -> None:
    operation = linebuffer.LinesOperation
    loops: list[tuple[Any, str, _Values]] = [
        (operation, "_once_op", lambda it, *span: map(it.operation, _part(it.a, *span), _part(it.b, *span))),
        (operation, "_once_val_op", lambda it, *span: map(it.operation, _part(it.a, *span), repeat(it.b))),
        (operation, "_once_val_op_r", lambda it, *span: map(it.operation, repeat(it.a), _part(it.b, *span))),
        (linebuffer.LineOwnOperation, "once", lambda it, *span: map(it.operation, _part(it.a, *span))),
        (linebuffer._LineDelay, "once", _delayed),
        (functions.MultiLogic, "once", _combined),
        (
            indicators.Average,
            "once",
            lambda it, *span: [total / it.p.period for total in map(math.fsum, _windows(it, *span))],
        ),
        (indicators.OperationN, "once", _reduced),
    ]
    for kind, name, values in loops:
        setattr(kind, name, _loop(getattr(kind, name), values))


def _loop(stock: Callable[[Any, int, int], None], values: _Values) -> Callable[[Any, int, int], None]:
    def once(self: Any, start: int, end: int) -> None:
        try:
            _part(self, start, end)
            self.array[start:end] = array("d", list(values(self, start, end)))
        except (_UnusualError, ArithmeticError, AttributeError, TypeError, ValueError):
            pass  # The stock loop meets the same error, and raises it in its own words.
        else:
            return
        stock(self, start, end)

    return once


def _part(line: Any, start: int, end: int) -> Any:
    values = line.array
    if type(values) is linebuffer.PseudoArray:
        return [values.wrapped] * (end - start)
    if type(values) is not array or type(start) is not int or not 0 <= start < end <= len(values):
        raise _UnusualError
    return values[start:end]


def _delayed(line: Any, start: int, end: int) -> Iterable[float]:
    return _part(line.a, start + line.ago, end + line.ago)  # type: ignore[no-any-return]


def _combined(line: Any, start: int, end: int) -> Iterable[float]:
    if type(line).__module__ != functions.__name__ or not line.args:
        raise _UnusualError
    return map(line.flogic, zip(*(_part(each, start, end) for each in line.args), strict=True))


def _reduced(line: Any, start: int, end: int) -> Iterable[float]:
    if line.func not in (max, min, math.fsum):  # Another function might count on being given an array.
        raise _UnusualError
    return map(line.func, _windows(line, start, end))


def _windows(line: Any, start: int, end: int) -> Iterator[list[float]]:
    period = line.p.period
    if type(period) is not int or period < 1:
        raise _UnusualError
    values = list(_part(line.data, start - period + 1, end))
    return map(values.__getitem__, map(slice, range(end - start), range(period, end - start + period)))
