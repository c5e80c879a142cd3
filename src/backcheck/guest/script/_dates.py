"""Dates, in whichever way a script holds them."""

import datetime
import re
import warnings
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd

Times: TypeAlias = npt.NDArray[np.datetime64]
_WRITTEN = re.compile(r"\d{4}-\d\d|\d\d?[/.]\d\d?[/.]\d{4}")


def is_date(value: Any) -> bool:
    if isinstance(value, str):
        return bool(_WRITTEN.match(value))
    return isinstance(value, datetime.date | np.datetime64 | pd.Period) and value is not pd.NaT


def as_times(values: Any) -> Times | None:
    """Days as they are written, and times of day in UTC where the zone is known. None if no dates."""
    if isinstance(values, pd.MultiIndex):
        return next(
            (
                times
                for level in range(values.nlevels)
                if (times := as_times(values.get_level_values(level))) is not None
            ),
            None,
        )
    if not len(values) or not is_date(next(iter(values))):
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            index = pd.Index(values)
            if isinstance(index, pd.PeriodIndex):
                index = index.end_time.normalize()
            elif not isinstance(index, pd.DatetimeIndex):
                # Offsets differ between summer and winter, so days lose theirs.
                is_daily = all("00:00:00" in str(each) for each in index[:5])
                index = pd.to_datetime(index.astype(str).str[:10] if is_daily else index, utc=True)
    except (ValueError, TypeError):
        return None
    stamps = pd.DatetimeIndex(index)
    is_daily = bool((stamps[:50] == stamps[:50].normalize()).all())
    stamps = (
        stamps if stamps.tz is None else stamps.tz_localize(None) if is_daily else stamps.tz_convert(None)
    )
    return pd.Series(stamps).ffill().to_numpy().astype("M8[us]")


def times_of_table(table: pd.DataFrame) -> Times | None:
    """Its latest dates: a list of trades has those of entry and of exit."""
    columns = (column for _, column in table.items() if column.dtype.kind not in "fiub")
    found = [times for each in (table.index, *columns) if (times := as_times(each)) is not None]
    if isinstance(table.index, pd.DatetimeIndex) and len(table) > 500:
        return found[0]
    return max(found, key=lambda times: times.astype(float).sum(), default=None)
