"""Defines `Bars`, the price history of one instrument, which every other part of Backcheck works on."""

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
MAX_BARS = 2_000_000  # About four years of one-minute bars round the clock, which take 100 MB.


@dataclass(frozen=True, eq=False)
class Origin:
    """The rows of the price file that a `Bars` object was read from. `Bars.fingerprint` ignores them."""

    rows: Rows
    is_adjusted: bool = False
    """Whether the bars' prices have been scaled by Adj Close over Close."""


@dataclass(frozen=True, eq=False)
class Bars:
    """One instrument's bars of one timeframe.

    `frame` has `COLUMNS` as floats, oldest bar first, and is indexed by the exchange's wall-clock time.
    """

    symbol: str
    timeframe: Timeframe
    frame: pd.DataFrame
    origin: Origin | None = None

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def packed(self) -> bytes:
        """The bars as little-endian bytes: the times as 64-bit microseconds, then each column as floats."""
        return self._pack()

    def _pack(self) -> bytes:
        times = self.frame.index.to_numpy().astype("<M8[us]")
        return times.tobytes() + self.frame.to_numpy("<f8").T.tobytes()

    def packed_first(self, count: int, *, with_adj_close: bool = False) -> bytes:
        """Return the first `count` bars in the layout of `packed`.

        With `with_adj_close`, Adj Close is appended as a last column if the file has it.
        """
        packed = self.packed
        column_size = 8 * len(self)
        if with_adj_close and self.adj_close is not None:
            packed += self.adj_close.astype("<f8").tobytes()
        return b"".join(packed[start : start + 8 * count] for start in range(0, len(packed), column_size))

    @cached_property
    def adj_close(self) -> npt.NDArray[np.float64] | None:
        """The file's Adj Close for these bars, or None if the file has none.

        If the closes have been altered since they were read, Adj Close is scaled by the same factors.
        """
        if not (self.origin and self.origin.rows.has_adj_close):
            return None
        close, columns = self.frame["close"], self.origin.rows.arrays
        if self.origin.is_adjusted:
            return close.to_numpy(float)
        if np.array_equal(columns["close"], close.to_numpy()) and np.array_equal(
            columns["date"], self.frame.index
        ):
            return np.asarray(columns["adj_close"], float)
        in_file = self.origin.rows.closes.reindex(self.frame.index)
        scale = close / in_file["close"].where(in_file["close"] != 0)
        return (in_file["adj_close"] * scale.fillna(1)).to_numpy(float)

    def with_values(self, values: npt.NDArray[np.float64]) -> Self:
        """Return bars with other prices and volumes at the same times."""
        return replace(self, frame=pd.DataFrame(values, self.frame.index, self.frame.columns))

    def label(self, index: int) -> str:
        """Return a bar's date, with its time if it is intraday."""
        return str(self.frame.index[index])[: 16 if self.timeframe.is_intraday else 10]

    @cached_property
    def fingerprint(self) -> str:
        """A hash that is the same for the same bars, whatever file they came from."""
        # `packed` would stay in memory, for each of perhaps hundreds of assets.
        return hashlib.sha256(str(self.timeframe).encode() + self._pack()).hexdigest()[:16]

    def between(self, start: pd.Timestamp | None, end: pd.Timestamp | None) -> Self:
        """Return the bars from `start`, inclusive, to `end`, exclusive."""
        frame = self.frame
        if start is not None:
            frame = frame[frame.index >= start]
        if end is not None:
            frame = frame[frame.index < end]
        return replace(self, frame=frame)
