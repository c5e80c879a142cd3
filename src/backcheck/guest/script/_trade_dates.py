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


class _Candidates:
    """The ways to pair a script's price lists as entries and exits, all with the same number of trades."""

    def __init__(self, candidates: list[_Trades]) -> None:
        self._candidates = candidates
        self._moves = np.array(
            [(exits / entries - 1, exits - entries) for entries, exits, _ in candidates], ndmin=3
        )

    def earning(self, values: Floats) -> _Trades | None:
        """Return the first whose moves `values`, or their changes, follow. Some trades may be short."""
        is_match = np.zeros(len(self._candidates), bool)
        for profits in (values, np.diff(values), values[1:] / values[:-1] - 1):
            if (count := min(len(profits), self._moves.shape[2])) >= _MIN_TRADES:
                moves, profits = self._moves[..., -count:], profits[-count:]
                correlations = np.fmax(
                    np.abs(_standardised(moves) @ _standardised(profits)),
                    _standardised(np.abs(moves)) @ _standardised(np.abs(profits)),
                )
                is_match |= (correlations > _MIN_CORRELATION).any(axis=1)
        return self._candidates[int(is_match.argmax())] if is_match.any() else None


class TradeDates:
    """Finds the dates of trades. `all_values` is a function that yields each of the script's series."""

    def __init__(self, assets: Assets, all_values: Callable[[], Iterable[Floats]]) -> None:
        self._assets = assets
        self._all_values = all_values
        self._candidates_by_count: dict[int, _Candidates] = {}

    def exit_times(self, values: Floats) -> Times | None:
        """Return the time of each value, if they are trades' profits or their running total, or else None."""
        if not _MIN_TRADES <= len(values) <= self._assets.most_bars / _MIN_BARS_PER_TRADE:
            return None
        for count in (len(values), len(values) - 1):  # A running total may begin with the capital.
            if count not in self._candidates_by_count:
                trades = list(self._trades(count)) if count >= _MIN_TRADES else []
                self._candidates_by_count[count] = _Candidates(trades)
            if match := self._candidates_by_count[count].earning(values):
                return match.times[-len(values) :]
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
        """The series of which every value is a price that some asset had."""
        prices = np.sort(np.concatenate([[np.inf], *(column for _, own in self._quotes for column in own)]))

        def are_prices(values: Floats) -> bool:
            tolerances = _tolerances(values)
            return bool((prices[np.searchsorted(prices, values - tolerances)] <= values + tolerances).all())

        return [
            values
            for values in self._all_values()
            if (values > 0).all() and np.isfinite(values).all() and are_prices(values)
        ]

    @cached_property
    def _quotes(self) -> list[_Quotes]:
        quotes = []
        for index, asset in enumerate(islice(self._assets, _MAX_ASSETS)):
            opens, _, _, closes, _, adjusted = asset.values(self._assets.multipliers(index)).T
            quotes.append(_Quotes(asset.times, (closes, adjusted, opens, opens * adjusted / closes)))
        return quotes


def _find_bars(prices: Floats, quotes: _Quotes, earliest: _Bars) -> _Bars | None:
    """Return rising indices of bars that have these prices, none before its `earliest`, or else None."""
    tolerances = _tolerances(prices)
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


def _tolerances(prices: Floats) -> Floats:
    is_rounded = np.array_equal(prices, prices.round(2))
    return _PRICE_TOLERANCE * prices + (_HALF_A_CENT if is_rounded else 0)


def _standardised(values: Floats) -> Floats:
    """Centre and scale the last axis, so that a dot product is a correlation."""
    centred = values - values.mean(axis=-1, keepdims=True)
    return np.asarray(centred / np.linalg.norm(centred, axis=-1, keepdims=True))
