"""One instrument's bars."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from backcheck.market._rows import Rows
from backcheck.market._timeframe import Timeframe

COLUMNS = ("open", "high", "low", "close", "volume")
MAX_BARS = 2_000_000


@dataclass(frozen=True, eq=False)
class Origin:
    """The file behind some bars. It is no part of their fingerprint."""

    rows: Rows
    is_adjusted: bool = False
    shortfall: str | None = None
    """A warning, if the file is a cache that ends before the window asked for."""


@dataclass(frozen=True, eq=False)
class Bars:
    """`frame` is `COLUMNS` as floats, oldest bar first, indexed by the exchange's wall-clock time."""

    symbol: str
    timeframe: Timeframe
    frame: pd.DataFrame
    origin: Origin | None = None

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def packed(self) -> bytes:
        """The times as 64-bit microseconds, then each column as 64-bit floats, all little-endian."""
        times = self.frame.index.to_numpy().astype("<M8[us]")
        return times.tobytes() + self.frame.to_numpy("<f8").T.tobytes()

    def packed_first(self, count: int, *, with_adj_close: bool = False) -> bytes:
        """As `packed`, for the first `count` bars."""
        packed, column = self.packed, 8 * len(self)
        if with_adj_close and self.adj_close is not None:
            packed += self.adj_close.astype("<f8").tobytes()
        return b"".join(packed[start : start + 8 * count] for start in range(0, len(packed), column))

    @cached_property
    def adj_close(self) -> npt.NDArray[np.float64] | None:
        """None if the file has none. It follows `frame`, so it is cut and altered as the closes are."""
        if not (self.origin and self.origin.rows.has_adj_close):
            return None
        close = self.frame["close"]
        if self.origin.is_adjusted:
            return close.to_numpy(float)
        written = self.origin.rows.closes.reindex(self.frame.index)
        return (written["adj_close"] * (close / written["close"]).fillna(1)).to_numpy(float)

    def ending_early(self, shortfall: str | None) -> Self:
        return replace(self, origin=self.origin and replace(self.origin, shortfall=shortfall))

    def with_values(self, values: npt.NDArray[np.float64]) -> Self:
        """Other prices and volumes at the same times."""
        return replace(self, frame=pd.DataFrame(values, self.frame.index, self.frame.columns))

    def label(self, index: int) -> str:
        """A bar's date, with its time if it is intraday."""
        return str(self.frame.index[index])[: 16 if self.timeframe.is_intraday else 10]

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same bars, whatever file they came from."""
        return hashlib.sha256(str(self.timeframe).encode() + self.packed).hexdigest()[:16]

    def between(self, start: pd.Timestamp | None, end: pd.Timestamp | None) -> Self:
        """The bars from `start`, inclusive, to `end`, exclusive."""
        frame = self.frame
        if start is not None:
            frame = frame[frame.index >= start]
        if end is not None:
            frame = frame[frame.index < end]
        return replace(self, frame=frame)
