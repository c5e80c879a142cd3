"""Defines `Indicator` and `Value`, the series that a rule set reads.

An indicator can be computed on other values, so one small tree expresses "the SMA of the ATR" or "the EMA
less twice the ATR". The package `indicators` defines each kind. Task files store these classes, so fields may
be added but never renamed or removed.
"""

# ruff: noqa: RUF009 - `added` returns a dataclass field.

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Annotated, TypeAlias

from pydantic import ConfigDict, Field, with_config

from backcheck.grammars.single._added_fields import added
from backcheck.grammars.single.indicators import (
    INDICATORS,
    PERIODS,
    PRICES,
    TIMEFRAME_EXPLANATIONS,
    Convention,
    Definition,
    HigherTimeframe,
)

Period: TypeAlias = Annotated[int, Field(ge=1, le=1000)]
Count: TypeAlias = Annotated[int, Field(ge=0, le=1000)]
Number: TypeAlias = Annotated[float, Field(ge=-1e6, le=1e6)]

_INPUT_SLOTS = ("input", "input2", "input3")


@with_config(ConfigDict(validate_by_name=True, serialize_by_alias=True))
@dataclass(frozen=True)
class Indicator:
    """An indicator with its parameters, or a plain price such as the close.

    Its `names`, `symbols`, `previous` and `explanation` are templates, which `worded` fills in.
    """

    name: str
    periods: tuple[Period, ...] = ()
    width: Number = 0
    """Its one parameter that is no period, such as the width of Bollinger Bands in standard deviations."""
    uses_other_convention: Annotated[bool, Field(alias="is_rival")] = False
    """True if the indicator is computed by `Definition.other_convention`, as in some mutants."""
    inputs: tuple["Value", ...] = added(())
    """The series that it is computed on. With none, it is computed on the prices."""
    timeframe: HigherTimeframe | None = added(None)
    """The longer bars that it is computed on. Each counts from the first bar of the next period on."""
    reads_unfinished_bar: bool = added(False)
    """True if the longer bar that is still forming counts too, as in some mutants."""

    def __post_init__(self) -> None:
        if self.name not in INDICATORS:
            raise ValueError(f"there is no indicator named {self.name!r:.40}")
        definition = self.definition
        if len(self.periods) != definition.period_count:
            raise ValueError(f"{self.name} takes {definition.period_count} periods")
        if len(self.inputs) not in definition.input_counts:
            raise ValueError(f"{self.name} cannot take {len(self.inputs)} inputs")
        if self.timeframe and (self.inputs or self.uses_other_convention or not definition.on_timeframe):
            raise ValueError(f"this {self.name} cannot be computed on a higher timeframe")
        if not (self.timeframe or definition.source):
            raise ValueError(f"{self.name} needs a higher timeframe")

    @property
    def definition(self) -> Definition:
        return INDICATORS[self.name]

    @property
    def is_price(self) -> bool:
        """Return whether it is a column of the feed, which needs no code to compute it."""
        return self.name in PRICES and not self.timeframe

    @property
    def is_builtin(self) -> bool:
        """Return whether a call of Backtrader's own gives it, so that a task need not explain it."""
        return self.definition.is_builtin and not self.timeframe

    @property
    def first_bar(self) -> int:
        """Return the bar, counted from 1, for which Backtrader waits before it starts a strategy.

        Most indicators have a value from then on. Those that wait for an event, such as a swing or the end of
        a day, may still have none.
        """
        if self.timeframe:
            return 1
        inputs_ready = max((value.of.first_bar + value.ago for value in self.inputs), default=1)
        return inputs_ready - 1 + self.definition.first_bar(*self.periods)

    @property
    def convention(self) -> Convention:
        definition = self.definition
        if self.timeframe and definition.on_timeframe:
            return definition.on_timeframe
        if self.uses_other_convention and definition.other_convention:
            return definition.other_convention
        return Convention(definition.source, helper_code=definition.helper_code)

    @property
    def names(self) -> Sequence[str]:
        if not self.timeframe:
            return self._naming_the_input(self.definition.names)
        if self.name in PRICES:
            return [f"the {word} {{period}}'s {self.name}" for word in ("previous", "prior")]
        names = self.definition.symbols if self.periods else self.definition.names
        return [f"the {{adjective}} {name.removeprefix('the ')}" for name in names]

    @property
    def symbols(self) -> Sequence[str]:
        if not self.timeframe:
            return self._naming_the_input(self.definition.symbols)
        if self.name in PRICES:
            return [f"{word} {{period}}'s {self.name}" for word in ("prev", "prior")]
        return [f"{{adjective}} {symbol}" for symbol in self.definition.symbols]

    @property
    def previous(self) -> str | None:
        return None if self.timeframe else self.definition.previous

    @property
    def explanation(self) -> Sequence[str]:
        if not self.timeframe:
            return self.definition.explanation
        if self.name in PRICES:
            return [
                "The previous {period} is the last one in the data before the current {bar}'s, taken as one "
                "{adjective} bar.",
                "Take the prior {period}'s prices from the feed's own {bar}s; they stay the same throughout "
                "the current {period}.",
            ]
        wordings = product(self.definition.explanation or [""], TIMEFRAME_EXPLANATIONS)
        return [" ".join(sentences).strip() for sentences in wordings]

    def worded(self, template: str, line: str = "main", inputs: Sequence[str] = (), bar: str = "bar") -> str:
        """Fill in a template. `inputs` are the inputs' words or code, and `bar` is the word for a bar."""
        slots: dict[str, object] = {"width": self.width, "line": self.definition.lines[line].word, "bar": bar}
        if self.timeframe:
            period = PERIODS[self.timeframe]
            slots |= {"period": period.noun, "adjective": period.adjective, "extent": period.extent}
        return template.format(*self.periods, **slots, **dict(zip(_INPUT_SLOTS, inputs, strict=False)))

    def _naming_the_input(self, templates: Sequence[str]) -> list[str]:
        return [
            f"{template} of {{input}}" if self.inputs and "{input}" not in template else template
            for template in templates
        ]


@dataclass(frozen=True)
class Value:
    """An indicator's value `ago` bars earlier, multiplied by `times`.

    `of` is the indicator, and `line` names one of its output series, such as a MACD's "signal".
    """

    of: Indicator
    line: str = "main"
    ago: Count = 0
    times: Number = 1

    def __post_init__(self) -> None:
        if self.line not in self.of.definition.lines:
            raise ValueError(f"{self.of.name} has no {self.line} line")


CLOSE, OPEN, HIGH, LOW, VOLUME = (
    Value(Indicator(name)) for name in ("close", "open", "high", "low", "volume")
)


def series(
    name: str,
    *periods: int,
    width: float = 0,
    line: str = "main",
    timeframe: HigherTimeframe | None = None,
    of: Sequence[Value] = (),
) -> Value:
    """Return the current value of an indicator, as in `series("sma", 50, of=[series("atr", 14)])`."""
    return Value(Indicator(name, periods, width, inputs=tuple(of), timeframe=timeframe), line)


def with_inputs(indicators: Iterable[Indicator]) -> list[Indicator]:
    """Return each indicator once, after those that it is computed on. Plain prices are left out."""
    ordered: dict[Indicator, None] = {}
    for indicator in indicators:
        if not indicator.is_price:
            ordered |= dict.fromkeys([*with_inputs(value.of for value in indicator.inputs), indicator])
    return list(ordered)
