"""Finds the tables in JSON at any depth, and writes the JSON again with other numbers.

A table may be a list of records or of arrays, a map from dates to records or numbers, a map of such maps, or
arrays of one length side by side. JSON lines are a list of records.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from backcheck.errors import InputError
from backcheck.guest.tables import Edits, in_type_of
from backcheck.market._cells import Cells, check_row_count
from backcheck.market._times import DATE_LIKE

_MAX_DEPTH = 12  # Yahoo's chart, the deepest known, has its arrays at a depth of 7.
_MAX_RECORD_DEPTH = 3
_SAMPLED_RECORDS = 50  # The titles of a list of records are taken from this many at each end.
_Container: TypeAlias = Any
_Slot: TypeAlias = tuple[_Container, Any]
"""A list or a dict, and the index or key of one value in it."""


@dataclass
class _Table:
    name: str
    titles: list[str]
    columns: list[list[_Slot]]
    row_holders: list[list[_Slot]]
    """The slots to delete in order to drop a row. Each list has a slot for each row."""


class JsonDocument:
    """JSON, or JSON lines."""

    def __init__(self, content: bytes, path: Path) -> None:
        self._content, self._path = content, path
        self._is_lines = False

    def read(self) -> list[Cells]:
        tables = []
        for table in _find_tables(self._load(), "", _MAX_DEPTH):
            row_count = len(table.columns[0])
            check_row_count(row_count, self._path)
            columns = {position: list(map(_scalar, slots)) for position, slots in enumerate(table.columns)}
            rows = pd.DataFrame(columns, pd.RangeIndex(1, row_count + 1, name="row"))
            tables.append(Cells(table.titles, rows, name=table.name))
        return tables

    def write(self, edits: Sequence[Edits]) -> bytes:
        root = self._load()
        for table, table_edits in zip(list(_find_tables(root, "", _MAX_DEPTH)), edits, strict=True):
            for column, rows, values in table_edits.cells():
                for row, value in zip(rows.tolist(), values.tolist(), strict=True):
                    container, key = table.columns[column][row]
                    container[key] = in_type_of(container[key], value, table_edits.decimal_point)
            for holders in table.row_holders:
                for row in table_edits.dropped[::-1]:
                    container, key = holders[row]
                    if isinstance(container, list) or key in container:
                        del container[key]
        return (
            "".join(f"{json.dumps(line)}\n" for line in root) if self._is_lines else json.dumps(root)
        ).encode()

    def _load(self) -> Any:
        try:
            if not self._is_lines:
                try:
                    return json.loads(self._content)
                except json.JSONDecodeError:
                    self._is_lines = True
            return [json.loads(line) for line in self._content.splitlines() if line.strip()]
        except (ValueError, RecursionError):
            raise InputError(f"{self._path} is not valid JSON.") from None


def _find_tables(node: Any, name: str, depth: int, titles: Sequence[str] = ()) -> Iterator[_Table]:
    """Yield the dated tables in a value. `titles` is a list of names beside it, which may be its header."""
    if not depth or not node or not isinstance(node, list | dict):
        return
    if table := _as_rows(node, name, titles) or _as_columns(node, name):
        yield table
        return
    children = list(node.items() if isinstance(node, dict) else ((name, child) for child in node))
    if isinstance(node, dict):
        titles = next((child for _, child in children if _is_list_of(child, str)), ())
        name = next((str(node[key]) for key in ("symbol", "ticker") if isinstance(node.get(key), str)), "")
    for key, child in children:
        yield from _find_tables(child, name or key, depth - 1, titles)


def _as_rows(node: Any, name: str, titles: Sequence[str]) -> _Table | None:
    """Return a list or a map whose items are rows as a table, or None if they are not dated rows."""
    keys = list(node) if isinstance(node, dict) else range(len(node))
    has_dated_keys = isinstance(node, dict) and _are_dates(keys)
    if isinstance(node, dict) and not (has_dated_keys or all(map(str.isdigit, node))):
        return None
    records = [node[key] for key in keys]
    holders = [(node, key) for key in keys]
    sample = [*records[:_SAMPLED_RECORDS], *records[-_SAMPLED_RECORDS:]]
    if any(isinstance(record, list | dict) for record in sample):
        paths = list(dict.fromkeys(path for record in sample for path in _paths(record, _MAX_RECORD_DEPTH)))
        holds_tables = any(_holds_table(record) for record in sample)
        if holds_tables or not (
            has_dated_keys
            or any(_are_dates([_scalar(_slot(record, path)) for record in sample]) for path in paths)
        ):
            return None
        columns = [[_slot(record, path) for record in records] for path in paths]
        header = [" ".join(key for key in path if isinstance(key, str)) for path in paths]
        if len(titles) == len(header) and not any(header):
            header = list(titles)
    elif has_dated_keys:
        columns, header = [holders], [name]
    else:
        return None
    if has_dated_keys:
        columns, header = [[(keys, row) for row in range(len(keys))], *columns], ["date", *header]
    return _Table(name, header, columns, [holders])


def _as_columns(node: Any, name: str) -> _Table | None:
    """Return a map whose items are columns as a table, or None if it has no column of dates."""
    if not isinstance(node, dict):
        return None
    maps = {
        title: child
        for title, child in node.items()
        if isinstance(child, dict) and _is_list_of(list(child.values()), None)
    }
    if maps:
        keys = list(dict.fromkeys(key for child in maps.values() for key in child))
        columns: list[list[_Slot]] = (
            [[(child, key) for key in keys] for child in maps.values()]
            if len(keys) <= 2 * max(map(len, maps.values()))
            else []
        )
        if columns and _are_dates(keys):
            return _Table(
                name, ["date", *maps], [[(keys, row) for row in range(len(keys))], *columns], columns
            )
        if (
            columns
            and all(map(str.isdigit, keys))
            and any(_are_dates(list(child.values())) for child in maps.values())
        ):
            return _Table(name, list(maps), columns, columns)
    dates = next((child for child in node.values() if _is_list_of(child, None) and _are_dates(child)), None)
    if dates is None:
        return None
    rows = range(len(dates))
    if (
        _is_list_of(node.get("data"), list)
        and len(node["data"]) == len(dates)
        and _is_list_of(node.get("columns"), str)
    ):
        columns = [[_slot(row, (column,)) for row in node["data"]] for column in range(len(node["columns"]))]
        holders = [[(array, row) for row in rows] for array in (dates, node["data"])]
        return _Table(name, ["date", *node["columns"]], [holders[0], *columns], holders)
    arrays = sorted(
        _arrays(node, "", len(dates), _MAX_RECORD_DEPTH + 2), key=lambda item: item[1] is not dates
    )
    columns = [[(array, row) for row in rows] for _, array in arrays]
    symbol = _scalar(_slot(node, ("meta", "symbol")))
    return (
        _Table(str(symbol or name), [title for title, _ in arrays], columns, columns)
        if len(arrays) > 1
        else None
    )


def _arrays(node: Any, title: str, length: int, depth: int) -> Iterator[tuple[str, list[Any]]]:
    """Yield each array of `length` plain values inside a value, with the key under which it stands."""
    if _is_list_of(node, None):
        if len(node) == length:
            yield title, node
    elif depth and isinstance(node, dict):
        for key, child in node.items():
            if key != "meta":
                yield from _arrays(child, key, length, depth - 1)
    elif depth and isinstance(node, list) and len(node) == 1:
        yield from _arrays(node[0], title, length, depth - 1)


def _paths(record: Any, depth: int) -> Iterator[tuple[Any, ...]]:
    """Yield the keys that lead to each plain value of a record."""
    if depth and isinstance(record, list | dict):
        for key, child in record.items() if isinstance(record, dict) else enumerate(record):
            if isinstance(child, dict):
                yield from ((key, *path) for path in _paths(child, depth - 1))
            elif not isinstance(child, list):
                yield (key,)


def _holds_table(record: Any) -> bool:
    """Return whether a record has a dated table inside it, and so is no row itself."""
    children = record.values() if isinstance(record, dict) else ()
    return any(
        _as_columns(record, "") or any(_find_tables(child, "", 2))
        for child in children
        if isinstance(child, list)
    )


def _slot(record: Any, path: tuple[Any, ...]) -> _Slot:
    for key in path[:-1]:
        record = record.get(key) if isinstance(record, dict) else None
    return record, path[-1]


def _scalar(slot: _Slot) -> Any:
    container, key = slot
    try:
        value = container[key] if isinstance(container, list | dict) else None
    except (LookupError, TypeError):
        return None
    return None if isinstance(value, list | dict) else value


def _is_list_of(node: Any, kind: type | None) -> bool:
    """Return whether a value is a list with items of one type. A `kind` of None stands for plain values."""
    if not isinstance(node, list) or not node:
        return False
    return isinstance(node[0], kind) if kind else not isinstance(node[0], list | dict)


def _are_dates(values: Sequence[Any]) -> bool:
    return all(DATE_LIKE.match(str(value)) for value in islice(values, _SAMPLED_RECORDS))
