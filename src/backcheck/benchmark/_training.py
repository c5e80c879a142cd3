"""Defines what a benchmark family must provide for training: corpus rows, rewards and workspaces.

A corpus is a data set of prompts, stored in Parquet files called shards. A workspace is the files and the
feedback that a model with tools may use.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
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
    """The family's name."""
    seed: int
    multiple_choice: bool
    bars: int | None
    """The number of bars in a question's table of prices, or None for the default."""
    level: tuple[int, ...] | None = None
    """Rows cycle through these levels of difficulty, so a level that is listed twice gets twice the rows."""

    def record(self) -> dict[str, JsonValue]:
        return vars(self) | {"level": list(self.level) if self.level else None}

    def level_of(self, index: int) -> int | None:
        return self.level[index % len(self.level)] if self.level else None


class Row(BaseModel):
    """A row of a corpus holds one prompt, and the `ground_truth` by which a completion is scored."""

    id: str
    """Two rows that ask the same thing have the same id."""
    prompt: list[tuple[str, str]]
    """The messages, as (role, text)."""
    ground_truth: str
    reference: str | None = None
    """A completion that passes and is fit to be imitated, if there is one."""
    level: int | None = None
    difficulty: str = ""
    template: str = ""
    rules_hash: str = ""
    markets: list[str] = []
    family: str = ""
    """The indicators or scores that the row's strategy uses, such as "ema+rsi".

    This is not a benchmark family.
    """
    voice: str | None = None
    held_out: bool = False
    """True if the row's voice occurs only in the test split."""


@dataclass(frozen=True, kw_only=True)
class Score:
    """A score is a reward and its parts, each from 0 to 1. A part is None if it was not checked."""

    reward: float
    passed: bool | None
    parsed: bool | None = None
    ran: bool | None = None
    traded: bool | None = None
    causal: bool | None = None
    """False if the answer was found to look ahead."""
    timing: float | None = None
    """How closely the answer trades on the same bars as the reference solution."""

    @classmethod
    def of(cls, verdict: Verdict) -> Self:
        if verdict.unscored:
            raise UnscoredError(verdict.detail)
        parts = verdict.model_dump(include={"passed", "ran", "traded", "causal", "timing"})
        return cls(reward=verdict.reward or 0.0, parsed=verdict.compiled, **parts)

    def numbers(self, weights: Mapping[str, float] | None = None) -> dict[str, float]:
        """Return `score` and every part. Trainers average these, so a part that was not checked is 0.

        With `weights`, `score` is the weighted sum of those parts, but 0 for an answer that looks ahead.
        """
        parts = {name: float(value or 0) for name, value in vars(self).items()}
        weighted = sum(weight * parts[name] for name, weight in validate_weights(weights).items())
        return {"score": 0.0 if self.causal is False else weighted, **parts}


def validate_weights(weights: Mapping[str, float] | None) -> dict[str, float]:
    """Validate the weights of a score's parts. The weight of `reward` is 1 unless another is given."""
    names = [field.name for field in fields(Score)]
    if not isinstance(weights, Mapping | None):
        raise InputError(f"The weights must map parts to numbers, not be {weights!r:.60}.")
    for name, weight in (weights or {}).items():
        if name not in names:
            raise InputError(f"A reward has no part named {name!r:.40}. Choose from: {', '.join(names)}.")
        if not (isinstance(weight, Real) and math.isfinite(weight)):
            raise InputError(f"The weight of {name} must be a number, not {weight!r:.40}.")
    return {"reward": 1.0} | {name: float(weight) for name, weight in (weights or {}).items()}


class Trainable(ABC):
    """This interface is all that `corpus`, `rewards` and `episodes` know of a family."""

    name: str
    version = 1
    """Increase the version with any change to the items that a seed gives."""
    corpus_facts = "Generated tasks, whose answers are graded by execution."
    """The description on a corpus's dataset card."""
    ability = "coding"
    """The value of the column `ability`, which the verl training library expects."""
    rows_in_a_unit = 3
    """The size of a unit, which is a batch of rows that a worker builds in one go."""
    rows_in_a_shard = 500
    runs_code = True
    episodes_only = False
    """True if the rows can be answered only with tools."""
    held_out_voices: Sequence[str] = ()
    """The voices that occur only in the test split."""

    @property
    def corpus_version(self) -> int:
        """Return the version of the rows that a seed gives. A corpus never mixes two versions."""
        return self.version

    def needs_episode(self, ground_truth: str) -> bool:
        """Return whether the row has no reward in a single turn."""
        return self.episodes_only

    @abstractmethod
    def rows(self, settings: CorpusSettings, seed: int, split: Split, unit: int) -> Iterator[Row]:
        """Yield the rows of unit number `unit`. They must depend only on the arguments."""

    @abstractmethod
    def score(self, ground_truth: str, completion: str, grading: Callable[[], Grading]) -> Score:
        """Score a completion. Calling `grading` starts the sandbox's workers, so call it only to run code."""

    @abstractmethod
    def row_workspace(self, ground_truth: str, prompt: str, grading: Callable[[], Grading]) -> Workspace:
        """Return a row's workspace, as `eval` would give it. `prompt` is the row's user message."""

    def card(self, settings: CorpusSettings) -> str:
        """Describe the corpus in Markdown. Raises `InputError` for settings that the family cannot use."""
        if settings.multiple_choice or settings.bars:
            raise InputError("Only questions have options or a table of bars.")
        return self.corpus_facts
