"""A review in the simulation: from the eligible stocks to their weights."""

import math
from collections import Counter

import numpy as np

from backcheck.grammars.portfolio._account import Account
from backcheck.grammars.portfolio._measures import Measures, Ties
from backcheck.grammars.portfolio._rules import DAYS_IN_A_YEAR, HEDGE_RATIOS, Caps, Pairs, Places, Rules


class Review:
    """`ranking` is best first. `weights` are shares of the account's value, negative if short."""

    def __init__(
        self,
        rules: Rules,
        measures: Measures,
        account: Account,
        ties: Ties,
        *,
        day: int,
        barred: set[int],
        factors: list[float],
    ) -> None:
        self._rules, self._measures, self._account, self._ties = rules, measures, account, ties
        self._day, self._sector = day, [stock.sector for stock in rules.stocks]
        value, closes = account.value(day), measures.closes[day]
        self._frozen = {
            stock: size * closes[stock] / value
            for stock, size in account.shares.items()
            if not measures.trades[day][stock]
        }
        self.ranking = self._ranked([stock for stock in self._eligible() if stock not in barred])
        if isinstance(rules.book, Pairs):
            weights = self._pairs(rules.book)
        else:
            weights = self._side(rules.book, 1, {})
            if rules.book.shorts:
                weights |= self._side(rules.book, -1, weights)
        factors = [*factors, self._volatility_factor(weights)]
        factor = math.prod(factors) if rules.scaling == "product" else min(factors)
        self.weights = {stock: weight * factor for stock, weight in weights.items()}

    def _eligible(self) -> list[int]:
        universe, measures, day = self._rules.universe, self._measures, self._day
        stocks = [
            stock
            for stock, bars in enumerate(measures.bar_counts[day])
            if bars >= universe.history and measures.trades[day][stock]
        ]
        if liquidity := universe.liquidity:
            turnover = measures.mean("turnover", liquidity.period)[day]
            stocks = [
                each for each in stocks if self._ties.is_above(turnover[each], liquidity.millions * 1e6)
            ]
        if universe.trend:
            closes, averages = measures.closes[day], measures.mean("close", universe.trend)[day]
            stocks = [each for each in stocks if self._ties.is_above(closes[each], averages[each])]
        return stocks

    def _ranked(self, stocks: list[int]) -> list[int]:
        points, orders = dict.fromkeys(stocks, 0), []
        for score in self._rules.scores:
            values = self._measures.score(score)[self._day]
            orders.append(self._ties.descending({stock: values[stock] for stock in stocks}))
            for rank, stock in enumerate(orders[-1]):
                points[stock] += score.weight * rank
        return sorted(
            orders[-1 if self._rules.mistake == "tie_to_second_score" else 0], key=points.__getitem__
        )

    def _pairs(self, pairs: Pairs) -> dict[int, float]:
        sectors, weights = self._rules.sectors, {}
        for members in sectors.values():
            ranked = [stock for stock in self.ranking if stock in members]
            is_blocked = self._rules.mistake != "frozen_takes_no_place" and self._frozen.keys() & members
            if len(ranked) < 2 or is_blocked:
                continue
            returns = self._measures.daily_returns[self._day + 1 - pairs.days : self._day + 1]
            bought, sold = (returns[:, stock] - returns[:, stock].mean() for stock in (ranked[0], ranked[-1]))
            ratio = min(max(float(bought @ sold / (sold @ sold)), HEDGE_RATIOS[0]), HEDGE_RATIOS[1])
            weights[ranked[0]] = self._rules.budget / 100 / len(sectors)
            weights[ranked[-1]] = -ratio * weights[ranked[0]]
        return weights

    def _side(self, book: Places, side: int, taken: dict[int, float]) -> dict[int, float]:
        mistake = self._rules.mistake
        frozen = {stock: abs(weight) for stock, weight in self._frozen.items() if weight * side > 0}
        places = book.longs if side > 0 else book.shorts
        places -= 0 if mistake == "frozen_takes_no_place" else len(frozen)
        chosen = self._chosen(book, side, places, frozen, taken)
        if not chosen:
            return {}
        budget = self._rules.budget / 100 - (
            0 if mistake == "frozen_takes_no_budget" else sum(frozen.values())
        )
        budget = max(budget, 0) * (1 if mistake == "spends_empty_places" else len(chosen) / places)
        if book.weighting == "inverse_volatility":
            volatility = self._measures.volatility(book.volatility_period)[self._day]
            parts = [1 / volatility[stock] for stock in chosen]
        else:
            parts = [len(chosen) - place if book.weighting == "rank" else 1 for place in range(len(chosen))]
        weights = {stock: budget * part / sum(parts) for stock, part in zip(chosen, parts, strict=True)}
        if self._rules.caps:
            self._cap(self._rules.caps, weights, {} if mistake == "frozen_outside_sector_cap" else frozen)
        return {stock: side * weight for stock, weight in weights.items()}

    def _chosen(
        self, book: Places, side: int, places: int, frozen: dict[int, float], taken: dict[int, float]
    ) -> list[int]:
        """In the order of their ranks, from this side's end."""
        ranking, account = self.ranking[::side], self._account
        incumbents = [
            stock
            for rank, stock in enumerate(ranking, 1)
            if account.shares.get(stock, 0) * side > 0
            and (rank <= book.buffer or self._day - account.opened[stock] < book.holding_days)
        ]
        chosen: set[int] = set()
        in_sector = Counter(self._sector[stock] for stock in frozen)
        for stock in incumbents + ranking:
            if len(chosen) >= places:
                break
            if stock not in chosen and stock not in taken:
                in_sector[self._sector[stock]] += 1
                if book.per_sector is None or in_sector[self._sector[stock]] <= book.per_sector:
                    chosen.add(stock)
        return [stock for stock in ranking if stock in chosen]

    def _cap(self, caps: Caps, weights: dict[int, float], frozen: dict[int, float]) -> None:
        total, uncut = sum(weights.values()), set(weights)
        open_sectors = self._rules.sectors if caps.sector else {}
        while True:
            cut = {
                stock
                for stock in uncut
                if caps.stock and self._ties.is_above(weights[stock], caps.stock / 100)
            }
            weights.update(dict.fromkeys(cut, (caps.stock or 0) / 100))
            for sector, members in list(open_sectors.items()):
                chosen = weights.keys() & members
                room = (caps.sector or 0) / 100 - sum(frozen.get(stock, 0) for stock in members)
                held = sum(weights[stock] for stock in chosen)
                if chosen and self._ties.is_above(held, room):
                    # No rule says what to do when frozen positions alone pass the cap.
                    self._ties.found |= room <= 0
                    weights.update({stock: weights[stock] * max(room, 0) / (held or 1) for stock in chosen})
                    cut |= chosen
                    del open_sectors[sector]
            uncut -= cut
            receiving = sum(weights[stock] for stock in uncut)
            if not cut or not receiving or self._rules.mistake == "excess_stays_in_cash":
                return
            growth = 1 + (total - sum(weights.values())) / receiving
            weights.update({stock: weights[stock] * growth for stock in uncut})
            if self._rules.mistake == "caps_applied_once":
                return

    def _volatility_factor(self, weights: dict[int, float]) -> float:
        target = self._rules.volatility_target
        if not (target and any(weights.values())):
            return 1
        returns = self._measures.daily_returns[self._day + 1 - target.days : self._day + 1, list(weights)]
        earned = returns @ np.array(list(weights.values()))
        earned -= earned.mean()
        variance = float(earned @ earned) / (target.days - (self._rules.mistake != "population_deviation"))
        return min(1, target.percent / 100 / math.sqrt(variance * DAYS_IN_A_YEAR))
