"""Run a Backtrader strategy in the sandbox, and check what it reports against the bars."""

from backcheck.engine._backtest import DEFAULT_TIMEOUT, Backtest, Engine
from backcheck.engine._failures import Failure, FailureName
from backcheck.engine._report import Fill

__all__ = ["DEFAULT_TIMEOUT", "Backtest", "Engine", "Failure", "FailureName", "Fill"]
