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
from backcheck.grammars.single.indicators import INDICATORS, PRICES

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")
# Each of these indicators gets one of its English names at random. The draws are made in this order, so
# adding an indicator would change the text that every seed gives.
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
# One index is drawn for both lists, so "greater than" always goes with "less than". "above" and "below" are
# repeated to make them more likely.
_COMPARISON_WORDS = {"above": ["above", "above", "greater than"], "below": ["below", "below", "less than"]}


def count_of_bars(count: int) -> str:
    return "1 bar" if count == 1 else f"{count} bars"


class Phrases:
    """Chooses the words of one description, so that each thing has the same name throughout."""

    def __init__(self, rng: Random) -> None:
        self._rng = rng
        self._names = {name: rng.choice(INDICATORS[name].names) for name in _INDICATORS_WITH_DRAWN_NAMES}
        self._wording_index = rng.randrange(len(_COMPARISON_WORDS["above"]))

    def value(self, value: Value | float) -> str:
        if not isinstance(value, Value):
            return f"{value:g}"
        indicator, definition = value.of, value.of.definition
        name = (
            self._names.get(indicator.name) or definition.names[self._wording_index % len(definition.names)]
        )
        if value.ago == 1 and definition.previous:
            name = definition.previous
        elif value.ago:
            name += (
                f" {'of' if indicator.name in PRICES else 'as it stood'} {count_of_bars(value.ago)} earlier"
            )
        text = indicator.worded(name, value.line)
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
        side = _COMPARISON_WORDS[condition.side][self._wording_index]
        right_value = condition.right
        # A series that is compared with its own earlier value gets a shorter wording.
        if (
            isinstance(right_value, Value)
            and right_value.ago
            and Value(right_value.of, right_value.line, 0, right_value.times) == condition.left
        ):
            if right_value.ago == 1 and right_value.times == 1 and condition.streak > 1:
                moved = "risen" if condition.side == "above" else "fallen"
                span = f"on each of the last {condition.streak} bars"
                return f"{left} has {moved} from the bar before {span} (the current bar included)"
            right = f"its own value {count_of_bars(right_value.ago)} earlier"
        if condition.streak == 1:
            return f"{left} is {side} {right}"
        span = self._rng.choice(["on each of the last {} bars", "for at least {} bars in a row"]).format(
            condition.streak
        )
        note = ""
        if isinstance(right_value, Value) and right_value.ago == 1:
            note = "; each bar is compared with its own predecessor"
        return f"{left} has been {side} {right} {span} (the current bar included{note})"
