"""Defines notes: hashes of the values that sandboxed code assigned, and the branches that it took.

`guest/notes.py` records the notes inside the sandbox. If two runs have the same prices on the early bars,
their notes for those bars should match. So the first note that differs points to the line where later prices
leaked in.
"""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, StringConstraints

from backcheck.guest.location import Location

# A recording is written into a script's source, so it must be plain hexadecimal. The limit fits a forest.
_Recording = Annotated[str, StringConstraints(pattern="^[0-9a-f]*$", max_length=20_000_000)]


class Note(NamedTuple):
    """The hash of one value that a statement assigned."""

    location: Location
    path: str
    """The variable, followed by its attribute or column, as in `df.signal`."""
    visit: int
    """How many times the statement had run."""
    fingerprint: str
    is_dated: bool
    """True if the value has a row for each bar, in which case only the rows of the early bars were hashed."""

    @property
    def name(self) -> str:
        """The last part of the path, in lower case."""
        return self.path.rpartition(".")[2].lower()


class Notes(BaseModel):
    """The assignments of a run and the outcomes of its conditions, both in the order of execution."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_max_length=600)

    values: list[Note] = []
    conditions: dict[int, Location] = {}
    """Each condition's location, by the condition's number. The numbers start at 1."""
    branches: list[int] = []
    """One entry for each evaluation of a condition: 3 if condition 3 was true, and -3 if it was false."""
    recordings: dict[str, _Recording] = {}
    """The choices that the run recorded for `guest/pins.py`, by site. Only the sandbox may decode them."""

    def outcomes(self) -> Iterator[tuple[Location | None, bool]]:
        """Yield each condition's location and whether it was true."""
        return ((self.conditions.get(abs(branch)), branch > 0) for branch in self.branches)
