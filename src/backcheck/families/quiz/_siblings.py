"""Draws the siblings of a question: the markets on which its right and wrong options are computed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np
import pandas as pd

from backcheck.families.quiz._bars import BarsKey, BarsSource, cut, synthetic_market, values_fingerprint
from backcheck.market import Bars

_PRICES = ["open", "high", "low", "close"]
# Resampling whole runs of bars keeps the short trends that strategies trade on.
_RESAMPLED_BLOCK_BARS = 10
# The limit ends the search if no market can be used.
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
        """True if the prompt names a real market. That market is the first sibling, and is the one asked."""
        return self.named and bool(self.series)

    def siblings(self, draw: Random) -> Iterator[Sibling]:
        """Yield randomly drawn markets whose prices are all positive."""
        price_level = draw.uniform(40, 160)
        for sibling in self._draw_markets(draw):
            if self.inline:
                values = sibling.bars.frame.to_numpy()
                # Siblings start near one price, or a glance at the table's scale would rule options out.
                scale = 1 if self.is_guessable else price_level * draw.uniform(0.98, 1.02) / values[0, 0]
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

    def _draw_markets(self, draw: Random) -> Iterator[Sibling]:
        if self.is_guessable:
            real = self._draw_window(draw)
            yield Sibling(real)
        for _ in range(_MAX_DRAWS):
            if self.is_guessable:
                yield Sibling(_resample(real, draw))
            elif self.series:
                yield Sibling(self._draw_window(draw))
            else:
                seed = draw.getrandbits(48)
                yield Sibling(synthetic_market(seed, self.start, self.length), seed)

    def _draw_window(self, draw: Random) -> Bars:
        series = draw.choice(self.series)
        return cut(series, draw.randrange(max(len(series) - self.length, 0) + 1), self.length)


def _resample(bars: Bars, draw: Random) -> Bars:
    """Return another history for the same dates, made of blocks of the real moves, from a nearby price."""
    frame = bars.frame
    count = len(bars)
    starts = [draw.randrange(count - 1) for _ in range(0, count, _RESAMPLED_BLOCK_BARS)]
    picked = (np.add.outer(starts, np.arange(_RESAMPLED_BLOCK_BARS)).ravel()[:count] % (count - 1)) + 1
    prices = frame[_PRICES].to_numpy()
    close = frame["close"].to_numpy()
    new_close = close[0] * draw.lognormvariate(0, 0.1) * np.cumprod(close[picked] / close[picked - 1])
    new_prices = prices[picked] * (new_close / close[picked])[:, None]
    columns = dict(zip(_PRICES, new_prices.T, strict=True), volume=frame["volume"].to_numpy()[picked])
    return replace(bars, frame=pd.DataFrame(columns, frame.index))
