"""Defines what a quiz question's answer depends on, apart from the bars.

Question files store `Scenario` and `Ask`, so a field may be added but never renamed or removed.
"""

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
    """`fast` and `slow` are the periods of the two moving averages that questions may ask about."""
    benchmark: Annotated[RuleSet | None, Field(alias="rival")] = None
    """The second strategy, for a question that compares two. Files store it as "rival"."""
    names: tuple[str, str] = ("Strategy 1", "Strategy 2")
    """What the prompt calls the two strategies in a comparison."""


class Ask(BaseModel):
    """What a question asks: a template (a kind of question, such as "max_drawdown") and its arguments.

    Bars count from 1. A template ignores the arguments that it does not take.
    """

    model_config = ConfigDict(frozen=True)

    template: str
    bar: _Count = 1
    """The bar asked about, or the first bar of a range that ends at `last_bar`."""
    last_bar: _Count = 1
    period: _Count = 1
    """The period of a moving average."""
    nth: _Count = 1
    """Which trade or fill is asked about, counting from 1."""


class Labels:
    """A callable that turns a bar's index into the label that the prompt uses for that bar.

    The label is the bar's date or time if `dated` is true, and otherwise a number such as "bar 7".
    """

    def __init__(self, bars: Bars, *, dated: bool) -> None:
        self._bars = bars
        self.dated = dated

    def __call__(self, index: int) -> str:
        return self._bars.label(index) if self.dated else f"bar {index + 1}"

    @property
    def shape(self) -> str:
        """The placeholder that stands for a bar when the prompt shows the format of the answer."""
        if not self.dated:
            return "bar <n>"
        return "<YYYY-MM-DD HH:MM>" if self._bars.timeframe.is_intraday else "<YYYY-MM-DD>"
