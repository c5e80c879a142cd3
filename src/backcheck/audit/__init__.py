"""Audit one strategy: find its faults by experiment, measure luck, and test its claim.

A fault is a defect in a backtest, such as look-ahead. An experiment reruns the strategy on altered prices.
The claim is what the author says that the strategy achieves.

`Auditor` does a whole audit. The graders of language models' answers use `check_causal` and `find_lookahead`,
which run the same experiments.
"""

from backcheck.audit._auditor import Auditor
from backcheck.audit._examination import Lookahead, check_causal, find_lookahead
from backcheck.audit._exhibits import Exhibits
from backcheck.audit._faults import FAULT_WORDS
from backcheck.audit._fidelity import Fidelity, fidelity_prompt, read_fidelity
from backcheck.audit._metrics import BarWindow, Metrics, drawdown, equity
from backcheck.audit._observation import Observation
from backcheck.audit._program import MAX_PROGRAM_BYTES, Form, imported_paths, read_program
from backcheck.audit._record import Audit
from backcheck.audit._robustness import EXTRA_COST, beats
from backcheck.audit._script_run import NoBacktestError
from backcheck.audit._subject import Subject, Trial
from backcheck.audit._subjects import ClassSubject, FunctionSubject
from backcheck.audit._track import TrackRecord, signal_track
from backcheck.audit.claims import (
    MAX_CLAIM_CHARACTERS,
    Claim,
    check_claim,
    claim_prompt,
    find_claim,
    format_metric,
    read_claim,
    with_judges_reading,
)
from backcheck.audit.experiments._budget import Budget
from backcheck.audit.experiments._cheat_on_close import find_cheat_on_close
from backcheck.audit.parameters import Parameter

__all__ = [
    "EXTRA_COST",
    "FAULT_WORDS",
    "MAX_CLAIM_CHARACTERS",
    "MAX_PROGRAM_BYTES",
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
    "Observation",
    "Parameter",
    "Subject",
    "TrackRecord",
    "Trial",
    "beats",
    "check_causal",
    "check_claim",
    "claim_prompt",
    "drawdown",
    "equity",
    "fidelity_prompt",
    "find_cheat_on_close",
    "find_claim",
    "find_lookahead",
    "format_metric",
    "imported_paths",
    "read_claim",
    "read_fidelity",
    "read_program",
    "signal_track",
    "with_judges_reading",
]
