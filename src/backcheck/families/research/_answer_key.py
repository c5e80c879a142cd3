"""Defines a research task's answer key: each market's seed and planted effects. It stores no bars.

An effect is a predictable pattern that is planted in simulated returns. An effect's form is its formula
without sign or size. The form's signal is the formula's value for each day and stock. The solver (the model
being tested) sees the first ten years of bars, and is scored on the hidden bars that follow.
"""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from backcheck.families.research._grammar import LEVELS, is_in_grammar
from backcheck.families.research._portfolio import MARKETS
from backcheck.families.research._signals import Form

SUITE = "backcheck-research"
VERSION = 1
"""The generator's version, increased whenever a change makes an existing seed give different tasks."""


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Effect(_Frozen):
    """An effect adds `size * signal * volatility` to each stock's expected return for the next day."""

    form: Form
    size: Annotated[float, Field(ge=-1, le=1)]
    role: Literal["edge", "dead", "costly"] = "edge"
    """Only an "edge" is worth trading. The other two roles are decoys.

    A "dead" effect stops working after `last_day`, and a "costly" one earns less than it costs to trade.
    """
    last_day: Annotated[int, Field(ge=0)] | None = None
    """The last day on which a dead effect acts, counted from the first bar shown."""

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if not is_in_grammar(self.form):
            raise ValueError("this version of Backcheck plants no such effect")
        return self


class MarketKey(_Frozen):
    """Everything needed to simulate one market again."""

    seed: Annotated[int, Field(ge=0, lt=2**53)]
    effects: Annotated[tuple[Effect, ...], Field(max_length=16)] = ()

    @property
    def has_edge(self) -> bool:
        return any(effect.role == "edge" for effect in self.effects)


class AnswerKey(_Frozen):
    """Everything needed to grade one task. No solver may see it."""

    suite: str = SUITE
    version: int = VERSION
    level: Annotated[int, Field(ge=min(LEVELS), le=max(LEVELS))]
    markets: Annotated[tuple[MarketKey, ...], Field(min_length=len(MARKETS), max_length=len(MARKETS))]
    best_sharpe: Annotated[FiniteFloat, Field(gt=0)]
    """The Sharpe ratio, on the hidden bars, of a trader who knows the true expected returns.

    Grading recomputes this ratio to check that the seeds still give the same bars.
    """
