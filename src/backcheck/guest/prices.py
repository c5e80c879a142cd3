"""Defines the plain data in which the host sends prices and price files into the sandbox."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt


@dataclass(frozen=True)
class Prices:
    """One asset's bars. Arrays travel as bytes, since the sandbox may have another release of NumPy."""

    packed_times: bytes
    packed_values: bytes
    zone: str
    is_intraday: bool
    are_instants: bool
    """True if the times are in UTC, and False if they are local times in the time zone `zone`."""
    actions: dict[str, bytes]
    """Each bar's dividends, splits and capital gains under yfinance's names, as far as they are known."""
    price_hint: int
    """The number of decimals to which yfinance rounds."""
    complete_until: str | None
    """The local time up to which a cached Yahoo download is complete.

    If the script asks for later bars, the host refreshes the download.
    """

    @property
    def times(self) -> npt.NDArray[np.datetime64]:
        return np.frombuffer(self.packed_times, "M8[us]")

    def values(self, multipliers: npt.NDArray[np.float64] | None) -> npt.NDArray[np.float64]:
        """Return each bar's open, high, low, close, volume and Adj Close."""
        values = np.frombuffer(self.packed_values).reshape(-1, 6)
        return values.copy() if multipliers is None else values * multipliers


@dataclass(frozen=True)
class Cells:
    """The cells of a file that hold one asset's open, high, low, close, volume and Adj Close."""

    asset: int
    """The asset's index in `Job.assets`."""
    columns: list[int | None]
    """The file's column for each of the six fields, or None if it has none."""
    rows: list[int]
    """The indices of the file's lines or rows that hold this asset's bars."""
    bar_of_row: list[int]
    """For each of `rows`, the index of the asset's bar that it holds."""
    corrections: bytes | None = None
    """Six floats for each bar, which replace the file's values wherever they are not NaN."""


@dataclass(frozen=True)
class File:
    """A price file that the script reads, with what is needed to write it again with other prices."""

    suffix: str
    content: bytes
    separator: str
    decimal_point: str
    encoding: str
    sheet: str | None
    """The sheet that holds the prices, if the file is a workbook."""
    cells: list[Cells]
