"""Puts indicators and conditions into English."""

from random import Random

from backcheck.grammars.single._conditions import (
    Compare,
    Condition,
    Cross,
    Group,
    NotOnWeekdays,
    Value,
    clock_time,
)
from backcheck.grammars.single._indicators import INDICATORS, PRICES

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")
# A name is drawn for each of these, in this order. Adding one would change the text that every seed gives.
_INDICATORS_WITH_DRAWN_NAMES = (
    "sma",
    "ema",
    "wma",
    "rsi",
    "atr",
    "roc",
    "stddev",
    "volume_average",
    "highest",
    "lowest",
)
_SIDES = {"above": ["above", "above", "greater than"], "below": ["below", "below", "less than"]}


def count_of_bars(count: int) -> str:
    return "1 bar" if count == 1 else f"{count} bars"


class Phrases:
    """Chooses the words of one description, so that each thing has the same name throughout."""

    def __init__(self, draw: Random) -> None:
        self._draw = draw
        self._names = {name: draw.choice(INDICATORS[name].names) for name in _INDICATORS_WITH_DRAWN_NAMES}
        self._wording = draw.randrange(len(_SIDES["above"]))

    def value(self, value: Value | float) -> str:
        if not isinstance(value, Value):
            return f"{value:g}"
        indicator, definition = value.of, value.of.definition
        name = self._names.get(indicator.name) or definition.names[self._wording % len(definition.names)]
        if value.ago == 1 and definition.previous:
            name = definition.previous
        elif value.ago:
            name += (
                f" {'of' if indicator.name in PRICES else 'as it stood'} {count_of_bars(value.ago)} earlier"
            )
        text = name.format(*indicator.periods, width=indicator.width, line=definition.lines[value.line][1])
        return text if value.times == 1 else f"{value.times:g} times {text}"

    def condition(self, condition: Condition) -> str:
        if isinstance(condition, Group):
            parts = [
                f"[{self.condition(part)}]" if isinstance(part, Group) else self.condition(part)
                for part in condition.parts
            ]
            return ", and ".join(parts) if condition.kind == "all" else "either " + ", or ".join(parts)
        if isinstance(condition, Cross):
            return f"{self.value(condition.left)} crosses {condition.side} {self.value(condition.right)}"
        if isinstance(condition, Compare):
            return self._comparison(condition)
        if isinstance(condition, NotOnWeekdays):
            return f"the bar is not dated on a {' or a '.join(_DAYS[day] for day in condition.days)}"
        if condition.last is None:
            return f"the bar's timestamp is {clock_time(condition.first)} or later"
        first, last = clock_time(condition.first), clock_time(condition.last)
        return f"the bar's timestamp is from {first} to {last}, both included"

    def _comparison(self, condition: Compare) -> str:
        left, right = self.value(condition.left), self.value(condition.right)
        side = _SIDES[condition.side][self._wording]
        reference = condition.right
        if (
            isinstance(reference, Value)
            and reference.ago
            and Value(reference.of, reference.line, 0, reference.times) == condition.left
        ):
            if reference.ago == 1 and reference.times == 1 and condition.streak > 1:
                moved = "risen" if condition.side == "above" else "fallen"
                span = f"on each of the last {condition.streak} bars"
                return f"{left} has {moved} from the bar before {span} (the current bar included)"
            right = f"its own value {count_of_bars(reference.ago)} earlier"
        if condition.streak == 1:
            return f"{left} is {side} {right}"
        span = self._draw.choice(["on each of the last {} bars", "for at least {} bars in a row"]).format(
            condition.streak
        )
        note = ""
        if isinstance(reference, Value) and reference.ago == 1:
            note = "; each bar is compared with its own predecessor"
        return f"{left} has been {side} {right} {span} (the current bar included{note})"
