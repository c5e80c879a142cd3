"""The steps of a panel on which a result is scored, and holding its assets over the same steps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from backcheck.audit._metrics import BarWindow, sharpe
from backcheck.audit._observation import Observation, regular_steps
from backcheck.market import COLUMNS, Bars, Floats, Indices, Panel, Timeframe, Window


@dataclass(frozen=True)
class Scoring:
    steps: Indices
    """One for each of the stretch's bars. The first comes before any return, and may be -1."""
    stretch: BarWindow

    @classmethod
    def of_result(cls, observed: Observation, panel: Panel, window: Window, *, with_dividends: bool) -> Self:
        """Buy-and-hold puts an equal sum in each symbol at the start."""
        steps = regular_steps(observed.steps, panel)
        steps = np.append(steps[0] - 1, steps)
        times = panel.stamps[steps]
        if steps[0] < 0:
            times[0] = times[1] - (times[2:3] - times[1:2]).sum()
        symbols = [each.bars.symbol for each in panel.assets]
        closes = panel.closes(steps, with_dividends=with_dividends)[
            :, [symbols.index(each) for each in panel.symbols]
        ]
        closes = pd.DataFrame(np.where(closes > 0, closes, np.nan)).ffill().bfill().fillna(1).to_numpy()
        prices = closes[:, 0] if closes.shape[1] == 1 else (closes / closes[0]).mean(axis=1)
        frame = pd.DataFrame(dict.fromkeys(COLUMNS, prices), pd.DatetimeIndex(times))
        try:
            timeframe = Timeframe.of_times(pd.DatetimeIndex(times[1:]))
        except ValueError:
            timeframe = panel.assets[0].bars.timeframe
        return cls(steps, BarWindow.of(Bars(", ".join(panel.symbols), timeframe, frame), window))

    @cached_property
    def _per_year(self) -> float:
        return self.stretch.bars_in_a_year

    def sharpe(self, returns: Floats) -> float:
        return float(sharpe(returns.mean(), returns.std(), self._per_year))
