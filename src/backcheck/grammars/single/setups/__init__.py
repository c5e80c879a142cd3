"""Draws entries, exits and filters that a trader would recognise.

A setup is an entry condition together with its exit. Setups are written for the long side, and `mirrored`
turns a condition into its short version.
"""

from random import Random

from backcheck.grammars.single._conditions import Condition
from backcheck.grammars.single.setups import _breakout, _filters, _plain, _reversion, _trend
from backcheck.grammars.single.setups._draws import Draws, Setup, Style

__all__ = ["Setup", "Setups", "Style"]

_RECIPES = {"trend": _trend.RECIPES, "reversion": _reversion.RECIPES, "breakout": _breakout.RECIPES}


class Setups:
    """Draws setups for one timeframe. With `is_basic`, an entry is a single signal."""

    def __init__(self, rng: Random, timeframe: str, is_basic: bool = False) -> None:
        self._draw = Draws(rng, timeframe, is_basic)

    def percent(self, *daily: float) -> float:
        """Draw one of these daily percentages, scaled to the timeframe."""
        return self._draw.percent(*daily)

    def setup(self, style: Style) -> Setup:
        return self._draw.recipe(_RECIPES[style])

    def plain_setup(self, style: Style) -> Setup:
        """Draw an entry and an exit that are each one comparison, of prices and Backtrader's indicators."""
        return _plain.plain_setup(self._draw, style)

    def filter(self) -> Condition:
        """Draw a condition that must hold together with the entry signal."""
        return self._draw.recipe(_filters.FILTERS)

    def calendar(self) -> Condition:
        """Draw a limit on the days or the times of entries."""
        return _filters.calendar(self._draw)
