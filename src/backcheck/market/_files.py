"""Bars from a price file."""

import logging
from pathlib import Path

import pandas as pd

from backcheck.errors import InputError
from backcheck.market._bars import COLUMNS, Bars, Origin
from backcheck.market._columns import PRICES
from backcheck.market._rows import Rows, adjustment
from backcheck.market._tables import read_table
from backcheck.market._timeframe import Timeframe
from backcheck.market._times import DateOrder, UnreadableTimeError, exchange_clock, first_row, read_times
from backcheck.market._yahoo import is_from_yahoo

_log = logging.getLogger(__name__)


def read_bars(
    path: Path, *, adjusted: bool = False, timezone: str | None = None, date_order: DateOrder | None = None
) -> Bars:
    """Read a price file, in any order of rows. The timeframe is the one that its times show.

    With `adjusted`, all four prices are scaled by Adj Close over Close. With `timezone`, times that
    carry a UTC offset are converted to that zone. A row that cannot be a bar is refused, or
    left out if the file came from Yahoo, where nobody can correct it.
    """
    rows = read_rows(path, timezone=timezone, date_order=date_order)
    if adjusted and "adj_close" not in rows.table:
        _log.warning("%s has no Adj Close column, so its prices are used as they stand.", path)
        adjusted = False
    table = _usable(rows.table, path, adjusted=adjusted) if is_from_yahoo(path) else rows.table
    if (is_inverted := table["high"] < table["low"]).any():
        raise InputError(f"{path}, {is_inverted.idxmax()}: High is below Low. Are the columns swapped?")
    table = _adjust(table, path) if adjusted else table
    if (is_copy := table.duplicated(["instant", *COLUMNS])).any():
        _log.warning(
            "%s: left out %d rows that repeat others exactly, from %s.", path, is_copy.sum(), is_copy.idxmax()
        )
        table = table[~is_copy]
    if (is_repeat := table.duplicated("instant")).any():
        place = first_row(is_repeat)
        raise InputError(
            f"{path}, {place}: {table.at[place, 'date']!s} appears twice, with different values. "
            "A price file holds one instrument, with one row for each time."
        )
    frame = table.set_index("date").rename_axis("datetime")[list(COLUMNS)]
    return Bars((split_name(path) or [path.stem])[0], rows.timeframe, frame, Origin(rows, adjusted))


def read_rows(path: Path, *, timezone: str | None, date_order: DateOrder | None) -> Rows:
    return dated_rows(_priced_rows(read_table(path), path), path, timezone=timezone, date_order=date_order)


def dated_rows(
    table: pd.DataFrame, path: Path, *, timezone: str | None, date_order: DateOrder | None
) -> Rows:
    try:
        times = read_times(table["date"], date_order)
        instants = times.clock if times.utc is None else times.utc
        timeframe = Timeframe.of_times(instants.sort_values())
    except ValueError as error:
        row = error.row if isinstance(error, UnreadableTimeError) else None
        raise InputError(f"{path}{f', {row}' if row else ''}: {error}.") from None
    if timeframe.is_intraday:
        clock = exchange_clock(times, timezone, str(path))
    else:
        # A day stamped at its own midnight is that day in every zone.
        is_midnight = (times.clock == times.clock.normalize()).all()
        instants = clock = (
            exchange_clock(times, timezone, str(path)) if timezone and not is_midnight else times.clock
        ).normalize()
    table = table.assign(
        date=clock,
        instant=instants,
        written=times.clock,
        offset=None if times.utc is None else times.clock - times.utc,
    )
    return Rows(table.sort_values("instant", kind="stable"), timeframe)


def split_name(path: Path) -> tuple[str, Timeframe] | None:
    """The symbol and timeframe in a name such as `AAPL_1d.csv`, or None for any other name."""
    symbol, _, timeframe = path.stem.rpartition("_")
    try:
        return (symbol, Timeframe.parse(timeframe)) if symbol else None
    except ValueError:
        return None


def _priced_rows(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    is_blank = table[list(PRICES)].isna()
    if (is_empty := is_blank.all(axis=1)).any():
        _log.warning("%s: left out %d rows with no prices, from %s.", path, is_empty.sum(), is_empty.idxmax())
    if (is_partial := is_blank.any(axis=1) & ~is_empty).any() and not is_from_yahoo(path):
        place = first_row(is_partial)
        raise InputError(f"{path}, {place}: {str(is_blank.loc[place].idxmax()).title()} is missing.")
    table = table[~is_empty]
    if table["close"].isna().all():
        raise InputError(f"{path} has no rows of prices.")
    if "volume" not in table or table["volume"].isna().all():
        _log.warning("%s has no Volume values, so strategies see a volume of 0.", path)
        return table.assign(volume=0.0)
    return table.fillna({"volume": 0.0})


def _usable(table: pd.DataFrame, path: Path, *, adjusted: bool) -> pd.DataFrame:
    is_usable = (
        table[list(PRICES)].notna().all(axis=1) & (table["high"] >= table["low"]) & (table["close"] > 0)
    )
    if adjusted:
        is_usable &= adjustment(table).notna()
    # Of two rows for one time, the later is the fresher quote.
    is_usable &= ~table["instant"].where(is_usable).duplicated(keep="last")
    if not is_usable.all():
        when = str(table.at[first_row(~is_usable), "date"]).removesuffix(" 00:00:00")
        _log.warning("%s: left out %d of Yahoo's rows as faulty, from %s.", path, (~is_usable).sum(), when)
    return table[is_usable]


def _adjust(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    factor = adjustment(table)
    if factor.hasnans:
        place = first_row(factor.isna())
        raise InputError(
            f"{path}, {place}: Adj Close is {table.at[place, 'adj_close']!s} and Close is "
            f"{table.at[place, 'close']!s}. Adjusting needs both to be numbers above 0. Correct the row, or "
            "leave out --adjusted."
        )
    return table.assign(**{name: table[name] * factor for name in PRICES})
