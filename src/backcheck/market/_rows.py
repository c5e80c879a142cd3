"""Defines `Rows`: one asset's rows of a price file, each labelled with its line or row in that file."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from backcheck.market._timeframe import Timeframe
from backcheck.market._times import WrittenTimes, to_exchange_time

ACTIONS = ("dividends", "splits", "capital_gains")
"""The columns of corporate actions."""


@dataclass(frozen=True, eq=False)
class Rows:
    """One asset's rows that have a price, oldest first. Wrong-looking values are left as they are."""

    table: pd.DataFrame
    """The file's prices and volumes, indexed by the number of the line or row, as `place_of` describes.

    There are also four columns of times. `written` is the time as the file has it. `offset` is its UTC
    offset, if any. `date` is the exchange's local time. `instant` is the sort key: UTC for intraday rows that
    have an offset, and otherwise the same as `date`.
    """
    timeframe: Timeframe
    zone: str | None = None
    """The time zone that the file itself names, as Parquet can."""
    timezone: str | None = None
    """The time zone that the user named with `--timezone`."""
    price_hint: int | None = None
    """The number of decimals to which Yahoo rounds this asset's prices."""
    corrections: tuple[str, ...] = ()
    """A sentence for each correction that was made after the file was read."""

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """The columns of `table`. With hundreds of assets, taking them out each time would be slow."""
        return {str(name): column.to_numpy() for name, column in self.table.items()}

    @cached_property
    def has_adj_close(self) -> bool:
        return "adj_close" in self.arrays and not np.isnan(self.arrays["adj_close"]).all()

    @cached_property
    def bar_rows(self) -> np.ndarray:
        """The position in `table` of each bar, which is the first row with a Close at its time."""
        rows = np.flatnonzero(~np.isnan(self.arrays["close"]))
        instants = self.arrays["instant"][rows]
        return np.compress(np.append(True, instants[1:] != instants[:-1])[: len(rows)], rows)

    @cached_property
    def closes(self) -> pd.DataFrame:
        """The Close and Adj Close columns, indexed by date."""
        return self._by_date[["close", "adj_close"]]

    @cached_property
    def actions(self) -> pd.DataFrame:
        """The columns of `ACTIONS` that the file has, indexed by date. A date with no action has 0."""
        return self._by_date.filter(ACTIONS)

    @property
    def _by_date(self) -> pd.DataFrame:
        return self.table.dropna(subset="close").drop_duplicates("date", keep="last").set_index("date")


def place_of(table: "pd.DataFrame | pd.Series[Any]", label: object) -> str:
    """Return where a row is in its file, such as "line 7". The name of the index says what is counted."""
    return f"{table.index.name} {label}"


def date_rows(
    numbers: Mapping[str, np.ndarray], places: pd.Index, times: WrittenTimes, timezone: str | None
) -> Rows:
    """Find the timeframe of an asset's rows, and sort them. Raises `ValueError` if they have no timeframe."""
    instants = times.written if times.utc is None else times.utc
    timeframe = Timeframe.of_times(instants.sort_values())
    # A daily bar's timestamp of midnight is just a date. Converting it to another zone could change that
    # date.
    needs_conversion = timeframe.is_intraday or (timezone and not times.written.is_normalized)
    local_times = to_exchange_time(times, timezone) if needs_conversion else times.written
    if not timeframe.is_intraday:
        instants = local_times = pd.DatetimeIndex(local_times.to_numpy().astype("M8[D]").astype("M8[us]"))
    offsets = (
        np.full(len(places), np.timedelta64("NaT", "us")) if times.utc is None else times.written - times.utc
    )
    columns = {
        **numbers,
        "date": local_times,
        "instant": instants,
        "written": times.written,
        "offset": offsets,
    }
    for action in numbers.keys() & ACTIONS:
        amounts = np.nan_to_num(numbers[action])
        # Some vendors write a ratio of 1 for no split.
        columns[action] = np.where(amounts == 1, 0, amounts) if action == "splits" else amounts
    table = pd.DataFrame(columns, places, copy=False)
    if not instants.is_monotonic_increasing:
        table = table.sort_values("instant", kind="stable")
    return Rows(table, timeframe, times.zone, timezone)


def adjustment(table: pd.DataFrame) -> "pd.Series[float]":
    """Return Adj Close over Close, with NaN wherever that ratio is not a number above 0."""
    return (table["adj_close"] / table["close"]).where(lambda ratio: np.isfinite(ratio) & (ratio > 0))
