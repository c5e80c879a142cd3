"""Compares a series' returns with the moves of the script's assets.

A move is the return of an asset from one close to the next.
"""

from functools import cached_property

import numpy as np

from backcheck.guest.script.job import Floats

# Two returns that differ by less than this differ only by the rounding of floats.
_SAME_RETURN = 1e-10
# Prices may be stored with seven digits, so a curve that holds an asset may be this far from its moves.
_HOLDING_TOLERANCE = 1e-6
# The typical price and risk are those of the first few assets, because hundreds would be slow.
_SAMPLED_ASSETS = 20
_MIN_HELD_FRACTION = 0.9
# Prices in whole cents repeat their moves, so this many places are tried for a curve's largest return.
_MAX_PLACES_TRIED = 20


class Moves:
    """The moves of all assets. `closes` has the Close of each asset, and its Adj Close if that differs."""

    def __init__(self, closes: list[Floats]) -> None:
        self._closes = [prices[prices > 0] for prices in closes if (prices > 0).sum() > 1]

    @cached_property
    def share_price(self) -> float | None:
        """A typical price of the first asset."""
        return float(np.median(self._closes[0])) if self._closes else None

    @cached_property
    def risk(self) -> float | None:
        """The root of the sum of a typical asset's squared moves."""
        risks = [np.linalg.norm(np.diff(np.log(prices))) for prices in self._closes[:_SAMPLED_ASSETS]]
        return float(np.median(risks)) if risks else None

    def count_equal(self, returns: Floats) -> int:
        """Return how many of `returns` are as large as some move, as those of a full position are."""
        sizes = np.abs(returns[returns != 0])
        nearest = self._sizes.take(np.searchsorted(self._sizes, sizes - _SAME_RETURN), mode="clip")
        return int((np.abs(nearest - sizes) <= _SAME_RETURN).sum())

    def are_held(self, returns: Floats) -> bool:
        """Return whether `returns` are the moves of one asset over an unbroken run of bars.

        A curve that is in cash for long before or after that run may be a timed trade.
        """
        length, returns = len(returns), np.trim_zeros(returns)
        if len(returns) < max(2, _MIN_HELD_FRACTION * length):
            return False
        largest = int(np.abs(returns).argmax())
        first, end = np.searchsorted(self._sizes, abs(returns[largest]) + np.array([-1, 1]) * _SAME_RETURN)
        places = self._order[first:end][:_MAX_PLACES_TRIED]
        runs = (self._all[max(start, 0) : start + len(returns)] for start in places - largest)
        return any(
            len(run) == len(returns) and np.abs(run - returns).max() < _HOLDING_TOLERANCE for run in runs
        )

    @cached_property
    def _all(self) -> Floats:
        return np.concatenate([[np.inf], *(prices[1:] / prices[:-1] - 1 for prices in self._closes)])

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(np.abs(self._all))

    @cached_property
    def _sizes(self) -> Floats:
        return np.asarray(np.abs(self._all[self._order]))
