"""A price file's rows, as they stand."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from backcheck.market._timeframe import Timeframe


@dataclass(frozen=True, eq=False)
class Rows:
    """Those with a price, oldest first and with every fault still in them."""

    table: pd.DataFrame
    """By place. `date` is on the exchange's clock; `written` is as in the file, and `offset` its
    UTC offset."""
    timeframe: Timeframe

    @cached_property
    def has_adj_close(self) -> bool:
        return "adj_close" in self.table and bool(self.table["adj_close"].notna().any())

    @cached_property
    def closes(self) -> pd.DataFrame:
        """Close and Adj Close, by date."""
        priced = self.table.dropna(subset="close")
        return priced.drop_duplicates("date", keep="last").set_index("date")[["close", "adj_close"]]


def adjustment(table: pd.DataFrame) -> "pd.Series[float]":
    """Adj Close over Close; NaN where no price could be scaled by that."""
    return (table["adj_close"] / table["close"]).where(lambda each: np.isfinite(each) & (each > 0))
