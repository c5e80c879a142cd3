"""Validates the options that choose bars: the window of dates, the timeframe and the time zone."""

import zoneinfo
from dataclasses import dataclass
from datetime import date
from typing import Self, TypeAlias

import pandas as pd

from backcheck.errors import InputError
from backcheck.market._timeframe import Timeframe
from backcheck.market._times import DateOrder, read_times

DateLike: TypeAlias = str | date


@dataclass(frozen=True)
class Window:
    """The times from `start`, inclusive, to `end`, exclusive, in the exchange's time. None is no limit."""

    start: pd.Timestamp | None = None
    end: pd.Timestamp | None = None

    @classmethod
    def of(cls, start: DateLike | None, end: DateLike | None) -> Self:
        """Read a window from the user's dates, or raise `InputError`."""
        first, last = _parse_time("start", start), _parse_time("end", end)
        if first is not None and last is not None and first >= last:
            raise InputError(f"The start ({start}) must be before the end ({end}).")
        return cls(first, last)

    def __str__(self) -> str:
        sides = [f"{word} {side}" for word, side in (("from", self.start), ("before", self.end)) if side]
        return " and ".join(sides).replace(" 00:00:00", "")


def parse_timeframe(text: str | None) -> Timeframe | None:
    """Read the user's timeframe, if any, or raise `InputError`."""
    try:
        return Timeframe.parse(text) if text else None
    except ValueError as error:
        raise InputError(f"The timeframe {text!r:.40} cannot be used: {error}.") from None


def check_date_order(order: DateOrder | None) -> DateOrder | None:
    """Return the order of day and month, or raise `InputError` if it is neither dmy nor mdy."""
    if order not in (None, "dmy", "mdy"):
        raise InputError(f"The date order must be dmy or mdy, not {order!r:.40}.")
    return order


def check_timezone(timezone: str | None) -> str | None:
    """Return a zone's name in its proper letter case, or raise `InputError` if there is no such zone."""
    if timezone is None:
        return None
    for known in zoneinfo.available_timezones():
        if known.lower() == timezone.lower():
            return known
    raise InputError(f"{timezone!r} is not a time zone. Use a name such as America/New_York.")


def _parse_time(name: str, value: DateLike | None) -> pd.Timestamp | None:
    if value is None:
        return None
    try:
        return read_times(pd.Series([str(value)])).written[0]
    except ValueError as error:
        raise InputError(f"The {name} cannot be used: {error}.") from None
