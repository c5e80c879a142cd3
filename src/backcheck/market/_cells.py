"""A price file's cells as text, under its header, from CSV or a workbook."""

import csv
import io
import logging
import re
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from backcheck.errors import InputError
from backcheck.market._bars import MAX_BARS
from backcheck.storage import read_text

_log = logging.getLogger(__name__)

MAX_FILE_BYTES = 256 * 2**20
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
NEEDED = "A price file needs the columns Date (or Datetime), Open, High, Low and Close"

_HEADER_WITHIN_LINES = 100
_MAX_COLUMNS = 1000
_SEPARATORS = ",;\t|"


HeaderTest: TypeAlias = Callable[[list[str]], bool]


@dataclass(frozen=True)
class Cells:
    header: list[str]
    rows: pd.DataFrame
    """Indexed by each row's place, such as `line 7`. Empty rows are left out."""
    separator: str = ","
    is_header_assumed: bool = False


def read_csv(path: Path, is_header: HeaderTest) -> Cells:
    text = read_text(path, max_bytes=MAX_FILE_BYTES)
    check_length(text.count("\n") - _HEADER_WITHIN_LINES, path)
    lines = text.split("\n", _HEADER_WITHIN_LINES)[:_HEADER_WITHIN_LINES]
    try:
        opening = {
            each: [next(csv.reader([line], delimiter=each, skipinitialspace=True), []) for line in lines]
            for each in _SEPARATORS
        }
        starts = [(start, each) for each, rows in opening.items() if (start := _start(rows, is_header))]
        if not starts:
            raise InputError(f"{path} has no header row. {NEEDED}, separated by commas, semicolons or tabs.")
        (is_assumed, skipped, header), separator = min(starts, key=lambda pair: pair[0][:2])
        rows = csv.reader(
            io.StringIO("".join(text.split("\n", skipped)[skipped:])),
            delimiter=separator,
            skipinitialspace=True,
        )
        placed = ((f"line {skipped + rows.line_num}", row) for row in rows)
        return Cells(header, _table(placed, len(header), path, separator), separator, is_assumed)
    except csv.Error as error:
        raise InputError(f"Cannot read {path} as CSV: {error}.") from None


def read_workbook(path: Path, is_header: HeaderTest) -> Cells:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        size = path.stat().st_size
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(part.file_size for part in archive.infolist())
        if size > MAX_FILE_BYTES:
            raise InputError(f"{path} holds more than the limit of {MAX_FILE_BYTES >> 20} MB.")
        with CalamineWorkbook.from_path(path) as book:
            sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}.") from None
    found = {}
    for name, sheet in sheets.items():
        rows = [list(map(_as_text, row)) for row in sheet.to_python(skip_empty_area=False)]
        if start := _start(rows[:_HEADER_WITHIN_LINES], is_header):
            is_assumed, skipped, header = start
            placed = ((f"row {number}", row) for number, row in islice(enumerate(rows, 1), skipped, None))
            found[name] = Cells(header, _table(placed, len(header), path, ","), ",", is_assumed)
    if len(found) > 1:
        raise InputError(
            f"{path} has prices on several sheets: {', '.join(found)}. Save the one to use in a file "
            "of its own."
        )
    if not found:
        raise InputError(f"{path} has no header row. {NEEDED}.")
    return next(iter(found.values()))


def check_length(rows: int, path: Path) -> None:
    if rows > MAX_BARS:
        raise InputError(f"{path} has more rows than the limit of {MAX_BARS:,}.")


def _as_text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _start(rows: Sequence[list[str]], is_header: HeaderTest) -> tuple[bool, int, list[str]] | None:
    """Whether the header is assumed, how many rows come before the prices, and the header."""
    for number, row in enumerate(rows, 1):
        if len(row) <= _MAX_COLUMNS and is_header(row):
            return False, number, row
    for number, row in enumerate(rows):
        if 5 <= len(row) <= _MAX_COLUMNS and re.match(r"\d{8}|\d{1,4}[./-]\d\d?[./-]\d", row[0]):
            # MetaTrader and Binance write none.
            names = ["date", *["time"] * (":" in row[1]), "open", "high", "low", "close", "volume"]
            return True, number, (names + [""] * len(row))[: len(row)]
    return None


def _table(rows: Iterable[tuple[str, list[str]]], width: int, path: Path, separator: str) -> pd.DataFrame:
    cells: dict[str, list[str]] = {}
    for place, row in rows:
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"{path}, {place}: the row has {len(row)} values and the header {width}. "
                f"Does a number hold an unquoted {separator!r}?"
            )
        # Under its header, yfinance writes a row of tickers and one that names the dates.
        is_subheader = not cells and row and row[0].strip().lower() in ("ticker", "date", "datetime")
        if any(cell.strip() for cell in row) and not is_subheader:
            cells[place] = (row + [""] * width)[:width]
    check_length(len(cells), path)
    return pd.DataFrame(list(cells.values()), index=list(cells), columns=range(width), dtype=str)
