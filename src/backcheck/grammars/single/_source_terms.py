"""Writes the small pieces of Backtrader code that a strategy's entries and exits share.

A line is a line of source code. A side is 1 for long and -1 for short. A direction is 1 for a move in the
position's favour, and -1 for a move against it.
"""

from collections.abc import Iterable
from typing import Literal

from backcheck.grammars.single._exits import Distance, Level, LevelStop
from backcheck.grammars.single._indicators import Indicator, Value
from backcheck.grammars.single._model import RuleSet
from backcheck.grammars.single._source_signals import Expressions

CLOSE = "self.data.close[0]"
SIDE_NAMES = {1: "long", -1: "short"}


def block(header: str, body: Iterable[str]) -> list[str]:
    return [f"{header}:", *(f"    {line}" if line else "" for line in body)]


def fraction(percent: float) -> str:
    return f"{percent / 100:.10g}"


class Terms:
    """Writes expressions for one rule set. If it trades both sides, they use a variable named `side`."""

    def __init__(self, rules: RuleSet) -> None:
        self.expressions = Expressions(rules.indicators)
        self.only_side = next(iter(rules.sides)) if len(rules.sides) == 1 else None
        self._saved_atrs: dict[tuple[Indicator, str], str] = {}

    def by_side(self, for_long: str, for_short: str) -> str:
        """Return the code for the side that is traded, or code that chooses if both sides are."""
        if self.only_side:
            return for_long if self.only_side > 0 else for_short
        return for_long if for_long == for_short else f"({for_long} if side > 0 else {for_short})"

    def operator(self, direction: int) -> str:
        """Return "+" or "-", to move a price in `direction`. With both sides, "side *" follows it."""
        sign = "+" if direction * (self.only_side or 1) > 0 else "-"
        return sign if self.only_side else f"{sign} side *"

    def has_reached(self, price: str, direction: int) -> str:
        """Return code that tests whether the close has moved in `direction` as far as `price`."""
        sign = ">=" if direction * (self.only_side or 1) > 0 else "<="
        return f"{CLOSE} {sign} {price}" if self.only_side else f"side * ({CLOSE} - {price}) {sign} 0"

    def excess(self, better: str, worse: str) -> str:
        """Return code for how far the price `better` lies from `worse`, in the position's favour."""
        if self.only_side:
            return self.by_side(f"{better} - {worse}", f"{worse} - {better}")
        return f"side * ({better} - {worse})"

    def level(self, level: Level) -> str:
        sides = (self.only_side,) * 2 if self.only_side else (1, -1)
        return self.by_side(*(self.expressions.value(level.of(side)) for side in sides))

    def level_stop(self, stop: LevelStop) -> str:
        level = self.level(stop.level)
        return self.moved(level, -1, stop.buffer, atr_bar="current") if stop.buffer else level

    def moved_by_percent(self, price: str, direction: int, percent: float) -> str:
        return f"{price} * (1 {self.operator(direction)} {fraction(percent)})" if percent else price

    def moved(
        self,
        price: str,
        direction: int,
        distance: Distance,
        atr_bar: Literal["signal", "fill", "current"] = "signal",
    ) -> str:
        """Return code for the price that lies `distance` from `price` in `direction`."""
        if distance.unit == "percent":
            return self.moved_by_percent(price, direction, distance.amount)
        dollars = f"{distance.amount:g}"
        if distance.atr:
            dollars += f" * {self.atr(distance.atr, atr_bar)}"
        elif distance.unit == "risk":
            dollars += " * self.risk"
        return f"{price} {self.operator(direction)} {dollars}"

    def atr(self, atr: Indicator, bar: Literal["signal", "fill", "current"]) -> str:
        """Return code for the ATR of `bar`. An earlier bar's is an attribute, which `save_atrs` assigns."""
        if bar == "current":
            return self.expressions.value(Value(atr))
        suffix = f"_{len(self._saved_atrs) + 1}" if self._saved_atrs else ""
        return self._saved_atrs.setdefault((atr, bar), f"self.entry_atr{suffix}")

    def save_atrs(self, bar: Literal["signal", "fill"]) -> list[str]:
        """Return the lines that save, on `bar`, each ATR that the code written so far reads later."""
        return [
            f"{name} = {self.atr(atr, 'current')}"
            for (atr, saved_on), name in self._saved_atrs.items()
            if saved_on == bar
        ]
