"""Parses a price file's column of dates and times, and converts them to the exchange's local time."""

import re
import warnings
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute
from pandas.tseries.api import guess_datetime_format

DateOrder: TypeAlias = Literal["dmy", "mdy"]
TIME_COLUMNS = ("date", "time", "epoch")
# The start of a cell that may be a date: in digits, with a month's name, without separators, or an epoch.
DATE_LIKE = re.compile(
    r"\s*(?:\d{4}([-/.])\d\d?\1\d|\d{4}-\d\d\s*$|\d{4} ?[年년]|\d\d?([-/.])\d\d?\2\d\d"
    r"|(?:[A-Za-z]+,? )?(?:\d\d?[-/ ]?[A-Za-z]{3,9}[-/ ,]*\d\d|[A-Za-z]{3,9}\.? \d\d?,? \d{4})"
    r"|(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d(?:\d{4}|\d{6}|[ T].*)?)?(?:\.0)?\s*$"
    r"|(?:[3-9]|1\d|2[01])\d{8}(?:\d{3}){0,3}(?:\.0*)?\s*$)"
)

_WITH_OFFSET = (
    r"(?i)^(?P<clock>.*\d:\d\d(?:\.\d+)?(?: ?[ap]m)?) ?(?:UTC|GMT)??(?P<offset>Z|UTC|GMT"
    r"|[+-]\d\d(?::?\d\d)?)$"
)
_YEAR_FIRST = re.compile(r"\d{4}(\D|\d{4}(\D|$))")
_YEAR_LAST = re.compile(r"^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)(?!\d)")
_EPOCH = r"(?:\d{9,10}|\d{12,13}|\d{16}|\d{19})(?:\.0*)?"
_COMPACT_TIME = r"(?:19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d"  # Such as 202401020930, which is no epoch.
_COMPACT_DATE = r"(?:19|20)\d\d[01]\d(?:[0-3]\d)?(?:\.0)?"
SPREADSHEET_DAY = r"[1-7]\d{4}(?:[.,]\d+)?"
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
    zone: str | None = None
    """The time zone that the file itself names, as Parquet can."""

    def take(self, rows: np.ndarray | slice) -> "WrittenTimes":
        return WrittenTimes(self.written[rows], None if self.utc is None else self.utc[rows], self.zone)

    @property
    def instants(self) -> np.ndarray:
        """The times in UTC if that is known, and otherwise as they are written."""
        return (self.written if self.utc is None else self.utc).to_numpy().astype("M8[us]", copy=False)


def read_times(column: "pd.Series[str]", order: DateOrder | None = None) -> WrittenTimes:
    """Parse dates, times, Unix times (epochs) or a spreadsheet's serial day numbers.

    Raise `UnreadableTimeError` if a value is not a date, or if the order of day and month is ambiguous.
    """
    if pd.api.types.is_datetime64_any_dtype(column):
        timestamps = pd.DatetimeIndex(column)
        if timestamps.hasnans:
            raise UnreadableTimeError("the date is missing", column.isna().idxmax())
        if timestamps.tz is None:
            return WrittenTimes(timestamps)
        return WrittenTimes(timestamps.tz_localize(None), timestamps.tz_convert(None), str(timestamps.tz))
    if times := _read_iso(column):
        return times
    text = column.astype(str).fillna("").str.strip()
    if text.str.fullmatch(_COMPACT_DATE).all():  # A missing day is the first of the month.
        text = text.str.removesuffix(".0").str.replace(r"^(\d{6})$", r"\g<1>01", regex=True)
    text = text.str.replace(r"^(\d{4}) ?[年년] ?(\d+) ?[月월] ?(\d+) ?[日일]", r"\1-\2-\3", regex=True)
    if text.str.fullmatch(_EPOCH).all() and not text.str.fullmatch(_COMPACT_TIME).all():
        # Truncate each value to whole seconds on its own, since some vendors switch from milliseconds to
        # microseconds within a file.
        seconds = text.str.replace(r"\..*", "", regex=True).astype("int64")
        for _ in range(3):
            seconds = seconds.where(seconds < 10**10, seconds // 1000)
        instants = _require_dates(text, pd.to_datetime(seconds, unit="s", errors="coerce").dt.as_unit("us"))
        return WrittenTimes(instants, instants)
    if text.str.fullmatch(SPREADSHEET_DAY).all():
        days = pd.to_timedelta(pd.to_numeric(text.str.replace(",", ".")), unit="D").dt.round("s")
        return WrittenTimes(pd.DatetimeIndex(_SPREADSHEET_DAY_ZERO + days).as_unit("us"))
    has_offset = text.str.fullmatch(_WITH_OFFSET)
    if not has_offset.any():
        return WrittenTimes(_read_naive_times(text, order))
    parts = text.str.extract(_WITH_OFFSET)
    if not has_offset.all():
        row = has_offset.idxmin()
        raise UnreadableTimeError(
            f"{text[~has_offset].iloc[0]!r:.60} has no UTC offset, although other rows have one", row
        )
    written = _read_naive_times(parts["clock"], order)
    minutes = parts["offset"].map({offset: _offset_minutes(offset) for offset in parts["offset"].unique()})
    return WrittenTimes(written, written - pd.to_timedelta(minutes.to_numpy(), unit="m"))


def join_times(times: pd.DataFrame) -> "pd.Series[str]":
    """Return one column of dates and times, out of a file's date, time and epoch columns."""
    if "date" in times and "time" in times:
        days, time_of_day = times["date"].astype(str), times["time"].astype(str)
        if time_of_day.str.fullmatch(r"\s*(?:\d\d?:\d\d.*|\d{1,6})?").all():
            with_colons = (
                time_of_day.str.strip()
                .str.zfill(6)
                .str.replace(r"^(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3", regex=True)
            )
            return (
                days.str.removesuffix(" 00:00:00")
                + " "
                + time_of_day.where(time_of_day.str.contains(":"), with_colons)
            )
    if "date" in times and "epoch" in times and len(times):
        # If the Unix time equals the written date, the dates are in UTC. Use the Unix times, which are read
        # as UTC.
        seconds = pd.to_numeric(times["epoch"].astype(str).str[:10].iloc[:1], errors="coerce")
        if seconds.notna().all() and str(pd.to_datetime(seconds, unit="s").iloc[0]) == str(
            times["date"].iloc[0]
        ):
            return times["epoch"]
    return next(times[field] for field in TIME_COLUMNS if field in times)


def _read_iso(column: "pd.Series[str]") -> WrittenTimes | None:
    """Read dates that are all in ISO form, as most are, many times faster than the general way does."""
    try:
        text = pyarrow.array(column)
        if text.null_count or not re.match(r"(?:1[7-9]|2[01])\d\d-", str(column.iloc[0])):
            return None
        if offset := re.search(r":\d\d(?:\.\d+)?(Z|[+-]\d\d:\d\d)$", str(column.iloc[0])):
            utc = pd.DatetimeIndex(text.cast(pyarrow.timestamp("us", "UTC")).to_numpy(zero_copy_only=False))
            text = pyarrow.compute.utf8_slice_codeunits(text, 0, -len(offset[1]))
        written = pd.DatetimeIndex(text.cast(pyarrow.timestamp("us")).to_numpy(zero_copy_only=False))
    except pyarrow.ArrowException:
        return None
    is_in_range = written.min().year >= _FIRST_YEAR and written.max().year <= _LAST_YEAR
    return WrittenTimes(written, utc if offset else None) if is_in_range else None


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
    local = instants.tz_convert(_NEW_YORK).tz_localize(None)
    hours = (local - local.normalize()) / pd.Timedelta(hours=1)
    return bool(local.day_of_week.max() < 5 and hours.min() == 9.5 and hours.max() <= 16)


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
