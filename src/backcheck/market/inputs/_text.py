"""Reads a table from CSV or other delimited text, and writes it again in its own layout and encoding."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute as compute

from backcheck.errors import InputError
from backcheck.guest.tables import Edits, in_type_of
from backcheck.market._cells import Cells, find_encoding, read_plain, split_text
from backcheck.market._headers import find_dated_header

_SAMPLE_BYTES = 2**12
_BINARY = re.compile(rb"\0\0\0\0|[\x01-\x08]{2}")


class TextDocument:
    """Text that may be a table. Anything else that has no known format ends up here, and has no tables."""

    def __init__(self, content: bytes, path: Path) -> None:
        self._path = path
        self.read_content: Callable[[], bytes] = lambda: content
        """Gives the text. Its owner may replace this, to keep the text out of memory."""

    def read(self) -> list[Cells]:
        content = self.read_content()
        if _BINARY.search(content, 0, _SAMPLE_BYTES):
            return []
        cells = split_text(content, self._path, self._encoding(), find_dated_header)
        if cells is None:
            return []
        self._lines = cells.rows.index
        self._layout = replace(cells, rows=pd.DataFrame())  # The cells themselves would take much memory.
        self._kinds = [dtype.kind for dtype in cells.rows.dtypes]
        return [cells]

    def _encoding(self) -> str:
        """Return the text's encoding. One that is unknown, such as GBK, is kept byte for byte as Latin-1."""
        try:
            return find_encoding(self.read_content(), self._path)
        except InputError:
            return "latin_1"

    def write(self, edits: Sequence[Edits]) -> bytes:
        [table_edits] = edits
        start = self._layout.plain_start
        if start is not None and all(self._kinds[column] in "fi" for column in table_edits.packed_cells):
            return self._write_plain(table_edits, start)
        return self._write_records(table_edits)

    def _write_plain(self, edits: Edits, start: int) -> bytes:
        """Rewrite whole columns at once, which is possible if no cell is quoted."""
        content, width, separator = self.read_content(), len(self._kinds), self._layout.separator
        table = read_plain(content, start, separator, width, range(width))
        columns = [column.combine_chunks() for column in table.columns]
        for column, rows, values in edits.cells():
            is_whole = (values == np.rint(values)) & (np.abs(values) < 2**53)
            stays_whole = self._kinds[column] == "i" and is_whole.all()
            text = pyarrow.array(values.astype(int) if stays_whole else values, from_pandas=True).cast(
                "string"
            )
            # A reader takes a column's type from its first rows, so it must look the same throughout.
            if self._kinds[column] == "f" and is_whole.any():
                text = _with_decimal_point(text)
            is_changed = np.zeros(len(table), bool)
            is_changed[rows] = True
            columns[column] = compute.replace_with_mask(
                columns[column], pyarrow.array(is_changed), text.fill_null("")
            )
            if self._kinds[column] == "i" and not stays_whole:
                columns[column] = _with_decimal_point(columns[column])
        ending = re.compile(rb"\r\n?|\n|$").search(content, start)
        columns[-1] = compute.binary_join_element_wise(
            columns[-1], "", (ending and ending[0].decode()) or "\n"
        )
        lines = compute.binary_join_element_wise(*columns, separator)
        if len(edits.dropped):
            lines = lines.take(np.delete(np.arange(len(lines)), edits.dropped))
        size = compute.sum(compute.binary_length(lines)).as_py()
        return b"".join([content[:start], lines.buffers()[2][:size] if size else b""])

    def _write_records(self, edits: Edits) -> bytes:
        """Rewrite only the changed numbers, so that every quote, space and line ending is preserved."""
        separator, encoding = self._layout.separator, self._layout.encoding
        lines = io.StringIO(self.read_content().decode(encoding), newline="").readlines()
        line_of_row = self._lines.to_numpy() - 1
        dropped = set(line_of_row[edits.dropped].tolist())
        changes = defaultdict(list)
        for column, rows, values in edits.cells():
            for line, value in zip(line_of_row[rows].tolist(), values.tolist(), strict=True):
                changes[line].append((column, value))
        # A quoted cell may hold a line break, so one record spans the lines from `start` to `end`.
        first = start = min([*changes, *dropped])
        reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True)
        for parsed in reader:
            end, record = first + reader.line_num, ""
            if start not in dropped:
                record = self._edit_record(
                    "".join(lines[start:end]), parsed, changes.get(start, []), edits.decimal_point
                )
            lines[start:end] = [record] + [""] * (end - start - 1)
            start = end
        return "".join(lines).encode(encoding)

    def _edit_record(
        self, record: str, parsed: list[str], changes: list[tuple[int, float]], point: str
    ) -> str:
        if not changes:
            return record
        separator, body = self._layout.separator, record.rstrip("\r\n")
        cells = _cells_as_written(body, parsed, separator)
        for column, value in changes:
            if column < len(cells):
                cell = str(in_type_of(cells[column], value, point) or "")
                cells[column] = f'"{cell}"' if separator in cell.lstrip(" ") and '"' not in cell else cell
        return separator.join(cells) + record[len(body) :]


def _with_decimal_point(text: pyarrow.Array) -> pyarrow.Array:
    return compute.if_else(
        compute.ascii_is_decimal(text), compute.binary_join_element_wise(text, ".0", ""), text
    )


def _cells_as_written(record: str, parsed: list[str], separator: str) -> list[str]:
    """Split a CSV record into its cells' raw text, quotes included. `parsed` are the cells as parsed."""
    pieces = re.split("(?<=[^ ]) ", record) if separator == " " else record.split(separator)
    if len(pieces) == len(parsed):
        return pieces
    remaining = iter(pieces)
    return [separator.join(islice(remaining, cell.count(separator) + 1)) for cell in parsed]
