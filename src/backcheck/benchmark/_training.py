"""The interface of a generated family: all that `corpus`, `rewards` and `episodes` know of it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Self

from pydantic import BaseModel, JsonValue

from backcheck.benchmark._attempts import Workspace
from backcheck.benchmark._family import Grading
from backcheck.benchmark._verdict import Verdict
from backcheck.errors import InputError, UnscoredError
from backcheck.grammars.single import Split


@dataclass(frozen=True, kw_only=True)
class CorpusSettings:
    kind: str
    seed: int
    multiple_choice: bool
    bars: int | None
    level: tuple[int, ...] | None = None
    """They take turns, so one that is listed twice gets twice the rows."""

    def record(self) -> dict[str, JsonValue]:
        return vars(self) | {"level": list(self.level) if self.level else None}

    def level_of(self, index: int) -> int | None:
        return self.level[index % len(self.level)] if self.level else None


class Row(BaseModel):
    id: str
    """The same for two rows that ask the same thing."""
    prompt: list[tuple[str, str]]
    ground_truth: str
    reference: str
    level: int | None = None
    difficulty: str = ""
    template: str = ""
    rules_hash: str = ""
    markets: list[str] = []
    family: str = ""
    held_out: bool = False


@dataclass(frozen=True, kw_only=True)
class Score:
    """A reward and its parts, each from 0 to 1. A part is None where it was not checked."""

    reward: float
    passed: bool | None
    parsed: bool | None = None
    ran: bool | None = None
    traded: bool | None = None
    causal: bool | None = None
    timing: float | None = None

    @classmethod
    def of(cls, verdict: Verdict) -> Self:
        if verdict.unscored:
            raise UnscoredError(verdict.detail)
        parts = verdict.model_dump(include={"passed", "ran", "traded", "causal", "timing"})
        return cls(reward=verdict.reward or 0.0, parsed=verdict.compiled, **parts)

    def numbers(self, weights: Mapping[str, float] | None = None) -> dict[str, float]:
        """`score` and every part. Trainers average them, so a part that was not checked is 0.

        With `weights`, `score` is the weighted sum of those parts, and still 0 for an answer that peeks.
        """
        parts = {name: float(value or 0) for name, value in vars(self).items()}
        shaped = sum(weight * parts[name] for name, weight in checked_weights(weights).items())
        return {"score": 0.0 if self.causal is False else shaped, **parts}


def checked_weights(weights: Mapping[str, float] | None) -> dict[str, float]:
    """The reward itself has a weight of 1 unless it is given another."""
    names = [each.name for each in fields(Score)]
    if not isinstance(weights, Mapping | None):
        raise InputError(f"The weights must map parts to numbers, not be {weights!r:.60}.")
    for name, weight in (weights or {}).items():
        if name not in names:
            raise InputError(f"A reward has no part named {name!r:.40}. Choose from: {', '.join(names)}.")
        if not (isinstance(weight, Real) and math.isfinite(weight)):
            raise InputError(f"The weight of {name} must be a number, not {weight!r:.40}.")
    return {"reward": 1.0} | {name: float(weight) for name, weight in (weights or {}).items()}


class Trainable(ABC):
    name: str
    version = 1
    """Goes up with any change to what a seed gives."""
    about = "Generated tasks, whose answers are graded by execution."
    """For a corpus's card."""
    ability = "coding"
    rows_in_a_unit, rows_in_a_shard = 3, 500
    runs_code = True

    @abstractmethod
    def rows(self, settings: CorpusSettings, seed: int, split: Split, unit: int) -> Iterator[Row]:
        """They depend on these arguments alone."""

    @abstractmethod
    def score(self, ground_truth: str, completion: str, grading: Callable[[], Grading]) -> Score:
        """`grading` starts the sandbox's workers."""

    @abstractmethod
    def workspace_in(self, ground_truth: str, prompt: str, grading: Callable[[], Grading]) -> Workspace:
        """A row's, as `eval` would give it. `prompt` is the text of the row's user message."""

    def card(self, settings: CorpusSettings) -> str:
        """What the corpus holds, in Markdown. Raises `InputError` for settings that it cannot use."""
        if settings.multiple_choice or settings.bars:
            raise InputError("Only questions have options or a table of bars.")
        return self.about
