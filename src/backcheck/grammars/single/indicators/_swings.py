"""Defines the levels that are remembered from an earlier bar: swing highs and lows, and marked bars.

A swing is known only once the bars after it have closed, so its level appears that many bars late.
"""

from collections.abc import Sequence

import numpy as np

from backcheck.grammars.single.indicators._arrays import latest, values_at, windows
from backcheck.grammars.single.indicators._definition import OPTIONAL_INPUT, Definition, Floats, Line

_SWINGS = '''\
class Swings(bt.Indicator):
    """Tracks the last two swings of the first series, and the second series' values at them."""

    lines = ("level", "previous", "trendline", "reading", "previous_reading", "is_new")
    params = dict(strength=3, sign=1)

    def __init__(self):
        self.swings = [(float("nan"),) * 3] * 2

    def next(self):
        strength, sign = self.p.strength, self.p.sign
        is_new = len(self) > 2 * strength and all(
            sign * self.data[-strength] > sign * self.data[-ago]
            for ago in range(2 * strength + 1)
            if ago != strength
        )
        if is_new:
            self.swings.append((len(self) - strength, self.data[-strength], self.data1[-strength]))
        (previous_bar, previous, previous_reading), (bar, level, reading) = self.swings[-2:]
        self.lines.level[0], self.lines.previous[0] = level, previous
        self.lines.trendline[0] = level + (level - previous) / (bar - previous_bar) * (len(self) - bar)
        self.lines.reading[0], self.lines.previous_reading[0] = reading, previous_reading
        self.lines.is_new[0] = is_new

    prenext = next'''
_VALUE_WHEN = '''\
class ValueWhen(bt.Indicator):
    """Keeps the third series' value from the last bar on which the first was above the second."""

    lines = ("value",)

    def __init__(self):
        self.kept = float("nan")

    def next(self):
        if self.data0[0] > self.data1[0]:
            self.kept = self.data2[0]
        self.lines.value[0] = self.kept

    prenext = next'''


def _swings(prices: Floats, readings: Floats, strength: int, sign: int) -> Sequence[Floats]:
    rows = windows(sign * prices, 2 * strength + 1)
    is_new = rows[:, strength] > np.delete(rows, strength, axis=1).max(axis=1)
    confirmed = latest(is_new)
    confirmed_before = np.where(confirmed > 0, confirmed[confirmed - 1], -1)
    bar, previous_bar = confirmed - strength, confirmed_before - strength
    level, previous = values_at(prices, bar), values_at(prices, previous_bar)
    slope = (level - previous) / np.maximum(bar - previous_bar, 1)
    trendline = level + slope * (np.arange(len(prices)) - bar)
    return (
        level,
        previous,
        trendline,
        values_at(readings, bar),
        values_at(readings, previous_bar),
        is_new * 1.0,
    )


def swing_explanations(price: str) -> list[str]:
    """Return the wordings of what a swing "high" or "low" is. `{0}` stands for its strength."""
    beyond = "above" if price == "high" else "below"
    return [
        f"A swing {price} is a {price} strictly {beyond} those of the {{0}} {{bar}}s on each side. It counts "
        "only from the close of the last of them, and swings are tracked from the start of the data.",
        f"A {{bar}} makes a swing {price} if its {price} is {beyond} every {price} of the {{0}} {{bar}}s "
        f"before "
        "and the {0} after it, so it is confirmed {0} {bar}s late. Those that form during warm-up count too.",
    ]


def _swing(price: str, sign: int, opposite: str) -> Definition:
    return Definition(
        input_counts=OPTIONAL_INPUT,
        first_bar=lambda strength: 1,
        values=lambda data, strength: _swings(getattr(data, price), data.input, strength, sign),
        source=f"Swings(self.data.{price}, {{input}}, strength={{0}}, sign={sign})",
        helper_code=_SWINGS,
        lines={
            "main": Line(".level", "latest"),
            "previous": Line(".previous", "second-latest"),
            "trendline": Line(".trendline", "trendline (by bar count) through the latest and second-latest"),
            "reading": Line(".reading", "reading at the latest"),
            "previous_reading": Line(".previous_reading", "reading at the second-latest"),
            "is_new": Line(".is_new", "confirmation of a new", is_directional=False),
        },
        names=[
            f"the {{line}} {{0}}-{{bar}} swing {price}",
            f"the {{line}} confirmed swing {price} (strength {{0}})",
        ],
        symbols=[f"{{line}} swing_{price}({{0}})"],
        explanation=swing_explanations(price),
        opposite=opposite,
    )


def _value_when(side: str, sign: int, opposite: str) -> Definition:
    first, second = ("{input}", "{input2}")[::sign]
    return Definition(
        period_count=0,
        input_counts=(3,),
        first_bar=lambda: 1,
        values=lambda data: values_at(data.inputs[2], latest(sign * data.inputs[0] > sign * data.inputs[1])),
        source=f"ValueWhen({first}, {second}, {{input3}})",
        helper_code=_VALUE_WHEN,
        names=[
            f"the marked level ({{input3}}, as of the latest {{bar}} on which {{input}} was {side} "
            f"{{input2}})"
        ],
        symbols=[f"valuewhen({{input}} {'>' if sign > 0 else '<'} {{input2}}, {{input3}})"],
        explanation=[
            "A marked level (valuewhen) is set on every {bar} that meets its test, the current one and those "
            "of the warm-up included, and is kept until the next such {bar}.",
            "The marked level, or valuewhen, remembers its value from the most recent {bar} that passed the "
            "test, which may be this one or any since the data began.",
        ],
        opposite=opposite,
    )


DEFINITIONS = {
    "swing_high": _swing("high", 1, "swing_low"),
    "swing_low": _swing("low", -1, "swing_high"),
    "value_when_above": _value_when("above", 1, "value_when_below"),
    "value_when_below": _value_when("below", -1, "value_when_above"),
}
