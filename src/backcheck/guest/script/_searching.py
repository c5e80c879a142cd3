"""Searches one value of a script for numeric series, and finds their dates.

The value may be a table, a list, a dict or one of the script's own objects, nested to some depth.
"""

import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from backcheck.guest.script._containers import as_pandas, attributes
from backcheck.guest.script._dates import Times, as_times, times_of_table
from backcheck.guest.script._series import Series
from backcheck.guest.script.job import Floats
from backcheck.guest.script.reference import Part, Path, Reference

# These limits bound the time and the memory that a search through nested data takes.
_MAX_DEPTH = 5
_MAX_WIDTH = 300
_MAX_GROUPS = 30
_MAX_TRADE_COLUMNS = 12
_BACKTEST_CLASS = re.compile("Backtest|Portfolio|Simulat")
# These frameworks' runs are recorded as they are made, so their objects need no search.
_WATCHED = ("backtrader", "backtesting", "vectorbt", "bt")
# A series without dates is given the dates of one of the script's tables. The table may be somewhat longer,
# because the series may have lost its first rows to an indicator's warm-up.
_MIN_LENGTH_TO_INFER_DATES = 30
_MAX_WARM_UP_FRACTION = 0.35
_EXTRA_WARM_UP_BARS = 60


class Searcher:
    """Finds the series in values.

    `own_modules` holds the module names of the script and of the user's files that it imports. `calendars`
    is a function that returns the dates of the script's tables and assets. `exit_times` is a function that
    returns the dates of values that are the profits of trades, and None for any others.
    """

    def __init__(
        self,
        own_modules: set[str],
        calendars: Callable[[], list[Times]],
        exit_times: Callable[[Floats], Times | None],
    ) -> None:
        self._exit_times = exit_times
        self._own_modules = own_modules
        self._calendars = calendars

    def series_in(
        self,
        reference: Reference,
        value: Any,
        wanted: Path | None = None,
        visited: dict[int, object] | None = None,
    ) -> Iterator[Series]:
        """Yield the series in one value and in its parts. If `wanted` is given, follow only that path."""
        visited = {} if visited is None else visited
        depth = len(reference.path)
        if id(value) in visited or depth > _MAX_DEPTH or (wanted and wanted[:depth] != reference.path):
            return
        if wanted is None:
            visited[id(value)] = value  # Holding the value keeps its id from being reused.
        value = self.converted(value)
        if isinstance(value, pd.DataFrame):
            yield from self._columns(reference, value, wanted)
            if not wanted or any(part.kind == "group" for part in wanted[depth : depth + 1]):
                for name, rows in _groups(value):
                    yield from self._columns(reference.extended(Part("group", name)), rows, wanted)
        elif isinstance(value, pd.Series) and value.dtype.kind in "fiu":
            values = value.to_numpy(float, na_value=np.nan)
            yield Series(reference, values, partial(self._times, value), _has_date_index(value))
        else:
            for part, inner in islice(self._parts(value), _MAX_WIDTH):
                yield from self.series_in(reference.extended(part), inner, wanted, visited)

    def converted(self, value: Any) -> Any:
        """Return a value as a pandas object if it can be one, or else as it is."""
        with suppress(Exception):  # The script's containers may hold anything.
            return as_pandas(value, self.is_own_object)
        return value

    def infer_times(self, length: int, *, from_the_start: bool = False) -> Times | None:
        """Return `length` dates for a series that has none, or None if no calendar is about that long.

        The shortest calendar that fits is chosen, and its last `length` dates are returned. With
        `from_the_start`, all its dates are returned.
        """
        if length < _MIN_LENGTH_TO_INFER_DATES:
            return None
        longest = (1 + _MAX_WARM_UP_FRACTION) * length + _EXTRA_WARM_UP_BARS
        fitting = [times for times in self._calendars() if length - 1 <= len(times) < longest]
        if not fitting:
            return None
        times = min(fitting, key=len)
        # The first date is repeated for a series that has one extra value, such as the starting capital.
        return times if from_the_start else np.concatenate([times[:1], times])[-length:]

    def is_own_object(self, value: Any) -> bool:
        """Return whether a value is of the script's own class, or holds a backtest of an unknown library."""
        package = str(type(value).__module__).partition(".")[0]
        is_unwatched_backtest = _BACKTEST_CLASS.search(type(value).__name__) and package not in _WATCHED
        if package not in self._own_modules and not is_unwatched_backtest:
            return type(value) is SimpleNamespace
        return hasattr(value, "__dict__") or dataclasses.is_dataclass(value)

    def _times(self, data: Any) -> Times | None:
        """Return the dates of a Series or a table: its own, those of its trades, or a calendar's."""
        if (times := own_times(data)) is not None:
            return times
        columns = (column for _, column in data.items()) if isinstance(data, pd.DataFrame) else [data]
        for values in map(_as_floats, islice(columns, _MAX_TRADE_COLUMNS)):
            if values is not None and (times := self._exit_times(values)) is not None:
                return times
        return self.infer_times(len(data))

    def _columns(self, reference: Reference, table: pd.DataFrame, wanted: Path | None) -> Iterator[Series]:
        """Yield each numeric column and, if all are numeric, their sum, which may be a portfolio's value."""
        find_times = cache(partial(self._times, table))
        columns = []
        # Taking a table's numbers at once is far quicker than taking a Series for each column.
        is_numeric = not wanted and all(kind == np.float64 for kind in table.dtypes)
        numbers = table.iloc[:, :_MAX_WIDTH].to_numpy().T if is_numeric else None
        for position, label in enumerate(table.columns[:_MAX_WIDTH]):
            if isinstance(label, tuple) and not any(label[1:]):
                label = label[0]
            column_reference = reference.extended(Part.subscript(label))
            if wanted and wanted not in (column_reference.path, reference.extended(Part("row_sum")).path):
                continue
            values = _as_floats(table.iloc[:, position]) if numbers is None else numbers[position]
            if values is not None:
                columns.append(values)
                yield Series(column_reference, values, find_times, _has_date_index(table))
        if len(columns) == table.shape[1] > 1:
            sums = np.where(np.isnan(columns).all(axis=0), np.nan, np.nansum(columns, axis=0))
            yield Series(reference.extended(Part("row_sum")), sums, find_times, _has_date_index(table))

    def _parts(self, value: Any) -> Iterable[tuple[Part, Any]]:
        if isinstance(value, dict | pd.Series):
            return ((Part.subscript(key), inner) for key, inner in list(islice(value.items(), _MAX_WIDTH)))
        if isinstance(value, list | tuple):
            return ((Part.subscript(number), inner) for number, inner in enumerate(value))
        if self.is_own_object(value):
            return ((Part("attribute", name), inner) for name, inner in attributes(value).items())
        return ()


def own_times(data: Any) -> Times | None:
    """Return the dates that a table, a Series or an index has of its own."""
    if isinstance(data, pd.DataFrame):
        return times_of_table(data)
    return as_times(data.index if isinstance(data, pd.Series) else data)


def _as_floats(column: Any) -> Floats | None:
    if column.dtype.kind in "fiu" or column.dtype == object:
        with suppress(TypeError, ValueError):
            return np.asarray(column.to_numpy(float, na_value=np.nan))
    return None


def _has_date_index(data: Any) -> bool:
    return isinstance(data.index, pd.DatetimeIndex)


def _groups(table: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Split a long table, which has a row for each date and ticker, into a table for each ticker."""
    if len(table) < 2 * _MIN_LENGTH_TO_INFER_DATES or (_has_date_index(table) and table.index.is_unique):
        return []
    texts: list[Any] = [table.iloc[:, place] for place, kind in enumerate(table.dtypes) if kind.kind == "O"]
    levels = [table.index.get_level_values(level) for level in range(table.index.nlevels)]
    for names in (*texts, *levels):
        if not isinstance(next(iter(names)), str):
            continue
        with suppress(TypeError, ValueError):  # A column may mix text with lists.
            codes, uniques = pd.factorize(names)
            if 1 < len(uniques) <= _MAX_GROUPS and _has_repeated_dates(table):
                return [(str(name)[:100], table[codes == code]) for code, name in enumerate(uniques)]
    return []


def _has_repeated_dates(table: pd.DataFrame) -> bool:
    times = times_of_table(table)
    return times is not None and 2 * len(pd.unique(times)) <= len(times) + _EXTRA_WARM_UP_BARS
