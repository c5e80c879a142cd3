"""Turns a condition or a price level of the long side into its version for the short side.

A value is directional if it rises with the price, as an average or the RSI does. A comparison of such values
changes its side. Volume and volatility have no direction, so a filter on them serves both sides as it is.
"""

from dataclasses import replace
from typing import Literal

from backcheck.grammars.single._conditions import (
    Compare,
    Condition,
    Cross,
    EarlierToday,
    Group,
    Pattern,
    Recently,
    Vote,
)
from backcheck.grammars.single._indicators import Indicator, Value

_OPPOSITE_OFFSETS = {"sum": "difference", "difference": "sum"}
_OPPOSITE_BIASES = {"bullish": "bearish", "bearish": "bullish"}


def mirrored(condition: Condition) -> Condition:
    """Return the other side's version of a condition."""
    if isinstance(condition, Group | Vote):
        return replace(condition, parts=tuple(map(mirrored, condition.parts)))
    if isinstance(condition, Recently | EarlierToday):
        return replace(condition, condition=mirrored(condition.condition))
    if isinstance(condition, Pattern):
        name = "_".join(_OPPOSITE_BIASES.get(word, word) for word in condition.name.split("_"))
        subject = _mirrored_indicator(condition.subject) if condition.subject else None
        return Pattern(name, mirrored(condition.meaning), subject)
    return _mirrored_comparison(condition) if isinstance(condition, Compare | Cross) else condition


def mirrored_value(value: Value) -> Value:
    """Return the other side's version of a value: the low for the high, or 0.98 times for 1.02 times."""
    line = value.of.definition.lines[value.line].opposite if _has_opposite(value.of) else None
    times = round(2 - value.times, 4) if _is_directional(value) else value.times
    return Value(_mirrored_indicator(value.of), line or value.line, value.ago, times)


def _mirrored_comparison(condition: Compare | Cross) -> Condition:
    left, right = condition.left, condition.right
    if isinstance(right, Value):
        right = mirrored_value(right)
    elif left.of.is_price:  # A limit on the price of a share applies to both sides.
        return condition
    elif _is_directional(left):  # An RSI of 30 becomes 70, and a return of 2% becomes -2%.
        right = 2 * left.of.definition.centre - right
    opposite: Literal["above", "below"] = "below" if condition.side == "above" else "above"
    side = opposite if _is_directional(left) else condition.side
    return replace(condition, left=mirrored_value(left), side=side, right=right)


def _mirrored_indicator(indicator: Indicator) -> Indicator:
    name = indicator.definition.opposite if _has_opposite(indicator) else None
    if [_is_directional(value) for value in indicator.inputs] == [True, False]:
        name = _OPPOSITE_OFFSETS.get(indicator.name)  # Two ATRs above a price become two ATRs below it.
    return replace(
        indicator, name=name or indicator.name, inputs=tuple(map(mirrored_value, indicator.inputs))
    )


def _has_opposite(indicator: Indicator) -> bool:
    """Return False for an indicator of a series with no direction: the highest volume stays the highest."""
    return not indicator.inputs or _is_directional(indicator.inputs[0])


def _is_directional(value: Value) -> bool:
    definition = value.of.definition
    return (
        definition.is_directional and definition.lines[value.line].is_directional and _has_opposite(value.of)
    )
