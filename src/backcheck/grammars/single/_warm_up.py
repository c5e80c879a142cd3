"""Works out from which bar on all correct programs agree about a condition.

Backtrader starts a strategy once its indicators have warmed up. That is not always enough: a program that
notes events in `next` has missed those of the warm-up, and the data may begin in mid-session.
"""

import math

from backcheck.grammars.single._conditions import (
    Condition,
    EarlierToday,
    Recently,
    lookback,
    parts_of,
    values_with_lookback,
)
from backcheck.grammars.single._indicators import Indicator
from backcheck.grammars.single.indicators import PERIODS, SESSION_MINUTES
from backcheck.market import Timeframe


def settled_bar(condition: Condition, timeframe: str) -> int:
    """Return the bar, counted from 1, by which every value exists and every window of events is full."""
    bar_size = Timeframe.parse(timeframe)
    bar_minutes = bar_size.count if bar_size.is_intraday else SESSION_MINUTES
    values = list(values_with_lookback(condition))
    started = max((value.of.first_bar + value.ago for value, _ in values), default=1)
    ready = [_ready_bar(value.of, bar_minutes) + value.ago + bars_back for value, bars_back in values]
    return max([started + _memory(condition, bar_minutes), *ready])


def _bars_in(timeframe: str, bar_minutes: int) -> int:
    return math.ceil(PERIODS[timeframe].trading_minutes / bar_minutes)


def _ready_bar(indicator: Indicator, bar_minutes: int) -> int:
    definition = indicator.definition
    if indicator.timeframe:
        return definition.first_bar(*indicator.periods) * _bars_in(indicator.timeframe, bar_minutes) + 1
    if definition.is_by_session:
        return _bars_in("1d", bar_minutes) + 1
    inputs_ready = [_ready_bar(value.of, bar_minutes) + value.ago for value in indicator.inputs]
    return max([indicator.first_bar + definition.history(*indicator.periods), *inputs_ready])


def _memory(condition: Condition, bar_minutes: int) -> int:
    """Return the number of earlier bars whose events the condition may have to remember."""
    inner = max((_memory(part, bar_minutes) for part in parts_of(condition)), default=0)
    if isinstance(condition, EarlierToday):
        return inner + _bars_in("1d", bar_minutes)
    return inner + (lookback(condition) if isinstance(condition, Recently) else 0)
