"""Records the backtests that a script runs in a framework, without changing what they compute.

Each framework has one module here, with a function `watch(library, runs)`. That function patches the imported
library so that each finished backtest is added to `runs`.
"""

import sys

from backcheck.guest.frameworks import _backtesting, _backtrader, _vectorbt
from backcheck.guest.frameworks._runs import Runs

__all__ = ["Runs", "watch_frameworks"]

_FRAMEWORKS = {"backtrader": _backtrader, "backtesting": _backtesting, "vectorbt": _vectorbt}


def watch_frameworks(runs: Runs) -> None:
    """Hook into each framework that the script uses. The sandbox imports them before the script starts."""
    for name, framework in _FRAMEWORKS.items():
        if name in sys.modules:
            framework.watch(sys.modules[name], runs)
