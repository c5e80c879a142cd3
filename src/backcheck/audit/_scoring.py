"""Aligns a script's equity curve with the prices, and builds the buy-and-hold benchmark on the same dates.

The equity curve is also called the script's result. A panel holds the bars of all assets on one timeline, and
a step is an index into that timeline.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from backcheck.audit._metrics import BarWindow
from backcheck.audit._observation import Observation, regular_steps
from backcheck.market import COLUMNS, Bars, Floats, Indices, Panel, Timeframe, Window
from backcheck.stats.sharpe import sharpe

# A week or month may begin on a day with no bar, such as Sunday 1 March. That date maps to the bar before it,
# in the previous period. Adding this much to the bar's date gets back into the right period.
_MAX_NON_TRADING_DAYS = pd.Timedelta(days=4)
# A monthly return dated 1 March may be for February or for March. It is taken to be for March only if that
# raises the correlation between absolute returns and absolute price moves by more than this.
_MIN_CORRELATION_GAIN = 0.4
# That correlation needs at least this many non-zero returns.
_MIN_PERIODS = 6


@dataclass(frozen=True)
class Scoring:
    """The steps on which an equity curve is scored, and the buy-and-hold benchmark on those steps."""

    steps: Indices
    """The step of each bar in `stretch.bars`.

    The first step is the starting point, and has no return. It is -1 if it lies before the panel's first bar.
    """
    stretch: BarWindow
    """The window that is scored. The prices of its bars are the value of buy-and-hold."""

    @classmethod
    def of_result(
        cls,
        observed: Observation,
        panel: Panel,
        window: Window,
        traded: Sequence[int],
        *,
        with_dividends: bool,
    ) -> Self:
        """Return the scoring of a script's result. Buy-and-hold puts an equal sum in each `traded` asset."""
        steps = regular_steps(observed.steps, panel)
        steps = np.append(steps[0] - 1, steps)
        times = panel.stamps_at(steps)
        if steps[0] < 0 or times[0] >= times[1]:  # The starting point has no bar, so make up its time.
            times[0] = times[1] - (times[2:3] - times[1:2]).sum()
        index = pd.DatetimeIndex(np.maximum.accumulate(times))
        try:
            timeframe = Timeframe.of_times(index[1:])
        except ValueError:
            timeframe = panel.assets[0].bars.timeframe
        covered_steps = _covered_steps(observed.at(steps)[1:], panel, steps, timeframe)
        # The file may begin before the dates that the script asked for. Nobody could buy on those bars.
        first_days = [panel.assets[asset].first_served for asset in traded]
        if first_days and None not in first_days and not observed.returns[0]:
            first_served_step = panel.steps_of(np.sort(np.array(first_days))[:1])[0]
            covered_steps = np.maximum(covered_steps, min(first_served_step, covered_steps[1]))
        value = _buy_and_hold(panel, traded, covered_steps, with_dividends=with_dividends)
        frame = pd.DataFrame(dict.fromkeys(COLUMNS, value), index)
        symbols = dict.fromkeys(panel.assets[asset].bars.symbol for asset in traded)
        return cls(steps, BarWindow.of(Bars(", ".join(symbols), timeframe, frame), window))

    @cached_property
    def _bars_in_a_year(self) -> float:
        return self.stretch.bars_in_a_year

    def sharpe(self, returns: Floats) -> float:
        """Return the annualised Sharpe ratio of returns on these steps."""
        return float(sharpe(returns.mean(), returns.std(), self._bars_in_a_year))


def _covered_steps(returns: Floats, panel: Panel, steps: Indices, timeframe: Timeframe) -> Indices:
    """Return the steps between which the returns were earned. These are usually `steps` themselves.

    A script that resamples daily bars may date each week or month by its first day. Each return is then
    earned after its date, so this function returns the steps on which the weeks or months end.
    """
    has_return = returns != 0
    is_resampled = timeframe.minutes > max(asset.bars.timeframe.minutes for asset in panel.assets)
    if timeframe.unit not in ("weeks", "months") or not is_resampled or has_return.sum() < _MIN_PERIODS:
        return steps
    periods = (pd.DatetimeIndex(panel.stamps[steps[1:]]) + _MAX_NON_TRADING_DAYS).to_period(
        timeframe.unit[0].upper()
    )
    last_steps = (
        np.searchsorted(panel.closings, (periods + timeframe.count).start_time.to_numpy(), "right") - 1
    )
    if last_days := [asset.last_served for asset in panel.assets if asset.last_served is not None]:
        last_steps = np.minimum(last_steps, panel.steps_of(np.array([max(last_days)])))
    period_end_steps = np.append(steps[1] if has_return[0] else last_steps[0], last_steps)

    def correlate_with_moves(boundary_steps: Indices) -> float:
        closes = panel.closes(boundary_steps)
        with np.errstate(all="ignore"):
            moves = np.abs(closes[1:] / closes[:-1] - 1).mean(axis=1)
            return float(np.corrcoef(np.abs(returns[has_return]), moves[has_return])[0, 1])

    return (
        period_end_steps
        if correlate_with_moves(period_end_steps) > correlate_with_moves(steps) + _MIN_CORRELATION_GAIN
        else steps
    )


def _buy_and_hold(panel: Panel, traded: Sequence[int], steps: Indices, *, with_dividends: bool) -> Floats:
    """Return the value of holding the traded symbols at each step. For one symbol, that is its price."""
    # A symbol may be loaded in several timeframes. Use the timeframe that has a bar on the most steps: it
    # sorts last, and so overwrites the others in the dict.
    by_coverage = sorted(traded, key=lambda asset_index: np.isin(steps, panel.steps(asset_index)).sum())
    asset_by_symbol = {panel.assets[asset_index].bars.symbol: asset_index for asset_index in by_coverage}
    closes = panel.closes(steps, with_dividends=with_dividends)[:, list(asset_by_symbol.values())]
    closes = pd.DataFrame(np.where(closes > 0, closes, np.nan)).ffill().bfill().fillna(1).to_numpy()
    return closes[:, 0] if closes.shape[1] == 1 else (closes / closes[0]).mean(axis=1)
