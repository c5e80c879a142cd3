"""Speeds up the loops in which Backtrader computes an indicator's line (its series of values).

NumPy is used where its result is exactly Python's, and the built-in `map` elsewhere. `map` applies the same
Python operation to the same floats in the same order, so the results are the same to the last bit. The
shortcuts need plain arrays of floats that cover the requested bars. Any other input goes to Backtrader's own
loop.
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

_ComputeValues = Callable[[Any, int, int], Iterable[float]]
"""A function of (line, start index, end index) that returns the line's values in that range."""


class _UnsupportedInputError(Exception):
    """The inputs are of a kind that only Backtrader's own loop handles."""


def install_indicator_shortcuts() -> None:
    operation = linebuffer.LinesOperation
    loops: list[tuple[Any, str, _ComputeValues]] = [
        (operation, "_once_op", partial(_binary_operation, _values_between, _values_between)),
        (operation, "_once_val_op", partial(_binary_operation, _values_between, _constant)),
        (operation, "_once_val_op_r", partial(_binary_operation, _constant, _values_between)),
        (linebuffer.LineOwnOperation, "once", _unary_operation),
        (linebuffer._LineDelay, "once", _delayed),
        (functions.MultiLogic, "once", _combined),
        (indicators.Average, "once", _rolling_mean),
        (indicators.OperationN, "once", lambda line, *span: _rolling(line, line.func, *span)),
    ]
    for owner, name, compute in loops:
        setattr(owner, name, _quick_loop(getattr(owner, name), compute))


def _quick_loop(
    unpatched: Callable[[Any, int, int], None], compute: _ComputeValues
) -> Callable[[Any, int, int], None]:
    """Return a method that fills a line from `compute`, and falls back on `unpatched` if that fails."""

    def once(self: Any, start: int, end: int) -> None:
        try:
            _values_between(self, start, end)  # This raises unless the line to be filled is a plain array.
            values = compute(self, start, end)
            packed = values.tobytes() if isinstance(values, array | np.ndarray) else list(values)
            self.array[start:end] = array("d", packed)
        except (_UnsupportedInputError, ArithmeticError, AttributeError, TypeError, ValueError):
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
        raise _UnsupportedInputError
    return values[start:end]


def _constant(value: Any, start: int, end: int) -> list[Any]:
    return [value] * (end - start)


def _unary_operation(line: Any, start: int, end: int) -> Iterable[float]:
    return map(line.operation, _values_between(line.a, start, end))


def _binary_operation(
    left: _ComputeValues, right: _ComputeValues, line: Any, start: int, end: int
) -> Iterable[float]:
    """Apply the line's operator.

    `left` and `right` are functions that return the two operands, each as an array or as a repeated constant.
    """
    sides: tuple[Any, Any] = left(line.a, start, end), right(line.b, start, end)
    operands = (
        side[0] if type(side) is list and isinstance(side[0], int | float) else side for side in sides
    )
    numpy_result = apply_operator(line.operation, *operands)
    return map(line.operation, *sides) if numpy_result is None else numpy_result


def _delayed(line: Any, start: int, end: int) -> Iterable[float]:
    return _values_between(line.a, start + line.ago, end + line.ago)  # type: ignore[no-any-return]


def _combined(line: Any, start: int, end: int) -> Iterable[float]:
    """Compute a function of several lines, such as `bt.And` or `bt.Max`."""
    function_class = type(line)
    if function_class.__module__ != functions.__name__ or not line.args:
        raise _UnsupportedInputError
    inputs = [_values_between(argument, start, end) for argument in line.args]
    is_logic = (
        function_class in (functions.And, functions.Or) and len(inputs) > 1 and not line.flogic.keywords
    )
    numpy_result = combine_truths(inputs, needs_all=function_class is functions.And) if is_logic else None
    return map(line.flogic, zip(*inputs, strict=True)) if numpy_result is None else numpy_result


def _rolling_mean(line: Any, start: int, end: int) -> Iterable[float]:
    sums = _rolling(line, math.fsum, start, end)
    period = line.p.period
    return sums / period if isinstance(sums, np.ndarray) else [total / period for total in sums]


def _rolling(line: Any, function: Any, start: int, end: int) -> Iterable[float]:
    """Apply `function` to the window that ends on each bar."""
    period = line.p.period
    # The windows here are lists, whereas Backtrader passes arrays. Only these functions are known to give the
    # same result for a list as for an array.
    if function not in (max, min, math.fsum) or type(period) is not int or period < 1:
        raise _UnsupportedInputError
    values = _values_between(line.data, start - period + 1, end)
    if function is math.fsum:
        numpy_result = window_sums(values, period)
    else:
        numpy_result = window_extremes(values, period, highest=function is max)
    if numpy_result is not None:
        return numpy_result
    windows = map(slice, range(end - start), range(period, end - start + period))
    return map(function, map(list(values).__getitem__, windows))
