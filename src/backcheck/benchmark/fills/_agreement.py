"""Scores how closely an answer's fills agree with the correct fills. The score sets the answer's reward."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from backcheck.engine import Backtest
from backcheck.grammars import Expectation, NetFills, first_difference, is_close, net_fills_of

# A near miss must earn clearly less than a pass, and trading at the right times matters more than size.
_MAX_INEXACT_REWARD = 0.8
_SIZING_WEIGHT = 0.25


@dataclass(frozen=True)
class Agreement:
    is_exact: bool
    timing: float
    """The F1 score of the trades, adjusted for chance: 0 if no better than random, and 1 if all match.

    Two trades match if they have the same bar, asset and side.
    """
    sizing: float
    """The fraction of the matching trades whose size is right too."""

    @property
    def reward(self) -> float:
        if self.is_exact:
            return 1.0
        return _MAX_INEXACT_REWARD * self.timing * (1 - _SIZING_WEIGHT * (1 - self.sizing))


class _Trade(NamedTuple):
    bar: int
    feed: int
    """The index of the asset's data feed."""
    is_purchase: bool


def measure_agreement(runs: Iterable[tuple[Backtest, Expectation]]) -> Agreement:
    """Compare each backtest's fills with the right ones for its market, and pool the results."""
    is_exact = True
    matches = right_sizes = trade_count = 0
    chance_matches = 0.0
    for run, expectation in runs:
        fills = net_fills_of(run.fills)
        is_exact &= first_difference(fills, expectation.fills) is None
        actual, expected = _size_by_trade(fills), _size_by_trade(expectation.fills)
        matching = actual.keys() & expected.keys()
        matches += len(matching)
        right_sizes += sum(is_close(actual[trade], expected[trade]) for trade in matching)
        trade_count += len(actual) + len(expected)
        chance_matches += _chance_matches(actual, expected, expectation)
    trades_beyond_chance = trade_count - 2 * chance_matches
    return Agreement(
        is_exact=is_exact,
        timing=max(2 * (matches - chance_matches) / trades_beyond_chance, 0)
        if trades_beyond_chance > 0
        else 0,
        sizing=right_sizes / matches if matches else 0,
    )


def _size_by_trade(fills: NetFills) -> dict[_Trade, float]:
    sizes: dict[_Trade, float] = defaultdict(float)
    for (bar, feed), trades in fills.items():
        for _, size in trades:
            sizes[_Trade(bar, feed, size > 0)] += size
    return sizes


def _chance_matches(actual: Iterable[_Trade], expected: Iterable[_Trade], expectation: Expectation) -> float:
    """Return the number of matches that the same number of random trades would get on average.

    For a single asset, the random trades fall on random bars. For a portfolio, they keep their days and pick
    random stocks. A portfolio answer thus earns nothing merely for trading on the correct rebalancing days.
    """

    def count_groups(trades: Iterable[_Trade]) -> Counter[tuple[int, bool]]:
        return Counter((trade.bar if expectation.is_portfolio else 0, trade.is_purchase) for trade in trades)

    expected_counts = count_groups(expected)
    pairs = sum(count * expected_counts[group] for group, count in count_groups(actual).items())
    return pairs / expectation.random_choices
