"""A strategy's returns, by calendar year and by each stay in the market."""

import numpy as np

from backcheck.audit import BarWindow, TrackRecord, equity, market_returns

_MOST_SPELLS = 200


def years(track: TrackRecord, scored: BarWindow) -> list[tuple[int, float, float]]:
    """Each with its return and buy-and-hold's."""
    of_bars = scored.bars.frame.index.to_numpy()[scored.start : scored.end].astype("M8[Y]").astype(int) + 1970
    own, held = scored.cut(track.returns), scored.cut(market_returns(scored.bars))
    return [
        (year, equity(own[of_bars == year])[-1] - 1, equity(held[of_bars == year])[-1] - 1)
        for year in np.unique(of_bars)
    ]


def spells(track: TrackRecord, scored: BarWindow) -> list[tuple[str, str, int, float]]:
    """The first and the last bar of each, their number and its return."""
    side = np.sign(scored.cut(track.exposure))
    starts = (np.flatnonzero(np.diff(side, prepend=0)) + scored.start).tolist()
    held = [
        (start, end)
        for start, end in zip(starts, [*starts[1:], scored.end], strict=False)
        if track.exposure[start]
    ]
    label = scored.bars.label
    return [
        (label(start), label(end - 1), end - start, equity(track.returns[start:end])[-1] - 1)
        for start, end in held[:_MOST_SPELLS]
    ]
