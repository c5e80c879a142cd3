"""Defines `RuleSet`, a whole strategy as data. Every convention that can change a fill is a field.

Decisions are taken at a bar's close, and one position is held at a time. A percentage of 2 means 2%.

The signal bar is the bar at whose close an entry condition held. The fill bar is the bar on which the entry
order filled. The stops and targets are defined in `_exits`.
"""

# ruff: noqa: RUF009 - `added` returns a dataclass field.

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias, get_args

from pydantic import Field

from backcheck.grammars.single._added_fields import added
from backcheck.grammars.single._conditions import (
    Condition,
    DateIn,
    FirstBarOf,
    NotOnWeekdays,
    leaves,
    values_with_lookback,
)
from backcheck.grammars.single._exits import Amount, Distance, Level, LevelStop, Protection, Stop
from backcheck.grammars.single._indicators import Count, Indicator, Period, Value, with_inputs

Difficulty: TypeAlias = Literal["easy", "medium", "hard"]
DIFFICULTIES: tuple[Difficulty, ...] = get_args(Difficulty)
BarSize: TypeAlias = Literal["1d", "1h", "30m", "15m", "5m", "1m"]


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
    level: Level | None = added(None)
    """A price, read on the signal bar, that `percent` is measured from in place of the close or the high."""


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
    current cash, the account's value or the starting cash. If `base` is "dollars", `amount` is that many
    dollars instead. "volatility" is like "risk", with one ATR as the risk per share.

    Everything is as of the signal bar's close. The risk per share runs from that close to the initial stop.
    """

    kind: Literal["fixed", "share", "risk", "volatility"]
    amount: Amount
    base: Literal["cash", "value", "start", "dollars"] = "cash"
    rounding: Literal["down", "nearest"] = "down"
    atr: Indicator | None = added(None)
    """The ATR that the kind "volatility" divides by."""
    cap: Amount | None = added(None)
    """The most that a position may cost at the signal bar's close, in percent of the account's value.

    The smaller of the two sizes is rounded.
    """

    def __post_init__(self) -> None:
        if (self.kind == "volatility") != (self.atr is not None):
            raise ValueError("sizing names an ATR if, and only if, it is by volatility")


@dataclass(frozen=True)
class Adding:
    """Adds as many shares as the first entry had, by a market order, at most `times` times in one position.

    It is decided at a close at which no exit is due, from the fill bar's on. With "signal", the entry
    condition must hold. With "gain" or "loss", the close must be at least `step` above or below the latest
    fill price. The anchor of the stop and the target becomes the position's average price. Everything else
    still counts from the first entry.
    """

    when: Literal["signal", "gain", "loss"]
    times: Period
    step: Distance | None = None

    def __post_init__(self) -> None:
        if (self.when == "signal") != (self.step is None) or (self.step and self.step.unit == "risk"):
            raise ValueError("adding needs either a signal, or a step in percent, dollars or ATRs")


@dataclass(frozen=True)
class TradingLimit:
    """Ignores entry signals while a limit is reached. An open position is left to its own exits.

    - "entries": `amount` entry orders have been placed on this calendar day.
    - "losses": `amount` positions have been closed on this day at a loss, before commission.
    - "daily_loss": the account's value is `amount` percent or more below its value at the previous day's last
      close, or below the starting cash on the first day.
    - "drawdown": the account's value is `amount` percent or more below its highest value at any close.
    """

    kind: Literal["entries", "losses", "daily_loss", "drawdown"]
    amount: Amount


@dataclass(frozen=True, kw_only=True)
class RuleSet:
    """A complete strategy on one asset."""

    style: Literal["trend", "reversion", "breakout"]
    timeframe: BarSize
    first_bar: Period
    """The first bar, counted from 1, at whose close a decision is taken, if `states_first_bar`."""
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
    states_first_bar: bool = added(True)
    """False if the text names no first bar. Trading then starts as soon as every value exists.

    Such a task's markets have no entry signal until after the warm-up, so no fill depends on exactly when a
    program starts.
    """
    flat_at: Annotated[int, Field(ge=0, lt=1440)] | None = added(None)
    """The time, in minutes after midnight, from which the strategy stays out for the rest of the day.

    At the close of a bar stamped at or after it, the position is closed by a market order, a waiting entry
    order is cancelled, and entry signals are ignored. It is always before the day's last bar.
    """
    adding: Adding | None = added(None)
    limit: TradingLimit | None = added(None)

    def __post_init__(self) -> None:
        if not self.sides:
            raise ValueError("a rule set needs a long or a short side")
        if self.reverses and (self.order or len(self.sides) < 2):
            raise ValueError("reversing needs both sides and market orders")
        if self.sizing.kind == "risk" and not self.stop:
            raise ValueError("sizing by risk needs a stop")
        if self.limit and (self.reverses or self.adding or self.order):
            raise ValueError("a trading limit needs single market entries that do not reverse")
        protection = self.protection or Protection()
        if self.adding and (
            self.order or protection.rests or protection.is_managed or protection.anchor != "fill"
        ):
            raise ValueError("adding needs market orders, and a simple stop and target, checked at the close")

    @property
    def sides(self) -> dict[int, Side]:
        """Return the sides that are traded, keyed by direction: 1 for long and -1 for short."""
        return {direction: side for direction, side in ((1, self.long), (-1, self.short)) if side}

    @property
    def stop(self) -> Stop | None:
        return self.protection.stop if self.protection else None

    @property
    def conditions(self) -> list[Condition]:
        return [signal for side in self.sides.values() for signal in (side.entry, side.exit) if signal]

    @property
    def levels(self) -> list[Level]:
        candidates = [
            self.order.level if self.order else None,
            self.stop.level if isinstance(self.stop, LevelStop) else None,
            self.protection.target if self.protection else None,
        ]
        return [level for level in candidates if isinstance(level, Level)]

    @property
    def order_values(self) -> list[Value]:
        """Return the values that set the prices and sizes of orders: the levels and the ATRs."""
        distances = [self.adding.step] if self.adding else []
        if self.protection:
            distances += [*(stop.offset for stop in self.protection.stops), *self.protection.gains]
        atrs = [*(distance.atr for distance in distances if distance), self.sizing.atr]
        levels = [level.of(direction) for level in self.levels for direction in self.sides]
        return [*levels, *(Value(atr) for atr in atrs if atr)]

    @property
    def indicators(self) -> list[Indicator]:
        """Return the indicators in order of first use, leaving out plain prices."""
        used = [value.of for condition in self.conditions for value, _ in values_with_lookback(condition)]
        return with_inputs([*used, *(value.of for value in self.order_values)])

    @property
    def is_plain(self) -> bool:
        """Return whether the rules just buy a fixed size on one daily signal and sell on another."""
        extras = (
            self.short,
            self.order,
            self.protection,
            self.time_exit,
            self.cooldown,
            self.adding,
            self.limit,
        )
        has_two_signals = [len(list(leaves(condition))) for condition in self.conditions] == [1, 1]
        return has_two_signals and not any(extras) and self.timeframe == "1d" and self.sizing.kind == "fixed"

    @property
    def needs_dates(self) -> bool:
        """Return whether the rules depend on the bars' dates or times, and not only on their order."""
        simple_conditions = (leaf for condition in self.conditions for leaf in leaves(condition))
        return (
            self.timeframe != "1d"
            or any(indicator.timeframe for indicator in self.indicators)
            or any(isinstance(leaf, NotOnWeekdays | DateIn | FirstBarOf) for leaf in simple_conditions)
        )

    @property
    def warm_up(self) -> int:
        """Return the first bar, counted from 1, on which every value that the rules read exists."""
        values_used = [
            value_used for condition in self.conditions for value_used in values_with_lookback(condition)
        ]
        values_used += [(value, 0) for value in self.order_values]
        first_bars = [value.of.first_bar + value.ago + bars_back for value, bars_back in values_used]
        return max([1, *first_bars])

    @property
    def start(self) -> int:
        """Return the first bar, counted from 1, at whose close a decision is taken."""
        return self.first_bar if self.states_first_bar else self.warm_up
