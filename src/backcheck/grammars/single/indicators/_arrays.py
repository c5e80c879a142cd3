"""Provides the NumPy calculations that several indicators share. A value that does not exist is NaN."""

from collections.abc import Callable

import numpy as np
import numpy.typing as npt
from numpy.lib.stride_tricks import sliding_window_view

from backcheck.grammars.single.indicators._definition import Data, Floats, Integers


def lagged(values: Floats, bars: int) -> Floats:
    """Shift the values by `bars`, so that each bar gets an earlier bar's value, or NaN."""
    return np.concatenate([np.full(bars, np.nan), values])[: len(values)] if bars else values


def windows(values: Floats, period: int) -> Floats:
    """Return one row for each bar, which holds the last `period` values, oldest first."""
    return sliding_window_view(np.concatenate([np.full(period - 1, np.nan), values]), period)


def rolling(values: Floats, period: int, reduce: Callable[..., Floats]) -> Floats:
    return reduce(windows(values, period), axis=1)


def mean(values: Floats, period: int) -> Floats:
    return rolling(values, period, np.mean)


def weighted_mean(values: Floats, period: int) -> Floats:
    weights = np.arange(1, period + 1)
    return np.asarray((windows(values, period) * weights).sum(axis=1) / weights.sum())


def deviation(data: Data, period: int) -> Floats:
    """Return the input's population standard deviation or, by the other convention, the sample one."""
    return np.asarray(windows(data.input, period).std(axis=1, ddof=int(data.uses_other_convention)))


def _exponential_average(values: Floats, weight: float, seed_length: int) -> Floats:
    """Return an exponential average that starts from the mean of the first `seed_length` values."""
    start = int(np.isnan(values).sum())
    result = np.full(len(values), np.nan)
    if start + seed_length <= len(values):
        level = float(values[start : start + seed_length].mean())
        levels = [level]
        for value in values[start + seed_length :].tolist():
            level += weight * (value - level)
            levels.append(level)
        result[start + seed_length - 1 :] = levels
    return result


def ema(values: Floats, period: int, starts_at_once: bool = False) -> Floats:
    """Return an EMA that is seeded with the mean of the first `period` values, or with the first alone."""
    return _exponential_average(values, 2 / (period + 1), 1 if starts_at_once else period)


def wilder(values: Floats, period: int, is_simple: bool = False) -> Floats:
    """Return Wilder's smoothing or, if `is_simple`, the simple moving average that is often used for it."""
    return mean(values, period) if is_simple else _exponential_average(values, 1 / period, period)


def percentage(part: Floats, whole: Floats) -> Floats:
    """Return `part` as a percentage of `whole`, or 50 where `whole` is 0."""
    return np.asarray(100 * np.divide(part, whole, out=np.full(len(part), 0.5), where=whole != 0))


def true_range(data: Data) -> Floats:
    previous_close = lagged(data.close, 1)
    return np.asarray(np.maximum(data.high, previous_close) - np.minimum(data.low, previous_close))


def typical_price(data: Data) -> Floats:
    return (data.high + data.low + data.close) / 3


def latest(holds: npt.NDArray[np.bool_]) -> Integers:
    """Return, for each bar, the index of the latest bar on which `holds` was true, or -1."""
    return np.maximum.accumulate(np.where(holds, np.arange(len(holds)), -1))


def values_at(values: Floats, bars: Integers) -> Floats:
    """Return the values at these indices, with NaN for a negative index."""
    return np.where(bars >= 0, values[np.maximum(bars, 0)], np.nan)
