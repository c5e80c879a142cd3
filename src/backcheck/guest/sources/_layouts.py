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
    """The cells of one column that are multiplied."""

    column: int
    is_volume: bool
    rows: list[int]
    multipliers: Floats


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
        if (multipliers := variation.multipliers(cells.asset)) is None:
            continue
        rows, by_row = np.array(cells.rows), multipliers[cells.bar_of_row]
        for field, column in enumerate(cells.columns):
            if column is not None and (differs := by_row[:, field] != 1).any():
                yield _Change(column, field == _VOLUME, rows[differs].tolist(), by_row[differs, field])


def _render_text(file: File, changes: list[_Change]) -> bytes:
    """Rewrite only the changed numbers, so that every quote, space and line ending stays."""
    lines = io.StringIO(file.content.decode(file.encoding), newline="").readlines()
    changes_by_line = defaultdict(list)
    for column, is_volume, rows, multipliers in changes:
        for row, multiplier in zip(rows, multipliers.tolist(), strict=True):
            changes_by_line[row].append((column, is_volume, multiplier))
    first = start = min(changes_by_line)
    reader = csv.reader(lines[first:], delimiter=file.separator, skipinitialspace=True)
    for values in reader:
        end = first + reader.line_num
        if start in changes_by_line:
            record = "".join(lines[start:end])
            body = record.rstrip("\r\n")
            cells = _cells_as_written(body, values, file.separator)
            for column, is_volume, multiplier in changes_by_line[start]:
                if column < len(cells):
                    cells[column] = _scale_cell(cells[column], multiplier, file.decimal_point, is_volume)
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


def _scale_cell(cell: str, multiplier: float, point: str, is_volume: bool) -> str:
    """Multiply the number in a cell, keeping the quotes, currency sign and grouping."""
    if point == ".":
        try:
            number = float(cell) * multiplier
        except ValueError:
            pass
        else:
            return f"{number:.0f}" if is_volume and "." not in cell else f"{number:#.13g}"
    if (match := _NUMBER.search(cell)) is None:
        return cell
    grouping = next((mark for mark in match[0] if mark in _GROUPING_MARKS and mark != point), "")
    number = float(match[0].replace(grouping, "").replace(point, ".")) * multiplier
    digits = f"{number:_.0f}" if is_volume and point not in match[0] else f"{number:_.10f}"
    return cell[: match.start()] + digits.replace(".", point).replace("_", grouping) + cell[match.end() :]


def _render_parquet(file: File, changes: list[_Change]) -> bytes:
    table = pd.read_parquet(io.BytesIO(file.content))
    for column, is_volume, rows, multipliers in changes:
        original = table.iloc[:, column]
        values = original.to_numpy(float, copy=True)
        values[rows] *= multipliers
        keeps_type = is_volume or original.dtype == "f4"
        table.isetitem(column, values.astype(original.to_numpy().dtype) if keeps_type else values)
    table.to_parquet(written := io.BytesIO())
    return written.getvalue()


def _render_workbook(file: File, changes: list[_Change]) -> bytes:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(file.content), data_only=True)
    for column, is_volume, rows, multipliers in changes:
        for row, multiplier in zip(rows, multipliers.tolist(), strict=True):
            cell = book[file.sheet].cell(row + 1, column + 1)
            if isinstance(cell.value, str):
                cell.value = _scale_cell(cell.value, multiplier, file.decimal_point, is_volume)
            elif isinstance(cell.value, int | float):
                cell.value *= multiplier
    book.save(written := io.BytesIO())
    return written.getvalue()
