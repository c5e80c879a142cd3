"""The series that a plain script leaves behind: in its variables, its functions' and what it compounds."""

import ast
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial, wraps
from itertools import islice
from numbers import Real
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd

from backcheck.guest.loading import strategy_line
from backcheck.guest.notes import numba_functions
from backcheck.guest.request import STRATEGY_FILE
from backcheck.guest.script._dates import Times, as_times, is_date, times_of_table
from backcheck.guest.script._series import Series

ENTERED = "__backcheck_entered__"
_DEEPEST, _WIDEST = 4, 300
_VALUES_KEPT = 2_000_000


def with_entries(tree: ast.Module) -> ast.Module:
    """The code with each function handing over its frame, whose variables then outlive the call."""
    skipped = numba_functions(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node not in skipped and node.name != "next":
            call = ast.increment_lineno(ast.parse(f"{ENTERED}()").body[0], node.lineno - 1)
            node.body.insert(ast.get_docstring(node) is not None, call)
    return tree


class Variables:
    """`calendars` are the times of the bars that the script was served."""

    def __init__(self, names: dict[str, Any], calendars: list[Times], own_modules: set[str]) -> None:
        self._names, self._served, self._own_modules = names, calendars, own_modules
        kept = min(max(_VALUES_KEPT // max(map(len, calendars), default=2000), 8), 1000)
        self._frames: dict[str, deque[FrameType]] = defaultdict(lambda: deque(maxlen=kept))
        self._compounded: dict[int, deque[tuple[Any, float]]] = defaultdict(lambda: deque(maxlen=kept))

    def entered(self) -> None:
        frame = sys._getframe(1)
        self._frames[frame.f_code.co_name].append(frame)

    def watch_compounding(self) -> None:
        """As in `print((1 + position * move).prod() - 1)`, where no variable holds the returns."""

        def watched(method: Callable[..., Any], offset: float) -> Callable[..., Any]:
            @wraps(method)
            def call(series: Any, *arguments: Any, **options: Any) -> Any:
                caller = sys._getframe(1)
                if series.dtype.kind == "f" and (offset or caller.f_code.co_filename == STRATEGY_FILE):
                    self._compounded[strategy_line(caller) or 0].append((series, offset))
                return method(series, *arguments, **options)

            return call

        for name, offset in (("prod", 1), ("cumprod", 1), ("sum", 0), ("cumsum", 0)):
            setattr(pd.Series, name, watched(getattr(pd.Series, name), offset))

    def scopes(self) -> Iterator[tuple[str, dict[str, Any]]]:
        yield "", self._names
        for function, frames in list(self._frames.items()):
            for number, frame in reversed(list(enumerate(frames, 1))):
                yield f" in {function}()" + f", call {number}" * (len(frames) > 1), dict(frame.f_locals)

    def series(self, wanted: str | None = None) -> Iterator[Series]:
        """Every one or, more quickly, those that may have the name `wanted`."""
        seen: dict[int, object] = {}
        for place, names in self.scopes():
            if wanted is None or wanted.endswith(place):
                for name, value in list(names.items()):
                    if not name.startswith("__"):
                        yield from self.within(name, place, value, wanted, seen)
        for line, calls in list(self._compounded.items()):
            for number, (series, offset) in reversed(list(enumerate(calls, 1))):
                name = f"what line {line} {'compounds' if offset else 'sums'}" + f", pass {number}" * (
                    len(calls) > 1
                )
                if wanted in (None, name):
                    yield Series(
                        name, series.to_numpy(float) - offset, partial(self._times, series), line=line
                    )

    def within(
        self, path: str, place: str, value: Any, wanted: str | None, seen: dict[int, object], depth: int = 0
    ) -> Iterator[Series]:
        if id(value) in seen or depth > _DEEPEST or not (wanted is None or wanted.startswith(path)):
            return
        if wanted is None:
            seen[id(value)] = value
        with suppress(TypeError, ValueError):
            value = _tabulated(value)
            if (
                isinstance(value, pd.Series)
                and value.dtype == object
                and isinstance(value.iloc[-1:].sum(), Real)
            ):
                value = value.astype(float)
        if isinstance(value, pd.DataFrame):
            yield from self._columns(path, place, value)
        elif isinstance(value, pd.Series) and value.dtype.kind in "fiu":
            yield Series(path + place, value.to_numpy(float, na_value=np.nan), partial(self._times, value))
        else:
            for step, part in islice(self._parts(value), _WIDEST):
                yield from self.within(path + step, place, part, wanted, seen, depth + 1)

    def calendar(self, length: int, *, from_the_start: bool = False) -> Times | None:
        """Dates for a series that has none: the last so many of the shortest calendar that is long enough."""
        fitting = [times for times in self._calendars if length - 1 <= len(times) < 1.35 * length + 60]
        if not fitting or length < 30:
            return None
        times = min(fitting, key=len)
        return times if from_the_start else np.concatenate([times[:1], times])[-length:]

    @cached_property
    def _calendars(self) -> list[Times]:
        by_length: dict[int, Times] = {}
        for _, names in islice(self.scopes(), 50):
            for value in names.values():
                if isinstance(value, pd.DataFrame | pd.Series | pd.Index) and len(value) not in by_length:
                    index = value.index if isinstance(value, pd.Series) else value
                    times = times_of_table(index) if isinstance(index, pd.DataFrame) else as_times(index)
                    if times is not None:
                        by_length[len(times)] = times
        return [*by_length.values(), *self._served]

    def _times(self, values: Any) -> Times | None:
        times = times_of_table(values) if isinstance(values, pd.DataFrame) else as_times(values.index)
        return self.calendar(len(values)) if times is None else times

    def _columns(self, path: str, place: str, table: pd.DataFrame) -> Iterator[Series]:
        find_times, columns = cache(partial(self._times, table)), []
        for label, column in islice(table.items(), _WIDEST):
            if isinstance(label, tuple) and not any(label[1:]):
                label = label[0]
            if column.dtype.kind in "fiu" or column.dtype == object:
                with suppress(TypeError, ValueError):
                    columns.append(column.to_numpy(float, na_value=np.nan))
                    yield Series(f"{path}[{label!r}]{place}", columns[-1], find_times)
        if len(columns) == table.shape[1] > 1:
            sums = np.where(np.isnan(columns).all(axis=0), np.nan, np.nansum(columns, axis=0))
            yield Series(f"{path}.sum(axis=1){place}", sums, find_times)

    def _parts(self, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, dict | pd.Series):
            yield from ((f"[{key!r}]", part) for key, part in list(value.items()))
        elif isinstance(value, list | tuple):
            yield from ((f"[{number}]", part) for number, part in enumerate(value))
        elif self.is_own(value):
            yield from ((f".{name}", part) for name, part in list(vars(value).items()))

    def is_own(self, value: Any) -> bool:
        """Whether it is an instance of one of the script's classes."""
        return str(type(value).__module__).partition(".")[0] in self._own_modules and hasattr(
            value, "__dict__"
        )


def _tabulated(value: Any) -> Any:
    """Lists, arrays and records as pandas would hold them; anything else as it is."""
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
    if isinstance(last, pd.Series | np.ndarray) and last.size == 1:  # From a column with two names.
        return pd.Series([np.asarray(each, float).item() for each in value])
    fields = last.values() if isinstance(last, dict) else last if isinstance(last, tuple | list) else None
    if (
        fields is not None
        and len(fields) < 30
        and all(np.ndim(each) == 0 or np.size(each) == 1 for each in fields)
    ):
        return pd.DataFrame(list(value))
    return value
