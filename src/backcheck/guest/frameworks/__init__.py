"""Watching the backtests that a script runs in a framework. Runs in the sandbox, on the stock libraries.

A framework is one module here, with a `watch` that is handed the library and the `Runs` to add to.
"""

import sys

from backcheck.guest.frameworks import _backtesting, _backtrader, _vectorbt
from backcheck.guest.frameworks._runs import Runs

__all__ = ["Runs", "watch_frameworks"]

_FRAMEWORKS = {"backtrader": _backtrader, "backtesting": _backtesting, "vectorbt": _vectorbt}


def watch_frameworks(runs: Runs) -> None:
    """The worker has already imported those that the script names."""
    for name, framework in _FRAMEWORKS.items():
        if name in sys.modules:
            framework.watch(sys.modules[name], runs)
