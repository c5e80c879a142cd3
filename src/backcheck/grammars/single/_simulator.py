"""Simulates a rule set bar by bar, to get the fills that a correct answer must produce.

A rule set is a one-asset trading strategy, held as data. The simulator shares no code with Backtrader, so it
is an independent check on Backtrader's fills. A resting exit is a stop or limit order that waits in the
market. A tie is a comparison so close that floating-point rounding could decide it.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from backcheck.grammars.single._conditions import Value
from backcheck.grammars.single._exits import FixedStop, Protection, TrailingStop
from backcheck.grammars.single._model import RuleSet
from backcheck.grammars.single._signals import TIE_TOLERANCE, Signals

# A market is not used for grading if an entry costs more than this fraction of the cash. The margin is needed
# because a solution may have a stop-loss and a take-profit open at once, and Backtrader checks the cash as if
# both would fill.
_MAX_FRACTION_OF_CASH = 0.85
# A larger order can only come from dividing by a risk per share that is nearly 0.
_MAX_SHARES = 1e12
# A size this near a whole number could be rounded either way.
_ROUNDING_TOLERANCE = 1e-6


class SimulatedFill(NamedTuple):
    bar: int
    """The bar's index, counted from 0."""
    size: float
    price: float
    reason: str


@dataclass(frozen=True)
class Simulation:
    """The fills of a rule set on one market, with flags for what makes that market unfit for grading."""

    fills: list[SimulatedFill]
    trades: int
    """The number of positions that were opened."""
    entry_signals: int = 0
    exit_signals: int = 0
    """The signal counts include decisions whose orders never filled."""
    depends_on_a_tie: bool = False
    """A decision depended on two values so close that rounding could change it."""
    is_short_of_cash: bool = False
    """An order had a size of 0, or was so large that Backtrader might reject it for lack of cash."""
    had_opposite_signals: bool = False
    """A long and a short entry signal came on the same bar. A task's text does not say which one wins."""

    @property
    def is_sound(self) -> bool:
        """Return whether every correct program must give these same fills."""
        return not (self.depends_on_a_tie or self.is_short_of_cash)


def simulate(rules: RuleSet, signals: Signals, *, cash: float, commission: float) -> Simulation:
    return _Simulator(rules, signals, cash, commission).run()


@dataclass
class _Trade:
    """An entry order, and then the position that it opened."""

    side: int
    """1 for long and -1 for short."""
    size: float
    signal_bar: int
    order_price: float | None
    """The price of a limit or stop entry, or None for a market order."""
    fill_bar: int = -1
    """The index of the bar on which the entry filled, or -1 until it fills."""
    fill_price: float = 0
    best_price: float = 0
    """The price that a trailing stop follows."""


class _Simulator:
    def __init__(self, rules: RuleSet, signals: Signals, cash: float, commission: float) -> None:
        self._rules, self._commission = rules, commission
        self._cash = self._starting_cash = cash
        self._open, self._high, self._low, self._close = (
            signals.prices[name] for name in ("open", "high", "low", "close")
        )
        sides = rules.sides.items()
        # For each direction (1 is long, -1 is short), a flag for each bar on which the signal is true.
        self._entries = {direction: signals.evaluate(side.entry).holds.tolist() for direction, side in sides}
        self._exits = {
            direction: signals.evaluate(side.exit).holds.tolist() for direction, side in sides if side.exit
        }
        self._atr = signals.values(Value(rules.stop_atr)).tolist() if rules.stop_atr else []
        # Deciding before the indicators are ready is as ambiguous as a tie, so it is treated as one.
        self._depends_on_a_tie = rules.first_bar < rules.warm_up or any(
            signals.evaluate(condition).last_tie >= rules.first_bar - 1 for condition in rules.conditions
        )
        self._is_short_of_cash = self._had_opposite_signals = False
        self._fills: list[SimulatedFill] = []
        self._open_trade: _Trade | None = None
        self._pending_entry: _Trade | None = None
        self._exit_reason: str | None = None
        """Why the position is to be closed at the next open, or None if it is not."""
        self._resting_exits: list[tuple[str, float]] = []
        """The ("stop" or "target", price) orders that are live on the next bar."""
        self._trade_count = self._next_entry_bar = self._entry_signal_count = self._exit_signal_count = 0

    def run(self) -> Simulation:
        has_signal = list(map(any, zip(*self._entries.values(), strict=True)))
        for bar in range(self._rules.first_bar - 1, len(self._close)):
            if not (self._open_trade or self._pending_entry or has_signal[bar]):
                continue
            if self._exit_reason or self._resting_exits:
                self._fill_exit(bar)
            if self._pending_entry:
                self._fill_entry(self._pending_entry, bar)
            if self._open_trade:
                self._check_exits(self._open_trade, bar)
                self._exit_signal_count += self._exit_reason is not None
            else:
                self._check_entries(bar)
        return Simulation(
            self._fills,
            self._trade_count,
            self._entry_signal_count,
            self._exit_signal_count,
            self._depends_on_a_tie,
            self._is_short_of_cash,
            self._had_opposite_signals,
        )

    def _fill_exit(self, bar: int) -> None:
        if (trade := self._open_trade) is None:
            return
        reason = self._exit_reason
        price = self._open[bar] if reason else None
        for name, level in self._resting_exits:
            if price is None:
                reason = name
                price = self._fill_price_at(level, bar, trade.side if name == "target" else -trade.side)
        self._exit_reason, self._resting_exits = None, []
        if reason and price is not None:
            self._record_fill(bar, -trade.side * trade.size, price, reason)
            self._open_trade, self._next_entry_bar = None, bar + self._rules.cooldown

    def _fill_entry(self, trade: _Trade, bar: int) -> None:
        price: float | None = self._open[bar]
        if self._rules.order and trade.order_price is not None:
            direction = trade.side if self._rules.order.kind == "stop" else -trade.side
            price = self._fill_price_at(trade.order_price, bar, direction)
        if price is None:
            return
        self._is_short_of_cash |= trade.size * price > _MAX_FRACTION_OF_CASH * self._cash
        # The broker checks the cash when it accepts an order, and again when it fills it.
        highest_price = max(price, trade.order_price or self._close[trade.signal_bar])
        if not trade.size or (
            trade.side > 0 and trade.size * highest_price * (1 + self._commission) > self._cash
        ):
            self._pending_entry, self._is_short_of_cash = None, True
            return
        self._record_fill(bar, trade.side * trade.size, price, "entry")
        trade.fill_bar, trade.fill_price = bar, price
        stop = self._rules.stop
        trade.best_price = (
            price if isinstance(stop, TrailingStop) and stop.counts_fill_price else self._close[bar]
        )
        self._open_trade, self._pending_entry, self._trade_count = trade, None, self._trade_count + 1

    def _record_fill(self, bar: int, size: float, price: float, reason: str) -> None:
        self._cash -= size * price + abs(size) * price * self._commission
        self._fills.append(SimulatedFill(bar, size, price, reason))

    def _fill_price_at(self, level: float, bar: int, direction: int) -> float | None:
        """Return the fill price of an order at `level`, or None if this bar does not reach it.

        `direction` is 1 if the market must rise to the level, and -1 if it must fall.
        """
        if self._is_past(self._open[bar], level, direction):
            return self._open[bar]
        return (
            level
            if self._is_past((self._high if direction > 0 else self._low)[bar], level, direction)
            else None
        )

    def _is_past(self, price: float, level: float, direction: int) -> bool:
        if abs(price - level) <= TIE_TOLERANCE * price:
            self._depends_on_a_tie = True
        return direction * (price - level) >= 0

    def _check_entries(self, bar: int) -> None:
        if self._pending_entry and (order := self._rules.order):
            if bar - self._pending_entry.signal_bar < order.bars:
                return
            self._pending_entry = None
            if not order.retries_at_once:
                return
        if bar >= self._next_entry_bar and (
            sides := [side for side, signals in self._entries.items() if signals[bar]]
        ):
            self._had_opposite_signals |= len(sides) > 1
            self._place_entry(sides[0], bar)

    def _place_entry(self, side: int, bar: int) -> None:
        price = None
        if order := self._rules.order:
            if order.kind == "limit":
                price = self._close[bar] * (1 - side * order.percent / 100)
            else:
                price = (self._high if side > 0 else self._low)[bar] * (1 + side * order.percent / 100)
        self._entry_signal_count += 1
        self._pending_entry = _Trade(side, self._size(bar), bar, price)

    def _size(self, bar: int) -> float:
        sizing, stop, close = self._rules.sizing, self._rules.stop, self._close[bar]
        if sizing.kind == "fixed":
            return sizing.amount
        position_value = self._open_trade.side * self._open_trade.size * close if self._open_trade else 0
        base = {"cash": self._cash, "value": self._cash + position_value, "start": self._starting_cash}[
            sizing.base
        ]
        per_share = close
        if sizing.kind == "risk" and stop:
            per_share = stop.distance * (self._atr[bar] if self._atr else close / 100)
        shares = base * sizing.amount / 100 / per_share + (0.5 if sizing.rounding == "nearest" else 0)
        if not 1 <= shares < _MAX_SHARES:
            self._is_short_of_cash = True
            return 0
        self._depends_on_a_tie |= abs(shares - round(shares)) < _ROUNDING_TOLERANCE
        return math.floor(shares)

    def _check_exits(self, trade: _Trade, bar: int) -> None:
        rules, side = self._rules, trade.side
        levels = self._levels(rules.protection, trade, bar) if rules.protection else []
        rests = rules.protection and rules.protection.rests
        if rules.reverses and self._entries[-side][bar]:
            self._had_opposite_signals |= self._entries[side][bar]
            self._exit_reason = "reversal"
            self._place_entry(-side, bar)
        elif side in self._exits and self._exits[side][bar]:
            self._exit_reason = "exit signal"
        elif rules.time_exit and bar - rules.time_exit.bars >= (
            trade.fill_bar if rules.time_exit.counted_from == "fill" else trade.signal_bar
        ):
            self._exit_reason = "time exit"
        elif rests:
            self._resting_exits = levels
        else:
            for name, level in levels:
                if self._is_past(self._close[bar], level, side if name == "target" else -side):
                    self._exit_reason = name

    def _levels(self, protection: Protection, trade: _Trade, bar: int) -> list[tuple[str, float]]:
        """Return the stop and the target at this close. The one that wins when both are hit comes first."""
        stop, side = protection.stop, trade.side
        anchor = trade.fill_price if protection.anchor == "fill" else self._close[trade.signal_bar]
        levels = []
        if isinstance(stop, TrailingStop):
            extremes = self._high if side > 0 else self._low
            followed = self._close if stop.follows == "close" else extremes
            trade.best_price = side * max(side * trade.best_price, side * followed[bar])
            levels.append(("stop", trade.best_price * (1 - side * stop.distance / 100)))
        elif isinstance(stop, FixedStop):
            distance_unit = anchor / 100
            if stop.atr:
                distance_unit = self._atr[trade.signal_bar if stop.atr_bar == "signal" else trade.fill_bar]
            levels.append(("stop", anchor - side * stop.distance * distance_unit))
        if protection.target is not None:
            levels.append(("target", anchor * (1 + side * protection.target / 100)))
        if bar - trade.fill_bar < protection.delay:
            return []
        return levels if protection.first == "stop" else levels[::-1]
