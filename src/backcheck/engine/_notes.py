"""Validates the notes that `guest/notes.py` takes during a run, from which a fault's location is found."""

from collections.abc import Iterator
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from backcheck.guest.location import Location


class Note(NamedTuple):
    """The hash of one value that a statement assigned."""

    location: Location
    path: str
    """The variable, followed by its attribute or column, as in `df.signal`."""
    visit: int
    """How many times the statement had run."""
    fingerprint: str
    is_dated: bool
    """True if the value has a row for each bar. Only the early rows were hashed."""

    @property
    def name(self) -> str:
        """The last part of the path, in lower case."""
        return self.path.rpartition(".")[2].lower()


class Notes(BaseModel):
    """What a run assigned and which way its conditions went, both in running order."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_max_length=600)

    values: list[Note] = []
    conditions: dict[int, Location] = {}
    """The location of each condition, by a number from 1 up."""
    branches: list[int] = []
    """The number of each condition as it ran, negated where the condition was false."""

    def outcomes(self) -> Iterator[tuple[Location | None, bool]]:
        """Yield each condition's location and whether it was true."""
        return ((self.conditions.get(abs(branch)), branch > 0) for branch in self.branches)
