"""Reads a table from Parquet or Feather, and writes it again with the same schema."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.feather
import pyarrow.ipc
import pyarrow.parquet

from backcheck.errors import InputError
from backcheck.guest.tables import Edits, edited_column, in_type_of
from backcheck.market._cells import Cells, check_cell_count, check_row_count, read_parquet, split_arrow


class ArrowDocument:
    """A Parquet or Feather file."""

    def __init__(self, content: bytes, path: Path) -> None:
        self._content, self._path = content, path
        self._is_parquet = content.startswith(b"PAR1")

    def read(self) -> list[Cells]:
        try:
            return [split_arrow(self._table())]
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            raise InputError(f"Cannot read {self._path}: {error}") from None

    def write(self, edits: Sequence[Edits]) -> bytes:
        [table_edits], table = edits, self._table()
        for column, rows, values in table_edits.cells():
            edited = _edited(table[column], rows, values, table_edits.decimal_point)
            table = table.set_column(
                column, table.field(column).with_type(edited.type).with_nullable(True), edited
            )
        if len(table_edits.dropped):
            table = table.take(np.delete(np.arange(len(table)), table_edits.dropped))
        buffer = io.BytesIO()
        if self._is_parquet:
            pyarrow.parquet.write_table(table, buffer, compression="none", use_dictionary=False)
        else:
            pyarrow.feather.write_feather(table, buffer, compression="uncompressed")
        return buffer.getvalue()

    def _table(self) -> pyarrow.Table:
        if self._is_parquet:
            return read_parquet(self._content, self._path)
        first_column = pyarrow.feather.read_table(pyarrow.BufferReader(self._content), [0], use_threads=False)
        check_row_count(len(first_column), self._path)
        columns = pyarrow.ipc.open_file(self._content).schema.names
        check_cell_count(len(first_column) * len(columns), self._path)
        return pyarrow.feather.read_table(pyarrow.BufferReader(self._content), use_threads=False)


def _edited(column: pyarrow.ChunkedArray, rows: np.ndarray, values: np.ndarray, point: str) -> pyarrow.Array:
    if pyarrow.types.is_floating(column.type) or pyarrow.types.is_integer(column.type):
        edited = edited_column(column.to_numpy(), rows, values)
        return pyarrow.array(edited, from_pandas=bool(column.null_count or np.isnan(values).any()))
    cells = column.cast("string").to_pylist()
    for row, value in zip(rows.tolist(), values.tolist(), strict=True):
        cells[row] = in_type_of(cells[row], value, point)
    text = pyarrow.array(cells, "string")
    return (text.cast("float64") if pyarrow.types.is_decimal(column.type) else text).cast(
        column.type, safe=False
    )
