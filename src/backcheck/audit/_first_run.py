"""Holds the outcome of a strategy's first run, on the real prices, be it a script, a class or a function."""

from collections.abc import Callable
from dataclasses import dataclass, field

from backcheck.audit._findings import Finding
from backcheck.audit._metrics import Metrics
from backcheck.audit._program import Code, Form
from backcheck.audit._scoring import Scoring
from backcheck.audit._subject import Subject
from backcheck.audit._track import TrackRecord
from backcheck.audit.blame import Edit, Sources
from backcheck.engine import Candidate, Served
from backcheck.market import Bars


@dataclass(kw_only=True)
class FirstRun:
    """What the unaltered run showed. The rest of an audit starts from it."""

    form: Form
    code: Code
    rerun_edited: Callable[[Edit], "FirstRun"]
    """Applies an edit to the code, and runs that copy on the real prices."""
    sources: Sources | None = None
    """The program's files. It is set whenever `subject` is."""
    framework: str | None = None
    findings: list[Finding] = field(default_factory=list)
    subject: Subject | None = None
    """The strategy in the form that experiments rerun. None if no experiment can be made."""
    doubt: str | None = None
    """A reason why the audit is inconclusive even if the experiments find no fault."""
    scoring: Scoring | None = None
    track: TrackRecord | None = None
    metrics: Metrics | None = None
    ran: bool = False
    symbols: list[str] = field(default_factory=list)
    is_synthetic: bool = False
    prices: list[Bars] = field(default_factory=list)
    """The bars that the strategy was given."""
    needs_plain_prices: bool | None = None
    """True if the result changes on dividend-adjusted prices. None if that was not tried."""
    bars_hash: str | None = None
    cash: float | None = None
    commission: float | None = None
    rejections: int = 0
    """The number of orders that the broker rejected."""
    served: list[Served] = field(default_factory=list)
    """Each request for prices that a script made, and what it was given."""
    modules: list[str] = field(default_factory=list)
    """The local files that a script imports."""
    equity: str | None = None
    """The name of the series that was taken as a script's result."""
    candidates: list[Candidate] = field(default_factory=list)
    """The other series that could have been taken."""
    versions: dict[str, str] = field(default_factory=dict)

    @property
    def has_traded(self) -> bool:
        return bool(self.metrics and self.metrics.exposure)
