"""Computes the figures that a quiz asks about a fund: its turnover, or a stock's weight or contribution.

Each is computed in two independent ways, by Backcheck's simulator and by Backtrader, so that they can be
compared.
"""

from statistics import fmean
from typing import Annotated, Literal, Self, TypeAlias

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, model_validator

from backcheck.engine import trace
from backcheck.grammars.portfolio._market import DAYS, Market
from backcheck.grammars.portfolio._rules import CASH, INDEX, Rules
from backcheck.grammars.portfolio._scenario import FundScenario
from backcheck.grammars.portfolio._source import backtrader_source

FigureName: TypeAlias = Literal["turnover", "weight_on_day", "contribution"]

_QUESTIONS: dict[FigureName, str] = {
    "turnover": "What is the turnover from day {first} to day {last}, both included? It is the sum of shares "
    "times price over all purchases and sales filled on those days, in percent of the mean of their closing "
    "NAVs.",
    "weight_on_day": "What is {symbol}'s weight at the close of day {last}, in percent? A short position's "
    "is negative.",
    "contribution": "What has {symbol} contributed by the close of day {last}, in percent of the starting "
    "cash? That is the proceeds of its sales, less the cost of its purchases, less the commission on both, "
    "plus its position (negative if short) at its latest close.",
}
FIGURES = tuple(_QUESTIONS)


class Figure(BaseModel):
    """A percentage that a question asks for. Days count from 1.

    Turnover covers the days from `first` to `last`. A weight or a contribution refers to the stock `symbol`
    at the close of day `last`.
    """

    model_config = ConfigDict(frozen=True)

    name: FigureName
    symbol: str
    first: Annotated[int, Field(ge=1, le=DAYS)]
    last: Annotated[int, Field(ge=1, le=DAYS)]

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.first > self.last:
            raise ValueError("its first day is after its last")
        return self

    @property
    def question(self) -> str:
        return _QUESTIONS[self.name].format(symbol=self.symbol, first=self.first, last=self.last)

    def from_simulation(self, scenario: FundScenario) -> float:
        """Compute the figure from the trades of Backcheck's own simulator."""
        rules, run = scenario.rules, scenario.simulation
        if self.name == "turnover":
            days = range(self.first - 1, self.last)
            traded = sum(abs(trade.size) * trade.price for day in days for trade in run.trades[day])
            return 100 * traded / fmean(run.closes[day].value for day in days)
        stock_index = [stock.symbol for stock in rules.stocks].index(self.symbol)
        trades = [trade for day in run.trades[: self.last] for trade in day if trade.stock == stock_index]
        position_value = (
            sum(trade.size for trade in trades) * scenario.measures.closes[self.last - 1][stock_index]
        )
        if self.name == "weight_on_day":
            return 100 * position_value / run.closes[self.last - 1].value
        net_cost = sum(
            (trade.size + abs(trade.size) * rules.commission / 100) * trade.price for trade in trades
        )
        return 100 * (position_value - net_cost) / CASH

    def from_backtrader(self, rules: Rules, market: Market) -> float:
        """Compute the figure from the fills and fees of a real Backtrader run."""
        source = backtrader_source(rules)
        fills = trace(source, market.feeds, cash=CASH, commission=rules.commission / 100).executions
        closes = pd.DataFrame({bars.symbol: bars.frame["close"] for bars in market.feeds}).ffill().fillna(0)
        closes = closes.drop(columns=INDEX).set_axis(range(1, DAYS + 1))
        ledger = pd.DataFrame(
            [
                (fill.bar + 1, market.symbols[fill.feed], fill.size, fill.size * fill.price, fill.fee)
                for fill in fills
            ],
            columns=["day", "symbol", "shares", "spent", "fees"],
        )
        totals = ledger.groupby(["day", "symbol"]).sum()
        # Each of these tables has a row for each day and a column for each stock.
        shares, spent, fees = (totals[name].unstack().reindex_like(closes).fillna(0) for name in totals)
        positions = shares.cumsum() * closes
        gains = positions - (spent + fees).cumsum()
        navs = CASH + gains.sum(axis=1)
        fractions = {
            "turnover": spent.loc[self.first : self.last].abs().to_numpy().sum()
            / navs.loc[self.first : self.last].mean(),
            "weight_on_day": positions[self.symbol][self.last] / navs[self.last],
            "contribution": gains[self.symbol][self.last] / CASH,
        }
        return 100 * float(fractions[self.name])
