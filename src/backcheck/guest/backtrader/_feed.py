"""The bars as a Backtrader feed. Runs in the sandbox."""

import math
from array import array
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import backtrader as bt
import numpy as np
import numpy.typing as npt

from backcheck.guest.backtrader._tripwires import trip_if_outside
from backcheck.guest.request import NEEDS_STOCK

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["open", "high", "low", "close", "volume"]
_ORDINAL_OF_1970 = 719_163
_MICROSECONDS_IN_A_DAY = 86_400_000_000


class _NoFrame:
    """Stands where the feed's table would, so that a run needs no pandas unless the strategy looks there."""

    columns = SimpleNamespace(values=_COLUMNS)

    def __getattribute__(self, name: str) -> Any:
        trip_if_outside(NEEDS_STOCK)
        return object.__getattribute__(self, name)

    def __getitem__(self, *_: object) -> Any:
        trip_if_outside(NEEDS_STOCK)

    __len__ = __iter__ = __contains__ = __setitem__ = __getitem__


class ArrayFeed(bt.feeds.PandasData):  # type: ignore[misc]
    """Preloads what `PandasData` does, a line at a time."""

    _columns: dict[str, npt.NDArray[np.float64]]

    def start(self) -> None:
        bt.feed.DataBase.start(self)
        self._rows = zip(*self._columns.values(), strict=True)

    def _load(self) -> bool:
        """Some indicators, such as Heikin-Ashi, make Backtrader load its bars one at a time."""
        row = next(self._rows, ())
        for name, value in zip(self._columns, row, strict=False):
            getattr(self.lines, name)[0] = value
        return bool(row)

    def preload(self) -> None:
        for name in self.getlinealiases():
            values = self._columns.get(name, np.full(len(self._columns["close"]), np.nan))
            getattr(self.lines, name).array = array("d", values.tobytes())
        self._rows = zip(strict=True)
        self.home()


class Prices(NamedTuple):
    times: npt.NDArray[np.datetime64]
    values: npt.NDArray[np.float64]
    """A row for each column."""

    def first(self, count: int) -> "Prices":
        return Prices(self.times[:count].copy(), self.values[:, :count].copy())

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        columns = [*_COLUMNS, "adj close"][: len(self.values)]
        return pd.DataFrame(self.values.T, pd.DatetimeIndex(self.times, name="datetime"), columns, copy=True)


def unpack(packed: bytes, has_adj_close: bool = False) -> Prices:
    """From `Bars.packed`."""
    columns = len(_COLUMNS) + has_adj_close
    rows = len(packed) // (8 * (1 + columns))
    values = np.frombuffer(packed, "<f8", offset=8 * rows).reshape(columns, rows)
    return Prices(np.frombuffer(packed, "<M8[us]", rows), values)


def make_feed(prices: Prices, unit: str, count: int, *, tuned: bool, kind: type = ArrayFeed) -> Any:
    """A feed marked with its true timeframe. A tuned one does without its frame, and so without pandas."""
    kind = kind if tuned else bt.feeds.PandasData
    frame = _NoFrame() if tuned else prices.frame()
    feed = kind(dataname=frame, timeframe=getattr(bt.TimeFrame, unit.title()), compression=count)
    if tuned:
        feed._columns = dict(zip(_COLUMNS, prices.values, strict=True), datetime=_day_numbers(prices.times))
    return feed


def _day_numbers(times: npt.NDArray[np.datetime64]) -> npt.NDArray[np.float64]:
    """`bt.date2num` of each time, to the last bit."""
    days, within = np.divmod(times.astype(np.int64), _MICROSECONDS_IN_A_DAY)
    numbers = (days + _ORDINAL_OF_1970).astype(np.float64)
    if not within.any():
        return numbers
    # Days between the same powers of two round a time of day alike, so each is worked out once.
    lowest = math.ldexp(0.5, math.frexp(numbers.min())[1])
    if numbers.max() >= 2 * lowest:
        return _summed(numbers, within)
    distinct, places = np.unique(within, return_inverse=True)
    return numbers + (_summed(np.full(len(distinct), lowest), distinct) - lowest)[places]


def _summed(days: npt.NDArray[np.float64], within: npt.NDArray[np.int64]) -> npt.NDArray[np.float64]:
    seconds, microseconds = np.divmod(within, 1_000_000)
    parts = (
        days,
        seconds // 3600 / 24,
        seconds // 60 % 60 / 1440,
        seconds % 60 / 86_400,
        microseconds / _MICROSECONDS_IN_A_DAY,
    )
    return np.array(list(map(math.fsum, zip(*(part.tolist() for part in parts), strict=True))))
