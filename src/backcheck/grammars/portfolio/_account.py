"""The simulation's broker: one account for all stocks, and market orders that fill at the next open."""

from typing import NamedTuple

from backcheck.grammars.portfolio._measures import Measures
from backcheck.grammars.portfolio._rules import CASH, Rules

_CASH_TO_SPARE = 1


class Trade(NamedTuple):
    day: int
    """From 0."""
    stock: int
    """Its place in the rules' stocks."""
    size: float
    """Negative for a sale."""
    price: float


class Account:
    def __init__(self, rules: Rules, measures: Measures) -> None:
        self._measures, self._commission = measures, rules.commission / 100
        self.cash = float(CASH)
        self.shares: dict[int, int] = {}
        """Of the stocks that are held."""
        self.cost: dict[int, float] = {}
        self.best_close: dict[int, float] = {}
        self.opened: dict[int, int] = {}
        self.orders: list[tuple[int, int]] = []
        self.lacked_cash = False

    def value(self, day: int) -> float:
        closes = self._measures.closes[day]
        return self.cash + sum([size * closes[stock] for stock, size in self.shares.items()])

    def submit(self, orders: list[tuple[int, int]], day: int) -> None:
        """As in Backtrader, each is tried at the close, and a refused one still counts against the rest."""
        cash, closes = self.cash, self._measures.closes[day]
        for stock, size in orders:
            cash -= self._outlay(size, closes[stock])
            self.lacked_cash |= cash < _CASH_TO_SPARE
            if cash >= 0:
                self.orders.append((stock, size))

    def trade(self, day: int) -> list[Trade]:
        """Fill the orders of the stocks that open. The others stay."""
        trades, opens = self._measures.trades[day], self._measures.opens[day]
        due = [order for order in self.orders if trades[order[0]]]
        self.orders = [order for order in self.orders if not trades[order[0]]]
        filled = [Trade(day, stock, self._fill(day, stock, size), opens[stock]) for stock, size in due]
        return [trade for trade in filled if trade.size]

    def _fill(self, day: int, stock: int, size: int) -> int:
        price, before = self._measures.opens[day][stock], self.shares.get(stock, 0)
        left = self.cash - self._outlay(size, price)
        self.lacked_cash |= left < _CASH_TO_SPARE
        if left < 0:  # Only the part that closes a position goes through.
            size = 0 if before * size >= 0 else min(size, -before, key=abs)
        self.cash -= self._outlay(size, price)
        after = self.shares[stock] = before + size
        if not after:
            del self.shares[stock]
        elif before * after <= 0:
            self.cost[stock], self.opened[stock] = price, day
            self.best_close[stock] = self._measures.closes[day][stock]
        elif abs(after) > abs(before):
            self.cost[stock] = (self.cost[stock] * before + price * size) / after
        return size

    def _outlay(self, size: int, price: float) -> float:
        return (size + abs(size) * self._commission) * price
