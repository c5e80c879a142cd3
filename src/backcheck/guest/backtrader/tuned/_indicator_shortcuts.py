"""Speeds up the loops in which Backtrader computes a whole line, with NumPy where it is exact, or with `map`.

`map` applies the same Python operation to the same floats in the same order, so the results are the same to
the last bit. Anything other than plain arrays that cover the range goes to Backtrader's own loop.
"""

import math
from array import array
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from backtrader import functions, indicators, linebuffer

from backcheck.guest.backtrader.tuned._exact_arrays import (
    apply_operator,
    combine_truths,
    window_extremes,
    window_sums,
)

_Values = Callable[[Any, int, int], Iterable[float]]
"""Computes a line's values from a start index to an end index."""


class _UnusualError(Exception):
    """The inputs are of a kind that only Backtrader's own loop handles."""


def install_indicator_shortcuts() -> None:
    operation = linebuffer.LinesOperation
    loops: list[tuple[Any, str, _Values]] = [
        (operation, "_once_op", partial(_binary_operation, _values_between, _values_between)),
        (operation, "_once_val_op", partial(_binary_operation, _values_between, _constant)),
        (operation, "_once_val_op_r", partial(_binary_operation, _constant, _values_between)),
        (linebuffer.LineOwnOperation, "once", _unary_operation),
        (linebuffer._LineDelay, "once", _delayed),
        (functions.MultiLogic, "once", _combined),
        (indicators.Average, "once", _rolling_mean),
        (indicators.OperationN, "once", lambda line, *span: _rolling(line, line.func, *span)),
    ]
    for kind, name, compute in loops:
        setattr(kind, name, _quick_loop(getattr(kind, name), compute))


def _quick_loop(
    unpatched: Callable[[Any, int, int], None], compute: _Values
) -> Callable[[Any, int, int], None]:
    """Return a method that fills a line from `compute`, and falls back on `unpatched` if that fails."""

    def once(self: Any, start: int, end: int) -> None:
        try:
            _values_between(self, start, end)  # Raises unless the target is a plain array.
            values = compute(self, start, end)
            packed = values.tobytes() if isinstance(values, array | np.ndarray) else list(values)
            self.array[start:end] = array("d", packed)
        except (_UnusualError, ArithmeticError, AttributeError, TypeError, ValueError):
            pass  # Backtrader's loop will meet any real error too, and raise it with the usual message.
        else:
            return
        unpatched(self, start, end)

    return once


def _values_between(line: Any, start: int, end: int) -> Any:
    """Return a line's values from `start` to `end`."""
    values = line.array
    if type(values) is linebuffer.PseudoArray:
        return _constant(values.wrapped, start, end)
    is_plain = type(values) is array and values.typecode == "d"
    if not is_plain or type(start) is not int or not 0 <= start < end <= len(values):
        raise _UnusualError
    return values[start:end]


def _constant(value: Any, start: int, end: int) -> list[Any]:
    return [value] * (end - start)


def _unary_operation(line: Any, start: int, end: int) -> Iterable[float]:
    return map(line.operation, _values_between(line.a, start, end))


def _binary_operation(left: _Values, right: _Values, line: Any, start: int, end: int) -> Iterable[float]:
    """Apply the line's operator. `left` and `right` read each side, as an array or a repeated constant."""
    sides: tuple[Any, Any] = left(line.a, start, end), right(line.b, start, end)
    operands = (
        side[0] if type(side) is list and isinstance(side[0], int | float) else side for side in sides
    )
    exact = apply_operator(line.operation, *operands)
    return map(line.operation, *sides) if exact is None else exact


def _delayed(line: Any, start: int, end: int) -> Iterable[float]:
    return _values_between(line.a, start + line.ago, end + line.ago)  # type: ignore[no-any-return]


def _combined(line: Any, start: int, end: int) -> Iterable[float]:
    """Compute a function of several lines, such as `bt.And` or `bt.Max`."""
    kind = type(line)
    if kind.__module__ != functions.__name__ or not line.args:
        raise _UnusualError
    parts = [_values_between(argument, start, end) for argument in line.args]
    is_logic = kind in (functions.And, functions.Or) and len(parts) > 1 and not line.flogic.keywords
    exact = combine_truths(parts, needs_all=kind is functions.And) if is_logic else None
    return map(line.flogic, zip(*parts, strict=True)) if exact is None else exact


def _rolling_mean(line: Any, start: int, end: int) -> Iterable[float]:
    sums = _rolling(line, math.fsum, start, end)
    period = line.p.period
    return sums / period if isinstance(sums, np.ndarray) else [total / period for total in sums]


def _rolling(line: Any, function: Any, start: int, end: int) -> Iterable[float]:
    """Apply `function` to the window that ends on each bar."""
    period = line.p.period
    # The windows here are lists, and any other function might need an array.
    if function not in (max, min, math.fsum) or type(period) is not int or period < 1:
        raise _UnusualError
    values = _values_between(line.data, start - period + 1, end)
    if function is math.fsum:
        exact = window_sums(values, period)
    else:
        exact = window_extremes(values, period, highest=function is max)
    if exact is not None:
        return exact
    windows = map(slice, range(end - start), range(period, end - start + period))
    return map(function, map(list(values).__getitem__, windows))
