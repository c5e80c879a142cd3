"""How much time one bar covers."""

import re
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
import pandas as pd

Unit: TypeAlias = Literal["minutes", "days", "weeks", "months"]

_DAY_MINUTES = 24 * 60
_SPELLINGS: list[tuple[str, Unit, int]] = [
    ("m|mins?|minutes?", "minutes", 1),
    ("h|hrs?|hours?|hourly", "minutes", 60),
    ("d|days?|daily", "days", 1),
    ("w|wk|weeks?|weekly", "weeks", 1),
    ("mo|months?|monthly", "months", 1),
]


@dataclass(frozen=True)
class Timeframe:
    count: int
    unit: Unit

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `5m`, `1h`, `1d`, `1wk`, `1mo` and their usual variants. Raises `ValueError`."""
        for spelling, unit, scale in _SPELLINGS:
            if found := re.fullmatch(rf"([1-9]\d{{0,3}})?[ -]?(?:{spelling})", text.strip(), re.IGNORECASE):
                return cls._of(int(found[1] or 1) * scale, unit)
        raise ValueError("expected a timeframe such as 5m, 1h, 1d, 1wk or 1mo")

    @classmethod
    def of_times(cls, times: pd.DatetimeIndex) -> Self:
        """The timeframe that the commonest step between ascending times shows. Raises `ValueError`."""
        steps = np.diff(times.to_numpy()) / np.timedelta64(1, "m")
        lengths, counts = np.unique(steps[steps > 0], return_counts=True)
        if not len(lengths):
            raise ValueError("it takes at least two bars to tell their timeframe")
        minutes = float(lengths[counts.argmax()])
        if minutes < 1:
            raise ValueError("bars shorter than a minute are not supported")
        if minutes < 23 * 60:
            return cls(round(minutes), "minutes")
        if minutes >= 27 * _DAY_MINUTES:
            return cls(round(minutes / (30.4 * _DAY_MINUTES)), "months")
        if minutes >= 6 * _DAY_MINUTES:
            return cls(round(minutes / (7 * _DAY_MINUTES)), "weeks")
        return cls(1, "days")

    @classmethod
    def _of(cls, count: int, unit: Unit) -> Self:
        if unit == "minutes" and count % _DAY_MINUTES == 0:
            return cls(count // _DAY_MINUTES, "days")
        return cls(count, unit)

    @property
    def is_intraday(self) -> bool:
        return self.unit == "minutes"

    @property
    def span(self) -> pd.DateOffset:
        return pd.DateOffset(**{str(self.unit): self.count})  # type: ignore[arg-type]

    def __str__(self) -> str:
        if self.unit == "minutes":
            return f"{self.count // 60}h" if self.count % 60 == 0 else f"{self.count}m"
        return str(self.count) + {"days": "d", "weeks": "wk", "months": "mo"}[self.unit]


DAILY = Timeframe(1, "days")
