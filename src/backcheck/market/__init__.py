"""Provides price bars from files, from Yahoo or from a seeded simulation."""

from backcheck.market._anomalies import Anomaly, Basis, find_anomalies
from backcheck.market._asset import Asset, Floats, Indices
from backcheck.market._bars import COLUMNS, Bars
from backcheck.market._check import check_file
from backcheck.market._clean_bars import read_bars
from backcheck.market._corrections import (
    BadPrice,
    Correction,
    correct_jumps,
    correct_prices,
    with_nearly_zero_prices,
)
from backcheck.market._data_source import SUFFIXES
from backcheck.market._market import Market
from backcheck.market._panel import Panel
from backcheck.market._sessions import Times
from backcheck.market._supply import Source, Supply, UnservedError
from backcheck.market._synthetic import synthetic_bars
from backcheck.market._timeframe import AGGREGATIONS, DAILY, Timeframe
from backcheck.market._times import DateOrder
from backcheck.market._window import DateLike, Window, check_date_order, check_timezone, parse_timeframe
from backcheck.market._yahoo import complete_until, yahoo_file
from backcheck.market.inputs import MAX_ASSETS, Register

__all__ = [
    "AGGREGATIONS",
    "COLUMNS",
    "DAILY",
    "MAX_ASSETS",
    "SUFFIXES",
    "Anomaly",
    "Asset",
    "BadPrice",
    "Bars",
    "Basis",
    "Correction",
    "DateLike",
    "DateOrder",
    "Floats",
    "Indices",
    "Market",
    "Panel",
    "Register",
    "Source",
    "Supply",
    "Timeframe",
    "Times",
    "UnservedError",
    "Window",
    "check_date_order",
    "check_file",
    "check_timezone",
    "complete_until",
    "correct_jumps",
    "correct_prices",
    "find_anomalies",
    "parse_timeframe",
    "read_bars",
    "synthetic_bars",
    "with_nearly_zero_prices",
    "yahoo_file",
]
