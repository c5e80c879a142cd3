"""Run a strategy or a program in the sandbox, and check what it reports against the bars."""

from backcheck.engine._backtest import DEFAULT_TIMEOUT, Backtest, Engine
from backcheck.engine._failures import Failure, FailureName
from backcheck.engine._report import Fill
from backcheck.engine._scripts import ScriptRun, Scripts
from backcheck.engine._trace import Trace, trace, tune_this_process

__all__ = [
    "DEFAULT_TIMEOUT",
    "Backtest",
    "Engine",
    "Failure",
    "FailureName",
    "Fill",
    "ScriptRun",
    "Scripts",
    "Trace",
    "trace",
    "tune_this_process",
]
