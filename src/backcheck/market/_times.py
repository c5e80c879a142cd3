"""Parses a price file's column of dates and times, and converts them to the exchange's local time."""

import re
import warnings
from dataclasses import dataclass
from datetime import time
from typing import Literal, TypeAlias

import pandas as pd
from pandas.tseries.api import guess_datetime_format

DateOrder: TypeAlias = Literal["dmy", "mdy"]

_WITH_OFFSET = (
    r"(?i)^(?P<clock>.*\d:\d\d(?:\.\d+)?(?: ?[ap]m)?) ?(?:(?:UTC|GMT)(?=[+-]))?(?P<offset>Z|UTC|GMT"
    r"|[+-]\d\d(?::?\d\d)?)$"
)
_YEAR_FIRST = re.compile(r"\d{4}(\D|\d{4}(\D|$))")
_YEAR_LAST = re.compile(r"^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)(?!\d)")
_EPOCH = r"(?:\d{9,10}|\d{12,13}|\d{16}|\d{19})(?:\.0*)?"
_COMPACT_TIME = r"(?:19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d"  # Such as 202401020930, which is no epoch.
_SPREADSHEET_DAY = r"[1-7]\d{4}(?:[.,]\d+)?"
_SPREADSHEET_DAY_ZERO = pd.Timestamp("1899-12-30")
_FIRST_YEAR, _LAST_YEAR = 1700, 2200  # pandas 2 holds no time much beyond these years.
_NEW_YORK = "America/New_York"


class UnreadableTimeError(ValueError):
    """A column of times cannot be read. `row` is the index label of the bad value, if one value is bad."""

    def __init__(self, reason: str, row: object = None) -> None:
        super().__init__(reason)
        self.row = row


@dataclass(frozen=True)
class WrittenTimes:
    """A column of times. `written` has them as in the file, and `utc` in UTC if the file gives offsets."""

    written: pd.DatetimeIndex
    utc: pd.DatetimeIndex | None = None


def read_times(column: "pd.Series[str]", order: DateOrder | None = None) -> WrittenTimes:
    """Parse dates, times, Unix times (epochs) or a spreadsheet's serial day numbers.

    Raise `UnreadableTimeError` if a value is not a date, or if the order of day and month is ambiguous.
    """
    if pd.api.types.is_datetime64_any_dtype(column):
        timestamps = pd.DatetimeIndex(column)
        if timestamps.hasnans:
            raise UnreadableTimeError("the date is missing", column.isna().idxmax())
        return WrittenTimes(
            timestamps.tz_localize(None), timestamps.tz_convert(None) if timestamps.tz else None
        )
    text = column.astype(str).fillna("").str.strip()
    if text.str.fullmatch(_EPOCH).all() and not text.str.fullmatch(_COMPACT_TIME).all():
        # Truncate each value to whole seconds on its own, since some vendors switch from milliseconds to
        # microseconds within a file.
        digits = text.str.replace(r"\..*", "", regex=True)
        seconds = pd.to_numeric(digits.str.replace(r"^(\d{9,10}?)(?:\d{3})*$", r"\1", regex=True))
        instants = _require_dates(text, pd.to_datetime(seconds, unit="s", errors="coerce").dt.as_unit("us"))
        return WrittenTimes(instants, instants)
    if text.str.fullmatch(_SPREADSHEET_DAY).all():
        days = pd.to_timedelta(pd.to_numeric(text.str.replace(",", ".")), unit="D").dt.round("s")
        return WrittenTimes(pd.DatetimeIndex(_SPREADSHEET_DAY_ZERO + days).as_unit("us"))
    parts = text.str.extract(_WITH_OFFSET)
    has_offset = parts["offset"].notna()
    if not has_offset.any():
        return WrittenTimes(_read_naive_times(text, order))
    if not has_offset.all():
        row = str(has_offset.idxmin())
        raise UnreadableTimeError(f"{text[row]!r:.60} has no UTC offset, although other rows have one", row)
    written = _read_naive_times(parts["clock"], order)
    minutes = parts["offset"].map({offset: _offset_minutes(offset) for offset in parts["offset"].unique()})
    return WrittenTimes(written, written - pd.to_timedelta(minutes.to_numpy(), unit="m"))


def to_exchange_time(times: WrittenTimes, timezone: str | None) -> pd.DatetimeIndex:
    """Return the times in the exchange's local time, without a zone.

    Times with a UTC offset are converted to `timezone`. Without `timezone`, times in UTC that fit the US
    session are converted to New York time. All others stay as they are written.
    """
    if times.utc is None:
        return times.written
    instants = times.utc.tz_localize("UTC")
    if timezone is None and times.utc.equals(times.written) and _fits_us_session(instants):
        timezone = _NEW_YORK
    return instants.tz_convert(timezone).tz_localize(None) if timezone else times.written


def _fits_us_session(instants: pd.DatetimeIndex) -> bool:
    local = instants.tz_convert(_NEW_YORK)
    is_on_weekdays = local.day_of_week.max() < 5
    return bool(is_on_weekdays and local.time.min() == time(9, 30) and local.time.max() <= time(16))


def _offset_minutes(offset: str) -> int:
    digits = re.sub(r"\D", "", offset)
    minutes = int(digits[:2] or 0) * 60 + int(digits[2:] or 0)
    return -minutes if offset.startswith("-") else minutes


def _read_naive_times(text: "pd.Series[str]", order: DateOrder | None) -> pd.DatetimeIndex:
    """Parse times that have no UTC offset. `order` is used only if either day or month could be first."""
    if _YEAR_FIRST.match(text.iloc[0]) or not _YEAR_LAST.match(text.iloc[0]):
        return _require_dates(text, _parse(text))
    has_century = text.str.extract(_YEAR_LAST)[2].str.len().eq(4)
    if not has_century.all():  # By the POSIX rule, 69 to 99 are in the 1900s.
        text = text.str.replace(r"^(\d\d?[./-]\d\d?[./-])(69|[7-9]\d)(?!\d)", r"\g<1>19\2", regex=True)
        text = text.str.replace(r"^(\d\d?[./-]\d\d?[./-])(\d\d)(?!\d)", r"\g<1>20\2", regex=True)
    numbers = text.str.extract(_YEAR_LAST).astype(float)
    # For each order of day and month that the values allow, a regex template that gives YYYY-MM-DD.
    to_iso = {}
    if not numbers[0].max() > 12:
        to_iso["mdy"] = r"\3-\1-\2"
    if not numbers[1].max() > 12:
        to_iso["dmy"] = r"\3-\2-\1"
    if not to_iso:
        raise UnreadableTimeError("some dates have the day first and others the month. Write them YYYY-MM-DD")
    templates = [to_iso[order]] if order and order in to_iso else to_iso.values()
    candidates = [
        _require_dates(text, _parse(text.str.replace(_YEAR_LAST.pattern, template, regex=True)))
        for template in templates
    ]
    if not candidates[0].equals(candidates[-1]):
        raise UnreadableTimeError(
            f"dates such as {text.iloc[0]!r} are ambiguous: the day or the month could be first. "
            "Write them YYYY-MM-DD or, for a price file, pass --date-order dmy or --date-order mdy"
        )
    return candidates[0]


def _parse(text: "pd.Series[str]") -> "pd.Series[pd.Timestamp]":
    """Parse all values in the first one's format, which is fast, and then the rest one by one."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            date_format = guess_datetime_format(text.iloc[0]) or "mixed"
            timestamps = pd.to_datetime(text, format=date_format, errors="coerce")
            rest = text[timestamps.isna()]
            # Retry only unambiguous values: those with the year first, or with a month's name and a year.
            rest = rest[rest.str.contains(r"^\d{4}\D|[A-Za-z]{3}.*\d{4}")]
            if len(rest):
                timestamps = timestamps.fillna(pd.to_datetime(rest, format="mixed", errors="coerce"))
        except (ValueError, TypeError, OverflowError):
            raise UnreadableTimeError("the dates are spelled in ways that cannot be mixed") from None
    if not pd.api.types.is_datetime64_dtype(timestamps):
        raise UnreadableTimeError(f"the time zone in {text.iloc[0]!r:.60} must be an offset, such as -05:00")
    return timestamps


def _require_dates(text: "pd.Series[str]", timestamps: "pd.Series[pd.Timestamp]") -> pd.DatetimeIndex:
    """Return the `timestamps` that were parsed from `text`, or raise an error for the first that failed."""
    is_date = timestamps.dt.year.between(_FIRST_YEAR, _LAST_YEAR)
    if not is_date.all():
        raise UnreadableTimeError(f"{text[~is_date].iloc[0]!r:.60} is not a date", is_date.idxmin())
    return pd.DatetimeIndex(timestamps)
