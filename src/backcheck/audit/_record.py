"""Define the record of an audit, which `--json` prints and an output folder stores.

A fault is a defect in the backtest, such as look-ahead. A finding is a statement in the report. A script is a
whole backtest, as opposed to a strategy class or function that Backcheck runs.
"""

from typing import Literal, TypeAlias

from pydantic import BaseModel, Field

from backcheck.audit._examination import Lookahead
from backcheck.audit._faults import Fault
from backcheck.audit._fidelity import Fidelity
from backcheck.audit._findings import Finding
from backcheck.audit._metrics import Metrics
from backcheck.audit._program import Form
from backcheck.audit._robustness import Robustness
from backcheck.audit.books import Trading
from backcheck.audit.claims import Claim
from backcheck.audit.experiments._lab import Chance
from backcheck.audit.parameters import Parameter
from backcheck.audit.restatement import Fix, Restated
from backcheck.audit.results import Printed
from backcheck.engine import Candidate, Served
from backcheck.storage import Record, Text

# Limits that keep a line of the report short.
_MAX_SYMBOLS_NAMED = 8
_MAX_QUOTE_CHARACTERS = 200


Verdict: TypeAlias = Literal["faulty", "inconclusive", "none_found"]
"""The verdicts, the worst first."""


class ResultAudit(BaseModel):
    """The audit of one result, which is an equity curve that the program reports."""

    name: Text
    verdict: Verdict
    metrics: Metrics | None
    faults: list[Fault]
    printed: Printed
    restated: Restated | None
    trading: Trading | None
    buy_and_hold: Metrics | None
    symbols: list[Text]
    equity: Text | None
    """The variable that holds the result, as --equity would name it."""
    untested: list[Text]


class Audit(Record):
    """All that an audit found. docs/audit.md explains the fields."""

    summary: Text
    notice: Text | None
    """A warning about what was audited, such as that only the strategy class in the file was run."""
    verdict: Verdict
    """The worst verdict of any result. The figures below are those of the headline, the first result."""
    faults: list[Fault]
    results: list[ResultAudit]
    printed: Printed
    """The figures as the program itself shows them."""
    restated: Restated | None
    """The result with every fault taken out. It is None if that is not known."""
    trading: Trading | None
    """The exposure, turnover and costs. It is None if the positions could not be recovered."""
    mend: Fix | None
    """The edits that remove the faults, if such were found."""
    chance: Chance | None
    """How the strategy does on simulated markets in which no strategy has an edge."""
    parameters: list[Parameter] = Field(default_factory=list)
    """The typed-in parameters of a cleared headline, each with the Sharpe ratios of its neighbours."""
    untested: list[Text]
    """The experiments that ran out of time, and anything else that could not be tested."""
    form: Form
    framework: str | None
    symbol: Text
    symbols: list[Text]
    is_synthetic: bool
    root: Text | None
    """The project's folder, to which every file of the record is relative. Text with no file has none."""
    entry: Text | None
    """The file that was run."""
    project_paths: list[Text]
    """Every path in the project that the program read, listed or looked for."""
    served: list[Served]
    """Each download or file read of a script, with the prices that Backcheck supplied for it."""
    modules: list[Text]
    """The local files that a script imports."""
    equity: Text | None
    """The name of the variable that was taken as a script's equity curve."""
    candidates: list[Candidate]
    """The script's other series that might be its equity curve."""
    timeframe: str | None
    start: str | None
    end: str | None
    """The date or time of the last scored bar. `start` is that of the first."""
    bars: int
    """The number of scored bars."""
    warm_up_bars: int
    """The number of bars before the first scored bar."""
    bars_hash: str | None
    cash: float | None
    commission: float | None
    """None for a script, which sets its own costs."""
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
    """The code that ran. It starts on line `first_line` of the user's file, to which line numbers refer."""
    first_line: int
    versions: dict[str, str]

    @property
    def has_problem(self) -> bool:
        """True if the audit did not pass, so that the command exits with status 1."""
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
        """Return a finding's location, such as "Line 7", and the source code on that line."""
        if finding.file:
            place, code = f"Line {finding.line} of {finding.file}", finding.module_line or ""
        else:
            lines = dict(enumerate(self.code.split("\n"), self.first_line))
            place, code = f"Line {finding.line}", lines.get(finding.line or 0, "")
        if finding.cell:
            place += f", in cell {finding.cell}"
        if finding.is_line_a_guess:
            place = f"Probably l{place[1:]}"
        return place, code.strip()[:_MAX_QUOTE_CHARACTERS]
