"""Defines `FirstRun`, the outcome of running a strategy on the real prices.

The audit's experiments later rerun the strategy on altered prices. The strategy's form is a whole backtest
script, a Backtrader class or a function.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from backcheck.audit._findings import Finding
from backcheck.audit._metrics import Metrics
from backcheck.audit._program import Code, Form
from backcheck.audit._scoring import Scoring
from backcheck.audit._subject import Subject
from backcheck.audit._track import TrackRecord
from backcheck.audit.blame import Edit, Sources
from backcheck.audit.results import Printed
from backcheck.engine import Candidate, Project, Served
from backcheck.guest.script.survey import Form as EquityForm
from backcheck.market import Bars


@dataclass(kw_only=True)
class FirstRun:
    """What the unaltered run showed of one result. The rest of an audit starts from it.

    A script may report several results. The headline's `FirstRun` then holds the rest in `others`.
    """

    form: Form
    code: Code
    rerun_edited: Callable[[Edit], "FirstRun"]
    """A function that applies an edit to the code, and runs the edited copy on the real prices."""
    project: Project = field(default_factory=Project)
    """The program's root and entry, and the paths that it touched. Only the headline has it set."""
    sources: Sources | None = None
    """The program's files. It is set whenever `subject` is."""
    framework: str | None = None
    findings: list[Finding] = field(default_factory=list)
    subject: Subject | None = None
    """A wrapper through which experiments rerun the strategy. None if no experiment can be run."""
    doubt: str | None = None
    """A reason why the audit is inconclusive even if the experiments find no fault."""
    scoring: Scoring | None = None
    """The bars over which the metrics are computed."""
    track: TrackRecord | None = None
    """What the strategy earned and held on each bar."""
    metrics: Metrics | None = None
    ran: bool = False
    """True if the strategy ran far enough to give a result."""
    symbols: list[str] = field(default_factory=list)
    is_synthetic: bool = False
    prices: list[Bars] = field(default_factory=list)
    """The bars that the strategy was given."""
    needs_plain_prices: bool | None = None
    """True if the result changes when dividend-adjusted prices replace unadjusted ones. None if untested."""
    bars_hash: str | None = None
    cash: float | None = None
    commission: float | None = None
    rejections: int = 0
    """The number of orders that the broker rejected."""
    served: list[Served] = field(default_factory=list)
    """Each download or file read of a script, with the prices that Backcheck supplied for it."""
    modules: list[str] = field(default_factory=list)
    """The local files that a script imports."""
    equity: str | None = None
    """The name of the variable that was taken as a script's equity curve."""
    equity_form: EquityForm | None = None
    """How that variable was read: as the account's values, or as returns that Backcheck compounds or adds."""
    candidates: list[Candidate] = field(default_factory=list)
    """The script's other series that might be its equity curve."""
    versions: dict[str, str] = field(default_factory=dict)
    """The library versions that a script's run reported, by library name."""
    name: str = "strategy"
    """What the user knows the result by, such as its printed label or its entry in a chart's legend."""
    printed: Printed = field(default_factory=Printed)
    """The result's figures as the program itself shows them, right or wrong."""
    traded: tuple[int, ...] = (0,)
    """The assets that the result trades, as indices into the assets of `subject.panel`."""
    untested: list[str] = field(default_factory=list)
    """What the audit cannot test, such as a result beyond the limit or the timing of a signal's file."""
    others: list["FirstRun"] = field(default_factory=list)
    """The script's further results, each with its own subject, scoring and metrics.

    Only the headline has any. It also holds the findings that concern the whole script.
    """

    @property
    def has_traded(self) -> bool:
        return bool(self.metrics and self.metrics.exposure)
