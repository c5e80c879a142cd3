"""Dates a list that has one number for each trade, by the prices at which the script bought and sold.

Many scripts collect their buying and selling prices in two lists or columns, and compute each trade's return
from those, with no date. Each such price is the open or the close of a bar, and so gives the trade's date.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice, permutations
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from backcheck.guest.prices import Assets
from backcheck.guest.script._dates import Times
from backcheck.guest.script.job import Floats

_MIN_TRADES = 3  # Any two numbers correlate perfectly.
_MIN_BARS_PER_TRADE = 2
_MIN_CORRELATION = 0.98  # Costs and rounding keep it below 1.
_PRICE_TOLERANCE = 1e-6  # Prices may be stored with seven digits.
_HALF_A_CENT = 0.005
# These limits bound the time of the search.
_MAX_ASSETS, _MAX_PRICE_LISTS = 30, 8

_Bars = npt.NDArray[np.intp]


class _Quotes(NamedTuple):
    """The prices of one asset at which a script may trade."""

    times: Times
    columns: tuple[Floats, ...]
    """The closes and the opens, both plain and adjusted."""


class _Trades(NamedTuple):
    entry_prices: Floats
    exit_prices: Floats
    times: Times
    """The time of the first entry, and then that of each exit."""


class TradeDates:
    """Finds the dates of trades. `all_values` is a function that yields each of the script's series."""

    def __init__(self, assets: Assets, all_values: Callable[[], Iterable[Floats]]) -> None:
        self._assets = assets
        self._all_values = all_values
        self._trades_by_count: dict[int, list[_Trades]] = {}

    def exit_times(self, values: Floats) -> Times | None:
        """Return the time of each value, if they are trades' profits or their running total, or else None."""
        if not _MIN_TRADES <= len(values) <= self._assets.most_bars / _MIN_BARS_PER_TRADE:
            return None
        for count in (len(values), len(values) - 1):  # A running total may begin with the capital.
            if count not in self._trades_by_count:
                self._trades_by_count[count] = list(self._trades(count)) if count >= _MIN_TRADES else []
            for trades in self._trades_by_count[count]:
                if _are_profits_of(values, trades):
                    return trades.times[-len(values) :]
        return None

    def _trades(self, count: int) -> Iterator[_Trades]:
        """Yield each pair of the script's series that may be the prices of `count` entries and exits."""
        # A last trade that is still open has an entry and no exit.
        lists = (values[:count] for values in self._series if count <= len(values) <= count + 1)
        distinct = {values.tobytes(): values for values in lists}.values()
        price_lists = islice(filter(self._has_prices, distinct), _MAX_PRICE_LISTS)
        for entry_prices, exit_prices in permutations(price_lists, 2):
            for quotes in self._quotes:
                entries = _find_bars(entry_prices, quotes, np.zeros(count, np.intp))
                if entries is not None and (exits := _find_bars(exit_prices, quotes, entries)) is not None:
                    yield _Trades(entry_prices, exit_prices, quotes.times[np.append(entries[0], exits)])

    def _has_prices(self, values: Floats) -> bool:
        earliest = np.zeros(len(values), np.intp)
        return any(_find_bars(values, quotes, earliest) is not None for quotes in self._quotes)

    @cached_property
    def _series(self) -> list[Floats]:
        return [values for values in self._all_values() if (values > 0).all()]

    @cached_property
    def _quotes(self) -> list[_Quotes]:
        quotes = []
        for index, asset in enumerate(islice(self._assets, _MAX_ASSETS)):
            opens, _, _, closes, _, adjusted = asset.values(self._assets.multipliers(index)).T
            quotes.append(_Quotes(asset.times, (closes, adjusted, opens, opens * adjusted / closes)))
        return quotes


def _find_bars(prices: Floats, quotes: _Quotes, earliest: _Bars) -> _Bars | None:
    """Return rising indices of bars that have these prices, none before its `earliest`, or else None."""
    is_rounded = np.array_equal(prices, prices.round(2))
    tolerances = _PRICE_TOLERANCE * prices + (_HALF_A_CENT if is_rounded else 0)
    for column in quotes.columns:
        bars: list[int] = []
        for price, tolerance, first in zip(prices, tolerances, earliest, strict=True):
            start = max(first, bars[-1] + 1) if bars else first
            is_equal = np.abs(column[start:] - price) <= tolerance
            if not is_equal.any():
                break
            bars.append(start + int(is_equal.argmax()))
        else:
            return np.array(bars)
    return None


def _are_profits_of(values: Floats, trades: _Trades) -> bool:
    """Return whether values, or their changes, follow the trades' moves. Some trades may be short."""
    for profits in (values, np.diff(values), values[1:] / values[:-1] - 1):
        count = min(len(profits), len(trades.exit_prices))
        entries, exits, profits = trades.entry_prices[-count:], trades.exit_prices[-count:], profits[-count:]
        for moves in (exits / entries - 1, exits - entries):
            correlations = np.corrcoef(profits, moves)[0, 1], np.corrcoef(abs(profits), abs(moves))[0, 1]
            if count >= _MIN_TRADES and max(abs(correlations[0]), correlations[1]) > _MIN_CORRELATION:
                return True
    return False
