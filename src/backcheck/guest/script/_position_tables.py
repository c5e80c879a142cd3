"""Collects each of a script's variables that may hold its positions, for the host to choose among.

Such a variable is a dated Series or DataFrame whose values are small enough to be weights. A long table, with
a row for each date and ticker, gives a table with a column for each ticker.
"""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from backcheck.guest.script._containers import attributes
from backcheck.guest.script._dates import Times
from backcheck.guest.script._searching import Searcher, own_times

_MAX_WEIGHT = 50
_MIN_ROWS = 6
_ROWS_COMPARED = 100
# These limits bound the time of the search and the size of the report.
_MAX_DEPTH, _MAX_ITEMS, _MAX_VALUES = 3, 30, 400
_MAX_TABLES, _MAX_CELLS = 60, 2_400_000
_POSITION_NAME = re.compile(r"(?i)weight|pos|h[eo]ld|alloc|expos|signal|pick|lever|leg|\bw\b|w_|_w\b")


def position_tables(scopes: Iterable[dict[str, Any]], searcher: Searcher) -> list[dict[str, Any]]:
    """Return the tables as fields for the report. The likeliest come first, in case not all fit."""
    visited: dict[int, object] = {}
    named_values = (
        named
        for variables in scopes
        for name, value in reversed(variables.items())
        for named in _pandas_values(name, value, searcher, visited)
    )
    frames = [
        frame for name, value in islice(named_values, _MAX_VALUES) for frame in _frames(name, value, searcher)
    ]
    tables: dict[bytes, dict[str, Any]] = {}
    cell_count = 0
    for _, times, frame in sorted(frames, key=lambda named: _unlikeliness(named[0], named[2])):
        size = frame.size + 2 * len(times)  # A time takes the room of two values.
        if len(tables) < _MAX_TABLES and cell_count + size <= _MAX_CELLS:
            packed_times, packed_values = times.astype("<M8[us]").tobytes(), frame.to_numpy("<f4").tobytes()
            if (digest := hashlib.sha256(packed_times + packed_values).digest()) not in tables:
                cell_count += size
                tables[digest] = {
                    "times": base64.b64encode(packed_times).decode(),
                    "columns": [str(label)[:100] for label in frame.columns],
                    "values": base64.b64encode(packed_values).decode(),
                }
    return list(tables.values())


def _unlikeliness(name: str, frame: pd.DataFrame) -> tuple[bool, float]:
    """Return a sort key. Positions have a telling name, and change less from row to row than returns do."""
    values = np.nan_to_num(frame.to_numpy()[-_ROWS_COMPARED:])
    change = np.abs(np.diff(values, axis=0)).sum() / (np.abs(values).sum() or 1)
    return not _POSITION_NAME.search(name), float(change)


def _pandas_values(
    name: str, value: Any, searcher: Searcher, visited: dict[int, object], depth: int = 0
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each table or series in a value or in its parts, with its name."""
    if name.startswith("__") or id(value) in visited or depth > _MAX_DEPTH:
        return
    visited[id(value)] = value  # Holding the value keeps its id from being reused.
    value = searcher.converted(value)
    parts: Iterable[tuple[Any, Any]] = ()
    if isinstance(value, pd.Series | pd.DataFrame):
        if len(value) >= _MIN_ROWS:
            yield name, pd.DataFrame(value)
    elif isinstance(value, dict):
        parts = value.items()
    elif isinstance(value, list | tuple):
        parts = enumerate(value)
    elif searcher.is_own_object(value):
        parts = attributes(value).items()
    for key, inner in list(islice(parts, _MAX_ITEMS)):
        yield from _pandas_values(f"{name} {key}", inner, searcher, visited, depth + 1)


def _frames(name: str, table: pd.DataFrame, searcher: Searcher) -> list[tuple[str, Times, pd.DataFrame]]:
    """Return the columns of a table that may be weights, with a name and their dates."""
    with suppress(TypeError, ValueError, IndexError):  # The script's tables may hold anything.
        numbers = table.infer_objects().select_dtypes(["number", "bool"]).astype("f4")
        largest = np.nan_to_num(np.abs(numbers.to_numpy()), posinf=0).max(axis=0)
        if not ((largest > 0) & (largest <= _MAX_WEIGHT)).any():
            return []
        numbers = numbers.loc[:, largest <= _MAX_WEIGHT]
        times = own_times(table)
        times = searcher.infer_times(len(table)) if times is None else times
        if times is None:
            return []
        tickers = _tickers(table) if len(pd.unique(times)) <= len(times) / 2 else None
        if tickers is None:
            return [(name, times, numbers)]
        long = numbers.set_axis(pd.MultiIndex.from_arrays([times, tickers]))
        wide = {label: column.unstack() for label, column in long.items()}
        return [(str(label), frame.index.to_numpy(), frame) for label, frame in wide.items()]
    return []


def _tickers(table: pd.DataFrame) -> Any:
    """Return the ticker of each row of a long table, or None. It is the text with the most values."""
    levels = (table.index.get_level_values(level) for level in range(table.index.nlevels))
    columns = (pd.Index(column) for _, column in table.items())
    texts = [
        values for values in (*levels, *columns) if isinstance(values[0], str) and own_times(values) is None
    ]
    return max(texts, key=lambda values: values.nunique(), default=None)
