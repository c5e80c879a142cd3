"""The grammar of what can be true at a bar's close. Task files store these, so fields are only ever added."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from backcheck.grammars.single._indicators import Indicator, Number, Period

Count: TypeAlias = Annotated[int, Field(ge=0, le=1000)]


@dataclass(frozen=True)
class Value:
    """`times` the indicator's line as it stood `ago` bars earlier."""

    of: Indicator
    line: str = "main"
    ago: Count = 0
    times: Number = 1

    def __post_init__(self) -> None:
        if self.line not in self.of.definition.lines:
            raise ValueError(f"{self.of.name} has no {self.line} line")


@dataclass(frozen=True)
class Compare:
    """Holds if `left` is on that side of `right` on each of the last `streak` bars."""

    left: Value
    side: Literal["above", "below"]
    right: Value | Number
    streak: Period = 1
    kind: Literal["compare"] = "compare"


@dataclass(frozen=True)
class Cross:
    """Holds if `left` is on that side of `right` now, and was not one bar ago."""

    left: Value
    side: Literal["above", "below"]
    right: Value | Number
    kind: Literal["cross"] = "cross"


@dataclass(frozen=True)
class NotOnWeekdays:
    days: Annotated[tuple[Annotated[int, Field(ge=0, le=4)], ...], Field(min_length=1)]
    """Monday is 0."""
    kind: Literal["weekday"] = "weekday"


@dataclass(frozen=True)
class TimeOfDay:
    """Holds if the bar's timestamp, in minutes after midnight, is from `first` to `last`, if there is one."""

    first: Annotated[int, Field(ge=0, lt=1440)]
    last: Annotated[int, Field(ge=0, lt=1440)] | None = None
    kind: Literal["time"] = "time"


@dataclass(frozen=True)
class Group:
    kind: Literal["all", "any"]
    parts: Annotated[tuple["Condition", ...], Field(min_length=2, max_length=16)]


Condition: TypeAlias = Annotated[
    Compare | Cross | NotOnWeekdays | TimeOfDay | Group, Field(discriminator="kind")
]


def grouped(kind: Literal["all", "any"], *parts: Condition) -> Condition:
    """`parts` joined, with no group of one part and none directly inside another of its kind."""
    flat = [
        each
        for part in parts
        for each in (part.parts if isinstance(part, Group) and part.kind == kind else [part])
    ]
    return flat[0] if len(flat) == 1 else Group(kind, tuple(flat))


def leaves(condition: Condition) -> Iterator[Compare | Cross | NotOnWeekdays | TimeOfDay]:
    if isinstance(condition, Group):
        for part in condition.parts:
            yield from leaves(part)
    else:
        yield condition


def values_read(condition: Condition) -> Iterator[tuple[Value, int]]:
    """Each value that the condition reads, with how many bars further back it also reads it."""
    for leaf in leaves(condition):
        if isinstance(leaf, Compare | Cross):
            back = 1 if isinstance(leaf, Cross) else leaf.streak - 1
            yield from ((value, back) for value in (leaf.left, leaf.right) if isinstance(value, Value))


def clock(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"
