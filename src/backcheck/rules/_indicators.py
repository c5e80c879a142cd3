"""Indicators from their definitions, in NumPy. Nothing here comes from Backtrader."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
from numpy.lib.stride_tricks import sliding_window_view

from backcheck.rules._conditions import PRICES, Indicator, Line

Floats: TypeAlias = npt.NDArray[np.float64]


def lines_of(indicator: Indicator, prices: Mapping[str, Floats]) -> dict[Line, Floats]:
    """Each line, as long as the prices, with NaN until it has a value."""
    name, is_rival = indicator.name, indicator.is_rival
    if name in PRICES:
        return {"main": prices[name]}
    close, period = prices["close"], indicator.periods[0]
    if name == "macd":
        fast, slow, signal = indicator.periods
        gap = _ema(close, fast, is_rival) - _ema(close, slow, is_rival)
        return {"main": gap, "signal": _ema(gap, signal, is_rival)}
    if name == "stochastic":
        top, bottom = _rolling(prices["high"], period, np.max), _rolling(prices["low"], period, np.min)
        percent_k = _mean(_percentage(close - bottom, top - bottom), indicator.periods[1])
        return {"main": percent_k, "signal": _mean(percent_k, indicator.periods[2])}
    if name == "bollinger":
        middle, reach = _mean(close, period), indicator.width * _deviation(close, period, is_rival)
        return {"main": middle, "upper": middle + reach, "lower": middle - reach}
    single: dict[str, Callable[[], Floats]] = {
        "sma": lambda: _mean(close, period),
        "ema": lambda: _ema(close, period, is_rival),
        "wma": lambda: _weighted_mean(close, period),
        "rsi": lambda: _rsi(close, period, is_rival),
        "atr": lambda: _wilder(_true_range(prices), period, is_rival),
        "highest": lambda: _rolling(prices["high"], period, np.max),
        "lowest": lambda: _rolling(prices["low"], period, np.min),
        "roc": lambda: 100 * (close / earlier(close, period) - 1),
        "stddev": lambda: _deviation(close, period, is_rival),
        "volume_average": lambda: _mean(prices["volume"], period),
    }
    return {"main": single[name]()}


def earlier(values: Floats, bars: int) -> Floats:
    return np.concatenate([np.full(bars, np.nan), values])[: len(values)] if bars else values


def _rolling(values: Floats, period: int, reduce: Callable[..., Floats]) -> Floats:
    padded = np.concatenate([np.full(period - 1, np.nan), values])
    return reduce(sliding_window_view(padded, period), axis=1)


def _mean(values: Floats, period: int) -> Floats:
    return _rolling(values, period, np.mean)


def _weighted_mean(values: Floats, period: int) -> Floats:
    weights = np.arange(1, period + 1)
    return _rolling(values, period, lambda windows, axis: (windows * weights).sum(axis) / weights.sum())


def _deviation(values: Floats, period: int, is_sample: bool) -> Floats:
    return _rolling(values, period, lambda windows, axis: windows.std(axis, ddof=int(is_sample)))


def _smoothed(values: Floats, weight: float, seed_length: int) -> Floats:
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


def _ema(values: Floats, period: int, starts_at_first_value: bool) -> Floats:
    return _smoothed(values, 2 / (period + 1), 1 if starts_at_first_value else period)


def _wilder(values: Floats, period: int, is_plain_mean: bool) -> Floats:
    return _mean(values, period) if is_plain_mean else _smoothed(values, 1 / period, period)


def _rsi(close: Floats, period: int, is_plain_mean: bool) -> Floats:
    change = close - earlier(close, 1)
    gain, loss = (_wilder(np.maximum(move, 0), period, is_plain_mean) for move in (change, -change))
    return _percentage(gain, gain + loss)


def _true_range(prices: Mapping[str, Floats]) -> Floats:
    before = earlier(prices["close"], 1)
    return np.maximum(prices["high"], before) - np.minimum(prices["low"], before)


def _percentage(part: Floats, whole: Floats) -> Floats:
    return np.asarray(100 * np.divide(part, whole, out=np.full(len(part), 0.5), where=whole != 0))
