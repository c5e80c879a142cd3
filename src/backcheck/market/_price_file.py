"""Reads a file of one asset's bars, for `--data` and for `data check`, and refuses any other file.

Wrong-looking prices are not corrected here. Callers that need validated bars pass the result to `clean_bars`.
The files that a user's script opens may have any layout, and are read by the package `inputs`.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from backcheck.errors import InputError
from backcheck.market._bars import COLUMNS
from backcheck.market._cells import Cells, read_content, split_cells
from backcheck.market._columns import PRICES, REQUIRED_COLUMNS, best_positions, match_columns
from backcheck.market._numbers import find_decimal_point, read_numbers
from backcheck.market._rows import ACTIONS, Rows, date_rows, place_of
from backcheck.market._times import TIME_COLUMNS, DateOrder, UnreadableTimeError, join_times, read_times
from backcheck.market._yahoo import yahoo_price_hint

_SYMBOL_TITLES = ("symbol", "ticker", "asset", "name", "stock", "code", "instrument")
# In a file with no header, the assumed column order is rejected if a larger fraction of the rows have a price
# outside the range from Low to High.
_MAX_OUT_OF_RANGE_FRACTION = 0.05
# In a file with no header, Open and Close may be swapped. With fewer rows, they could seem swapped by chance.
_MIN_ROWS_TO_DETECT_SWAP = 30
# With Open and Close swapped, the apparent gap between two bars includes the moves of both, so it is far
# wider than the true gap.
_SWAPPED_GAP_RATIO = 1.5
# If the supposed Volume divided by Close usually changes by less than this, the column is really Adj Close.
_MAX_ADJ_CLOSE_DRIFT = 1e-4


@dataclass(frozen=True, eq=False)
class PriceFile:
    """The rows of a price file."""

    path: Path
    rows: Rows
    remarks: list[str]
    """What the reader assumed or left out, as sentences for the user."""


def read_price_file(
    path: Path, *, timezone: str | None = None, date_order: DateOrder | None = None
) -> PriceFile:
    """Read a file of one asset, in any order of rows, or raise `InputError`.

    With `timezone`, times that carry a UTC offset are converted to that zone.
    """
    cells = split_cells(read_content(path), path)
    columns = _choose_columns(cells, path)

    def select(*fields: str) -> pd.DataFrame:
        present = [field for field in columns if field in fields]
        return cells.rows[[columns[field] for field in present]].set_axis(present, axis="columns")

    point = find_decimal_point(select(*PRICES, "adj_close"), select("volume"), cells.separator, path)
    table = read_numbers(select(*COLUMNS, "adj_close"), point, path)
    for field in columns.keys() & ACTIONS:
        with suppress(InputError):  # Prices are still usable beside a column of remarks such as "2:1".
            table[field] = read_numbers(select(field), point, path)[field]
    if not table["close"].count():
        raise InputError(f"{path} has no rows of prices.")
    _check_one_symbol(cells, select(*TIME_COLUMNS), path)
    remarks = []
    if cells.is_header_assumed:
        titles = ", ".join(filter(None, cells.header))
        remarks.append(f"The file has no header row, so its columns are taken as {titles}.")
    if (is_empty := table.filter(PRICES).isna().all(axis=1)).any():
        first = place_of(table, is_empty.idxmax())
        remarks.append(f"Left out rows with no prices: {is_empty.sum():,} in all, from {first}.")
        table = table[~is_empty]
    try:
        times = read_times(join_times(select(*TIME_COLUMNS))[~is_empty], date_order)
        rows = date_rows(
            {field: table[field].to_numpy() for field in table.columns}, table.index, times, timezone
        )
    except ValueError as error:
        place = (
            f", {place_of(table, error.row)}" if isinstance(error, UnreadableTimeError) and error.row else ""
        )
        raise InputError(f"{path}{place}: {error}.") from None
    if cells.is_header_assumed:
        _check_assumed_order(rows.table, path)
    return PriceFile(path, replace(rows, price_hint=yahoo_price_hint(path)), remarks)


def _choose_columns(cells: Cells, path: Path) -> dict[str, int]:
    """Return the position of each field's column."""
    matches = match_columns(cells.header)
    if len(best_positions(matches.get("close", []))) > 1:
        raise InputError(f"{path} has more than one Close column. Give each asset a file.")
    columns = {}
    for field, candidates in matches.items():
        if field == "volume":  # MetaTrader 5 writes two volume columns, and one may be all zeros.
            filled = [match for match in candidates if _has_nonzero_digit(cells.rows[match.position])]
            candidates = filled or candidates
        titles = [cells.header[position].lower() for position in best_positions(candidates)]
        if len(titles) > 1 and field not in ACTIONS and (field != "volume" or titles[0] == titles[1]):
            raise InputError(f"{path} has more than one {field.title()} column. Keep one.")
        columns[field] = candidates[0].position
    if not columns.keys() & TIME_COLUMNS:
        # The first column may hold the dates: pandas saves an index with no title, and yfinance titles it
        # "Price".
        if cells.header[0].strip().lower() not in ("", "price", "index") or 0 in columns.values():
            raise InputError(f"{path} has no Date column. {REQUIRED_COLUMNS}.")
        columns["date"] = 0
    if missing := [field.title() for field in PRICES if field not in columns]:
        raise InputError(f"{path} has no {' or '.join(missing)} column. {REQUIRED_COLUMNS}.")
    return columns


def _has_nonzero_digit(column: "pd.Series[str]") -> bool:
    return bool(column.astype(str).str.contains("[1-9]").any())


def _check_one_symbol(cells: Cells, times: pd.DataFrame, path: Path) -> None:
    """Raise `InputError` if assets are stacked. A symbol that only changes over time is still one asset."""
    for position, title in enumerate(cells.header):
        if (
            title.strip().lower() in _SYMBOL_TITLES
            and cells.rows[position].nunique() > 1
            and times.duplicated().any()
        ):
            raise InputError(f"{path} has more than one symbol. Give each asset a file.")


def _check_assumed_order(table: pd.DataFrame, path: Path) -> None:
    """Raise `InputError` if the values of a file with no header do not fit the assumed order of columns."""
    prices = table.reindex(columns=list(PRICES))
    is_out_of_range = (prices["high"] < prices.max(axis=1)) | (prices["low"] > prices.min(axis=1))
    # An Open is near the Close before it. If the Close is near the Open before it, the two are swapped.
    gap = (prices["open"] - prices["close"].shift()).abs().median()
    swapped_gap = (prices["close"] - prices["open"].shift()).abs().median()
    is_swapped = len(table) >= _MIN_ROWS_TO_DETECT_SWAP and gap > _SWAPPED_GAP_RATIO * swapped_gap
    volume = table.get("volume", 0 * table["close"])
    drift = (volume / table["close"]).pct_change(fill_method=None).abs().median()
    is_adj_close = drift < _MAX_ADJ_CLOSE_DRIFT and volume.diff().abs().median() > 0
    if is_out_of_range.mean() > _MAX_OUT_OF_RANGE_FRACTION or is_swapped or is_adj_close:
        raise InputError(
            f"{path} has no header row, and its columns are not in the order Date, Open, High, Low, Close, "
            "Volume. Add a header."
        )
