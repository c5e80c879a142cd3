"""Draws entries, exits and filters that a trader would recognise.

A setup is an entry condition together with its exit. Setups are written for the long side, and `mirrored`
turns a condition into its short version.

The fourth argument of `Compare` is the number of bars in a row on which it must hold. `replace(value, ago=1)`
is the value one bar earlier, and `times` multiplies a value.
"""

from collections.abc import Callable
from dataclasses import replace
from random import Random
from typing import Literal, TypeAlias

from backcheck.grammars.single._conditions import Compare, Condition, Cross, Value, grouped
from backcheck.grammars.single._indicators import Indicator

Style: TypeAlias = Literal["trend", "reversion", "breakout"]
Setup: TypeAlias = tuple[Condition, Condition]
"""An entry and the exit that goes with it."""

CLOSE, OPEN, HIGH, LOW = (Value(Indicator(name)) for name in ("close", "open", "high", "low"))
_AVERAGES = ("sma", "ema", "wma")


class Setups:
    """Draws setups for one timeframe. `scale` is a bar's typical move divided by a daily bar's."""

    def __init__(self, rng: Random, scale: float) -> None:
        self._rng, self._scale = rng, scale

    def percent(self, *daily: float) -> float:
        """Draw one of these daily percentages, scale it to the timeframe and round it to one decimal."""
        return max(round(self._rng.choice(daily) * self._scale, 1), 0.1)

    def setup(self, style: Style) -> Setup:
        setups_by_style: dict[Style, list[Callable[[], Setup]]] = {
            "trend": [
                self._average_cross,
                self._price_cross,
                self._macd_cross,
                self._momentum,
                self._steady_rise,
            ],
            "reversion": [
                self._rsi_dip,
                self._band_dip,
                self._stochastic_turn,
                self._losing_streak,
                self._far_below_average,
            ],
            "breakout": [
                self._channel_break,
                self._channel_break,
                self._band_break,
                self._surge,
                self._higher_highs,
            ],
        }
        return self._rng.choice(setups_by_style[style])()

    def filter(self) -> Condition:
        """Draw a condition that must hold together with the entry signal."""
        choice, slow = self._rng.choice, self._draw_average(30, 35, 40, 50)
        volume = replace(
            self._draw_indicator("volume_average", 10, 15, 20),
            ago=choice([0, 1]),
            times=choice([1, 1.1, 1.2]),
        )
        atr, deviation = self._draw_indicator("atr", 7, 10, 14), self._draw_indicator("stddev", 10, 15, 20)
        filters: list[Condition] = [
            Compare(CLOSE, "above", slow),
            Compare(slow, "above", replace(slow, ago=choice([3, 5, 8]))),
            Compare(Value(Indicator("volume")), "above", volume),
            Compare(atr, choice(["above", "below"]), replace(atr, ago=choice([3, 5, 10]))),
            Compare(deviation, choice(["above", "below"]), replace(deviation, ago=choice([3, 5, 10]))),
            Compare(self._draw_indicator("rsi", 9, 14), "below", choice([60, 65, 70])),
            Compare(self._draw_indicator("roc", 20, 25, 30), "above", 0),
            Compare(CLOSE, "above", replace(CLOSE, ago=choice([10, 15, 20]))),
            Compare(CLOSE, "above", OPEN),
        ]
        return choice(filters)

    def _draw_indicator(self, name: str, *periods: int) -> Value:
        """Return the named indicator, with one of `periods` drawn at random."""
        return Value(Indicator(name, (self._rng.choice(periods),)))

    def _draw_average(self, *periods: int) -> Value:
        return self._draw_indicator(self._rng.choice(_AVERAGES), *periods)

    def _draw_bands(self) -> Value:
        return Value(
            Indicator(
                "bollinger", (self._rng.choice([10, 14, 15, 20]),), self._rng.choice([1.25, 1.5, 1.75, 2])
            )
        )

    def _exit_on_weakness(self) -> Condition:
        exits: list[Condition] = [
            Compare(CLOSE, "below", self._draw_average(8, 10, 12, 15, 20)),
            Compare(CLOSE, "below", replace(self._draw_indicator("lowest", 3, 4, 5, 7, 10), ago=1)),
            Compare(self._draw_indicator("rsi", 7, 9, 14), "below", self._rng.choice([40, 45, 50])),
            Compare(CLOSE, "below", replace(CLOSE, ago=1), self._rng.choice([2, 3])),
        ]
        return self._rng.choice(exits)

    def _exit_on_recovery(self) -> Condition:
        exits: list[Condition] = [
            Compare(CLOSE, "above", self._draw_average(5, 7, 8, 10, 12)),
            Compare(CLOSE, "above", replace(HIGH, ago=1)),
            Compare(self._draw_indicator("rsi", 5, 7, 9), "above", self._rng.choice([50, 55, 60])),
        ]
        return self._rng.choice(exits)

    def _crossing(self, left: Value, right: Value | float) -> Setup:
        """Enter when `left` crosses above `right`. Exit on the opposite cross, or on a sign of weakness."""
        return Cross(left, "above", right), self._rng.choice(
            [Cross(left, "below", right), self._exit_on_weakness()]
        )

    def _average_cross(self) -> Setup:
        fast = self._draw_average(4, 5, 6, 7, 8, 9, 10)
        return self._crossing(fast, self._draw_indicator(fast.of.name, 15, 18, 20, 21, 25, 30))

    def _price_cross(self) -> Setup:
        return self._crossing(CLOSE, self._draw_average(12, 15, 18, 20, 25, 30))

    def _macd_cross(self) -> Setup:
        macd = Value(
            Indicator(
                "macd", self._rng.choice([(12, 26, 9), (8, 17, 9), (6, 19, 6), (5, 13, 4), (10, 22, 7)])
            )
        )
        return self._crossing(macd, replace(macd, line="signal"))

    def _momentum(self) -> Setup:
        change = self._draw_indicator("roc", 5, 8, 10, 12, 15)
        return Cross(change, "above", self.percent(1, 2, 3)), self._rng.choice(
            [Compare(change, "below", 0), self._exit_on_weakness()]
        )

    def _steady_rise(self) -> Setup:
        average = self._draw_average(10, 12, 15, 20)
        left, right = self._rng.choice([(CLOSE, average), (average, replace(average, ago=1))])
        return Compare(left, "above", right, self._rng.choice([2, 3, 4])), Compare(CLOSE, "below", average)

    def _rsi_dip(self) -> Setup:
        rsi, level = self._draw_indicator("rsi", 5, 6, 7, 9, 10, 14), self._rng.choice([30, 35, 40])
        entries: list[Condition] = [Compare(rsi, "below", level), Cross(rsi, "above", level)]
        return self._rng.choice(entries), Compare(rsi, "above", self._rng.choice([50, 55, 60, 65]))

    def _band_dip(self) -> Setup:
        middle = self._draw_bands()
        lower = replace(middle, line="lower")
        entries: list[Condition] = [
            Compare(CLOSE, "below", lower),
            Cross(CLOSE, "above", lower),
            Compare(LOW, "below", lower),
        ]
        return self._rng.choice(entries), self._rng.choice(
            [Compare(CLOSE, "above", middle), self._exit_on_recovery()]
        )

    def _stochastic_turn(self) -> Setup:
        choice = self._rng.choice
        percent_k = Value(Indicator("stochastic", (choice([5, 8, 10, 14]), choice([2, 3]), choice([3, 4]))))
        turn = Cross(percent_k, "above", replace(percent_k, line="signal"))
        return grouped("all", turn, Compare(percent_k, "below", choice([30, 35, 40]))), Compare(
            percent_k, "above", choice([60, 70, 75])
        )

    def _losing_streak(self) -> Setup:
        price = self._rng.choice([CLOSE, CLOSE, LOW])
        return Compare(
            price, "below", replace(price, ago=1), self._rng.choice([2, 3, 4])
        ), self._exit_on_recovery()

    def _far_below_average(self) -> Setup:
        discounted = replace(
            self._draw_average(8, 10, 15, 20), times=round(1 - self.percent(1.5, 2, 3) / 100, 4)
        )
        entries = [
            Compare(CLOSE, "below", discounted),
            Compare(self._draw_indicator("roc", 3, 4, 5), "below", -self.percent(2, 3, 4)),
        ]
        return self._rng.choice(entries), self._exit_on_recovery()

    def _channel_break(self) -> Setup:
        channel = replace(self._draw_indicator("highest", 5, 7, 8, 10, 12, 15, 20), ago=1)
        return Compare(self._rng.choice([CLOSE, CLOSE, HIGH]), "above", channel), self._exit_on_weakness()

    def _band_break(self) -> Setup:
        middle = self._draw_bands()
        entry = Cross(CLOSE, "above", replace(middle, line="upper"))
        return entry, self._rng.choice([Compare(CLOSE, "below", middle), self._exit_on_weakness()])

    def _surge(self) -> Setup:
        before = replace(
            CLOSE, ago=self._rng.choice([1, 2, 3]), times=round(1 + self.percent(1.5, 2, 2.5) / 100, 4)
        )
        return Compare(CLOSE, "above", before), self._exit_on_weakness()

    def _higher_highs(self) -> Setup:
        return Compare(
            self._rng.choice([HIGH, CLOSE]), "above", replace(HIGH, ago=1), self._rng.choice([2, 3])
        ), self._exit_on_weakness()
