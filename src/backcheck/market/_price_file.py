"""Reads price files, for `--data`, for `data check`, and for the files that a user's script opens.

Wrong-looking prices are not corrected here, because a script that reads the file would see them too. Callers
that need validated bars pass the result to `clean_bars`.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from backcheck.errors import InputError
from backcheck.market._asset import Asset, Indices
from backcheck.market._bars import COLUMNS, Bars, Origin
from backcheck.market._cells import Cells, read_content, split_cells
from backcheck.market._columns import PRICES, REQUIRED_COLUMNS, TIME_COLUMNS
from backcheck.market._layout import AssetCells, find_assets, is_table_of_closes
from backcheck.market._numbers import find_decimal_point, read_numbers
from backcheck.market._rows import ACTIONS, Rows
from backcheck.market._timeframe import Timeframe
from backcheck.market._times import DateOrder, UnreadableTimeError, read_times, to_exchange_time
from backcheck.market._yahoo import yahoo_price_hint

FIELDS = (*COLUMNS, "adj_close")
MAX_ASSETS = 1000  # Each asset is altered and sent to the sandbox in every run of an audit.
# A column counts as prices only if more than this fraction is positive. Returns and signals have fewer.
_MIN_POSITIVE_FRACTION = 0.98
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
class Listing:
    """One asset's rows in a price file, and the columns that hold its numbers."""

    symbol: str
    rows: Rows
    columns: list[int | None]
    """The column index of each of `FIELDS`, or None for a field that the file lacks."""
    source: Origin | None = None
    """The rows of the user's original file, if this file was converted from it. Reports cite those rows."""

    @cached_property
    def asset(self) -> Asset:
        """The asset as a script sees it: one bar for each timestamp that has a Close, with no corrections."""
        table = self._rows_with_close.drop_duplicates("instant")
        frame = table.reindex(columns=list(COLUMNS)).fillna(dict.fromkeys(PRICES, table["close"])).fillna(0.0)
        frame.index = pd.DatetimeIndex(table["date"], name="datetime")
        return Asset.of(Bars(self.symbol, self.rows.timeframe, frame, self.source or Origin(self.rows)))

    @property
    def row_numbers(self) -> Indices:
        """For each row that has a Close, its line or row number in the file, counted from 0."""
        return np.array([int(place.split()[1]) - 1 for place in self._rows_with_close.index])

    @property
    def bar_of_row(self) -> Indices:
        """For each of `row_numbers`, the index of its bar in `asset`. Rows with equal times share a bar."""
        return (~self._rows_with_close.duplicated("instant")).cumsum().to_numpy() - 1

    @cached_property
    def _rows_with_close(self) -> pd.DataFrame:
        return self.rows.table.dropna(subset="close")


@dataclass(frozen=True, eq=False)
class PriceFile:
    """A price file's bytes, how they are written, and the assets in them."""

    path: Path
    content: bytes
    header: list[str]
    separator: str
    decimal_point: str
    encoding: str
    sheet: str | None
    listings: list[Listing]
    remarks: list[str]
    """What the reader assumed or left out, as sentences for the user."""


def read_price_file(
    path: Path, *, timezone: str | None = None, date_order: DateOrder | None = None
) -> PriceFile:
    """Read a file of one or more assets, in any order of rows, or raise `InputError`.

    With `timezone`, times that carry a UTC offset are converted to that zone.
    """
    content = read_content(path)
    cells = split_cells(content, path)
    assets = find_assets(cells, path)
    if len(assets) > MAX_ASSETS:
        raise InputError(f"{path} has more than the limit of {MAX_ASSETS:,} assets.")
    point = find_decimal_point(
        _cells_of(cells, assets, (*PRICES, "adj_close")),
        _cells_of(cells, assets, ("volume",)),
        cells.separator,
        path,
    )
    price_hint = yahoo_price_hint(path)
    listings: list[Listing] = []
    remarks: list[str] = []
    for asset in assets:
        table = _read_table(asset, cells, point, path)
        # Skip an empty asset, and keep the others.
        if table["close"].count() < (2 if len(assets) > 1 else 1):
            continue
        if cells.is_header_assumed:
            titles = ", ".join(filter(None, cells.header))
            remarks.append(f"The file has no header row, so its columns are taken as {titles}.")
        if (is_empty := table.filter(PRICES).isna().all(axis=1)).any():
            remarks.append(
                f"Left out rows with no prices: {is_empty.sum():,} in all, from {is_empty.idxmax()}."
            )
        rows = replace(
            _rows_with_parsed_dates(table[~is_empty], path, timezone, date_order), price_hint=price_hint
        )
        if cells.is_header_assumed:
            _check_assumed_order(rows.table, path)
        listings.append(Listing(asset.symbol, rows, [asset.columns.get(field) for field in FIELDS]))
    if not listings:
        raise InputError(f"{path} has no rows of prices.")
    return PriceFile(
        path, content, cells.header, cells.separator, point, cells.encoding, cells.sheet, listings, remarks
    )


def _cells_of(cells: Cells, assets: list[AssetCells], fields: tuple[str, ...]) -> pd.DataFrame:
    """Return the columns in which any asset has one of `fields`."""
    positions = {asset.columns[field] for asset in assets for field in fields if field in asset.columns}
    return cells.rows[sorted(positions)]


def _read_table(asset: AssetCells, cells: Cells, point: str, path: Path) -> pd.DataFrame:
    """Return an asset's numbers as floats, with `date` as the file writes it."""
    if is_table_of_closes(cells.header):
        table = _read_closes(asset, point, path)
    else:
        table = read_numbers(asset.select(FIELDS), point, path)
    for field in asset.columns.keys() & ACTIONS:
        with suppress(InputError):  # Prices are still usable beside a column of remarks such as "2:1".
            table[field] = read_numbers(asset.select((field,)), point, path)[field].fillna(0.0)
    if "splits" in table:  # Some vendors write a ratio of 1 for no split.
        table["splits"] = table["splits"].replace(1.0, 0.0)
    return table.assign(date=_join_times(asset.select(TIME_COLUMNS)))


def _read_closes(asset: AssetCells, point: str, path: Path) -> pd.DataFrame:
    """Read one column of a table like "Date, SPY, QQQ".

    Raise `InputError` unless its values look like prices.
    """
    with suppress(InputError):
        table = read_numbers(asset.select(FIELDS), point, path)
        if (table["close"].dropna() > 0).mean() > _MIN_POSITIVE_FRACTION:
            return table
    raise InputError(f"{path} has no Close column, nor a price in every other column. {REQUIRED_COLUMNS}.")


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


def _join_times(times: pd.DataFrame) -> "pd.Series[str]":
    """Return one column of dates and times, out of a file's date, time and epoch columns."""
    if "date" in times and "time" in times:
        days, time_of_day = times["date"].astype(str), times["time"].astype(str)
        if time_of_day.str.fullmatch(r"\s*(?:\d\d?:\d\d.*|\d{1,6})?").all():
            with_colons = (
                time_of_day.str.strip()
                .str.zfill(6)
                .str.replace(r"^(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3", regex=True)
            )
            return (
                days.str.removesuffix(" 00:00:00")
                + " "
                + time_of_day.where(time_of_day.str.contains(":"), with_colons)
            )
    if "date" in times and "epoch" in times and len(times):
        # If the Unix time equals the written date, the dates are in UTC. Use the Unix times, which are read
        # as UTC.
        seconds = pd.to_numeric(times["epoch"].astype(str).str[:10].iloc[:1], errors="coerce")
        if seconds.notna().all() and str(pd.to_datetime(seconds, unit="s").iloc[0]) == str(
            times["date"].iloc[0]
        ):
            return times["epoch"]
    return next(times[field] for field in TIME_COLUMNS if field in times)


def _rows_with_parsed_dates(
    table: pd.DataFrame, path: Path, timezone: str | None, date_order: DateOrder | None
) -> Rows:
    """Read a table's `date` column, find the timeframe, and sort the rows."""
    try:
        times = read_times(table["date"], date_order)
        instants = times.written if times.utc is None else times.utc
        timeframe = Timeframe.of_times(instants.sort_values())
    except ValueError as error:
        place = f", {error.row}" if isinstance(error, UnreadableTimeError) and error.row else ""
        raise InputError(f"{path}{place}: {error}.") from None
    # A daily bar's timestamp of midnight is just a date. Converting it to another zone could change that
    # date.
    needs_conversion = timeframe.is_intraday or (
        timezone and (times.written != times.written.normalize()).any()
    )
    local_times = to_exchange_time(times, timezone) if needs_conversion else times.written
    if not timeframe.is_intraday:
        instants = local_times = local_times.normalize()
    zone = getattr(table["date"].dtype, "tz", None)
    offsets = None if times.utc is None else times.written - times.utc
    table = table.assign(date=local_times, instant=instants, written=times.written, offset=offsets)
    return Rows(table.sort_values("instant", kind="stable"), timeframe, str(zone) if zone else None, timezone)
