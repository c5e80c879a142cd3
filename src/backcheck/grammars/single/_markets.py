"""Draws the synthetic markets on which a rule set's task is graded, and rebuilds them from their keys.

A rule set is a one-asset trading strategy, held as data. A market is a window of bars cut from a longer
series. The window is placed so that it tests how the rules start, without leaving the start in doubt.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from random import Random
from typing import Annotated, Literal, NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd
from pydantic import Field

from backcheck.grammars.single._conditions import Condition, FirstBarOf, Group, Vote
from backcheck.grammars.single._model import RuleSet
from backcheck.grammars.single._signals import Signals
from backcheck.grammars.single._warm_up import settled_bar
from backcheck.market import Bars, Timeframe, synthetic_bars


class _Shape(NamedTuple):
    """The size of one timeframe's markets. Changing a number changes the markets of stored tasks."""

    calendar_days: int
    """The length of the whole series: enough for `max_offset + bars` bars."""
    bars: int = 400
    max_offset: int = 150
    decimals: int = 4
    """With fewer, prices would often equal each other or a stop level, and make a rule ambiguous."""


_MAX_OFFSET = 400
# The shortest bars get longer markets, so that rules which trade once a session still trade several times.
_SHAPES = {
    "1d": _Shape(830),
    "1h": _Shape(125),
    "30m": _Shape(70),
    "15m": _Shape(40),
    "5m": _Shape(23, 800, _MAX_OFFSET, 6),
    "1m": _Shape(8, 1600, _MAX_OFFSET, 6),
}
_FIRST_DAY = pd.Timestamp("2021-01-04")
# An indicator's seed fades, so only a signal within about this many bars of the start can reveal a wrong one.
_EARLY_BARS = 4
# Whether quiet starts exist is judged on these series. They are fixed, so that they stay in the cache.
_PROBE_SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class MarketKey:
    """Identifies a market: the bars from `offset` on, in the series that is generated from `seed`."""

    seed: int
    offset: Annotated[int, Field(ge=0, le=_MAX_OFFSET)]

    def bars(self, timeframe: str) -> Bars:
        series = _whole_series(self.seed, timeframe)
        return replace(series, frame=series.frame.iloc[self.offset : self.offset + _SHAPES[timeframe].bars])


@lru_cache(maxsize=256)
def _whole_series(seed: int, timeframe: str) -> Bars:
    shape = _SHAPES[timeframe]
    end = _FIRST_DAY + pd.Timedelta(days=shape.calendar_days)
    return synthetic_bars(
        "SYN", Timeframe.parse(timeframe), seed=seed, start=_FIRST_DAY, end=end, decimals=shape.decimals
    )


def draw_market(rules: RuleSet, rng: Random, number: int) -> MarketKey:
    """Draw a market. `number` counts the markets that were drawn for these rules before it.

    In two draws out of three, an entry signal falls at the start of trading. Otherwise few markets would
    expose an answer that starts on the wrong bar, or that starts an indicator from the wrong initial value.
    """
    seed, offset = rng.getrandbits(48), rng.randrange(_SHAPES[rules.timeframe].max_offset + 1)
    if rules.states_first_bar and number % 3 == 0 and not _longest_period(rules):
        return MarketKey(seed, offset)
    starts = _Starts(rules, seed)
    if rules.states_first_bar:
        offsets = starts.offsets
        signal_bar = rules.first_bar - number % 3
        preferred = offsets[starts.has_entry(offsets, signal_bar, signal_bar + 1)]
        fallback = offsets.tolist() if _longest_period(rules) else []
    else:
        offsets = starts.quiet_offsets()
        preferred = offsets[starts.has_entry(offsets, rules.first_bar - 1, rules.first_bar - 1 + _EARLY_BARS)]
        fallback = offsets.tolist() or starts.offsets.tolist()
    choices = (preferred.tolist() if number % 3 else []) or fallback
    return MarketKey(seed, rng.choice(choices) if choices else offset)


def can_start_quietly(rules: RuleSet) -> bool:
    """Return whether most series have a window with no entry signal before `rules.first_bar`."""
    quiet_series = sum(len(_Starts(rules, seed).quiet_offsets()) > 0 for seed in _PROBE_SEEDS)
    return 2 * quiet_series > len(_PROBE_SEEDS)


class _Starts:
    """The offsets at which a market may start in one series, and the entry signals that follow them.

    The signals are those of the whole series. A market's own differ a little, as its averages start later.
    """

    def __init__(self, rules: RuleSet, seed: int) -> None:
        self._rules = rules
        signals = Signals(_whole_series(seed, rules.timeframe))
        entries = np.logical_or.reduce([signals.evaluate(side.entry).holds for side in rules.sides.values()])
        self._entries_before = np.concatenate([[0], entries.cumsum()])
        self.offsets = np.arange(_SHAPES[rules.timeframe].max_offset + 1)
        # Programs differ in what they make of a session or a week whose start is missing.
        if period := _longest_period(rules):
            self.offsets = self.offsets[signals.evaluate(FirstBarOf(period)).holds[self.offsets]]

    def has_entry(self, offsets: npt.NDArray[np.int64], first: int, stop: int) -> npt.NDArray[np.bool_]:
        """Return, for each offset, whether a signal falls on the market's bars `first` to `stop - 1`."""
        last = len(self._entries_before) - 1
        before_stop, before_first = (
            self._entries_before[np.minimum(offsets + bar, last)] for bar in (stop, first)
        )
        return np.asarray(before_stop > before_first)

    def quiet_offsets(self) -> npt.NDArray[np.int64]:
        rules = self._rules
        earliest = min(_earliest_bar(side.entry) for side in rules.sides.values())
        return self.offsets[~self.has_entry(self.offsets, earliest - 1, rules.first_bar - 1)]


def _longest_period(rules: RuleSet) -> Literal["1d", "1wk", "1mo"] | None:
    """Return the longest of the session, the week and the month that an indicator groups the bars by."""
    timeframes = {indicator.timeframe for indicator in rules.indicators}
    if "1mo" in timeframes:
        return "1mo"
    if "1wk" in timeframes:
        return "1wk"
    is_by_session = any(
        indicator.timeframe or indicator.definition.is_by_session for indicator in rules.indicators
    )
    return "1d" if is_by_session else None


def _earliest_bar(condition: Condition) -> int:
    """Return about the first bar, counted from 1, on which the condition can hold."""
    if not isinstance(condition, Group | Vote):
        return settled_bar(condition)
    bars = [_earliest_bar(part) for part in condition.parts]
    if isinstance(condition, Vote):
        return sorted(bars)[condition.at_least - 1]
    return max(bars) if condition.kind == "all" else min(bars)
