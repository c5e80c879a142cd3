"""Faults, chance, claims and findings for one strategy."""

from backcheck.audit._audit import Exhibits
from backcheck.audit._auditor import Auditor
from backcheck.audit._fidelity import Fidelity, fidelity_prompt, read_fidelity
from backcheck.audit._metrics import BarWindow, Metrics, drawdown, equity
from backcheck.audit._program import Form
from backcheck.audit._record import Audit
from backcheck.audit._robustness import EXTRA_COST, beats
from backcheck.audit._script_run import NoBacktestError
from backcheck.audit._subjects import ClassSubject, FunctionSubject
from backcheck.audit._track import TrackRecord, market_returns, signal_track
from backcheck.audit.claims._checking import Claim, judge_claim, shown, with_judges_reading
from backcheck.audit.claims._judging import claim_prompt
from backcheck.audit.claims._reading import MAX_CLAIM_CHARACTERS, claim_in, read_claim
from backcheck.audit.experiments import Budget, Lookahead, find_lookahead

__all__ = [
    "EXTRA_COST",
    "MAX_CLAIM_CHARACTERS",
    "Audit",
    "Auditor",
    "BarWindow",
    "Budget",
    "Claim",
    "ClassSubject",
    "Exhibits",
    "Fidelity",
    "Form",
    "FunctionSubject",
    "Lookahead",
    "Metrics",
    "NoBacktestError",
    "TrackRecord",
    "beats",
    "claim_in",
    "claim_prompt",
    "drawdown",
    "equity",
    "fidelity_prompt",
    "find_lookahead",
    "judge_claim",
    "market_returns",
    "read_claim",
    "read_fidelity",
    "shown",
    "signal_track",
    "with_judges_reading",
]
