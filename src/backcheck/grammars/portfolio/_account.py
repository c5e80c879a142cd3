"""The simulator's broker keeps one account for all stocks, and fills market orders at the next open."""

from typing import NamedTuple

from backcheck.grammars.portfolio._measures import Measures
from backcheck.grammars.portfolio._rules import CASH, Rules

# With less cash than this left, rounding could decide whether Backtrader accepts an order.
_CASH_TO_SPARE = 1


class Trade(NamedTuple):
    day: int
    """Days are counted from 0."""
    stock: int
    """The stock's position in `Rules.stocks`."""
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
        self.cost: dict[int, float] = {}
        """The average price paid for each position."""
        self.best_close: dict[int, float] = {}
        """The highest close since a position opened, or the lowest if it is short."""
        self.opened: dict[int, int] = {}
        """The day on which each position opened."""
        self.orders: list[tuple[int, int]] = []
        """The (stock, size) orders that have not filled yet."""
        self.lacked_cash = False

    def value(self, day: int) -> float:
        closes = self._measures.closes[day]
        return self.cash + sum([size * closes[stock] for stock, size in self.shares.items()])

    def submit(self, orders: list[tuple[int, int]], day: int) -> None:
        """Accept the orders that the cash can pay for at today's close.

        As in Backtrader, the cost of a rejected order still counts against the orders after it.
        """
        cash = self.cash
        closes = self._measures.closes[day]
        for stock, size in orders:
            cash -= self._outlay(size, closes[stock])
            self.lacked_cash |= cash < _CASH_TO_SPARE
            if cash >= 0:
                self.orders.append((stock, size))

    def trade(self, day: int) -> list[Trade]:
        """Fill the orders for the stocks that have a bar on `day`. The other orders stay open."""
        has_bar = self._measures.trades[day]
        opens = self._measures.opens[day]
        due = [(stock, size) for stock, size in self.orders if has_bar[stock]]
        self.orders = [(stock, size) for stock, size in self.orders if not has_bar[stock]]
        filled = [Trade(day, stock, self._fill(day, stock, size), opens[stock]) for stock, size in due]
        return [trade for trade in filled if trade.size]

    def _fill(self, day: int, stock: int, size: int) -> int:
        """Book one order at the open, and return the size that was filled."""
        price = self._measures.opens[day][stock]
        before = self.shares.get(stock, 0)
        cash_after = self.cash - self._outlay(size, price)
        self.lacked_cash |= cash_after < _CASH_TO_SPARE
        if cash_after < 0:  # Only the part that closes a position goes through.
            size = 0 if before * size >= 0 else min(size, -before, key=abs)
        self.cash -= self._outlay(size, price)
        after = self.shares[stock] = before + size
        if not after:
            del self.shares[stock]
        elif before * after <= 0:
            self.cost[stock] = price
            self.opened[stock] = day
            self.best_close[stock] = self._measures.closes[day][stock]
        elif abs(after) > abs(before):
            self.cost[stock] = (self.cost[stock] * before + price * size) / after
        return size

    def _outlay(self, size: int, price: float) -> float:
        return (size + abs(size) * self._commission) * price
