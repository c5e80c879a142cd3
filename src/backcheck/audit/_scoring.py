"""Chooses the steps on which a script's result is scored, and the buy-and-hold that it is compared with."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from backcheck.audit._metrics import BarWindow
from backcheck.audit._observation import Observation, regular_steps
from backcheck.market import COLUMNS, Bars, Floats, Indices, Panel, Timeframe, Window
from backcheck.stats.sharpe import sharpe

# A stamp of a week or a month that falls on a day with no bar names a bar up to this much earlier.
_DAYS_OFF = pd.Timedelta(days=4)
# Returns follow the moves of the periods that they cover by at least this much more than those of others.
_CLEARER_CORRELATION = 0.4
_FEWEST_PERIODS = 6


@dataclass(frozen=True)
class Scoring:
    """The steps of a panel on which a result is scored."""

    steps: Indices
    """The step of each of the bars of `stretch`. The first comes before any return, and may be -1."""
    stretch: BarWindow
    """The value of buy-and-hold on those steps, as bars, with the user's window."""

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
        covered = _covered_steps(observed.at(steps)[1:], panel, steps, timeframe)
        value = _buy_and_hold(panel, covered, with_dividends=with_dividends)
        frame = pd.DataFrame(dict.fromkeys(COLUMNS, value), index)
        return cls(steps, BarWindow.of(Bars(", ".join(panel.symbols), timeframe, frame), window))

    @cached_property
    def _bars_in_a_year(self) -> float:
        return self.stretch.bars_in_a_year

    def sharpe(self, returns: Floats) -> float:
        """Return the annualised Sharpe ratio of returns on these steps."""
        return float(sharpe(returns.mean(), returns.std(), self._bars_in_a_year))


def _covered_steps(returns: Floats, panel: Panel, steps: Indices, timeframe: Timeframe) -> Indices:
    """Return the steps between which the returns were earned. These are `steps`, as a rule.

    A script that sums daily bars up itself may stamp each week or month with its first day. The size of each
    return then follows the move of the period after its step.
    """
    is_held = returns != 0
    is_summed = timeframe.minutes > max(asset.bars.timeframe.minutes for asset in panel.assets)
    if timeframe.unit not in ("weeks", "months") or not is_summed or is_held.sum() < _FEWEST_PERIODS:
        return steps
    periods = (pd.DatetimeIndex(panel.stamps[steps[1:]]) + _DAYS_OFF).to_period(timeframe.unit[0].upper())
    ends = np.searchsorted(panel.closings, (periods + timeframe.count).start_time.to_numpy(), "right") - 1
    if last_days := [asset.last_served for asset in panel.assets if asset.last_served is not None]:
        ends = np.minimum(ends, panel.steps_of(np.array([max(last_days)])))
    later = np.append(steps[1] if is_held[0] else ends[0], ends)

    def correlation(edges: Indices) -> float:
        closes = panel.closes(edges)
        with np.errstate(all="ignore"):
            moves = np.abs(closes[1:] / closes[:-1] - 1).mean(axis=1)
            return float(np.corrcoef(np.abs(returns[is_held]), moves[is_held])[0, 1])

    return later if correlation(later) > correlation(steps) + _CLEARER_CORRELATION else steps


def _buy_and_hold(panel: Panel, steps: Indices, *, with_dividends: bool) -> Floats:
    """Return the value of holding the panel's symbols at each step. For one symbol, that is its price."""
    # Of a symbol's timeframes, take the one that has a close on the most steps.
    by_coverage = sorted(
        range(len(panel.assets)), key=lambda number: np.isin(steps, panel.steps(number)).sum()
    )
    numbers = {panel.assets[number].bars.symbol: number for number in by_coverage}
    closes = panel.closes(steps, with_dividends=with_dividends)[:, [numbers[name] for name in panel.symbols]]
    closes = pd.DataFrame(np.where(closes > 0, closes, np.nan)).ffill().bfill().fillna(1).to_numpy()
    return closes[:, 0] if closes.shape[1] == 1 else (closes / closes[0]).mean(axis=1)
