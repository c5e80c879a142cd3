"""Works out when each bar opens and closes, from its exchange's trading sessions.

The sessions come from exchange_calendars, which is imported only here and only on use, since building a
calendar takes a few tenths of a second.

In names, an "instant" is a time in UTC, a "wall" time is local, and a "stamp" is the timestamp of a bar.
"""

from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd

from backcheck.market._exchanges import Exchange
from backcheck.market._timeframe import Timeframe

Times: TypeAlias = npt.NDArray[np.datetime64]

DAY = np.timedelta64(1, "D")
# The fraction of days that may be missing because of halts or lost rows. It is safely below the 3% of days by
# which the holidays of two exchanges differ.
_MAX_MISSING_DAY_FRACTION = 0.015
# Timestamps without a zone are read as UTC, and not as local time, only if that raises the fraction of bars
# inside trading hours by more than this.
_MIN_GAIN_FOR_UTC = 0.15


class Spans(NamedTuple):
    """When each bar of a series starts and ends."""

    opens: Times
    closes: Times


def as_times(index: "pd.Index[pd.Timestamp]") -> Times:
    return index.to_numpy().astype("M8[us]", copy=False)


def dates_of(times: Times) -> Times:
    dates = times.astype("M8[D]").astype("M8[us]")
    return times if times.dtype == dates.dtype and (dates == times).all() else dates  # This saves memory.


def to_utc(wall_times: Times, zone: str) -> Times:
    """Convert local times to UTC. An hour that occurs twice, as summer time ends, is taken as the first."""
    index = pd.DatetimeIndex(wall_times)
    local = index.tz_localize(zone, ambiguous=np.ones(len(index), bool), nonexistent="shift_forward")
    return as_times(local.tz_convert(None))


def to_wall(instants: Times, zone: str) -> Times:
    return as_times(pd.DatetimeIndex(instants, tz="UTC").tz_convert(zone).tz_localize(None))


def have_same_holidays(days: Times, other_days: Times) -> bool:
    """Return whether two sorted arrays of trading days agree over the period that both cover.

    One of the arrays may lack a few days, but not both.
    """
    if not (len(days) and len(other_days)):
        return False
    first, last = max(days[0], other_days[0]), min(days[-1], other_days[-1])
    left, right = (dates[(dates >= first) & (dates <= last)] for dates in (days, other_days))
    if np.array_equal(left, right):
        return True
    # Count the days that each array has and the other lacks.
    fewer, more = sorted([len(np.setdiff1d(left, right)), len(np.setdiff1d(right, left))])
    return fewer == 0 and more <= _MAX_MISSING_DAY_FRACTION * len(left)


def is_stamped_at_end(stamps: Times, timeframe: Timeframe) -> bool:
    """Return whether weekly or monthly bars seem to be dated by their period's last day, not its first."""
    index = pd.DatetimeIndex(stamps)
    is_late = index.day_of_week >= 3 if timeframe.unit == "weeks" else index.day > 20
    return bool(is_late.mean() > 0.5)


def period_dates(stamps: Times, timeframe: Timeframe, *, stamped_at_end: bool) -> Spans:
    """Return the first and the last calendar date of each weekly or monthly bar."""
    if timeframe.unit == "months":
        first_months = stamps.astype("M8[M]") - (timeframe.count - 1 if stamped_at_end else 0)
        return Spans(first_months.astype("M8[us]"), (first_months + timeframe.count).astype("M8[us]") - DAY)
    length = (7 * timeframe.count - 1) * DAY
    # A holiday can shift a timestamp by a day or two, say from Monday to Tuesday. Shift it back to the
    # weekday that most timestamps have.
    weekdays = pd.DatetimeIndex(stamps).day_of_week.to_numpy()
    usual_weekday = np.bincount(weekdays).argmax()
    if stamped_at_end:
        last_dates = stamps + ((usual_weekday - weekdays + 2) % 7 - 2) * DAY
        return Spans(last_dates - length, last_dates)
    first_dates = stamps - ((weekdays - usual_weekday + 2) % 7 - 2) * DAY
    return Spans(first_dates, first_dates + length)


def session_dates(exchange: Exchange | None, days: Times) -> Times:
    """Return the dates on which an exchange trades, covering at least the range of `days`.

    If the exchange is unknown, return the weekdays.
    """
    dates = as_times(pd.date_range(days[0], days[-1]))
    if exchange and not exchange.calendars and exchange.zone == "UTC":
        return dates
    weekdays = dates[np.is_busday(dates.astype("M8[D]"))]
    if not (exchange and exchange.calendars):
        return weekdays
    sessions = as_times(_best_schedule(exchange, days).index)
    is_covered = np.isin(weekdays.astype("M8[Y]"), sessions.astype("M8[Y]"))
    return np.union1d(sessions, weekdays[~is_covered])


def trimmed_to_sessions(periods: Spans, exchange: Exchange | None) -> Spans:
    """Return the first and the last trading date within each period."""
    sessions = session_dates(exchange, np.union1d(*periods))
    first = sessions[np.minimum(np.searchsorted(sessions, periods.opens), len(sessions) - 1)]
    last = sessions[np.searchsorted(sessions, periods.closes, "right") - 1]
    is_empty = first > last
    return Spans(np.where(is_empty, periods.opens, first), np.where(is_empty, periods.closes, last))


def session_hours(exchange: Exchange, days: Times) -> Spans:
    """Return when the session of each date opens and closes, in UTC.

    A date that the calendar takes for a holiday, or does not reach, gets the exchange's usual hours.
    """
    if not exchange.calendars:
        opens, closes = (to_utc(days + np.timedelta64(hour, "h"), exchange.zone) for hour in exchange.hours)
        return Spans(opens, closes)
    schedule = _best_schedule(exchange, days)
    hours = schedule.reindex(pd.DatetimeIndex(days)).fillna(schedule.median())
    opens, closes = (to_utc(days + hours[side].to_numpy(), exchange.zone) for side in ("open", "close"))
    return Spans(opens, closes)


def intraday_instants(wall_times: Times, exchange: Exchange) -> Times:
    """Convert naive timestamps to UTC. They are read as local time, unless UTC fits trading hours better."""

    def fraction_in_session(instants: Times) -> float:
        hours = session_hours(exchange, dates_of(to_wall(instants, exchange.zone)))
        return float(((instants >= hours.opens) & (instants < hours.closes)).mean())

    instants = to_utc(wall_times, exchange.zone)
    return (
        wall_times
        if fraction_in_session(wall_times) > fraction_in_session(instants) + _MIN_GAIN_FOR_UTC
        else instants
    )


def intraday_spans(opens: Times, timeframe: Timeframe, exchange: Exchange | None) -> Spans:
    """Return the spans of bars that open at `opens`, in UTC. A session's close cuts its last bar short."""
    closes = opens + np.timedelta64(timeframe.count, "m")
    if exchange and exchange.calendars:
        session_closes = session_hours(exchange, dates_of(to_wall(opens, exchange.zone))).closes
        closes = np.where(opens < session_closes, np.minimum(closes, session_closes), closes)
    return Spans(opens, closes)


def _best_schedule(exchange: Exchange, days: Times) -> pd.DataFrame:
    """Return the opening and closing times from one of the exchange's candidate calendars.

    Choose the first calendar whose trading days match `days`. If none matches, choose the first calendar.
    """
    first_year, last_year = (pd.Timestamp(day).year for day in (days.min(), days.max()))
    schedules = (_schedule(name, first_year, last_year) for name in exchange.calendars)
    matching = (
        schedule for schedule in schedules if have_same_holidays(np.unique(days), as_times(schedule.index))
    )
    return next(matching, _schedule(exchange.calendars[0], first_year, last_year))


@lru_cache(maxsize=64)
def _schedule(name: str, first_year: int, last_year: int) -> pd.DataFrame:
    """Return each session's `open` and `close`, as the time since local midnight."""
    import exchange_calendars

    try:
        calendar = exchange_calendars.get_calendar(name, f"{first_year}-01-01", f"{last_year}-12-31")
    except ValueError:  # Some calendars cover only certain years. Their default range is always valid.
        calendar = exchange_calendars.get_calendar(name)
    sessions = calendar.schedule
    local = {
        side: sessions[side].dt.tz_convert(calendar.tz).dt.tz_localize(None) for side in ("open", "close")
    }
    return pd.DataFrame({side: times - sessions.index for side, times in local.items()})
