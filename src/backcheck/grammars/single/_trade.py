"""Tracks one simulated trade, and works out its stop-loss and targets at each close.

A side or direction is 1 for long and -1 for short. Multiplying prices by the side turns a short into a long,
so one formula serves both.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from backcheck.grammars.single._exits import (
    Distance,
    FixedStop,
    Level,
    LevelStop,
    Protection,
    Stop,
    TrailingStop,
)
from backcheck.grammars.single._indicators import Value
from backcheck.grammars.single._model import RuleSet
from backcheck.grammars.single._signals import Signals


class ExitPrices(NamedTuple):
    """The prices at which a position is to be closed, each None if the rules have no such exit now."""

    stop: float | None = None
    target: float | None = None
    partial: float | None = None


@dataclass(slots=True)
class Trade:
    """An entry order, and then the position that it opened."""

    side: int
    entry_size: float
    signal_bar: int
    order_price: float | None
    """The price of a limit or stop entry, or None for a market order."""
    size: float = 0
    """The number of shares that are held."""
    fill_bar: int = -1
    """The index of the bar on which the entry filled, or -1 until it fills."""
    average_price: float = 0
    latest_fill_price: float = 0
    additions: int = 0
    gross_profit: float = 0
    """The profit on the shares that have been closed, before commission."""
    best_price: float = 0
    """The price that a trailing stop follows."""
    is_trailing: bool = False
    anchor: float = 0
    risk: float = math.nan
    """The distance from the anchor to the initial stop."""
    exits: ExitPrices = field(default_factory=ExitPrices)

    @property
    def is_whole(self) -> bool:
        return self.size >= self.entry_size


class Pricer:
    """Computes the prices that one rule set's orders have on one market.

    `is_past(price, level, direction)` says whether a price has reached a level, and notes any tie.
    """

    def __init__(
        self, rules: RuleSet, signals: Signals, is_past: Callable[[float, float, int], bool]
    ) -> None:
        self._protection = protection = rules.protection or Protection()
        self._target, self._trail = protection.take_profit, protection.trailing_stop
        self._trail_offset = self._trail.offset if self._trail else None
        self._is_past = is_past
        self._close = signals.prices["close"]
        self._extremes = {1: signals.prices["high"], -1: signals.prices["low"]}
        self._values: Mapping[Value, Sequence[float]] = {
            value: signals.values(value).tolist() for value in rules.order_values
        }
        self.read_a_missing_value = False
        self.exits_move = bool(
            self._trail
            or protection.break_even
            or protection.partial
            or any(level.moves for level in rules.levels)
        )

    def read(self, value: Value, bar: int) -> float:
        number = self._values[value][bar]
        self.read_a_missing_value |= math.isnan(number)
        return number

    def dollars(self, distance: Distance, price: float, bar: int, risk: float = math.nan) -> float:
        """Return `distance` in dollars a share, when it is measured from `price` with the ATR of `bar`."""
        if distance.atr:
            return distance.amount * self.read(Value(distance.atr), bar)
        if distance.unit == "percent":
            return distance.amount * (price / 100)
        return distance.amount * risk if distance.unit == "risk" else distance.amount

    def stop_distance(self, stop: Stop, side: int, bar: int) -> float:
        """Return the risk per share of an entry at the close of `bar`."""
        if isinstance(stop, LevelStop):
            return side * (self._close[bar] - self._level_stop(stop, side, bar))
        return self.dollars(stop.offset, self._close[bar], bar)

    def has_misplaced_level(self, trade: Trade) -> bool:
        """Return whether a new trade's stop or target starts on the wrong side of the entry."""
        stop, side, bar = self._protection.stop, trade.side, trade.signal_bar
        if (
            isinstance(self._target, Level)
            and side * (self.read(self._target.of(side), bar) - self._close[bar]) <= 0
        ):
            return True
        if not isinstance(stop, LevelStop):
            return False
        return self.stop_distance(stop, side, bar) <= 0 or (self._protection.uses_risk and trade.risk <= 0)

    def set_exits(self, trade: Trade) -> None:
        """Set a trade's initial exits after its entry has filled, or anchor them again after an addition."""
        protection, side = self._protection, trade.side
        stop, stop_price = protection.stop, trade.exits.stop
        trade.anchor = trade.average_price if protection.anchor == "fill" else self._close[trade.signal_bar]
        if isinstance(stop, FixedStop):
            atr_bar = trade.signal_bar if stop.atr_bar == "signal" else trade.fill_bar
            stop_price = trade.anchor - side * self.dollars(stop.offset, trade.anchor, atr_bar)
        if not trade.additions:
            if isinstance(stop, LevelStop):
                stop_price = self._level_stop(stop, side, trade.signal_bar)
            counts_fill_price = self._trail and self._trail.counts_fill_price
            trade.best_price = trade.average_price if counts_fill_price else self._close[trade.fill_bar]
        if stop_price is not None:
            trade.risk = side * (trade.anchor - stop_price)
        target = None
        if isinstance(self._target, Level):
            target = self.read(self._target.of(side), trade.signal_bar)
        elif self._target:
            target = self._price_at_gain(self._target, trade)
        partial = self._price_at_gain(protection.partial.at, trade) if protection.partial else None
        trade.exits = ExitPrices(stop_price, target, partial)

    def move_exits(self, trade: Trade, bar: int) -> None:
        """Bring a trade's exits up to date at the close of `bar`."""
        protection, side = self._protection, trade.side
        stop, target, partial = trade.exits
        stops = [] if stop is None else [stop]
        if isinstance(protection.stop, LevelStop) and protection.stop.level.moves:
            stops.append(self._level_stop(protection.stop, side, bar))
        if protection.break_even and self._has_gained(protection.break_even, trade, bar):
            stops.append(trade.anchor)
        if self._trail:
            stops += self._trailing_stop(self._trail, trade, bar)
        if stops:
            stop = max(stops) if side > 0 else min(stops)
        if isinstance(self._target, Level) and self._target.moves:
            target = self.read(self._target.of(side), bar)
        trade.exits = ExitPrices(stop, target, partial if trade.is_whole else None)

    def _trailing_stop(self, trail: TrailingStop, trade: Trade, bar: int) -> list[float]:
        """Update the best price. Return the trailing stop's price, or nothing if it is still held back."""
        side, trigger = trade.side, self._protection.trail_after
        followed = self._close if trail.follows == "close" else self._extremes[side]
        trade.best_price = side * max(side * trade.best_price, side * followed[bar])
        trade.is_trailing = trade.is_trailing or not trigger or self._has_gained(trigger, trade, bar)
        if not (trade.is_trailing and self._trail_offset):
            return []
        return [trade.best_price - side * self.dollars(self._trail_offset, trade.best_price, bar)]

    def _has_gained(self, trigger: Distance | str, trade: Trade, bar: int) -> bool:
        if isinstance(trigger, Distance):
            return self._is_past(self._close[bar], self._price_at_gain(trigger, trade), trade.side)
        return not trade.is_whole

    def _price_at_gain(self, gain: Distance, trade: Trade) -> float:
        return trade.anchor + trade.side * self.dollars(gain, trade.anchor, trade.signal_bar, trade.risk)

    def _level_stop(self, stop: LevelStop, side: int, bar: int) -> float:
        level = self.read(stop.level.of(side), bar)
        return level - side * self.dollars(stop.buffer, level, bar) if stop.buffer else level
