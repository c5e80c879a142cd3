"""Chooses the steps on which a script's result is scored, and the buy-and-hold that it is compared with.

The result is the script's equity curve. A panel holds the bars of all assets on one timeline, and a step is
an index into that timeline.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from backcheck.audit._metrics import BarWindow
from backcheck.audit._observation import Observation, regular_steps
from backcheck.market import COLUMNS, Bars, Floats, Indices, Panel, Timeframe, Window
from backcheck.stats.sharpe import sharpe

# A week or month may begin on a day with no bar. Its timestamp then maps to a bar up to this much earlier.
_MAX_NON_TRADING_DAYS = pd.Timedelta(days=4)
# Returns are taken to cover the period after their timestamp only if their sizes correlate with that period's
# moves by this much more than with the moves of the period before.
_MIN_CORRELATION_GAIN = 0.4
_MIN_PERIODS = 6


@dataclass(frozen=True)
class Scoring:
    """The steps of a panel on which a result is scored."""

    steps: Indices
    """The step of each of the bars of `stretch`. The first comes before any return, and may be -1."""
    stretch: BarWindow
    """Bars whose price is the value of buy-and-hold at each step, with the window that is scored."""

    @classmethod
    def of_result(cls, observed: Observation, panel: Panel, window: Window, *, with_dividends: bool) -> Self:
        """Return the scoring of a script's result. Buy-and-hold starts with an equal sum in each symbol."""
        steps = regular_steps(observed.steps, panel)
        steps = np.append(steps[0] - 1, steps)
        times = panel.stamps_at(steps)
        if steps[0] < 0 or times[0] >= times[1]:  # No bar comes before the first, so one is made up.
            times[0] = times[1] - (times[2:3] - times[1:2]).sum()
        index = pd.DatetimeIndex(np.maximum.accumulate(times))
        try:
            timeframe = Timeframe.of_times(index[1:])
        except ValueError:
            timeframe = panel.assets[0].bars.timeframe
        covered_steps = _covered_steps(observed.at(steps)[1:], panel, steps, timeframe)
        value = _buy_and_hold(panel, covered_steps, with_dividends=with_dividends)
        frame = pd.DataFrame(dict.fromkeys(COLUMNS, value), index)
        return cls(steps, BarWindow.of(Bars(", ".join(panel.symbols), timeframe, frame), window))

    @cached_property
    def _bars_in_a_year(self) -> float:
        return self.stretch.bars_in_a_year

    def sharpe(self, returns: Floats) -> float:
        """Return the annualised Sharpe ratio of returns on these steps."""
        return float(sharpe(returns.mean(), returns.std(), self._bars_in_a_year))


def _covered_steps(returns: Floats, panel: Panel, steps: Indices, timeframe: Timeframe) -> Indices:
    """Return the steps between which the returns were earned. These are usually `steps` themselves.

    A script that resamples daily bars may date each week or month by its first day. Each return then covers
    the period after its step, and the steps at which those periods end are returned.
    """
    is_held = returns != 0
    is_resampled = timeframe.minutes > max(asset.bars.timeframe.minutes for asset in panel.assets)
    if timeframe.unit not in ("weeks", "months") or not is_resampled or is_held.sum() < _MIN_PERIODS:
        return steps
    periods = (pd.DatetimeIndex(panel.stamps[steps[1:]]) + _MAX_NON_TRADING_DAYS).to_period(
        timeframe.unit[0].upper()
    )
    last_steps = (
        np.searchsorted(panel.closings, (periods + timeframe.count).start_time.to_numpy(), "right") - 1
    )
    if last_days := [asset.last_served for asset in panel.assets if asset.last_served is not None]:
        last_steps = np.minimum(last_steps, panel.steps_of(np.array([max(last_days)])))
    period_end_steps = np.append(steps[1] if is_held[0] else last_steps[0], last_steps)

    def correlation(edges: Indices) -> float:
        closes = panel.closes(edges)
        with np.errstate(all="ignore"):
            moves = np.abs(closes[1:] / closes[:-1] - 1).mean(axis=1)
            return float(np.corrcoef(np.abs(returns[is_held]), moves[is_held])[0, 1])

    return (
        period_end_steps
        if correlation(period_end_steps) > correlation(steps) + _MIN_CORRELATION_GAIN
        else steps
    )


def _buy_and_hold(panel: Panel, steps: Indices, *, with_dividends: bool) -> Floats:
    """Return the value of holding the panel's symbols at each step. For one symbol, that is its price."""
    # Of a symbol's timeframes, take the one that has a close on the most steps.
    by_coverage = sorted(
        range(len(panel.assets)), key=lambda number: np.isin(steps, panel.steps(number)).sum()
    )
    asset_by_symbol = {panel.assets[number].bars.symbol: number for number in by_coverage}
    closes = panel.closes(steps, with_dividends=with_dividends)[
        :, [asset_by_symbol[name] for name in panel.symbols]
    ]
    closes = pd.DataFrame(np.where(closes > 0, closes, np.nan)).ffill().bfill().fillna(1).to_numpy()
    return closes[:, 0] if closes.shape[1] == 1 else (closes / closes[0]).mean(axis=1)
