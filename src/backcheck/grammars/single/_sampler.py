"""Draws a random rule set of a given difficulty.

A rule set is a one-asset trading strategy, held as data. Reordering the random draws makes existing seeds
give different tasks, and so requires a new generator version.
"""

from dataclasses import dataclass, replace
from random import Random
from typing import Literal

from backcheck.grammars.single._conditions import Compare, Condition, grouped
from backcheck.grammars.single._exit_sampler import (
    CHANCE_OF_OTHER_CONVENTION,
    ExitChances,
    ExitSampler,
    level_of,
)
from backcheck.grammars.single._exits import LevelStop, Protection
from backcheck.grammars.single._indicators import LOW, series
from backcheck.grammars.single._mirroring import mirrored
from backcheck.grammars.single._model import (
    Adding,
    BarSize,
    Difficulty,
    EntryOrder,
    RuleSet,
    Side,
    Sizing,
    TimeExit,
    TradingLimit,
)
from backcheck.grammars.single._warm_up import settled_bar
from backcheck.grammars.single.setups import Setups, Style

_INTRADAY_WEIGHTS: dict[BarSize, int] = {"1h": 4, "30m": 2, "15m": 5, "5m": 6, "1m": 2}
# The bars, in minutes after midnight, at which a strategy may go flat. A later bar of the day follows each.
_FLAT_TIMES = {"1h": [870], "30m": [900], "15m": [915, 930], "5m": [930, 945, 950], "1m": [945, 950, 955]}
_STYLES: tuple[Style, ...] = ("trend", "reversion", "breakout")
_FIXED_SIZES = [5, 8, 10, 12, 15, 20]
# A correct solution's indicators may start up to this many bars later than the simulator's. For example,
# bt.ind.CrossOver needs one more bar.
_SPARE_BARS = 3
# These probabilities are the same at every difficulty. They were chosen for variety.
_CHANCE_OF_REVERSING = 0.4
_CHANCE_OF_TIME_EXIT = 0.2
_CHANCE_OF_EXTRA_EXIT_SIGNAL = 0.25
_CHANCE_OF_EXIT_ON_OPPOSITE_SIGNAL = 0.15
_CHANCE_OF_SHORT_ONLY = 0.15
_CHANCE_OF_ENTRY_AT_LEVEL = 0.35
_CHANCE_OF_SIZING_BY_RISK = 0.45
_CHANCE_OF_SIZING_IN_DOLLARS = 0.15
_CHANCE_OF_CAP = 0.15


@dataclass(frozen=True, kw_only=True)
class _Chances:
    """The probability of each feature, at one difficulty."""

    intraday: float
    both_sides: float = 0
    filter: float = 0
    second_trigger: float = 0
    """An alternative entry signal, joined to the first by "or"."""
    calendar: float = 0
    """A limit on the days or the times of entries."""
    pending_entry: float = 0
    """Entry by a limit or stop order, in place of a market order."""
    exits: ExitChances
    cooldown: float = 0
    flat: float
    """Being flat by the end of each session, if the bars are intraday."""
    limit: float = 0
    """A daily limit on intraday bars. Daily bars get a limit on the drawdown, a third as often."""
    adding: float = 0
    fixed_size: float


_CHANCES = {
    "easy": _Chances(intraday=0.25, exits=ExitChances(stop=0.3), flat=0.25, fixed_size=0.5),
    "medium": _Chances(
        intraday=0.45, both_sides=0.3, filter=0.65, second_trigger=0.1, calendar=0.2, cooldown=0.15,
        exits=ExitChances(stop=0.8, target=0.45, level=0.3, partial=0.1, break_even=0.15, trail=0.1),
        flat=0.35, limit=0.3, adding=0.15, fixed_size=0.3,
    ),
    "hard": _Chances(
        intraday=0.5, both_sides=0.55, filter=0.7, second_trigger=0.15, calendar=0.25, pending_entry=0.4,
        exits=ExitChances(stop=1, target=0.65, level=0.35, partial=0.35, break_even=0.35, trail=0.35),
        cooldown=0.25, flat=0.4, limit=0.4, adding=0.15, fixed_size=0,
    ),
}  # fmt: skip


def sample_rules(rng: Random, difficulty: Difficulty) -> RuleSet:
    """Return a plausible rule set. The caller must check that every clause affects some trade."""
    return _with_first_bar(_Sampler(rng, difficulty).rules())


def sample_plain_rules(rng: Random) -> RuleSet:
    """Return a rule set that just buys a fixed size on one daily signal, and sells on another."""
    style = rng.choice(_STYLES)
    long = Side(*Setups(rng, "1d", is_basic=True).plain_setup(style))
    sizing = Sizing("fixed", rng.choice(_FIXED_SIZES))
    return _with_first_bar(RuleSet(style=style, timeframe="1d", first_bar=1, long=long, sizing=sizing))


def _with_first_bar(rules: RuleSet) -> RuleSet:
    """Set `first_bar` to a bar by which every correct program has all the values that it needs."""
    conditions = [*rules.conditions, *(Compare(value, "above", 0) for value in rules.order_values)]
    ready = max(rules.warm_up, *(settled_bar(condition) for condition in conditions))
    return replace(rules, first_bar=ready + _SPARE_BARS)


class _Sampler:
    def __init__(self, rng: Random, difficulty: Difficulty) -> None:
        self._rng, self._chances = rng, _CHANCES[difficulty]
        self._timeframe: BarSize = "1d"
        self._is_intraday = self._happens(self._chances.intraday)
        if self._is_intraday:
            self._timeframe = rng.choices(list(_INTRADAY_WEIGHTS), list(_INTRADAY_WEIGHTS.values()))[0]
        self._setups = Setups(rng, self._timeframe, is_basic=difficulty == "easy")
        self._style = rng.choice(_STYLES)
        self._trigger, self._exit_signal = self._setups.setup(self._style)
        self._entry = self._entry_condition()
        self._exits = ExitSampler(rng, self._setups, self._entry, self._style, is_intraday=self._is_intraday)

    def rules(self) -> RuleSet:
        choice, chances = self._rng.choice, self._chances
        order = self._order() if self._happens(chances.pending_entry) else None
        adding = self._adding() if not order and self._happens(chances.adding) else None
        protection = self._exits.protection(chances.exits, is_for_adding=adding is not None)
        has_both_sides = self._happens(chances.both_sides)
        reverses = has_both_sides and not (order or adding) and self._happens(_CHANCE_OF_REVERSING)
        time_exit = None
        if self._happens(_CHANCE_OF_TIME_EXIT):
            # Counted from the signal, the time could run out before a limit or stop order fills.
            from_signal = not order and self._happens(CHANCE_OF_OTHER_CONVENTION)
            time_exit = TimeExit(choice([3, 4, 5, 6, 8, 10]), "signal" if from_signal else "fill")
        has_other_exit = bool(reverses or time_exit or (protection and _takes_profits(protection)))
        long = Side(self._entry, self._exit_condition(has_other_exit=has_other_exit, reverses=reverses))
        short = Side(mirrored(long.entry), mirrored(long.exit) if long.exit else None)
        is_short_only = not has_both_sides and self._happens(_CHANCE_OF_SHORT_ONLY)
        goes_flat = self._is_intraday and self._happens(chances.flat)
        # Backtrader checks the cash as if both of a short's resting exits would fill.
        has_two_buy_orders = (
            (has_both_sides or is_short_only) and protection and protection.rests and protection.target
        )
        return RuleSet(
            style=self._style,
            timeframe=self._timeframe,
            first_bar=1,
            long=None if is_short_only else long,
            short=short if has_both_sides or is_short_only else None,
            reverses=reverses,
            order=order,
            protection=protection,
            time_exit=time_exit,
            cooldown=choice([2, 3, 4, 5]) if not reverses and self._happens(chances.cooldown) else 0,
            sizing=self._tranche()
            if adding
            else self._sizing(protection, reverses=reverses, may_go_all_in=not has_two_buy_orders),
            flat_at=choice(_FLAT_TIMES[self._timeframe]) if goes_flat else None,
            adding=adding,
            limit=None if order or adding or reverses else self._limit(protection),
        )

    def _happens(self, probability: float) -> bool:
        return self._rng.random() < probability

    def _entry_condition(self) -> Condition:
        chances = self._chances
        conditions = [self._trigger]
        if self._happens(chances.second_trigger):
            triggers = dict.fromkeys([self._trigger, self._setups.setup(self._style)[0]])
            conditions = [grouped("any", *triggers)]
        if self._happens(chances.filter):
            conditions.append(self._setups.filter())
        if self._happens(chances.calendar):
            conditions.append(self._setups.calendar())
        return grouped("all", *conditions)

    def _exit_condition(self, *, has_other_exit: bool, reverses: bool) -> Condition | None:
        if has_other_exit and not self._happens(_CHANCE_OF_EXTRA_EXIT_SIGNAL):
            return None
        opposite = mirrored(self._trigger)
        if not reverses and opposite != self._trigger and self._happens(_CHANCE_OF_EXIT_ON_OPPOSITE_SIGNAL):
            return opposite
        return self._exit_signal

    def _order(self) -> EntryOrder:
        choice, percent = self._rng.choice, self._setups.percent
        bars, retries_at_once = choice([1, 2, 3]), self._happens(CHANCE_OF_OTHER_CONVENTION)
        kind: Literal["limit", "stop"] = choice(["limit", "stop"])
        if not self._happens(_CHANCE_OF_ENTRY_AT_LEVEL):
            offset = percent(0.3, 0.5, 1) if kind == "limit" else choice([0, percent(0.2, 0.5)])
            return EntryOrder(kind, offset, bars, retries_at_once)
        level = series("highest", choice([3, 5]))
        if kind == "limit":
            level = choice([LOW, series("midpoint"), series("ema", choice([5, 8, 10]))])
        return EntryOrder(kind, 0, bars, retries_at_once, level_of(level))

    def _adding(self) -> Adding:
        times = self._rng.choice([1, 2, 2, 3])
        if self._rng.choice(["signal", "step", "step"]) == "signal":
            return Adding("signal", times)
        return Adding("loss" if self._style == "reversion" else "gain", times, self._exits.step())

    def _limit(self, protection: Protection | None) -> TradingLimit | None:
        choice = self._rng.choice
        if not self._is_intraday:
            has_limit = self._happens(self._chances.limit / 3)
            return TradingLimit("drawdown", choice([3, 4, 5, 6])) if has_limit else None
        if not self._happens(self._chances.limit):
            return None
        most = 2 if self._timeframe in ("5m", "1m") else 1
        limits = [TradingLimit("entries", choice([1, most])), TradingLimit("entries", most)]
        limits.append(TradingLimit("daily_loss", choice([0.2, 0.25, 0.3])))
        if not (
            protection and protection.break_even
        ):  # An exit at the entry price is neither a win nor a loss.
            limits.append(TradingLimit("losses", choice([1, most])))
        return choice(limits)

    def _tranche(self) -> Sizing:
        """Draw a size that is small enough to be bought four times."""
        choice = self._rng.choice
        sizes = [
            Sizing("share", choice([10, 12, 15]), "value"),
            Sizing("share", choice([1000, 1500]), "dollars"),
        ]
        return (
            Sizing("fixed", choice([4, 5, 6])) if self._happens(self._chances.fixed_size) else choice(sizes)
        )

    def _sizing(self, protection: Protection | None, *, reverses: bool, may_go_all_in: bool) -> Sizing:
        choice, percent = self._rng.choice, self._setups.percent
        if self._happens(self._chances.fixed_size):
            return Sizing("fixed", choice(_FIXED_SIZES))
        rounding: Literal["down", "nearest"] = (
            "nearest" if self._happens(CHANCE_OF_OTHER_CONVENTION) else "down"
        )
        in_dollars = self._happens(_CHANCE_OF_SIZING_IN_DOLLARS)
        stop = protection.stop if protection else None
        # A round risk over a round stop in dollars is a whole number, which rounding errors could lower.
        is_in_points = stop and stop.offset and stop.offset.unit == "points"
        if stop and not is_in_points and self._happens(_CHANCE_OF_SIZING_BY_RISK):
            risk = percent(0.4, 0.5, 0.6, 0.75)
            # A level can be very near the close, and the size would then exceed the cash.
            cap = (
                choice([15, 20, 25]) if isinstance(stop, LevelStop) or self._happens(_CHANCE_OF_CAP) else None
            )
            if in_dollars:
                return Sizing("risk", round(100 * risk), "dollars", rounding, cap=cap)
            return Sizing("risk", risk, "value", rounding, cap=cap)
        if in_dollars:
            return Sizing("share", choice([1000, 2000, 2500, 5000]), "dollars", rounding)
        # With no position open the two are equal, so only the words differ.
        base: Literal["cash", "value"] = "value" if reverses else choice(["value", "value", "cash"])
        sizes = [Sizing("share", choice([10, 20, 25, 30, 40, 50]), base, rounding)] * 4
        sizes.append(Sizing("volatility", percent(0.3, 0.4, 0.5), base, rounding, atr=self._exits.atr))
        if may_go_all_in:
            sizes += [Sizing("share", choice([90, 95]), base, "down")] * 2
        return choice(sizes)


def _takes_profits(protection: Protection) -> bool:
    """Return whether these exits alone can end a winning trade."""
    stop = protection.stop
    return bool(
        protection.target or protection.trailing_stop or (isinstance(stop, LevelStop) and stop.level.moves)
    )
