"""Defines `Rows`: one asset's rows of a price file, each labelled with its line or row in that file."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from backcheck.market._timeframe import Timeframe

ACTIONS = ("dividends", "splits", "capital_gains")
"""The columns of corporate actions."""


@dataclass(frozen=True, eq=False)
class Rows:
    """One asset's rows that have a price, oldest first. Wrong-looking values are left as they are."""

    table: pd.DataFrame
    """The file's prices and volumes, indexed by labels such as `line 7`.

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
    def has_adj_close(self) -> bool:
        return "adj_close" in self.table and bool(self.table["adj_close"].notna().any())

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


def adjustment(table: pd.DataFrame) -> "pd.Series[float]":
    """Return Adj Close over Close, with NaN wherever that ratio is not a number above 0."""
    return (table["adj_close"] / table["close"]).where(lambda ratio: np.isfinite(ratio) & (ratio > 0))
