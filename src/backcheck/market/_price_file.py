"""A price file as a script reads it: its own bytes, and where each asset's prices stand in them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from backcheck.errors import InputError
from backcheck.market._bars import COLUMNS, Bars, Origin
from backcheck.market._cells import WORKBOOKS, Cells
from backcheck.market._columns import PRICES, candidates, is_header
from backcheck.market._files import dated_rows, split_name
from backcheck.market._numbers import read_numbers
from backcheck.market._panel import Asset, Indices, dividend_factors
from backcheck.market._tables import TIME_COLUMNS, chosen_columns, read_cells, read_dates
from backcheck.market._times import DateOrder

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xlsm")
"""Those that can be written again with other prices."""
_FIELDS = (*COLUMNS, "adj_close")
_SYMBOL_COLUMNS = ("symbol", "ticker", "asset", "name", "stock", "code", "instrument")
_MOST_ASSETS = 1000


@dataclass(frozen=True, eq=False)
class Placed:
    """An asset, and its cells in the file."""

    asset: Asset
    columns: list[int | None]
    """Of open, high, low, close, volume and Adj Close."""
    rows: Indices
    """Counted from 0."""
    bar_of_row: Indices


@dataclass(frozen=True, eq=False)
class PriceFile:
    path: Path
    content: bytes
    separator: str
    decimal_point: str
    zone: str | None
    placed: list[Placed]


def read_price_file(path: Path, *, timezone: str | None, date_order: DateOrder | None) -> PriceFile:
    """One asset's bars, several assets side by side or one under another, or closes alone.

    Faults in the prices are left in, since the script meets them too.
    Raises `InputError` for any other file.
    """
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        raise InputError(f"{path} is not a file of prices in CSV, Parquet or Excel (.xlsx).")
    cells = read_cells(path, _is_header)
    is_plain = path.suffix.lower() not in (".parquet", *WORKBOOKS)
    placed: list[Placed] = []
    point, zone = ".", None
    for symbol, part, columns in _parts(cells, path):
        table = part.rows[list(columns.values())].set_axis(list(columns), axis="columns")
        if (dates := read_dates(table)) is None or len(placed) == _MOST_ASSETS:
            raise InputError(f"{path} has no Date column, or more than {_MOST_ASSETS:,} assets.")
        written, zone = table["close"], getattr(dates.dtype, "tz", None)
        numbers = read_numbers(table.drop(columns=TIME_COLUMNS, errors="ignore"), cells.separator, path)
        if is_plain and (numbers["close"] % 1 > 0).any():
            point = re.findall(r"[.,]", written[numbers["close"] % 1 > 0].iloc[0])[-1]
        if numbers["close"].count() < 2:
            continue
        numbers = numbers.assign(date=dates)[numbers.filter(PRICES).notna().any(axis=1)]
        rows = dated_rows(numbers, path, timezone=timezone, date_order=date_order)
        closed = rows.table.dropna(subset="close")
        is_first = ~closed.duplicated("instant")
        places = np.array([int(place.split()[1]) - 1 for place in closed.index])
        asset = _asset(Bars(symbol, rows.timeframe, _bars(closed[is_first]), Origin(rows)), closed[is_first])
        positions = [columns.get(name) for name in _FIELDS]
        placed.append(Placed(asset, positions, places, is_first.cumsum().to_numpy() - 1))
    if not placed:
        raise InputError(f"{path} has no rows of prices.")
    return PriceFile(path, path.read_bytes(), cells.separator, point, zone and str(zone), placed)


def _is_header(cells: list[str]) -> bool:
    """Also a date and then any names, as a table of closes has."""
    has_date = bool(set(TIME_COLUMNS) & set(candidates(cells[:1]))) or cells[:1] in ([""], ["Ticker"])
    are_names = len(cells) > 1 and all(re.search(r"[^\W\d]", cell) for cell in cells[1:])
    return is_header(cells) or (has_date and are_names and cells[0] != "Ticker")


def _parts(cells: Cells, path: Path) -> Iterator[tuple[str, Cells, dict[str, int]]]:
    """Each asset's symbol, rows and columns."""
    found, name = candidates(cells.header), (split_name(path) or [path.stem])[0]
    closes = [at for rank, at in found.get("close", []) if rank == found["close"][0][0]]
    if len(closes) > 1:
        yield from _side_by_side(cells, path, len(closes))
        return
    titles = [title.strip().lower() for title in cells.header]
    is_priced = all(each in found for each in PRICES) or any("close" in title for title in titles)
    if not is_priced and not (closes and len(titles) <= 3):
        yield from _closes(cells, path)
        return
    columns = chosen_columns(cells, path)
    if "close" not in columns:
        columns["close"] = columns.pop("adj_close", 0) or 0
    symbols = next((cells.rows[at] for at, title in enumerate(titles) if title in _SYMBOL_COLUMNS), None)
    if symbols is None or symbols.nunique() == 1:
        yield name, cells, columns
        return
    for symbol, rows in cells.rows.groupby(symbols):
        yield str(symbol), replace(cells, rows=rows), columns


def _side_by_side(cells: Cells, path: Path, count: int) -> Iterator[tuple[str, Cells, dict[str, int]]]:
    """As yfinance saves several tickers, or under names such as SPY_Close."""
    found = candidates(cells.header)
    for number in range(count):
        columns = {name: sorted(at for _, at in found[name]) for name in _FIELDS if name in found}
        chosen = {name: each[number] for name, each in columns.items() if len(each) == count}
        symbol = re.sub(r"(?i)[\W_]*close[\W_]*", "", cells.header[chosen["close"]])
        yield symbol or f"{path.stem} {number + 1}", cells, {"date": _date_column(cells), **chosen}


def _closes(cells: Cells, path: Path) -> Iterator[tuple[str, Cells, dict[str, int]]]:
    dates = _date_column(cells)
    others = cells.rows.drop(columns=dates).set_axis(np.delete(cells.header, dates), axis="columns")
    try:
        is_priced = others.columns.is_unique and (read_numbers(others, cells.separator, path).min() > 0).all()
    except InputError:
        is_priced = False
    if not is_priced:
        raise InputError(f"{path} has neither a Close column nor a date and then a price for each asset.")
    for position, title in enumerate(cells.header):
        if position != dates:
            yield title.strip(), cells, {"date": dates, "close": position}


def _date_column(cells: Cells) -> int:
    found = candidates(cells.header)
    return next((found[name][0][1] for name in TIME_COLUMNS if name in found), 0)


def _bars(table: pd.DataFrame) -> pd.DataFrame:
    prices = table.reindex(columns=list(COLUMNS))
    for name in PRICES[:3]:
        prices[name] = prices[name].fillna(table["close"])
    return prices.fillna(0.0).set_axis(pd.DatetimeIndex(table["date"], name="datetime"))


def _asset(bars: Bars, table: pd.DataFrame) -> Asset:
    is_zoned = bars.timeframe.is_intraday and table["offset"].notna().all()
    factors = dividend_factors(table) if "adj_close" in table else None
    return Asset(bars, table["instant"].to_numpy().astype("M8[us]") if is_zoned else None, factors)
