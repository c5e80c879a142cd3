"""Works out which assets a price file holds, and which cells belong to each asset.

There are four layouts: a single asset; several assets side by side, with a set of columns each; several
assets stacked, with a column of symbols; and a "table of closes", with one column for each asset. A field is
what a column holds, such as "open" or "volume".
"""

import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from backcheck.errors import InputError
from backcheck.market._cells import Cells
from backcheck.market._columns import PRICES, REQUIRED_COLUMNS, TIME_COLUMNS, Match, match_columns
from backcheck.market._names import split_name
from backcheck.market._rows import ACTIONS

_TICKER_TITLES = ("symbol", "ticker")
_ASSET_TITLES = (*_TICKER_TITLES, "asset", "name", "stock", "code", "instrument")
# In a header as short as "Date, Price, Volume", Price means the close. In a longer header, a title such as
# "Price" or "C" may be the name of an asset.
_MAX_SHORT_HEADER_COLUMNS = 3


class AssetCells(NamedTuple):
    """One asset's rows of a file, and the position of the column for each field."""

    symbol: str
    rows: pd.DataFrame
    columns: dict[str, int]

    def select(self, fields: tuple[str, ...]) -> pd.DataFrame:
        """Return the cells of those `fields` that the file has, under the fields' names."""
        present = [field for field in self.columns if field in fields]
        return self.rows[[self.columns[field] for field in present]].set_axis(present, axis="columns")


def is_table_of_closes(header: list[str]) -> bool:
    """Return whether the header is like "Date, SPY, QQQ", with asset names in place of field names."""
    matches = match_columns(header)
    if all(field in matches for field in PRICES) or any("close" in title.lower() for title in header):
        return False
    if "close" not in matches:
        return True
    has_several_closes = len(_best_positions(matches["close"])) > 1
    return (
        len(header) > _MAX_SHORT_HEADER_COLUMNS
        and not has_several_closes
        and not _has_open_high_or_low(matches)
    )


def find_assets(cells: Cells, path: Path) -> list[AssetCells]:
    """Return the cells of each asset in a file."""
    matches = match_columns(cells.header)
    date_column = next((matches[field][0].position for field in TIME_COLUMNS if field in matches), 0)
    if is_table_of_closes(cells.header):
        return [
            AssetCells(title.strip(), cells.rows, {"date": date_column, "close": position})
            for position, title in enumerate(cells.header)
            if position != date_column
        ]
    if (count := len(_best_positions(matches.get("close", [])))) > 1:
        return [_side_by_side_asset(cells, number, count, date_column, path) for number in range(count)]
    return _stacked_assets(cells, _choose_columns(cells, path), path)


def _has_open_high_or_low(matches: dict[str, list[Match]]) -> bool:
    """Return whether a header has Open, High or Low spelled out, and not as "O", "H" or "L"."""
    return any(matches[field][0].rank == 0 for field in PRICES[:3] if field in matches)


def _best_positions(columns: list[Match]) -> list[int]:
    """Return the positions of the columns that tie for the best match. `columns` has the best first."""
    return [column.position for column in columns if column.rank == columns[0].rank]


def _side_by_side_asset(cells: Cells, number: int, count: int, date_column: int, path: Path) -> AssetCells:
    """Return asset `number` of the `count` assets whose columns stand side by side.

    Either the titles repeat under a row of tickers, as yfinance saves them, or they are like SPY_Close.
    """
    columns = {"date": date_column}
    for field, matches in match_columns(cells.header).items():
        positions = (
            _best_positions(matches) if field == "close" else sorted(match.position for match in matches)
        )
        if field not in TIME_COLUMNS and len(positions) == count:
            columns[field] = positions[number]
    symbol_in_title = re.sub(r"(?i)[\W_]*close[\W_]*", "", cells.header[columns["close"]])
    symbol = symbol_in_title or _ticker_above(cells, columns["close"]) or f"{path.stem} {number + 1}"
    return AssetCells(symbol, cells.rows, columns)


def _stacked_assets(cells: Cells, columns: dict[str, int], path: Path) -> list[AssetCells]:
    """Return the file's single asset, or several if a column of symbols shows that assets are stacked."""
    titles = [title.strip().lower() for title in cells.header]
    symbol, timeframe = split_name(path)
    ticker = _ticker_above(cells, columns["close"])
    position = next((position for position, title in enumerate(titles) if title in _ASSET_TITLES), None)
    if position is not None:
        symbols = cells.rows[position]
        times = cells.rows[[columns[field] for field in TIME_COLUMNS if field in columns]]
        # A symbol that only changes over time, as after a renaming, is still one asset.
        if symbols.nunique() > 1 and times.duplicated().any():
            return [AssetCells(str(name), rows, columns) for name, rows in cells.rows.groupby(symbols)]
        if titles[position] in _TICKER_TITLES and symbols.nunique() == 1:
            ticker = str(symbols.dropna().iloc[0]).strip()
    return [AssetCells(ticker if ticker and not timeframe else symbol, cells.rows, columns)]


def _ticker_above(cells: Cells, position: int) -> str:
    return cells.tickers[position].strip() if cells.tickers else ""


def _choose_columns(cells: Cells, path: Path) -> dict[str, int]:
    """Return the position of each field in a file that has one column for each."""
    columns = {}
    for field, matches in match_columns(cells.header).items():
        if field == "volume":  # MetaTrader 5 writes two volume columns, and one may be all zeros.
            filled = [match for match in matches if _has_nonzero_digit(cells.rows[match.position])]
            matches = filled or matches
        titles = [cells.header[position].lower() for position in _best_positions(matches)]
        if len(titles) > 1 and field not in ACTIONS and (field != "volume" or titles[0] == titles[1]):
            raise InputError(f"{path} has more than one {field.title()} column. Keep one.")
        columns[field] = matches[0].position
    if not columns.keys() & TIME_COLUMNS:
        # The first column may hold the dates: pandas saves an index with no title, and yfinance titles it
        # "Price".
        if cells.header[0].strip().lower() not in ("", "price", "index") or 0 in columns.values():
            raise InputError(f"{path} has no Date column. {REQUIRED_COLUMNS}.")
        columns["date"] = 0
    if "close" not in columns:
        if "adj_close" not in columns:
            raise InputError(f"{path} has no Close column. {REQUIRED_COLUMNS}.")
        columns["close"] = columns.pop("adj_close")
    return columns


def _has_nonzero_digit(column: "pd.Series[str]") -> bool:
    return bool(column.astype(str).str.contains("[1-9]").any())
