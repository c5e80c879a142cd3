"""Price bars, from files or a seeded simulation."""

from backcheck.market._bars import COLUMNS, Bars
from backcheck.market._files import read_bars
from backcheck.market._sources import DateLike, Market, Window
from backcheck.market._synthetic import synthetic_bars
from backcheck.market._timeframe import Timeframe

__all__ = ["COLUMNS", "Bars", "DateLike", "Market", "Timeframe", "Window", "read_bars", "synthetic_bars"]
