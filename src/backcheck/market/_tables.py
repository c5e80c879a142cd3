"""A price file's table, under our own column names and with its prices as numbers."""

import csv
import io
import math
import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet

from backcheck.errors import InputError
from backcheck.market._bars import COLUMNS, MAX_BARS
from backcheck.runs import read_text

MAX_FILE_BYTES = 256 * 2**20
PRICES = COLUMNS[:4]

_HEADER_WITHIN_LINES = 100
_BLANKS = ("", "null", "nan", "na", "n/a", "#n/a", "none", "-")
_NAMES = {name: name for name in (*COLUMNS, "time")} | {
    "adjclose": "adj_close",
    "adjustedclose": "adj_close",
    "vol": "volume",
    "date": "date",
    "datetime": "date",
    "timestamp": "date",
}
_NEEDED = "A price file needs the columns Date (or Datetime), Open, High, Low and Close"


def read_table(path: Path) -> pd.DataFrame:
    """`date` as it stands in the file, and the rest as floats, with NaN for a blank.

    The index holds each row's place, such as `line 7`. Empty rows are left out.
    """
    table, separator = (_read_parquet(path), ",") if path.suffix.lower() == ".parquet" else _read_csv(path)
    if "date" in table and "time" in table:
        table["date"] = table["date"].astype(str) + " " + table["time"].astype(str)
    elif "time" in table:
        table["date"] = table["time"]
    if missing := [name.title() for name in ("date", *PRICES) if name not in table]:
        raise InputError(f"{path} has no {' or '.join(missing)} column. {_NEEDED}.")
    numbers = _numbers(table.drop(columns=["date", "time"], errors="ignore"), separator, path)
    return numbers.assign(date=table["date"])


def _our_names(header: Iterable[object]) -> list[str | None]:
    return [_NAMES.get(re.sub(r"[^a-z0-9]", "", str(name).lower())) for name in header]


def _named(table: pd.DataFrame, names: list[str | None], path: Path) -> pd.DataFrame:
    kept = {position: name for position, name in enumerate(names) if name}
    for name in kept.values():
        if names.count(name) > 1:
            raise InputError(f"{path} has more than one {name.title()} column. Keep one.")
    return table.iloc[:, list(kept)].set_axis(list(kept.values()), axis="columns")


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            _check_length(file.metadata.num_rows, path)
            table: pd.DataFrame = file.read().to_pandas()
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None
    if not {"date", "time"} & set(_our_names(table.columns)) and not isinstance(table.index, pd.RangeIndex):
        table = table.rename_axis("date").reset_index()
    table.index = "row " + pd.RangeIndex(1, len(table) + 1).astype(str)
    return _named(table, _our_names(table.columns), path).dropna(how="all")


def _read_csv(path: Path) -> tuple[pd.DataFrame, str]:
    text = read_text(path, max_bytes=MAX_FILE_BYTES)
    _check_length(text.count("\n") - _HEADER_WITHIN_LINES, path)
    try:
        header_line, separator, names = _find_header(text, path)
        body = io.StringIO("".join(text.split("\n", header_line)[header_line:]))
        rows = csv.reader(body, delimiter=separator, skipinitialspace=True)
        cells = {}
        for row in rows:
            if any(cell.strip() for cell in row[len(names) :]):
                raise InputError(
                    f"{path}, line {header_line + rows.line_num}: the row has {len(row)} values and the "
                    f"header {len(names)}. Does a number hold an unquoted {separator!r}?"
                )
            if any(cell.strip() for cell in row):
                cells[f"line {header_line + rows.line_num}"] = (row + [""] * len(names))[: len(names)]
    except csv.Error as error:
        raise InputError(f"Cannot read {path} as CSV: {error}.") from None
    table = pd.DataFrame(list(cells.values()), index=list(cells), columns=range(len(names)), dtype=str)
    return _named(table, names, path), separator


def _find_header(text: str, path: Path) -> tuple[int, str, list[str | None]]:
    for number, line in enumerate(text.split("\n", _HEADER_WITHIN_LINES)[:_HEADER_WITHIN_LINES], 1):
        for separator in ",;\t|":
            header = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = _our_names(header)
            if len(set(names) - {None}) >= 2 and set(names) & set(PRICES):
                if not header[0].strip() and not {"date", "time"} & set(names):
                    names[0] = "date"  # How pandas writes an unnamed index.
                return number, separator, names
    raise InputError(f"{path} has no header row. {_NEEDED}, separated by commas, semicolons or tabs.")


def _check_length(rows: int, path: Path) -> None:
    if rows > MAX_BARS:
        raise InputError(f"{path} has more rows than the limit of {MAX_BARS:,}.")


def _numbers(table: pd.DataFrame, separator: str, path: Path) -> pd.DataFrame:
    texts = {
        name: table[name].astype(str).fillna("").str.replace("[\\s\u00a0\u202f$€£']", "", regex=True)
        for name in table
        if not pd.api.types.is_numeric_dtype(table[name])
    }
    point, grouping = (",", ".") if _has_decimal_comma(texts.values(), separator, path) else (".", ",")
    digits = rf"(?:\d{{1,3}}(?:[{grouping}]\d{{3}})+|\d+)(?:[{point}]\d*)?|[{point}]\d+"
    for name, text in texts.items():
        is_blank = text.str.lower().isin(_BLANKS)
        is_valid = is_blank | text.str.fullmatch(rf"[+-]?(?:{digits})(?:[eE][+-]?\d+)?")
        if not is_valid.all():
            place = is_valid.idxmin()
            value = table.at[place, name]
            raise InputError(f"{path}, {place}: {str(name).title()} is {value!r:.60}, which is not a number.")
        table[name] = text.str.replace(grouping, "").str.replace(point, ".").mask(is_blank, "nan")
    table = table.astype(float)
    if (is_infinite := table.abs().eq(math.inf).any(axis=1)).any():
        raise InputError(f"{path}, {is_infinite.idxmax()}: a value is infinite.")
    return table


def _has_decimal_comma(columns: Iterable["pd.Series[str]"], separator: str, path: Path) -> bool:
    """Whether `1,234` is a little over one. Some value that cannot be grouped thousands decides."""
    columns = list(columns)

    def shows(pattern: str) -> bool:
        return any(column.str.contains(pattern).any() for column in columns)

    for point, grouping in ((".", ","), (",", ".")):
        not_thousands = rf"[{point}](?:\d\d?|\d{{4,}})(?:[eE].*)?$|(?:^-?0|\d{{4}})[{point}]\d+$"
        if shows(rf"{not_thousands}|[{grouping}]\d{{3}}[{point}{grouping}]\d"):
            return point == ","
    if separator != "," and any(
        column.name in PRICES and column.str.contains(",").any() for column in columns
    ):
        raise InputError(
            f"{path}: prices such as 1,234 are ambiguous: the comma could mark decimals or thousands. "
            "Write them with a decimal point and no grouping."
        )
    return False
