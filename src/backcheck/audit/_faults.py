"""A fault is a defect that an audit finds in a backtest. This module defines its record and its kinds."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

from pydantic import BaseModel, Field, InstanceOf
from pydantic.json_schema import SkipJsonSchema

from backcheck.audit._observation import Observation
from backcheck.guest.location import MAIN_FILE, Location
from backcheck.market import Panel
from backcheck.storage import Text

FaultKind: TypeAlias = Literal["lookahead", "same_bar", "fill", "hindsight", "prices", "accounting"]
"""The kinds of fault.

- "lookahead": a decision depends on later bars.
- "same_bar": a position is chosen from a bar's prices, and is then credited with that same bar's return.
- "fill": a trade is made at a price that was not available.
- "hindsight": assets or parameters are chosen by their performance over the reported period.
- "prices": the result depends on an error in the price data.
- "accounting": the reported result is not what the positions earn, or a printed figure is not that result's.
"""

FAULT_WORDS: dict[FaultKind, str] = {
    "lookahead": "uses later bars",
    "same_bar": "earns the bar that it decides on",
    "fill": "trades at a price that nobody could get",
    "hindsight": "chooses its assets or settings with hindsight",
    "prices": "rests on an impossible price",
    "accounting": "has an error of bookkeeping",
}
"""Each kind of fault, worded for the report. The words follow "The strategy" or "Line 7"."""


RestatingMethod: TypeAlias = Literal[
    "fix", "ledger", "corrected_prices", "full_universe", "replay", "walk_forward"
]
"""A way to take a fault out of a result.

- "fix": an edited copy of the program is run, and the experiments no longer find the fault in it.
- "ledger": the program's positions go through Backcheck's own ledger.
- "corrected_prices": the program is run with estimates in place of impossible prices.
- "full_universe": the assets that the program dropped with hindsight are put back.
- "replay": the program is run as if it were live, without the prices that it could not have known.
- "walk_forward": a choice, such as that of the best parameters, is made again and again on the past alone.
"""


@dataclass(frozen=True, eq=False)
class Remedy:
    """The result without a fault, as the experiment that found the fault has already computed it."""

    method: RestatingMethod
    observed: Observation
    """The true return on each step of the subject's panel."""
    is_estimate: bool = False
    panel: Panel | None = None
    """The prices on which the unedited program gives those returns, if the fault lies in its prices."""


class Fault(BaseModel):
    """One defect in a backtest, with the evidence for it and its likeliest location."""

    kind: FaultKind
    file: Text | None = None
    """The file that holds `line`, relative to the project's root."""
    line: int | None = None
    cell: int | None = None
    """The notebook cell that holds `line`, counted from 1."""
    is_confirmed: bool = False
    """True if an experiment confirmed `line`. Otherwise the line is only the likeliest one."""
    evidence: Text
    bar: str | None = None
    """The date or time of the bar on which the fault was observed."""
    cause: SkipJsonSchema[str] = Field("", exclude=True)
    """The experiment's code for the mistake, such as "gap", or "". It guides the search for a fix."""
    remedy: SkipJsonSchema[InstanceOf[Remedy] | None] = Field(None, exclude=True)

    @property
    def location(self) -> Location | None:
        return Location(self.file or MAIN_FILE, self.line) if self.line else None

    def at(
        self, location: Location | None, kind: FaultKind | None = None, *, is_confirmed: bool = False
    ) -> Self:
        """Return a copy of the fault at `location`. An argument of None keeps the present value.

        `kind` may be given too, because finding the faulty line can show the fault to be of another kind.
        """
        file, line = location or (self.file, self.line)
        return self.model_copy(
            update={
                "file": file or None,
                "line": line,
                "kind": kind or self.kind,
                "is_confirmed": is_confirmed,
            }
        )

    def for_record(self) -> Self:
        """Return a copy without the fields that a stored audit leaves out."""
        return self.model_copy(update={"cause": "", "remedy": None})
