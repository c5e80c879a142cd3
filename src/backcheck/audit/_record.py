"""What an audit is asked, and what it answers."""

from typing import Literal, TypeAlias

from pydantic import BaseModel

from backcheck.audit._examination import Lookahead
from backcheck.audit._faults import Fault
from backcheck.audit._fidelity import Fidelity
from backcheck.audit._findings import Finding
from backcheck.audit._metrics import Metrics
from backcheck.audit._program import Form
from backcheck.audit._robustness import Robustness
from backcheck.audit.claims._checking import Claim
from backcheck.audit.experiments._lab import Chance
from backcheck.engine import Candidate, Served
from backcheck.storage import Record, Text

AuditVerdict: TypeAlias = Literal["faulty", "none_found", "inconclusive"]


class Mend(BaseModel):
    """An edit after which no fault was found."""

    diff: Text
    metrics: Metrics


class Audit(Record):
    summary: Text
    notice: Text | None
    """Set if what was audited is not quite what the file runs."""
    verdict: AuditVerdict
    faults: list[Fault]
    mend: Mend | None
    chance: Chance | None
    untested: list[str]
    form: Form
    framework: str | None
    symbol: Text
    symbols: list[Text]
    is_synthetic: bool
    served: list[Served]
    modules: list[Text]
    """The files beside a script that it imports."""
    equity: Text | None
    """The series that was taken as a script's result."""
    candidates: list[Candidate]
    timeframe: str | None
    start: str | None
    end: str | None
    """The first and the last bar scored."""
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
    robustness: Robustness | None
    findings: list[Finding]
    code: Text
    """What was run. Every `line` counts in the file that was given, where this begins on `first_line`."""
    first_line: int
    versions: dict[str, str]

    @property
    def has_problem(self) -> bool:
        return any(finding.level == "problem" for finding in self.findings)

    @property
    def setting(self) -> str:
        """What it ran on, in words."""
        if not self.start:
            return ""
        names = ", ".join(self.symbols[:8]) + (
            f" and {len(self.symbols) - 8} more" if len(self.symbols) > 8 else ""
        )
        costs = f"commission {self.commission * 100:g}%" if self.commission else "no costs"
        return (
            f"{'synthetic ' if self.is_synthetic else ''}{names}, {self.start} to {self.end} "
            f"({self.bars:,} {self.timeframe} bars, {'its own costs' if self.commission is None else costs})"
        )

    def source_line(self, line: int) -> str:
        index = line - self.first_line
        return "".join(self.code.split("\n")[max(index, 0) : max(index + 1, 0)]).strip()[:200]
