"""All that an answer depends on, apart from the bars. Question files store it, so fields are only added."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from backcheck.grammars.single import RuleSet
from backcheck.market import Bars

_Count = Annotated[int, Field(ge=1, le=10**7)]


class Scenario(BaseModel):
    """A long-only strategy and its account."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    rules: RuleSet
    cash: Annotated[float, Field(gt=0, le=1e12)]
    commission: Annotated[float, Field(ge=0, lt=1)]
    fast: _Count
    slow: _Count
    """The periods of the two averages that questions may ask about."""
    benchmark: Annotated[RuleSet | None, Field(alias="rival")] = None
    names: tuple[str, str] = ("Strategy 1", "Strategy 2")


class Ask(BaseModel):
    """A template and its arguments. Bars count from 1."""

    model_config = ConfigDict(frozen=True)

    template: str
    bar: _Count = 1
    last_bar: _Count = 1
    period: _Count = 1
    nth: _Count = 1


class Labels:
    """How a prompt names a bar: by its number, or by its date or time."""

    def __init__(self, bars: Bars, *, dated: bool) -> None:
        self._bars, self.dated = bars, dated

    def __call__(self, index: int) -> str:
        return self._bars.label(index) if self.dated else f"bar {index + 1}"

    @property
    def shape(self) -> str:
        return f"<YYYY-MM-DD{' HH:MM' * self._bars.timeframe.is_intraday}>" if self.dated else "bar <n>"
