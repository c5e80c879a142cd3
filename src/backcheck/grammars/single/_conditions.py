"""Defines the conditions that a strategy can test at a bar's close.

Task files store these classes, so fields may be added but never renamed or removed.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from backcheck.grammars.single._indicators import Count, Indicator, Number, Period, Value, series, with_inputs

BARS_TODAY = series("session", line="bars")
"""The number of bars that the session has had, with the current one."""


@dataclass(frozen=True)
class Compare:
    """True if `left` is on the given `side` of `right` on each of the last `streak` bars."""

    left: Value
    side: Literal["above", "below"]
    right: Value | Number
    streak: Period = 1
    kind: Literal["compare"] = "compare"


@dataclass(frozen=True)
class Cross:
    """True if `left` is on the given `side` of `right` on this bar, and was not on the previous bar."""

    left: Value
    side: Literal["above", "below"]
    right: Value | Number
    kind: Literal["cross"] = "cross"


@dataclass(frozen=True)
class NotOnWeekdays:
    """True unless the bar falls on one of these weekdays."""

    days: Annotated[tuple[Annotated[int, Field(ge=0, le=4)], ...], Field(min_length=1)]
    """Monday is 0."""
    kind: Literal["weekday"] = "weekday"


@dataclass(frozen=True)
class TimeOfDay:
    """True from `first` to `last` minutes after midnight, or until the day ends if `last` is None."""

    first: Annotated[int, Field(ge=0, lt=1440)]
    last: Annotated[int, Field(ge=0, lt=1440)] | None = None
    kind: Literal["time"] = "time"


@dataclass(frozen=True)
class Group:
    """Combines conditions with AND (`kind` is "all") or with OR (`kind` is "any")."""

    kind: Literal["all", "any"]
    parts: Annotated[tuple["Condition", ...], Field(min_length=2, max_length=16)]


@dataclass(frozen=True)
class Vote:
    """True if `at_least` of the conditions hold, or more."""

    at_least: Period
    parts: Annotated[tuple["Condition", ...], Field(min_length=2, max_length=16)]
    kind: Literal["vote"] = "vote"


@dataclass(frozen=True)
class Recently:
    """True if `condition` held on `at_least` of the `bars` bars that end `ago` bars before the current one.

    "A, and then B within five bars" is B together with `Recently(A, bars=5, ago=1)`. An occurrence of A is
    never used up, and counts whether or not a position was open.
    """

    condition: "Condition"
    bars: Period
    ago: Count = 0
    at_least: Period = 1
    kind: Literal["recently"] = "recently"


@dataclass(frozen=True)
class EarlierToday:
    """True if `condition` held on an earlier bar of the same session. The current bar does not count."""

    condition: "Condition"
    kind: Literal["earlier_today"] = "earlier_today"


@dataclass(frozen=True)
class Pattern:
    """A condition that traders know by name, such as a bullish engulfing candle. `_patterns` makes them."""

    name: str
    meaning: "Condition"
    subject: Indicator | None = None
    """The indicator whose parameters the pattern's words give, such as the swings of a divergence."""
    kind: Literal["pattern"] = "pattern"


@dataclass(frozen=True)
class DateIn:
    """True if the bar's weekday (Monday is 0), day of the month, or month is from `start` to `end`.

    Both are included. If `start` is the larger, the range wraps round, as from November to April.
    """

    unit: Literal["weekday", "day", "month"]
    start: Annotated[int, Field(ge=0, le=31)]
    end: Annotated[int, Field(ge=0, le=31)]
    kind: Literal["date"] = "date"


@dataclass(frozen=True)
class FirstBarOf:
    """True if the bar falls in another day, calendar week or month than the bar before it."""

    period: Literal["1d", "1wk", "1mo"]
    kind: Literal["first_bar_of"] = "first_bar_of"


@dataclass(frozen=True)
class EveryNthBar:
    """True if the bar's number, counted from 1 at the start of the data, is a multiple of `bars`."""

    bars: Period
    kind: Literal["every"] = "every"


Calendar: TypeAlias = NotOnWeekdays | TimeOfDay | DateIn | FirstBarOf | EveryNthBar
Condition: TypeAlias = Annotated[
    Compare | Cross | Group | Vote | Recently | EarlierToday | Pattern | Calendar, Field(discriminator="kind")
]


def grouped(kind: Literal["all", "any"], *parts: Condition) -> Condition:
    """Join conditions into one group, flattening groups of the same kind. A lone part needs no group."""
    flat: list[Condition] = []
    for part in parts:
        flat += part.parts if isinstance(part, Group) and part.kind == kind else [part]
    return flat[0] if len(flat) == 1 else Group(kind, tuple(flat))


def parts_of(condition: Condition) -> tuple[Condition, ...]:
    """Return the conditions directly inside `condition`."""
    if isinstance(condition, Group | Vote):
        return condition.parts
    if isinstance(condition, Recently | EarlierToday):
        return (condition.condition,)
    return (condition.meaning,) if isinstance(condition, Pattern) else ()


def leaves(condition: Condition) -> Iterator[Compare | Cross | Calendar]:
    """Yield the simple conditions inside `condition`, however deeply they are nested."""
    if isinstance(condition, Compare | Cross | Calendar):
        yield condition
    for part in parts_of(condition):
        yield from leaves(part)


def operands(condition: Condition) -> list[Value]:
    """Return the values that a comparison or a cross compares. Other conditions have none."""
    if not isinstance(condition, Compare | Cross):
        return []
    return [value for value in (condition.left, condition.right) if isinstance(value, Value)]


def lookback(condition: Condition) -> int:
    """Return the number of earlier bars on which the condition reads its own operands or parts."""
    if isinstance(condition, Compare):
        return condition.streak - 1
    if isinstance(condition, Recently):
        return condition.ago + condition.bars - 1
    return 1 if isinstance(condition, Cross | FirstBarOf) else 0


def values_with_lookback(condition: Condition) -> Iterator[tuple[Value, int]]:
    """Yield each value that the condition uses, with the number of earlier bars on which it is read."""
    bars_back = lookback(condition)
    yield from ((value, bars_back) for value in operands(condition))
    if isinstance(condition, EarlierToday):
        yield BARS_TODAY, 0
    if isinstance(condition, FirstBarOf):  # The bar before must exist, for its date to be read.
        yield series("close"), bars_back
    for part in parts_of(condition):
        yield from ((value, bars + bars_back) for value, bars in values_with_lookback(part))


def named_indicators(conditions: Iterable[Condition]) -> list[Indicator]:
    """Return the indicators that a description names. A pattern's own words cover those inside it."""
    named: list[Indicator] = []
    for condition in conditions:
        if not isinstance(condition, Pattern):
            named += [*(value.of for value in operands(condition)), *named_indicators(parts_of(condition))]
        elif condition.subject:
            named += [value.of for value in condition.subject.inputs]
    return with_inputs(named)
