"""What a research task holds for grading: a seed and the planted effects for each market, and no bars."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from backcheck.families.research._grammar import LEVELS, is_in_grammar
from backcheck.families.research._portfolio import MARKETS
from backcheck.families.research._signals import Form

SUITE = "backcheck-research"
VERSION = 1
"""Goes up with any change to what a seed gives."""


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Effect(_Frozen):
    """Adds `size` times the form's signal to a stock's next expected return, in units of its volatility."""

    form: Form
    size: Annotated[float, Field(ge=-1, le=1)]
    role: Literal["edge", "dead", "costly"] = "edge"
    last_day: Annotated[int, Field(ge=0)] | None = None
    """Of a dead one, counted from the first bar shown."""

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        if not is_in_grammar(self.form):
            raise ValueError("this version of Backcheck plants no such effect")
        return self


class MarketKey(_Frozen):
    seed: Annotated[int, Field(ge=0, lt=2**53)]
    effects: Annotated[tuple[Effect, ...], Field(max_length=16)] = ()

    @property
    def has_edge(self) -> bool:
        return any(each.role == "edge" for each in self.effects)


class AnswerKey(_Frozen):
    suite: str = SUITE
    version: int = VERSION
    level: Annotated[int, Field(ge=min(LEVELS), le=max(LEVELS))]
    markets: Annotated[tuple[MarketKey, ...], Field(min_length=len(MARKETS), max_length=len(MARKETS))]
    best_sharpe: Annotated[FiniteFloat, Field(gt=0)]
    """On the hidden bars. Grading works it out again, to check that the seeds still give the same markets."""
