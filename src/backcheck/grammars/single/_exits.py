"""Defines a position's stop-loss, take-profit and partial exit, as parts of a rule set.

The signal bar is the bar at whose close an entry condition held, and the fill bar is the bar on which the
entry filled. The anchor is the entry price that distances are measured from: see `Protection.anchor`.
Docstrings describe a long position, and a short is its mirror image. A percentage of 2 means 2%.
"""

# ruff: noqa: RUF009 - `added` returns a dataclass field.

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from backcheck.grammars.single._added_fields import added
from backcheck.grammars.single._indicators import Count, Indicator, Value

Amount: TypeAlias = Annotated[float, Field(gt=0, le=1e6)]
Unit: TypeAlias = Literal["percent", "points", "atr", "risk"]


@dataclass(frozen=True)
class Distance:
    """A distance from a price: `amount` percent of that price, dollars a share, ATRs, or times the risk.

    The ATR is the signal bar's, unless a stop says otherwise. The risk, often written R, is the distance from
    the anchor to the initial stop-loss.
    """

    amount: Amount
    unit: Unit = "percent"
    atr: Indicator | None = None

    def __post_init__(self) -> None:
        if (self.unit == "atr") != (self.atr is not None):
            raise ValueError("a distance names an ATR if, and only if, it is measured in ATRs")


@dataclass(frozen=True)
class Level:
    """A price that is read from the chart on the signal bar, such as that bar's low or a band.

    Markets on which a stop's level is not below the signal bar's close, or a target's not above it, are not
    used. So no text needs to say what happens then.
    """

    long: Value
    short: Value
    moves: bool = False
    """True if the level is read again at each close from the fill bar's on.

    A stop then only ever tightens, starting from the signal bar's level. A target moves both ways.
    """

    def of(self, direction: int) -> Value:
        return self.long if direction > 0 else self.short


def _distance(amount: float, atr: Indicator | None, in_points: bool) -> Distance:
    if atr:
        return Distance(amount, "atr", atr)
    return Distance(amount, "points" if in_points else "percent")


@dataclass(frozen=True)
class FixedStop:
    """A stop-loss at `distance` from the anchor: in ATRs if `atr` is given, or in dollars, or in percent."""

    distance: Amount
    atr: Indicator | None = None
    atr_bar: Literal["signal", "fill"] = "signal"
    """The bar whose ATR sets the distance."""
    kind: Literal["fixed"] = "fixed"
    in_points: bool = added(False)

    @property
    def offset(self) -> Distance:
        return _distance(self.distance, self.atr, self.in_points)


@dataclass(frozen=True)
class TrailingStop:
    """A stop that trails `distance` behind the best close, or the best high, from the fill bar on.

    The distance is in ATRs if `atr` is given, or in dollars, or in percent. The stop is set at each close,
    with that bar's ATR, and it never loosens.
    """

    distance: Amount
    follows: Literal["close", "extreme"] = "close"
    counts_fill_price: bool = False
    """True if the best price starts at the entry's fill price, and not at the fill bar's close."""
    kind: Literal["trailing"] = "trailing"
    atr: Indicator | None = added(None)
    in_points: bool = added(False)

    @property
    def offset(self) -> Distance:
        return _distance(self.distance, self.atr, self.in_points)


@dataclass(frozen=True)
class LevelStop:
    """A stop-loss at a level, or `buffer` beyond it. A buffer's ATR is read on the same bar as the level."""

    level: Level
    buffer: Distance | None = None
    kind: Literal["level"] = "level"

    @property
    def offset(self) -> Distance | None:
        return self.buffer


Stop: TypeAlias = FixedStop | TrailingStop | LevelStop


@dataclass(frozen=True)
class PartialExit:
    """Closes `percent` of the position, rounded down to whole shares, once, at a gain of `at`.

    It is triggered in the same way as the take-profit, and the other exits then apply to the rest. If one bar
    reaches both this level and the take-profit, both fill. `Protection.first` also ranks it against the stop.
    """

    percent: Annotated[int, Field(gt=0, lt=100)]
    at: Distance


@dataclass(frozen=True)
class Protection:
    """A position's stop-loss and take-profit, and how they are triggered. The tightest stop is in force."""

    stop: Annotated[Stop, Field(discriminator="kind")] | None = None
    target: Amount | Distance | Level | None = None
    """The take-profit. A plain number is a distance in percent: `take_profit` gives it as a `Distance`."""
    rests: bool = False
    """True if the exits are resting stop and limit orders, first live on the bar after the fill bar.

    False if their prices are checked at each close.
    """
    anchor: Literal["fill", "signal"] = "fill"
    """The price that the levels are measured from: the fill price, or the signal bar's close."""
    delay: Count = 0
    """The number of bars after the fill before the levels take effect."""
    first: Literal["stop", "target"] = "stop"
    """The order that fills when one bar reaches both levels."""
    partial: PartialExit | None = added(None)
    break_even: Distance | Literal["partial"] | None = added(None)
    """Moves the stop to the anchor for good, at the first close that shows at least this gain.

    With "partial", the stop moves at the close of the bar on which the partial exit filled.
    """
    trail: TrailingStop | None = added(None)
    """A trailing stop beside an initial `stop` that does not trail."""
    trail_after: Distance | Literal["partial"] | None = added(None)
    """Holds `trail` back until the first close that shows at least this gain, or until the partial exit.

    The best price still counts from the fill bar.
    """

    def __post_init__(self) -> None:
        if self.trail and isinstance(self.stop, TrailingStop):
            raise ValueError("a position has at most one trailing stop")
        if self.trail_after and not self.trail:
            raise ValueError("`trail_after` needs a `trail`")
        if "partial" in (self.break_even, self.trail_after) and not self.partial:
            raise ValueError("a stop cannot wait for a partial exit that the rules do not have")
        if (self.break_even or self.trail or self.partial) and not self.stop:
            raise ValueError("a break-even stop, a second stop and a partial exit need an initial stop")
        if self.uses_risk and not isinstance(self.stop, FixedStop | LevelStop):
            raise ValueError("a multiple of the risk needs an initial stop that does not trail")
        if any(stop.offset and stop.offset.unit == "risk" for stop in self.stops):
            raise ValueError("a stop cannot be measured in multiples of its own risk")

    @property
    def take_profit(self) -> Distance | Level | None:
        return Distance(self.target) if isinstance(self.target, int | float) else self.target

    @property
    def stops(self) -> list[Stop]:
        return [stop for stop in (self.stop, self.trail) if stop]

    @property
    def trailing_stop(self) -> TrailingStop | None:
        return self.stop if isinstance(self.stop, TrailingStop) else self.trail

    @property
    def gains(self) -> list[Distance]:
        """Return each distance in the position's favour at which something happens."""
        partial_at = self.partial.at if self.partial else None
        triggers = (self.take_profit, partial_at, self.break_even, self.trail_after)
        return [trigger for trigger in triggers if isinstance(trigger, Distance)]

    @property
    def uses_risk(self) -> bool:
        return any(gain.unit == "risk" for gain in self.gains)

    @property
    def is_managed(self) -> bool:
        """Return whether there is more to it than one stop and one target, each set on its own."""
        return bool(self.partial or self.break_even or self.trail or self.uses_risk)

    @property
    def is_anchored(self) -> bool:
        """Return whether any level is measured from the anchor price."""
        return bool(self.gains or self.break_even) or isinstance(self.stop, FixedStop)
