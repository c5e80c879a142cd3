"""Nets and compares fills. Netting sums a bar's fills at one price, however many orders produced them."""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import TypeAlias

from backcheck.engine import Fill

# The tolerance for prices and sizes: far above floating-point noise, and far below one share or one tick.
_TOLERANCE = 1e-6

NetFills: TypeAlias = dict[tuple[int, int], list[tuple[float, float]]]
"""Maps (bar index, feed index) to the (price, net size) pairs filled there, in ascending order of price.

A feed is one asset's bars. Sizes are negative for sales.
"""


def net_fills(fills: Iterable[tuple[int, int, float, float]]) -> NetFills:
    """Sum the sizes of the (bar, feed, price, size) fills that have the same bar, feed and price.

    For example, one sale of 20 that reverses a position then equals two sales of 10. Sums of 0 are dropped.
    """
    sums: NetFills = defaultdict(list)
    for bar, feed, price, size in sorted(fills):
        trades = sums[bar, feed]
        if trades and is_close(trades[-1][0], price):
            trades[-1] = (trades[-1][0], trades[-1][1] + size)
        else:
            trades.append((price, size))
    return {
        bar_and_feed: nonzero
        for bar_and_feed, trades in sums.items()
        if (nonzero := [(price, size) for price, size in trades if abs(size) > _TOLERANCE])
    }


def net_fills_of(fills: Iterable[Fill]) -> NetFills:
    """Net the fills of a Backtrader run."""
    return net_fills((fill.bar, fill.feed, fill.price, fill.size) for fill in fills)


def first_difference(answer: NetFills, reference: NetFills) -> tuple[int, int] | None:
    """Return the first (bar, feed) on which the fills differ, or None if they are equal."""
    for bar_and_feed in sorted(answer.keys() | reference.keys()):
        actual, expected = answer.get(bar_and_feed, []), reference.get(bar_and_feed, [])
        if len(actual) != len(expected) or not all(map(is_close, chain(*actual), chain(*expected))):
            return bar_and_feed
    return None


def is_close(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
