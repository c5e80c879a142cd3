"""The account, recomputed outside the sandbox from fills that the bars bear out."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import TYPE_CHECKING

from backcheck.engine._prices import Candle, why_impossible
from backcheck.engine._report import CashChange, Fill, Report, Terms

if TYPE_CHECKING:  # The sandbox loads this package, and must not load the market's generator.
    from backcheck.market import Bars


_COSTS = ("commission", "daily_interest", "slippage_share", "slippage_fixed")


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


def replay(report: Report, bars: "Bars", *, cash: float, commission: float) -> Ledger:
    """Check each event and apply it as Backtrader's broker would. Raises `ForgeryError`."""
    if report.bars_run > len(bars):
        raise ForgeryError(f"the run reports {report.bars_run} bars, and there are {len(bars)}")
    account = _Account(bars, cash, Terms(commission=commission))
    for event in report.events:
        if event.bar >= report.bars_run:
            break
        account.apply(event)
    value = account.value_after(report.bars_run - 1) if report.bars_run else cash
    for event in report.events[account.applied :]:
        if isinstance(event, Fill):
            raise ForgeryError("a fill is reported on a bar that the broker did not work on", event.line)
        if isinstance(event, CashChange):
            account.notes.add(f"called {event.event}")
            value = event.amount if event.event == "set_cash" else value + event.amount
    if not math.isfinite(value):
        raise ForgeryError("the account's value is not a finite number")
    notes = [f"The strategy {note}." for note in sorted(account.notes)]
    if not math.isclose(value, report.value, rel_tol=1e-6, abs_tol=1e-4):
        notes.append(f"The run reported a value of {report.value:,.2f}; its fills give {value:,.2f}.")
    return Ledger(account.fills, account.trades, value, notes)


def check_orders(report: Report, *, is_watched: bool) -> None:
    """The records of orders and of fills must bear each other out. Raises `ForgeryError`."""
    fills = [each for each in report.events if isinstance(each, Fill)]
    if len(fills) + report.unfilled < report.orders:
        raise ForgeryError(
            f"of {report.orders} orders, only {len(fills) + report.unfilled} are accounted for"
        )
    decided = {(each.bar, each.size > 0) for each in report.decisions}
    for fill in fills if is_watched else ():
        if (fill.placed, fill.size > 0) not in decided:
            raise ForgeryError("a fill is reported for which no order was placed", fill.line)


def account_values(
    report: Report, bars: "Bars", *, cash: float, commission: float
) -> tuple[list[float], list[float]]:
    """For a report that `replay` accepts: the value after each bar, and the cash paid in on each."""
    account = _Account(bars, cash, Terms(commission=commission))
    waiting = deque(event for event in report.events if event.bar < report.bars_run)
    values, deposits = [], [0.0] * len(bars)
    for bar in range(len(bars)):
        while waiting and waiting[0].bar <= bar:
            event, before = waiting.popleft(), account.deposited
            account.apply(event)
            deposits[bar] += account.deposited - before
        values.append(account.value_after(bar))
    return values, deposits


class _Account:
    def __init__(self, bars: "Bars", cash: float, terms: Terms) -> None:
        self.fills: list[Fill] = []
        self.notes: set[str] = set()
        self.trades = self.applied = 0
        self.deposited = 0.0
        self._times = bars.frame.index
        self._days = self._times.to_numpy().astype("M8[D]").astype(int)
        self._candles = bars.frame.to_numpy()[:, : len(Candle._fields)]
        self._closes: list[float] = self._candles[:, -1].tolist()
        self._cash, self._terms, self._given_terms = cash, terms, terms
        self._size = self._cost = self._marked_at = 0.0
        self._bar = self._interest_paid_to = 0
        self._at_close: set[tuple[int, float]] = set()
        self._trade_sizes: defaultdict[str, float] = defaultdict(float)

    def apply(self, event: Terms | CashChange | Fill) -> None:
        if event.bar < self._bar:
            raise ForgeryError("the run's events are not in the order of the bars")
        if event.bar > self._bar:
            self._finish(event.bar - 1)
            self._bar = event.bar
        self.applied += 1
        if isinstance(event, Terms):
            if costs := [name for name in _COSTS if getattr(event, name) < 0]:
                raise ForgeryError(f"the strategy pays itself, by a negative {costs[0].replace('_', ' ')}")
            self._terms = event
            changed = [name for name, value in event if value != getattr(self._given_terms, name)]
            self.notes |= {f"changed the broker's {name} setting" for name in changed if name != "bar"}
        elif isinstance(event, CashChange):
            self.notes.add(f"called {event.event}")
            deposit = event.amount - (self._cash if event.event == "set_cash" else 0)
            self._cash, self.deposited = self._cash + deposit, self.deposited + deposit
        else:
            self._fill(event)

    def value_after(self, bar: int) -> float:
        self._finish(bar)
        terms, close = self._terms, self._closes[bar]
        held = self._outlay(self._size, close)
        if terms.stocklike and not terms.shortcash and self._size < 0:
            held = abs((2 * self._cost - close) * self._size)
        if held > 0:
            unrealised = self._size * (close - self._cost) * terms.multiplier
            held = (held - unrealised) / terms.leverage + unrealised
        return self._cash + held

    def _finish(self, bar: int) -> None:
        self._pay_interest(bar)
        self._mark(self._size, self._closes[bar])
        self._marked_at = self._closes[bar]

    def _pay_interest(self, bar: int) -> None:
        days = int(self._days[bar] - self._days[self._interest_paid_to])
        self._interest_paid_to = bar
        if days > 0 and (self._size < 0 or self._terms.interest_long):
            self._cash -= days * self._terms.daily_interest * abs(self._size) * self._cost

    def _mark(self, size: float, price: float) -> None:
        """Futures settle their gains in cash as the price moves."""
        if not self._terms.stocklike:
            self._cash += size * (price - self._marked_at) * self._terms.multiplier

    def _outlay(self, size: float, price: float) -> float:
        """What a position ties up before leverage: negative where a short sale brings cash in."""
        terms = self._terms
        if terms.stocklike:
            return (size if terms.shortcash else abs(size)) * price
        if not terms.automargin:
            return abs(size) * terms.margin
        return abs(size) * price * (terms.multiplier if terms.automargin < 0 else terms.automargin)

    def _levered(self, outlay: float) -> float:
        return outlay / self._terms.leverage if outlay > 0 else outlay

    def _fee(self, fill: Fill) -> float:
        terms = self._terms
        if terms.has_custom_fees:
            return max(fill.fee, 0)
        return abs(fill.size) * terms.commission * (fill.price if terms.is_percentage else 1)

    def _fill(self, fill: Fill) -> None:
        candle = Candle(*self._candles[fill.bar].tolist())
        reason = why_impossible(fill, self._terms, candle, self._closes) if fill.size else "it is empty"
        # An at-the-close order that fills in parts keeps the price of its first part.
        if reason and not (
            fill.size and fill.kind == "close" and (fill.placed, fill.price) in self._at_close
        ):
            raise self._forged(fill, reason)
        if fill.kind == "close":
            self._at_close.add((fill.placed, fill.price))
        self._pay_interest(fill.bar)
        before, after = self._size, self._size + fill.size
        closed, opened = (0.0, fill.size) if before * fill.size >= 0 else (fill.size, 0.0)
        if before * after < 0:
            closed, opened = -before, after

        self._cash -= self._fee(fill)
        if closed:
            self._cash += self._levered(self._outlay(-closed, self._cost))
            if self._terms.stocklike:
                self._cash -= closed * (fill.price - self._cost) * self._terms.multiplier
            self._mark(-closed, fill.price)
        if opened:
            outlay = self._levered(self._outlay(opened, fill.price))
            self._cash -= outlay
            if not self._cash >= -1e-6 * (1 + abs(outlay)):
                raise self._forged(fill, "the account did not have the cash for it")
            kept = after - opened
            self._mark(kept, fill.price)
            self._cost, self._marked_at = (self._cost * kept + fill.price * opened) / after, fill.price
        self._size = after
        self._count_trade(fill.trade_id, closed, opened)
        self.fills.append(fill)

    def _count_trade(self, trade_id: str, closed: float, opened: float) -> None:
        """As `TradeAnalyzer` counts: one for each fill whose last part starts from a flat trade."""
        was_flat = False
        for part in filter(None, (closed, opened)):
            was_flat = not self._trade_sizes[trade_id]
            self._trade_sizes[trade_id] += part
        self.trades += was_flat

    def _forged(self, fill: Fill, reason: str) -> ForgeryError:
        when = str(self._times[fill.bar]).removesuffix(" 00:00:00")
        return ForgeryError(
            f"a fill of {fill.size:g} at {fill.price:g} on {when} is false: {reason}", fill.line
        )
