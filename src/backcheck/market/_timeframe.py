"""Defines `Timeframe`, the length of one bar, and resamples daily bars into longer ones."""

import re
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
import pandas as pd

Unit: TypeAlias = Literal["minutes", "days", "weeks", "months"]

_DAY_MINUTES = 24 * 60
# The least gap between timestamps, in minutes, for daily, weekly and monthly bars. Each is a little
# under the true length, to allow for daylight saving time, a holiday and February respectively.
_SHORTEST_DAY, _SHORTEST_WEEK, _SHORTEST_MONTH = 23 * 60, 6 * _DAY_MINUTES, 27 * _DAY_MINUTES
_MEAN_MONTH = 30.4 * _DAY_MINUTES
# How each column is aggregated when bars are resampled.
AGGREGATIONS = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
# Each entry is (regular expression, unit, number of units). An hour, for example, is 60 minutes.
_SPELLINGS: list[tuple[str, Unit, int]] = [
    ("m|mins?|minutes?", "minutes", 1),
    ("h|hrs?|hours?|hourly", "minutes", 60),
    ("d|days?|daily", "days", 1),
    ("w|wk|weeks?|weekly", "weeks", 1),
    ("mo|months?|monthly", "months", 1),
]


@dataclass(frozen=True)
class Timeframe:
    """The length of a bar, such as 5 minutes or 1 week."""

    count: int
    unit: Unit

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `5m`, `1h`, `1d`, `1wk`, `1mo` and their usual variants. Raises `ValueError`."""
        for spelling, unit, scale in _SPELLINGS:
            if match := re.fullmatch(rf"([1-9]\d{{0,3}})?[ -]?(?:{spelling})", text.strip(), re.IGNORECASE):
                return cls._simplified(int(match[1] or 1) * scale, unit)
        raise ValueError("expected a timeframe such as 5m, 1h, 1d, 1wk or 1mo")

    @classmethod
    def of_times(cls, times: pd.DatetimeIndex) -> Self:
        """Infer the timeframe from the most common gap between sorted times.

        Raise `ValueError` on failure.
        """
        gaps = np.diff(times.to_numpy()) / np.timedelta64(1, "m")
        lengths, counts = np.unique(gaps[gaps > 0], return_counts=True)
        if not len(lengths):
            raise ValueError("it takes at least two bars to tell their timeframe")
        minutes = float(lengths[counts.argmax()])
        if minutes < 1:
            raise ValueError("bars shorter than a minute are not supported")
        if minutes < _SHORTEST_DAY:
            return cls(round(minutes), "minutes")
        if minutes >= _SHORTEST_MONTH:
            return cls(round(minutes / _MEAN_MONTH), "months")
        if minutes >= _SHORTEST_WEEK:
            return cls(round(minutes / (7 * _DAY_MINUTES)), "weeks")
        return cls(1, "days")

    @classmethod
    def _simplified(cls, count: int, unit: Unit) -> Self:
        if unit == "minutes" and count % _DAY_MINUTES == 0:
            return cls(count // _DAY_MINUTES, "days")
        return cls(count, unit)

    @property
    def is_intraday(self) -> bool:
        return self.unit == "minutes"

    @property
    def minutes(self) -> float:
        """The length of a bar in calendar time, with a month of average length."""
        return (
            self.count
            * {"minutes": 1, "days": _DAY_MINUTES, "weeks": 7 * _DAY_MINUTES, "months": _MEAN_MONTH}[
                self.unit
            ]
        )

    @property
    def span(self) -> pd.DateOffset:
        """The offset from one bar's timestamp to the next, if the market stays open."""
        return pd.DateOffset(**{str(self.unit): self.count})  # type: ignore[arg-type]

    def summarise(self, daily: pd.DataFrame) -> pd.DataFrame:
        """Resample daily bars into bars of this length, each dated by its period's first day.

        Any further column keeps its last value.
        """
        rule = str(self.count) + {"days": "B", "weeks": "W-MON", "months": "MS"}[self.unit]
        periods = daily.resample(rule, label="left", closed="left")
        return periods.agg({name: AGGREGATIONS.get(str(name), "last") for name in daily}).dropna()

    def __str__(self) -> str:
        if self.unit == "minutes":
            return f"{self.count // 60}h" if self.count % 60 == 0 else f"{self.count}m"
        return str(self.count) + {"days": "d", "weeks": "wk", "months": "mo"}[self.unit]


DAILY = Timeframe(1, "days")
