"""Measure how often parameters are called a lone peak, if picked at random and if the best of a sweep.

The strategy is a crossover of two moving averages, on eight years of daily bars that have no edge. It is
long or flat on half of the markets, and long or short on the rest.

    python benchmarks/parameters.py [MARKETS]
"""

import sys

import numpy as np

from backcheck.audit.parameters._peaks import find_lone_peaks, neighbour_values

BAR_COUNT = 2000
GRID = [(fast, slow) for fast in range(3, 41) for slow in range(20, 216, 4) if slow > fast]
LONGEST_WINDOW = 330
RANDOM_PICKS = 10
NEIGHBOUR_COUNTS = (6, 2)


class Crossovers:
    """The returns of every crossover on one simulated market."""

    def __init__(self, rng: np.random.Generator, *, shorts: bool) -> None:
        self._moves = 0.0002 + 0.008 * rng.standard_t(5, BAR_COUNT)
        self._short_position = -1 if shorts else 0
        sums = np.append(0, np.cumsum(np.cumprod(1 + self._moves)))
        self._averages = np.full((LONGEST_WINDOW, BAR_COUNT), np.nan)
        for window in range(1, LONGEST_WINDOW):
            self._averages[window, window - 1 :] = (sums[window:] - sums[:-window]) / window

    def returns(self, fast: float, slow: float) -> np.ndarray:
        gap = (self._averages[int(fast)] - self._averages[int(slow)])[:-1]
        return np.asarray(((gap > 0) + self._short_position * (gap < 0)) * self._moves[1:])

    def sharpe(self, windows: tuple[int, int]) -> float:
        returns = self.returns(*windows)
        return float(returns.mean() / (returns.std() or 1))

    def is_lone_peak(self, fast: int, slow: int, neighbour_count: int) -> bool:
        groups = [
            [self.returns(value, slow) for value in neighbour_values(fast)[:neighbour_count]],
            [self.returns(fast, value) for value in neighbour_values(slow)[:neighbour_count]],
        ]
        trading = [[returns for returns in group if returns.any()] for group in groups]
        return any(find_lone_peaks(self.returns(fast, slow), trading))


def main(market_count: int) -> None:
    rng = np.random.default_rng(1)
    at_random, at_best = [], []
    for number in range(market_count):
        market = Crossovers(rng, shorts=bool(number % 2))
        best = max(GRID, key=market.sharpe)
        at_best.append([market.is_lone_peak(*best, count) for count in NEIGHBOUR_COUNTS])
        for pick in rng.integers(len(GRID), size=RANDOM_PICKS):
            at_random.append([market.is_lone_peak(*GRID[pick], count) for count in NEIGHBOUR_COUNTS])
    rates = zip(NEIGHBOUR_COUNTS, np.mean(at_random, axis=0), np.mean(at_best, axis=0), strict=True)
    for count, random_rate, best_rate in rates:
        print(
            f"{count} neighbours: {random_rate:.1%} at random, {best_rate:.1%} as the best of {len(GRID):,}"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
