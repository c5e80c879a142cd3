"""Makes the mutants of a rule set's indicators and conditions: copies that are wrong in exactly one way.

Integers change by 1, and other numbers by 10%. A task is built only if its markets catch every mutant, so a
change that can never affect a trade is not made.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeAlias

from backcheck.grammars.single._conditions import (
    Calendar,
    Compare,
    Condition,
    Cross,
    DateIn,
    EarlierToday,
    EveryNthBar,
    FirstBarOf,
    Group,
    NotOnWeekdays,
    Pattern,
    Recently,
    Vote,
    grouped,
    parts_of,
)
from backcheck.grammars.single._indicators import Indicator, Value
from backcheck.grammars.single._mirroring import mirrored
from backcheck.grammars.single._model import RuleSet
from backcheck.grammars.single._rescaling import map_parts
from backcheck.grammars.single.indicators import PRICES, HigherTimeframe, Line
from backcheck.market import Timeframe

_Conditions: TypeAlias = Iterator[tuple[str, Condition]]
_Indicators: TypeAlias = Iterator[tuple[str, Indicator]]

# A change of 10% would leave a threshold of 0 as it is, so that is moved by this amount.
_STEP_FROM_ZERO_THRESHOLD = 0.2
# After this many of its periods, an EMA keeps under 1% of its seed, so two seeds give the same trades.
_PERIODS_TO_FORGET_A_SEED = 3
_WRONG_TIMEFRAMES: dict[str, HigherTimeframe] = {
    "15m": "1h",
    "1h": "1d",
    "1d": "1wk",
    "1wk": "1mo",
    "1mo": "1wk",
}
# The first and the last number of each unit of `DateIn`.
_DATE_BOUNDS = {"weekday": (0, 4), "day": (1, 31), "month": (1, 12)}


def off_by_one(count: int, lowest: int = 1) -> list[int]:
    return [number for number in (count - 1, count + 1) if number >= lowest]


def off_by_ten_percent(amount: float) -> list[float]:
    return [round(amount * 0.9, 6), round(amount * 1.1, 6)]


def indicator_mutants(rules: RuleSet) -> Iterator[tuple[str, RuleSet]]:
    """Yield (kind of mistake, mutant) for each wrong indicator. It is changed wherever the rules use it."""
    lines_used = _lines_used(rules)
    for old in rules.indicators:
        lines = lines_used.get(old) or [old.definition.lines["main"]]
        ignored = set.intersection(*(set(line.ignores) for line in lines))
        for variants in (
            _wrong_parameters(old, rules, ignored),
            _wrong_methods(old, rules),
            _wrong_inputs(old),
        ):
            yield from ((kind, _replace_indicator(rules, old, new)) for kind, new in variants)


def _lines_used(rules: RuleSet) -> dict[Indicator, list[Line]]:
    lines: dict[Indicator, list[Line]] = {}

    def record(part: object) -> object:
        if isinstance(part, Value):
            lines.setdefault(part.of, []).append(part.of.definition.lines[part.line])
        return part

    map_parts(rules, record)
    return lines


def _replace_indicator(rules: RuleSet, old: Indicator, new: Indicator) -> RuleSet:
    changed: RuleSet = map_parts(rules, lambda part: new if part == old else part)
    return changed


def _wrong_parameters(old: Indicator, rules: RuleSet, ignored: set[int | str]) -> _Indicators:
    step = Timeframe.parse(rules.timeframe).count if old.definition.counts_minutes else 1
    for index, current in enumerate(old.periods):
        for period in (current - step, current + step):
            if period >= 2 and index not in ignored:
                yield (
                    "period",
                    replace(old, periods=(*old.periods[:index], period, *old.periods[index + 1 :])),
                )
    if old.width and "width" not in ignored:
        yield from (("threshold", replace(old, width=width)) for width in off_by_ten_percent(old.width))


def _wrong_methods(old: Indicator, rules: RuleSet) -> _Indicators:
    definition = old.definition
    if old.timeframe and old.name in PRICES:  # Its unfinished bar would tie with the current prices.
        yield "timeframe", replace(old, timeframe=_WRONG_TIMEFRAMES[old.timeframe])
    elif old.timeframe:
        yield "unfinished_bar", replace(old, reads_unfinished_bar=not old.reads_unfinished_bar)
        yield "timeframe", replace(old, timeframe=None if old.periods else _WRONG_TIMEFRAMES[old.timeframe])
    elif (convention := definition.other_convention) and convention.mutation:
        is_forgotten = convention.mutation == "indicator_seed" and (
            rules.start > old.first_bar + _PERIODS_TO_FORGET_A_SEED * max(old.periods)
        )
        if not is_forgotten:
            yield convention.mutation, replace(old, uses_other_convention=not old.uses_other_convention)
    if definition.mistaken_for:
        yield "average_type" if old.periods else "operator", replace(old, name=definition.mistaken_for)


def _wrong_inputs(old: Indicator) -> _Indicators:
    for index, value in enumerate(old.inputs):
        variants = [("earlier_bar", replace(value, ago=value.ago + 1))] if value.ago else []
        if value.times != 1:
            variants += [
                ("threshold", replace(value, times=times)) for times in off_by_ten_percent(value.times)
            ]
        for kind, changed in variants:
            yield kind, replace(old, inputs=(*old.inputs[:index], changed, *old.inputs[index + 1 :]))


def condition_mutants(condition: Condition, bar_minutes: int) -> _Conditions:
    """Yield (kind of mistake, mutant) for each wrong version of a condition."""
    if isinstance(condition, Group):
        yield from _mutate_group(condition, bar_minutes)
    elif isinstance(condition, Vote):
        yield from _mutate_vote(condition, bar_minutes)
    elif isinstance(condition, Recently | EarlierToday):
        yield from _mutate_window(condition)
        for kind, changed in condition_mutants(condition.condition, bar_minutes):
            yield kind, replace(condition, condition=changed)
    elif isinstance(condition, Pattern):
        yield from _mutate_pattern(condition)
    elif isinstance(condition, Compare | Cross):
        yield from _mutate_comparison(condition)
    else:
        yield from (("calendar", changed) for changed in _wrong_calendars(condition, bar_minutes))


def _mutate_group(group: Group, bar_minutes: int) -> _Conditions:
    yield "and_or", grouped("any" if group.kind == "all" else "all", *group.parts)
    for index, part in enumerate(group.parts):
        before, after = group.parts[:index], group.parts[index + 1 :]
        yield "dropped_condition", grouped(group.kind, *before, *after)
        for kind, changed in condition_mutants(part, bar_minutes):
            yield kind, grouped(group.kind, *before, changed, *after)


def _mutate_vote(vote: Vote, bar_minutes: int) -> _Conditions:
    yield from (("vote", replace(vote, at_least=count)) for count in off_by_one(vote.at_least))
    for index, part in enumerate(vote.parts):
        for kind, changed in condition_mutants(part, bar_minutes):
            yield kind, replace(vote, parts=(*vote.parts[:index], changed, *vote.parts[index + 1 :]))


def _mutate_window(condition: Recently | EarlierToday) -> _Conditions:
    yield "same_bar", condition.condition
    if isinstance(condition, EarlierToday):
        yield "window", Recently(condition.condition, bars=1, ago=1)
        return
    for bars in off_by_one(condition.bars, lowest=condition.at_least):
        yield "window", replace(condition, bars=bars)
    if condition.at_least > 1:
        yield from (
            ("window", replace(condition, at_least=count)) for count in off_by_one(condition.at_least)
        )


def _mutate_pattern(pattern: Pattern) -> _Conditions:
    """Yield the opposite pattern, and the pattern with one part dropped or one proportion changed."""
    if isinstance(opposite := mirrored(pattern), Pattern) and opposite.name != pattern.name:
        yield "direction", opposite
    parts = parts_of(pattern.meaning) or (pattern.meaning,)
    for index, part in enumerate(parts):
        others = (*parts[:index], *parts[index + 1 :])
        if others:
            yield "pattern", replace(pattern, meaning=grouped("all", *others))
        if isinstance(part, Compare) and isinstance(part.right, Value) and part.right.times != 1:
            for times in off_by_ten_percent(part.right.times):
                changed = replace(part, right=replace(part.right, times=times))
                yield "pattern", replace(pattern, meaning=grouped("all", changed, *others))


def _wrong_calendars(condition: Calendar, bar_minutes: int) -> Iterator[Condition]:
    if isinstance(condition, NotOnWeekdays):
        yield NotOnWeekdays(tuple(sorted((day + 1) % 5 for day in condition.days)))
    elif isinstance(condition, DateIn):
        first, last = _DATE_BOUNDS[condition.unit]
        start, end = (number + 1 if number < last else first for number in (condition.start, condition.end))
        yield replace(condition, start=start, end=end)
    elif isinstance(condition, FirstBarOf):
        yield FirstBarOf("1mo" if condition.period == "1wk" else "1wk")
    elif isinstance(condition, EveryNthBar):
        yield from map(EveryNthBar, off_by_one(condition.bars))
    else:
        yield replace(condition, first=condition.first + bar_minutes)
        if condition.last is not None:
            yield replace(condition, last=condition.last - bar_minutes)


def _mutate_comparison(condition: Compare | Cross) -> _Conditions:
    yield "direction", replace(condition, side="below" if condition.side == "above" else "above")
    if isinstance(condition, Cross):
        yield "cross_as_level", Compare(condition.left, condition.side, condition.right)
    elif condition.streak > 1:
        yield from (("streak", replace(condition, streak=streak)) for streak in off_by_one(condition.streak))
    left, right = condition.left, condition.right
    if not isinstance(right, Value):
        yield from (("threshold", replace(condition, right=level)) for level in _wrong_levels(left, right))
        return
    if right.ago:
        for ago in off_by_one(right.ago, lowest=1 if _can_equal(left, right) else 0):
            yield "earlier_bar", replace(condition, right=replace(right, ago=ago))
    # A multiple of 1.02 becomes 1.018 and 1.022.
    for excess in off_by_ten_percent(right.times - 1):
        yield "threshold", replace(condition, right=replace(right, times=round(1 + excess, 5)))


def _wrong_levels(value: Value, level: float) -> list[float]:
    definition = value.of.definition
    if definition.is_oscillator:
        return [level - definition.level_step, level + definition.level_step]
    return off_by_ten_percent(level) if level else [-_STEP_FROM_ZERO_THRESHOLD, _STEP_FROM_ZERO_THRESHOLD]


def _can_equal(left: Value, right: Value) -> bool:
    """Return whether `right`, with no lag, would be `left` itself or an extreme that includes it."""
    if right.of.name in ("maximum", "minimum"):
        return right.of.inputs[0].of == left.of
    extremes = {"high": ("highest", "session"), "low": ("lowest", "session")}
    return right.of.name in (left.of.name, *extremes.get(left.of.name, ()))
