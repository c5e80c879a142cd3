"""The checker's answers: the simulator's fills, and formulas that the builder does not share."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from backcheck.families.quiz._setup import Ask, Scenario
from backcheck.families.quiz._templates import Values
from backcheck.grammars.single import Signals, simulate
from backcheck.market import Bars

_TIE = 1e-9
_SAME_MONEY = 1e-6
_OF_TRADES = (
    "trade_outcomes", "best_trade_day", "nth_trade_pnl", "win_rate", "profit_factor", "avg_holding_period",
)  # fmt: skip
_OF_PEAKS = ("peak_portfolio_date", "max_drawdown_window", "drawdown_recovery_days", "calmar_ratio")


class _Fall(NamedTuple):
    peak: int
    trough: int
    dollars: float
    percent: float


class Checker:
    """One scenario on one market. Each template is a method, which gives None where it does not apply."""

    def __init__(self, scenario: Scenario, bars: Bars, signals: Signals | None = None) -> None:
        self._scenario, self._bars, self._signals = scenario, bars, signals or Signals(bars)
        self._closes = self._signals.prices["close"]
        self.run = simulate(scenario.rules, self._signals, cash=scenario.cash, commission=scenario.commission)
        self.has_resting_entries = scenario.rules.order is not None
        self._rows = range(scenario.rules.first_bar - 1, len(self._closes))
        self._fees = [abs(fill.size) * fill.price * scenario.commission for fill in self.run.fills]
        self._states = [(0, scenario.cash, 0.0)]
        """From which bar on the account has what cash and shares."""
        for fill, fee in zip(self.run.fills, self._fees, strict=True):
            _, cash, shares = self._states[-1]
            self._states.append((fill.bar, cash - fill.size * fill.price - fee, shares + fill.size))
        flat = self._states[::2]
        self._round_trips = [(bar, after - before) for (_, before, _), (bar, after, _) in pairwise(flat)]
        self._trades = [(bar, profit) for bar, profit in self._round_trips if profit]

    def answer(self, ask: Ask) -> Values | None:
        found: Values | None = getattr(self, ask.template)(ask)
        return found

    def is_near_tie(self, ask: Ask) -> bool:
        """Whether a tie that the prompt does not settle could change the answer."""
        if ask.template in ("sma_comparison", "signal_diff"):
            return (
                self.run.rests_on_a_tie
                or self.benchmark.run.rests_on_a_tie
                or abs(self._profit - self.benchmark._profit) < 0.01
            )
        if ask.template == "golden_cross_count":
            return any(abs(gap) <= _TIE * self._closes[0] for gap in self._gaps(ask))
        if ask.template == "max_shares":
            return abs(self._affordable - round(self._affordable)) < 1e-6
        # Prices in cents and no commission can make two sums of money equal but for rounding.
        return (
            self.run.rests_on_a_tie
            or (ask.template in _OF_TRADES and self._has_tied_trades())
            or (ask.template in _OF_PEAKS and self._has_tied_peaks(ask.template))
        )

    def _has_tied_trades(self) -> bool:
        """Whether a trade breaks even, or the best one has an equal."""
        profits = sorted(profit for _, profit in self._round_trips)
        is_best_tied = len(profits) > 1 and profits[-1] - profits[-2] < _SAME_MONEY
        return is_best_tied or any(abs(profit) < _SAME_MONEY for profit in profits)

    def _has_tied_peaks(self, template: str) -> bool:
        values, deepest = self._values[self._rows.start :], self._deepest
        tops = list(accumulate(values, max))
        deepest_falls = {
            (top, value)
            for top, value in zip(tops, values, strict=True)
            if top - value > deepest.dollars - _SAME_MONEY
        }
        level = tops[-1] if template == "peak_portfolio_date" else self._values[deepest.peak]
        # While cash and shares stay the same, equal closes give values that are equal to the last bit.
        spans_at_level = sum(
            any(abs(self._values[bar] - level) < _SAME_MONEY for bar in span) for span, _, _ in self._spans
        )
        return spans_at_level > 1 or len(deepest_falls) > 1

    def equally_right(self, ask: Ask, bars: Sequence[int]) -> Iterator[Values]:
        """Answers about `bars` that only an unstated rule for ties would make wrong."""
        rows = [bar for bar in bars if bar in self._rows]
        if ask.template == "peak_portfolio_date":
            top = max(self._values[self._rows.start :])
            yield from ((bar, top) for bar in rows if self._values[bar] == top)
        elif ask.template == "best_trade_day":
            yield from (
                trade for trade in self._trades if trade[1] == max(profit for _, profit in self._trades)
            )
        elif ask.template == "max_drawdown_window":
            falls = (self._fall(peak, trough) for peak in rows for trough in rows if peak <= trough)
            yield from (fall for fall in falls if fall.dollars == self._deepest.dollars)
        elif ask.template == "sma_comparison" and self._profit == self.benchmark._profit:
            yield from ((name, self._profit) for name in self._scenario.names)

    @cached_property
    def benchmark(self) -> "Checker":
        return Checker(
            self._scenario.model_copy(update={"rules": self._scenario.benchmark}), self._bars, self._signals
        )

    @cached_property
    def _spans(self) -> list[tuple[range, float, float]]:
        ends = [*(bar for bar, _, _ in self._states[1:]), len(self._closes)]
        return [
            (range(bar, end), cash, shares)
            for (bar, cash, shares), end in zip(self._states, ends, strict=True)
        ]

    @cached_property
    def _values(self) -> list[float]:
        closes = self._closes
        return [cash + shares * closes[bar] for span, cash, shares in self._spans for bar in span]

    @cached_property
    def _deepest(self) -> _Fall:
        values, deepest = self._values, 0.0
        top = peak = trough = self._rows.start
        for bar in self._rows:
            if values[bar] > values[top]:
                top = bar
            elif values[top] - values[bar] > deepest:
                peak, trough, deepest = top, bar, values[top] - values[bar]
        return self._fall(peak, trough)

    def _fall(self, peak: int, trough: int) -> _Fall:
        high, low = self._values[peak], self._values[trough]
        return _Fall(peak, trough, high - low, 100 * (1 - low / high))

    @property
    def _profit(self) -> float:
        _, cash, shares = self._states[-1]
        return cash + shares * self._closes[-1] - self._scenario.cash

    @property
    def _held(self) -> int:
        return sum(len(span) for span, _, shares in self._spans if shares)

    @property
    def _affordable(self) -> float:
        return self._scenario.cash / self._closes[0] / (1 + self._scenario.commission)

    @property
    def _annualised(self) -> float:
        return 100 * (math.pow(1 + self._profit / self._scenario.cash, 365 / len(self._rows)) - 1)

    def _state(self, ask: Ask) -> tuple[float, float]:
        return next((cash, shares) for span, cash, shares in self._spans if ask.bar - 1 in span)

    def _mean(self, period: int, bar: int) -> float:
        return sum(self._closes[bar - period + 1 : bar + 1]) / period

    def _gaps(self, ask: Ask) -> list[float]:
        bars = range(max(ask.bar - 2, self._rows.start), ask.last_bar)
        return [self._mean(self._scenario.fast, bar) - self._mean(self._scenario.slow, bar) for bar in bars]

    def first_close(self, _: Ask) -> Values:
        return (self._closes[0],)

    def volume(self, ask: Ask) -> Values:
        return (self._signals.prices["volume"][ask.bar - 1],)

    def broker_cash(self, ask: Ask) -> Values:
        return self._state(ask)[:1]

    def portfolio_value(self, ask: Ask) -> Values:
        cash, shares = self._state(ask)
        return (cash + shares * self._closes[ask.bar - 1],)

    def sma(self, ask: Ask) -> Values | None:
        return (self._mean(ask.period, ask.bar - 1),) if ask.period <= ask.bar else None

    def max_shares(self, _: Ask) -> Values:
        return (math.floor(self._affordable),)

    def position_on_date(self, ask: Ask) -> Values:
        return self._state(ask)[1:]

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
        return self._held, len(self._rows) - self._held, len(self._rows)

    def peak_portfolio_date(self, _: Ask) -> Values:
        bar = max(self._rows, key=self._values.__getitem__)
        return bar, self._values[bar]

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
        return (self._deepest.dollars,)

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
        return (self._annualised,)

    def avg_holding_period(self, _: Ask) -> Values | None:
        return (self._held / len(self._trades),) if self._trades else None

    def golden_cross_count(self, ask: Ask) -> Values:
        return (sum(before <= 0 < now for before, now in pairwise(self._gaps(ask))),)

    def max_drawdown_window(self, _: Ask) -> Values:
        return self._deepest

    def drawdown_recovery_days(self, _: Ask) -> Values:
        peak, trough, *_fall = self._deepest
        for bar in range(trough + 1, len(self._values)):
            if self._values[bar] >= self._values[peak]:
                return bar - trough, trough, bar
        return (trough,)

    def calmar_ratio(self, _: Ask) -> Values | None:
        return (self._annualised / self._deepest.percent,) if self._deepest.dollars else None

    def exposure_adjusted_return(self, _: Ask) -> Values | None:
        return (self._profit / self._scenario.cash * len(self._rows) / self._held,) if self._held else None

    def sma_comparison(self, _: Ask) -> Values:
        profits = zip(self._scenario.names, (self._profit, self.benchmark._profit), strict=True)
        return max(profits, key=lambda pair: pair[1])

    def signal_diff(self, _: Ask) -> Values:
        counts = self.run.entry_signals, self.benchmark.run.entry_signals
        return *counts, max(counts) - min(counts)
