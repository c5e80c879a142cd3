"""Reading a column of dates and times, and putting them on the exchange's clock."""

import logging
import re
import warnings
from dataclasses import dataclass
from datetime import time
from typing import Any, Literal, TypeAlias

import pandas as pd
from pandas.tseries.api import guess_datetime_format

DateOrder: TypeAlias = Literal["dmy", "mdy"]

_log = logging.getLogger(__name__)

_ZONED = (
    r"(?i)^(?P<clock>.*\d:\d\d(?:\.\d+)?(?: ?[ap]m)?) ?(?:(?:UTC|GMT)(?=[+-]))?(?P<offset>Z|UTC|GMT"
    r"|[+-]\d\d(?::?\d\d)?)$"
)
_YEAR_FIRST = re.compile(r"\d{4}(\D|\d{4}(\D|$))")
_YEAR_LAST = re.compile(r"^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)(?!\d)")
_EPOCH = r"(?:\d{9,10}|\d{12,13}|\d{16}|\d{19})(?:\.0*)?"
_COMPACT = r"(?:19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d"
_SPREADSHEET_DAY = r"[1-7]\d{4}(?:[.,]\d+)?"
_NEW_YORK = "America/New_York"


class UnreadableTimeError(ValueError):
    """`row` is the index label of the value at fault, if one value is."""

    def __init__(self, reason: str, row: object = None) -> None:
        super().__init__(reason)
        self.row = row


@dataclass(frozen=True)
class Times:
    """`clock` is the time as written. `utc` is the instant, where the source gives an offset."""

    clock: pd.DatetimeIndex
    utc: pd.DatetimeIndex | None = None


def first_row(is_faulty: "pd.Series[bool]") -> Any:
    """The index label of the first row at fault."""
    return is_faulty.idxmax()


def read_times(column: "pd.Series[str]", order: DateOrder | None = None) -> Times:
    """Raises `UnreadableTimeError` for a value that is no date, or an order of day and month left open."""
    if pd.api.types.is_datetime64_any_dtype(column):
        stamps = pd.DatetimeIndex(column)
        if stamps.hasnans:
            raise UnreadableTimeError("the date is missing", first_row(column.isna()))
        return Times(stamps.tz_localize(None), stamps.tz_convert(None) if stamps.tz else None)
    text = column.astype(str).fillna("").str.strip()
    if text.str.fullmatch(_EPOCH).all() and not text.str.fullmatch(_COMPACT).all():
        # Each value's length gives its unit, since some vendors change it midway.
        digits = text.str.replace(r"\..*", "", regex=True)
        seconds = pd.to_numeric(digits.str.replace(r"^(\d{9,10}?)(?:\d{3})*$", r"\1", regex=True))
        instants = _all_read(text, pd.to_datetime(seconds, unit="s", errors="coerce").dt.as_unit("us"))
        return Times(instants, instants)
    if text.str.fullmatch(_SPREADSHEET_DAY).all():
        days = pd.to_timedelta(pd.to_numeric(text.str.replace(",", ".")), unit="D").dt.round("s")
        return Times(pd.DatetimeIndex(pd.Timestamp("1899-12-30") + days).as_unit("us"))
    zoned = text.str.extract(_ZONED)
    has_offset = zoned["offset"].notna()
    if not has_offset.any():
        return Times(_read_clock(text, order))
    if not has_offset.all():
        row = first_row(~has_offset)
        raise UnreadableTimeError(f"{text[row]!r:.60} is no time with a UTC offset, as other rows have", row)
    clock = _read_clock(zoned["clock"], order)
    offsets = zoned["offset"].map({offset: _offset_minutes(offset) for offset in zoned["offset"].unique()})
    return Times(clock, clock - pd.to_timedelta(offsets.to_numpy(), unit="m"))


def exchange_clock(times: Times, timezone: str | None, source: str) -> pd.DatetimeIndex:
    """Intraday times as the exchange's clock shows them: as written, unless a zone is given or evident."""
    if times.utc is None:
        return times.clock
    instants = times.utc.tz_localize("UTC")
    if timezone is None and times.utc.equals(times.clock) and _is_us_session(instants):
        _log.warning(
            "%s: the times are UTC and fit the US session, so they are read as New York time.", source
        )
        timezone = _NEW_YORK
    return instants.tz_convert(timezone).tz_localize(None) if timezone else times.clock


def _is_us_session(instants: pd.DatetimeIndex) -> bool:
    local = instants.tz_convert(_NEW_YORK)
    clock = local.time
    return bool(local.day_of_week.max() < 5 and clock.min() == time(9, 30) and clock.max() <= time(16))


def _offset_minutes(offset: str) -> int:
    digits = re.sub(r"\D", "", offset)
    return (int(digits[:2] or 0) * 60 + int(digits[2:] or 0)) * (-1 if offset[0] == "-" else 1)


def _read_clock(text: "pd.Series[str]", given: DateOrder | None) -> pd.DatetimeIndex:
    if _YEAR_FIRST.match(text.iloc[0]) or not _YEAR_LAST.match(text.iloc[0]):
        return _all_read(text, _parse(text))
    has_century = text.str.extract(_YEAR_LAST)[2].str.len().eq(4)
    if not has_century.all():  # The POSIX rule: 69 to 99 are in the 1900s.
        text = text.str.replace(r"^(\d\d?[./-]\d\d?[./-])(69|[7-9]\d)(?!\d)", r"\g<1>19\2", regex=True)
        text = text.str.replace(r"^(\d\d?[./-]\d\d?[./-])(\d\d)(?!\d)", r"\g<1>20\2", regex=True)
    parts = text.str.extract(_YEAR_LAST)[[0, 1]].astype(float)
    orders = [order for order, month in ((r"\3-\1-\2", 0), (r"\3-\2-\1", 1)) if not parts[month].max() > 12]
    if given and len(orders) == 2:
        orders = [orders[given == "dmy"]]
    if not orders:
        raise UnreadableTimeError("some dates have the day first and others the month. Write them YYYY-MM-DD")
    readings = [
        _all_read(text, _parse(text.str.replace(_YEAR_LAST.pattern, order, regex=True))) for order in orders
    ]
    if len(readings) == 2 and not readings[0].equals(readings[1]):
        raise UnreadableTimeError(
            f"dates such as {text.iloc[0]!r} are ambiguous: the day or the month could be first. "
            "Write them YYYY-MM-DD or, for a price file, pass --date-order dmy or --date-order mdy"
        )
    return readings[0]


def _parse(text: "pd.Series[str]") -> "pd.Series[pd.Timestamp]":
    """Parse in the first value's spelling, which is fast, and then any other spellings one by one."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            spelling = guess_datetime_format(text.iloc[0]) or "mixed"
            stamps = pd.to_datetime(text, format=spelling, errors="coerce")
            rest = text[stamps.isna()]
            # A value that leaves out the year or could have the day first must not be guessed at.
            rest = rest[rest.str.contains(r"^\d{4}\D|[A-Za-z]{3}.*\d{4}")]
            if len(rest):
                stamps = stamps.fillna(pd.to_datetime(rest, format="mixed", errors="coerce"))
        except (ValueError, TypeError, OverflowError):
            raise UnreadableTimeError("the dates are spelled in ways that cannot be mixed") from None
    if not pd.api.types.is_datetime64_dtype(stamps):
        raise UnreadableTimeError(f"the time zone in {text.iloc[0]!r:.60} must be an offset, such as -05:00")
    return stamps


def _all_read(text: "pd.Series[str]", stamps: "pd.Series[pd.Timestamp]") -> pd.DatetimeIndex:
    is_read = stamps.dt.year.between(1700, 2200)
    if not is_read.all():
        row = first_row(~is_read)
        raise UnreadableTimeError(f"{text[row]!r:.60} is not a date", row)
    return pd.DatetimeIndex(stamps)
