"""A grammar generates random trading rules, and derives their English, Backtrader code and expected fills.

The package `single` makes rules for one asset, and `portfolio` for several. Both implement `Grammar`, and the
grader in `backcheck.benchmark` uses them only through that interface.
"""

from backcheck.grammars._fills import NetFills, first_difference, is_close, net_fills, net_fills_of
from backcheck.grammars._protocol import (
    Expectation,
    Explanation,
    Grammar,
    MarketSelection,
    Mutant,
    Scenario,
    SimulatedScenario,
)

__all__ = [
    "Expectation",
    "Explanation",
    "Grammar",
    "MarketSelection",
    "Mutant",
    "NetFills",
    "Scenario",
    "SimulatedScenario",
    "first_difference",
    "is_close",
    "net_fills",
    "net_fills_of",
]
