"""A price file's table, under our own column names and with its prices as numbers."""

import logging
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet

from backcheck.errors import InputError
from backcheck.market._cells import (
    NEEDED,
    WORKBOOKS,
    Cells,
    HeaderTest,
    check_length,
    read_csv,
    read_workbook,
)
from backcheck.market._columns import PRICES, candidates, is_header
from backcheck.market._numbers import read_numbers

_log = logging.getLogger(__name__)

TIME_COLUMNS = ["date", "time", "epoch"]


def read_table(path: Path) -> pd.DataFrame:
    """`date` as it stands in the file, and the rest as floats, with NaN for a blank.

    The index holds each row's place, such as `line 7`. Empty rows are left out.
    """
    cells = read_cells(path, is_header)
    columns = chosen_columns(cells, path)
    table = cells.rows[list(columns.values())].set_axis(list(columns), axis="columns")
    if "close" in table and not pd.api.types.is_numeric_dtype(table["close"]):  # Exports joined end to end.
        table = table[table["close"] != cells.header[columns["close"]]]
    dates = read_dates(table)
    if missing := ["Date"] * (dates is None) + [name.title() for name in PRICES if name not in table]:
        raise InputError(f"{path} has no {' or '.join(missing)} column. {NEEDED}.")
    numbers = read_numbers(table.drop(columns=TIME_COLUMNS, errors="ignore"), cells.separator, path)
    if cells.is_header_assumed:
        prices = numbers[list(PRICES)]
        if ((prices["high"] < prices.max(axis=1)) | (prices["low"] > prices.min(axis=1))).mean() > 0.05:
            raise InputError(
                f"{path} has no header row, and its columns are not in the order Date, Open, High, "
                "Low, Close. Add one."
            )
        _log.warning(
            "%s has no header row, so its columns are taken as %s.",
            path,
            ", ".join(filter(None, cells.header)),
        )
    return numbers.assign(date=dates)


def read_cells(path: Path, is_header: HeaderTest) -> Cells:
    if (suffix := path.suffix.lower()) == ".parquet":
        return _read_parquet(path)
    return (read_workbook if suffix in WORKBOOKS else read_csv)(path, is_header)


def chosen_columns(cells: Cells, path: Path) -> dict[str, int]:
    """The position of each column that it has, under our name for it."""
    found, chosen = candidates(cells.header), {}
    for name, columns in found.items():
        if name == "volume":  # MetaTrader 5 leaves its real volume at 0 beside its tick volume.
            columns = [
                each for each in columns if cells.rows[each[1]].astype(str).str.contains("[1-9]").any()
            ] or columns
        titles = [cells.header[position].lower() for rank, position in columns if rank == columns[0][0]]
        if len(titles) > 1 and (name != "volume" or titles[0] == titles[1]):
            raise InputError(f"{path} has more than one {name.title()} column. Keep one.")
        chosen[name] = columns[0][1]
    # pandas leaves an index unnamed, and yfinance calls it Price.
    is_unnamed = cells.header[0].strip().lower() in ("", "price", "index") and 0 not in chosen.values()
    if is_unnamed and not set(TIME_COLUMNS) & set(chosen):
        chosen["date"] = 0
    return chosen


def read_dates(table: pd.DataFrame) -> "pd.Series[str] | None":
    if "date" in table and "time" in table:
        days, times = table["date"].astype(str), table["time"].astype(str)
        if times.str.fullmatch(r"\s*(?:\d\d?:\d\d.*|\d{1,6})?").all():
            digits = (
                times.str.strip().str.zfill(6).str.replace(r"^(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3", regex=True)
            )
            return days.str.removesuffix(" 00:00:00") + " " + times.where(times.str.contains(":"), digits)
    if "date" in table and "epoch" in table and len(table):
        # If the epoch says the same, it also says that the times are UTC.
        first = pd.to_numeric(table["epoch"].astype(str).str[:10].iloc[:1], errors="coerce")
        if first.notna().all() and str(pd.to_datetime(first, unit="s").iloc[0]) == str(table["date"].iloc[0]):
            return table["epoch"]
    return next((table[name] for name in TIME_COLUMNS if name in table), None)


def _read_parquet(path: Path) -> Cells:
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            check_length(file.metadata.num_rows, path)
            table: pd.DataFrame = file.read().to_pandas()
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None
    header = [str(name[0] if isinstance(name, tuple) else name) for name in table.columns]
    table = table.set_axis(range(len(header)), axis="columns")
    is_empty = table.isna().all(axis=1).to_numpy()
    if not set(TIME_COLUMNS) & set(candidates(header)) and not pd.api.types.is_integer_dtype(table.index):
        table[len(header)] = table.index
        header.append("date")
    return Cells(
        header or [""], table.set_axis("row " + pd.RangeIndex(1, len(table) + 1).astype(str))[~is_empty]
    )
