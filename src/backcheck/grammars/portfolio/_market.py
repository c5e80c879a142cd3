"""This module generates a market of correlated stocks from a seed. Stocks may list late, halt and delist.

A feed is the bars of one stock, or of the index. Stored tasks keep only their markets' seeds, so no number
here may change. The numbers were chosen to make the prices look like those of large US stocks.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import numpy.typing as npt
import pandas as pd

from backcheck.grammars.portfolio._rules import INDEX, Rules
from backcheck.market import COLUMNS, DAILY, Bars, Floats, synthetic_bars

DAYS = 250
MIN_BARS = 110
"""The minimum number of bars per stock. A Backtrader indicator fails on fewer bars than its period."""

_DATE_RANGE = pd.Timestamp("2021-01-04"), pd.Timestamp("2022-07-01")
_COLUMNS = pd.Index(COLUMNS)
# With only two decimals, prices would often equal each other or a stop level, and make a rule ambiguous.
PRICE_DECIMALS = 4
_HALTS_PER_STOCK = 1.1
_LONGEST_HALT = 9


@dataclass(frozen=True, eq=False)
class Market:
    """A market holds every feed's bars. Feed 0 is the index, and the stocks follow in the rules' order."""

    symbols: tuple[str, ...]
    days: pd.DatetimeIndex
    values: Floats
    """Prices and volumes, indexed by feed, day and OHLCV column. Days without a bar have unused values."""
    has_bar: npt.NDArray[np.bool_]
    """A flag for each feed and day, which is true if the feed has a bar on that day."""

    @cached_property
    def feeds(self) -> list[Bars]:
        return [
            Bars(symbol, DAILY, pd.DataFrame(values[has_bar], self.days[has_bar], _COLUMNS, copy=False))
            for symbol, values, has_bar in zip(self.symbols, self.values, self.has_bar, strict=True)
        ]

    @property
    def table(self) -> str:
        """Return the market as CSV, with a row for each bar of each feed."""
        rows = pd.concat({bars.symbol: bars.frame for bars in self.feeds}, names=["symbol", "date"])
        return rows.to_csv(lineterminator="\n")

    def label(self, day: int) -> str:
        """Return the date of `day`, which is counted from 0."""
        return str(self.days[day])[:10]


def make_market(rules: Rules, seed: int) -> Market:
    """Generate a market for these rules.

    The market depends only on the seed, `rules.stocks` and `rules.has_gaps`. Two sets of rules that differ
    only in other fields can therefore be compared on the same market.
    """
    # NumPy promises that RandomState's streams never change, and makes no such promise for Generator.
    rng = np.random.RandomState(divmod(seed, 2**32))
    full_index = synthetic_bars(
        INDEX, DAILY, seed=seed, start=_DATE_RANGE[0], end=_DATE_RANGE[1], decimals=PRICE_DECIMALS
    ).frame
    index = full_index.iloc[rng.randint(len(full_index) - DAYS) :].iloc[:DAYS]
    sectors = [list(rules.sectors).index(stock.sector) for stock in rules.stocks]
    values = np.concatenate([index.to_numpy()[None], _stock_bars(rng, index.to_numpy(), sectors)])
    has_bar = np.ones(values.shape[:2], bool)
    if rules.has_gaps:
        _remove_bars(rng, has_bar[1:])
    symbols = (INDEX, *(stock.symbol for stock in rules.stocks))
    return Market(symbols, pd.DatetimeIndex(index.index), values, has_bar)


def _stock_bars(rng: np.random.RandomState, index: Floats, sectors: list[int]) -> Floats:
    """Return the stocks' bars.

    A return is beta times the index's return, plus a sector return, a slowly changing drift and noise.
    """
    shape = (len(sectors), DAYS)
    per_stock = (len(sectors), 1)
    opens, closes = np.log(index[:, 0]), np.log(index[:, 3])
    beta = rng.uniform(0.4, 1.1, per_stock)
    volatility = rng.uniform(0.007, 0.018, per_stock) * np.exp(0.3 * _slow_noise(rng, shape))
    sector_moves = 0.006 * rng.standard_normal((max(sectors) + 1, DAYS))[sectors]
    drift = 0.0015 * _slow_noise(rng, shape)
    gaps = beta * np.append(0, opens[1:] - closes[:-1]) + 0.25 * volatility * rng.standard_normal(shape)
    open_to_close = (
        beta * (closes - opens) + sector_moves + drift + 0.8 * volatility * rng.standard_t(5, shape)
    )
    close = np.log(rng.uniform(15, 160, per_stock)) + (gaps + open_to_close).cumsum(axis=1)
    opening = close - open_to_close
    wicks = 0.5 * volatility * np.abs(rng.standard_normal((2, *shape)))
    high, low = np.maximum(opening, close) + wicks[0], np.minimum(opening, close) - wicks[1]
    activity = 0.5 * _slow_noise(rng, shape) + 0.3 * rng.standard_normal(shape)
    traded_value = np.exp(np.log(rng.uniform(4e6, 16e6, per_stock)) + activity)
    prices = np.exp([opening, high, low, close]).round(PRICE_DECIMALS)
    return np.stack([*prices, np.ceil(traded_value / prices[3])], axis=-1)


def _slow_noise(rng: np.random.RandomState, shape: tuple[int, int], window: int = 40) -> Floats:
    """Return slowly varying noise with a standard deviation of 1. It is a moving sum of white noise."""
    sums = rng.standard_normal((shape[0], shape[1] + window)).cumsum(axis=1)
    return np.asarray((sums[:, window:] - sums[:, :-window]) / np.sqrt(window))


def _remove_bars(rng: np.random.RandomState, has_bar: npt.NDArray[np.bool_]) -> None:
    """Delist one stock, list a few late and add halts, by clearing their flags in `has_bar`."""
    count = len(has_bar)
    delisted, *listed_late = rng.permutation(count)[: 2 + count // 6]
    has_bar[delisted, rng.randint(DAYS - 90, DAYS - 10) :] = False
    for stock in listed_late:
        has_bar[stock, : rng.randint(15, 110)] = False
    for _ in range(round(_HALTS_PER_STOCK * count)):
        stock = rng.randint(count)
        start = rng.randint(20, DAYS)
        length = rng.randint(_LONGEST_HALT)
        if has_bar[stock].sum() > MIN_BARS + _LONGEST_HALT:
            has_bar[stock, start : start + length + 1] = False
