"""Draws the indicators and numbers from which setups are built, to suit one timeframe."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random
from typing import Generic, Literal, NamedTuple, TypeAlias, TypeVar

from backcheck.grammars.single._conditions import Condition
from backcheck.grammars.single._indicators import Value, series
from backcheck.grammars.single.indicators import HigherTimeframe

Style: TypeAlias = Literal["trend", "reversion", "breakout"]
Setup: TypeAlias = tuple[Condition, Condition]
"""An entry and the exit that goes with it."""
_Drawn = TypeVar("_Drawn")


class _BarSize(NamedTuple):
    volatility: float
    """A bar's usual move, relative to a daily bar's."""
    higher: Sequence[tuple[HigherTimeframe, Sequence[int]]]
    """The higher timeframes, each with the periods that warm up within the first third of a market."""
    opening_minutes: Sequence[int] = ()


_BAR_SIZES = {
    "1d": _BarSize(1, [("1wk", [5, 8, 10, 14])]),
    "1h": _BarSize(0.4, [("1d", [5, 7, 10, 14])], [60]),
    "30m": _BarSize(0.3, [("1d", [3, 5, 7]), ("1h", [10, 14, 20])], [30, 60]),
    "15m": _BarSize(0.2, [("1d", [3, 4]), ("1h", [9, 14, 20])], [15, 30, 60]),
    "5m": _BarSize(0.12, [("1h", [5, 9, 14]), ("15m", [10, 14, 20])], [15, 30, 60]),
    "1m": _BarSize(0.05, [("15m", [9, 14, 20])], [5, 10, 15, 30]),
}
ALL_BARS = tuple(_BAR_SIZES)
DAILY, INTRADAY = ALL_BARS[:1], ALL_BARS[1:]
MANY_SESSIONS = ("1h", "30m", "15m", "5m")
"""The timeframes whose markets hold enough sessions for a rule that acts about once a day."""

_BASIC_AVERAGES = ("sma", "sma", "ema", "ema", "wma")
_OTHER_AVERAGES = ("hull", "dema", "tema", "smma", "vwma")


class Draws:
    """Draws values at random. With `is_basic`, only the SMA, the EMA and the WMA serve as averages."""

    def __init__(self, rng: Random, timeframe: str, is_basic: bool) -> None:
        self._rng, self._bar_size, self.is_basic = rng, _BAR_SIZES[timeframe], is_basic
        self.timeframe = timeframe

    def one(self, *options: _Drawn) -> _Drawn:
        return self._rng.choice(options)

    def condition(self, *options: Condition) -> Condition:
        return self._rng.choice(options)

    def setup(self, *options: Setup) -> Setup:
        return self._rng.choice(options)

    def some(self, count: int, *options: Condition) -> list[Condition]:
        return self._rng.sample(options, count)

    def recipe(self, recipes: Sequence["Recipe[_Drawn]"]) -> _Drawn:
        """Draw one of the recipes that suit the timeframe, and return what it makes."""
        suited = [
            recipe
            for recipe in recipes
            if self.timeframe in recipe.timeframes and (recipe.is_basic or not self.is_basic)
        ]
        return self._rng.choices(suited, [recipe.weight for recipe in suited])[0].make(self)

    def percent(self, *daily: float) -> float:
        """Draw one of these daily percentages, scaled to the timeframe and rounded as a trader would."""
        scaled = self.one(*daily) * self._bar_size.volatility
        return max(round(scaled, 1 if scaled >= 0.2 else 2), 0.02)

    def shifted(self, value: Value, sign: int, *daily: float) -> Value:
        """Return a price that is moved up (`sign` is 1) or down (-1) by one of these daily percentages."""
        return replace(value, times=round(1 + sign * self.percent(*daily) / 100, 4))

    def indicator(self, name: str, *periods: int, of: Value | None = None) -> Value:
        """Return the named indicator, with one of `periods`."""
        return series(name, self.one(*periods), of=[of] if of else [])

    def average(self, *periods: int) -> Value:
        names = _BASIC_AVERAGES if self.is_basic else 3 * _BASIC_AVERAGES + _OTHER_AVERAGES
        return self.indicator(self.one(*names), *periods)

    def atrs(self, *multiples: float) -> Value:
        return replace(self.indicator("atr", 10, 14, 14, 20), times=self.one(*multiples))

    def bollinger(self, line: str = "main") -> Value:
        return series("bollinger", self.one(10, 14, 15, 20, 20), width=self.one(1.5, 1.75, 2, 2), line=line)

    def keltner(self, line: str) -> Value:
        return series("keltner", self.one(15, 20), self.one(10, 14), width=self.one(1.25, 1.5, 2), line=line)

    def macd(self, name: str = "macd") -> Value:
        return series(
            name, *self.one((12, 26, 9), (12, 26, 9), (8, 17, 9), (6, 19, 6), (5, 13, 4), (10, 22, 7))
        )

    def stochastic(self) -> Value:
        return series("stochastic", self.one(5, 8, 10, 14, 14), self.one(2, 3, 3), self.one(3, 3, 4))

    def on_higher_timeframe(self, name: str) -> Value:
        timeframe, periods = self.one(*self._bar_size.higher)
        return series(name, self.one(*periods), timeframe=timeframe)

    def of_last_period(self, name: str) -> Value:
        """Return a price or a pivot of the previous day or, on daily bars, of the previous week or month."""
        longer: list[HigherTimeframe] = ["1wk", "1wk", "1mo"]
        return series(name, timeframe=self.one(*longer) if self.timeframe == "1d" else "1d")

    def opening_range(self) -> tuple[Value, Value]:
        """Return the high and the low of an opening range."""
        high = self.indicator("opening_range", *self._bar_size.opening_minutes)
        return high, replace(high, line="low")


class Recipe(NamedTuple, Generic[_Drawn]):
    """One way to draw a setup or a filter."""

    make: Callable[[Draws], _Drawn]
    weight: float = 1
    """How often it is drawn. The weights roughly follow how often people ask for it."""
    timeframes: Sequence[str] = ALL_BARS
    is_basic: bool = False
    """True if it is a single signal, which suits the easy level."""


def earlier(value: Value, bars: int = 1) -> Value:
    return replace(value, ago=bars)
