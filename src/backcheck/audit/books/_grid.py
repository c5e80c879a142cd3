"""Defines `PriceGrid`, which lays the traded assets' opens and closes on one timeline of points.

A panel holds the bars of all assets, and a step is an index into its timeline. Each step has two points:
point `2 * step` is its open, and point `2 * step + 1` is its close.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from backcheck.market import Floats, Indices, Panel

OPEN, HIGH, LOW, CLOSE = range(4)


class PriceGrid:
    """The prices of `assets` at each point. An asset with no bar at a step keeps its last close there."""

    def __init__(self, panel: Panel, assets: Sequence[int]) -> None:
        self.panel = panel
        self.assets = list(assets)
        self.last_point = 2 * len(panel) - 1

    @cached_property
    def steps(self) -> Indices:
        """The steps at which any of the assets has a bar."""
        has_bar = np.zeros(len(self.panel), bool)
        for asset in self.assets:
            has_bar[self.panel.steps(asset)] = True
        return np.flatnonzero(has_bar)

    @cached_property
    def last_points(self) -> Indices:
        """The point of each asset's last close."""
        return np.array([2 * self.panel.steps(asset)[-1] + 1 for asset in self.assets])

    @cached_property
    def has_dividends(self) -> bool:
        return any(self.panel.assets[asset].dividend_factors is not None for asset in self.assets)

    def prices(self, *, with_dividends: bool) -> Floats:
        """Return the prices, with a row for each point and a column for each asset."""
        return self._adjusted if with_dividends and self.has_dividends else self._plain

    def moves(self, starts: Indices, ends: Indices, *, with_dividends: bool) -> Floats:
        """Return each asset's simple return between pairs of points, or 0 where a price is not positive."""
        prices = self.prices(with_dividends=with_dividends)
        first, last = prices[starts], prices[ends]
        return np.asarray(np.divide(last, first, out=np.ones_like(first), where=(first > 0) & (last > 0)) - 1)

    def excursions(self, starts: Indices, ends: Indices) -> tuple[Floats, Floats]:
        """Return the lowest and the highest return that each asset reached between pairs of points."""
        lows = self.lay_out((bars[:, [OPEN, LOW]] for bars in self._bars()), columns=(0, 1))
        highs = self.lay_out((bars[:, [OPEN, HIGH]] for bars in self._bars()), columns=(0, 1))
        first = np.where(self._plain[starts] > 0, self._plain[starts], np.inf)
        spans = [slice(min(start + 1, end), end + 1) for start, end in zip(starts, ends, strict=True)]
        lowest = np.array([lows[span].min(axis=0) for span in spans]).reshape(first.shape)
        highest = np.array([highs[span].max(axis=0) for span in spans]).reshape(first.shape)
        return lowest / first - 1, highest / first - 1

    def later(self, points: Indices) -> Indices:
        """Return the same points one bar later. The last bar's points move to its close."""
        next_bars = np.searchsorted(self.steps, points // 2, "right")
        moved = 2 * self.steps[np.minimum(next_bars, len(self.steps) - 1)] + points % 2
        return np.where(next_bars < len(self.steps), moved, self.last_point)

    def lay_out(self, tables: Iterable[Floats], columns: tuple[int, int] = (OPEN, CLOSE)) -> Floats:
        """Put each asset's table, which has a row for each of its bars, on the points."""
        all_steps = np.arange(len(self.panel))
        laid_out = np.empty((2 * len(all_steps), len(self.assets)))
        for column, (asset, table) in enumerate(zip(self.assets, tables, strict=True)):
            steps = self.panel.steps(asset)
            bars = np.maximum(np.searchsorted(steps, all_steps, "right") - 1, 0)
            closes = table[bars, columns[1]]
            laid_out[0::2, column] = np.where(steps[bars] == all_steps, table[bars, columns[0]], closes)
            laid_out[1::2, column] = closes
        return laid_out

    def _bars(self) -> Iterable[Floats]:
        return (self.panel.assets[asset].bars.frame.to_numpy(float) for asset in self.assets)

    @cached_property
    def _plain(self) -> Floats:
        return self.lay_out(self._bars())

    @cached_property
    def _adjusted(self) -> Floats:
        return self.lay_out(self.panel.assets[asset].values for asset in self.assets)


def distinct_assets(panel: Panel, assets: Iterable[int], steps: Indices) -> list[int]:
    """Return `assets` without those that repeat another. Of such twins, keep the one that fits `steps`."""
    twins: dict[int, list[int]] = {}
    for asset in assets:
        twins.setdefault(panel.leaders.get(asset, asset), []).append(asset)

    def fit(asset: int) -> tuple[int, int]:
        return int(np.isin(steps, panel.steps(asset)).sum()), -len(panel.steps(asset))

    return [max(group, key=fit) if len(group) > 1 else group[0] for group in twins.values()]
