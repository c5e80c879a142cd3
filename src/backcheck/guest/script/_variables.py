"""Collects the numeric series in a user's script, any of which may be its equity curve or its returns.

A series may be in a global variable, or in a local variable of a function call that has finished. It may also
be a pandas Series on which the script called `prod`, `sum`, `cumprod` or `cumsum`. Each series gets a
`Reference`, which says where it was found.
"""

import ast
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial, wraps
from itertools import islice
from numbers import Real
from types import FrameType
from typing import Any, Literal

import numpy as np
import pandas as pd

from backcheck.guest.location import Location, audited_file, calling_location
from backcheck.guest.notes import hook_statement, numba_functions
from backcheck.guest.prices import Assets
from backcheck.guest.script._dates import Times, as_times, is_date, times_of_table
from backcheck.guest.script._series import Series
from backcheck.guest.script.reference import Part, Path, Reference

KEEP_FRAME = "__backcheck_keep_frame__"
"""The name by which instrumented code reaches `Variables.keep_frame`."""

# These limits bound the time and the memory that a search through nested data or many calls takes.
_MAX_DEPTH = 4
_MAX_WIDTH = 300
_MAX_RECORD_FIELDS = 30
_BARS_KEPT_PER_FUNCTION = 2_000_000
_MIN_CALLS_KEPT = 8
_MAX_CALLS_KEPT = 1000
_SCOPES_SEARCHED_FOR_DATES = 50
# A series without dates is given the dates of one of the script's tables. The table may be somewhat longer,
# because the series may have lost its first rows to an indicator's warm-up.
_MIN_LENGTH_TO_INFER_DATES = 30
_MAX_WARM_UP_FRACTION = 0.35
_EXTRA_WARM_UP_BARS = 60


def with_kept_frames(tree: ast.Module) -> ast.Module:
    """Make each function save its stack frame, so that its local variables outlive the call."""
    skipped = numba_functions(tree)
    for node in ast.walk(tree):
        # Skip `next`: a framework calls it on every bar, and that backtest's result is recorded elsewhere.
        if isinstance(node, ast.FunctionDef) and node not in skipped and node.name != "next":
            position = 0 if ast.get_docstring(node) is None else 1
            node.body.insert(position, hook_statement(f"{KEEP_FRAME}()", node.lineno))
    return tree


class Variables:
    """Gives access to a script's data.

    `assets` grows as the script is given prices. `own_modules` holds the
    module names of the script and of the user's files that it imports.
    """

    def __init__(self, script_globals: dict[str, Any], assets: Assets, own_modules: set[str]) -> None:
        self._globals = script_globals
        self._assets = assets
        self._own_modules = own_modules
        # The frames of the latest calls, by the function's name.
        self._frames: dict[str, deque[FrameType]] = defaultdict(lambda: deque(maxlen=self._calls_kept()))
        # The latest Series that were compounded or summed, by the source location that did so.
        self._aggregated: dict[Location | None, deque[tuple[Literal["product", "sum"], Any]]] = defaultdict(
            lambda: deque(maxlen=self._calls_kept())
        )

    def _calls_kept(self) -> int:
        bar_count = self._assets.most_bars
        return min(max(_BARS_KEPT_PER_FUNCTION // bar_count, _MIN_CALLS_KEPT), _MAX_CALLS_KEPT)

    def keep_frame(self) -> None:
        frame = sys._getframe(1)
        self._frames[frame.f_code.co_name].append(frame)

    def watch_aggregation(self) -> None:
        """Keep each Series that is compounded or summed.

        In `print((1 + df.ret * df.signal).prod())`, for example, no variable holds the strategy's returns.
        """

        def watched(method: Callable[..., Any], kind: Literal["product", "sum"]) -> Callable[..., Any]:
            @wraps(method)
            def call(series: Any, *arguments: Any, **options: Any) -> Any:
                caller = sys._getframe(1)
                # Libraries take sums all the time, so only the script's own sums count.
                if series.dtype.kind == "f" and (kind == "product" or audited_file(caller) is not None):
                    self._aggregated[calling_location(caller)].append((kind, series))
                return method(series, *arguments, **options)

            return call

        for name in ("prod", "cumprod", "sum", "cumsum"):
            setattr(
                pd.Series, name, watched(getattr(pd.Series, name), "product" if "prod" in name else "sum")
            )

    def scopes(self) -> Iterator[tuple[Reference, dict[str, Any]]]:
        """Yield the globals and then each function's locals, starting with the function's latest call.

        Each dict of variables comes with a `Reference` that identifies the scope and has an empty path.
        """
        yield Reference("variable"), self._globals
        for function, frames in list(self._frames.items()):
            for number, frame in reversed(list(enumerate(frames, 1))):
                occurrence = number if len(frames) > 1 else None
                yield Reference("variable", function=function, occurrence=occurrence), dict(frame.f_locals)

    def series(self, wanted: Reference | None = None) -> Iterator[Series]:
        """Yield every series.

        If `wanted` refers to a particular series, save time by skipping most of the others.
        """
        visited: dict[int, object] = {}
        for scope, variables in self.scopes():
            if wanted is None or wanted._replace(path=()) == scope:
                for name, value in list(variables.items()):
                    if not name.startswith("__"):
                        reference = scope.extended(Part("name", name))
                        yield from self.series_in(reference, value, wanted and wanted.path, visited)
        for location, calls in list(self._aggregated.items()):
            for number, (kind, series) in reversed(list(enumerate(calls, 1))):
                reference = Reference(kind, location=location, occurrence=number if len(calls) > 1 else None)
                if wanted in (None, reference):
                    values = series.to_numpy(float)
                    yield self._series(reference, values - 1 if kind == "product" else values, series)

    def series_in(
        self,
        reference: Reference,
        value: Any,
        wanted: Path | None = None,
        visited: dict[int, object] | None = None,
    ) -> Iterator[Series]:
        """Yield the series in one value and in its parts. If `wanted` is given, follow only that path."""
        visited = {} if visited is None else visited
        depth = len(reference.path) - 1
        if id(value) in visited or depth > _MAX_DEPTH or (wanted and wanted[: depth + 1] != reference.path):
            return
        if wanted is None:
            visited[id(value)] = value  # Holding the value keeps its id from being reused.
        with suppress(TypeError, ValueError):
            value = _as_pandas(value)
            if (
                isinstance(value, pd.Series)
                and value.dtype == object
                and isinstance(value.iloc[-1:].sum(), Real)
            ):
                value = value.astype(float)
        if isinstance(value, pd.DataFrame):
            yield from self._columns(reference, value)
        elif isinstance(value, pd.Series) and value.dtype.kind in "fiu":
            yield self._series(reference, value.to_numpy(float, na_value=np.nan), value)
        else:
            for part, inner in islice(self._parts(value), _MAX_WIDTH):
                yield from self.series_in(reference.extended(part), inner, wanted, visited)

    def infer_times(self, length: int, *, from_the_start: bool = False) -> Times | None:
        """Return `length` dates for a series that has none, or None if no calendar is about that long.

        A calendar is the dates of one of the script's tables or assets. The shortest calendar that fits is
        chosen, and its last `length` dates are returned. With `from_the_start`, all its dates are returned.
        """
        longest = (1 + _MAX_WARM_UP_FRACTION) * length + _EXTRA_WARM_UP_BARS
        fitting = [times for times in self._calendars if length - 1 <= len(times) < longest]
        if not fitting or length < _MIN_LENGTH_TO_INFER_DATES:
            return None
        times = min(fitting, key=len)
        # The first date is repeated for a series that has one extra value, such as the starting capital.
        return times if from_the_start else np.concatenate([times[:1], times])[-length:]

    def is_own_object(self, value: Any) -> bool:
        """Return whether a value is an instance of a class that the script or one of its modules defines."""
        package = str(type(value).__module__).partition(".")[0]
        return package in self._own_modules and hasattr(value, "__dict__")

    @cached_property
    def _calendars(self) -> list[Times]:
        by_length: dict[int, Times] = {}
        for _, variables in islice(self.scopes(), _SCOPES_SEARCHED_FOR_DATES):
            for value in variables.values():
                is_new = (
                    isinstance(value, pd.DataFrame | pd.Series | pd.Index) and len(value) not in by_length
                )
                if is_new and (times := _own_times(value)) is not None:
                    by_length[len(times)] = times
        return [*by_length.values(), *(asset.times for asset in self._assets)]

    def _times(self, data: Any) -> Times | None:
        times = _own_times(data)
        return self.infer_times(len(data)) if times is None else times

    def _series(self, reference: Reference, values: Any, data: Any) -> Series:
        return Series(reference, values, partial(self._times, data), isinstance(data.index, pd.DatetimeIndex))

    def _columns(self, reference: Reference, table: pd.DataFrame) -> Iterator[Series]:
        """Yield each numeric column and, if all are numeric, their sum, which may be a portfolio's value."""
        find_times = cache(partial(self._times, table))
        has_date_index = isinstance(table.index, pd.DatetimeIndex)
        columns = []
        for label, column in islice(table.items(), _MAX_WIDTH):
            if isinstance(label, tuple) and not any(label[1:]):
                label = label[0]
            if column.dtype.kind in "fiu" or column.dtype == object:
                with suppress(TypeError, ValueError):
                    columns.append(column.to_numpy(float, na_value=np.nan))
                    yield Series(
                        reference.extended(Part.subscript(label)), columns[-1], find_times, has_date_index
                    )
        if len(columns) == table.shape[1] > 1:
            sums = np.where(np.isnan(columns).all(axis=0), np.nan, np.nansum(columns, axis=0))
            yield Series(reference.extended(Part("row_sum")), sums, find_times, has_date_index)

    def _parts(self, value: Any) -> Iterator[tuple[Part, Any]]:
        if isinstance(value, dict | pd.Series):
            yield from ((Part.subscript(key), inner) for key, inner in list(value.items()))
        elif isinstance(value, list | tuple):
            yield from ((Part.subscript(number), inner) for number, inner in enumerate(value))
        elif self.is_own_object(value):
            yield from ((Part("attribute", name), inner) for name, inner in list(vars(value).items()))


def _own_times(data: Any) -> Times | None:
    if isinstance(data, pd.DataFrame):
        return times_of_table(data)
    return as_times(data.index if isinstance(data, pd.Series) else data)


def _as_pandas(value: Any) -> Any:
    """Convert an array, a list of numbers or records, or a dict keyed by date to a pandas object.

    Return anything else unchanged.
    """
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.ndim in (1, 2):
        return pd.Series(value.reshape(-1)) if value.size == len(value) else pd.DataFrame(value)
    if not isinstance(value, list | deque | dict) or len(value) < 2:
        return value
    if isinstance(value, dict):
        key, first = next(iter(value.items()))
        if not is_date(key):
            return value
        return pd.DataFrame.from_dict(value, orient="index") if isinstance(first, dict) else pd.Series(value)
    last = value[-1]
    if isinstance(last, Real):
        return pd.Series(list(value), dtype=float)
    if isinstance(last, pd.Series | np.ndarray) and last.size == 1:
        # With yfinance's two-level columns, each value is a Series of one number.
        return pd.Series([np.asarray(item, float).item() for item in value])
    if isinstance(last, dict | tuple | list) and len(last) < _MAX_RECORD_FIELDS:
        fields = last.values() if isinstance(last, dict) else last
        if all(np.ndim(field) == 0 or np.size(field) == 1 for field in fields):
            return pd.DataFrame(list(value))
    return value
