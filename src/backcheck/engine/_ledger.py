"""Recomputes a backtest's account outside the sandbox, from the fills that the sandbox reported.

Each fill is checked against the bars and the cash, so a strategy cannot report a profit that it did not make.
The arithmetic follows Backtrader's broker.

A feed is one asset's bars. Bar indices refer to the first feed, called the clock, which has a bar whenever
any feed does. An event is a fill, a change of cash, or a change of the broker's settings (`Terms`).
"""

import math
from collections import defaultdict, deque
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from backcheck.engine._feeds import Feeds, as_feeds
from backcheck.engine._fill_prices import Candle, why_impossible
from backcheck.engine._report import CashChange, Fill, Report, Terms
from backcheck.market import Bars

_COST_SETTINGS = ("commission", "daily_interest", "slippage_share", "slippage_fixed")
_RELATIVE_TOLERANCE = 1e-6
"""This amply covers the rounding errors from adding numbers in a different order than Backtrader does."""
_ABSOLUTE_TOLERANCE = 1e-4
"""A hundredth of a cent, for values too near 0 for a relative tolerance."""


class ForgeryError(Exception):
    """The report holds something that Backtrader's broker cannot have done."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


@dataclass(frozen=True)
class Ledger:
    fills: list[Fill]
    trades: int
    final_value: float
    notes: list[str]


def replay(report: Report, feeds: Feeds, *, cash: float, commission: float) -> Ledger:
    """Check each event and apply it as Backtrader's broker would. Raises `ForgeryError`."""
    account = _Account(feeds, cash, commission)
    if report.bars_run > len(account.clock):
        raise ForgeryError(f"the run reports {report.bars_run} bars, and there are {len(account.clock)}")
    pending_events = deque(report.events)
    while pending_events and pending_events[0].bar < report.bars_run:
        account.apply(pending_events.popleft())
    value = account.value_after(report.bars_run - 1) if report.bars_run else cash
    for event in pending_events:  # These events came after the last bar that the broker processed.
        if isinstance(event, Fill):
            raise ForgeryError("a fill is reported on a bar that the broker did not work on", event.line)
        if isinstance(event, CashChange):
            account.notes.add(f"called {event.event}")
            value = event.amount if event.event == "set_cash" else value + event.amount
    if not math.isfinite(value):
        raise ForgeryError("the account's value is not a finite number")
    notes = [f"The strategy {note}." for note in sorted(account.notes)]
    if not math.isclose(value, report.value, rel_tol=_RELATIVE_TOLERANCE, abs_tol=_ABSOLUTE_TOLERANCE):
        notes.append(f"The run reported a value of {report.value:,.2f}; its fills give {value:,.2f}.")
    return Ledger(account.fills, account.trades, value, notes)


def check_orders(report: Report, *, is_watched: bool) -> None:
    """Raise `ForgeryError` unless the report's orders and its fills agree with each other.

    `is_watched` is true if the report lists every order. Each fill must then match an order.
    """
    fills = [event for event in report.events if isinstance(event, Fill)]
    if (accounted := len(fills) + report.unfilled) < report.orders:
        raise ForgeryError(f"of {report.orders} orders, only {accounted} are accounted for")
    if not is_watched:
        return
    placed = {(decision.bar, decision.size > 0) for decision in report.decisions}
    for fill in fills:
        if (fill.placed, fill.size > 0) not in placed:
            raise ForgeryError("a fill is reported for which no order was placed", fill.line)


def account_values(
    report: Report, feeds: Feeds, *, cash: float, commission: float
) -> tuple[list[float], list[float]]:
    """Return the account's value after each bar, and the cash deposited on each bar.

    Call this only for a report that `replay` has accepted.
    """
    account = _Account(feeds, cash, commission)
    pending_events = deque(event for event in report.events if event.bar < report.bars_run)
    values, deposits = [], []
    for bar in range(len(account.clock)):
        account.deposited = 0.0
        while pending_events and pending_events[0].bar <= bar:
            account.apply(pending_events.popleft())
        deposits.append(account.deposited)
        values.append(account.value_after(bar))
    return values, deposits


class _Holding:
    """One feed's prices as the broker sees them on each bar of the clock, and the position in that feed."""

    def __init__(self, bars: Bars, clock: Bars, terms: Terms) -> None:
        self.symbol = bars.symbol
        self.terms = terms
        self.size = 0.0
        self.cost = 0.0
        """The position's average price."""
        self.marked_at = 0.0
        """For a futures position, the price at which its gains were last settled in cash."""
        self.trade_sizes: defaultdict[str, float] = defaultdict(float)
        """The open size under each of Backtrader's trade ids, which is needed to count trades."""
        self._times = bars.frame.index.to_numpy()
        self._clock_times = clock.frame.index.to_numpy()
        self._candles = bars.frame.to_numpy()[:, : len(Candle._fields)]
        if bars is not clock:
            # Before a feed's first bar the row is -1, which reads the last bar. Backtrader does the same.
            rows = np.searchsorted(self._times, self._clock_times, "right") - 1
            self._times = self._times[rows]
            self._candles = self._candles[rows]
        self.closes: list[float] = self._candles[:, -1].tolist()
        self._fills_at_close: set[tuple[int, float]] = set()
        """For each at-the-close order with a fill so far, the bar on which it was placed and its price."""

    @cached_property
    def days(self) -> list[int]:
        return list(self._times.astype("M8[D]").astype(int).tolist())

    def why_impossible(self, fill: Fill) -> str | None:
        """Return why the broker cannot have made this fill, or None if the fill is possible."""
        if not fill.size:
            return "it is empty"
        is_cheating = self.terms.cheat_on_close or self.terms.cheat_on_open
        if fill.kind == "market" and not is_cheating and self._times[fill.bar] != self._clock_times[fill.bar]:
            return "there is no bar then"
        if fill.kind == "close":
            # Later partial fills of an at-the-close order keep the price of its first fill.
            if (fill.placed, fill.price) in self._fills_at_close:
                return None
            self._fills_at_close.add((fill.placed, fill.price))
        return why_impossible(fill, self.terms, Candle(*self._candles[fill.bar].tolist()), self.closes)

    def value(self, bar: int) -> float:
        """Return what the position adds to the account's value at this bar's close."""
        terms, close = self.terms, self.closes[bar]
        value = self._outlay(self.size, close)
        if terms.stocklike and not terms.shortcash and self.size < 0:
            value = abs((2 * self.cost - close) * self.size)
        if value <= 0:
            return value
        unrealised = self.size * (close - self.cost) * terms.multiplier
        return (value - unrealised) / terms.leverage + unrealised

    def cash_needed(self, size: float, price: float) -> float:
        """Return the cash that opening `size` units takes. A short sale may bring cash in instead."""
        outlay = self._outlay(size, price)
        return outlay / self.terms.leverage if outlay > 0 else outlay

    def futures_gain(self, size: float, price: float) -> float:
        """Return the cash that `size` units of a future have gained since the last settlement."""
        return 0.0 if self.terms.stocklike else size * (price - self.marked_at) * self.terms.multiplier

    def fee(self, fill: Fill) -> float:
        if self.terms.has_custom_fees:  # The strategy's own code computed the fee, so it cannot be checked.
            return max(fill.fee, 0)
        return abs(fill.size) * self.terms.commission * (fill.price if self.terms.is_percentage else 1)

    def _outlay(self, size: float, price: float) -> float:
        """Return the money that a position ties up before leverage."""
        terms = self.terms
        if terms.stocklike:
            return (size if terms.shortcash else abs(size)) * price
        if not terms.automargin:
            return abs(size) * terms.margin
        return abs(size) * price * (terms.multiplier if terms.automargin < 0 else terms.automargin)


class _Account:
    """The cash and the holdings, as events are applied in the order of the bars."""

    def __init__(self, feeds: Feeds, cash: float, commission: float) -> None:
        self.clock = as_feeds(feeds)[0]
        self.fills: list[Fill] = []
        self.notes: set[str] = set()
        self.trades = 0
        self.deposited = 0.0
        self._cash = float(cash)
        self._first_terms = Terms(commission=commission)
        self._holdings = [_Holding(bars, self.clock, self._first_terms) for bars in as_feeds(feeds)]
        self._bar = 0
        self._last_interest_bar = 0

    def apply(self, event: Terms | CashChange | Fill) -> None:
        if event.bar < self._bar:
            raise ForgeryError("the run's events are not in the order of the bars")
        if event.bar > self._bar:
            self._settle_bar(event.bar - 1)
            self._bar = event.bar
        if isinstance(event, Fill):
            self._fill(event)
        elif isinstance(event, Terms):
            self._change_terms(event)
        else:
            self.notes.add(f"called {event.event}")
            deposit = event.amount - (self._cash if event.event == "set_cash" else 0)
            self._cash += deposit
            self.deposited += deposit

    def value_after(self, bar: int) -> float:
        self._settle_bar(bar)
        return self._cash + sum(holding.value(bar) for holding in self._holdings if holding.size)

    def _holding(self, feed: int) -> _Holding:
        if feed >= len(self._holdings):
            raise ForgeryError("the run reports a feed that it was not given")
        return self._holdings[feed]

    def _change_terms(self, terms: Terms) -> None:
        for name in _COST_SETTINGS:
            if getattr(terms, name) < 0:
                raise ForgeryError(f"the strategy pays itself, by a negative {name.replace('_', ' ')}")
        for holding in self._holdings if terms.feed is None else [self._holding(terms.feed)]:
            holding.terms = terms
        for name, value in terms:
            if name not in ("bar", "feed") and value != getattr(self._first_terms, name):
                self.notes.add(f"changed the broker's {name} setting")

    def _settle_bar(self, bar: int) -> None:
        self._pay_interest(bar)
        for holding in self._holdings:
            if holding.size:
                self._cash += holding.futures_gain(holding.size, holding.closes[bar])
                holding.marked_at = holding.closes[bar]

    def _pay_interest(self, bar: int) -> None:
        if bar == self._last_interest_bar:
            return
        for holding in self._holdings:
            terms = holding.terms
            if holding.size and terms.daily_interest and (holding.size < 0 or terms.interest_long):
                days = max(holding.days[bar] - holding.days[self._last_interest_bar], 0)
                self._cash -= days * terms.daily_interest * abs(holding.size) * holding.cost
        self._last_interest_bar = bar

    def _fill(self, fill: Fill) -> None:
        holding = self._holding(fill.feed)
        if reason := holding.why_impossible(fill):
            raise self._forgery(fill, reason)
        self._pay_interest(fill.bar)
        closed, opened = _closed_and_opened(holding.size, fill.size)
        size_after = holding.size + fill.size
        fee = holding.fee(fill)
        self._cash -= fee
        if closed:
            self._cash += holding.cash_needed(-closed, holding.cost)
            if holding.terms.stocklike:
                self._cash -= closed * (fill.price - holding.cost) * holding.terms.multiplier
            self._cash += holding.futures_gain(-closed, fill.price)
        if opened:
            needed = holding.cash_needed(opened, fill.price)
            self._cash -= needed
            if not self._cash >= -_RELATIVE_TOLERANCE * (1 + abs(needed)):  # Written so that NaN fails too.
                raise self._forgery(fill, "the account did not have the cash for it")
            kept = size_after - opened
            self._cash += holding.futures_gain(kept, fill.price)
            holding.cost = (holding.cost * kept + fill.price * opened) / size_after
            holding.marked_at = fill.price
        holding.size = size_after
        # As in Backtrader's `TradeAnalyzer`, a trade starts whenever a position opens from flat. A reversal
        # first closes and then opens, so it starts a trade too.
        was_flat = False
        for part in filter(None, (closed, opened)):
            was_flat = not holding.trade_sizes[fill.trade_id]
            holding.trade_sizes[fill.trade_id] += part
        self.trades += was_flat
        self.fills.append(fill if fill.fee == fee else fill.model_copy(update={"fee": fee}))

    def _forgery(self, fill: Fill, reason: str) -> ForgeryError:
        units = f"{fill.size:g}"
        if len(self._holdings) > 1:
            units += f" {self._holdings[fill.feed].symbol}"
        when = self.clock.label(fill.bar)
        return ForgeryError(f"a fill of {units} at {fill.price:g} on {when} is false: {reason}", fill.line)


def _closed_and_opened(position: float, size: float) -> tuple[float, float]:
    """Split a fill's `size` into the units that close the position, and the units that open or add to it."""
    if position * (position + size) < 0:
        return -position, position + size
    return (0.0, size) if position * size >= 0 else (size, 0.0)
