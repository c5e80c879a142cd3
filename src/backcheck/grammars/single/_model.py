"""A whole strategy as data. Every convention that can change a fill is a field.

Decisions are taken at a bar's close. One position is held at a time. Percentages are in percent.
"""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias, get_args

from pydantic import Field

from backcheck.grammars.single._conditions import (
    Condition,
    Count,
    NotOnWeekdays,
    TimeOfDay,
    leaves,
    values_read,
)
from backcheck.grammars.single._indicators import PRICES, Indicator, Period

Difficulty: TypeAlias = Literal["easy", "medium", "hard"]
DIFFICULTIES: tuple[Difficulty, ...] = get_args(Difficulty)

_Amount: TypeAlias = Annotated[float, Field(gt=0, le=1e6)]


@dataclass(frozen=True)
class Side:
    entry: Condition
    exit: Condition | None = None


@dataclass(frozen=True)
class EntryOrder:
    """A limit `percent` better than the signal's close, or a stop `percent` beyond its high or low."""

    kind: Literal["limit", "stop"]
    percent: Annotated[float, Field(ge=0, lt=100)]
    bars: Period
    retries_at_once: bool = False
    """Whether a signal counts at the very close at which the order is cancelled."""


@dataclass(frozen=True)
class FixedStop:
    """`distance` from the anchor: in percent, or in multiples of `atr` if that is given."""

    distance: _Amount
    atr: Indicator | None = None
    atr_bar: Literal["signal", "fill"] = "signal"
    kind: Literal["fixed"] = "fixed"


@dataclass(frozen=True)
class TrailingStop:
    """`distance` percent behind the best close, or best high or low, from the entry's fill bar on."""

    distance: _Amount
    follows: Literal["close", "extreme"] = "close"
    counts_fill_price: bool = False
    kind: Literal["trailing"] = "trailing"


@dataclass(frozen=True)
class Protection:
    stop: Annotated[FixedStop | TrailingStop, Field(discriminator="kind")] | None = None
    target: _Amount | None = None
    rests: bool = False
    """Orders that rest in the market, as against levels checked at the close."""
    anchor: Literal["fill", "signal"] = "fill"
    delay: Count = 0
    """Bars after the fill bar at whose close the levels are first checked, or their orders placed."""
    first: Literal["stop", "target"] = "stop"
    """Which resting order fills when one bar reaches both."""

    @property
    def is_anchored(self) -> bool:
        return self.target is not None or isinstance(self.stop, FixedStop)


@dataclass(frozen=True)
class TimeExit:
    bars: Period
    counted_from: Literal["fill", "signal"] = "fill"


@dataclass(frozen=True)
class Sizing:
    """`amount` is shares (`fixed`), or the percentage of `base` to spend (`share`) or to risk (`risk`)."""

    kind: Literal["fixed", "share", "risk"]
    amount: _Amount
    base: Literal["cash", "value", "start"] = "cash"
    rounding: Literal["down", "nearest"] = "down"


@dataclass(frozen=True, kw_only=True)
class RuleSet:
    style: Literal["trend", "reversion", "breakout"]
    timeframe: Literal["1d", "1h", "30m", "15m"]
    first_bar: Period
    """The first bar, from 1, at whose close a decision is taken."""
    long: Side | None
    short: Side | None = None
    reverses: bool = False
    order: EntryOrder | None = None
    """None for a market order."""
    protection: Protection | None = None
    time_exit: TimeExit | None = None
    cooldown: Count = 0
    """Bars from an exit's fill to the first close at which an entry signal counts."""
    sizing: Sizing

    def __post_init__(self) -> None:
        if not self.sides:
            raise ValueError("a rule set needs a long or a short side")
        if self.reverses and (self.order or len(self.sides) < 2):
            raise ValueError("reversing needs both sides and market orders")
        if self.sizing.kind == "risk" and not self.stop:
            raise ValueError("sizing by risk needs a stop")

    @property
    def sides(self) -> dict[int, Side]:
        """By direction: 1 for long, -1 for short."""
        return {direction: side for direction, side in ((1, self.long), (-1, self.short)) if side}

    @property
    def stop(self) -> FixedStop | TrailingStop | None:
        return self.protection.stop if self.protection else None

    @property
    def stop_atr(self) -> Indicator | None:
        return self.stop.atr if isinstance(self.stop, FixedStop) else None

    @property
    def conditions(self) -> list[Condition]:
        return [each for side in self.sides.values() for each in (side.entry, side.exit) if each]

    @property
    def indicators(self) -> list[Indicator]:
        """In order of first use, without the plain prices."""
        used = [value.of for condition in self.conditions for value, _ in values_read(condition)]
        return [each for each in dict.fromkeys([*used, self.stop_atr]) if each and each.name not in PRICES]

    @property
    def is_plain(self) -> bool:
        """It buys a fixed size on one daily signal and sells on another, with market orders."""
        extras = (self.short, self.order, self.protection, self.time_exit, self.cooldown)
        has_two_signals = [len(list(leaves(each))) for each in self.conditions] == [1, 1]
        return has_two_signals and not any(extras) and self.timeframe == "1d" and self.sizing.kind == "fixed"

    @property
    def reads_the_calendar(self) -> bool:
        return any(
            isinstance(leaf, NotOnWeekdays | TimeOfDay) for each in self.conditions for leaf in leaves(each)
        )

    @property
    def warm_up(self) -> int:
        """The first bar, from 1, on which every value that the rules read exists."""
        reads = [read for condition in self.conditions for read in values_read(condition)]
        bars = [value.of.first_bar + value.ago + back for value, back in reads]
        return max([1, *bars, *(each.first_bar for each in self.indicators)])
