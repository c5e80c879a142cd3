"""Simulates a broker account that holds several stocks and fills market orders at the next open.

A stock is identified by its index in `Rules.stocks`. `Measures` holds the prices, by day and then by stock.
"""

from typing import NamedTuple

from backcheck.grammars.portfolio._measures import Measures
from backcheck.grammars.portfolio._rules import CASH, Rules

# With less cash than this left, rounding could decide whether Backtrader accepts an order.
_MIN_SPARE_CASH = 1


class Trade(NamedTuple):
    day: int
    """Days are counted from 0."""
    stock: int
    """The stock's index in `Rules.stocks`."""
    size: float
    """The size is negative for a sale."""
    price: float


class Account:
    """An account holds the cash, the positions and the open orders. Each dict is keyed by stock."""

    def __init__(self, rules: Rules, measures: Measures) -> None:
        self._measures = measures
        self._commission = rules.commission / 100
        self.cash = float(CASH)
        self.shares: dict[int, int] = {}
        """Only the stocks that are held have an entry."""
        self.average_cost: dict[int, float] = {}
        """The average price paid for each position."""
        self.best_close: dict[int, float] = {}
        """The highest close since a position opened, or the lowest if it is short."""
        self.entry_day: dict[int, int] = {}
        """The day on which each position opened."""
        self.orders: list[tuple[int, int]] = []
        """The (stock, size) orders that have not filled yet."""
        self.was_short_of_cash = False
        """True once an order has left, or would have left, less than `_MIN_SPARE_CASH`."""

    def value(self, day: int) -> float:
        closes = self._measures.closes[day]
        return self.cash + sum([size * closes[stock] for stock, size in self.shares.items()])

    def submit(self, orders: list[tuple[int, int]], day: int) -> None:
        """Accept the orders that the cash can pay for at today's close.

        As in Backtrader, even a rejected order reduces the cash that is available to the later orders.
        """
        cash = self.cash
        closes = self._measures.closes[day]
        for stock, size in orders:
            cash -= self._cash_required(size, closes[stock])
            self.was_short_of_cash |= cash < _MIN_SPARE_CASH
            if cash >= 0:
                self.orders.append((stock, size))

    def trade(self, day: int) -> list[Trade]:
        """Fill the orders for the stocks that have a bar on `day`. The other orders stay open."""
        has_bar = self._measures.has_bar[day]
        opens = self._measures.opens[day]
        due = [(stock, size) for stock, size in self.orders if has_bar[stock]]
        self.orders = [(stock, size) for stock, size in self.orders if not has_bar[stock]]
        filled = [Trade(day, stock, self._fill(day, stock, size), opens[stock]) for stock, size in due]
        return [trade for trade in filled if trade.size]

    def _fill(self, day: int, stock: int, size: int) -> int:
        """Fill one order at the open, and return the size that was filled."""
        price = self._measures.opens[day][stock]
        shares_before = self.shares.get(stock, 0)
        cash_after = self.cash - self._cash_required(size, price)
        self.was_short_of_cash |= cash_after < _MIN_SPARE_CASH
        if cash_after < 0:  # Fill only the shares that close an existing position, if any.
            size = 0 if shares_before * size >= 0 else min(size, -shares_before, key=abs)
        self.cash -= self._cash_required(size, price)
        shares_after = self.shares[stock] = shares_before + size
        if not shares_after:
            del self.shares[stock]
        elif shares_before * shares_after <= 0:  # The position is new, or has changed sides.
            self.average_cost[stock] = price
            self.entry_day[stock] = day
            self.best_close[stock] = self._measures.closes[day][stock]
        elif abs(shares_after) > abs(shares_before):
            self.average_cost[stock] = (
                self.average_cost[stock] * shares_before + price * size
            ) / shares_after
        return size

    def _cash_required(self, size: int, price: float) -> float:
        """Return the cash that an order uses, commission included. It is negative for a sale."""
        return (size + abs(size) * self._commission) * price
