"""Reads the dates of a script's series and tables, whether they are timestamps, periods or text."""

import datetime
import re
import warnings
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd

Times: TypeAlias = npt.NDArray[np.datetime64]
_WRITTEN_DATE = re.compile(r"\d{4}-\d\d|\d\d?[/.]\d\d?[/.]\d{4}")
# A series counts as daily if its first values are all at midnight. These say how many values are checked.
# Dates written as text are slow to check, so fewer of them are.
_TIMESTAMPS_CHECKED, _TEXTS_CHECKED = 50, 5
# A dated table with more rows than this is assumed to hold bars, and not a list of trades.
_MAX_TRADE_ROWS = 500


def is_date(value: Any) -> bool:
    if isinstance(value, str):
        return bool(_WRITTEN_DATE.match(value))
    return isinstance(value, datetime.date | np.datetime64 | pd.Period) and value is not pd.NaT


def as_times(values: Any) -> Times | None:
    """Return values as timestamps without a time zone, or None if they are not dates.

    Daily values keep their local date. Intraday values are converted to UTC if their time zone is known.
    """
    if isinstance(values, pd.MultiIndex):
        levels = (as_times(values.get_level_values(level)) for level in range(values.nlevels))
        return next((times for times in levels if times is not None), None)
    if not len(values) or not is_date(next(iter(values))):
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            timestamps = _as_timestamps(pd.Index(values))
    except (ValueError, TypeError):
        return None
    if timestamps.tz is not None:
        is_daily = timestamps[:_TIMESTAMPS_CHECKED].is_normalized
        timestamps = timestamps.tz_localize(None) if is_daily else timestamps.tz_convert(None)
    return pd.Series(timestamps).ffill().to_numpy().astype("M8[us]")


def times_of_table(table: pd.DataFrame) -> Times | None:
    """Return a table's dates. If it has several date columns, such as entry and exit, use the latest."""
    if isinstance(table.index, pd.DatetimeIndex) and len(table) > _MAX_TRADE_ROWS:
        return as_times(table.index)
    columns = (column for _, column in table.items() if column.dtype.kind not in "fiub")
    candidates = [times for values in (table.index, *columns) if (times := as_times(values)) is not None]
    return max(candidates, key=lambda times: times.astype(float).sum(), default=None)


def _as_timestamps(index: "pd.Index[Any]") -> pd.DatetimeIndex:
    """Convert an index of dates of any type. A period becomes its last day."""
    if isinstance(index, pd.PeriodIndex):
        return index.end_time.normalize()
    if isinstance(index, pd.DatetimeIndex):
        return index
    # For daily values, drop the UTC offset. It varies with daylight saving, and could shift the date.
    is_daily = all("00:00:00" in str(value) for value in index[:_TEXTS_CHECKED])
    return pd.DatetimeIndex(pd.to_datetime(index.astype(str).str[:10] if is_daily else index, utc=True))
