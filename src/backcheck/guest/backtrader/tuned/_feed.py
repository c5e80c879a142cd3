"""A faster Backtrader data feed, which loads its bars from NumPy arrays and needs no pandas."""

import math
from array import array
from types import SimpleNamespace
from typing import Any

import backtrader as bt
import numpy as np
import numpy.typing as npt

from backcheck.guest.backtrader._tripwires import trip_unless_library
from backcheck.guest.request import COLUMNS, NEEDS_UNPATCHED, PackedBars

_ORDINAL_OF_1970 = 719_163
_MICROSECONDS_IN_A_DAY = 86_400_000_000


class _NoFrame:
    """Stands in for the feed's DataFrame. A strategy that uses it is run again on unpatched Backtrader."""

    columns = SimpleNamespace(values=list(COLUMNS))

    def __getattribute__(self, name: str) -> Any:
        trip_unless_library(NEEDS_UNPATCHED)
        return object.__getattribute__(self, name)

    def __getitem__(self, *_: object) -> Any:
        trip_unless_library(NEEDS_UNPATCHED)

    __len__ = __iter__ = __contains__ = __setitem__ = __getitem__


class ArrayFeed(bt.feeds.PandasData):  # type: ignore[misc]
    """Loads the same lines (Backtrader's series) as `PandasData`, a whole column at a time.

    The feed leaves its `tick_*` attributes empty. The broker then falls back on the lines, which hold the
    same prices.
    """

    _columns: dict[str, npt.NDArray[np.float64]]

    def start(self) -> None:
        bt.feed.DataBase.start(self)
        super()._tick_nullify()
        self._buffers = self.lines.lines
        self._rows = zip(*self._columns.values(), strict=True)

    def _load(self) -> bool:
        """Load the next bar. Some indicators, such as Heikin-Ashi, make Backtrader skip `preload`."""
        row = next(self._rows, ())
        for name, value in zip(self._columns, row, strict=False):
            getattr(self.lines, name)[0] = value
        return bool(row)

    def preload(self) -> None:
        for name in self.getlinealiases():
            values = self._columns.get(name, np.full(len(self._columns["close"]), np.nan))
            getattr(self.lines, name).array = array("d", values.tobytes())
        self._rows = zip(strict=True)  # No rows are left for `_load`.
        self.home()

    def _tick_nullify(self) -> None:
        pass

    def _tick_fill(self, force: bool = False) -> None:
        pass

    def advance_peek(self) -> float:
        times = self._buffers[self.DateTime]
        return float(times.array[times._idx + 1]) if times.lencount < len(times.array) else math.inf

    def advance(self, size: int = 1, datamaster: Any = None, ticks: bool = True) -> None:
        if datamaster is not None:
            super().advance(size, datamaster, ticks)
            return
        for line in self._buffers:
            line._idx += size
            line.lencount += size


def array_feed(bars: PackedBars, **settings: int) -> Any:
    times, values = bars.unpack()
    feed = ArrayFeed(dataname=_NoFrame(), **settings)
    feed._columns = dict(zip(COLUMNS, values, strict=True), datetime=_day_numbers(times))
    return feed


def _day_numbers(times: npt.NDArray[np.datetime64]) -> npt.NDArray[np.float64]:
    """Return `bt.date2num` of each time, to the last bit: the day's ordinal plus the fraction of the day."""
    days, time_of_day = np.divmod(times.astype(np.int64), _MICROSECONDS_IN_A_DAY)
    numbers = (days + _ORDINAL_OF_1970).astype(np.float64)
    if not time_of_day.any():
        return numbers
    # All floats between two consecutive powers of two have the same spacing. If all the days lie in one such
    # range, a time of day rounds to the same fraction on every day, so that fraction need only be computed
    # once.
    power_of_two = math.ldexp(0.5, math.frexp(numbers.min())[1])
    if numbers.max() >= 2 * power_of_two:
        return _add_time_of_day(numbers, time_of_day)
    distinct, inverse = np.unique(time_of_day, return_inverse=True)
    return (
        numbers + (_add_time_of_day(np.full(len(distinct), power_of_two), distinct) - power_of_two)[inverse]
    )


def _add_time_of_day(
    days: npt.NDArray[np.float64], time_of_day: npt.NDArray[np.int64]
) -> npt.NDArray[np.float64]:
    """Add hours, minutes, seconds and microseconds to each day, rounding once as `bt.date2num` does."""
    seconds, microseconds = np.divmod(time_of_day, 1_000_000)
    parts = (
        days,
        seconds // 3600 / 24,
        seconds // 60 % 60 / 1440,
        seconds % 60 / 86_400,
        microseconds / _MICROSECONDS_IN_A_DAY,
    )
    return np.array(list(map(math.fsum, zip(*(part.tolist() for part in parts), strict=True))))
