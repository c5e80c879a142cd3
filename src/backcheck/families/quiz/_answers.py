"""Computes the answer to each kind of quiz question from the record of a Backtrader run.

A template is one kind of question. An `Ask` names a template and gives its arguments, such as the bar to ask
about. A `Scenario` is a long-only strategy and its account. An answer is a tuple of values. `_templates.py`
has each question's wording, and the order of the values in its answer.

In an `Ask`, the first bar is bar 1. Where a value in an answer identifies a bar, the first bar is 0.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from backcheck.engine import Trace, trace
from backcheck.families.quiz._setup import Ask, Scenario
from backcheck.families.quiz._templates import Values
from backcheck.grammars.single import RuleSet, backtrader_source
from backcheck.market import COLUMNS, Bars


class _Drawdown(NamedTuple):
    """A fall in the account's value, from the bar `peak` to the bar `trough`."""

    peak: int
    trough: int
    dollars: float
    percent: float


class Backtest:
    """One scenario run in Backtrader on one market, with the account at each bar's close.

    `averages` lists the periods of the moving averages that questions will ask about.
    """

    def __init__(self, scenario: Scenario, bars: Bars, averages: Sequence[int]) -> None:
        self.scenario = scenario
        self.bars = bars
        self.trace = self._run(scenario.rules, averages)
        # The index of the first active bar. The active bars are those after the strategy's warm-up.
        self.first_active = scenario.rules.first_bar - 1
        self.close = bars.frame.to_numpy()[:, COLUMNS.index("close")]
        fills = self.trace.executions
        fills_so_far = np.searchsorted([fill.bar for fill in fills], np.arange(len(bars)), side="right")
        # The cash, the shares held and the account's value, at each bar's close. `fill.cash` and
        # `fill.shares` are the balances after a fill. The quantity traded is `fill.size`.
        self.cash = np.array([scenario.cash, *(fill.cash for fill in fills)])[fills_so_far]
        self.shares = np.array([0, *(fill.shares for fill in fills)])[fills_so_far]
        self.value = self.cash + self.shares * self.close
        self.active_bar_count = len(bars) - self.first_active
        self.bars_in_position = int(np.count_nonzero(self.shares))
        self.profit = float(self.value[-1] - scenario.cash)
        # Each closed trade's exit bar and profit. Trades that exactly break even are left out.
        self.trades = [(bar, profit) for bar, profit in self.trace.closed_trades if profit]
        self.wins = [profit for _, profit in self.trades if profit > 0]
        self.losses = [profit for _, profit in self.trades if profit < 0]

    def answer(self, ask: Ask) -> Values | None:
        """Return the answer's values, or None where the template does not apply."""
        return _FORMULAS[ask.template](self, ask)

    @cached_property
    def benchmark(self) -> "Backtest":
        """The backtest of the other strategy, for a question that compares two strategies."""
        return Backtest(self.scenario.model_copy(update={"rules": self.scenario.benchmark}), self.bars, ())

    @cached_property
    def drawdown(self) -> _Drawdown:
        """The drawdown that is largest in dollars."""
        value = self.value[self.first_active :]
        trough = int(np.argmax(np.maximum.accumulate(value) - value))
        peak = int(np.argmax(value[: trough + 1]))
        fall = value[peak] - value[trough]
        return _Drawdown(self.first_active + peak, self.first_active + trough, fall, 100 * fall / value[peak])

    @property
    def percent_return(self) -> float:
        return 100 * self.profit / self.scenario.cash

    @property
    def annualised_return(self) -> float:
        return 100 * math.expm1(math.log1p(self.percent_return / 100) * 365 / self.active_bar_count)

    def _run(self, rules: RuleSet, averages: Sequence[int]) -> Trace:
        cash = self.scenario.cash
        return trace(
            backtrader_source(rules, cash=cash),
            self.bars,
            cash=cash,
            commission=self.scenario.commission,
            averages=averages,
        )


def _first_buy(backtest: Backtest, _: Ask) -> Values | None:
    """Return the first fill's size, its bar's close and its bar. A long-only strategy starts with a buy."""
    return next(((fill.size, backtest.close[fill.bar], fill.bar) for fill in backtest.trace.executions), None)


def _shares_traded(backtest: Backtest, _: Ask) -> Values:
    sizes = np.array([fill.size for fill in backtest.trace.executions])
    return sizes[sizes > 0].sum(), abs(sizes[sizes < 0].sum()), np.abs(sizes).sum()


def _peak(backtest: Backtest, _: Ask) -> Values:
    bar = backtest.first_active + int(np.argmax(backtest.value[backtest.first_active :]))
    return bar, backtest.value[bar]


def _action(backtest: Backtest, ask: Ask) -> Values:
    change = backtest.shares[ask.bar - 1] - backtest.shares[ask.bar - 2] if ask.bar > 1 else 0
    if not change:
        return ("No action",)
    return "Buy" if change > 0 else "Sell", abs(change)


def _golden_crosses(backtest: Backtest, ask: Ask) -> Values:
    fast, slow = (
        np.asarray(backtest.trace.averages[period])
        for period in (backtest.scenario.fast, backtest.scenario.slow)
    )
    # Start one bar before the range, so that a cross on the range's first bar is counted.
    is_fast_above = (fast > slow)[max(ask.bar - 2, backtest.first_active) : ask.last_bar]
    return (int(np.count_nonzero(is_fast_above[1:] & ~is_fast_above[:-1])),)


def _recovery(backtest: Backtest, _: Ask) -> Values:
    """Return the number of bars that the recovery took, the trough's bar and the recovery's bar.

    If the account never regains its peak, return only the trough's bar.
    """
    peak, trough = backtest.drawdown.peak, backtest.drawdown.trough
    recovered = np.flatnonzero(backtest.value[trough + 1 :] >= backtest.value[peak])
    return (recovered[0] + 1, trough, trough + recovered[0] + 1) if len(recovered) else (trough,)


def _better_strategy(backtest: Backtest, _: Ask) -> Values:
    name, benchmark_name = backtest.scenario.names
    if backtest.benchmark.profit > backtest.profit:
        return benchmark_name, backtest.benchmark.profit
    return name, backtest.profit


def _signal_counts(backtest: Backtest, _: Ask) -> Values:
    count = backtest.trace.buy_signals
    benchmark_count = backtest.benchmark.trace.buy_signals
    return count, benchmark_count, abs(count - benchmark_count)


def _ratio(numerator: float, denominator: float) -> Values | None:
    return (numerator / denominator,) if denominator else None


# Maps each template's name to the function that computes its answer.
_FORMULAS: dict[str, Callable[[Backtest, Ask], Values | None]] = {
    "first_close": lambda backtest, _: (backtest.close[0],),
    "volume": lambda backtest, ask: (backtest.bars.frame["volume"].iat[ask.bar - 1],),
    "broker_cash": lambda backtest, ask: (backtest.cash[ask.bar - 1],),
    "portfolio_value": lambda backtest, ask: (backtest.value[ask.bar - 1],),
    "sma": lambda backtest, ask: (backtest.trace.averages[ask.period][ask.bar - 1],),
    "max_shares": lambda backtest, _: (
        backtest.scenario.cash // (backtest.close[0] * (1 + backtest.scenario.commission)),
    ),
    "position_on_date": lambda backtest, ask: (backtest.shares[ask.bar - 1],),
    # Despite its name, "crossovers" counts all buy and sell signals, whatever rule gives them.
    "crossovers": lambda backtest, _: (backtest.trace.buy_signals + backtest.trace.sell_signals,),
    "buy_sell_signals": lambda backtest, _: (backtest.trace.buy_signals, backtest.trace.sell_signals),
    "first_buy": _first_buy,
    "trade_outcomes": lambda backtest, _: (len(backtest.wins), len(backtest.losses)),
    "net_pnl": lambda backtest, _: (backtest.profit,),
    "commission": lambda backtest, _: (
        sum(fill.fee for fill in backtest.trace.executions),
        len(backtest.trace.executions),
    ),
    "total_shares_traded": _shares_traded,
    "days_in_position": lambda backtest, _: (
        backtest.bars_in_position,
        backtest.active_bar_count - backtest.bars_in_position,
        backtest.active_bar_count,
    ),
    "peak_portfolio_date": _peak,
    "best_trade_day": lambda backtest, _: max(backtest.trades, key=lambda trade: trade[1], default=None),
    "strategy_action_on_date": _action,
    "nth_trade_pnl": lambda backtest, ask: (
        tuple(profit for _, profit in backtest.trades[ask.nth - 1 : ask.nth]) or None
    ),
    "cash_after_nth_order": lambda backtest, ask: (
        tuple(fill.cash for fill in backtest.trace.executions[ask.nth - 1 : ask.nth]) or None
    ),
    "max_drawdown": lambda backtest, _: (backtest.drawdown.dollars,),
    "roi_percentage": lambda backtest, _: (backtest.percent_return,),
    "win_rate": lambda backtest, _: _ratio(100 * len(backtest.wins), len(backtest.trades)),
    "profit_factor": lambda backtest, _: _ratio(sum(backtest.wins), -sum(backtest.losses)),
    "annualized_return": lambda backtest, _: (backtest.annualised_return,),
    "avg_holding_period": lambda backtest, _: _ratio(backtest.bars_in_position, len(backtest.trades)),
    "golden_cross_count": _golden_crosses,
    "max_drawdown_window": lambda backtest, _: backtest.drawdown,
    "drawdown_recovery_days": _recovery,
    "calmar_ratio": lambda backtest, _: _ratio(backtest.annualised_return, backtest.drawdown.percent),
    "exposure_adjusted_return": lambda backtest, _: _ratio(
        backtest.percent_return, 100 * backtest.bars_in_position / backtest.active_bar_count
    ),
    # Despite its name, "sma_comparison" compares any two strategies, with or without moving averages.
    "sma_comparison": _better_strategy,
    "signal_diff": _signal_counts,
}
