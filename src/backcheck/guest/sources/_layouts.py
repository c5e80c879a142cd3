"""A price file again, in its own layout, with other prices."""

import io
import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from backcheck.guest.script.job import File, Floats, Variation

_NUMBER = re.compile(r"\d[\d.,'\u00a0\u202f ]*\d(?:[eE][+-]?\d+)?|\d")
_VOLUME = 4


def rendered(file: File, trial: Variation) -> bytes:
    changes = list(_changes(file, trial))
    if not changes:
        return file.content
    render = {".parquet": _parquet, ".xlsx": _workbook, ".xlsm": _workbook}.get(file.suffix, _text)
    return render(file, changes)


def _changes(file: File, trial: Variation) -> Iterator[tuple[int, bool, list[int], Floats]]:
    """A column, whether it holds volumes, and the rows in it that change, with their multipliers."""
    for cells in file.cells:
        if (multipliers := trial.multipliers(cells.asset)) is None:
            continue
        rows, by_row = np.array(cells.rows), multipliers[cells.bar_of_row]
        for field, column in enumerate(cells.columns):
            if column is not None and (differs := by_row[:, field] != 1).any():
                yield column, field == _VOLUME, rows[differs].tolist(), by_row[differs, field]


def _text(file: File, changes: list[tuple[int, bool, list[int], Floats]]) -> bytes:
    text = file.content.decode()
    lines = re.split(r"(\r\n|\r|\n)", text)
    outside_quotes = re.compile(re.escape(file.separator) + r'(?=(?:[^"]*"[^"]*")*[^"]*$)')
    split: Callable[[str], list[str]] = outside_quotes.split
    table = [split(line) if '"' in line else line.split(file.separator) for line in lines[::2]]
    for column, is_volume, rows, multipliers in changes:
        for row, multiplier in zip(rows, multipliers.tolist(), strict=True):
            if column < len(cells := table[row]):
                cells[column] = _scaled(cells[column], multiplier, file.decimal_point, is_volume)
    lines[::2] = map(file.separator.join, table)
    return "".join(lines).encode()


def _scaled(cell: str, multiplier: float, point: str, is_volume: bool) -> str:
    """Quotes, a currency sign and grouping stay, since the script may count on them."""
    if point == ".":
        try:
            number = float(cell) * multiplier
        except ValueError:
            pass
        else:
            return f"{number:.0f}" if is_volume and "." not in cell else f"{number:#.13g}"
    if (found := _NUMBER.search(cell)) is None:
        return cell
    grouping = next((each for each in found[0] if each in ".,'\u00a0\u202f " and each != point), "")
    number = float(found[0].replace(grouping, "").replace(point, ".")) * multiplier
    digits = f"{number:_.{0 if is_volume and point not in found[0] else 10}f}"
    return cell[: found.start()] + digits.replace(".", point).replace("_", grouping) + cell[found.end() :]


def _parquet(file: File, changes: list[tuple[int, bool, list[int], Floats]]) -> bytes:
    table = pd.read_parquet(io.BytesIO(file.content))
    for column, is_volume, rows, multipliers in changes:
        before = table.iloc[:, column]
        values = before.to_numpy(float, copy=True)
        values[rows] *= multipliers
        table.isetitem(
            column, values.astype(before.to_numpy().dtype) if is_volume or before.dtype == "f4" else values
        )
    table.to_parquet(written := io.BytesIO())
    return written.getvalue()


def _workbook(file: File, changes: list[tuple[int, bool, list[int], Floats]]) -> bytes:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(file.content), data_only=True)
    sheet = max(book.worksheets, key=lambda each: each.max_row)
    for column, is_volume, rows, multipliers in changes:
        for row, multiplier in zip(rows, multipliers.tolist(), strict=True):
            cell = sheet.cell(row + 1, column + 1)
            if isinstance(cell.value, str):
                cell.value = _scaled(cell.value, multiplier, file.decimal_point, is_volume)
            elif isinstance(cell.value, int | float):
                cell.value *= multiplier
    book.save(written := io.BytesIO())
    return written.getvalue()
