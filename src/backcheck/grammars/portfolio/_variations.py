"""This module edits a market so that a rule which seldom matters decides a trade.

A mutant is a copy of the rules with one deliberate mistake. Grading needs a market on which the mutant trades
differently from the real rules. Suppose that a required history, a cool-down or a holding period is off by
one day. That mistake changes a trade only when a review (a rebalance) falls on one exact day, which is rare
in a random market. This module therefore places a listing, a stop-out or a halt on the right day.

The market's arrays hold the market index in row 0, so stock `n` is in row `n + 1`.
"""

from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import TypeVar

import numpy as np

from backcheck.grammars.portfolio._market import DAYS, MIN_BARS, PRICE_DECIMALS, Market
from backcheck.grammars.portfolio._review import Review
from backcheck.grammars.portfolio._rules import Places, Rules
from backcheck.grammars.portfolio._simulation import Simulation
from backcheck.market import COLUMNS

_Choice = TypeVar("_Choice")

# Sizes of a one-day adverse move, as fractions of the price. Even 0.06 can trigger the tightest stop.
_SHOCKS = (0.06, 0.1, 0.15, 0.25)
# Whether a rise or a fall improves a stock's rank depends on the rules, so the drift is drawn at random.
_DAILY_DRIFTS = (0, 0.01, -0.01)
_HIGH, _LOW, _CLOSE = map(COLUMNS.index, ("high", "low", "close"))


def edited_markets(
    rules: Rules, mutant: Rules, market: Market, simulation: Simulation, rng: Random
) -> Iterator[Market]:
    """Yield copies of the market, in random order, on each of which the mutant may trade differently."""
    if not rules.has_gaps:  # The task then promises a bar on every day, so no bar may be removed.
        return
    editor = _Editor(market, simulation, rng)
    if mutant.universe.history != rules.universe.history:
        edits = editor.late_listings(min(mutant.universe.history, rules.universe.history))
    elif mutant.stop and rules.stop and mutant.stop.cooldown != rules.stop.cooldown:
        edits = editor.stops(max(mutant.stop.cooldown, rules.stop.cooldown))
    elif _holding_days(mutant) != _holding_days(rules):
        edits = editor.delayed_entries(min(_holding_days(mutant), _holding_days(rules)))
    else:
        edits = editor.halts_at_reviews()
    # The task's system prompt promises at least `MIN_BARS` bars for each stock.
    yield from (edited for edited in edits if edited.has_bar.sum(axis=1).min() >= MIN_BARS)


def _holding_days(rules: Rules) -> int:
    return rules.book.holding_days if isinstance(rules.book, Places) else 0


class _Editor:
    """Makes edited copies of a market. It plans them from the simulation of the unedited market."""

    def __init__(self, market: Market, simulation: Simulation, rng: Random) -> None:
        self._market = market
        self._rng = rng
        self._reviews: dict[int, Review] = {
            day: state.review for day, state in simulation.closes.items() if state.review
        }
        self._positions: list[dict[int, float]] = []
        """The shares held of each stock at each day's close."""
        held: dict[int, float] = {}
        for trades in simulation.trades:
            held = held | {trade.stock: held.get(trade.stock, 0) + trade.size for trade in trades}
            self._positions.append({stock: size for stock, size in held.items() if size})

    def late_listings(self, bar_count: int) -> Iterator[Market]:
        """Delay the listing of a stock that a review chose, leaving it `bar_count` bars on the review day."""
        chosen = [(day, stock) for day, review in self._reviews.items() for stock in review.weights]
        for day, stock in self._shuffled(chosen):
            days_with_bars = self._market.has_bar[stock + 1, : day + 1].nonzero()[0]
            yield self._without_bars(self._market, [stock], 0, days_with_bars[-bar_count])

    def stops(self, days_before: int) -> Iterator[Market]:
        """Trigger a stop `days_before` days before a review, with a price move that reverses the next day."""
        held = [
            (day, stock)
            for day in self._reviews
            if day > days_before
            for stock in self._positions[day - days_before]
            if stock in self._reviews[day].ranking and self._market.has_bar[stock + 1, day - days_before]
        ]
        # A stock that the review chose is the likeliest to be chosen again once it is no longer barred.
        held = sorted(self._shuffled(held), key=lambda pair: pair[1] not in self._reviews[pair[0]].weights)
        for day, stock in held:
            values = self._market.values.copy()
            bar = values[stock + 1, day - days_before]
            direction = -1 if self._positions[day - days_before][stock] > 0 else 1
            close = round(bar[_CLOSE] * (1 + direction * self._rng.choice(_SHOCKS)), PRICE_DECIMALS)
            bar[[_CLOSE, _LOW, _HIGH]] = close, min(bar[_LOW], close), max(bar[_HIGH], close)
            yield replace(self._market, values=values)

    def delayed_entries(self, age: int) -> Iterator[Market]:
        """Delay new positions with a halt, so that they are exactly `age` days old at a later review.

        The other stocks may be given a drift that lifts their ranks. The new positions then survive that
        review only because of the minimum holding period.
        """
        for order_day in self._shuffled(list(self._reviews)):
            chosen = self._reviews[order_day].weights
            new_stocks = [stock for stock in chosen if stock not in self._positions[order_day]]
            next_review = min((day for day in self._reviews if day > order_day), default=DAYS)
            for review_day, review in self._reviews.items():
                # A halt delays the order until the stock's next close, and it fills on the day after that.
                delayed_day = review_day - age - 1
                is_possible = delayed_day == order_day or order_day + 1 < delayed_day <= next_review
                if is_possible and any(stock in review.ranking for stock in new_stocks):
                    halted = self._without_bars(self._market, new_stocks, order_day + 1, delayed_day)
                    rivals = [stock for stock in range(len(halted.symbols) - 1) if stock not in chosen]
                    yield self._with_drift(halted, rivals, delayed_day + 1, review_day)

    def halts_at_reviews(self) -> Iterator[Market]:
        """Halt held stocks on review days. They cannot be sold, which affects what else can be bought."""
        held = [(day, stock) for day in self._reviews for stock in self._positions[day]]
        edited = self._market
        for day, stock in self._shuffled(held)[: len(self._reviews) // 2]:
            edited = self._without_bars(edited, [stock], day, day + 1)
        yield edited

    def _shuffled(self, choices: list[_Choice]) -> list[_Choice]:
        return self._rng.sample(choices, len(choices))

    def _with_drift(self, market: Market, stocks: list[int], start: int, end: int) -> Market:
        """Add a daily drift to the stocks' prices from `start` to `end`. The shift persists after `end`."""
        days_of_drift = np.clip(np.arange(DAYS), start, end) - start
        factors = np.exp(self._rng.choice(_DAILY_DRIFTS) * days_of_drift)[:, None]
        values = market.values.copy()
        for stock in stocks:
            prices = values[stock + 1, :, : _CLOSE + 1]
            prices[:] = (prices * factors).round(PRICE_DECIMALS)
        return replace(market, values=values)

    @staticmethod
    def _without_bars(market: Market, stocks: list[int], start: int, end: int) -> Market:
        has_bar = market.has_bar.copy()
        has_bar[[stock + 1 for stock in stocks], start:end] = False
        return replace(market, has_bar=has_bar)
