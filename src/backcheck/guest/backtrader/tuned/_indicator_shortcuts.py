"""The loops in which Backtrader computes a whole line, run by NumPy where that is exact, or else by `map`.

`map` applies the same Python operation to the same floats in the same order, so the results are the same to
the last bit. Anything but plain arrays that cover the range goes to the stock loop.
"""

import math
from array import array
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from backtrader import functions, indicators, linebuffer

from backcheck.guest.backtrader.tuned._exact_arrays import operated, truths, window_extremes, window_sums

_Values = Callable[[Any, int, int], Iterable[float]]


class _UnusualError(Exception):
    pass


def install_indicator_shortcuts() -> None:
    operation = linebuffer.LinesOperation
    loops: list[tuple[Any, str, _Values]] = [
        (operation, "_once_op", lambda it, *span: _paired(it, _part(it.a, *span), _part(it.b, *span))),
        (
            operation,
            "_once_val_op",
            lambda it, *span: _paired(it, _part(it.a, *span), _constant(it.b, *span)),
        ),
        (
            operation,
            "_once_val_op_r",
            lambda it, *span: _paired(it, _constant(it.a, *span), _part(it.b, *span)),
        ),
        (linebuffer.LineOwnOperation, "once", lambda it, *span: map(it.operation, _part(it.a, *span))),
        (linebuffer._LineDelay, "once", _delayed),
        (functions.MultiLogic, "once", _combined),
        (indicators.Average, "once", _averaged),
        (indicators.OperationN, "once", lambda it, *span: _reduced(it, it.func, *span)),
    ]
    for kind, name, values in loops:
        setattr(kind, name, _loop(getattr(kind, name), values))


def _loop(stock: Callable[[Any, int, int], None], values: _Values) -> Callable[[Any, int, int], None]:
    def once(self: Any, start: int, end: int) -> None:
        try:
            _part(self, start, end)
            found = values(self, start, end)
            packed = found.tobytes() if isinstance(found, array | np.ndarray) else list(found)
            self.array[start:end] = array("d", packed)
        except (_UnusualError, ArithmeticError, AttributeError, TypeError, ValueError):
            pass  # The stock loop meets the same error, and raises it in its own words.
        else:
            return
        stock(self, start, end)

    return once


def _part(line: Any, start: int, end: int) -> Any:
    values = line.array
    if type(values) is linebuffer.PseudoArray:
        return _constant(values.wrapped, start, end)
    is_plain = type(values) is array and values.typecode == "d"
    if not is_plain or type(start) is not int or not 0 <= start < end <= len(values):
        raise _UnusualError
    return values[start:end]


def _constant(value: Any, start: int, end: int) -> list[Any]:
    return [value] * (end - start)


def _paired(line: Any, *sides: Any) -> Iterable[float]:
    """Each side is a line's array, or a constant's list."""
    operands = (
        side[0] if isinstance(side[0], int | float) and type(side) is list else side for side in sides
    )
    exact = operated(line.operation, *operands)
    return map(line.operation, *sides) if exact is None else exact


def _delayed(line: Any, start: int, end: int) -> Iterable[float]:
    return _part(line.a, start + line.ago, end + line.ago)  # type: ignore[no-any-return]


def _combined(line: Any, start: int, end: int) -> Iterable[float]:
    kind = type(line)
    if kind.__module__ != functions.__name__ or not line.args:
        raise _UnusualError
    parts = [_part(each, start, end) for each in line.args]
    is_logic = kind in (functions.And, functions.Or) and len(parts) > 1 and not line.flogic.keywords
    exact = truths(parts, needs_all=kind is functions.And) if is_logic else None
    return map(line.flogic, zip(*parts, strict=True)) if exact is None else exact


def _averaged(line: Any, start: int, end: int) -> Iterable[float]:
    sums, period = _reduced(line, math.fsum, start, end), line.p.period
    return sums / period if isinstance(sums, np.ndarray) else [total / period for total in sums]


def _reduced(line: Any, function: Any, start: int, end: int) -> Iterable[float]:
    period = line.p.period
    # Another function might count on being given an array.
    if function not in (max, min, math.fsum) or type(period) is not int or period < 1:
        raise _UnusualError
    values = _part(line.data, start - period + 1, end)
    if function is math.fsum:
        exact = window_sums(values, period)
    else:
        exact = window_extremes(values, period, highest=function is max)
    if exact is not None:
        return exact
    windows = map(slice, range(end - start), range(period, end - start + period))
    return map(function, map(list(values).__getitem__, windows))
