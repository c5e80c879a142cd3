"""Handles the formats that only the sandbox writes: workbooks, and pickles, which only the sandbox reads too.

Unpickling can run any code. So the guest decodes a pickle, and describes its tables as JSON, which is
validated here.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Base64Bytes, BaseModel, Field, ValidationError

from backcheck.errors import InputError
from backcheck.guest.tables import Edits, Unwritten
from backcheck.market._cells import Cells, check_row_count, split_workbook
from backcheck.market._headers import find_dated_header, split_levels

_Name = Annotated[str, Field(max_length=200)]


class WorkbookDocument:
    """An Excel or OpenDocument workbook. Each sheet may hold a table."""

    def __init__(self, content: bytes, path: Path) -> None:
        self._content, self._path = content, path

    def read(self) -> list[Cells]:
        sheets = split_workbook(self._content, self._path, find_dated_header)
        self._row_numbers = {sheet.name: sheet.rows.index.to_numpy(np.int32) - 1 for sheet in sheets}
        return sheets

    def write(self, edits: Sequence[Edits]) -> Unwritten:
        """Return the edits with their rows counted from the top of each sheet."""
        by_sheet = {}
        for (name, numbers), sheet_edits in zip(self._row_numbers.items(), edits, strict=True):
            cells: dict[int, tuple[bytes | int, bytes]] = {
                column: (numbers[rows].tobytes(), values.tobytes())
                for column, rows, values in sheet_edits.cells()
            }
            by_sheet[name] = Edits(cells, numbers[sheet_edits.dropped].tobytes(), sheet_edits.decimal_point)
        return Unwritten("workbook", self._content, by_sheet)


class _Column(BaseModel):
    levels: Annotated[list[_Name], Field(min_length=1, max_length=8)]
    kind: Literal["numbers", "times", "text"]
    packed: Base64Bytes = b""
    """Floats, or times in microseconds."""
    zone: _Name | None = None
    text: list[str] = []

    def values(self) -> "np.ndarray | pd.Index[pd.Timestamp] | list[str]":
        if self.kind != "times":
            return self.text if self.kind == "text" else np.frombuffer(self.packed, "<f8")
        times = pd.DatetimeIndex(np.frombuffer(self.packed, "<M8[us]"))
        return times.tz_localize("UTC").tz_convert(self.zone) if self.zone else times


class _Frame(BaseModel):
    name: _Name
    columns: Annotated[list[_Column], Field(min_length=1)]


class _Description(BaseModel):
    frames: list[_Frame]
    has_other_dates: bool


class PickleDocument:
    """A pickle. It has no tables until `decode` is given the guest's description of them."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.is_decoded = False
        self._tables: list[Cells] = []

    def decode(self, description: bytes, path: Path) -> bool:
        """Take in the guest's description of the tables, and return whether they hold all the dates.

        Raises `InputError` if the description is invalid.
        """
        self.is_decoded = True
        try:
            described = _Description.model_validate_json(description)
            self._tables = [_as_cells(frame, path) for frame in described.frames]
        except (ValidationError, ValueError, LookupError, OSError):
            raise InputError(f"{path} is a pickle whose tables could not be taken apart.") from None
        return not described.has_other_dates

    def read(self) -> list[Cells]:
        tables, self._tables = self._tables, []
        return tables

    def write(self, edits: Sequence[Edits]) -> Unwritten:
        by_number = {str(number): table_edits for number, table_edits in enumerate(edits)}
        return Unwritten("pickle", self.content, by_number if self.is_decoded else None)


def _as_cells(frame: _Frame, path: Path) -> Cells:
    rows = pd.DataFrame({position: column.values() for position, column in enumerate(frame.columns)})
    check_row_count(len(rows), path)
    header, tickers = split_levels([column.levels for column in frame.columns])
    return Cells(header, rows.set_axis(pd.RangeIndex(1, len(rows) + 1, name="row")), tickers, name=frame.name)
