"""The interface of a generated family: all that `corpus` and `rewards` know of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pydantic import BaseModel

from backcheck.errors import InputError
from backcheck.families._family import Grading
from backcheck.rules import Split


@dataclass(frozen=True, kw_only=True)
class CorpusSettings:
    kind: str
    seed: int
    multiple_choice: bool
    bars: int | None
    level: int | None = None


class Row(BaseModel):
    id: str
    """The same for two rows that ask the same thing."""
    prompt: list[tuple[str, str]]
    ground_truth: str
    reference: str
    difficulty: str = ""
    template: str = ""
    rules_hash: str = ""
    markets: list[str] = []
    family: str = ""
    held_out: bool = False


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
    def reward(self, ground_truth: str, completion: str, grading: Callable[[], Grading]) -> float:
        """From 0 to 1. `grading` starts the sandbox's workers."""

    def card(self, settings: CorpusSettings) -> str:
        """What the corpus holds, in Markdown. Raises `InputError` for settings that it cannot use."""
        if settings.multiple_choice or settings.bars:
            raise InputError("Only questions have options or a table of bars.")
        return self.about
