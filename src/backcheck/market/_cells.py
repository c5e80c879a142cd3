"""Splits a text file, a workbook or a Parquet file into a header and rows of cells.

This is the first step of `read_price_file`. No number or date is interpreted here.
"""

import csv
import io
import math
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import pandas as pd
import pyarrow
import pyarrow.parquet

from backcheck.errors import InputError
from backcheck.market._bars import MAX_BARS
from backcheck.market._columns import (
    REQUIRED_COLUMNS,
    TIME_COLUMNS,
    is_header,
    is_header_of_closes,
    match_columns,
)

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")

_MAX_FILE_BYTES = 256 * 2**20  # A file is held in memory whole.
_MAX_PREAMBLE_LINES = 100  # No vendor writes more lines than this above the header.
_MAX_COLUMNS = 1000  # A table of closes for the S&P 500 fits.
_MIN_COLUMNS = 5  # A file with no header needs a date and four prices.
# Digits are the same bytes in UTF-8 and Windows-1252, so confusing those two is harmless. East Asian
# encodings are left out, since they could merge a "£" and the digit after it into one character.
_ENCODINGS = ["utf_8", "utf_16_le", "utf_16_be", "cp1252"]
_ENCODING_SAMPLE_BYTES = 2**16  # Enough to get past any preamble and header, to the numbers.
_SEPARATORS = ",;\t|"
# The kinds of header, most certain first: titles such as Open and Close; symbols above a table of closes; or
# no header at all, so that the usual order of columns is assumed.
_PRICE_TITLES, _SYMBOL_TITLES, _ASSUMED_TITLES = range(3)


@dataclass(frozen=True)
class Cells:
    """A file's header and rows, with what is needed to write the file again."""

    header: list[str]
    rows: pd.DataFrame
    """The non-empty rows. Columns are numbered from 0, and the index holds labels such as `line 7`."""
    tickers: Sequence[str] = ()
    """The symbol above each column, where yfinance wrote a row of them."""
    is_header_assumed: bool = False
    separator: str = ","
    encoding: str = "utf_8"
    sheet: str | None = None


class _Header(NamedTuple):
    kind: int
    first_data_row: int
    titles: list[str]


def read_content(path: Path) -> bytes:
    """Return a price file's bytes, or raise `InputError` if it is unreadable or too large."""
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    _check_size(len(content), path)
    return content


def split_cells(content: bytes, path: Path) -> Cells:
    """Split a file's content, in the format that its suffix names."""
    if path.suffix.lower() == ".parquet":
        return _split_parquet(content, path)
    if path.suffix.lower() in WORKBOOKS:
        return _split_workbook(content, path)
    try:
        return _split_text(content, path)
    except csv.Error as error:
        raise InputError(f"Cannot read {path} as CSV: {error}.") from None


def _split_text(content: bytes, path: Path) -> Cells:
    encoding = _find_encoding(content, path)
    text = content.decode(encoding).removeprefix("\ufeff")
    _check_row_count(text.count("\n") - _MAX_PREAMBLE_LINES, path)
    lines = io.StringIO(text, newline=None).readlines()
    headers = {}
    for separator in _SEPARATORS:
        # Each line is split alone, since a preamble may have an unbalanced quote.
        top_rows = [
            next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            for line in lines[:_MAX_PREAMBLE_LINES]
        ]
        if header := _find_header(top_rows):
            headers[separator] = header
    if not headers:
        raise InputError(
            f"{path} has no header row. {REQUIRED_COLUMNS}, separated by commas, semicolons or tabs."
        )
    # Take the separator that gives the most certain kind of header. In a tie, prefer the header nearest the
    # top.
    separator = min(headers, key=lambda separator: headers[separator][:2])
    rows = _csv_records(lines, headers[separator].first_data_row, separator)
    return replace(_tabulate(rows, headers[separator], path, separator), encoding=encoding)


def _find_encoding(content: bytes, path: Path) -> str:
    """Return the one of `_ENCODINGS` in which a text file is written."""
    # The library ranks encodings by how much the text looks like prose, which a table never does.
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    valid = [name for name in _ENCODINGS if any(name in match.could_be_from_charset for match in matches)]
    if not valid:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    # Decoding UTF-16 as 8-bit text, or the reverse, leaves no two digits side by side. So choose the encoding
    # that gives the most pairs of digits. A tie goes to the earlier encoding.
    sample = content[:_ENCODING_SAMPLE_BYTES]
    return max(valid, key=lambda name: len(re.findall("[0-9]{2}", sample.decode(name, "ignore"))))


def _csv_records(lines: list[str], skipped: int, separator: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each CSV record after the `skipped` lines, with the line on which it starts."""
    reader = csv.reader(lines[skipped:], delimiter=separator, skipinitialspace=True)
    lines_read = 0
    for record in reader:
        yield f"line {skipped + lines_read + 1}", record
        lines_read = reader.line_num


def _split_workbook(content: bytes, path: Path) -> Cells:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                _check_size(sum(part.file_size for part in archive.infolist()), path)
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}.") from None
    tables = {
        name: [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
        for name, sheet in sheets.items()
    }
    headers = {name: header for name, rows in tables.items() if (header := _find_header(rows))}
    if not headers:
        raise InputError(f"{path} has no header row. {REQUIRED_COLUMNS}.")
    best_kind = min(header.kind for header in headers.values())
    names = [name for name, header in headers.items() if header.kind == best_kind]
    if len(names) > 1:
        raise InputError(
            f"{path} has prices on several sheets: {', '.join(names)}. Save each in a separate file."
        )
    [name] = names
    rows = ((f"row {number}", row) for number, row in enumerate(tables[name], 1))
    return replace(
        _tabulate(islice(rows, headers[name].first_data_row, None), headers[name], path), sheet=name
    )


def _cell_text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _split_parquet(content: bytes, path: Path) -> Cells:
    try:
        with pyarrow.parquet.ParquetFile(io.BytesIO(content)) as file:
            _check_row_count(file.metadata.num_rows, path)
            table: pd.DataFrame = file.read().to_pandas()
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None
    header = [str(name[0] if isinstance(name, tuple) else name) for name in table.columns]
    tickers = [str(name[-1]) for name in table.columns if isinstance(name, tuple)]
    table = table.set_axis(range(len(header)), axis="columns")
    is_empty = table.isna().all(axis=1).to_numpy()
    if not match_columns(header).keys() & TIME_COLUMNS and not pd.api.types.is_integer_dtype(table.index):
        table[len(header)] = table.index
        header.append("date")
    places = "row " + pd.RangeIndex(1, len(table) + 1).astype(str)
    return Cells(header or [""], table.set_axis(places)[~is_empty], tickers)


def _find_header(rows: Sequence[list[str]]) -> _Header | None:
    """Find the header among a file's first rows. If the rows start with data, assume the usual titles."""
    top_rows = [
        (index, row) for index, row in enumerate(rows[:_MAX_PREAMBLE_LINES]) if len(row) <= _MAX_COLUMNS
    ]
    for kind, is_header_row in ((_PRICE_TITLES, is_header), (_SYMBOL_TITLES, is_header_of_closes)):
        for index, row in top_rows:
            if is_header_row(row):
                return _Header(kind, index + 1, row)
    for index, row in top_rows:  # MetaTrader and Binance write no header.
        if len(row) >= _MIN_COLUMNS and re.match(r"\d{8}|\d{1,4}[./-]\d\d?[./-]\d", row[0]):
            times = ["date", "time"] if ":" in row[1] else ["date"]
            return _Header(
                _ASSUMED_TITLES, index, _resized([*times, "open", "high", "low", "close", "volume"], len(row))
            )
    return None


def _tabulate(
    rows: Iterable[tuple[str, list[str]]], header: _Header, path: Path, separator: str = ","
) -> Cells:
    """Build the table, dropping empty rows and repeated headers.

    Each item of `rows` is a label such as "line 7" and that row's cells.
    """
    width = len(header.titles)
    kept: dict[str, list[str]] = {}
    tickers: list[str] = []
    for place, row in rows:
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"{path}, {place}: the row has {len(row)} values and the header {width}. "
                f"Does a number hold an unquoted {separator!r}?"
            )
        # Exports that are joined end to end repeat their header.
        if not any(cell.strip() for cell in row) or row[1:] == header.titles[1:]:
            continue
        # Under its header, yfinance writes a row of tickers and a row that names the dates.
        label = "" if kept else row[0].strip().lower()
        if label == "ticker":
            tickers = _resized(row, width)
        elif label not in ("date", "datetime"):
            kept[place] = _resized(row, width)
    _check_row_count(len(kept), path)
    table = pd.DataFrame(list(kept.values()), index=list(kept), columns=range(width), dtype=str)
    return Cells(header.titles, table, tickers, header.kind == _ASSUMED_TITLES, separator)


def _resized(row: list[str], width: int) -> list[str]:
    """Return the row padded with empty cells, or truncated, to `width` cells."""
    return (row + [""] * width)[:width]


def _check_size(size: int, path: Path) -> None:
    if size > _MAX_FILE_BYTES:
        raise InputError(f"{path} holds more than the limit of {_MAX_FILE_BYTES >> 20} MB.")


def _check_row_count(rows: int, path: Path) -> None:
    if rows > MAX_BARS:
        raise InputError(f"{path} has more rows than the limit of {MAX_BARS:,}.")
