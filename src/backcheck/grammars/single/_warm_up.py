"""Works out from which bar on all correct programs agree about a condition.

Backtrader starts a strategy once its indicators have warmed up. A program that notes events in `next` has
then missed the earlier ones, so it needs a further window of bars.
"""

from backcheck.grammars.single._conditions import (
    Condition,
    Recently,
    lookback,
    parts_of,
    values_with_lookback,
)


def settled_bar(condition: Condition) -> int:
    """Return the bar, counted from 1, by which the indicators have started and every window is full."""
    memory = _memory(condition)
    values = values_with_lookback(condition)
    return max((value.of.first_bar + value.ago + max(bars, memory) for value, bars in values), default=1)


def _memory(condition: Condition) -> int:
    """Return the number of earlier bars whose events the condition may have to remember."""
    inner = max(map(_memory, parts_of(condition)), default=0)
    return inner + (lookback(condition) if isinstance(condition, Recently) else 0)
