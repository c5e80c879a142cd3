"""Groups bars into periods such as sessions and weeks, and computes an indicator on a higher timeframe.

A higher timeframe's bar is used from the first bar of the next period on, so it is always complete.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from backcheck.grammars.single.indicators._arrays import values_at
from backcheck.grammars.single.indicators._definition import Data, Floats, Integers

HigherTimeframe: TypeAlias = Literal["15m", "1h", "1d", "1wk", "1mo"]

MINUTES_IN_A_DAY = 1440
SESSION_OPEN = 9 * 60 + 30
EPOCH_WEEKDAY = 3  # 1970 began on a Thursday, and Monday is 0.


class Period(NamedTuple):
    """One length of period by which bars are grouped."""

    noun: str
    adjective: str
    key: Callable[[Integers], Integers]
    """Takes timestamps in minutes since 1970, and returns numbers that are equal within a period."""
    key_source: str
    """The code for such a key. `{0}` stands for a datetime."""
    extent: str
    """The words that say which bars form one period."""


def _part_of_session(noun: str, adjective: str, length: int) -> Period:
    return Period(
        noun,
        adjective,
        lambda minutes: (minutes - SESSION_OPEN) // length,
        f"({{0}}.date(), (60 * {{0}}.hour + {{0}}.minute - {SESSION_OPEN}) // {length})",
        f"block of {length} minutes, counted from 09:30",
    )


PERIODS: dict[str, Period] = {
    "15m": _part_of_session("15-minute bar", "15-minute", 15),
    "1h": _part_of_session("hour", "hourly", 60),
    "1d": Period("day", "daily", lambda minutes: minutes // MINUTES_IN_A_DAY, "{0}.date()", "date"),
    "1wk": Period(
        "week",
        "weekly",
        lambda minutes: (minutes // MINUTES_IN_A_DAY + EPOCH_WEEKDAY) // 7,
        "{0}.isocalendar()[:2]",
        "calendar week, Monday to Friday",
    ),
    "1mo": Period(
        "month",
        "monthly",
        lambda minutes: minutes.astype("M8[m]").astype("M8[M]").astype(np.int64),
        "({0}.year, {0}.month)",
        "calendar month",
    ),
}

TIMEFRAME_EXPLANATIONS = (
    "Build the {adjective} bars from the feed, one for each {extent}, even if the data cover only part of "
    "the first. Use finished ones only: each counts from the first {bar} of the next {period}.",
    "There is one {adjective} bar per {extent}, made out of the feed's own {bar}s (an incomplete first one "
    "counts). The {adjective} values change only once a {bar} of the following {period} has arrived.",
    "For {adjective} values, group the feed by {extent}, from the very first {bar}, and always leave out the "
    "{period} that the current {bar} belongs to.",
)
COMPLETED_BARS = '''\
class CompletedBars(bt.Indicator):
    """Applies a formula to the completed bars of a higher timeframe."""

    lines = ("value",)
    params = dict(period_of=None, needs=1, formula=None, reads_unfinished=False)

    def __init__(self):
        self.bars, self.key, self.latest = [], None, float("nan")

    def update(self):
        if len(self.bars) >= self.p.needs:
            self.latest = self.p.formula(self.bars)

    def next(self):
        data, key = self.data, self.p.period_of(self.data.datetime.datetime(0))
        if key != self.key:
            self.update()
            self.bars.append(dict(open=data.open[0], high=data.high[0], low=data.low[0], volume=0))
            self.key = key
        bar = self.bars[-1]
        bar.update(high=max(bar["high"], data.high[0]), low=min(bar["low"], data.low[0]))
        bar.update(close=data.close[0], volume=bar["volume"] + data.volume[0])
        if self.p.reads_unfinished:
            self.update()
        self.lines.value[0] = self.latest'''


def period_starts(minutes: Integers, timeframe: str) -> npt.NDArray[np.bool_]:
    """Return a flag for each bar that is the first of its period."""
    keys = PERIODS[timeframe].key(minutes)
    return np.concatenate([[True], keys[1:] != keys[:-1]])


def _resampled(data: Data, starts: Integers, end: int) -> Data:
    """Return the bars before `end`, merged into one bar for each of the periods that begin at `starts`."""
    return data._replace(
        open=data.open[starts],
        high=np.maximum.reduceat(data.high[:end], starts),
        low=np.minimum.reduceat(data.low[:end], starts),
        close=data.close[np.append(starts[1:], end) - 1],
        volume=np.add.reduceat(data.volume[:end], starts),
        minutes=data.minutes[starts],
    )


def on_higher_timeframe(
    data: Data, timeframe: str, compute: Callable[[Data], Sequence[Floats]], *, reads_unfinished: bool
) -> list[Floats]:
    """Return the lines that `compute` gives on the higher timeframe, with a value for each bar of `data`."""
    is_start = period_starts(data.minutes, timeframe)
    starts, period_of_bar = np.flatnonzero(is_start), is_start.cumsum() - 1
    if not reads_unfinished:
        lines = compute(_resampled(data, starts, len(is_start)))
        return [values_at(line, period_of_bar - 1) for line in lines]
    rows = [
        [line[-1] for line in compute(_resampled(data, starts[: period + 1], bar + 1))]
        for bar, period in enumerate(period_of_bar)
    ]
    return list(np.array(rows).T)
