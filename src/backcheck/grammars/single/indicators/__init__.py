"""Registers every kind of indicator, each with its NumPy values, its Backtrader code and its English.

The NumPy values give an independent check on Backtrader's. To add an indicator, add its `Definition` to the
file of its kind, and draw it in a setup.
"""

from backcheck.grammars.single.indicators import (
    _arithmetic,
    _averages,
    _bands,
    _momentum,
    _oscillators,
    _prices,
    _sessions,
    _statistics,
    _swings,
    _trend,
    _volume,
)
from backcheck.grammars.single.indicators._arrays import lagged, latest
from backcheck.grammars.single.indicators._definition import Convention, Data, Definition, Floats, Line
from backcheck.grammars.single.indicators._periods import (
    COMPLETED_BARS,
    EPOCH_WEEKDAY,
    MINUTES_IN_A_DAY,
    PERIODS,
    TIMEFRAME_EXPLANATIONS,
    HigherTimeframe,
    on_higher_timeframe,
    period_starts,
)
from backcheck.grammars.single.indicators._prices import PRICES
from backcheck.grammars.single.indicators._swings import swing_explanations

__all__ = [
    "COMPLETED_BARS",
    "EPOCH_WEEKDAY",
    "INDICATORS",
    "MINUTES_IN_A_DAY",
    "PERIODS",
    "PRICES",
    "TIMEFRAME_EXPLANATIONS",
    "Convention",
    "Data",
    "Definition",
    "Floats",
    "HigherTimeframe",
    "Line",
    "lagged",
    "latest",
    "on_higher_timeframe",
    "period_starts",
    "swing_explanations",
]

INDICATORS: dict[str, Definition] = (
    _prices.DEFINITIONS
    | _averages.DEFINITIONS
    | _oscillators.DEFINITIONS
    | _momentum.DEFINITIONS
    | _bands.DEFINITIONS
    | _trend.DEFINITIONS
    | _volume.DEFINITIONS
    | _statistics.DEFINITIONS
    | _sessions.DEFINITIONS
    | _swings.DEFINITIONS
    | _arithmetic.DEFINITIONS
)
