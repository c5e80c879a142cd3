"""Defines the conditions that a strategy can test at a bar's close.

Task files store these classes, so fields may be added but never renamed or removed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from backcheck.grammars.single._indicators import Indicator, Number, Period

Count: TypeAlias = Annotated[int, Field(ge=0, le=1000)]


@dataclass(frozen=True)
class Value:
    """An indicator's value `ago` bars earlier, multiplied by `times`.

    `of` is the indicator, and `line` names one of its output series, such as a MACD's "signal".
    """

    of: Indicator
    line: str = "main"
    ago: Count = 0
    times: Number = 1

    def __post_init__(self) -> None:
        if self.line not in self.of.definition.lines:
            raise ValueError(f"{self.of.name} has no {self.line} line")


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


Condition: TypeAlias = Annotated[
    Compare | Cross | NotOnWeekdays | TimeOfDay | Group, Field(discriminator="kind")
]


def grouped(kind: Literal["all", "any"], *parts: Condition) -> Condition:
    """Join conditions into one group, flattening groups of the same kind. A lone part needs no group."""
    flat: list[Condition] = []
    for part in parts:
        flat += part.parts if isinstance(part, Group) and part.kind == kind else [part]
    return flat[0] if len(flat) == 1 else Group(kind, tuple(flat))


def leaves(condition: Condition) -> Iterator[Compare | Cross | NotOnWeekdays | TimeOfDay]:
    """Yield the simple conditions inside `condition`, however deeply they are grouped."""
    if isinstance(condition, Group):
        for part in condition.parts:
            yield from leaves(part)
    else:
        yield condition


def values_with_lookback(condition: Condition) -> Iterator[tuple[Value, int]]:
    """Yield each value that the condition uses, with the number of earlier bars on which it is also needed.

    That number is 1 for a cross, and `streak - 1` for a comparison.
    """
    for leaf in leaves(condition):
        if isinstance(leaf, Compare | Cross):
            bars_back = 1 if isinstance(leaf, Cross) else leaf.streak - 1
            yield from ((value, bars_back) for value in (leaf.left, leaf.right) if isinstance(value, Value))


def clock_time(minutes: int) -> str:
    """Format minutes after midnight as HH:MM."""
    return f"{minutes // 60:02}:{minutes % 60:02}"
