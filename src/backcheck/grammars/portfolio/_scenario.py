"""Computes a portfolio strategy's correct fills on one market, and explains where an answer deviates.

A rule book is the set of rules by which a fund ranks, weights and trades stocks. A mutant is a copy of the
rules with one deliberate mistake. `SimulatedScenario` documents the public methods.
"""

from collections.abc import Iterator
from functools import cached_property
from random import Random
from typing import Self

from backcheck.engine import Backtest
from backcheck.grammars import Expectation, Explanation, SimulatedScenario, net_fills
from backcheck.grammars.portfolio._market import Market
from backcheck.grammars.portfolio._measures import Measures
from backcheck.grammars.portfolio._rules import CASH, Rules
from backcheck.grammars.portfolio._simulation import simulate, trades_differently
from backcheck.grammars.portfolio._variations import edited_markets

# With fewer fills, a market tests too little of the rules.
_MIN_FILLS = 20


class FundScenario(SimulatedScenario[Rules]):
    """One market, together with the correct fills of a rule book on that market."""

    def __init__(self, rules: Rules, market: Market) -> None:
        self.rules = rules
        self.market = market
        self.measures = Measures(market)
        self.simulation = simulate(rules, self.measures)
        self._trades = [trade for trades in self.simulation.trades for trade in trades]
        self.is_usable = self.simulation.is_sound and len(self._trades) >= _MIN_FILLS

    @cached_property
    def expectation(self) -> Expectation:
        # Backtrader's data feed 0 is the market index, so stock `n` is feed `n + 1`.
        return Expectation(
            feeds=self.market.feeds,
            cash=CASH,
            commission=self.rules.commission / 100,
            fills=net_fills((day, stock + 1, price, size) for day, stock, size, price in self._trades),
            first_bar=self.rules.first_day,
            random_choices=len(self.rules.stocks),
        )

    def catches(self, mutant: Rules) -> bool:
        return trades_differently(mutant, self.measures, self.simulation)

    def trades_with(self, mutant: Rules) -> bool:
        return any(simulate(mutant, self.measures).trades)

    def variations(self, mutant: Rules, rng: Random) -> Iterator[Self]:
        for market in edited_markets(self.rules, mutant, self.market, self.simulation, rng):
            yield type(self)(self.rules, market)

    def fills_to_hash(self) -> object:
        return sorted((trade.day, trade.stock, trade.size) for trade in self._trades)

    def explain(self, run: Backtest, bar: int) -> Explanation:
        moment = f"at the open of day {bar + 1} ({self.market.label(bar)})"
        return Explanation(moment, self._describe_close(bar - 1), self._hint(run, bar))

    def _describe_close(self, day: int) -> str:
        """Describe the fund's state at the close of `day`, when the orders were placed."""
        if not (state := self.simulation.closes.get(day)):
            return ""
        symbols = self.market.symbols[1:]
        held = dict.fromkeys(symbols, 0.0)
        for trade in self._trades:
            if trade.day <= day:
                held[symbols[trade.stock]] += trade.size
        has_bar = dict(zip(symbols, self.measures.has_bar[day], strict=True))
        facts = {
            "NAV": f"{state.value:,.2f}",
            "positions": ", ".join(f"{symbol} {size:g}" for symbol, size in held.items() if size) or "none",
            "without a bar": ", ".join(symbol for symbol in symbols if not has_bar[symbol]),
        }
        if self.rules.regime:
            facts["regime"] = "risk-off" if state.is_risk_off else "risk-on"
        if self.rules.brake:
            facts["brake"] = "on" if state.is_braked else "off"
        facts["stopped"] = ", ".join(symbols[stock] for stock in state.stopped)
        facts["review"] = "yes" if state.review else "no"
        if review := state.review:
            facts["eligible, by rank"] = ", ".join(symbols[stock] for stock in review.ranking) or "none"
            weights = review.weights.items()
            facts["weights"] = ", ".join(f"{symbols[stock]} {weight:.4%}" for stock, weight in weights)
        listed = "; ".join(f"{name}: {text}" for name, text in facts.items() if text)
        return f"At the close before: {listed}."

    def _hint(self, run: Backtest, day: int) -> str:
        """Return the likeliest reason why the answer's fills first go wrong on `day`."""
        fills = [fill for fill in run.fills if fill.bar <= day]
        if any(fill.feed == 0 for fill in fills):
            return (
                "The index is never traded. Give each order its feed, and take the stocks from "
                "self.datas[1:]."
            )
        if any(fill.kind != "market" for fill in fills):
            return "These rules place market orders only."
        if any(fill.placed + 1 < fill.bar for fill in fills):
            return (
                "An order waited through a halt. Cancel it at the next close, and order only stocks that "
                "trade."
            )
        have_all_listed = self.market.has_bar[:, :day].any(axis=1).all()
        if not fills and (not have_all_listed or run.reported.warm_up >= day):
            return "Backtrader calls prenext(), not next(), until every feed and indicator has begun."
        return (
            "Follow that close through the steps in order, and find the first figure that differs from yours."
        )
