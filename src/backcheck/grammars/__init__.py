"""A grammar draws trading rules as typed data, and derives English, Backtrader code and fills from them.

`single` trades one asset and `portfolio` trades several. Both implement `Grammar`, which is all that the
grader in `backcheck.benchmark` knows of them.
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
