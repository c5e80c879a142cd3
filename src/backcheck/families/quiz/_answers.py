"""The builder's answers, from an instrumented Backtrader run."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from backcheck.engine import Trace, trace
from backcheck.families.quiz._setup import Ask, Scenario
from backcheck.families.quiz._templates import Values
from backcheck.grammars.single import RuleSet, backtrader_source
from backcheck.market import Bars


class Backtested:
    """One scenario on one market. `averages` are the periods that will be asked about."""

    def __init__(self, scenario: Scenario, bars: Bars, averages: Sequence[int]) -> None:
        self.scenario, self.bars = scenario, bars
        self.run = self._traced(scenario.rules, averages)
        self.first = scenario.rules.first_bar - 1
        self.close = bars.frame.to_numpy()[:, 3]
        fills = self.run.executions
        done = np.searchsorted([fill.bar for fill in fills], np.arange(len(bars)), side="right")
        self.cash = np.array([scenario.cash, *(fill.cash for fill in fills)])[done]
        self.shares = np.array([0, *(fill.shares for fill in fills)])[done]
        self.value = self.cash + self.shares * self.close
        self.active = len(bars) - self.first
        self.held = int(np.count_nonzero(self.shares))
        self.profit = float(self.value[-1] - scenario.cash)
        self.trades = [(bar, profit) for bar, profit in self.run.closed_trades if profit]
        self.wins = [profit for _, profit in self.trades if profit > 0]
        self.losses = [profit for _, profit in self.trades if profit < 0]

    def answer(self, ask: Ask) -> Values | None:
        """None where the template does not apply."""
        return _FORMULAS[ask.template](self, ask)

    @cached_property
    def benchmark(self) -> "Backtested":
        return Backtested(self.scenario.model_copy(update={"rules": self.scenario.benchmark}), self.bars, ())

    @cached_property
    def drawdown(self) -> tuple[int, int, float, float]:
        """The peak, the trough, and the fall in dollars and in percent."""
        value = self.value[self.first :]
        trough = int(np.argmax(np.maximum.accumulate(value) - value))
        peak = int(np.argmax(value[: trough + 1]))
        fall = value[peak] - value[trough]
        return self.first + peak, self.first + trough, fall, 100 * fall / value[peak]

    @property
    def percent(self) -> float:
        return 100 * self.profit / self.scenario.cash

    @property
    def annualised(self) -> float:
        return 100 * math.expm1(math.log1p(self.percent / 100) * 365 / self.active)

    def _traced(self, rules: RuleSet, averages: Sequence[int]) -> Trace:
        cash, commission = self.scenario.cash, self.scenario.commission
        return trace(
            backtrader_source(rules, cash=cash),
            self.bars,
            cash=cash,
            commission=commission,
            averages=averages,
        )


def _first_buy(run: Backtested, _: Ask) -> Values | None:
    return next(((fill.size, run.close[fill.bar], fill.bar) for fill in run.run.executions), None)


def _shares_traded(run: Backtested, _: Ask) -> Values:
    sizes = np.array([fill.size for fill in run.run.executions])
    return sizes[sizes > 0].sum(), abs(sizes[sizes < 0].sum()), np.abs(sizes).sum()


def _peak(run: Backtested, _: Ask) -> Values:
    bar = run.first + int(np.argmax(run.value[run.first :]))
    return bar, run.value[bar]


def _action(run: Backtested, ask: Ask) -> Values:
    change = run.shares[ask.bar - 1] - run.shares[ask.bar - 2] if ask.bar > 1 else 0
    return ("Buy" if change > 0 else "Sell", abs(change)) if change else ("No action",)


def _golden_crosses(run: Backtested, ask: Ask) -> Values:
    fast, slow = (np.asarray(run.run.averages[period]) for period in (run.scenario.fast, run.scenario.slow))
    above = (fast > slow)[max(ask.bar - 2, run.first) : ask.last_bar]
    return (int(np.count_nonzero(above[1:] & ~above[:-1])),)


def _recovery(run: Backtested, _: Ask) -> Values:
    peak, trough, *_fall = run.drawdown
    recovered = np.flatnonzero(run.value[trough + 1 :] >= run.value[peak])
    return (recovered[0] + 1, trough, trough + recovered[0] + 1) if len(recovered) else (trough,)


def _better(run: Backtested, _: Ask) -> Values:
    ours, theirs = run.scenario.names
    return (theirs, run.benchmark.profit) if run.benchmark.profit > run.profit else (ours, run.profit)


def _signal_counts(run: Backtested, _: Ask) -> Values:
    ours, theirs = run.run.buy_signals, run.benchmark.run.buy_signals
    return ours, theirs, abs(ours - theirs)


def _ratio(part: float, whole: float) -> Values | None:
    return (part / whole,) if whole else None


_FORMULAS: dict[str, Callable[[Backtested, Ask], Values | None]] = {
    "first_close": lambda run, _: (run.close[0],),
    "volume": lambda run, ask: (run.bars.frame["volume"].iat[ask.bar - 1],),
    "broker_cash": lambda run, ask: (run.cash[ask.bar - 1],),
    "portfolio_value": lambda run, ask: (run.value[ask.bar - 1],),
    "sma": lambda run, ask: (run.run.averages[ask.period][ask.bar - 1],),
    "max_shares": lambda run, _: (run.scenario.cash // (run.close[0] * (1 + run.scenario.commission)),),
    "position_on_date": lambda run, ask: (run.shares[ask.bar - 1],),
    "crossovers": lambda run, _: (run.run.buy_signals + run.run.sell_signals,),
    "buy_sell_signals": lambda run, _: (run.run.buy_signals, run.run.sell_signals),
    "first_buy": _first_buy,
    "trade_outcomes": lambda run, _: (len(run.wins), len(run.losses)),
    "net_pnl": lambda run, _: (run.profit,),
    "commission": lambda run, _: (sum(fill.fee for fill in run.run.executions), len(run.run.executions)),
    "total_shares_traded": _shares_traded,
    "days_in_position": lambda run, _: (run.held, run.active - run.held, run.active),
    "peak_portfolio_date": _peak,
    "best_trade_day": lambda run, _: max(run.trades, key=lambda trade: trade[1], default=None),
    "strategy_action_on_date": _action,
    "nth_trade_pnl": lambda run, ask: (
        tuple(profit for _, profit in run.trades[ask.nth - 1 : ask.nth]) or None
    ),
    "cash_after_nth_order": lambda run, ask: (
        tuple(fill.cash for fill in run.run.executions[ask.nth - 1 : ask.nth]) or None
    ),
    "max_drawdown": lambda run, _: (run.drawdown[2],),
    "roi_percentage": lambda run, _: (run.percent,),
    "win_rate": lambda run, _: _ratio(100 * len(run.wins), len(run.trades)),
    "profit_factor": lambda run, _: _ratio(sum(run.wins), -sum(run.losses)),
    "annualized_return": lambda run, _: (run.annualised,),
    "avg_holding_period": lambda run, _: _ratio(run.held, len(run.trades)),
    "golden_cross_count": _golden_crosses,
    "max_drawdown_window": lambda run, _: run.drawdown,
    "drawdown_recovery_days": _recovery,
    "calmar_ratio": lambda run, _: _ratio(run.annualised, run.drawdown[3]),
    "exposure_adjusted_return": lambda run, _: _ratio(run.percent, 100 * run.held / run.active),
    "sma_comparison": _better,
    "signal_diff": _signal_counts,
}
