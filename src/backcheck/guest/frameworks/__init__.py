"""Records the backtests that a script runs in a framework, without changing what they compute.

Each framework has one module here, with a function `watch(library, runs)`. That function patches the imported
library so that each finished backtest is added to `runs`.
"""

from functools import partial
from typing import Any

from backcheck.guest.frameworks import _backtesting, _backtrader, _bt, _vectorbt
from backcheck.guest.frameworks._runs import Runs
from backcheck.guest.importing import after_import

__all__ = ["Runs", "watch_frameworks"]

# For each library, the module that watches it and one of its submodules.
_FRAMEWORKS = {
    "backtrader": (_backtrader, "cerebro"),
    "backtesting": (_backtesting, "_stats"),
    "vectorbt": (_vectorbt, "portfolio"),
    "bt": (_bt, "algos"),
}


def watch_frameworks(runs: Runs) -> None:
    """Hook into each framework that the script uses, as soon as it is imported."""

    def watch(name: str, library: Any) -> None:
        framework, submodule = _FRAMEWORKS[name]
        # A project may have a module of its own with a framework's name, and that lacks the submodule.
        if hasattr(library, submodule):
            framework.watch(library, runs)

    for name in _FRAMEWORKS:
        after_import(name, partial(watch, name))
