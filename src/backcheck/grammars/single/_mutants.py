"""Makes a rule set's mutants: copies that are wrong in exactly one clause or convention.

A rule set is a one-asset trading strategy, held as data. A task stores markets on which the mutants trade
differently from the real rules, so that an answer with a similar mistake fails.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from backcheck.grammars.single._exits import FixedStop, Protection, TrailingStop
from backcheck.grammars.single._model import RuleSet
from backcheck.grammars.single._signal_mutants import condition_mutants, indicator_mutants
from backcheck.market import Timeframe

_Changes: TypeAlias = Iterator[tuple[str, dict[str, Any]]]
"""An iterator of (name of the mutation, {field name: new value}) pairs."""

# For some rules these mutants trade exactly like the original. For example, after a cross above an average,
# the first close below it is also a cross below it.
_MAY_BE_EQUIVALENT = ("exit_cross_as_level", "reentry", "retry")
# A mutant usually changes a number by 10%, which would leave 0 unchanged. A threshold or an order's price
# offset that is 0 is changed by these amounts instead.
_STEP_FROM_ZERO_THRESHOLD = 0.2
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
        _mutate_sizing,
    ):
        for kind, fields in changes(rules):
            kind_by_rules.setdefault(replace(rules, **fields), kind)
    return [Mutant(kind, mutant) for mutant, kind in kind_by_rules.items() if mutant != rules]


def _off_by_one(count: int, lowest: int = 1) -> list[int]:
    return [number for number in (count - 1, count + 1) if number >= lowest]


def _off_by_ten_percent(amount: float) -> list[float]:
    return [round(amount * 0.9, 6), round(amount * 1.1, 6)]


def _other_option(value: str, *options: str) -> str:
    return next(option for option in options if option != value)


def _mutate_indicators(rules: RuleSet) -> _Changes:
    yield from ((kind, vars(mutant)) for kind, mutant in indicator_mutants(rules))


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


def _mutate_timing(rules: RuleSet) -> _Changes:
    yield from (("first_bar", {"first_bar": bar}) for bar in _off_by_one(rules.first_bar))
    for bars in _off_by_one(rules.cooldown, lowest=0):
        yield "cooldown" if rules.cooldown else "reentry", {"cooldown": bars}
    if time_exit := rules.time_exit:
        yield "dropped_exit", {"time_exit": None}
        yield from (
            ("time_exit", {"time_exit": replace(time_exit, bars=bars)})
            for bars in _off_by_one(time_exit.bars)
        )
        origin: Any = _other_option(time_exit.counted_from, "fill", "signal")
        yield "time_exit", {"time_exit": replace(time_exit, counted_from=origin)}


def _mutate_entry_order(rules: RuleSet) -> _Changes:
    if order := rules.order:
        yield "order_type", {"order": None}
        yield "retry", {"order": replace(order, retries_at_once=not order.retries_at_once)}
        yield from (("order_life", {"order": replace(order, bars=bars)}) for bars in _off_by_one(order.bars))
        yield (
            "order_price",
            {
                "order": replace(
                    order, percent=_off_by_ten_percent(order.percent)[1] or _STEP_FROM_ZERO_OFFSET
                )
            },
        )


def _mutate_protection(rules: RuleSet) -> _Changes:
    if protection := rules.protection:
        for kind, fields in _mutate_protection_fields(protection, may_drop_stop=rules.sizing.kind != "risk"):
            changed = replace(protection, **fields)
            yield kind, {"protection": changed if changed.stop or changed.target else None}


def _mutate_protection_fields(protection: Protection, *, may_drop_stop: bool) -> _Changes:
    stop, target = protection.stop, protection.target
    yield "resting_or_close", {"rests": not protection.rests}
    yield "first_live_bar", {"delay": protection.delay + 1}
    if protection.is_anchored:
        yield "anchor", {"anchor": _other_option(protection.anchor, "fill", "signal")}
    if stop:
        yield from (
            ("exit_level", {"stop": replace(stop, distance=level)})
            for level in _off_by_ten_percent(stop.distance)
        )
        if may_drop_stop:
            yield "dropped_exit", {"stop": None}
    if target:
        yield from (("exit_level", {"target": level}) for level in _off_by_ten_percent(target))
        yield "dropped_exit", {"target": None}
    if stop and target and protection.rests:
        yield "precedence", {"first": _other_option(protection.first, "stop", "target")}
    if stop and target and not (isinstance(stop, FixedStop) and stop.atr):
        yield "swapped_stop_and_target", {"stop": replace(stop, distance=target), "target": stop.distance}
    if isinstance(stop, FixedStop) and stop.atr:
        yield "anchor", {"stop": replace(stop, atr_bar="fill" if stop.atr_bar == "signal" else "signal")}
    if isinstance(stop, TrailingStop):
        yield (
            "trailing_source",
            {"stop": replace(stop, follows="extreme" if stop.follows == "close" else "close")},
        )
        if stop.follows == "close":
            yield "trailing_source", {"stop": replace(stop, counts_fill_price=not stop.counts_fill_price)}


def _mutate_sizing(rules: RuleSet) -> _Changes:
    sizing = rules.sizing
    smaller = sizing.amount - 1 if sizing.kind == "fixed" else _off_by_ten_percent(sizing.amount)[0]
    yield "size", {"sizing": replace(sizing, amount=smaller)}
    if sizing.kind != "fixed":
        yield (
            "rounding",
            {"sizing": replace(sizing, rounding="nearest" if sizing.rounding == "down" else "down")},
        )
        yield "sizing_base", {"sizing": replace(sizing, base="start")}
        if rules.reverses:  # With no position, cash and value are the same.
            yield (
                "sizing_base",
                {"sizing": replace(sizing, base="cash" if sizing.base == "value" else "value")},
            )
