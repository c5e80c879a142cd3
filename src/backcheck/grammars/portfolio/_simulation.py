"""This module simulates a fund's rules on a market, to get the fills that a correct answer must produce.

The simulator shares no code with Backtrader or the reference solution, so it is an independent check on both.
A review is a rebalance. A tie is a comparison so close that floating-point rounding could decide it.

`rules.mistake` is None in a real task. Otherwise it names a mistake to make on purpose, and the rules are
called a mutant. Mutants are used to find markets that reveal such mistakes.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from backcheck.grammars.portfolio._account import Account, Trade
from backcheck.grammars.portfolio._market import DAYS
from backcheck.grammars.portfolio._measures import Measures, TieDetector
from backcheck.grammars.portfolio._review import Review
from backcheck.grammars.portfolio._rules import CASH, Brake, Pairs, Regime, Rules, Stop


@dataclass(frozen=True)
class FundState:
    """This record holds the fund's state at one day's close, for feedback."""

    value: float
    stopped: list[int]
    is_risk_off: bool
    is_braked: bool
    review: Review | None


@dataclass(frozen=True)
class Simulation:
    trades: list[list[Trade]]
    """The trades of each day."""
    closes: dict[int, FundState]
    """Maps each day on which decisions were taken to the fund's state (not prices) at that close."""
    is_sound: bool
    """True if every correct program must give these trades: there was no tie, and cash never ran short."""


def simulate(rules: Rules, measures: Measures) -> Simulation:
    fund = _Fund(rules, measures)
    trades = list(fund.run())
    return Simulation(trades, fund.states, not (fund.ties.has_tie or fund.account.was_short_of_cash))


def trades_differently(mutant: Rules, measures: Measures, expected: Simulation) -> bool:
    """Return whether the mutant's trades differ from `expected` before it meets any tie.

    After a tie, the mutant might trade differently in Backtrader than it does here.
    """
    fund = _Fund(mutant, measures)
    for trades, expected_trades in zip(fund.run(), expected.trades, strict=True):
        if trades != expected_trades and sorted(trades) != sorted(expected_trades):
            return not fund.ties.has_tie
    return False


class _Fund:
    """Applies the rules day by day, keeping a target number of shares for each stock."""

    def __init__(self, rules: Rules, measures: Measures) -> None:
        self._rules = rules
        self._measures = measures
        self.account = Account(rules, measures)
        self.ties = TieDetector()
        self.states: dict[int, FundState] = {}
        self._targets = [0] * len(rules.stocks)
        self._barred_until: dict[int, int] = {}
        self._index_deviations = measures.index_deviation(rules.regime) if rules.regime else []
        self._is_risk_off = False
        self._peak = float(CASH)
        self._brake_end_day: int | None = None
        self._last_review: int | None = None

    def run(self) -> Iterator[list[Trade]]:
        """Yield each day's trades at the open, and then take that day's decisions at the close."""
        waits_for_listings = self._rules.mistake == "waits_for_every_listing"
        for day in range(DAYS):
            yield self.account.trade(day) if self.account.orders else []
            if day + 1 >= self._rules.first_day and not (
                waits_for_listings and 0 in self._measures.bar_counts[day]
            ):
                self._decide(day)

    def _decide(self, day: int) -> None:
        rules, value = self._rules, self.account.value(day)
        if rules.mistake != "leaves_orders_open":
            self.account.orders = []
        is_review_due = self._is_scheduled(day)
        if rules.regime:
            is_review_due |= self._update_regime(rules.regime, day) and rules.regime.calls_review
        if rules.brake:
            is_review_due |= self._update_brake(rules.brake, day, value)
        stopped = self._stop_out(rules.stop, day) if rules.stop else []
        review = self._review(day, value) if is_review_due else None
        self.states[day] = FundState(
            value, stopped, self._is_risk_off, self._brake_end_day is not None, review
        )
        self._place_orders(day, value)

    def _is_scheduled(self, day: int) -> bool:
        calendar, elapsed = self._rules.calendar, day + 1 - self._rules.first_day
        if calendar.kind == "fixed":
            return elapsed % calendar.days == 0
        if calendar.kind == "since_last":
            return self._last_review is None or day - self._last_review >= calendar.days
        return elapsed == 0 or self._measures.is_first_day_of[calendar.kind][day]

    def _update_regime(self, regime: Regime, day: int) -> bool:
        """Update the regime, and return whether it changed between risk-on and risk-off."""
        deviation = self._index_deviations[day]
        has_changed = self.ties.is_above(deviation if self._is_risk_off else -deviation, regime.margin)
        self._is_risk_off ^= has_changed
        return has_changed

    def _update_brake(self, brake: Brake, day: int, value: float) -> bool:
        """Update the drawdown brake, which cuts exposure after a loss. Return whether it came on or off."""
        self._peak = max(self._peak, value)
        if self._brake_end_day == day:
            self._brake_end_day = None
            if self._rules.mistake != "peak_never_reset":
                self._peak = value
            return True
        if self._brake_end_day is None and self.ties.is_above(100 * (1 - value / self._peak), brake.drawdown):
            self._brake_end_day = day + brake.days
            return True
        return False

    def _stop_out(self, stop: Stop, day: int) -> list[int]:
        """Return the stocks whose stops are hit. Set their targets to zero and start their cool-downs."""
        account = self.account
        closes = self._measures.closes[day]
        stopped = []
        atrs = self._measures.mean("true_range", stop.range_period)[day] if stop.range_period else None
        anchors = account.average_cost if stop.anchor == "cost" else account.best_close
        for stock, size in account.shares.items():
            side = 1 if size > 0 else -1
            if side * (closes[stock] - account.best_close[stock]) > 0:
                account.best_close[stock] = closes[stock]
            if self._targets[stock] and self._measures.has_bar[day][stock]:
                distance_unit = atrs[stock] if atrs else anchors[stock] / 100
                if self.ties.is_above(side * (anchors[stock] - closes[stock]) / distance_unit, stop.distance):
                    stopped.append(stock)
        closes_both_legs = (
            isinstance(self._rules.book, Pairs) and self._rules.mistake != "stop_spares_other_leg"
        )
        for stock in stopped:
            self._barred_until[stock] = day + stop.cooldown
            for leg in self._rules.sectors[self._rules.stocks[stock].sector] if closes_both_legs else [stock]:
                self._targets[leg] = 0
        return stopped

    def _review(self, day: int, value: float) -> Review:
        """Rebalance: compute new weights, and turn them into a target number of shares for each stock."""
        rules, closes = self._rules, self._measures.closes[day]
        self._last_review = day
        factors = [rules.regime.exposure / 100] if rules.regime and self._is_risk_off else []
        factors += [rules.brake.exposure / 100] if rules.brake and self._brake_end_day is not None else []
        barred = {stock for stock, last_day in self._barred_until.items() if day <= last_day}
        review = Review(
            rules, self._measures, self.account, self.ties, day=day, barred=barred, factors=factors
        )
        for stock, is_trading in enumerate(self._measures.has_bar[day]):
            held, weight = self.account.shares.get(stock, 0), review.weights.get(stock, 0)
            shares = weight * value / closes[stock]
            if rules.mistake == "rounds_to_nearest":
                shares += math.copysign(rules.lot / 2, shares)
            target = self._round_to_lots(shares) if weight else 0
            drift = 100 * abs(weight - held * closes[stock] / value)
            is_in_band = rules.band and held * target > 0 and not self.ties.is_above(drift, rules.band)
            self._targets[stock] = held if is_in_band or not is_trading else target
        if rules.turnover:
            self._limit_turnover(rules.turnover / 100 * value, closes)
        return review

    def _limit_turnover(self, limit: float, closes: list[float]) -> None:
        """Shrink the planned trades pro rata to a total value of `limit`. Full exits are exempt."""
        changes = {
            stock: target - self.account.shares.get(stock, 0)
            for stock, target in enumerate(self._targets)
            if target or self._rules.mistake == "turnover_counts_exits"
        }
        total = sum(abs(change) * closes[stock] for stock, change in changes.items())
        if self.ties.is_above(total, limit):
            for stock, change in changes.items():
                self._targets[stock] += self._round_to_lots(change * limit / total) - change

    def _place_orders(self, day: int, value: float) -> None:
        """Order the difference between each target and its position, within the limits on volume and cash."""
        rules = self._rules
        shares = self.account.shares
        has_bar = self._measures.has_bar[day]
        order_sizes = {
            stock: target - shares.get(stock, 0)
            for stock, target in enumerate(self._targets)
            if target != shares.get(stock, 0) and has_bar[stock]
        }
        if not order_sizes:
            return
        if limit := rules.participation:
            volumes = self._measures.mean("volume", limit.period)[day]
            for stock, size in order_sizes.items():
                if (max_shares := limit.percent / 100 * volumes[stock]) < abs(size) + 1:
                    order_sizes[stock] = self._round_to_lots(max_shares if size > 0 else -max_shares)
        sales = [(stock, size) for stock, size in order_sizes.items() if size < 0]
        purchases = [(stock, size) for stock, size in order_sizes.items() if size > 0]
        if rules.reserve is not None:
            purchases = self._limit_to_cash(purchases, sales, rules.reserve / 100 * value, day)
        orders = purchases + sales if rules.mistake == "purchases_before_sales" else sales + purchases
        self.account.submit(orders, day)
        if rules.mistake == "forgets_remainder":
            for stock in order_sizes:
                self._targets[stock] = shares.get(stock, 0) + dict(orders).get(stock, 0)

    def _limit_to_cash(
        self, purchases: list[tuple[int, int]], sales: list[tuple[int, int]], reserve: float, day: int
    ) -> list[tuple[int, int]]:
        """Reduce the (stock, size) purchases to what can be paid for, funding the largest first.

        The money available is the cash plus the proceeds of `sales`, minus `reserve`.
        """
        mistake = self._rules.mistake
        closes = self._measures.closes[day]
        sizes = dict(purchases)
        fee = 0 if mistake == "funding_ignores_commission" else self._rules.commission / 100
        available_cash = (
            self.account.cash - reserve - sum(size * closes[stock] for stock, size in sales) * (1 - fee)
        )
        largest_first = self.ties.descending({stock: size * closes[stock] for stock, size in purchases})
        funded = []
        for stock in largest_first[::-1] if mistake == "smallest_purchase_first" else largest_first:
            price = closes[stock] * (1 + fee)
            if size := min(sizes[stock], self._round_to_lots(max(available_cash, 0) / price)):
                funded.append((stock, size))
                available_cash -= size * price
        return funded

    def _round_to_lots(self, shares: float) -> int:
        """Round a number of shares towards zero to whole lots."""
        return self.ties.floor(abs(shares) / self._rules.lot) * self._rules.lot * (1 if shares > 0 else -1)
