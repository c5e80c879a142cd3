"""A fault is a defect that an audit finds in a backtest. This module defines its record and its kinds."""

from typing import Literal, Self, TypeAlias

from pydantic import BaseModel

from backcheck.guest.location import MAIN_FILE, Location
from backcheck.storage import Text

FaultKind: TypeAlias = Literal["lookahead", "same_bar", "fill", "hindsight", "prices"]
"""The kinds of fault.

- "lookahead": a decision depends on later bars.
- "same_bar": a position is chosen from a bar's prices, and is then credited with that same bar's return.
- "fill": a trade is made at a price that was not available.
- "hindsight": assets or parameters are chosen by their performance over the reported period.
- "prices": the result depends on an error in the price data.
"""

FAULT_WORDS: dict[FaultKind, str] = {
    "lookahead": "uses later bars",
    "same_bar": "earns the bar that it decides on",
    "fill": "trades at a price that nobody could get",
    "hindsight": "picks what did best over the period that it reports",
    "prices": "rests on an impossible price",
}
"""Each kind of fault, worded for the report. The words follow "The strategy" or "Line 7"."""


class Fault(BaseModel):
    """One defect in a backtest, with the evidence for it and its likeliest location."""

    kind: FaultKind
    file: Text | None = None
    """The file that holds `line`, relative to the audited file's folder."""
    line: int | None = None
    evidence: Text
    bar: str | None = None
    """The date or time of the bar on which the fault was observed."""

    @property
    def location(self) -> Location | None:
        return Location(self.file or MAIN_FILE, self.line) if self.line else None

    def at(self, location: Location | None, kind: FaultKind | None = None) -> Self:
        """Return a copy of the fault at `location`. An argument of None keeps the present value.

        `kind` may be given too, because finding the faulty line can show the fault to be of another kind.
        """
        file, line = location or (self.file, self.line)
        return self.model_copy(update={"file": file or None, "line": line, "kind": kind or self.kind})
