"""Turns a price file into clean bars of one asset: one bar for each timestamp, with no missing values.

Clean bars are used for benchmarks, and for audits of a strategy class or a `strategy(df)` function. They are
not used for a standalone script, which reads the price file itself.

A remark is a sentence that tells the user what was assumed or changed.
"""

import logging
from dataclasses import replace
from pathlib import Path

import pandas as pd

from backcheck.errors import InputError
from backcheck.market._bars import COLUMNS, Bars, Origin
from backcheck.market._columns import PRICES
from backcheck.market._date_fixes import correct_dates
from backcheck.market._impossible import correct_values
from backcheck.market._names import split_name
from backcheck.market._price_file import PriceFile, read_price_file
from backcheck.market._rows import Rows, adjustment, place_of
from backcheck.market._times import DateOrder
from backcheck.market._yahoo import is_from_yahoo

_log = logging.getLogger(__name__)


def read_bars(
    path: Path, *, adjusted: bool = False, timezone: str | None = None, date_order: DateOrder | None = None
) -> Bars:
    """Read a file of one asset into complete bars."""
    return clean_bars(read_price_file(path, timezone=timezone, date_order=date_order), adjusted=adjusted)


def clean_bars(file: PriceFile, *, adjusted: bool = False) -> Bars:
    """Return one bar for each timestamp. With `adjusted`, prices are multiplied by Adj Close / Close.

    An invalid row raises `InputError`. If the file was downloaded from Yahoo, the row is dropped instead,
    since the user cannot correct it.
    """
    path = file.path
    rows, remarks = complete_rows(file)
    rows = correct_dates(rows)
    remarks += rows.corrections
    if adjusted and "adj_close" not in rows.table:
        remarks.append("The file has no Adj Close column, so its prices are used as they stand.")
        adjusted = False
    table = rows.table
    if is_from_yahoo(path) and (is_unusable := _find_unusable(rows, adjusted=adjusted)).any():
        date = str(table.loc[is_unusable, "date"].iloc[0]).removesuffix(" 00:00:00")
        remarks.append(f"Left out {is_unusable.sum()} of Yahoo's rows as unusable, from {date}.")
        table = table[~is_unusable]
    # Look for swapped High and Low columns in a corrected copy, so that one absurd value does not reject the
    # whole file. The absurd value stays in the bars, and is reported later if its date is used.
    corrected = correct_values(rows).loc[table.index]
    if (is_inverted := corrected["high"] < corrected["low"]).any():
        raise InputError(
            f"{path}, {place_of(table, is_inverted.idxmax())}: High is below Low. Are the columns swapped?"
        )
    if adjusted:
        table = _adjust(table, path)
    if (is_duplicate := table.duplicated(["instant", *COLUMNS])).any():
        remarks.append(
            f"Left out repeated rows: {is_duplicate.sum():,} in all, "
            f"from {place_of(table, is_duplicate.idxmax())}."
        )
        table = table[~is_duplicate]
    if (is_conflict := table.duplicated("instant")).any():
        place = is_conflict.idxmax()
        raise InputError(
            f"{path}, {place_of(table, place)}: {table.at[place, 'date']!s} appears twice, with different "
            "values. A price file holds one instrument, with one row for each time."
        )
    for remark in remarks:
        _log.warning("%s: %s", path, remark)
    frame = table.set_index("date").rename_axis("datetime")[list(COLUMNS)]
    return Bars(split_name(path)[0], rows.timeframe, frame, Origin(rows, adjusted))


def complete_rows(file: PriceFile) -> tuple[Rows, list[str]]:
    """Return a file's rows, and remarks on how they were read. Raises `InputError` if a price is missing."""
    rows, remarks = file.rows, list(file.remarks)
    table = rows.table
    is_blank = table[list(PRICES)].isna()
    if is_blank.to_numpy().any() and not is_from_yahoo(file.path):
        place = is_blank.any(axis=1).idxmax()
        field = str(is_blank[is_blank.any(axis=1)].iloc[0].idxmax())
        raise InputError(f"{file.path}, {place_of(table, place)}: {field.title()} is missing.")
    if rows.timeframe.is_intraday and not rows.timezone and (table["date"] != table["written"]).any():
        remarks.append("The times are UTC and fit the US session, so they are read as New York time.")
    if "volume" not in table or table["volume"].isna().all():
        remarks.append("The file has no Volume values, so strategies see a volume of 0.")
        table = table.assign(volume=0.0)
    return replace(rows, table=table.fillna({"volume": 0.0})), remarks


def _find_unusable(rows: Rows, *, adjusted: bool) -> "pd.Series[bool]":
    """Return a mask of the rows from Yahoo that are invalid, or that a later row replaces."""
    table = rows.table
    is_usable = (
        table[list(PRICES)].notna().all(axis=1) & (table["high"] >= table["low"]) & (table["close"] > 0)
    )
    is_usable &= table[list(PRICES)].eq(correct_values(rows)[list(PRICES)]).all(axis=1)
    if adjusted:
        is_usable &= adjustment(table).notna()
    # The later of two rows for one time is the fresher quote.
    return ~is_usable | table["instant"].where(is_usable).duplicated(keep="last")


def _adjust(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    factor = adjustment(table)
    if factor.hasnans:
        place = factor.isna().idxmax()
        raise InputError(
            f"{path}, {place_of(table, place)}: Adj Close is {table.at[place, 'adj_close']!s} and Close is "
            f"{table.at[place, 'close']!s}. Adjusting needs both to be numbers above 0. Correct the row, or "
            "leave out --adjusted."
        )
    return table.assign(**{field: table[field] * factor for field in PRICES})
