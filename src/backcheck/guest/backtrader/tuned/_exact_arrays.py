"""Does Python's float arithmetic with NumPy on a whole line (a Backtrader series, held in an `array`).

Each function returns None unless its result is certain to equal Python's to the last bit.
"""

import math
import operator
from array import array
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

Floats: TypeAlias = npt.NDArray[np.float64]

_MIN_LENGTH = 32  # Below this, NumPy costs more than it saves.
_MANTISSA_BITS = 53  # The precision of a double.
# Outside this range, the way that `window_sums` splits each value could overflow or underflow.
_MIN_MAGNITUDE, _MAX_MAGNITUDE = 1e-100, 1e100
# IEEE 754 defines the exact results of these, so NumPy and Python agree. That is not so for `pow`.
_EXACT_OPERATIONS = tuple(getattr(operator, name) for name in "add sub mul truediv lt le gt ge eq ne".split())  # noqa: SIM905


def apply_operator(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Floats | None:
    """Apply `operation` to `left` and `right`, each of which is a line's values or one number."""
    left, right = _operand(left), _operand(right)
    if operation not in _EXACT_OPERATIONS or left is None or right is None or not (left.ndim or right.ndim):
        return None
    if operation is operator.truediv and not right.all():  # Leave it to Python to raise ZeroDivisionError.
        return None
    with np.errstate(all="ignore"):
        return np.asarray(operation(left, right), np.float64)


def combine_truths(lines: Sequence[Any], *, needs_all: bool) -> Floats | None:
    """Return the logical AND of the lines if `needs_all`, or else their OR, as 1 or 0 for each bar."""
    rows = list(map(_as_array, lines))
    if any(row is None for row in rows):
        return None
    are_true = np.array(rows) != 0
    return np.asarray(are_true.all(axis=0) if needs_all else are_true.any(axis=0), np.float64)


def window_extremes(line: Any, period: int, *, highest: bool) -> Floats | None:
    """Return the maximum or the minimum of each window of `period` values."""
    values = _as_array(line)
    # With NaN, or with both 0.0 and -0.0, the result of Python's max() depends on the order.
    if values is None or np.isnan(values).any() or np.signbit(values[values == 0]).any():
        return None
    pick = np.maximum if highest else np.minimum
    width = 1
    while width < period:  # Each pass at most doubles the width of the windows.
        step = min(width, period - width)
        values = pick(values[:-step], values[step:])
        width += step
    return values


def window_sums(line: Any, period: int) -> Floats | None:
    """Return `math.fsum` of each window of `period` values.

    `math.fsum` rounds only once. To match it, each value is split into its high bits (coarse) and its low
    bits (fine). Each part has so few bits that its cumulative sums are exact. The only rounding is then in
    adding a window's coarse sum to its fine sum.
    """
    values = _as_array(line)
    if values is None or not _MIN_MAGNITUDE < (largest := float(np.abs(values).max())) < _MAX_MAGNITUDE:
        return None
    bits_per_part = _MANTISSA_BITS - 1 - len(values).bit_length()
    coarse_unit = math.ldexp(1, math.frexp(largest)[1] - bits_per_part)
    fine_unit = math.ldexp(coarse_unit, -bits_per_part)
    with np.errstate(all="ignore"):
        coarse = np.rint(values / coarse_unit) * coarse_unit
        fine = values - coarse
        if (np.rint(fine / fine_unit) * fine_unit != fine).any():
            return None
    totals = np.zeros((2, len(values) + 1))
    totals[:, 1:] = coarse, fine
    totals = totals.cumsum(axis=1)
    sums = totals[:, period:] - totals[:, :-period]
    return np.asarray(sums[0] + sums[1])


def _as_array(values: Any) -> Floats | None:
    return np.frombuffer(values) if type(values) is array and len(values) >= _MIN_LENGTH else None


def _operand(value: Any) -> Any:
    if type(value) is float or (type(value) is int and abs(value) <= 2**_MANTISSA_BITS):
        return np.float64(value)
    return _as_array(value)
