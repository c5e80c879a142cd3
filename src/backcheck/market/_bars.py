"""One instrument's bars."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from backcheck.market._timeframe import Timeframe

COLUMNS = ("open", "high", "low", "close", "volume")
MAX_BARS = 2_000_000


@dataclass(frozen=True, eq=False)
class Bars:
    """`frame` is `COLUMNS` as floats, oldest bar first, indexed by the exchange's wall-clock time."""

    symbol: str
    timeframe: Timeframe
    frame: pd.DataFrame

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def packed(self) -> bytes:
        """The times as 64-bit microseconds, then each column as 64-bit floats, all little-endian."""
        times = self.frame.index.to_numpy().astype("<M8[us]")
        return times.tobytes() + self.frame.to_numpy("<f8").T.tobytes()

    def packed_first(self, count: int) -> bytes:
        """As `packed`, for the first `count` bars."""
        column = 8 * len(self)
        return b"".join(
            self.packed[start : start + 8 * count] for start in range(0, len(self.packed), column)
        )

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
