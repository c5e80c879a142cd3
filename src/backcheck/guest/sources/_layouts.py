"""This module writes a script's price file again with other prices, in the file's own layout."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from backcheck.guest.script.job import File, Floats, Variation

_GROUPING_MARKS = ".,'\u2019\u00a0\u202f "
_NUMBER = re.compile(rf"\d[\d{_GROUPING_MARKS}]*\d(?:[eE][+-]?\d+)?|\d")
_VOLUME = 4  # The position of the volume among an asset's six values.


class _Change(NamedTuple):
    """A new value for some cells of one column: the old value times a multiplier, or a replacement."""

    column: int
    is_volume: bool
    is_replacement: bool
    rows: list[int]
    numbers: Floats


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
                        field == _VOLUME,
                        is_replacement,
                        rows[changed].tolist(),
                        by_row[changed, field],
                    )


def _render_text(file: File, changes: list[_Change]) -> bytes:
    """Rewrite only the changed numbers, so that every quote, space and line ending stays."""
    lines = io.StringIO(file.content.decode(file.encoding), newline="").readlines()
    changes_by_line = defaultdict(list)
    for change in changes:
        for row, number in zip(change.rows, change.numbers.tolist(), strict=True):
            changes_by_line[row].append((change, number))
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
    """Return the text, quotes included, from which the csv module read each of a record's `values`."""
    pieces = record.split(separator)
    if len(pieces) == len(values):
        return pieces
    remaining = iter(pieces)
    return [separator.join(islice(remaining, value.count(separator) + 1)) for value in values]


def _change_cell(cell: str, change: _Change, number: float, point: str) -> str:
    """Change the number in a cell, keeping the quotes, currency sign and grouping."""
    if point == ".":
        try:
            written = float(cell)
        except ValueError:
            pass
        else:
            value = number if change.is_replacement else written * number
            return f"{value:.0f}" if change.is_volume and "." not in cell else f"{value:#.13g}"
    if change.is_replacement:  # A replacement is above 0, and the value that it replaces may not be.
        cell = cell.replace("-", "")
    if (match := _NUMBER.search(cell)) is None:
        return cell
    grouping = next((mark for mark in match[0] if mark in _GROUPING_MARKS and mark != point), "")
    written = float(match[0].replace(grouping, "").replace(point, "."))
    value = number if change.is_replacement else written * number
    digits = f"{value:_.0f}" if change.is_volume and point not in match[0] else f"{value:_.10f}"
    return cell[: match.start()] + digits.replace(".", point).replace("_", grouping) + cell[match.end() :]


def _render_parquet(file: File, changes: list[_Change]) -> bytes:
    table = pd.read_parquet(io.BytesIO(file.content))
    for column, is_volume, is_replacement, rows, numbers in changes:
        original = table.iloc[:, column]
        values = original.to_numpy(float, copy=True)
        values[rows] = numbers if is_replacement else values[rows] * numbers
        keeps_type = is_volume or original.dtype == "f4"
        table.isetitem(column, values.astype(original.to_numpy().dtype) if keeps_type else values)
    table.to_parquet(written := io.BytesIO())
    return written.getvalue()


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
    book.save(written := io.BytesIO())
    return written.getvalue()
