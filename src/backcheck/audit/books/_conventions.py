"""Computes a Sharpe ratio, a yearly return and a drawdown by every convention that is in common use.

The lists are generous on purpose: a printed figure is called wrong only if none of them comes near it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from backcheck.market import Floats

_DAYS_IN_A_YEAR = (250, 252, 260, 365)
# Stock exchanges open for about this many hours a day. Currencies and coins trade for all 24.
_HOURS_IN_A_DAY = (4, 6.5, 7, 8, 8.5, 23, 24)
_RISK_FREE_RATES = (-0.01, 0.08)
_YEAR, _DAY = pd.Timedelta(days=365.25), pd.Timedelta(days=1)
_MIN_WEEK = pd.Timedelta(days=5)
# The periods to which a program may resample its returns, and how many of each it may count in a year.
_RESAMPLINGS = {"D": _DAYS_IN_A_YEAR, "W": (52,), "M": (12,), "Q": (4,), "Y": (1,)}


@dataclass(frozen=True, eq=False)
class _Sample:
    """Returns from which a figure may be computed, and each number of them that may count as a year."""

    returns: Floats
    counts: tuple[float, ...]
    years: float
    """The calendar years that the returns span."""

    @cached_property
    def logs(self) -> Floats:
        return np.log1p(np.maximum(self.returns, -0.999999))

    @property
    def sums(self) -> Floats:
        """The gains as fractions of the starting capital, which a program with a fixed stake adds up."""
        return np.diff(np.exp(np.cumsum(self.logs)), prepend=1)

    @property
    def all_counts(self) -> tuple[float, ...]:
        return (*self.counts, len(self.returns) / self.years)


class Conventions:
    """The figures that a program may rightly print for `returns`, a Series indexed by time.

    `sides` is the sign of the position on each bar, which tells where one trade ends and the next begins.
    """

    def __init__(self, returns: pd.Series, sides: Floats) -> None:
        self._returns, self._sides = returns, sides

    def sharpe_ranges(self) -> Iterator[tuple[float, float]]:
        """Yield the lowest and the highest Sharpe ratio of each convention, over all risk-free rates."""
        for sample in self._samples:
            for values in (sample.returns, sample.logs, sample.sums):
                # A few returns give quite another ratio with the sample's deviation than with the
                # population's.
                for deviation in {values.std(), values.std(ddof=1)} - {0}:
                    for count in sample.all_counts:
                        growth = np.expm1(min(sample.logs.mean() * count, 50))
                        volatility = deviation * np.sqrt(count)
                        # backtesting.py compounds the variance too.
                        squared_growth = (1 + growth) ** 2
                        spread = min(count * np.log1p(deviation**2 / np.exp(2 * sample.logs.mean())), 50)
                        compounded_volatility = np.sqrt(squared_growth * np.expm1(spread))
                        for gain, risk in (
                            (values.mean() * count, volatility),
                            (values.mean() * count, deviation * count),  # Not annualised.
                            (growth, volatility),
                            (np.expm1(min(np.log1p(max(values.mean(), -0.99)) * count, 50)), volatility),
                            (growth, compounded_volatility),
                        ):
                            yield (gain - _RISK_FREE_RATES[1]) / risk, (gain - _RISK_FREE_RATES[0]) / risk
                    # The whole period counts as the unit of time.
                    ratio = values.mean() / deviation * np.sqrt(len(values))
                    yield ratio, ratio

    def yearly_returns(self) -> Iterator[float]:
        for sample in self._samples:
            total_log = float(sample.logs.sum())
            spans = [len(sample.returns) / count for count in sample.all_counts]
            # People also count whole years, or divide calendar days by the trading days in a year.
            spans += [np.floor(sample.years), np.ceil(sample.years), sample.years * 365 / 252]
            for years in filter(None, spans):
                yield float(np.expm1(min(total_log / years, 50)))
                yield from (total / years for total in (total_log, sample.returns.sum(), sample.sums.sum()))
                mean_log = np.log1p(max(sample.returns.mean(), -0.99))
                yield float(np.expm1(min(mean_log * len(sample.returns) / years, 50)))

    def drawdowns(self) -> Iterator[float]:
        for sample in self._samples:
            logs = np.cumsum(sample.logs)
            for first in (0, 1):  # The starting capital may or may not count as a peak.
                curves = (np.exp(logs), 1 + logs, 1 + np.cumsum(sample.returns))
                for curve in (np.append(1, curve)[first:] for curve in curves):
                    peaks = np.maximum.accumulate(curve)
                    falls = peaks - curve
                    deepest = int(falls.argmax())
                    yield float(falls[deepest])
                    yield from (
                        float(falls[deepest] / peak) for peak in {peaks[deepest], peaks[-1]} if peak > 0
                    )
                    yield float((falls / np.maximum(peaks, 1e-9)).max())

    @cached_property
    def _samples(self) -> list[_Sample]:
        returns = self._returns
        [active] = np.nonzero(returns.to_numpy())
        if len(active) < 2:
            return []
        spacing = pd.Timedelta(np.median(np.diff(returns.index.to_numpy())))
        counts = self._usual_counts(spacing)
        samples = []
        for part in (returns, returns.iloc[active[0] :], returns.iloc[active[0] : active[-1] + 1]):
            index = pd.DatetimeIndex(part.index)
            years = (index[-1] - index[0] + spacing) / _YEAR
            values = part.to_numpy()
            samples.append(_Sample(values, counts, years))
            samples.append(_Sample(values[values != 0], counts, years))
            samples.append(_Sample(self._trade_returns, counts, years))
            for period, period_counts in _RESAMPLINGS.items():
                if _YEAR / min(period_counts) >= 2 * spacing:
                    compounded = (1 + part).groupby(index.to_period(period)).prod() - 1
                    samples.append(_Sample(compounded.to_numpy(), period_counts, years))
        return [sample for sample in samples if len(sample.returns) > 1]

    @cached_property
    def _trade_returns(self) -> Floats:
        trades = np.cumsum(np.diff(self._sides, prepend=0) != 0)
        compounded = (1 + self._returns).groupby(trades).prod().to_numpy() - 1
        first_bars = np.unique(trades, return_index=True)[1]
        return np.asarray(compounded[self._sides[first_bars] != 0])

    def _usual_counts(self, spacing: pd.Timedelta) -> tuple[float, ...]:
        """Return each number of bars that is commonly taken for a year."""
        if spacing >= _MIN_WEEK:
            return (round(_YEAR / spacing),)
        if spacing >= _DAY:
            return _DAYS_IN_A_YEAR
        bars_in_a_day = [pd.Timedelta(hours=hours) / spacing for hours in _HOURS_IN_A_DAY]
        bars_in_a_day += [1, len(self._returns) / pd.DatetimeIndex(self._returns.index).normalize().nunique()]
        return tuple(days * bars for days in (252, 365) for bars in bars_in_a_day)
