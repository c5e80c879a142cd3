"""Makes a rule set's mutants: copies that are wrong in exactly one clause or convention.

A rule set is a one-asset trading strategy, held as data. A task stores markets on which the mutants trade
differently from the real rules, so that an answer with a similar mistake fails.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from backcheck.grammars.single._conditions import Compare, Condition, Cross, Group, grouped
from backcheck.grammars.single._exits import (
    Distance,
    FixedStop,
    Level,
    LevelStop,
    Protection,
    Stop,
    TrailingStop,
)
from backcheck.grammars.single._model import RuleSet
from backcheck.grammars.single._signal_mutants import (
    condition_mutants,
    indicator_mutants,
    off_by_one,
    off_by_ten_percent,
)
from backcheck.market import Timeframe

_Changes: TypeAlias = Iterator[tuple[str, dict[str, Any]]]
"""An iterator of (name of the mutation, {field name: new value}) pairs."""

# For some rules these mutants trade exactly like the original. For example, after a cross above an average,
# the first close below it is also a cross below it.
_MAY_BE_EQUIVALENT = ("exit_cross_as_level", "level_as_cross", "reentry", "retry")
# A mutant usually changes a number by 10%, which would leave 0 unchanged. An order's price offset that is 0
# is changed by this percentage instead.
_STEP_FROM_ZERO_OFFSET = 0.1


@dataclass(frozen=True)
class Mutant:
    kind: str
    rules: RuleSet

    @property
    def may_be_equivalent(self) -> bool:
        return self.kind in _MAY_BE_EQUIVALENT


def mutants(rules: RuleSet) -> list[Mutant]:
    """Return every mutant of `rules`.

    Integers change by 1, and other numbers by 10%. The changes are small because a market that reveals a
    small mistake also reveals a larger one.
    """
    kind_by_rules: dict[RuleSet, str] = {}
    for changes in (
        _mutate_indicators,
        _mutate_signals,
        _mutate_timing,
        _mutate_entry_order,
        _mutate_protection,
        _mutate_adding,
        _mutate_limits,
        _mutate_sizing,
        _mutate_levels_to_crosses,
    ):
        for kind, fields in changes(rules):
            with suppress(ValueError):  # For example, a stop cannot be dropped if the size depends on it.
                kind_by_rules.setdefault(replace(rules, **fields), kind)
    return [Mutant(kind, mutant) for mutant, kind in kind_by_rules.items() if mutant != rules]


def _other_option(value: str, *options: str) -> str:
    return next(option for option in options if option != value)


def _mutate_indicators(rules: RuleSet) -> _Changes:
    return ((kind, vars(mutant)) for kind, mutant in indicator_mutants(rules))


def _mutate_signals(rules: RuleSet) -> _Changes:
    bar_minutes = Timeframe.parse(rules.timeframe).count
    for direction, side in rules.sides.items():
        name = "long" if direction > 0 else "short"
        for kind, entry in condition_mutants(side.entry, bar_minutes):
            yield kind, {name: replace(side, entry=entry)}
        if side.exit:
            yield "dropped_exit", {name: replace(side, exit=None)}
            for kind, exit_condition in condition_mutants(side.exit, bar_minutes):
                yield (
                    f"exit_{kind}" if kind == "cross_as_level" else kind,
                    {name: replace(side, exit=exit_condition)},
                )
        if len(rules.sides) == 2:
            yield "dropped_side", {name: None, "reverses": False}
    if len(rules.sides) == 1:
        yield "wrong_side", {"long": rules.short, "short": rules.long}
    if rules.reverses:
        yield "no_reversal", {"reverses": False}


def _mutate_levels_to_crosses(rules: RuleSet) -> _Changes:
    """Yield the mutants that read "is above" as "crosses above".

    Rules that state their first bar get none, since they may be of version 1, whose verdicts must not change.
    """
    if rules.states_first_bar:
        return
    for direction, side in rules.sides.items():
        sides = [replace(side, entry=entry) for entry in _with_one_cross(side.entry)]
        if side.exit:
            sides += [replace(side, exit=condition) for condition in _with_one_cross(side.exit)]
        yield from (("level_as_cross", {"long" if direction > 0 else "short": changed}) for changed in sides)


def _with_one_cross(condition: Condition) -> Iterator[Condition]:
    if isinstance(condition, Compare) and condition.streak == 1:
        yield Cross(condition.left, condition.side, condition.right)
    elif isinstance(condition, Group):
        for index, part in enumerate(condition.parts):
            before, after = condition.parts[:index], condition.parts[index + 1 :]
            yield from (
                grouped(condition.kind, *before, changed, *after) for changed in _with_one_cross(part)
            )


def _mutate_timing(rules: RuleSet) -> _Changes:
    if rules.states_first_bar:
        yield from (("first_bar", {"first_bar": bar}) for bar in off_by_one(rules.first_bar))
    for bars in off_by_one(rules.cooldown, lowest=0):
        yield "cooldown" if rules.cooldown else "reentry", {"cooldown": bars}
    if time_exit := rules.time_exit:
        yield "dropped_exit", {"time_exit": None}
        yield from (
            ("time_exit", {"time_exit": replace(time_exit, bars=bars)}) for bars in off_by_one(time_exit.bars)
        )
        origin: Any = _other_option(time_exit.counted_from, "fill", "signal")
        yield "time_exit", {"time_exit": replace(time_exit, counted_from=origin)}


def _mutate_entry_order(rules: RuleSet) -> _Changes:
    if order := rules.order:
        yield "order_type", {"order": None}
        yield "retry", {"order": replace(order, retries_at_once=not order.retries_at_once)}
        yield from (("order_life", {"order": replace(order, bars=bars)}) for bars in off_by_one(order.bars))
        percent = off_by_ten_percent(order.percent)[1] or _STEP_FROM_ZERO_OFFSET
        yield "order_price", {"order": replace(order, percent=percent)}
        if order.level:
            yield "order_price", {"order": replace(order, level=None)}
            yield from (
                (kind, {"order": replace(order, level=level)}) for kind, level in _mutate_level(order.level)
            )


def _mutate_level(level: Level) -> Iterator[tuple[str, Level]]:
    long, short = (replace(value, ago=value.ago + 1) for value in (level.long, level.short))
    yield "level_bar", replace(level, long=long, short=short)


def _mutate_exit_level(level: Level) -> Iterator[tuple[str, Level]]:
    yield from _mutate_level(level)
    yield "fixed_or_moving", replace(level, moves=not level.moves)


def _mutate_distance(distance: Distance) -> list[Distance]:
    return [replace(distance, amount=amount) for amount in off_by_ten_percent(distance.amount)]


def _mutate_protection(rules: RuleSet) -> _Changes:
    if not (protection := rules.protection):
        return
    for changes in (_mutate_stop_and_target, _mutate_management):
        for kind, fields in changes(protection):
            with suppress(ValueError):  # Other clauses may need the one that is dropped.
                changed = replace(protection, **fields)
                yield kind, {"protection": changed if changed.stop or changed.target else None}


def _mutate_stop_and_target(protection: Protection) -> _Changes:
    stop, target = protection.stop, protection.target
    yield "resting_or_close", {"rests": not protection.rests}
    yield "first_live_bar", {"delay": protection.delay + 1}
    if protection.is_anchored:
        yield "anchor", {"anchor": _other_option(protection.anchor, "fill", "signal")}
    if stop:
        yield from ((kind, {"stop": changed}) for kind, changed in _mutate_stop(stop))
        yield "dropped_exit", {"stop": None}
    if target:
        yield from ((kind, {"target": changed}) for kind, changed in _mutate_target(target))
        yield "dropped_exit", {"target": None}
    if stop and (target or protection.partial) and protection.rests:
        yield "precedence", {"first": _other_option(protection.first, "stop", "target")}
    if isinstance(stop, FixedStop | TrailingStop) and not stop.atr and isinstance(target, int | float):
        yield "swapped_stop_and_target", {"stop": replace(stop, distance=target), "target": stop.distance}


def _mutate_stop(stop: Stop) -> Iterator[tuple[str, Stop]]:
    if isinstance(stop, LevelStop):
        yield from ((kind, replace(stop, level=level)) for kind, level in _mutate_exit_level(stop.level))
        if stop.buffer:
            buffers = [None, *_mutate_distance(stop.buffer)]
            yield from (("exit_level", replace(stop, buffer=buffer)) for buffer in buffers)
        return
    yield from (("exit_level", replace(stop, distance=level)) for level in off_by_ten_percent(stop.distance))
    if stop.in_points:
        yield "unit", replace(stop, in_points=False)
    if isinstance(stop, FixedStop) and stop.atr:
        yield "anchor", replace(stop, atr_bar="fill" if stop.atr_bar == "signal" else "signal")
    if isinstance(stop, TrailingStop):
        yield "trailing_source", replace(stop, follows="extreme" if stop.follows == "close" else "close")
        if stop.follows == "close":
            yield "trailing_source", replace(stop, counts_fill_price=not stop.counts_fill_price)


def _mutate_target(target: float | Distance | Level) -> Iterator[tuple[str, float | Distance | Level]]:
    if isinstance(target, Level):
        yield from _mutate_exit_level(target)
    elif isinstance(target, Distance):
        yield from (("exit_level", distance) for distance in _mutate_distance(target))
        if target.unit == "points":
            yield "unit", target.amount
    else:
        yield from (("exit_level", percent) for percent in off_by_ten_percent(target))


def _mutate_management(protection: Protection) -> _Changes:
    if partial := protection.partial:
        yield "partial_exit", {"partial": None}
        yield "partial_exit", {"partial": replace(partial, percent=round(partial.percent * 0.9))}
        yield from (
            ("partial_exit", {"partial": replace(partial, at=at)}) for at in _mutate_distance(partial.at)
        )
    if trail := protection.trail:
        yield "dropped_exit", {"trail": None, "trail_after": None}
        # Beside a tighter initial stop, the start of the best price seldom matters, so it gets no mutant.
        for kind, changed in _mutate_stop(trail):
            if changed != replace(trail, counts_fill_price=not trail.counts_fill_price):
                yield kind, {"trail": changed}
    for name, trigger in (("break_even", protection.break_even), ("trail_after", protection.trail_after)):
        if trigger:
            moved = _mutate_distance(trigger) if isinstance(trigger, Distance) else []
            yield from ((name, {name: changed}) for changed in (None, *moved))


def _mutate_adding(rules: RuleSet) -> _Changes:
    if adding := rules.adding:
        yield "adding", {"adding": None}
        yield from (
            ("adding", {"adding": replace(adding, times=times)}) for times in off_by_one(adding.times)
        )
        for step in _mutate_distance(adding.step) if adding.step else ():
            yield "adding", {"adding": replace(adding, step=step)}


def _mutate_limits(rules: RuleSet) -> _Changes:
    if rules.flat_at is not None:
        bar_minutes = Timeframe.parse(rules.timeframe).count
        times = (None, rules.flat_at - bar_minutes, rules.flat_at + bar_minutes)
        yield from (("session_end", {"flat_at": minutes}) for minutes in times)
    if limit := rules.limit:
        is_count = limit.kind in ("entries", "losses")
        amounts = off_by_one(int(limit.amount)) if is_count else off_by_ten_percent(limit.amount)
        yield "trading_limit", {"limit": None}
        yield from (("trading_limit", {"limit": replace(limit, amount=amount)}) for amount in amounts)


def _mutate_sizing(rules: RuleSet) -> _Changes:
    sizing = rules.sizing
    smaller = sizing.amount - 1 if sizing.kind == "fixed" else off_by_ten_percent(sizing.amount)[0]
    yield "size", {"sizing": replace(sizing, amount=smaller)}
    if sizing.kind != "fixed":
        yield (
            "rounding",
            {"sizing": replace(sizing, rounding="nearest" if sizing.rounding == "down" else "down")},
        )
    if sizing.cap:
        yield from (
            ("size_cap", {"sizing": replace(sizing, cap=cap)}) for cap in off_by_ten_percent(sizing.cap)
        )
    if sizing.kind != "fixed" and sizing.base != "dollars":
        yield "sizing_base", {"sizing": replace(sizing, base="start")}
        if rules.reverses:  # With no position, cash and value are the same.
            yield (
                "sizing_base",
                {"sizing": replace(sizing, base="cash" if sizing.base == "value" else "value")},
            )
