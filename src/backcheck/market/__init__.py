"""Price bars, from files, Yahoo or a seeded simulation."""

from backcheck.market._bars import COLUMNS, Bars
from backcheck.market._check import check_file
from backcheck.market._faults import Basis, PriceFault, find_faults
from backcheck.market._files import read_bars
from backcheck.market._panel import Asset, Floats, Indices, Panel, Times
from backcheck.market._sources import DateLike, Market, Window, checked_order, checked_zone, parse_timeframe
from backcheck.market._supply import Source, Supply, UnservedError
from backcheck.market._synthetic import synthetic_bars
from backcheck.market._timeframe import DAILY, Timeframe
from backcheck.market._times import DateOrder
from backcheck.market._yahoo import yahoo_file

__all__ = [
    "COLUMNS",
    "DAILY",
    "Asset",
    "Bars",
    "Basis",
    "DateLike",
    "DateOrder",
    "Floats",
    "Indices",
    "Market",
    "Panel",
    "PriceFault",
    "Source",
    "Supply",
    "Timeframe",
    "Times",
    "UnservedError",
    "Window",
    "check_file",
    "checked_order",
    "checked_zone",
    "find_faults",
    "parse_timeframe",
    "read_bars",
    "synthetic_bars",
    "yahoo_file",
]
