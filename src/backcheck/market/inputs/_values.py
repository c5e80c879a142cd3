"""Reads the numbers in a table whose columns may hold anything, and rounds new numbers for writing."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from backcheck.guest.tables import NUMBER
from backcheck.market._asset import Floats
from backcheck.market._cells import Cells
from backcheck.market._numbers import find_decimal_point, parse_numbers
from backcheck.market._times import DATE_LIKE

_SAMPLE_SIZE = 20
_NUMBER_LIKE = re.compile(rf"\W*{NUMBER.pattern}\W*[KkMmBb]?")
_MAX_INVALID_FRACTION = 0.1  # A column of numbers may have a few remarks, such as "suspended".

# An altered number keeps this many digits. A reader then gets exactly the same float from its text, even
# pandas, whose own parser is exact only up to 15 digits.
_DIGITS = 15
# For each value of a float's exponent bits, the power of ten that makes a whole number of `_DIGITS` digits.
_SCALES = 10.0 ** np.clip(_DIGITS - np.ceil((np.arange(2048) - 1022) * np.log10(2)), 0, 300)


def sample_cells(column: "pd.Series[Any]") -> list[str]:
    """Return the text of a few cells that are not blank, from all over a column."""
    spread = column.array[:: max(len(column) // _SAMPLE_SIZE, 1)]
    cells = [text for cell in spread if pd.notna(cell) and (text := str(cell).strip())]
    return cells or [str(cell) for cell in column[column.notna() & (column != "")].iloc[:_SAMPLE_SIZE]]


def decimal_point(cells: Cells, path: Path) -> str:
    """Return a table's decimal mark. Raises `InputError` if it is ambiguous."""
    if cells.plain_start is not None:
        return "."
    positions = [
        position
        for position, column in cells.rows.items()
        if not pd.api.types.is_numeric_dtype(column) and _may_hold_numbers(column)
    ]
    return find_decimal_point(pd.DataFrame(), cells.rows[positions], cells.separator, path)


def read_column(column: "pd.Series[Any]", point: str) -> Floats | None:
    """Return a column's numbers with NaN for any other cell, or None if it does not hold numbers."""
    if column.dtype.kind in "bmM" or not (pd.api.types.is_numeric_dtype(column) or _may_hold_numbers(column)):
        return None
    numbers, is_invalid = parse_numbers(column, point, with_units=True)
    if is_invalid.sum() > _MAX_INVALID_FRACTION * len(numbers):
        return None
    return np.where(np.isinf(numbers), np.nan, numbers) if np.isinf(numbers).any() else numbers


def rounded(values: Floats) -> Floats:
    """Return values that survive being written as text and read again."""
    scales = _SCALES.take(values.view(np.int64) >> 52 & 0x7FF)
    return np.asarray(np.rint(values * scales) / scales)


def _may_hold_numbers(column: "pd.Series[Any]") -> bool:
    cells = sample_cells(column)
    # A whole number may look like an epoch, but one with points or dashes that looks like a date is one.
    numbers = [
        cell
        for cell in cells
        if _NUMBER_LIKE.fullmatch(cell) and (cell.removesuffix(".0").isdigit() or not DATE_LIKE.match(cell))
    ]
    return bool(numbers) and len(numbers) >= sum(any(map(str.isdigit, cell)) for cell in cells) / 2
