"""Draws the siblings of a quiz question: the markets on which its four options are computed.

Each option is the true answer on one sibling. The model that answers is given the bars of one sibling, and
that sibling's answer is the right option.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np
import pandas as pd

from backcheck.families.quiz._bars import BarsKey, BarsSource, cut, synthetic_market, values_fingerprint
from backcheck.market import Bars

_PRICES = ["open", "high", "low", "close"]
# Resampling blocks of consecutive bars keeps the short trends that strategies trade on.
_RESAMPLED_BLOCK_BARS = 10
# The most markets to draw. This limit ends the search if none of them is usable.
_MAX_DRAWS = 1000


@dataclass(frozen=True)
class Sibling:
    """One market that a question could be about. Only a synthetic market has a `seed`."""

    bars: Bars
    seed: int = 0


@dataclass(frozen=True, kw_only=True)
class Markets:
    """The source of a question's siblings."""

    series: Sequence[Bars]
    """The user's bars, from which windows are cut. If there are none, the markets are synthetic."""
    start: pd.Timestamp
    """The first day of a synthetic market."""
    length: int
    named: bool
    """True if the prompt shows the symbol and the dates."""
    inline: bool
    """True if the prompt holds the bars themselves."""

    @property
    def is_guessable(self) -> bool:
        """True if the prompt names a real market, whose history a model may remember.

        The real market is then the first sibling, and gives the right option. The other siblings are
        bootstrapped from its returns.
        """
        return self.named and bool(self.series)

    def siblings(self, rng: Random) -> Iterator[Sibling]:
        """Yield randomly drawn markets whose prices are all positive."""
        price_level = rng.uniform(40, 160)
        for sibling in self._draw_markets(rng):
            if self.inline:
                values = sibling.bars.frame.to_numpy()
                # Scale every sibling to start near the same price. Otherwise the prices in the prompt would
                # rule out the options that come from much cheaper or dearer markets.
                scale = 1 if self.is_guessable else price_level * rng.uniform(0.98, 1.02) / values[0, 0]
                prices, volumes = values[:, :4], values[:, 4]
                rounded = np.column_stack([(prices * scale).round(2), volumes.round()])
                sibling = replace(sibling, bars=sibling.bars.with_values(rounded))
            if sibling.bars.frame.to_numpy()[:, :4].min() > 0:
                yield sibling

    def key(self, sibling: Sibling) -> BarsKey:
        """Return the record from which the sibling's bars can be loaded again."""
        bars = sibling.bars
        source: BarsSource = "data" if self.series else "synthetic"
        return BarsKey(
            source="prompt" if self.inline else source,
            symbol=bars.symbol,
            timeframe=str(bars.timeframe),
            start=str(bars.frame.index[0] if self.series else self.start).removesuffix(" 00:00:00"),
            length=len(bars),
            dated=self.named,
            seed=sibling.seed,
            fingerprint=values_fingerprint(bars),
        )

    def _draw_markets(self, rng: Random) -> Iterator[Sibling]:
        if self.is_guessable:
            real = self._draw_window(rng)
            yield Sibling(real)
        for _ in range(_MAX_DRAWS):
            if self.is_guessable:
                yield Sibling(_resample(real, rng))
            elif self.series:
                yield Sibling(self._draw_window(rng))
            else:
                seed = rng.getrandbits(48)
                yield Sibling(synthetic_market(seed, self.start, self.length), seed)

    def _draw_window(self, rng: Random) -> Bars:
        series = rng.choice(self.series)
        return cut(series, rng.randrange(max(len(series) - self.length, 0) + 1), self.length)


def _resample(bars: Bars, rng: Random) -> Bars:
    """Return a block bootstrap of the bars: the same dates, with the real returns resampled in blocks.

    The new series starts from a random price near the real one.
    """
    frame = bars.frame
    count = len(bars)
    block_starts = [rng.randrange(count - 1) for _ in range(0, count, _RESAMPLED_BLOCK_BARS)]
    # The rows to copy. A block wraps around at the end, and skips row 0, which has no return.
    source_rows = (
        np.add.outer(block_starts, np.arange(_RESAMPLED_BLOCK_BARS)).ravel()[:count] % (count - 1)
    ) + 1
    prices = frame[_PRICES].to_numpy()
    close = frame["close"].to_numpy()
    new_close = (
        close[0] * rng.lognormvariate(0, 0.1) * np.cumprod(close[source_rows] / close[source_rows - 1])
    )
    new_prices = prices[source_rows] * (new_close / close[source_rows])[:, None]
    columns = dict(zip(_PRICES, new_prices.T, strict=True), volume=frame["volume"].to_numpy()[source_rows])
    return replace(bars, frame=pd.DataFrame(columns, frame.index))
