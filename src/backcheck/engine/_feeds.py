"""Serialises bars as bytes, to send them into the sandbox.

A feed is one asset's bars, and a market is the feeds of one backtest. Every backtest takes a list of feeds,
even if it trades only one asset.
"""

from collections.abc import Sequence
from typing import TypeAlias

from backcheck.guest.request import PackedBars
from backcheck.market import Bars

Feeds: TypeAlias = Bars | Sequence[Bars]
"""The assets that share an account. The first feed, called the clock, has a bar whenever any feed does."""


def as_feeds(feeds: Feeds) -> Sequence[Bars]:
    return [feeds] if isinstance(feeds, Bars) else feeds


def pack_markets(
    markets: Sequence[Feeds], lengths: Sequence[int] | None = None, *, with_adj_close: bool = False
) -> list[list[PackedBars]]:
    """Return the serialised feeds of each run. Run i gets the first `lengths[i]` bars of its first feed.

    The other feeds end at the same time. `markets` has one market for each length, or a single market for all
    lengths. Without `lengths`, runs get all their bars. Each asset is serialised once, and only up to the
    last bar that any run needs, so that the sandboxed code cannot find later bars in memory.
    """
    runs = [as_feeds(market) for market in markets]
    if lengths is None:
        lengths = [len(feeds[0]) for feeds in runs]
    elif len(runs) == 1:
        runs *= len(lengths)
    sized_runs = [_with_lengths(feeds, length) for feeds, length in zip(runs, lengths, strict=True)]
    longest: dict[Bars, int] = {}
    for sized_feeds in sized_runs:
        for bars, length in sized_feeds:
            longest[bars] = max(length, longest.get(bars, 0))
    with_adj_close = with_adj_close and all(bars.adj_close is not None for bars in longest)
    packed = {
        bars: bars.packed_first(length, with_adj_close=with_adj_close) for bars, length in longest.items()
    }
    return [
        [
            PackedBars(
                bars.symbol, bars.timeframe.unit, bars.timeframe.count, packed[bars], length, with_adj_close
            )
            for bars, length in sized_feeds
        ]
        for sized_feeds in sized_runs
    ]


def _with_lengths(feeds: Sequence[Bars], length: int) -> list[tuple[Bars, int]]:
    """Pair each feed with the number of its bars that fall within the first feed's first `length` bars."""
    clock, *others = feeds
    sized_feeds = [(clock, int(length))]
    if others:
        last_time = clock.frame.index.to_numpy()[length - 1]
        sized_feeds += [
            (bars, int(bars.frame.index.to_numpy().searchsorted(last_time, "right"))) for bars in others
        ]
    return sized_feeds
