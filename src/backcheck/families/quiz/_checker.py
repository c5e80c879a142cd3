"""Computes each quiz answer independently, to check the answer that `_answers.py` takes from Backtrader.

The checker uses the fills of Backcheck's own simulator, and shares no formula with `_answers.py`.

A scenario is a strategy and its account. A template is one kind of question, and an `Ask` names a template
and gives its arguments. Bars count from 1 in an `Ask`, and from 0 elsewhere. The active bars are those after
the strategy's warm-up.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from backcheck.families.quiz._setup import Ask, Scenario
from backcheck.families.quiz._templates import Values
from backcheck.grammars.single import Signals, simulate
from backcheck.market import Bars

# Values this close may be equal but for floating-point rounding, so a solver could order them either way.
_RELATIVE_TOLERANCE = 1e-9
_MONEY_TOLERANCE = 1e-6
_SHARE_COUNT_TOLERANCE = 1e-6
_CENT = 0.01
# The templates whose answers depend on the profits of closed trades.
_TRADE_TEMPLATES = (
    "trade_outcomes", "best_trade_day", "nth_trade_pnl", "win_rate", "profit_factor", "avg_holding_period",
)  # fmt: skip
# The templates whose answers depend on the bar at which the account's value peaks.
_PEAK_TEMPLATES = ("peak_portfolio_date", "max_drawdown_window", "drawdown_recovery_days", "calmar_ratio")


class _Drawdown(NamedTuple):
    """A fall in the account's value, from the bar `peak` to the bar `trough`."""

    peak: int
    trough: int
    dollars: float
    percent: float


class Checker:
    """Answers questions about one scenario on one market.

    Each template has a method of the same name, which returns None where the template does not apply.
    """

    def __init__(self, scenario: Scenario, bars: Bars, signals: Signals | None = None) -> None:
        self._scenario = scenario
        self._bars = bars
        self._signals = signals or Signals(bars)
        self._closes = self._signals.prices["close"]
        self.run = simulate(scenario.rules, self._signals, cash=scenario.cash, commission=scenario.commission)
        # True if the strategy enters by stop or limit orders, which wait with the broker until they fill.
        self.has_resting_entries = scenario.rules.order is not None
        self._active_bars = range(scenario.rules.first_bar - 1, len(self._closes))
        self._fees = [abs(fill.size) * fill.price * scenario.commission for fill in self.run.fills]
        # The account at the start and after each fill. Each state is (bar, cash, shares held).
        self._states = [(0, scenario.cash, 0.0)]
        for fill, fee in zip(self.run.fills, self._fees, strict=True):
            _, cash, shares = self._states[-1]
            self._states.append((fill.bar, cash - fill.size * fill.price - fee, shares + fill.size))
        # Buys and sells alternate, so every second state holds no shares.
        flat_states = self._states[::2]
        # Each closed trade's exit bar and profit. `_trades` leaves out those that exactly break even.
        self._round_trips = [
            (bar, after - before) for (_, before, _), (bar, after, _) in pairwise(flat_states)
        ]
        self._trades = [(bar, profit) for bar, profit in self._round_trips if profit]

    def answer(self, ask: Ask) -> Values | None:
        values: Values | None = getattr(self, ask.template)(ask)
        return values

    def is_near_tie(self, ask: Ask) -> bool:
        """Return whether the answer depends on two values so close that rounding could change their order."""
        if ask.template in ("sma_comparison", "signal_diff"):
            return (
                self.run.depends_on_a_tie
                or self.benchmark.run.depends_on_a_tie
                or abs(self._profit - self.benchmark._profit) < _CENT
            )
        if ask.template == "golden_cross_count":
            return any(
                abs(gap) <= _RELATIVE_TOLERANCE * self._closes[0] for gap in self._sma_differences(ask)
            )
        if ask.template == "max_shares":
            return abs(self._affordable_shares - round(self._affordable_shares)) < _SHARE_COUNT_TOLERANCE
        # With prices in whole cents and no commission, two profits or two account values can be equal apart
        # from floating-point error.
        return (
            self.run.depends_on_a_tie
            or (ask.template in _TRADE_TEMPLATES and self._has_tied_trades())
            or (ask.template in _PEAK_TEMPLATES and self._has_tied_peaks(ask.template))
        )

    def _has_tied_trades(self) -> bool:
        """Return whether a trade breaks even, or two trades tie for the best."""
        profits = sorted(profit for _, profit in self._round_trips)
        is_best_tied = len(profits) > 1 and profits[-1] - profits[-2] < _MONEY_TOLERANCE
        return is_best_tied or any(abs(profit) < _MONEY_TOLERANCE for profit in profits)

    def _has_tied_peaks(self, template: str) -> bool:
        """Return whether the account reaches its peak twice, or has two equally deep drawdowns.

        The peak is the all-time high for "peak_portfolio_date", and otherwise the start of the largest
        drawdown.
        """
        values = self._account_values[self._active_bars.start :]
        deepest = self._max_drawdown
        running_highs = list(accumulate(values, max))
        deepest_drawdowns = {
            (top, value)
            for top, value in zip(running_highs, values, strict=True)
            if top - value > deepest.dollars - _MONEY_TOLERANCE
        }
        peak_value = (
            running_highs[-1] if template == "peak_portfolio_date" else self._account_values[deepest.peak]
        )
        # Count the spans (stretches of bars between fills) that reach the peak value. Two bars in the same
        # span are not a risky tie: equal closes give them exactly equal values, so every program picks the
        # same bar.
        spans_at_peak = sum(
            any(abs(self._account_values[bar] - peak_value) < _MONEY_TOLERANCE for bar in span)
            for span, _, _ in self._spans
        )
        return spans_at_peak > 1 or len(deepest_drawdowns) > 1

    def equally_right(self, ask: Ask, bars: Sequence[int]) -> Iterator[Values]:
        """Yield the answers that tie for being right, such as each bar that reaches the highest value.

        Only the bar indices in `bars` are considered as peaks and troughs.
        """
        active = [bar for bar in bars if bar in self._active_bars]
        if ask.template == "peak_portfolio_date":
            top = max(self._account_values[self._active_bars.start :])
            yield from ((bar, top) for bar in active if self._account_values[bar] == top)
        elif ask.template == "best_trade_day":
            yield from (
                trade for trade in self._trades if trade[1] == max(profit for _, profit in self._trades)
            )
        elif ask.template == "max_drawdown_window":
            drawdowns = (
                self._drawdown(peak, trough) for peak in active for trough in active if peak <= trough
            )
            yield from (drawdown for drawdown in drawdowns if drawdown.dollars == self._max_drawdown.dollars)
        elif ask.template == "sma_comparison" and self._profit == self.benchmark._profit:
            yield from ((name, self._profit) for name in self._scenario.names)

    @cached_property
    def benchmark(self) -> "Checker":
        """The checker for the second strategy of a comparison."""
        return Checker(
            self._scenario.model_copy(update={"rules": self._scenario.benchmark}), self._bars, self._signals
        )

    @cached_property
    def _spans(self) -> list[tuple[range, float, float]]:
        """Each stretch of bars between fills, with the cash and the shares held during it."""
        ends = [*(bar for bar, _, _ in self._states[1:]), len(self._closes)]
        return [
            (range(bar, end), cash, shares)
            for (bar, cash, shares), end in zip(self._states, ends, strict=True)
        ]

    @cached_property
    def _account_values(self) -> list[float]:
        """The account's value at each bar's close."""
        closes = self._closes
        return [cash + shares * closes[bar] for span, cash, shares in self._spans for bar in span]

    @cached_property
    def _max_drawdown(self) -> _Drawdown:
        values = self._account_values
        deepest = 0.0
        top = peak = trough = self._active_bars.start
        for bar in self._active_bars:
            if values[bar] > values[top]:
                top = bar
            elif values[top] - values[bar] > deepest:
                peak, trough = top, bar
                deepest = values[top] - values[bar]
        return self._drawdown(peak, trough)

    def _drawdown(self, peak: int, trough: int) -> _Drawdown:
        high, low = self._account_values[peak], self._account_values[trough]
        return _Drawdown(peak, trough, high - low, 100 * (1 - low / high))

    @property
    def _profit(self) -> float:
        _, cash, shares = self._states[-1]
        return cash + shares * self._closes[-1] - self._scenario.cash

    @property
    def _bars_in_position(self) -> int:
        return sum(len(span) for span, _, shares in self._spans if shares)

    @property
    def _affordable_shares(self) -> float:
        return self._scenario.cash / self._closes[0] / (1 + self._scenario.commission)

    @property
    def _annualised_return(self) -> float:
        return 100 * (math.pow(1 + self._profit / self._scenario.cash, 365 / len(self._active_bars)) - 1)

    def _cash_and_shares(self, ask: Ask) -> tuple[float, float]:
        return next((cash, shares) for span, cash, shares in self._spans if ask.bar - 1 in span)

    def _moving_average(self, period: int, bar: int) -> float:
        return sum(self._closes[bar - period + 1 : bar + 1]) / period

    def _sma_differences(self, ask: Ask) -> list[float]:
        """Return the fast moving average minus the slow one, for each bar in the range that `ask` gives.

        The list starts one bar early, so that a cross on the range's first bar can be seen.
        """
        bars = range(max(ask.bar - 2, self._active_bars.start), ask.last_bar)
        return [
            self._moving_average(self._scenario.fast, bar) - self._moving_average(self._scenario.slow, bar)
            for bar in bars
        ]

    def first_close(self, _: Ask) -> Values:
        return (self._closes[0],)

    def volume(self, ask: Ask) -> Values:
        return (self._signals.prices["volume"][ask.bar - 1],)

    def broker_cash(self, ask: Ask) -> Values:
        return self._cash_and_shares(ask)[:1]

    def portfolio_value(self, ask: Ask) -> Values:
        cash, shares = self._cash_and_shares(ask)
        return (cash + shares * self._closes[ask.bar - 1],)

    def sma(self, ask: Ask) -> Values | None:
        return (self._moving_average(ask.period, ask.bar - 1),) if ask.period <= ask.bar else None

    def max_shares(self, _: Ask) -> Values:
        return (math.floor(self._affordable_shares),)

    def position_on_date(self, ask: Ask) -> Values:
        return self._cash_and_shares(ask)[1:]

    def crossovers(self, _: Ask) -> Values:
        return (self.run.entry_signals + self.run.exit_signals,)

    def buy_sell_signals(self, _: Ask) -> Values:
        return self.run.entry_signals, self.run.exit_signals

    def first_buy(self, _: Ask) -> Values | None:
        if not self.run.fills:
            return None
        bar, size, *_rest = self.run.fills[0]
        return size, self._closes[bar], bar

    def trade_outcomes(self, _: Ask) -> Values:
        winners = sum(profit > 0 for _bar, profit in self._trades)
        return winners, len(self._trades) - winners

    def net_pnl(self, _: Ask) -> Values:
        return (self._profit,)

    def commission(self, _: Ask) -> Values:
        return math.fsum(self._fees), len(self._fees)

    def total_shares_traded(self, _: Ask) -> Values:
        bought = sum(fill.size for fill in self.run.fills[::2])
        sold = bought - self._states[-1][2]
        return bought, sold, bought + sold

    def days_in_position(self, _: Ask) -> Values:
        return self._bars_in_position, len(self._active_bars) - self._bars_in_position, len(self._active_bars)

    def peak_portfolio_date(self, _: Ask) -> Values:
        bar = max(self._active_bars, key=self._account_values.__getitem__)
        return bar, self._account_values[bar]

    def best_trade_day(self, _: Ask) -> Values | None:
        return min(self._trades, key=lambda trade: (-trade[1], trade[0]), default=None)

    def strategy_action_on_date(self, ask: Ask) -> Values:
        for fill in self.run.fills:
            if fill.bar == ask.bar - 1:
                return ("Buy", fill.size) if fill.reason == "entry" else ("Sell", -fill.size)
        return ("No action",)

    def nth_trade_pnl(self, ask: Ask) -> Values | None:
        return self._trades[ask.nth - 1][1:] if ask.nth <= len(self._trades) else None

    def cash_after_nth_order(self, ask: Ask) -> Values | None:
        return (self._states[ask.nth][1],) if ask.nth < len(self._states) else None

    def max_drawdown(self, _: Ask) -> Values:
        return (self._max_drawdown.dollars,)

    def roi_percentage(self, _: Ask) -> Values:
        return (self._profit / self._scenario.cash * 100,)

    def win_rate(self, _: Ask) -> Values | None:
        winners = [profit for _bar, profit in self._trades if profit > 0]
        return (len(winners) * 100 / len(self._trades),) if self._trades else None

    def profit_factor(self, _: Ask) -> Values | None:
        gained = math.fsum(max(profit, 0) for _bar, profit in self._trades)
        lost = math.fsum(max(-profit, 0) for _bar, profit in self._trades)
        return (gained / lost,) if lost else None

    def annualized_return(self, _: Ask) -> Values:
        return (self._annualised_return,)

    def avg_holding_period(self, _: Ask) -> Values | None:
        return (self._bars_in_position / len(self._trades),) if self._trades else None

    def golden_cross_count(self, ask: Ask) -> Values:
        return (sum(before <= 0 < now for before, now in pairwise(self._sma_differences(ask))),)

    def max_drawdown_window(self, _: Ask) -> Values:
        return self._max_drawdown

    def drawdown_recovery_days(self, _: Ask) -> Values:
        peak, trough, *_size = self._max_drawdown
        for bar in range(trough + 1, len(self._account_values)):
            if self._account_values[bar] >= self._account_values[peak]:
                return bar - trough, trough, bar
        return (trough,)

    def calmar_ratio(self, _: Ask) -> Values | None:
        return (self._annualised_return / self._max_drawdown.percent,) if self._max_drawdown.dollars else None

    def exposure_adjusted_return(self, _: Ask) -> Values | None:
        return (
            (self._profit / self._scenario.cash * len(self._active_bars) / self._bars_in_position,)
            if self._bars_in_position
            else None
        )

    def sma_comparison(self, _: Ask) -> Values:
        profits = zip(self._scenario.names, (self._profit, self.benchmark._profit), strict=True)
        return max(profits, key=lambda pair: pair[1])

    def signal_diff(self, _: Ask) -> Values:
        counts = self.run.entry_signals, self.benchmark.run.entry_signals
        return *counts, max(counts) - min(counts)
