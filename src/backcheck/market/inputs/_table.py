"""Reads a table of cells as a dated table: finds its dates, its stacked assets, and its other series."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from backcheck.errors import InputError
from backcheck.market._asset import Floats, Indices
from backcheck.market._cells import Cells
from backcheck.market._columns import match_columns
from backcheck.market._rows import ACTIONS
from backcheck.market._times import (
    DATE_LIKE,
    SPREADSHEET_DAY,
    TIME_COLUMNS,
    DateOrder,
    WrittenTimes,
    join_times,
    read_times,
)
from backcheck.market.inputs._layout import AssetColumns, Layout, find_layout, full_titles
from backcheck.market.inputs._statistics import MIN_ROWS, SAMPLE_ROWS
from backcheck.market.inputs._values import decimal_point, read_column, sample_cells

_SYMBOL_TITLE = re.compile(r"(?i)symbol|ticker|asset|name|stock|code|instrument|permno|pair|coin|\btic\b")
_TICKER_TITLE = re.compile(r"(?i)\W*(symbol|ticker)\W*")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d)?")
# Where times repeat less than this, the rows are one asset's with a few duplicates.
_MIN_REPEATED_FRACTION = 0.1
_MIN_SERIES_ROWS = 6  # Fewer dated rows with no bars are settings, such as the periods of a study.
_MONTHS_IN_A_YEAR = 12
_MIN_GAP_RATIO = 3  # Read in the wrong order, quarterly dates have a gap of four quarters.
_MIN_SORTED_FRACTION = 0.9  # Untitled numbers are dates only if they mostly rise or mostly fall.


@dataclass(eq=False)
class Part:
    """The rows and columns of a table that hold one asset."""

    table: "Table"
    symbol: str
    columns: AssetColumns
    rows: Indices
    """The positions of its rows among the table's dated rows, in the table's order."""


@dataclass(eq=False)
class Table:
    """The dated rows of a table."""

    titles: list[str]
    row_count: int
    """The number of all its rows, dated or not."""
    positions: Indices
    """The position of each dated row among all rows. The other arrays have an item for each dated row."""
    places: pd.Index
    times: WrittenTimes
    numbers: dict[int, Floats]
    decimal_point: str
    is_stacked: bool
    """True if a column of symbols says whose each row is."""
    parts: list[Part] = field(default_factory=list)
    series: list[int] = field(default_factory=list)
    """The columns of numbers that are no prices."""
    words: list[int] = field(default_factory=list)
    """The columns of text or flags that vary over time, and so may be signals. They are not altered."""


def read_table(
    cells: Cells, path: Path, name: str, date_order: DateOrder | None, layouts: dict[tuple[str, ...], Layout]
) -> Table | None:
    """Return a table with its assets, or None if it is no time series. Raises `InputError` for bad dates.

    `name` is the symbol of an asset that the table does not name. `layouts` is a cache for `_layout_of`.
    """
    columns = {position: column for position, (_, column) in enumerate(cells.rows.items())}
    time_columns = _find_time_columns(cells.header, columns) if len(cells.rows) else {}
    if not time_columns:
        return None
    time_cells = pd.DataFrame({kind: columns.pop(position) for kind, position in time_columns.items()})
    positions, times = _read_dates(time_cells, path, date_order)
    if len(positions) < len(cells.rows):
        columns = {position: column.iloc[positions] for position, column in columns.items()}
    point, instants = decimal_point(cells, path), times.instants
    numbers = {
        position: values
        for position, column in columns.items()
        if (values := read_column(column, point)) is not None and not _is_label(values, instants)
    }
    if _lists_symbols(cells.header, columns, numbers, instants):
        return None
    symbol_column, groups = _find_stacked(cells.header, columns, numbers, instants)
    if symbol_column is not None:
        del columns[symbol_column]
        numbers.pop(symbol_column, None)
    longest = max(groups.values(), key=len)
    rows = longest[np.argsort(instants[longest], kind="stable")]
    sample = {position: values[rows[-SAMPLE_ROWS:]] for position, values in numbers.items()}
    layout = _layout_of(cells, sample, f"{path.stem} {cells.name}", layouts)
    if len(positions) < _MIN_SERIES_ROWS and all(asset.evidence != "bars" for asset in layout.assets):
        return None
    titles = full_titles(cells.header, cells.tickers)
    table = Table(
        titles,
        len(cells.rows),
        positions,
        cells.rows.index[positions],
        times,
        numbers,
        point,
        len(groups) > 1,
    )
    table.parts = list(_find_parts(table, layout, groups, name))
    # Dividends and splits are facts about prices. Adjusting for them rightly changes earlier prices.
    actions = {match.position for action in ACTIONS for match in match_columns(cells.header).get(action, [])}
    table.series = [
        position
        for position in layout.series
        if position not in actions and _varies(numbers[position], groups.values())
    ]
    table.words = [position for position, column in columns.items() if _holds_words(column, rows)]
    return table


def _find_parts(table: Table, layout: Layout, groups: dict[str, Indices], name: str) -> Iterator[Part]:
    for symbol, rows in groups.items():
        for asset in layout.assets:
            own_name = asset.symbol if len(layout.assets) > 1 or not symbol else ""
            if np.isfinite(table.numbers[asset.fields["close"]][rows]).any():
                yield Part(table, f"{symbol} {own_name}".strip() or name, asset, rows)


def _varies(values: Floats, groups: Iterable[Indices]) -> bool:
    """Return whether a column changes over time for some asset, unlike the number of a sector, say."""
    return any(
        np.nanmin(values[rows], initial=np.inf) < np.nanmax(values[rows], initial=-np.inf) for rows in groups
    )


def _lists_symbols(
    header: list[str], columns: dict[int, "pd.Series[Any]"], numbers: dict[int, Floats], instants: np.ndarray
) -> bool:
    """Return whether each row is another asset with a date of its own, as in a list of holdings."""
    return bool(instants.min() < instants.max()) and any(
        position not in numbers
        and column.dtype.kind not in "iuf"
        and _SYMBOL_TITLE.search(header[position])
        and column.astype(str).is_unique
        for position, column in columns.items()
    )


def _layout_of(
    cells: Cells, sample: dict[int, Floats], name: str, layouts: dict[tuple[str, ...], Layout]
) -> Layout:
    """Return a table's layout, or that of an earlier table of bars with the same titles.

    That saves time over hundreds of files, and serves a last page that is too short to judge.
    """
    filled = [str(position) for position, values in sample.items() if (values > 0).any()]
    key = (*cells.header, *cells.tickers, *map(str, sample), "filled", *filled)
    is_short = all(len(values) < MIN_ROWS for values in sample.values())
    if key in layouts and (is_short or any(cells.header)):
        return layouts[key]
    layout = find_layout(cells.header, list(cells.tickers), sample, name)
    if not is_short and layout.assets and all(asset.evidence == "bars" for asset in layout.assets):
        layouts[key] = layout
    return layout


def _find_time_columns(header: list[str], columns: dict[int, "pd.Series[Any]"]) -> dict[str, int]:
    """Return the positions of the date and of any time of day or epoch, by title or else by content."""
    matches = match_columns(header)
    titled = {name: matches[name][0].position for name in TIME_COLUMNS if name in matches}
    first = next(iter(titled.values()), None)
    if first is not None and _holds_dates(columns[first], is_titled=True):
        return titled
    position = next(
        (position for position, column in columns.items() if _holds_dates(column, is_titled=False)), None
    )
    if position is None:
        return {}
    following = sample_cells(columns[position + 1]) if position + 1 in columns else []
    has_time = following and all(map(_TIME_OF_DAY.fullmatch, following))
    return {"date": position, "time": position + 1} if has_time else {"date": position}


def _holds_dates(column: "pd.Series[Any]", *, is_titled: bool) -> bool:
    if column.dtype.kind == "M":
        return True
    cells = sample_cells(column)
    if is_titled and cells and all(re.fullmatch(SPREADSHEET_DAY, cell) for cell in cells):
        return True
    if 2 * sum(bool(DATE_LIKE.match(cell)) for cell in cells) <= len(cells):
        return False
    if is_titled or len(cells) < 3 or not all(cell.removesuffix(".0").isdigit() for cell in cells):
        return True
    rising = np.mean(np.diff(np.array(cells, float)) >= 0)
    return bool(max(rising, 1 - rising) >= _MIN_SORTED_FRACTION)


def _read_dates(
    time_cells: pd.DataFrame, path: Path, order: DateOrder | None
) -> tuple[Indices, WrittenTimes]:
    """Return the positions of the rows that have a date, and their times. A footer, say, has none."""
    with suppress(ValueError):
        return np.arange(len(time_cells)), read_times(join_times(time_cells), order)
    dates = time_cells.iloc[:, 0]
    positions = np.flatnonzero([bool(DATE_LIKE.match(str(cell))) for cell in dates.tolist()])
    try:
        if not len(positions):
            raise ValueError("its dates are in no known form")
        return positions, read_times(join_times(time_cells.iloc[positions]), order)
    except ValueError as error:
        if times := _in_regular_order(time_cells.iloc[positions]):
            return positions, times
        raise InputError(f"{path}: {error}.") from None


def _in_regular_order(time_cells: pd.DataFrame) -> WrittenTimes | None:
    """Read dates such as 1/2/2020 in the order of day and month that leaves no long gap, if just one does.

    In the wrong order, the first days of the months all fall in January.
    """
    try:
        readings = [read_times(join_times(time_cells), order) for order in get_args(DateOrder)]
    except (ValueError, IndexError):
        return None
    gaps = [np.diff(np.unique(times.instants).astype(float)).max(initial=0) for times in readings]
    is_clear = len(time_cells) > _MONTHS_IN_A_YEAR and max(gaps) > _MIN_GAP_RATIO * min(gaps)
    return readings[gaps.index(min(gaps))] if is_clear else None


def _find_stacked(
    header: list[str], columns: dict[int, "pd.Series[Any]"], numbers: dict[int, Floats], instants: np.ndarray
) -> tuple[int | None, dict[str, Indices]]:
    """Return the column of symbols, if any, and the rows of each symbol. With none, the symbol is ""."""
    titled = [position for position in columns if _SYMBOL_TITLE.search(header[position])]
    time_codes, distinct_times = pd.factorize(instants)
    min_distinct = (1 - _MIN_REPEATED_FRACTION) * len(instants)
    if len(distinct_times) > min_distinct:
        for position in (position for position in titled if _TICKER_TITLE.fullmatch(header[position])):
            codes, names = pd.factorize(columns[position].astype(str), use_na_sentinel=False)
            # A symbol that only changes over time, as after a renaming, is still one asset.
            if len(names) == 1 or np.count_nonzero(np.diff(codes[np.argsort(instants)])) > 2 * len(names):
                return position, _rows_by_name(codes, names)
        return None, {"": np.arange(len(instants))}
    labels = [
        position
        for position, column in columns.items()
        if position not in numbers or column.dtype.kind in "iu"
    ]
    for position in dict.fromkeys([*titled, *labels]):
        codes, names = pd.factorize(columns[position].astype(str), use_na_sentinel=False)
        # An untitled column of numbers names assets only if it has about as many values as a time has rows.
        is_text = position in titled or position not in numbers
        most_names = len(instants) / 2 if is_text else 2 * np.bincount(time_codes).max()
        may_name_assets = len(names) <= most_names or (position in titled and len(distinct_times) == 1)
        if may_name_assets and len(pd.unique(codes * len(distinct_times) + time_codes)) > min_distinct:
            return position, _rows_by_name(codes, names)
    return None, {"": np.arange(len(instants))}


def _rows_by_name(codes: Indices, names: Iterable[object]) -> dict[str, Indices]:
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return {str(name).strip().removesuffix(".0"): rows for name, rows in zip(names, groups, strict=True)}


def _is_label(values: Floats, instants: np.ndarray) -> bool:
    """Return whether a column only counts the rows or restates their times, as a bar's closing time does."""
    if len(values) > MIN_ROWS and (np.abs(np.diff(values)) == 1).all():
        return True
    seconds = instants[[0, -1]].astype("M8[s]").astype(float)
    month = 32 * 86400
    return any((np.abs(values[[0, -1]] / unit - seconds) < month).all() for unit in (1, 1e3, 1e6, 1e9))


def _holds_words(column: "pd.Series[Any]", rows: Indices) -> bool:
    """Return whether a column holds text or flags that vary among `rows`."""
    if column.dtype.kind in "iufM" or any(re.match(r"\W*\d", cell) for cell in sample_cells(column)):
        return False
    return column.iloc[rows].astype(str).nunique() > 1
