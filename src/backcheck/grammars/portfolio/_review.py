"""This module simulates one review (a rebalance): it ranks the eligible stocks, picks some and weights them.

Stocks are identified by index. A place is a slot for one position. A position is frozen while its stock has
no bar, as in a halt. `rules.mistake` is None in a real task. Otherwise it names a mistake to make on purpose.
Deliberately wrong rules are used to find markets that reveal that mistake.
"""

import math
from collections import Counter

import numpy as np

from backcheck.grammars.portfolio._account import Account
from backcheck.grammars.portfolio._measures import Measures, TieDetector
from backcheck.grammars.portfolio._rules import DAYS_IN_A_YEAR, HEDGE_RANGE, Caps, Pairs, Places, Rules


class Review:
    """A review gives a `ranking`, best first, and `weights`, which are negative for short positions.

    `barred` holds the stocks that may not be chosen because they were recently stopped out. `factors` holds
    the multipliers by which the market regime and the drawdown brake scale all weights.
    """

    def __init__(
        self,
        rules: Rules,
        measures: Measures,
        account: Account,
        ties: TieDetector,
        *,
        day: int,
        barred: set[int],
        factors: list[float],
    ) -> None:
        self._rules = rules
        self._measures = measures
        self._account = account
        self._ties = ties
        self._day = day
        self._sector = [stock.sector for stock in rules.stocks]
        value = account.value(day)
        closes = measures.closes[day]
        # The weights of the positions whose stocks have no bar today.
        self._frozen = {
            stock: size * closes[stock] / value
            for stock, size in account.shares.items()
            if not measures.has_bar[day][stock]
        }
        self.ranking = self._rank([stock for stock in self._eligible() if stock not in barred])
        if isinstance(rules.book, Pairs):
            weights = self._pair_weights(rules.book)
        else:
            weights = self._side_weights(rules.book, 1, {})
            if rules.book.shorts:
                weights |= self._side_weights(rules.book, -1, weights)
        factors = [*factors, self._volatility_factor(weights)]
        factor = math.prod(factors) if rules.scaling == "product" else min(factors)
        self.weights = {stock: weight * factor for stock, weight in weights.items()}

    def _eligible(self) -> list[int]:
        universe, measures, day = self._rules.universe, self._measures, self._day
        stocks = [
            stock
            for stock, bars in enumerate(measures.bar_counts[day])
            if bars >= universe.history and measures.has_bar[day][stock]
        ]
        if liquidity := universe.liquidity:
            traded_value = measures.mean("turnover", liquidity.period)[day]
            stocks = [
                stock
                for stock in stocks
                if self._ties.is_above(traded_value[stock], liquidity.millions * 1e6)
            ]
        if universe.trend:
            closes, averages = measures.closes[day], measures.mean("close", universe.trend)[day]
            stocks = [stock for stock in stocks if self._ties.is_above(closes[stock], averages[stock])]
        return stocks

    def _rank(self, stocks: list[int]) -> list[int]:
        """Sort the stocks by the weighted sum of their ranks. The first score breaks a tie."""
        rank_sums = dict.fromkeys(stocks, 0)
        rankings = []
        for score in self._rules.scores:
            values = self._measures.score(score)[self._day]
            rankings.append(self._ties.descending({stock: values[stock] for stock in stocks}))
            for rank, stock in enumerate(rankings[-1]):
                rank_sums[stock] += score.weight * rank
        return sorted(
            rankings[-1 if self._rules.mistake == "tie_to_second_score" else 0], key=rank_sums.__getitem__
        )

    def _pair_weights(self, pairs: Pairs) -> dict[int, float]:
        sectors = self._rules.sectors
        weights = {}
        for members in sectors.values():
            ranked = [stock for stock in self.ranking if stock in members]
            is_blocked = self._rules.mistake != "frozen_takes_no_place" and self._frozen.keys() & members
            if len(ranked) < 2 or is_blocked:
                continue
            returns = self._measures.daily_returns[self._day + 1 - pairs.days : self._day + 1]
            long_returns, short_returns = (
                returns[:, stock] - returns[:, stock].mean() for stock in (ranked[0], ranked[-1])
            )
            ratio = min(
                max(
                    float(long_returns @ short_returns / (short_returns @ short_returns)),
                    HEDGE_RANGE[0],
                ),
                HEDGE_RANGE[1],
            )
            weights[ranked[0]] = self._rules.budget / 100 / len(sectors)
            weights[ranked[-1]] = -ratio * weights[ranked[0]]
        return weights

    def _side_weights(self, book: Places, side: int, chosen_long: dict[int, float]) -> dict[int, float]:
        """Return the weights of the long side (`side` is 1) or the short side (`side` is -1)."""
        mistake = self._rules.mistake
        frozen = {stock: abs(weight) for stock, weight in self._frozen.items() if weight * side > 0}
        free_places = book.longs if side > 0 else book.shorts
        if mistake != "frozen_takes_no_place":
            free_places -= len(frozen)
        chosen = self._choose(book, side, free_places, frozen, chosen_long)
        if not chosen:
            return {}
        budget = self._rules.budget / 100
        if mistake != "frozen_takes_no_budget":
            budget = max(budget - sum(frozen.values()), 0)
        if mistake != "spends_empty_places":
            budget *= len(chosen) / free_places
        if book.weighting == "inverse_volatility":
            volatility = self._measures.volatility(book.volatility_period)[self._day]
            proportions = [1 / volatility[stock] for stock in chosen]
        else:
            proportions = [
                len(chosen) - place if book.weighting == "rank" else 1 for place in range(len(chosen))
            ]
        weights = {
            stock: budget * proportion / sum(proportions)
            for stock, proportion in zip(chosen, proportions, strict=True)
        }
        if self._rules.caps:
            self._apply_caps(
                self._rules.caps, weights, {} if mistake == "frozen_outside_sector_cap" else frozen
            )
        return {stock: side * weight for stock, weight in weights.items()}

    def _choose(
        self,
        book: Places,
        side: int,
        free_places: int,
        frozen: dict[int, float],
        chosen_long: dict[int, float],
    ) -> list[int]:
        """Choose stocks for the free places.

        A held stock has priority if it ranks within `book.buffer`, or is younger than `book.holding_days`.

        Return the stocks best first, or worst first for the short side.
        """
        ranking, account = self.ranking[::side], self._account
        incumbents = [
            stock
            for rank, stock in enumerate(ranking, 1)
            if account.shares.get(stock, 0) * side > 0
            and (rank <= book.buffer or self._day - account.entry_day[stock] < book.holding_days)
        ]
        chosen: set[int] = set()
        sector_counts = Counter(self._sector[stock] for stock in frozen)
        for stock in incumbents + ranking:
            if len(chosen) >= free_places:
                break
            if stock not in chosen and stock not in chosen_long:
                sector_counts[self._sector[stock]] += 1
                if book.per_sector is None or sector_counts[self._sector[stock]] <= book.per_sector:
                    chosen.add(stock)
        return [stock for stock in ranking if stock in chosen]

    def _apply_caps(self, caps: Caps, weights: dict[int, float], frozen: dict[int, float]) -> None:
        """Reduce `weights`, in place, to the stock and sector caps.

        The excess is redistributed to the stocks that were not reduced. This repeats until every cap is met.
        """
        total = sum(weights.values())
        uncut = set(weights)
        uncut_sectors = self._rules.sectors if caps.sector else {}
        while True:
            cut = {
                stock
                for stock in uncut
                if caps.stock and self._ties.is_above(weights[stock], caps.stock / 100)
            }
            weights.update(dict.fromkeys(cut, (caps.stock or 0) / 100))
            for sector, members in list(uncut_sectors.items()):
                chosen = weights.keys() & members
                room = (caps.sector or 0) / 100 - sum(frozen.get(stock, 0) for stock in members)
                sector_weight = sum(weights[stock] for stock in chosen)
                if chosen and self._ties.is_above(sector_weight, room):
                    # No rule says what to do when frozen positions alone exceed the cap.
                    # `has_tie` marks the result as ambiguous, so this market is not used for grading.
                    self._ties.has_tie |= room <= 0
                    weights.update(
                        {stock: weights[stock] * max(room, 0) / (sector_weight or 1) for stock in chosen}
                    )
                    cut |= chosen
                    del uncut_sectors[sector]
            uncut -= cut
            uncut_weight = sum(weights[stock] for stock in uncut)
            if not cut or not uncut_weight or self._rules.mistake == "excess_stays_in_cash":
                return
            growth = 1 + (total - sum(weights.values())) / uncut_weight
            weights.update({stock: weights[stock] * growth for stock in uncut})
            if self._rules.mistake == "caps_applied_once":
                return

    def _volatility_factor(self, weights: dict[int, float]) -> float:
        """Return the factor, at most 1, that scales the weights to the volatility target."""
        target = self._rules.volatility_target
        if not (target and any(weights.values())):
            return 1
        returns = self._measures.daily_returns[self._day + 1 - target.days : self._day + 1, list(weights)]
        portfolio_returns = returns @ np.array(list(weights.values()))
        portfolio_returns -= portfolio_returns.mean()
        divisor = target.days if self._rules.mistake == "population_deviation" else target.days - 1
        variance = float(portfolio_returns @ portfolio_returns) / divisor
        return min(1, target.percent / 100 / math.sqrt(variance * DAYS_IN_A_YEAR))
