"""Splits a text file, a workbook or an Arrow table into a header and rows of cells.

This is the first step of reading any table. Which column means what is not decided here.
"""

import ast
import csv
import io
import math
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import charset_normalizer
import pandas as pd
import pyarrow
import pyarrow.csv
import pyarrow.parquet

from backcheck.errors import InputError
from backcheck.market._bars import MAX_BARS
from backcheck.market._columns import REQUIRED_COLUMNS, match_columns
from backcheck.market._headers import MAX_PREAMBLE_LINES, Header, find_price_header, resized, split_levels
from backcheck.market._times import TIME_COLUMNS

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_FILE_BYTES = 256 * 2**20  # A file is held in memory whole.
_MAX_CELLS = 100_000_000  # A small packed file can unpack to a table that fills the memory.

# Digits are the same bytes in UTF-8 and Windows-1252, so confusing those two is harmless. East Asian
# encodings are left out, since they could merge a "£" and the digit after it into one character.
_ENCODINGS = ["utf_8", "utf_16_le", "utf_16_be", "cp1252"]
_SAMPLE_BYTES = 2**16  # Enough to get past any preamble and header, to the numbers.
_SEPARATORS = ",;\t| "

HeaderFinder: TypeAlias = Callable[[Sequence[list[str]]], Header | None]


@dataclass(frozen=True)
class Cells:
    """A table's header and rows, with what is needed to write its file again."""

    header: list[str]
    rows: pd.DataFrame
    """The rows, with columns numbered from 0. The index counts the file's lines or rows from 1."""
    tickers: Sequence[str] = ()
    """The symbol above each column, where the header has two levels."""
    is_header_assumed: bool = False
    separator: str = ","
    encoding: str = "utf_8"
    name: str = ""
    """The name of the sheet or table, in a file that may hold several."""
    plain_start: int | None = None
    """The byte at which the rows start, if each is one line with no quotes, so that Arrow can split them."""


def read_content(path: Path) -> bytes:
    """Return a price file's bytes, or raise `InputError` if it is unreadable or too large."""
    try:
        check_size(path.stat().st_size, path)
        with path.open("rb") as file:
            content = file.read(path.stat().st_size or MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    check_size(len(content), path)
    return content


def split_cells(content: bytes, path: Path) -> Cells:
    """Split a price file's content, in the format that its suffix names."""
    if path.suffix.lower() == ".parquet":
        cells = split_arrow(read_parquet(content, path))
        return replace(cells, rows=cells.rows.dropna(how="all"))
    if path.suffix.lower() not in WORKBOOKS:
        if text_cells := split_text(content, path, find_encoding(content, path), find_price_header):
            return text_cells
        raise InputError(
            f"{path} has no header row. {REQUIRED_COLUMNS}, separated by commas, semicolons or tabs."
        )
    sheets = split_workbook(content, path, find_price_header)
    sheets = [sheet for sheet in sheets if not sheet.is_header_assumed] or sheets
    if not sheets:
        raise InputError(f"{path} has no header row. {REQUIRED_COLUMNS}.")
    if len(sheets) > 1:
        names = ", ".join(sheet.name for sheet in sheets)
        raise InputError(f"{path} has prices on several sheets: {names}. Save each in a separate file.")
    return sheets[0]


def split_text(content: bytes, path: Path, encoding: str, find_header: HeaderFinder) -> Cells | None:
    """Split a text file by the separator that gives the best header. Return None if none gives a header."""
    text = io.TextIOWrapper(io.BytesIO(content), encoding, newline="")
    top_lines = list(islice(text, MAX_PREAMBLE_LINES))
    sample = "".join(top_lines).removeprefix("\ufeff")
    check_row_count(content.count(b"\n") - MAX_PREAMBLE_LINES, path)
    try:
        headers: dict[str, Header] = {}
        for separator in (separator for separator in _SEPARATORS if separator in sample):
            # Each line is split alone, since a preamble may have an unbalanced quote.
            top_rows = [_split_line(line, separator) for line in io.StringIO(sample, newline=None)]
            if (separator != " " or not headers) and (header := find_header(top_rows)):
                headers[separator] = header
        if not headers:
            return None
        separator, header = min(headers.items(), key=lambda item: item[1].rank)
        start = len("".join(top_lines[: header.first_data_row]).encode(encoding))
        if encoding in ("utf_8", "latin_1") and (cells := _split_plain(content, start, header, separator)):
            return replace(cells, encoding=encoding)
        lines = io.StringIO(content.decode(encoding).removeprefix("\ufeff"), newline=None).readlines()
        rows = _csv_records(lines, header.first_data_row, separator)
        return replace(_tabulate(rows, "line", header, path, separator), encoding=encoding)
    except csv.Error as error:
        raise InputError(f"Cannot read {path} as CSV: {error}.") from None


def find_encoding(content: bytes, path: Path) -> str:
    """Return the one of `_ENCODINGS` in which a text file is written."""
    sample = content[:_SAMPLE_BYTES]
    if content.isascii() and b"\0" not in sample:
        return "utf_8"
    # The library ranks encodings by how much the text looks like prose, which a table never does.
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    valid = [name for name in _ENCODINGS if any(name in match.could_be_from_charset for match in matches)]
    if not valid:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    # Decoding UTF-16 as 8-bit text, or the reverse, leaves no two digits side by side. So choose the encoding
    # that gives the most pairs of digits. A tie goes to the earlier encoding.
    return max(valid, key=lambda name: len(re.findall("[0-9]{2}", sample.decode(name, "ignore"))))


def read_plain(
    content: bytes, start: int, separator: str, width: int, text_columns: Iterable[int]
) -> pyarrow.Table:
    """Split lines with no quotes into columns. All but `text_columns` may be read as numbers."""
    return pyarrow.csv.read_csv(
        pyarrow.BufferReader(pyarrow.py_buffer(content)[start:]),
        pyarrow.csv.ReadOptions(use_threads=False, column_names=list(map(str, range(width)))),
        pyarrow.csv.ParseOptions(delimiter=separator, quote_char=False, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types={str(column): pyarrow.string() for column in text_columns},
            true_values=[],
            false_values=[],
        ),
        # Arrow's own pool would keep what is freed, which with hundreds of files is a lot.
        pyarrow.system_memory_pool(),
    )


def _split_line(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _split_plain(content: bytes, start: int, header: Header, separator: str) -> Cells | None:
    """Split the rows with Arrow, or return None if they need the care of `_tabulate`."""
    # Beside a comma that is no separator, a point may mark thousands.
    marks = [
        b'"',
        b"\n\n",
        b"\n\r",
        b"\r\r",
        separator.encode() + b" ",
        *([] if separator == "," else [b","]),
    ]
    if any(content.find(mark, start) >= 0 for mark in marks) or not (
        first := re.compile(rb".+").match(content, start)
    ):
        return None
    first_row = first[0].split(separator.encode())
    # Dates and codes such as 000001 stay text.
    text_columns = [
        column
        for column, cell in enumerate(first_row)
        if not re.fullmatch(rb"|-?(0|[1-9]\d*)?(\.\d*)?([eE].\d+)?\r?", cell)
    ]
    title = header.titles[-1].encode(errors="replace")
    if len(header.titles) < 2 or (title and content.find(separator.encode() + title, start) >= 0):
        return None
    try:
        table = read_plain(content, start, separator, len(header.titles), text_columns)
    except pyarrow.ArrowException:
        return None
    if table[0].null_count or (0 in text_columns and table[0].index("").as_py() >= 0):
        return None
    columns = {
        position: column.to_pandas().array if position in text_columns else column.to_numpy()
        for position, column in enumerate(table.columns)
    }
    lines = pd.RangeIndex(header.first_data_row + 1, header.first_data_row + 1 + len(table), name="line")
    rows = pd.DataFrame(columns, lines, copy=False)
    return Cells(header.titles, rows, header.tickers, header.is_assumed, separator, plain_start=start)


def _csv_records(lines: list[str], skipped: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each CSV record after the `skipped` lines, with the line on which it starts."""
    reader = csv.reader(lines[skipped:], delimiter=separator, skipinitialspace=True)
    lines_read = 0
    for record in reader:
        yield skipped + lines_read + 1, record
        lines_read = reader.line_num


def split_workbook(content: bytes, path: Path, find_header: HeaderFinder) -> list[Cells]:
    """Return each sheet of a workbook that has a header."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                check_size(sum(part.file_size for part in archive.infolist()), path)
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}.") from None
    tables = []
    for name, sheet in sheets.items():
        if sheet.end:
            check_cell_count((sheet.end[0] + 1) * (sheet.end[1] + 1), path)
        rows = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
        if header := find_header(rows[:MAX_PREAMBLE_LINES]):
            numbered = islice(enumerate(rows, 1), header.first_data_row, None)
            tables.append(replace(_tabulate(numbered, "row", header, path), name=name))
    return tables


def _cell_text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def read_parquet(content: bytes, path: Path) -> pyarrow.Table:
    try:
        with pyarrow.parquet.ParquetFile(io.BytesIO(content)) as file:
            check_row_count(file.metadata.num_rows, path)
            check_cell_count(file.metadata.num_rows * file.metadata.num_columns, path)
            return file.read(use_threads=False)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None


def split_arrow(table: pyarrow.Table) -> Cells:
    """Return the cells of an Arrow table. An index that pandas saved is one more column."""
    header, tickers = split_levels(list(map(_levels, table.column_names)))
    rows = table.rename_columns(list(map(str, range(len(header))))).to_pandas(
        ignore_metadata=True, date_as_object=False
    )
    rows = rows.set_axis(range(len(header)), axis="columns").set_axis(
        pd.RangeIndex(1, len(rows) + 1, name="row")
    )
    indexes = (table.schema.pandas_metadata or {}).get("index_columns", [])
    if not match_columns(header).keys() & TIME_COLUMNS:
        for position, name in enumerate(table.column_names):
            if name in indexes[:1] and not pd.api.types.is_integer_dtype(rows[position]):
                header[position] = "date"
    return Cells(header or [""], rows, tickers)


def _levels(name: str) -> list[str]:
    """Return the levels of a column's name. Pandas saves two levels as the text of a tuple."""
    if re.fullmatch(r"\('[^'\\\n\0]*'(, '[^'\\\n\0]*')+\)", name):
        return list(ast.literal_eval(name))
    return [re.sub(r"^__index_level_\d+__$", "", name)]


def _tabulate(
    rows: Iterable[tuple[int, list[str]]], counted: str, header: Header, path: Path, separator: str = ","
) -> Cells:
    """Build the table, dropping empty rows and repeated headers.

    Each item of `rows` is the number of a line or row, as `counted` says, and its cells.
    """
    width = len(header.titles)
    kept: dict[int, list[str]] = {}
    for number, row in rows:
        if len(row) > width and "".join(row[width:]).strip():
            raise InputError(
                f"{path}, {counted} {number}: the row has {len(row)} values and the header {width}. "
                f"Does a number hold an unquoted {separator!r}?"
            )
        # Exports that are joined end to end repeat their header.
        if "".join(row).strip() and (row[1:] != header.titles[1:] or not any(header.titles)):
            kept[number] = resized(row, width)
    check_row_count(len(kept), path)
    table = pd.DataFrame(list(kept.values()), pd.Index(list(kept), name=counted), range(width), dtype=str)
    return Cells(header.titles, table, header.tickers, header.is_assumed, separator)


def check_size(size: int, path: Path) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path} holds more than the limit of {MAX_FILE_BYTES >> 20} MB.")


def check_cell_count(cells: int, path: Path) -> None:
    if cells > _MAX_CELLS:
        raise InputError(f"{path} has more cells than the limit of {_MAX_CELLS:,}.")


def check_row_count(rows: int, path: Path) -> None:
    if rows > MAX_BARS:
        raise InputError(f"{path} has more rows than the limit of {MAX_BARS:,}.")
