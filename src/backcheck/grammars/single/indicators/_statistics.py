"""Defines the rolling statistics: z-scores, percentile ranks and linear regression."""

from collections.abc import Sequence

import numpy as np

from backcheck.grammars.single.indicators._arrays import deviation, mean, windows
from backcheck.grammars.single.indicators._definition import (
    OPTIONAL_INPUT,
    Convention,
    Data,
    Definition,
    Floats,
    Line,
)

_Z_SCORE = "({input} - bt.ind.SMA({input}, period={0})) / bt.ind.StdDev({input}, period={0})"
_REGRESSION = """\
class Regression(bt.Indicator):
    lines = ("end", "slope")
    params = dict(period=20)

    def __init__(self):
        self.addminperiod(self.p.period)

    def next(self):
        values = self.data.get(size=self.p.period)
        offsets = [index - (self.p.period - 1) / 2 for index in range(self.p.period)]
        slope = sum(x * y for x, y in zip(offsets, values)) / sum(x * x for x in offsets)
        self.lines.slope[0] = slope
        self.lines.end[0] = sum(values) / self.p.period + slope * offsets[-1]"""


def _percent_rank(data: Data, period: int) -> Floats:
    rows = windows(data.input, period)
    return np.where(np.isnan(rows[:, 0]), np.nan, 100 * (rows < rows[:, -1:]).mean(axis=1))


def _regression(data: Data, period: int) -> Sequence[Floats]:
    # With the newest bar at time 0, the intercept is the line's current value.
    design = np.column_stack([np.ones(period), np.arange(1 - period, 1)])
    return list((windows(data.input, period) @ np.linalg.pinv(design).T).T)


DEFINITIONS = {
    "z_score": Definition(
        input_counts=OPTIONAL_INPUT,
        values=lambda data, period: (data.input - mean(data.input, period)) / deviation(data, period),
        source=_Z_SCORE,
        other_convention=Convention(_Z_SCORE + " * (({0} - 1) / {0}) ** 0.5", "sample_deviation"),
        names=["the {0}-{bar} z-score", "the rolling {0}-period z-score"],
        symbols=["zscore({0})", "Z({0})"],
        explanation=[
            "A z-score is (value - SMA) / population standard deviation over the same window, on the close "
            "unless stated.",
            "Z counts how many standard deviations (population, not sample) the latest value lies above its "
            "rolling mean; the default series is the close.",
            "Standardise with the window's own mean and its ddof=0 deviation; where no series is named, take "
            "closes.",
        ],
    ),
    "percent_rank": Definition(
        input_counts=(1,),
        values=_percent_rank,
        source="100 * bt.ind.PercentRank({input}, period={0})",
        names=["the {0}-{bar} percentile rank of {input}", "the percentile of {input} over {0} {bar}s"],
        symbols=["PercentRank({input}, {0})", "pct_rank({input}, {0})"],
        explanation=[
            "The percentile rank is 100 x the number of the last {0} values that are strictly below the "
            "current one, divided by {0}. The current value is one of the {0}.",
            "For the percentile, count the values in the window (which includes the latest) that are lower "
            "than the latest, and give that as a percentage of all {0}.",
        ],
        is_oscillator=True,
        level_step=4,  # A rank moves in steps of several points, so a threshold off by 1 may change nothing.
        centre=50,
    ),
    "regression": Definition(
        input_counts=OPTIONAL_INPUT,
        values=_regression,
        source="Regression({input}, period={0})",
        helper_code=_REGRESSION,
        lines={"main": Line(".end", "line"), "slope": Line(".slope", "slope")},
        names=["the {0}-{bar} linear regression {line}", "the {0}-period least-squares {line}"],
        symbols=["LinReg({0}).{line}"],
        explanation=[
            "Fit a least-squares line to the last {0} values (closes, unless stated) on every {bar}. The "
            "line's value is its fit at the current {bar}, and the slope is its change per {bar}.",
            "The regression is ordinary least squares of the latest {0} points, by default closes, against "
            "their {bar} number; read the line at its newest end.",
        ],
    ),
}
