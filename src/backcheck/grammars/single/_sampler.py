"""Draws a random rule set of a given difficulty.

A rule set is a one-asset trading strategy, held as data. Reordering the random draws makes existing seeds
give different tasks, and so requires a new generator version.
"""

from dataclasses import dataclass, replace
from random import Random
from typing import Literal

from backcheck.grammars.single._conditions import Condition, NotOnWeekdays, TimeOfDay, grouped
from backcheck.grammars.single._exits import FixedStop, Protection, TrailingStop
from backcheck.grammars.single._indicators import Indicator
from backcheck.grammars.single._mirroring import mirrored
from backcheck.grammars.single._model import (
    Difficulty,
    EntryOrder,
    RuleSet,
    Side,
    Sizing,
    TimeExit,
)
from backcheck.grammars.single._setups import Setups, Style

# A bar's usual move in each timeframe, relative to a daily bar's.
_RELATIVE_VOLATILITY: dict[Literal["1d", "1h", "30m", "15m"], float] = {
    "1d": 1,
    "1h": 0.4,
    "30m": 0.3,
    "15m": 0.2,
}
_STYLES: tuple[Style, ...] = ("trend", "reversion", "breakout")
# Trading starts at least this many bars after warm-up, because a correct solution's indicators may start
# later than the simulator's. For example, bt.ind.CrossOver needs one more bar.
_SPARE_BARS = 2
# These probabilities are the same at every difficulty. They were chosen for variety.
_CHANCE_OF_REVERSING = 0.5
_CHANCE_OF_TIME_EXIT = 0.3
_CHANCE_OF_EXTRA_EXIT_SIGNAL = 0.3
_CHANCE_OF_SHORT_ONLY = 0.2
_CHANCE_OF_END_OF_DAY_EXIT = 0.4
_CHANCE_OF_IMMEDIATE_RETRY = 0.3
_CHANCE_OF_LIMIT_OVER_STOP_ENTRY = 0.5
_CHANCE_OF_TRAILING_FROM_FILL = 0.4
_CHANCE_OF_SIZING_BY_RISK = 0.5


@dataclass(frozen=True, kw_only=True)
class _Chances:
    """The probability of each feature, at one difficulty."""

    intraday: float
    both_sides: float
    filter: float = 0
    second_trigger: float = 0
    """An alternative entry signal, joined to the first by "or"."""
    calendar: float = 0
    """A ban on entries on some weekdays. Intraday rules get a time window instead, at twice this rate."""
    pending_entry: float = 0
    """Entry by a limit or stop order, in place of a market order."""
    stop: float
    target: float = 0
    resting: float = 0
    """Stop-losses and take-profits placed as resting orders, instead of being checked at each close."""
    cooldown: float = 0
    fixed_size: float


_CHANCES = {
    "easy": _Chances(intraday=0.15, both_sides=0, stop=0.2, fixed_size=0.6),
    "medium": _Chances(
        intraday=0.3, both_sides=0.3, filter=0.75, second_trigger=0.1, calendar=0.25,
        stop=0.7, target=0.3, resting=0.3, cooldown=0.25, fixed_size=0.3,
    ),
    "hard": _Chances(
        intraday=0.4, both_sides=0.6, filter=0.8, second_trigger=0.25, calendar=0.4, pending_entry=0.55,
        stop=1, target=0.6, resting=0.85, cooldown=0.4, fixed_size=0,
    ),
}  # fmt: skip


def sample_rules(rng: Random, difficulty: Difficulty) -> RuleSet:
    """Return a plausible rule set. The caller must check that every clause affects some trade."""
    return _Sampler(rng, _CHANCES[difficulty]).rules()


class _Sampler:
    def __init__(self, rng: Random, chances: _Chances) -> None:
        self._rng, self._chances = rng, chances
        self._timeframe = (
            rng.choice(list(_RELATIVE_VOLATILITY)[1:]) if self._happens(chances.intraday) else "1d"
        )
        self._setups = Setups(rng, _RELATIVE_VOLATILITY[self._timeframe])

    def rules(self) -> RuleSet:
        choice, chances = self._rng.choice, self._chances
        style = choice(_STYLES)
        order = self._order()
        protection = self._protection()
        has_both_sides = self._happens(chances.both_sides)
        reverses = has_both_sides and not order and self._happens(_CHANCE_OF_REVERSING)
        has_target_or_trailing_stop = bool(
            protection and (protection.target or isinstance(protection.stop, TrailingStop))
        )
        time_exit = None
        if self._happens(_CHANCE_OF_TIME_EXIT):
            time_exit = TimeExit(choice([3, 4, 5, 6, 8, 10]), choice(["fill", "fill", "signal"]))
        if time_exit and order:  # Counted from the signal, the time could run out before the order fills.
            time_exit = replace(time_exit, counted_from="fill")
        has_other_exit = reverses or time_exit or has_target_or_trailing_stop
        long = self._side(style, has_exit=not has_other_exit or self._happens(_CHANCE_OF_EXTRA_EXIT_SIGNAL))
        short = Side(mirrored(long.entry), mirrored(long.exit) if long.exit else None)
        is_short_only = not has_both_sides and self._happens(_CHANCE_OF_SHORT_ONLY)
        rules = RuleSet(
            style=style,
            timeframe=self._timeframe,
            first_bar=1,
            long=None if is_short_only else long,
            short=short if has_both_sides or is_short_only else None,
            reverses=reverses,
            order=order,
            protection=protection,
            time_exit=time_exit,
            cooldown=choice([2, 3, 4, 5]) if not reverses and self._happens(chances.cooldown) else 0,
            sizing=self._sizing(protection, reverses),
        )
        return replace(rules, first_bar=rules.warm_up + _SPARE_BARS + choice(range(4)))

    def _happens(self, probability: float) -> bool:
        return self._rng.random() < probability

    def _side(self, style: Style, *, has_exit: bool) -> Side:
        choice, chances = self._rng.choice, self._chances
        entry, exit_condition = self._setups.setup(style)
        exits = [exit_condition] if has_exit else []
        if self._happens(chances.second_trigger):
            entry = grouped("any", entry, self._setups.setup(style)[0])
        entry_conditions: list[Condition] = [entry]
        if self._happens(chances.filter):
            entry_conditions.append(self._setups.filter())
        if self._timeframe == "1d" and self._happens(chances.calendar):
            entry_conditions.append(NotOnWeekdays(choice([(0,), (4,), (2,), (0, 4), (3, 4)])))
        elif self._timeframe != "1d" and self._happens(2 * chances.calendar):
            # Times are in minutes after midnight, so 630 is 10:30. A bar starts at these times in every
            # intraday timeframe.
            entry_conditions.append(TimeOfDay(choice([630, 690]), choice([750, 810])))
            if self._happens(_CHANCE_OF_END_OF_DAY_EXIT):
                exits.append(TimeOfDay(870 if self._timeframe == "1h" else 900))
        return Side(grouped("all", *entry_conditions), grouped("any", *exits) if exits else None)

    def _order(self) -> EntryOrder | None:
        if not self._happens(self._chances.pending_entry):
            return None
        bars = self._rng.choice([1, 2, 3])
        retries_at_once = self._happens(_CHANCE_OF_IMMEDIATE_RETRY)
        if self._happens(_CHANCE_OF_LIMIT_OVER_STOP_ENTRY):
            return EntryOrder("limit", self._setups.percent(0.3, 0.5, 1), bars, retries_at_once)
        return EntryOrder(
            "stop", self._rng.choice([0, self._setups.percent(0.2, 0.5)]), bars, retries_at_once
        )

    def _protection(self) -> Protection | None:
        choice, percent, chances = self._rng.choice, self._setups.percent, self._chances
        follows: Literal["close", "extreme"] = choice(["close", "extreme"])
        stops: list[FixedStop | TrailingStop] = [
            FixedStop(percent(1.5, 2, 2.5, 3)),
            FixedStop(
                choice([1, 1.25, 1.5, 2]),
                Indicator("atr", (choice([7, 10, 14]),)),
                choice(["signal", "signal", "fill"]),
            ),
            TrailingStop(
                percent(2, 2.5, 3, 4),
                follows,
                follows == "close" and self._happens(_CHANCE_OF_TRAILING_FROM_FILL),
            ),
        ]
        stop = choice(stops) if self._happens(chances.stop) else None
        target = percent(2, 3, 4, 5) if self._happens(chances.target) else None
        if not (stop or target):
            return None
        return Protection(stop, target, self._happens(chances.resting), choice(["fill", "fill", "signal"]))

    def _sizing(self, protection: Protection | None, reverses: bool) -> Sizing:
        choice = self._rng.choice
        if self._happens(self._chances.fixed_size):
            return Sizing("fixed", choice([5, 8, 10, 12, 15, 20]))
        rounding: Literal["down", "nearest"] = choice(["down", "down", "down", "nearest"])
        if (
            protection
            and protection.stop
            and self._chances.resting
            and self._happens(_CHANCE_OF_SIZING_BY_RISK)
        ):
            return Sizing("risk", self._setups.percent(0.4, 0.5, 0.6), "value", rounding)
        return Sizing("share", choice([20, 25, 30, 40, 50]), "value" if reverses else "cash", rounding)
