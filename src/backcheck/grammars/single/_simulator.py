"""Simulates a rule set bar by bar, to get the fills that a correct answer must produce.

A rule set is a one-asset trading strategy, held as data. The simulator shares no code with Backtrader, so it
is an independent check on Backtrader's fills. A resting exit is a stop or limit order that waits in the
market. A tie is a comparison so close that floating-point rounding could decide it.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from backcheck.grammars.single._conditions import FirstBarOf, TimeOfDay
from backcheck.grammars.single._exits import Protection
from backcheck.grammars.single._indicators import Value
from backcheck.grammars.single._model import Adding, EntryOrder, RuleSet, TradingLimit
from backcheck.grammars.single._signals import TIE_TOLERANCE, Signals
from backcheck.grammars.single._trade import ExitPrices, Pricer, Trade

# A market is not used for grading if an entry costs more than this fraction of the cash. The margin is needed
# because a solution may have a stop-loss and a take-profit open at once, and Backtrader checks the cash as if
# both would fill.
_MAX_FRACTION_OF_CASH = 0.85
# Rules that spend more than this percentage of the account mean to use nearly all of it, and so get a smaller
# margin. They are never drawn with a short position's two resting exits, which is what needs the larger one.
_ALL_IN_PERCENT = 75
_MAX_FRACTION_OF_CASH_ALL_IN = 0.99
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
    had_misplaced_level: bool = False
    """A stop or target began on the wrong side of the entry. A task's text does not say what to do then."""

    @property
    def is_sound(self) -> bool:
        """Return whether every correct program must give these same fills."""
        return not (self.depends_on_a_tie or self.is_short_of_cash)


def simulate(rules: RuleSet, signals: Signals, *, cash: float, commission: float) -> Simulation:
    return _Simulator(rules, signals, cash, commission).run()


class _Simulator:
    def __init__(self, rules: RuleSet, signals: Signals, cash: float, commission: float) -> None:
        self._rules, self._commission = rules, commission
        self._protection = rules.protection or Protection()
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
        self._must_be_flat = [False] * len(signals)
        if rules.flat_at is not None:
            self._must_be_flat = signals.evaluate(TimeOfDay(rules.flat_at)).holds.tolist()
        self._day_numbers = signals.evaluate(FirstBarOf("1d")).holds.cumsum().tolist() if rules.limit else []
        self._pricer = Pricer(rules, signals, self._is_past)
        self._start = rules.start
        # Deciding before the indicators are ready is as ambiguous as a tie, so it is treated as one.
        self._depends_on_a_tie = (rules.states_first_bar and rules.first_bar < rules.warm_up) or any(
            signals.evaluate(condition).last_tie >= self._start - 1 for condition in rules.conditions
        )
        self._is_short_of_cash = self._had_opposite_signals = self._had_misplaced_level = False
        self._fills: list[SimulatedFill] = []
        self._open_trade: Trade | None = None
        self._pending_entry: Trade | None = None
        self._market_order: str | None = None
        """Why the open position is to be changed at the next open, or None if it is not."""
        self._resting_exits: ExitPrices | None = None
        """The orders that are live on the next bar."""
        self._trade_count = self._next_entry_bar = self._entry_signal_count = self._exit_signal_count = 0
        self._day = self._entries_today = self._losses_today = 0
        self._latest_value = self._value_before_today = self._peak_value = cash

    def run(self) -> Simulation:
        has_signal = list(map(any, zip(*self._entries.values(), strict=True)))
        has_limit = self._rules.limit is not None
        for bar in range(self._start - 1, len(self._close)):
            if not (self._open_trade or self._pending_entry or has_signal[bar]):
                continue
            if has_limit and self._day_numbers[bar] != self._day:
                self._day, self._value_before_today = self._day_numbers[bar], self._latest_value
                self._entries_today = self._losses_today = 0
            if self._open_trade and (self._market_order or self._resting_exits):
                self._fill_orders(self._open_trade, bar)
            if self._pending_entry:
                self._fill_entry(self._pending_entry, bar)
            if has_limit:
                self._latest_value = self._account_value(bar)
                self._peak_value = max(self._peak_value, self._latest_value)
            if self._open_trade:
                self._manage(self._open_trade, bar)
            else:
                self._check_entries(bar)
        return Simulation(
            self._fills,
            self._trade_count,
            self._entry_signal_count,
            self._exit_signal_count,
            self._depends_on_a_tie or self._pricer.read_a_missing_value,
            self._is_short_of_cash,
            self._had_opposite_signals,
            self._had_misplaced_level,
        )

    def _fill_orders(self, trade: Trade, bar: int) -> None:
        reason, resting = self._market_order, self._resting_exits
        self._market_order = self._resting_exits = None
        if resting:
            self._fill_resting_exits(trade, resting, bar)
        elif reason == "addition":
            self._fill_addition(trade, bar)
        elif reason:
            size = self._partial_size(trade) if reason == "partial exit" else trade.size
            self._close_shares(trade, bar, size, self._open[bar], reason)

    def _fill_resting_exits(self, trade: Trade, exits: ExitPrices, bar: int) -> None:
        """Fill the orders of the partial exit's shares, and then those of the remaining shares."""
        part = 0 if exits.partial is None else self._partial_size(trade)
        remainder = trade.size - part
        has_part_filled = bool(part) and self._fill_bracket(trade, bar, part, exits, "partial exit")
        has_remainder_filled = self._fill_bracket(trade, bar, remainder, exits, "target")
        # A take-profit that is nearer than the partial exit has no agreed meaning.
        self._depends_on_a_tie |= bool(part) and has_remainder_filled and not has_part_filled

    def _fill_bracket(self, trade: Trade, bar: int, size: float, exits: ExitPrices, profit: str) -> bool:
        """Fill either the stop or the `profit` order for `size` shares. Return whether one filled."""
        limit_price = exits.target if profit == "target" else exits.partial
        orders = [("stop", exits.stop, -trade.side), (profit, limit_price, trade.side)]
        for reason, level, direction in orders if self._protection.first == "stop" else orders[::-1]:
            if level is not None and (price := self._fill_price_at(level, bar, direction)) is not None:
                self._close_shares(trade, bar, size, price, reason)
                return True
        return False

    def _partial_size(self, trade: Trade) -> float:
        partial = self._protection.partial
        size = trade.entry_size * partial.percent // 100 if partial else 0
        self._is_short_of_cash |= not size
        return size

    def _close_shares(self, trade: Trade, bar: int, size: float, price: float, reason: str) -> None:
        self._record_fill(bar, -trade.side * size, price, reason)
        trade.size -= size
        trade.gross_profit += trade.side * size * (price - trade.average_price)
        if trade.size:
            return
        self._open_trade, self._next_entry_bar = None, bar + self._rules.cooldown
        if self._rules.limit and self._rules.limit.kind == "losses":
            cost = trade.entry_size * trade.average_price
            self._losses_today += self._is_past(cost + trade.gross_profit, cost, -1)

    def _fill_entry(self, trade: Trade, bar: int) -> None:
        price: float | None = self._open[bar]
        if self._rules.order and trade.order_price is not None:
            direction = trade.side if self._rules.order.kind == "stop" else -trade.side
            price = self._fill_price_at(trade.order_price, bar, direction)
        if price is None:
            return
        self._pending_entry = None
        if self._open_shares(trade, bar, price, trade.order_price or self._close[trade.signal_bar], "entry"):
            trade.fill_bar = bar
            self._pricer.set_exits(trade)
            self._had_misplaced_level |= self._pricer.has_misplaced_level(trade)
            self._open_trade, self._trade_count = trade, self._trade_count + 1

    def _fill_addition(self, trade: Trade, bar: int) -> None:
        trade.additions += 1
        if self._open_shares(trade, bar, self._open[bar], self._close[bar - 1], "addition"):
            self._pricer.set_exits(trade)

    def _open_shares(self, trade: Trade, bar: int, price: float, order_price: float, reason: str) -> bool:
        """Fill an order for the trade's entry size. Return False if the broker would reject it."""
        sizing, size = self._rules.sizing, trade.entry_size
        is_all_in = sizing.kind == "share" and sizing.base != "dollars" and sizing.amount > _ALL_IN_PERCENT
        fraction_of_cash = _MAX_FRACTION_OF_CASH_ALL_IN if is_all_in else _MAX_FRACTION_OF_CASH
        self._is_short_of_cash |= size * price > fraction_of_cash * self._cash
        # The broker checks the cash when it accepts an order, and again when it fills it.
        highest_cost = size * max(price, order_price) * (1 + self._commission)
        if not size or (trade.side > 0 and highest_cost > self._cash):
            self._is_short_of_cash = True
            return False
        self._record_fill(bar, trade.side * size, price, reason)
        trade.size += size
        trade.average_price += (price - trade.average_price) * (size / trade.size)
        trade.latest_fill_price = price
        return True

    def _record_fill(self, bar: int, size: float, price: float, reason: str) -> None:
        self._cash -= size * price + abs(size) * price * self._commission
        self._fills.append(SimulatedFill(bar, size, price, reason))

    def _fill_price_at(self, level: float, bar: int, direction: int) -> float | None:
        """Return the fill price of an order at `level`, or None if this bar does not reach it.

        `direction` is 1 if the market must rise to the level, and -1 if it must fall.
        """
        if self._is_past(self._open[bar], level, direction):
            return self._open[bar]
        extreme = self._high[bar] if direction > 0 else self._low[bar]
        return level if self._is_past(extreme, level, direction) else None

    def _is_past(self, price: float, level: float, direction: int) -> bool:
        if abs(price - level) <= TIE_TOLERANCE * price:
            self._depends_on_a_tie = True
        return direction * (price - level) >= 0

    def _check_entries(self, bar: int) -> None:
        if self._must_be_flat[bar]:
            self._pending_entry = None
            return
        if self._pending_entry and (order := self._rules.order):
            if bar - self._pending_entry.signal_bar < order.bars:
                return
            self._pending_entry = None
            if not order.retries_at_once:
                return
        sides = [side for side, signals in self._entries.items() if signals[bar]]
        limit = self._rules.limit
        if sides and bar >= self._next_entry_bar and not (limit and self._has_reached(limit)):
            self._had_opposite_signals |= len(sides) > 1
            self._place_entry(sides[0], bar)

    def _has_reached(self, limit: TradingLimit) -> bool:
        if limit.kind in ("entries", "losses"):
            return (self._entries_today if limit.kind == "entries" else self._losses_today) >= limit.amount
        earlier_value = self._peak_value if limit.kind == "drawdown" else self._value_before_today
        return self._is_past(self._latest_value, earlier_value * (1 - limit.amount / 100), -1)

    def _place_entry(self, side: int, bar: int) -> None:
        order = self._rules.order
        self._entry_signal_count += 1
        self._entries_today += 1
        price = self._order_price(order, side, bar) if order else None
        self._pending_entry = Trade(side, self._size(side, bar), bar, price)

    def _order_price(self, order: EntryOrder, side: int, bar: int) -> float:
        if order.level:
            price = self._pricer.read(order.level.of(side), bar)
        elif order.kind == "limit":
            price = self._close[bar]
        else:
            price = self._high[bar] if side > 0 else self._low[bar]
        direction = side if order.kind == "stop" else -side
        return price * (1 + direction * order.percent / 100)

    def _account_value(self, bar: int) -> float:
        trade = self._open_trade
        return self._cash + trade.side * trade.size * self._close[bar] if trade else self._cash

    def _size(self, side: int, bar: int) -> float:
        sizing, stop, close = self._rules.sizing, self._rules.stop, self._close[bar]
        if sizing.kind == "fixed":
            return sizing.amount
        value = self._account_value(bar)
        bases = {"cash": self._cash, "value": value, "start": self._starting_cash}
        budget = sizing.amount if sizing.base == "dollars" else bases[sizing.base] * sizing.amount / 100
        per_share = close
        if sizing.atr:
            per_share = self._pricer.read(Value(sizing.atr), bar)
        elif sizing.kind == "risk" and stop:
            per_share = self._pricer.stop_distance(stop, side, bar)
        shares = budget / per_share if per_share > 0 else 0
        if sizing.cap:
            shares = min(shares, value * sizing.cap / 100 / close)
        shares += 0.5 if sizing.rounding == "nearest" else 0
        if not 1 <= shares < _MAX_SHARES:
            self._is_short_of_cash = True
            return 0
        self._depends_on_a_tie |= abs(shares - round(shares)) < _ROUNDING_TOLERANCE
        return math.floor(shares)

    def _manage(self, trade: Trade, bar: int) -> None:
        """Decide, at a close with a position open, which orders are live on the next bar."""
        rules, protection = self._rules, self._protection
        if self._pricer.exits_move:
            self._pricer.move_exits(trade, bar)
        reason = self._exit_reason(trade, bar)
        if not reason and rules.protection and bar - trade.fill_bar >= protection.delay:
            if protection.rests:
                self._resting_exits = trade.exits
                return
            reason = self._level_reached_at_close(trade, bar)
        if reason:
            self._market_order = reason
            self._exit_signal_count += 1
        elif rules.adding and self._is_addition_due(rules.adding, trade, bar):
            self._market_order = "addition"
        if reason == "reversal":
            self._had_opposite_signals |= self._entries[trade.side][bar]
            self._place_entry(-trade.side, bar)

    def _exit_reason(self, trade: Trade, bar: int) -> str | None:
        """Return why the position is to be closed at the next open, apart from its stop and targets."""
        rules, side = self._rules, trade.side
        if self._must_be_flat[bar]:
            return "end of the session"
        if rules.reverses and self._entries[-side][bar]:
            return "reversal"
        if side in self._exits and self._exits[side][bar]:
            return "exit signal"
        if time_exit := rules.time_exit:
            origin = trade.fill_bar if time_exit.counted_from == "fill" else trade.signal_bar
            if bar - origin >= time_exit.bars:
                return "time exit"
        return None

    def _level_reached_at_close(self, trade: Trade, bar: int) -> str | None:
        stop, target, partial = trade.exits
        reason, close = None, self._close[bar]
        # A whole exit comes later in this list, and so overrides the partial one.
        for name, level, direction in (
            ("partial exit", partial, 1),
            ("stop", stop, -1),
            ("target", target, 1),
        ):
            if level is not None and self._is_past(close, level, direction * trade.side):
                reason = name
        return reason

    def _is_addition_due(self, adding: Adding, trade: Trade, bar: int) -> bool:
        if trade.additions >= adding.times:
            return False
        if adding.step is None:
            return bool(self._entries[trade.side][bar])
        direction = trade.side if adding.when == "gain" else -trade.side
        step = self._pricer.dollars(adding.step, trade.latest_fill_price, trade.signal_bar)
        return self._is_past(self._close[bar], trade.latest_fill_price + direction * step, direction)
