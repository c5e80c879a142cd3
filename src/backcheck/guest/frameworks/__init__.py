"""Records the backtests that a script runs in a framework, without changing what they compute.

Each framework has one module here. Its `watch` takes the library and the `Runs` to add to.
"""

import sys

from backcheck.guest.frameworks import _backtesting, _backtrader, _vectorbt
from backcheck.guest.frameworks._runs import Runs

__all__ = ["Runs", "watch_frameworks"]

_FRAMEWORKS = {"backtrader": _backtrader, "backtesting": _backtesting, "vectorbt": _vectorbt}


def watch_frameworks(runs: Runs) -> None:
    """Hook into each framework that the script imports, which the worker has loaded beforehand."""
    for name, framework in _FRAMEWORKS.items():
        if name in sys.modules:
            framework.watch(sys.modules[name], runs)
