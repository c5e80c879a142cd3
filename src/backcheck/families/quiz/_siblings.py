"""The markets among which a question's four options are found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np
import pandas as pd

from backcheck.families.quiz._bars import BarsKey, cut, synthetic_market, values_fingerprint
from backcheck.market import Bars

_PRICES = ["open", "high", "low", "close"]
_BLOCK = 10


@dataclass(frozen=True)
class Sibling:
    bars: Bars
    seed: int = 0


@dataclass(frozen=True, kw_only=True)
class Markets:
    """With no `series`, they are synthetic and begin on `start`."""

    series: Sequence[Bars]
    start: pd.Timestamp
    length: int
    named: bool
    inline: bool

    @property
    def is_guessable(self) -> bool:
        """Then the first sibling is the real market that the prompt names, and it must be the one asked."""
        return self.named and bool(self.series)

    def siblings(self, draw: Random) -> Iterator[Sibling]:
        level = draw.uniform(40, 160)
        for sibling in self._whole(draw):
            if self.inline:
                # Siblings start near one price, or a glance at the table's scale would rule options out.
                scale = (
                    1
                    if self.is_guessable
                    else level * draw.uniform(0.98, 1.02) / sibling.bars.frame.to_numpy()[0, 0]
                )
                values = sibling.bars.frame.to_numpy()
                values = np.column_stack([(values[:, :4] * scale).round(2), values[:, 4].round()])
                sibling = replace(sibling, bars=sibling.bars.with_values(values))
            if sibling.bars.frame.to_numpy()[:, :4].min() > 0:
                yield sibling

    def key(self, sibling: Sibling) -> BarsKey:
        bars = sibling.bars
        return BarsKey(
            source="prompt" if self.inline else "data" if self.series else "synthetic",
            symbol=bars.symbol,
            timeframe=str(bars.timeframe),
            start=str(bars.frame.index[0] if self.series else self.start).removesuffix(" 00:00:00"),
            length=len(bars),
            dated=self.named,
            seed=sibling.seed,
            fingerprint=values_fingerprint(bars),
        )

    def _whole(self, draw: Random) -> Iterator[Sibling]:
        if self.is_guessable:
            real = self._window(draw)
            yield Sibling(real)
        for _ in range(1000):
            if self.is_guessable:
                yield Sibling(_resampled(real, draw))
            elif self.series:
                yield Sibling(self._window(draw))
            else:
                seed = draw.getrandbits(48)
                yield Sibling(synthetic_market(seed, self.start, self.length), seed)

    def _window(self, draw: Random) -> Bars:
        series = draw.choice(self.series)
        return cut(series, draw.randrange(max(len(series) - self.length, 0) + 1), self.length)


def _resampled(bars: Bars, draw: Random) -> Bars:
    """Another history for the same dates: blocks of the real bars' moves, from a nearby price."""
    frame, count = bars.frame, len(bars)
    starts = [draw.randrange(count - 1) for _ in range(0, count, _BLOCK)]
    picked = (np.add.outer(starts, np.arange(_BLOCK)).ravel()[:count] % (count - 1)) + 1
    prices, close = frame[_PRICES].to_numpy(), frame["close"].to_numpy()
    path = close[0] * draw.lognormvariate(0, 0.1) * np.cumprod(close[picked] / close[picked - 1])
    moved = prices[picked] * (path / close[picked])[:, None]
    columns = dict(zip(_PRICES, moved.T, strict=True), volume=frame["volume"].to_numpy()[picked])
    return replace(bars, frame=pd.DataFrame(columns, frame.index))
