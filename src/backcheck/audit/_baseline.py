"""A strategy's first run, on the real prices, in the one shape that the rest of an audit works on."""

from collections.abc import Callable
from dataclasses import dataclass, field

from backcheck.audit._findings import Finding
from backcheck.audit._metrics import Metrics
from backcheck.audit._program import Code, Form
from backcheck.audit._scoring import Scoring
from backcheck.audit._track import TrackRecord
from backcheck.audit.experiments import Subject
from backcheck.engine import Candidate, Served
from backcheck.market import Bars


@dataclass(kw_only=True)
class Baseline:
    form: Form
    code: Code
    again: Callable[[Code], "Baseline"]
    """The same for an edited copy."""
    framework: str | None = None
    findings: list[Finding] = field(default_factory=list)
    subject: Subject | None = None
    """None if no experiment can be made."""
    doubt: str | None = None
    """Why it cannot be cleared, whatever the experiments show."""
    scoring: Scoring | None = None
    track: TrackRecord | None = None
    metrics: Metrics | None = None
    ran: bool = False
    symbols: list[str] = field(default_factory=list)
    is_synthetic: bool = False
    prices: list[Bars] = field(default_factory=list)
    needs_plain_prices: bool | None = None
    """Whether its result changes when plain prices are swapped for adjusted ones; None if untried."""
    bars_hash: str | None = None
    cash: float | None = None
    commission: float | None = None
    rejections: int = 0
    served: list[Served] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)
    equity: str | None = None
    candidates: list[Candidate] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
