"""Writes indicators and conditions as Backtrader expressions."""

from collections.abc import Sequence
from typing import NamedTuple

from backcheck.grammars.single._conditions import (
    BARS_TODAY,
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
    values_with_lookback,
)
from backcheck.grammars.single._indicators import Indicator, Value
from backcheck.grammars.single.indicators import COMPLETED_BARS, PERIODS

_DATE_PARTS = {"weekday": "weekday()", "day": "day", "month": "month"}


def helper_code(indicators: Sequence[Indicator]) -> list[str]:
    """Return the classes and functions that these indicators need, each once."""
    blocks = [COMPLETED_BARS for indicator in indicators if indicator.timeframe]
    blocks += [indicator.convention.helper_code for indicator in indicators]
    return list(dict.fromkeys(filter(None, blocks)))


class _Lag(NamedTuple):
    """How far back the generated code reads: a number of bars, plus the variables of the enclosing loops."""

    bars: int = 0
    variables: tuple[str, ...] = ()

    def plus(self, bars: int) -> "_Lag":
        return _Lag(self.bars + bars, self.variables)

    def in_loop(self) -> "_Lag":
        """Return this lag with the variable of one more loop, which comes last."""
        name = f"ago{len(self.variables) + 1}" if self.variables else "ago"
        return _Lag(self.bars, (*self.variables, name))

    @property
    def subscript(self) -> str:
        terms = [*self.variables, str(self.bars)] if self.bars else self.variables
        return "-" + " - ".join(terms) if terms else "0"


_NOW = _Lag()


class Expressions:
    """Gives each indicator an attribute name, such as `self.sma_20`, and writes code that uses them.

    An indicator must be listed after those that it is computed on.
    """

    def __init__(self, indicators: list[Indicator]) -> None:
        self._names: dict[Indicator, str] = {}
        for indicator in indicators:
            words = [indicator.name, *map(str, indicator.periods), indicator.timeframe]
            name = "self." + "_".join(filter(None, words))
            needs_number = indicator.inputs or name in self._names.values()
            self._names[indicator] = f"{name}_{len(self._names)}" if needs_number else name

    def definitions(self) -> list[str]:
        """Return the lines of `__init__` that create the indicators."""
        return [line for indicator in self._names for line in self._definition(indicator)]

    def value(self, value: Value | float, lag: _Lag = _NOW) -> str:
        """Return the code for a value, as `next` reads it."""
        if not isinstance(value, Value):
            return f"{value:g}"
        code = f"{self._line(value)}[{lag.plus(value.ago).subscript}]"
        return code if value.times == 1 else f"{value.times:g} * {code}"

    def condition(self, condition: Condition, lag: _Lag = _NOW) -> list[str]:
        """Return the condition as lines of code. If there are several, the caller must parenthesise them."""
        if isinstance(condition, Cross):
            sign, before = (">", "<=") if condition.side == "above" else ("<", ">=")
            previous = self._comparison(condition, before, lag.plus(1))
            return [self._comparison(condition, sign, lag), f"and {previous}"]
        if isinstance(condition, Compare):
            sign = ">" if condition.side == "above" else "<"
            if condition.streak == 1:
                return [self._comparison(condition, sign, lag)]
            loop = lag.in_loop()
            test = self._comparison(condition, sign, loop)
            return [f"all({test} for {loop.variables[-1]} in range({condition.streak}))"]
        if isinstance(condition, Pattern):
            return self.condition(condition.meaning, lag)
        if isinstance(condition, Group):
            return self._group(condition, lag)
        if isinstance(condition, Vote):
            votes = [f"    {' '.join(self.condition(part, lag))}," for part in condition.parts]
            return ["sum([", *votes, f"]) >= {condition.at_least}"]
        if isinstance(condition, Recently):
            return self._recently(condition, lag)
        if isinstance(condition, EarlierToday):
            return self._earlier_today(condition, lag)
        return [_calendar_test(condition, lag)]

    def _definition(self, indicator: Indicator) -> list[str]:
        name, definition = self._names[indicator], indicator.definition
        # Backtrader fails to step a helper class through another indicator, or through one line given twice.
        needs_copies = bool(indicator.convention.helper_code)
        inputs = [self._input(value, needs_copies) for value in indicator.inputs]
        code = indicator.worded(
            indicator.convention.source, inputs=inputs or [f"self.data.{definition.default_input}"]
        )
        if not indicator.timeframe:
            return [f"{name} = {code}"]
        arguments = [
            "self.data",
            f"period_of=lambda stamp: {PERIODS[indicator.timeframe].key_source.format('stamp')}",
            f"needs={definition.first_bar(*indicator.periods)}",
            f"formula=lambda bars: {code}",
        ]
        if indicator.reads_unfinished_bar:
            arguments.append("reads_unfinished=True")
        return [f"{name} = CompletedBars(", *(f"    {argument}," for argument in arguments), ")"]

    def _line(self, value: Value) -> str:
        definition = value.of.definition
        return self._names.get(value.of, definition.source) + definition.lines[value.line].attribute

    def _input(self, value: Value, is_copied: bool) -> str:
        """Return the code for a value as a whole line, from which `__init__` builds another."""
        code = f"{self._line(value)}({-value.ago})" if value.ago or is_copied else self._line(value)
        return code if value.times == 1 else f"({value.times:g} * {code})"

    def _comparison(self, condition: Compare | Cross, sign: str, lag: _Lag) -> str:
        return f"{self.value(condition.left, lag)} {sign} {self.value(condition.right, lag)}"

    def _group(self, group: Group, lag: _Lag) -> list[str]:
        operator = "and " if group.kind == "all" else "or "
        lines: list[str] = []
        for part in group.parts:
            inner = self.condition(part, lag)
            is_call = isinstance(part, Vote | EarlierToday) or (isinstance(part, Recently) and part.bars > 1)
            if len(inner) > 1 and not (is_call or (isinstance(part, Cross) and group.kind == "all")):
                inner = ["(", *(f"    {line}" for line in inner), ")"]
            joiner = operator if lines else ""
            lines += [joiner + inner[0], *inner[1:]]
        return lines

    def _recently(self, condition: Recently, lag: _Lag) -> list[str]:
        if condition.bars == condition.at_least == 1:
            return self.condition(condition.condition, lag.plus(condition.ago))
        span = f"{condition.ago}, {condition.ago + condition.bars}".removeprefix("0, ")
        body = self._loop_body(condition.condition, lag, span)
        if condition.at_least == 1:
            return ["any(", *body, ")"]
        return ["sum(", *body, f") >= {condition.at_least}"]

    def _earlier_today(self, condition: EarlierToday, lag: _Lag) -> list[str]:
        end = f"int({self.value(BARS_TODAY, lag)})"
        reach = max(
            (value.ago + bars for value, bars in values_with_lookback(condition.condition)), default=0
        )
        if reach:  # An index before the first bar would wrap round to the last.
            end = f"min({end}, len(self) + {lag.plus(reach).subscript})".replace("+ -", "- ")
        return ["any(", *self._loop_body(condition.condition, lag, f"1, {end}"), ")"]

    def _loop_body(self, condition: Condition, lag: _Lag, span: str) -> list[str]:
        loop = lag.in_loop()
        lines = [*self.condition(condition, loop), f"for {loop.variables[-1]} in range({span})"]
        return [f"    {line}" for line in lines]


def _calendar_test(condition: Calendar, lag: _Lag) -> str:
    date = f"self.data.datetime.date({lag.subscript})"
    if isinstance(condition, NotOnWeekdays):
        return f"{date}.weekday() not in {list(condition.days)}"
    if isinstance(condition, DateIn):
        number = f"{date}.{_DATE_PARTS[condition.unit]}"
        if condition.start == condition.end:
            return f"{number} == {condition.start}"
        if condition.start < condition.end:
            return f"{condition.start} <= {number} <= {condition.end}"
        return f"not {condition.end} < {number} < {condition.start}"
    if isinstance(condition, FirstBarOf):
        key = PERIODS[condition.period].key_source
        return " != ".join(
            key.format(f"self.data.datetime.datetime({bar.subscript})") for bar in (lag, lag.plus(1))
        )
    if isinstance(condition, EveryNthBar):
        number = "len(self)" if lag == _NOW else f"(len(self) - {lag.subscript.removeprefix('-')})"
        return f"{number} % {condition.bars} == 0"
    first, now = f"time{divmod(condition.first, 60)}", f"self.data.datetime.time({lag.subscript})"
    if condition.last is None:
        return f"{now} >= {first}"
    return f"{first} <= {now} <= time{divmod(condition.last, 60)}"
