"""Look-ahead, claims and findings for one strategy."""

from backcheck.audit._audit import Audit, Options, audit_strategy
from backcheck.audit._claim_reading import MAX_CLAIM_CHARACTERS, Assertion, claim_in, read_claim
from backcheck.audit._claims import Claim, judge_claim, shown
from backcheck.audit._fidelity import Fidelity, fidelity_prompt, read_fidelity
from backcheck.audit._lookahead import Budget, Lookahead, find_lookahead
from backcheck.audit._metrics import Metrics, Stretch, drawdown, equity
from backcheck.audit._robustness import EXTRA_COST, beats
from backcheck.audit._subjects import ClassSubject, FunctionSubject
from backcheck.audit._track import Track, market_returns, signal_track

__all__ = [
    "EXTRA_COST",
    "MAX_CLAIM_CHARACTERS",
    "Assertion",
    "Audit",
    "Budget",
    "Claim",
    "ClassSubject",
    "Fidelity",
    "FunctionSubject",
    "Lookahead",
    "Metrics",
    "Options",
    "Stretch",
    "Track",
    "audit_strategy",
    "beats",
    "claim_in",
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
]
