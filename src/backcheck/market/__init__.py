"""Price bars, from files or a seeded simulation."""

from backcheck.market._bars import COLUMNS, Bars
from backcheck.market._files import read_bars
from backcheck.market._sources import DateLike, Market, Window, parse_timeframe
from backcheck.market._synthetic import synthetic_bars
from backcheck.market._timeframe import Timeframe

__all__ = [
    "COLUMNS",
    "Bars",
    "DateLike",
    "Market",
    "Timeframe",
    "Window",
    "parse_timeframe",
    "read_bars",
    "synthetic_bars",
]
