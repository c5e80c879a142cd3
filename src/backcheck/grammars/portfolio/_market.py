"""This module generates a market of correlated stocks from a seed. Stocks may list late, halt and delist.

Stored tasks keep only their seeds, so no number here may change. The numbers were chosen to look like large
US stocks.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import numpy.typing as npt
import pandas as pd

from backcheck.grammars.portfolio._rules import INDEX, Rules
from backcheck.market import COLUMNS, DAILY, Bars, Floats, synthetic_bars

DAYS = 250
FEWEST_BARS = 110
"""Every stock has at least this many bars, since an indicator fails on a feed shorter than its period."""

_SPAN = pd.Timestamp("2021-01-04"), pd.Timestamp("2022-07-01")
_COLUMNS = pd.Index(COLUMNS)
# In whole cents, prices would often tie with each other and with levels.
PRICE_DECIMALS = 4
_HALTS_PER_STOCK = 1.1
_LONGEST_HALT = 9


@dataclass(frozen=True, eq=False)
class Market:
    """A market holds every feed's bars. Feed 0 is the index, and the stocks follow in the rules' order."""

    symbols: tuple[str, ...]
    days: pd.DatetimeIndex
    values: Floats
    """Prices and volumes by feed, day and column. They also exist, unused, for days without a bar."""
    trades: npt.NDArray[np.bool_]
    """A flag for each feed and day, which is true if the feed has a bar on that day."""

    @cached_property
    def feeds(self) -> list[Bars]:
        return [
            Bars(symbol, DAILY, pd.DataFrame(values[trades], self.days[trades], _COLUMNS, copy=False))
            for symbol, values, trades in zip(self.symbols, self.values, self.trades, strict=True)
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
    """Generate a market. It depends only on the seed, the stocks and `has_gaps`, so mutants share it."""
    # NumPy promises that RandomState's streams never change, and makes no such promise for Generator.
    random = np.random.RandomState(divmod(seed, 2**32))
    whole = synthetic_bars(
        INDEX, DAILY, seed=seed, start=_SPAN[0], end=_SPAN[1], decimals=PRICE_DECIMALS
    ).frame
    index = whole.iloc[random.randint(len(whole) - DAYS) :].iloc[:DAYS]
    sectors = [list(rules.sectors).index(stock.sector) for stock in rules.stocks]
    values = np.concatenate([index.to_numpy()[None], _stock_bars(random, index.to_numpy(), sectors)])
    trades = np.ones(values.shape[:2], bool)
    if rules.has_gaps:
        _remove_bars(random, trades[1:])
    symbols = (INDEX, *(stock.symbol for stock in rules.stocks))
    return Market(symbols, pd.DatetimeIndex(index.index), values, trades)


def _stock_bars(random: np.random.RandomState, index: Floats, sectors: list[int]) -> Floats:
    """Return the stocks' bars. Each return is beta times the index's, plus a sector's part and noise."""
    shape = (len(sectors), DAYS)
    per_stock = (len(sectors), 1)
    opens, closes = np.log(index[:, 0]), np.log(index[:, 3])
    beta = random.uniform(0.4, 1.1, per_stock)
    volatility = random.uniform(0.007, 0.018, per_stock) * np.exp(0.3 * _slow_noise(random, shape))
    sector_moves = 0.006 * random.standard_normal((max(sectors) + 1, DAYS))[sectors]
    drift = 0.0015 * _slow_noise(random, shape)
    gaps = beta * np.append(0, opens[1:] - closes[:-1]) + 0.25 * volatility * random.standard_normal(shape)
    sessions = beta * (closes - opens) + sector_moves + drift + 0.8 * volatility * random.standard_t(5, shape)
    close = np.log(random.uniform(15, 160, per_stock)) + (gaps + sessions).cumsum(axis=1)
    opening = close - sessions
    wicks = 0.5 * volatility * np.abs(random.standard_normal((2, *shape)))
    high, low = np.maximum(opening, close) + wicks[0], np.minimum(opening, close) - wicks[1]
    activity = 0.5 * _slow_noise(random, shape) + 0.3 * random.standard_normal(shape)
    turnover = np.exp(np.log(random.uniform(4e6, 16e6, per_stock)) + activity)
    prices = np.exp([opening, high, low, close]).round(PRICE_DECIMALS)
    return np.stack([*prices, np.ceil(turnover / prices[3])], axis=-1)


def _slow_noise(random: np.random.RandomState, shape: tuple[int, int], memory: int = 40) -> Floats:
    """Return moving sums of noise with a standard deviation of 1, so that trends last and then change."""
    sums = random.standard_normal((shape[0], shape[1] + memory)).cumsum(axis=1)
    return np.asarray((sums[:, memory:] - sums[:, :-memory]) / np.sqrt(memory))


def _remove_bars(random: np.random.RandomState, trades: npt.NDArray[np.bool_]) -> None:
    """Delist one stock, list a few late and add halts, by clearing their flags in `trades`."""
    count = len(trades)
    delisted, *late = random.permutation(count)[: 2 + count // 6]
    trades[delisted, random.randint(DAYS - 90, DAYS - 10) :] = False
    for stock in late:
        trades[stock, : random.randint(15, 110)] = False
    for _ in range(round(_HALTS_PER_STOCK * count)):
        stock = random.randint(count)
        start = random.randint(20, DAYS)
        length = random.randint(_LONGEST_HALT)
        if trades[stock].sum() > FEWEST_BARS + _LONGEST_HALT:
            trades[stock, start : start + length + 1] = False
