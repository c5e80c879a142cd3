"""Simulates prices from a seed, so that no language model can have memorised them.

The prices have bull and bear regimes, volatility clustering, fat tails, overnight gaps, and more activity
near the open. The parameters were chosen to resemble a large US stock. Changing any parameter changes the
prices in every generated benchmark task.
"""

import hashlib
import math
from functools import lru_cache
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd
from pandas.tseries import holiday

from backcheck.errors import InputError
from backcheck.market._bars import COLUMNS, MAX_BARS, Bars
from backcheck.market._timeframe import Timeframe

_Floats: TypeAlias = npt.NDArray[np.float64]

_LAST_DAY = pd.Timestamp("2025-12-31")
_OPEN_MINUTE, _CLOSE_MINUTE = 9 * 60 + 30, 16 * 60
_STEPS_PER_BAR = 6  # The points on a bar's path, from which its high and low come.
_TAIL_DEGREES = 5  # The degrees of freedom of Student's t, which set how fat the tails are.
# One row for each regime. The columns are the daily drift (in units of daily volatility), the multiple of the
# usual volatility, and the mean duration in days.
_REGIMES = np.array([[0.16, 0.8, 70], [-0.14, 1.4, 40], [0.0, 0.9, 50], [-0.1, 2.2, 12]])
_REGIME_PROBABILITIES = [0.42, 0.2, 0.3, 0.08]


class _Holidays(holiday.AbstractHolidayCalendar):
    """US holidays by fixed rules, so that no update of a calendar library can change a seed's bars."""

    rules = [  # noqa: RUF012 - the base class defines this as a list.
        holiday.Holiday("New Year", month=1, day=1, observance=holiday.sunday_to_monday),
        holiday.USMartinLutherKingJr,
        holiday.USPresidentsDay,
        holiday.GoodFriday,
        holiday.USMemorialDay,
        holiday.Holiday("Independence Day", month=7, day=4, observance=holiday.nearest_workday),
        holiday.USLaborDay,
        holiday.USThanksgivingDay,
        holiday.Holiday("Christmas", month=12, day=25, observance=holiday.nearest_workday),
    ]


def synthetic_bars(
    symbol: str,
    timeframe: Timeframe,
    *,
    seed: int,
    start: pd.Timestamp | None = None,
    end: pd.Timestamp | None = None,
    decimals: int = 2,
) -> Bars:
    """Return bars from `start` up to, not including, `end`. They depend on the arguments alone.

    Symbols that end in `-USD` trade round the clock; all others keep the US session and holidays.
    """
    if end is None:
        end = _LAST_DAY if start is None or start < _LAST_DAY else start + _default_span(timeframe)
    start = end - _default_span(timeframe) if start is None else start
    is_continuous = symbol.upper().endswith("-USD")
    days = _trading_days(start.normalize(), end, is_continuous)
    minutes = np.array([0])
    if timeframe.is_intraday:
        opening, closing = (0, 24 * 60) if is_continuous else (_OPEN_MINUTE, _CLOSE_MINUTE)
        minutes = np.arange(opening, closing, timeframe.count)
    if len(days) * len(minutes) > MAX_BARS:
        raise InputError(f"That span holds more {timeframe} bars than the limit of {MAX_BARS:,}.")
    times = (days.to_numpy()[:, None] + minutes.astype("m8[m]")).ravel()
    key = hashlib.sha256(f"{seed}/{symbol.upper()}/{timeframe}".encode()).digest()
    # NumPy promises that RandomState's streams never change, and makes no such promise for Generator.
    rng = np.random.RandomState(np.frombuffer(key, "<u4"))
    values = (
        _simulate(rng, len(days), len(minutes), has_gaps=not is_continuous, decimals=decimals)
        if len(days)
        else None
    )
    frame = pd.DataFrame(values, pd.DatetimeIndex(times, name="datetime"), list(COLUMNS), dtype=float)
    if not timeframe.is_intraday and timeframe != Timeframe(1, "days"):
        frame = timeframe.summarise(frame)
    return Bars(symbol, timeframe, frame).between(start, end)


def _default_span(timeframe: Timeframe) -> pd.Timedelta:
    """Return about as much history as the published benchmark QuantCode-Bench has for this timeframe."""
    if not timeframe.is_intraday:
        return _LAST_DAY - pd.Timestamp("2020-01-01")
    if timeframe.count >= 60:
        return pd.Timedelta(days=730)
    return pd.Timedelta(days=84 if timeframe.count >= 5 else 12)


@lru_cache(maxsize=64)
def _trading_days(start: pd.Timestamp, end: pd.Timestamp, is_continuous: bool) -> pd.DatetimeIndex:
    days = pd.date_range(start, end, inclusive="left")
    if is_continuous or days.empty:
        return days
    return days[(days.day_of_week < 5) & ~days.isin(_Holidays().holidays(start, end))]


def _simulate(
    rng: np.random.RandomState, days: int, bars_per_day: int, *, has_gaps: bool, decimals: int
) -> _Floats:
    """Return the open, high, low, close and volume of `bars_per_day` bars on each of `days` days."""
    count = days * bars_per_day
    usual_volatility = rng.uniform(0.011, 0.02)
    drift, volatility_multiple = _draw_regimes(rng, days)
    daily_volatility = (
        usual_volatility
        * volatility_multiple
        * np.exp(_ar1_noise(rng, days, persistence=0.96, deviation=0.28))
    )
    activity = np.tile(_session_shape(bars_per_day), days)
    if bars_per_day > 1:
        activity *= np.exp(_ar1_noise(rng, count, persistence=0.9, deviation=0.25))
    # The moves within a day's bars get 75% of the daily variance, which leaves room for overnight gaps.
    volatility = np.repeat(daily_volatility, bars_per_day) * activity * math.sqrt(0.75 / bars_per_day)

    # All steps within a bar share one random scale. That gives the bar's return a Student's t distribution.
    scale = volatility * np.sqrt((_TAIL_DEGREES - 2) / rng.chisquare(_TAIL_DEGREES, count))
    steps = rng.standard_normal((count, _STEPS_PER_BAR)) * scale[:, None] / math.sqrt(_STEPS_PER_BAR)
    steps += np.repeat(drift * daily_volatility, bars_per_day)[:, None] / (bars_per_day * _STEPS_PER_BAR)
    path = steps.cumsum(axis=1)
    gaps = rng.standard_normal(count) * volatility * 0.03
    if has_gaps:
        gaps[::bars_per_day] = rng.standard_t(4, days) * daily_volatility * 0.33
    moves = np.clip(gaps + path[:, -1], -0.3, 0.3)

    log_close = math.log(rng.uniform(40, 220)) + _mean_reverting_sum(
        moves, reversion_rate=0.002 / bars_per_day
    )
    log_open = log_close - path[:, -1]
    wicks = np.abs(rng.standard_normal((2, count))) * scale * 0.25
    log_high = log_open + np.maximum(path.max(axis=1), 0) + wicks[0]
    log_low = log_open + np.minimum(path.min(axis=1), 0) - wicks[1]
    prices = np.maximum(np.exp([log_open, log_high, log_low, log_close]).round(decimals), 0.01)

    relative_move = np.abs(moves) / (usual_volatility / math.sqrt(bars_per_day))
    volume_noise = _ar1_noise(rng, count, persistence=0.8, deviation=0.2) + 0.15 * rng.standard_normal(count)
    volume = (
        rng.uniform(2e6, 4e7)
        / bars_per_day
        * activity
        * (0.6 + 0.5 * relative_move) ** 0.8
        * np.exp(volume_noise)
    )
    return np.column_stack([*prices, np.ceil(volume)])


def _draw_regimes(rng: np.random.RandomState, days: int) -> tuple[_Floats, _Floats]:
    """Return each day's drift and its multiple of the usual volatility."""
    regimes: list[int] = []
    while len(regimes) < days:
        regime = int(rng.choice(len(_REGIMES), p=_REGIME_PROBABILITIES))
        regimes += [regime] * int(rng.geometric(1 / _REGIMES[regime, 2]))
    return _REGIMES[regimes[:days], 0], _REGIMES[regimes[:days], 1]


def _ar1_noise(rng: np.random.RandomState, count: int, *, persistence: float, deviation: float) -> _Floats:
    """Return an AR(1) series with coefficient `persistence` and long-run standard deviation `deviation`."""
    return _mean_reverting_sum(
        rng.standard_normal(count) * deviation * math.sqrt(1 - persistence**2), reversion_rate=1 - persistence
    )


def _mean_reverting_sum(moves: _Floats, *, reversion_rate: float) -> _Floats:
    """Return the running sum of `moves`, pulled back towards zero so that a price stays in a usual range."""
    level = 0.0
    levels = []
    for move in moves.tolist():
        level = level * (1 - reversion_rate) + move
        levels.append(level)
    return np.array(levels)


def _session_shape(bars_per_day: int) -> _Floats:
    """Return the relative volatility of each bar in a day, scaled to a mean square of 1.

    It is high at the open and the close, and low at midday.
    """
    elapsed = (np.arange(bars_per_day) + 0.5) / bars_per_day
    shape = 0.7 + 1.5 * np.exp(-elapsed / 0.1) + 0.6 * np.exp(-(1 - elapsed) / 0.08)
    return np.asarray(shape / math.sqrt((shape**2).mean()))
