"""Rewrites a script's price file with other prices, keeping the file's own layout.

Two kinds of change are made. Corrections replace bad values in the file. The prices are then scaled by the
multipliers in the `Variation`, which holds the settings of one run. The audit varies the multipliers in order
to see how the script responds.
"""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from backcheck.guest.prices import File
from backcheck.guest.script.job import Floats, Variation

_THOUSANDS_SEPARATORS = ".,'\u2019\u00a0\u202f "
_NUMBER = re.compile(rf"\d[\d{_THOUSANDS_SEPARATORS}]*\d(?:[eE][+-]?\d+)?|\d")
_VOLUME_INDEX = 4  # The position of the volume in (open, high, low, close, volume, Adj Close).


class _Change(NamedTuple):
    """A new value for some cells of one column: the old value times a multiplier, or a replacement."""

    column: int
    is_volume: bool
    is_replacement: bool
    rows: list[int]
    numbers: Floats
    """The multiplier or the replacement for each of `rows`."""


def render_file(file: File, variation: Variation) -> bytes:
    """Return the file's bytes with the prices of this variation."""
    changes = list(_find_changes(file, variation))
    if not changes:
        return file.content
    if file.suffix == ".parquet":
        return _render_parquet(file, changes)
    return _render_workbook(file, changes) if file.sheet else _render_text(file, changes)


def _find_changes(file: File, variation: Variation) -> Iterator[_Change]:
    for cells in file.cells:
        corrections = (
            np.frombuffer(cells.corrections).reshape(-1, len(cells.columns)) if cells.corrections else None
        )
        for numbers, is_replacement in ((corrections, True), (variation.multipliers(cells.asset), False)):
            if numbers is None:
                continue
            rows, by_row = np.array(cells.rows), numbers[cells.bar_of_row]
            differs = ~np.isnan(by_row) if is_replacement else by_row != 1
            for field, column in enumerate(cells.columns):
                if column is not None and (changed := differs[:, field]).any():
                    yield _Change(
                        column,
                        field == _VOLUME_INDEX,
                        is_replacement,
                        rows[changed].tolist(),
                        by_row[changed, field],
                    )


def _render_text(file: File, changes: list[_Change]) -> bytes:
    """Rewrite only the changed numbers, so that every quote, space and line ending is preserved."""
    lines = io.StringIO(file.content.decode(file.encoding), newline="").readlines()
    changes_by_line = defaultdict(list)
    for change in changes:
        for row, number in zip(change.rows, change.numbers.tolist(), strict=True):
            changes_by_line[row].append((change, number))
    # A quoted cell may hold a line break, so one record spans the lines from `start` to `end`.
    first = start = min(changes_by_line)
    reader = csv.reader(lines[first:], delimiter=file.separator, skipinitialspace=True)
    for values in reader:
        end = first + reader.line_num
        if start in changes_by_line:
            record = "".join(lines[start:end])
            body = record.rstrip("\r\n")
            cells = _cells_as_written(body, values, file.separator)
            for change, number in changes_by_line[start]:
                if change.column < len(cells):
                    cell = _change_cell(cells[change.column], change, number, file.decimal_point)
                    cells[change.column] = f'"{cell}"' if file.separator in cell and '"' not in cell else cell
            lines[start:end] = [file.separator.join(cells) + record[len(body) :]] + [""] * (end - start - 1)
        start = end
    return "".join(lines).encode(file.encoding)


def _cells_as_written(record: str, values: list[str], separator: str) -> list[str]:
    """Split a CSV record into its cells' raw text, quotes included. `values` are the cells as parsed."""
    pieces = record.split(separator)
    if len(pieces) == len(values):
        return pieces
    remaining = iter(pieces)
    return [separator.join(islice(remaining, value.count(separator) + 1)) for value in values]


def _change_cell(cell: str, change: _Change, number: float, decimal_point: str) -> str:
    """Multiply or replace the number in a cell, keeping its quotes, currency sign and separators."""
    if decimal_point == ".":
        try:
            old_value = float(cell)
        except ValueError:
            pass
        else:
            value = number if change.is_replacement else old_value * number
            return f"{value:.0f}" if change.is_volume and "." not in cell else f"{value:#.13g}"
    if change.is_replacement:  # A replacement is always positive, so drop the old value's minus sign.
        cell = cell.replace("-", "")
    if (match := _NUMBER.search(cell)) is None:
        return cell
    thousands_separator = next(
        (mark for mark in match[0] if mark in _THOUSANDS_SEPARATORS and mark != decimal_point), ""
    )
    old_value = float(match[0].replace(thousands_separator, "").replace(decimal_point, "."))
    value = number if change.is_replacement else old_value * number
    digits = f"{value:_.0f}" if change.is_volume and decimal_point not in match[0] else f"{value:_.10f}"
    return (
        cell[: match.start()]
        + digits.replace(".", decimal_point).replace("_", thousands_separator)
        + cell[match.end() :]
    )


def _render_parquet(file: File, changes: list[_Change]) -> bytes:
    table = pd.read_parquet(io.BytesIO(file.content))
    for column, is_volume, is_replacement, rows, numbers in changes:
        original = table.iloc[:, column]
        values = original.to_numpy(float, copy=True)
        values[rows] = numbers if is_replacement else values[rows] * numbers
        keeps_type = is_volume or original.dtype == "f4"
        table.isetitem(column, values.astype(original.to_numpy().dtype) if keeps_type else values)
    table.to_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def _render_workbook(file: File, changes: list[_Change]) -> bytes:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(file.content), data_only=True)
    sheet = book[file.sheet]
    for change in changes:
        for row, number in zip(change.rows, change.numbers.tolist(), strict=True):
            cell = sheet.cell(row + 1, change.column + 1)
            if isinstance(cell.value, str):
                cell.value = _change_cell(cell.value, change, number, file.decimal_point)
            elif isinstance(cell.value, int | float):
                cell.value = number if change.is_replacement else cell.value * number
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()
