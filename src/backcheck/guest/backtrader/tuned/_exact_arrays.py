"""Does Python's float arithmetic on whole lines at once, with NumPy.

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

_SHORTEST = 32  # Below this, NumPy costs more than it saves.
_BITS = 53  # The precision of a double.
# Outside this range, splitting a value into two parts could overflow or underflow.
_SMALLEST, _LARGEST = 1e-100, 1e100
# IEEE 754 fixes these results. It does not fix those of `pow`.
_OPERATIONS = tuple(getattr(operator, name) for name in "add sub mul truediv lt le gt ge eq ne".split())  # noqa: SIM905


def apply_operator(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Floats | None:
    """Apply `operation` to `left` and `right`, each of which is a line's values or one number."""
    left, right = _operand(left), _operand(right)
    if operation not in _OPERATIONS or left is None or right is None or not (left.ndim or right.ndim):
        return None
    if operation is operator.truediv and not right.all():  # Python raises an error.
        return None
    with np.errstate(all="ignore"):
        return np.asarray(operation(left, right), np.float64)


def combine_truths(lines: Sequence[Any], *, needs_all: bool) -> Floats | None:
    """Return 1 for each bar on which all the lines are non-zero, or any of them, and 0 for other bars."""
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
    covered = 1
    while covered < period:  # Each pass at most doubles the width of the windows.
        step = min(covered, period - covered)
        values = pick(values[:-step], values[step:])
        covered += step
    return values


def window_sums(line: Any, period: int) -> Floats | None:
    """Return `math.fsum` of each window of `period` values.

    Each value is split into a coarse and a fine part, whose running totals are exact. Adding the two parts
    is then the only rounding.
    """
    values = _as_array(line)
    if values is None or not _SMALLEST < (largest := float(np.abs(values).max())) < _LARGEST:
        return None
    spare_bits = _BITS - 1 - len(values).bit_length()
    coarse_unit = math.ldexp(1, math.frexp(largest)[1] - spare_bits)
    fine_unit = math.ldexp(coarse_unit, -spare_bits)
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
    return np.frombuffer(values) if type(values) is array and len(values) >= _SHORTEST else None


def _operand(value: Any) -> Any:
    if type(value) is float or (type(value) is int and abs(value) <= 2**_BITS):
        return np.float64(value)
    return _as_array(value)
