"""Computes a Sharpe ratio, a yearly return and a drawdown by every convention that is in common use.

A convention has two parts: the sample of returns that it takes, such as all bars, months or trades, and the
formula that it applies. The lists are generous on purpose, since a printed figure is called wrong only if
none of them comes near it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from backcheck.market import Floats

_DAYS_IN_A_YEAR = (252, 250, 260, 365)
# Stock exchanges open for about this many hours a day. Currencies and coins trade for all 24.
_HOURS_IN_A_DAY = (4, 6.5, 7, 8, 8.5, 23, 24)
_YEAR, _DAY = pd.Timedelta(days=365.25), pd.Timedelta(days=1)
_SHORTEST_WEEK = pd.Timedelta(days=5)
# The periods to which a program may resample its returns, and how many of each it may count in a year.
_RESAMPLINGS = {"D": _DAYS_IN_A_YEAR, "W": (52,), "M": (12,), "Q": (4,), "Y": (1,)}
_MAX_LOG_GROWTH = 50  # Keeps a compounded figure finite.


@dataclass(frozen=True, eq=False)
class Sample:
    """Returns from which a figure may be computed."""

    returns: Floats
    usual_counts: tuple[float, ...]
    """Each number of these returns that is commonly taken for a year."""
    years: float
    """The calendar years that the returns span."""

    def sharpe_ranges(self, lowest_rate: float, highest_rate: float) -> Iterator[tuple[float, float]]:
        """Yield the lowest and the highest Sharpe ratio of each formula, over a range of risk-free rates."""
        mean_log = self._logs.mean()
        for values in (self.returns, self._logs, self._gains):
            mean = values.mean()
            # With few returns, the sample's deviation is far from the population's.
            for deviation in {values.std(), values.std(ddof=1)} - {0}:
                for count in self._counts:
                    growth, volatility = _compound(mean_log * count), deviation * np.sqrt(count)
                    # backtesting.py compounds the variance too.
                    variance = _compound(count * np.log1p(deviation**2 / np.exp(2 * mean_log)))
                    for gain, risk in (
                        (mean * count, volatility),
                        (mean * count, deviation * count),  # This ratio is not annualised.
                        (growth, volatility),
                        (_compound(count * np.log1p(max(mean, -0.99))), volatility),
                        (growth, (1 + growth) * np.sqrt(variance)),
                    ):
                        yield (gain - highest_rate) / risk, (gain - lowest_rate) / risk

    def plain_sharpes(self) -> list[float]:
        """Return the mean over the deviation, annualised by the commonest count."""
        gain = self.returns.mean() * np.sqrt(self.usual_counts[0])
        return [gain / self.returns.std(ddof=ddof) for ddof in (0, 1)]

    def whole_period_sharpes(self) -> list[float]:
        """Return the ratios that take the whole period as the unit of time, for the risk or only the gain."""
        gains = self.returns.sum() / np.sqrt(len(self.returns)), self._gains.sum()
        return [gain / self.returns.std(ddof=ddof) for gain in gains for ddof in (0, 1)]

    def yearly_returns(self, typed_years: Sequence[float], *, is_compound: bool) -> Iterator[float]:
        """Yield the yearly return by each formula. `typed_years` are spans that the program assumes.

        A figure that is called compound cannot be the total return divided by the years.
        """
        spans = [len(self.returns) / count for count in self._counts]
        # People also count whole years, or divide calendar days by the trading days in a year.
        spans += [np.floor(self.years), np.ceil(self.years), self.years * 365 / 252]
        spans += [years for years in typed_years if years > self.years]
        totals = [self._logs.sum(), self.returns.sum()]
        if not is_compound:
            totals.append(self._gains.sum())
        compounded_mean = len(self.returns) * np.log1p(max(self.returns.mean(), -0.99))
        for years in filter(None, spans):
            yield from (total / years for total in totals)
            yield from (_compound(total / years) for total in (totals[0], compounded_mean))

    def drawdowns(self) -> Iterator[float]:
        """Yield the deepest drawdown of the compounded and the summed returns, as a fraction or a sum."""
        logs = np.cumsum(self._logs)
        for values in (np.exp(logs), 1 + logs, 1 + np.cumsum(self.returns)):
            for curve in (values, np.append(1, values)):  # The starting capital may count as a peak.
                peaks = np.maximum.accumulate(curve)
                falls = peaks - curve
                deepest = falls.argmax()
                yield from falls[deepest] / np.array([1, peaks[deepest], peaks[-1]])
                yield (falls / np.maximum(peaks, 1e-9)).max()

    @cached_property
    def _logs(self) -> Floats:
        return np.log1p(np.maximum(self.returns, -0.999999))

    @cached_property
    def _gains(self) -> Floats:
        """The gains as fractions of the starting capital, which a program with a fixed stake adds up."""
        return np.diff(np.exp(np.cumsum(self._logs)), prepend=1)

    @property
    def _counts(self) -> tuple[float, ...]:
        return (*self.usual_counts, len(self.returns) / self.years)


def bar_samples(returns: pd.Series) -> list[Sample]:
    """Return the samples with a return for each bar: all of them, and those after the warm-up."""
    counts = _usual_counts(pd.DatetimeIndex(returns.index))
    return [Sample(part.to_numpy(), counts, _years(part)) for part in _spans(returns)]


def active_samples(returns: pd.Series) -> list[Sample]:
    """Return the samples that leave out the bars with no return."""
    counts = _usual_counts(pd.DatetimeIndex(returns.index))
    return [Sample(part[part != 0].to_numpy(), counts, _years(part)) for part in _spans(returns)]


def grouped_samples(returns: pd.Series, sides: Floats) -> Iterator[Sample]:
    """Yield the samples by trade and by calendar period. `sides` is the sign of each bar's position."""
    index = pd.DatetimeIndex(returns.index)
    trade_numbers = np.cumsum(np.diff(sides, prepend=0) != 0)
    is_held = sides != 0
    trades = (1 + returns[is_held]).groupby(trade_numbers[is_held]).prod().to_numpy() - 1
    for part in _spans(returns):
        if len(trades) > 1:
            yield Sample(trades, _usual_counts(index), _years(part))
        for period, counts in _RESAMPLINGS.items():
            if _YEAR / min(counts) >= 2 * _spacing(index):
                compounded = (1 + part).groupby(pd.DatetimeIndex(part.index).to_period(period)).prod() - 1
                # Changes between period ends leave out the first period.
                for values in (compounded.to_numpy(), compounded.to_numpy()[1:]):
                    if len(values) > 1:
                        yield Sample(values, counts, _years(part))


def _compound(log_growth: float) -> float:
    return float(np.expm1(min(log_growth, _MAX_LOG_GROWTH)))


def _spans(returns: pd.Series) -> list[pd.Series]:
    """Return the whole series, the part from its first gain or loss, and the part up to its last as well."""
    [active] = np.nonzero(returns.to_numpy())
    if len(active) < 2:
        return []
    bounds = dict.fromkeys([(0, len(returns)), (active[0], len(returns)), (active[0], active[-1] + 1)])
    return [returns.iloc[start:end] for start, end in bounds]


def _spacing(index: pd.DatetimeIndex) -> pd.Timedelta:
    return pd.Timedelta(np.median(np.diff(index.to_numpy())))


def _years(returns: pd.Series) -> float:
    index = pd.DatetimeIndex(returns.index)
    return float((index[-1] - index[0] + _spacing(index)) / _YEAR)


def _usual_counts(index: pd.DatetimeIndex) -> tuple[float, ...]:
    """Return each number of these bars that is commonly taken for a year."""
    spacing = _spacing(index)
    if spacing >= _SHORTEST_WEEK:
        return (round(_YEAR / spacing) or 1,)
    if spacing >= _DAY:
        return _DAYS_IN_A_YEAR
    bars_in_a_day = [pd.Timedelta(hours=hours) / spacing for hours in _HOURS_IN_A_DAY]
    bars_in_a_day.append(len(index) / index.normalize().nunique())
    return tuple(days * bars for days in (252, 365) for bars in bars_in_a_day)
