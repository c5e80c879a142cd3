"""Defines the plain data by which the host hands a program its inputs, such as files and HTTP replies.

The host finds the dated tables in each input, and works out how a run alters them. Arrays travel as bytes,
since the sandbox may have another release of NumPy.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

_THOUSANDS_SEPARATORS = ".,'\u2019\u00a0\u202f "
NUMBER = re.compile(rf"-?(?:\d[\d{_THOUSANDS_SEPARATORS}]*\d|[.,]?\d+)(?:[eE][+-]?\d+)?")
_UNITS = {"k": 1e3, "m": 1e6, "b": 1e9}


@dataclass(frozen=True)
class Input:
    """A file or an HTTP reply. If its bytes differ between runs, they are asked for by `key`."""

    key: str
    size: int
    content: bytes | None = None
    """The bytes, if every run gets the same. Runs can then share their work up to a later input."""


@dataclass(frozen=True)
class Edits:
    """The changes that one run makes to one table. Rows and columns are counted from 0."""

    packed_cells: dict[int, tuple[bytes | int, bytes]] = field(default_factory=dict)
    """For each column that changes, its changed rows and their new values. NaN empties a cell.

    Adjacent rows are given by the number of the first.
    """
    packed_dropped: bytes = b""
    decimal_point: str = "."
    """The mark that the table uses in numbers that it holds as text."""

    @property
    def dropped(self) -> np.ndarray:
        """The rows that are left out."""
        return np.frombuffer(self.packed_dropped, np.int32)

    def cells(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield each column that changes, with its changed rows and their new values."""
        for column, (rows, packed) in self.packed_cells.items():
            values = np.frombuffer(packed)
            yield (
                column,
                np.arange(rows, rows + len(values))
                if isinstance(rows, int)
                else np.frombuffer(rows, np.int32),
                values,
            )

    def __bool__(self) -> bool:
        return bool(self.packed_cells or self.packed_dropped)


@dataclass(frozen=True)
class Unwritten:
    """An input that only the sandbox can write with other numbers, and the edits to make to each table."""

    format: Literal["pickle", "workbook"]
    content: bytes
    edits: dict[str, Edits] | None
    """The edits by the table's name. None means that the host has yet to be told a pickle's tables."""


@dataclass(frozen=True)
class TableSample:
    """Enough of a table to find its columns in a DataFrame that a reader made of it."""

    row_count: int
    titles: list[str]
    rows: list[int]
    values: dict[int, list[float]]
    """The unaltered values in `rows` of each column that a run may change."""


def edited_column(column: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return a copy of a column with new values in some rows. It keeps its type, if that can hold them."""
    keeps_type = column.dtype.kind == "f" or _fit(values, column.dtype)
    edited = column.astype(column.dtype if keeps_type else float)
    edited[rows] = values
    return edited


def _fit(values: np.ndarray, integer_type: np.dtype) -> bool:
    """Return whether values are whole numbers that an integer type can hold."""
    limits = np.iinfo(integer_type)
    return bool(((values == np.rint(values)) & (values >= limits.min) & (values < limits.max)).all())


def in_type_of(old: object, value: float, decimal_point: str = ".") -> float | str | None:
    """Return a new value for a cell, as text or a whole number if the old one was. NaN gives None."""
    if math.isnan(value):
        return None
    if isinstance(old, str):
        return _rewrite_number(old, value, decimal_point)
    return int(value) if isinstance(old, int) and value.is_integer() else value


def _rewrite_number(cell: str, value: float, point: str) -> str:
    """Replace the number in a cell, keeping its quotes, currency sign, separators and unit."""
    if (match := NUMBER.search(cell)) is None:
        return cell
    before, old, after = cell[: match.start()], match[0], cell[match.end() :]
    value /= _UNITS.get(after[:1].lower(), 1)
    grouping = next((mark for mark in old if mark in _THOUSANDS_SEPARATORS and mark != point), "")
    digits = f"{int(value):_}" if value.is_integer() and point not in old else f"{value:_}"
    return (
        before.replace("-", "").replace("+", "") + digits.replace(".", point).replace("_", grouping) + after
    )
