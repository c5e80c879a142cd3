"""Defines the requests that the host (the main process) sends to the guest (its code in the sandbox).

Requests are plain data. Arrays travel as bytes, because the two sides may have different releases of NumPy. A
market is the price bars for one backtest or one call of a function. In each request, `seconds` is the time
limit for one such backtest or call.
"""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np
import numpy.typing as npt

if TYPE_CHECKING:
    import pandas as pd

STRATEGY_FILE = "<strategy>"
"""The file name under which the guest compiles the untrusted code."""
MAX_MESSAGE = 600
"""The maximum length of any string in the guest's report."""
COLUMNS = ("open", "high", "low", "close", "volume")

NEEDS_UNPATCHED = "needs_unpatched"
"""A reason to abandon a run: the strategy used a feature that Backcheck's faster Backtrader leaves out."""
TAMPERED = "tampered"
"""A reason to abandon a run: the strategy touched the broker's record of orders and fills."""


@dataclass(frozen=True)
class Helpers:
    """The modules of its project that a strategy class or function imports."""

    texts: dict[str, str] = field(default_factory=dict)
    """Each module's text, by its path from the project's root."""
    import_path: tuple[str, ...] = ()
    """The folders from which they are imported, also as paths from the root."""


@dataclass(frozen=True)
class PackedBars:
    """One asset's bars, of which a run sees the first `length`. Several runs may share one `packed`."""

    symbol: str
    unit: str
    """The name of a Backtrader timeframe in lower case, such as "days" or "minutes"."""
    compression: int
    """How many of `unit` a bar spans."""
    packed: bytes
    """The timestamps and then each price column, as 8-byte values, as `Bars.packed_first` writes them."""
    length: int
    has_adj_close: bool = False

    def unpack(self) -> tuple[npt.NDArray[np.datetime64], npt.NDArray[np.float64]]:
        """Return the timestamps, and an array of values whose shape is (columns, bars)."""
        table = np.frombuffer(self.packed, "<f8").reshape(1 + len(COLUMNS) + self.has_adj_close, -1)
        table = table[:, : self.length].copy()
        return table[0].view("<M8[us]"), table[1:]

    def frame(self) -> "pd.DataFrame":
        import pandas as pd  # A worker without pandas forks faster, so only the runs that need it import it.

        times, values = self.unpack()
        columns = [*COLUMNS, "adj close"][: len(values)]
        return pd.DataFrame(values.T, pd.DatetimeIndex(times.copy(), name="datetime"), columns, copy=True)


@dataclass(frozen=True, kw_only=True)
class BacktestRequest:
    """Asks for one backtest of a strategy class on each market."""

    code: str
    markets: list[list[PackedBars]]
    """The bars of each asset in each market.

    A market's first asset has a bar at every time at which any asset has one. A bar index therefore always
    refers to the first asset's bars.
    """
    seconds: float
    cash: float
    commission: float
    wants: Literal["fills", "decisions", "both"]
    """What to report. "decisions" are the orders and cancellations that the strategy made.

    "both" also reports the source lines at which the strategy read future bars.
    """
    helpers: Helpers = field(default_factory=Helpers)
    seed: int = 0
    last_bar: int | None = None
    """The index of the last bar that the strategy is called on, or None to run to the end."""


@dataclass(frozen=True, kw_only=True)
class SignalRequest:
    """Asks for one call of `strategy(df)` on each market."""

    code: str
    markets: list[PackedBars]
    seconds: float
    seed: int
    noted_bars: int
    """If above 0, also report hashes of the values that the code assigns for this many leading bars."""
    helpers: Helpers = field(default_factory=Helpers)


@dataclass(frozen=True, kw_only=True)
class WeightsRequest:
    """Asks for one call of `weights(bars)`."""

    code: str
    packed_dates: bytes
    symbols: list[str]
    packed_tables: dict[str, bytes]
    """A table of dates by symbols for each field, such as Close."""
    first_row: int
    """The first row of the weights to report."""
    seconds: float


def may_read_adj_close(code: str) -> bool:
    """Return whether `code` mentions Adj Close.

    Only such code is given that column, because other code may assume exactly five columns.
    """
    return bool(re.search(r"(?i)adj[a-z]*[ _.]*close|['\"^]adj", code))
