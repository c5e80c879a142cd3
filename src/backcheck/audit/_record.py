"""Define the record of an audit, which `--json` prints and an output folder stores."""

from typing import Literal

from pydantic import BaseModel

from backcheck.audit._examination import Lookahead
from backcheck.audit._faults import Fault
from backcheck.audit._fidelity import Fidelity
from backcheck.audit._findings import Finding
from backcheck.audit._metrics import Metrics
from backcheck.audit._program import Form
from backcheck.audit._robustness import Robustness
from backcheck.audit.claims import Claim
from backcheck.audit.experiments._lab import Chance
from backcheck.engine import Candidate, Served
from backcheck.storage import Record, Text

# Limits that keep a line of the report short.
_MAX_SYMBOLS_NAMED = 8
_MAX_QUOTE_CHARACTERS = 200


class Fix(BaseModel):
    """An edit after which no fault was found, with the metrics of the edited copy."""

    diff: Text
    metrics: Metrics


class Audit(Record):
    """All that an audit found. docs/audit.md explains the fields."""

    summary: Text
    notice: Text | None
    """Set if what was audited is not quite what the file runs."""
    verdict: Literal["faulty", "none_found", "inconclusive"]
    faults: list[Fault]
    mend: Fix | None
    """An edit that removes the fault, if one was found."""
    chance: Chance | None
    """How the strategy does on simulated markets in which no strategy has an edge."""
    untested: list[str]
    form: Form
    framework: str | None
    symbol: Text
    symbols: list[Text]
    is_synthetic: bool
    served: list[Served]
    """Each request for prices that a script made, and what it was given."""
    modules: list[Text]
    """The files beside a script that it imports."""
    equity: Text | None
    """The series that was taken as a script's result."""
    candidates: list[Candidate]
    """The other series that could have been taken as a script's result."""
    timeframe: str | None
    start: str | None
    end: str | None
    """The last bar scored. `start` is the first."""
    bars: int
    warm_up_bars: int
    bars_hash: str | None
    cash: float | None
    commission: float | None
    """None for a script, whose costs are its own."""
    seed: int
    ran: bool
    traded: bool
    rejected_orders: int
    metrics: Metrics | None
    buy_and_hold: Metrics | None
    lookahead: Lookahead
    claim: Claim
    prose: Fidelity | None
    """A language model's verdict on whether the code does what its description says."""
    robustness: Robustness | None
    findings: list[Finding]
    code: Text
    """The code that ran. Line numbers are those of the user's file, in which it starts on `first_line`."""
    first_line: int
    versions: dict[str, str]

    @property
    def has_problem(self) -> bool:
        """True if the command's exit status is 1."""
        return self.verdict != "none_found" or any(finding.level == "problem" for finding in self.findings)

    @property
    def setting(self) -> str:
        """The assets, dates and costs of the run, in words."""
        if not self.start:
            return ""
        names = ", ".join(self.symbols[:_MAX_SYMBOLS_NAMED])
        if len(self.symbols) > _MAX_SYMBOLS_NAMED:
            names += f" and {len(self.symbols) - _MAX_SYMBOLS_NAMED} more"
        if self.commission is None:
            costs = "its own costs"
        else:
            costs = f"commission {self.commission * 100:g}%" if self.commission else "no costs"
        source = "synthetic " if self.is_synthetic else ""
        return f"{source}{names}, {self.start} to {self.end} ({self.bars:,} {self.timeframe} bars, {costs})"

    def quote(self, finding: Finding) -> tuple[str, str]:
        """Return a finding's location in words, and the code there."""
        if finding.file:
            place, code = f"Line {finding.line} of {finding.file}", finding.module_line or ""
        else:
            lines = dict(enumerate(self.code.split("\n"), self.first_line))
            place, code = f"Line {finding.line}", lines.get(finding.line or 0, "")
        return place, code.strip()[:_MAX_QUOTE_CHARACTERS]
