"""Run a strategy or a program in the sandbox, and check what it reports against the bars."""

import warnings

from backcheck.engine._backtest import DEFAULT_TIMEOUT, Backtest, Call, Engine
from backcheck.engine._failures import Failure, FailureName
from backcheck.engine._ledger import account_values
from backcheck.engine._report import Decision, Fill, Terms
from backcheck.engine._scripts import ScriptRun, Scripts
from backcheck.engine._shared import engine_of_this_process
from backcheck.engine._trace import Trace, trace, tune_this_process

__all__ = [
    "DEFAULT_TIMEOUT",
    "Backtest",
    "Call",
    "Decision",
    "Engine",
    "Failure",
    "FailureName",
    "Fill",
    "ScriptRun",
    "Scripts",
    "Terms",
    "Trace",
    "account_values",
    "engine_of_this_process",
    "trace",
    "tune_this_process",
]

# From Python 3.12, compiling Backtrader warns of backslashes in its docstrings.
warnings.filterwarnings("ignore", "invalid escape sequence", SyntaxWarning, r".*/backtrader/")
