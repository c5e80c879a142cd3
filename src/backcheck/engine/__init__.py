"""Runs untrusted code in the sandbox, and checks what comes back.

The host is Backcheck's own process, where this package runs. The guest is `backcheck.guest`, the part of
Backcheck that runs inside the sandbox together with the untrusted code.
"""

import warnings

from backcheck.engine._backtest import Backtest
from backcheck.engine._calls import Call, Weights
from backcheck.engine._engine import Engine
from backcheck.engine._failures import Failure, FailureName
from backcheck.engine._feeds import Feeds, as_feeds
from backcheck.engine._inventory import Served
from backcheck.engine._ledger import account_values
from backcheck.engine._notes import Notes
from backcheck.engine._project import Project, find_entry
from backcheck.engine._report import Decision, Fill, Raised, Terms
from backcheck.engine._shared import engine_of_this_process
from backcheck.engine._trace import Trace, trace, tune_this_process
from backcheck.engine._whole_script import WholeScript
from backcheck.engine._whole_script_report import (
    Candidate,
    Execution,
    Order,
    PackedTable,
    Result,
    Survey,
    WholeScriptReport,
)
from backcheck.guest.request import may_read_adj_close

__all__ = [
    "Backtest",
    "Call",
    "Candidate",
    "Decision",
    "Engine",
    "Execution",
    "Failure",
    "FailureName",
    "Feeds",
    "Fill",
    "Notes",
    "Order",
    "PackedTable",
    "Project",
    "Raised",
    "Result",
    "Served",
    "Survey",
    "Terms",
    "Trace",
    "Weights",
    "WholeScript",
    "WholeScriptReport",
    "account_values",
    "as_feeds",
    "engine_of_this_process",
    "find_entry",
    "may_read_adj_close",
    "trace",
    "tune_this_process",
]

# From Python 3.12, importing Backtrader can warn about backslashes in its docstrings.
warnings.filterwarnings("ignore", "invalid escape sequence", SyntaxWarning, r".*/backtrader/")
