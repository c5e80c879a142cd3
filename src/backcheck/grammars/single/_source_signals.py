"""Writes indicators and conditions as Backtrader expressions."""

from backcheck.grammars.single._conditions import Compare, Condition, Cross, Group, NotOnWeekdays, Value
from backcheck.grammars.single._indicators import Indicator


class Expressions:
    """Gives each indicator an attribute name, such as `self.sma_20`, and writes code that uses them."""

    def __init__(self, indicators: list[Indicator]) -> None:
        self._names: dict[Indicator, str] = {}
        for indicator in indicators:
            name = "self." + "_".join([indicator.name, *map(str, indicator.periods)])
            self._names[indicator] = name + (f"_{len(self._names)}" if name in self._names.values() else "")

    def definitions(self) -> list[str]:
        """Return the lines of `__init__` that create the indicators."""
        return [
            f"{name} = {indicator.convention.source.format(*indicator.periods, width=indicator.width)}"
            for indicator, name in self._names.items()
        ]

    def value(self, value: Value | float, bars_back: int | str = 0) -> str:
        """Return the code for `value`, `bars_back` bars earlier.

        `bars_back` is a number, or the name of a variable in the generated code.
        """
        if not isinstance(value, Value):
            return f"{value:g}"
        definition = value.of.definition
        series = self._names.get(value.of, definition.source) + definition.lines[value.line][0]
        index = (
            -value.ago - bars_back
            if isinstance(bars_back, int)
            else f"-{bars_back} - {value.ago}".removesuffix(" - 0")
        )
        return f"{series}[{index}]" if value.times == 1 else f"{value.times:g} * {series}[{index}]"

    def condition(self, condition: Condition) -> list[str]:
        """Return the condition as lines of code. If there are several, the caller must parenthesise them."""
        if isinstance(condition, Cross):
            sign, before = (">", "<=") if condition.side == "above" else ("<", ">=")
            return [self._comparison(condition, sign, 0), f"and {self._comparison(condition, before, 1)}"]
        if isinstance(condition, Compare):
            sign = ">" if condition.side == "above" else "<"
            if condition.streak == 1:
                return [self._comparison(condition, sign, 0)]
            return [f"all({self._comparison(condition, sign, 'ago')} for ago in range({condition.streak}))"]
        if isinstance(condition, Group):
            return self._group(condition)
        if isinstance(condition, NotOnWeekdays):
            return [f"self.data.datetime.date(0).weekday() not in {list(condition.days)}"]
        first, now = f"time{divmod(condition.first, 60)}", "self.data.datetime.time(0)"
        return [
            f"{now} >= {first}"
            if condition.last is None
            else f"{first} <= {now} <= time{divmod(condition.last, 60)}"
        ]

    def _comparison(self, condition: Compare | Cross, sign: str, bars_back: int | str) -> str:
        return f"{self.value(condition.left, bars_back)} {sign} {self.value(condition.right, bars_back)}"

    def _group(self, group: Group) -> list[str]:
        operator = "and " if group.kind == "all" else "or "
        lines: list[str] = []
        for part in group.parts:
            inner = self.condition(part)
            if len(inner) > 1 and not (isinstance(part, Cross) and group.kind == "all"):
                inner = ["(", *(f"    {line}" for line in inner), ")"]
            joiner = operator if lines else ""
            lines += [joiner + inner[0], *inner[1:]]
        return lines
