"""Indicators and conditions in English."""

from random import Random

from backcheck.grammars.single._conditions import (
    Compare,
    Condition,
    Cross,
    Group,
    NotOnWeekdays,
    Value,
    clock,
)
from backcheck.grammars.single._indicators import INDICATORS, PRICES

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")
# Each takes a draw, in this order. One more would change the words that every released seed gives.
_DRAWN = ("sma", "ema", "wma", "rsi", "atr", "roc", "stddev", "volume_average", "highest", "lowest")
_SIDES = {"above": ["above", "above", "greater than"], "below": ["below", "below", "less than"]}


def bars(count: int) -> str:
    return f"{count} bar{'s' * (count != 1)}"


class Phrases:
    """One description's vocabulary: it names a thing in one way throughout."""

    def __init__(self, draw: Random) -> None:
        self._draw = draw
        self._names = {name: draw.choice(INDICATORS[name].names) for name in _DRAWN}
        self._voice = draw.randrange(3)

    def value(self, value: Value | float) -> str:
        if not isinstance(value, Value):
            return f"{value:g}"
        indicator, definition = value.of, value.of.definition
        name = self._names.get(indicator.name) or definition.names[self._voice % len(definition.names)]
        if value.ago == 1 and definition.previous:
            name = definition.previous
        elif value.ago:
            name += f" {'of' if indicator.name in PRICES else 'as it stood'} {bars(value.ago)} earlier"
        text = name.format(*indicator.periods, width=indicator.width, line=definition.lines[value.line][1])
        return f"{value.times:g} times " * (value.times != 1) + text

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
            return f"the bar's timestamp is {clock(condition.first)} or later"
        return (
            f"the bar's timestamp is from {clock(condition.first)} to {clock(condition.last)}, both included"
        )

    def _comparison(self, condition: Compare) -> str:
        left, right = self.value(condition.left), self.value(condition.right)
        side = _SIDES[condition.side][self._voice]
        other = condition.right
        if (
            isinstance(other, Value)
            and other.ago
            and Value(other.of, other.line, 0, other.times) == condition.left
        ):
            if other.ago == 1 and other.times == 1 and condition.streak > 1:
                moved = "risen" if condition.side == "above" else "fallen"
                span = f"on each of the last {condition.streak} bars"
                return f"{left} has {moved} from the bar before {span} (the current bar included)"
            right = f"its own value {bars(other.ago)} earlier"
        if condition.streak == 1:
            return f"{left} is {side} {right}"
        span = self._draw.choice(["on each of the last {} bars", "for at least {} bars in a row"]).format(
            condition.streak
        )
        each = "; each bar is compared with its own predecessor" * (
            isinstance(other, Value) and other.ago == 1
        )
        return f"{left} has been {side} {right} {span} (the current bar included{each})"
