"""A fault is a defect that an audit finds in a backtest. This module defines its record and its kinds."""

from typing import Literal, Self, TypeAlias

from pydantic import BaseModel

from backcheck.guest.location import MAIN_FILE, Location
from backcheck.storage import Text

FaultKind: TypeAlias = Literal["lookahead", "same_bar", "fill", "hindsight", "prices"]

FAULT_WORDS: dict[FaultKind, str] = {
    "lookahead": "uses later bars",
    "same_bar": "earns the bar that it decides on",
    "fill": "trades at a price that nobody could get",
    "hindsight": "picks what did best over the period that it reports",
    "prices": "rests on an impossible price",
}
"""What the strategy does wrong, as the end of a sentence that starts with "The strategy" or "Line 7"."""


class Fault(BaseModel):
    """One defect in a backtest, with the evidence for it and its likeliest location."""

    kind: FaultKind
    file: Text | None = None
    """The file that holds `line`, relative to the audited file's folder."""
    line: int | None = None
    evidence: Text
    bar: str | None = None
    """The date or time at which the fault shows."""

    @property
    def location(self) -> Location | None:
        return Location(self.file or MAIN_FILE, self.line) if self.line else None

    def at(self, location: Location | None, kind: FaultKind | None = None) -> Self:
        """Return a copy of the fault with that location and kind. None keeps the present value."""
        file, line = location or (self.file, self.line)
        return self.model_copy(update={"file": file or None, "line": line, "kind": kind or self.kind})
