"""Defines `RuleSet`, a whole strategy as data. Every convention that can change a fill is a field.

Decisions are taken at a bar's close, and one position is held at a time. A percentage of 2 means 2%.

The signal bar is the bar at whose close an entry condition held. The fill bar is the bar on which the entry
order filled.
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
    values_with_lookback,
)
from backcheck.grammars.single._indicators import PRICES, Indicator, Period

Difficulty: TypeAlias = Literal["easy", "medium", "hard"]
DIFFICULTIES: tuple[Difficulty, ...] = get_args(Difficulty)

_Amount: TypeAlias = Annotated[float, Field(gt=0, le=1e6)]


@dataclass(frozen=True)
class Side:
    """The entry and exit signals of the long or the short side."""

    entry: Condition
    exit: Condition | None = None


@dataclass(frozen=True)
class EntryOrder:
    """A limit or stop entry order, which is cancelled if it has not filled after `bars` bars.

    For a long, the limit price is `percent` below the signal bar's close, and the stop price is `percent`
    above the signal bar's high. A short is the mirror image.
    """

    kind: Literal["limit", "stop"]
    percent: Annotated[float, Field(ge=0, lt=100)]
    bars: Period
    retries_at_once: bool = False
    """True if an entry signal on the bar on which the order expires places a new order."""


@dataclass(frozen=True)
class FixedStop:
    """A stop-loss at `distance` from the entry, in percent or, if `atr` is given, in multiples of the ATR."""

    distance: _Amount
    atr: Indicator | None = None
    atr_bar: Literal["signal", "fill"] = "signal"
    """The bar whose ATR sets the distance."""
    kind: Literal["fixed"] = "fixed"


@dataclass(frozen=True)
class TrailingStop:
    """A stop that trails `distance` percent behind the best close, high or low since the entry filled."""

    distance: _Amount
    follows: Literal["close", "extreme"] = "close"
    counts_fill_price: bool = False
    """True if the best price starts at the entry's fill price, and not at the fill bar's close."""
    kind: Literal["trailing"] = "trailing"


@dataclass(frozen=True)
class Protection:
    """A position's stop-loss and take-profit, and how they are triggered."""

    stop: Annotated[FixedStop | TrailingStop, Field(discriminator="kind")] | None = None
    target: _Amount | None = None
    """The take-profit's distance from the anchor price, in percent."""
    rests: bool = False
    """True if the exits are resting stop and limit orders.

    False if their prices are checked at each close.
    """
    anchor: Literal["fill", "signal"] = "fill"
    """The price that the levels are measured from: the fill price, or the signal bar's close."""
    delay: Count = 0
    """The number of bars after the fill before the levels take effect."""
    first: Literal["stop", "target"] = "stop"
    """The order that fills when one bar reaches both levels."""

    @property
    def is_anchored(self) -> bool:
        """Return whether any level is measured from the anchor price."""
        return self.target is not None or isinstance(self.stop, FixedStop)


@dataclass(frozen=True)
class TimeExit:
    """Closes the position a fixed number of bars after its fill or its signal."""

    bars: Period
    counted_from: Literal["fill", "signal"] = "fill"


@dataclass(frozen=True)
class Sizing:
    """Sets the size of each position.

    `kind` says what `amount` means. For "fixed" it is a number of shares. For "share" it is the percentage of
    `base` to spend, and for "risk" the percentage of `base` that is lost if the stop is hit. `base` is the
    current cash, the account's value or the starting cash.
    """

    kind: Literal["fixed", "share", "risk"]
    amount: _Amount
    base: Literal["cash", "value", "start"] = "cash"
    rounding: Literal["down", "nearest"] = "down"


@dataclass(frozen=True, kw_only=True)
class RuleSet:
    """A complete strategy on one asset."""

    style: Literal["trend", "reversion", "breakout"]
    timeframe: Literal["1d", "1h", "30m", "15m"]
    first_bar: Period
    """The first bar, counted from 1, at whose close a decision is taken."""
    long: Side | None
    short: Side | None = None
    reverses: bool = False
    """True if an opposite entry signal closes the position and opens the other side."""
    order: EntryOrder | None = None
    """The entry's limit or stop order. With None, entries are market orders."""
    protection: Protection | None = None
    time_exit: TimeExit | None = None
    cooldown: Count = 0
    """The number of bars after an exit fills before an entry signal counts again."""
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
        """Return the sides that are traded, keyed by direction: 1 for long and -1 for short."""
        return {direction: side for direction, side in ((1, self.long), (-1, self.short)) if side}

    @property
    def stop(self) -> FixedStop | TrailingStop | None:
        return self.protection.stop if self.protection else None

    @property
    def stop_atr(self) -> Indicator | None:
        return self.stop.atr if isinstance(self.stop, FixedStop) else None

    @property
    def conditions(self) -> list[Condition]:
        return [signal for side in self.sides.values() for signal in (side.entry, side.exit) if signal]

    @property
    def indicators(self) -> list[Indicator]:
        """Return the indicators in order of first use, leaving out plain prices."""
        used = [value.of for condition in self.conditions for value, _ in values_with_lookback(condition)]
        distinct = dict.fromkeys([*used, self.stop_atr])
        return [indicator for indicator in distinct if indicator and indicator.name not in PRICES]

    @property
    def is_plain(self) -> bool:
        """Return whether the rules just buy a fixed size on one daily signal and sell on another."""
        extras = (self.short, self.order, self.protection, self.time_exit, self.cooldown)
        has_two_signals = [len(list(leaves(condition))) for condition in self.conditions] == [1, 1]
        return has_two_signals and not any(extras) and self.timeframe == "1d" and self.sizing.kind == "fixed"

    @property
    def has_calendar_condition(self) -> bool:
        return any(
            isinstance(leaf, NotOnWeekdays | TimeOfDay)
            for condition in self.conditions
            for leaf in leaves(condition)
        )

    @property
    def warm_up(self) -> int:
        """Return the first bar, counted from 1, on which every value that the rules read exists."""
        values_used = [
            value_used for condition in self.conditions for value_used in values_with_lookback(condition)
        ]
        first_bars = [value.of.first_bar + value.ago + bars_back for value, bars_back in values_used]
        return max([1, *first_bars, *(indicator.first_bar for indicator in self.indicators)])
