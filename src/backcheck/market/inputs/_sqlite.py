"""Reads the tables of an SQLite database, and writes a copy of it with other numbers.

The database is opened in memory, and none of its views or triggers is ever run.
"""

import math
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from backcheck.errors import InputError
from backcheck.guest.tables import Edits
from backcheck.market._bars import MAX_BARS
from backcheck.market._cells import Cells, check_row_count

# These two bytes of the header say whether there is a write-ahead log, which a database in memory cannot use.
_JOURNAL_BYTES = slice(18, 20)


class _Table(NamedTuple):
    """A table's quoted names, and the key of each of its rows."""

    name: str
    columns: list[str]
    key_condition: str
    keys: list[tuple[Any, ...]]


class SqliteDocument:
    """An SQLite database."""

    def __init__(self, content: bytes, path: Path) -> None:
        self._content = bytearray(content)
        self._content[_JOURNAL_BYTES] = b"\1\1"
        self._path = path
        self._tables: list[_Table] = []

    def read(self) -> list[Cells]:
        listing = "SELECT name, wr FROM pragma_table_list WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
        with self._connect() as database:
            return [self._read_table(database, *table) for table in sorted(database.execute(listing))]

    def write(self, edits: Sequence[Edits]) -> bytes:
        with self._connect() as database:
            for [trigger] in database.execute(
                "SELECT name FROM sqlite_schema WHERE type = 'trigger'"
            ).fetchall():
                database.execute(f"DROP TRIGGER {_quoted(trigger)}")
            for table, table_edits in zip(self._tables, edits, strict=True):
                for column, rows, values in table_edits.cells():
                    database.executemany(
                        f"UPDATE OR IGNORE {table.name} SET {table.columns[column]} = ? "
                        f"WHERE {table.key_condition}",
                        (
                            (None if math.isnan(value) else value, *table.keys[row])
                            for row, value in zip(rows.tolist(), values.tolist(), strict=True)
                        ),
                    )
                dropped = (table.keys[row] for row in table_edits.dropped)
                database.executemany(f"DELETE FROM {table.name} WHERE {table.key_condition}", dropped)
            database.commit()
            return database.serialize()

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(":memory:")) as database:
                database.deserialize(self._content)
                database.executescript("PRAGMA trusted_schema = OFF; PRAGMA ignore_check_constraints = ON")
                yield database
        except sqlite3.Error as error:
            raise InputError(f"Cannot read {self._path} as SQLite: {error}.") from None

    def _read_table(self, database: sqlite3.Connection, name: str, lacks_row_ids: bool) -> Cells:
        described = database.execute("SELECT name, pk FROM pragma_table_info(?)", [name]).fetchall()
        titles = [title for title, _ in described]
        keys = [_quoted(title) for title, is_key in described if is_key] if lacks_row_ids else ["_rowid_"]
        columns = list(map(_quoted, titles))
        records = database.execute(f"SELECT {', '.join(keys + columns)} FROM {_quoted(name)}").fetchmany(
            MAX_BARS + 1
        )
        check_row_count(len(records), self._path)
        condition = " AND ".join(f"{key} = ?" for key in keys)
        self._tables.append(
            _Table(_quoted(name), columns, condition, [record[: len(keys)] for record in records])
        )
        rows = pd.DataFrame(
            [record[len(keys) :] for record in records],
            pd.RangeIndex(1, len(records) + 1, name="row"),
            range(len(titles)),
        )
        return Cells(titles, rows, name=name)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
