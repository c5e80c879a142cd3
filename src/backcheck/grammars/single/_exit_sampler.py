"""Draws a rule set's stop-loss, take-profit and their management, to suit its entry condition.

Everything is drawn for the long side, and a `Level` gets its mirror image for the short side.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random
from typing import Literal

from backcheck.grammars.single._conditions import Compare, Condition, Cross, Group
from backcheck.grammars.single._exits import (
    Distance,
    FixedStop,
    Level,
    LevelStop,
    PartialExit,
    Protection,
    Stop,
    TrailingStop,
)
from backcheck.grammars.single._indicators import CLOSE, HIGH, LOW, Indicator, Value, series
from backcheck.grammars.single._mirroring import mirrored_value
from backcheck.grammars.single.setups import Setups, Style

# The house rules settle each convention, and a task departs from one of them this often.
CHANCE_OF_OTHER_CONVENTION = 0.12
_CHANCE_OF_CHECKING_AT_CLOSE = 0.3
_CHANCE_OF_MOVING_LEVEL = 0.35
_CHANCE_OF_BUFFER = 0.45
_CHANCE_OF_DELAYED_TRAIL = 0.6
_CHANCE_OF_WAITING_FOR_PARTIAL = 0.5


@dataclass(frozen=True, kw_only=True)
class ExitChances:
    """The probability of each kind of exit, at one difficulty."""

    stop: float
    target: float = 0
    level: float = 0
    """A stop or a target at a level on the chart, in place of a distance."""
    partial: float = 0
    break_even: float = 0
    trail: float = 0
    """A trailing stop beside the initial stop."""


def level_of(value: Value, *, moves: bool = False) -> Level:
    """Return the level that is `value` for a long, and its mirror image for a short."""
    return Level(value, mirrored_value(value), moves)


class ExitSampler:
    """Draws the exits of one rule set. All that are measured in ATRs share `atr`, as they do in practice."""

    def __init__(
        self, rng: Random, setups: Setups, entry: Condition, style: Style, *, is_intraday: bool
    ) -> None:
        self._rng, self._percent = rng, setups.percent
        self._entry, self._style, self._is_intraday = entry, style, is_intraday
        self.atr = Indicator("atr", (rng.choice([7, 10, 14, 14, 14, 20]),))

    def protection(self, chances: ExitChances, *, is_for_adding: bool) -> Protection | None:
        """Draw a stop and a target. With `is_for_adding`, they are simple and are checked at the close."""
        stop = self._stop(chances) if self._happens(chances.stop) else None
        is_initial_stop = isinstance(stop, FixedStop | LevelStop) and not is_for_adding
        unit = self._gain_unit(stop, has_risk=is_initial_stop)
        target: float | Distance | Level | None = None
        if self._happens(chances.target):
            target = self._target_level() if self._happens(chances.level) else self._target_distance(unit)
        if not (stop or target):
            return None
        protection = Protection(
            stop, target, rests=not (is_for_adding or self._happens(_CHANCE_OF_CHECKING_AT_CLOSE))
        )
        if is_initial_stop:
            protection = self._with_management(protection, chances, unit)
        if protection.is_anchored and not is_for_adding and self._happens(CHANCE_OF_OTHER_CONVENTION):
            protection = replace(protection, anchor="signal")
        return protection

    def step(self) -> Distance:
        """Draw the move after which a position is added to."""
        return self._early_gain(self._rng.choice(["percent", "atr"]))

    def _happens(self, probability: float) -> bool:
        return self._rng.random() < probability

    def _stop(self, chances: ExitChances) -> Stop:
        if self._happens(chances.level):
            return self._level_stop()
        choice = self._rng.choice
        kind = self._rng.choices(["percent", "atr", "points", "trailing"], [6, 6, 1, 4])[0]
        if kind == "trailing":
            return self._trailing_stop()
        if kind == "atr":
            atr_bar: Literal["signal", "fill"] = (
                "fill" if self._happens(CHANCE_OF_OTHER_CONVENTION) else "signal"
            )
            return FixedStop(choice([1, 1.25, 1.5, 1.5, 2, 2]), self.atr, atr_bar)
        return FixedStop(self._percent(1.5, 2, 2.5, 3), in_points=kind == "points")

    def _trailing_stop(self) -> TrailingStop:
        follows: Literal["close", "extreme"] = self._rng.choice(["close", "close", "extreme"])
        counts_fill_price = follows == "close" and self._happens(CHANCE_OF_OTHER_CONVENTION)
        unit = self._rng.choices(["percent", "atr", "points"], [4, 5, 1])[0]
        if unit == "atr":
            return TrailingStop(self._rng.choice([1.5, 2, 2.5, 3]), follows, counts_fill_price, atr=self.atr)
        return TrailingStop(
            self._percent(2, 2.5, 3, 4), follows, counts_fill_price, in_points=unit == "points"
        )

    def _level_stop(self) -> LevelStop:
        """Draw a stop at a level that is usually below the close when the entry signal comes."""
        choice = self._rng.choice
        lows = [LOW, series("lowest", choice([3, 5, 7, 10]))]
        if self._style == "breakout":
            lows.append(series("swing_low", choice([2, 3])))
        if self._is_intraday:
            lows.append(series("session", line="low"))
        # What the close has just risen above is now support, and so is the other side of that range.
        broken = list(_values_beside_close(self._entry, "above"))
        supports = [*broken, *map(mirrored_value, broken)]
        value = choice(choice([lows, supports or lows]))
        buffer = None
        if value == LOW or self._style == "reversion" or self._happens(_CHANCE_OF_BUFFER):
            buffer = choice([Distance(self._percent(0.5, 1)), Distance(choice([0.5, 1]), "atr", self.atr)])
        return LevelStop(level_of(value, moves=self._happens(_CHANCE_OF_MOVING_LEVEL)), buffer)

    def _target_level(self) -> Level:
        """Draw a target at a level that is usually above the close when the entry signal comes."""
        choice = self._rng.choice
        if self._style != "reversion":
            upper_band = Value(Indicator("bollinger", (20,), choice([2.5, 3])), "upper")
            return level_of(choice([upper_band, series("highest", choice([20, 30]))]))
        broken = list(_values_beside_close(self._entry, "below"))
        means = [replace(value, line="main", times=1) for value in broken if value.line == "lower"]
        resistances = [*means, *map(mirrored_value, broken)]
        highs = [series("highest", choice([5, 10])), replace(HIGH, ago=1)]
        value = choice(choice([resistances or highs, resistances or highs, highs]))
        return level_of(value, moves=value not in highs and self._happens(2 * _CHANCE_OF_MOVING_LEVEL))

    def _gain_unit(self, stop: Stop | None, *, has_risk: bool) -> str:
        """Draw the unit of the targets and triggers: the stop's own, or multiples of the risk."""
        if isinstance(stop, LevelStop):
            return self._rng.choice(["risk", "risk", "atr"]) if has_risk else "percent"
        unit = stop.offset.unit if stop else self._rng.choice(["percent", "percent", "atr"])
        return self._rng.choice([unit, unit, "risk"]) if has_risk else unit

    def _target_distance(self, unit: str) -> float | Distance:
        if unit == "risk":
            return Distance(self._rng.choice([1.5, 2, 2, 2.5]), "risk")
        if unit == "atr":
            return Distance(self._rng.choice([2, 2.5, 3]), "atr", self.atr)
        amount = self._percent(3, 4, 5)
        return Distance(amount, "points") if unit == "points" else amount

    def _early_gain(self, unit: str) -> Distance:
        """Draw a gain that is smaller than any that `_target_distance` draws."""
        if unit == "risk":
            return Distance(self._rng.choice([0.75, 1, 1]), "risk")
        if unit == "atr":
            return Distance(self._rng.choice([1, 1, 1.5]), "atr", self.atr)
        return Distance(self._percent(1, 1.5, 2), "points" if unit == "points" else "percent")

    def _with_management(self, protection: Protection, chances: ExitChances, unit: str) -> Protection:
        """Add, each by chance, a partial exit and either a break-even stop or a second, trailing stop."""
        trigger: Distance | Literal["partial"] = self._early_gain(unit)
        if not isinstance(protection.target, Level) and self._happens(chances.partial):
            partial = PartialExit(self._rng.choice([25, 30, 50, 50, 50, 75]), self._early_gain(unit))
            protection = replace(protection, partial=partial)
            if self._happens(_CHANCE_OF_WAITING_FOR_PARTIAL):
                return self._rng.choice([
                    replace(protection, break_even="partial"),
                    replace(protection, trail=self._trailing_stop(), trail_after="partial"),
                ])  # fmt: skip
            return protection
        if self._happens(chances.break_even):
            return replace(protection, break_even=trigger)
        if self._happens(chances.trail):
            trail_after = trigger if self._happens(_CHANCE_OF_DELAYED_TRAIL) else None
            return replace(protection, trail=self._trailing_stop(), trail_after=trail_after)
        return protection


def _values_beside_close(entry: Condition, side: str) -> Iterator[Value]:
    """Yield each value that the close must be on this `side` of, whenever `entry` holds."""
    for part in entry.parts if isinstance(entry, Group) and entry.kind == "all" else [entry]:
        is_about_close = isinstance(part, Compare | Cross) and part.left == CLOSE and part.side == side
        if (
            is_about_close
            and isinstance(right := getattr(part, "right", None), Value)
            and right.of != CLOSE.of
        ):
            yield replace(right, times=1)
