"""Packs bars for the guest. One asset is a portfolio of one, so every backtest takes a list of feeds."""

from collections.abc import Sequence
from typing import TypeAlias

from backcheck.guest.request import PackedBars
from backcheck.market import Bars

Feeds: TypeAlias = Bars | Sequence[Bars]
"""The assets that share an account. The first is the clock: it has a bar whenever any of them has."""


def as_feeds(feeds: Feeds) -> Sequence[Bars]:
    return [feeds] if isinstance(feeds, Bars) else feeds


def pack_markets(
    markets: Sequence[Feeds], lengths: Sequence[int] | None = None, *, with_adj_close: bool = False
) -> list[list[PackedBars]]:
    """Return the feeds of each run, cut after that run's length in bars of the clock.

    There is one market for each length, or a single market for them all. Each asset is packed once, and
    only as far as its longest cut, so that no later bar reaches the guest's memory.
    """
    runs = [as_feeds(market) for market in markets]
    if lengths is None:
        lengths = [len(feeds[0]) for feeds in runs]
    elif len(runs) == 1:
        runs *= len(lengths)
    cuts = [_cut(feeds, length) for feeds, length in zip(runs, lengths, strict=True)]
    longest: dict[Bars, int] = {}
    for cut in cuts:
        for bars, length in cut:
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
            for bars, length in cut
        ]
        for cut in cuts
    ]


def _cut(feeds: Sequence[Bars], length: int) -> list[tuple[Bars, int]]:
    """Return each feed with its number of bars up to the end of the clock's first `length` bars."""
    clock, *others = feeds
    cut = [(clock, int(length))]
    if others:
        last_time = clock.frame.index.to_numpy()[length - 1]
        cut += [(bars, int(bars.frame.index.to_numpy().searchsorted(last_time, "right"))) for bars in others]
    return cut
