"""Collects the numeric series in a user's script, any of which may be its equity curve or its returns.

A series may be in a global variable, or in a local variable of a function call that has finished. It may be
in a variable that the script has since overwritten, as a loop over tickers does. It may also be a pandas
Series or table on which the script called `prod`, `sum`, `cumprod` or `cumsum`. Each series gets a
`Reference`, which says where it was found.
"""

import ast
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import wraps
from itertools import islice
from types import FrameType
from typing import Any, Generic, Literal, TypeVar

import pandas as pd

from backcheck.guest.location import Location, audited_file, calling_location
from backcheck.guest.notes import hook_statement, numba_functions
from backcheck.guest.prices import Assets
from backcheck.guest.script._dates import Times
from backcheck.guest.script._searching import Searcher, own_times
from backcheck.guest.script._series import Series
from backcheck.guest.script._trade_dates import TradeDates
from backcheck.guest.script.job import Floats
from backcheck.guest.script.reference import Part, Reference

VARIABLES = "__backcheck_variables__"
"""The name by which instrumented code reaches its `Variables`."""

# These limits bound the memory that many calls take.
_BARS_KEPT_PER_FUNCTION = 2_000_000
_MIN_CALLS_KEPT = 8
_MAX_CALLS_KEPT = 1000
_SCOPES_SEARCHED_FOR_DATES = 50
# A statement that runs more often is in a loop over bars or trades, and not over tickers or ideas.
_MAX_SNAPSHOTS_PER_STATEMENT = 40
_MAX_SNAPSHOTS = 300
# A wider table has a column for each asset, and is too slow to search more than once.
_MAX_SNAPSHOT_COLUMNS = 60
_MAX_AGGREGATED_COLUMNS = 4

_Item = TypeVar("_Item")


def with_variable_hooks(tree: ast.Module, file: str, wanted: set[Location | None] | None) -> ast.Module:
    """Make each function save its stack frame, and each loop save its variables as it repeats.

    If `wanted` is given, only the loops at those locations do so.
    """
    skipped = {node for function in numba_functions(tree) for node in ast.walk(function)}
    for node in ast.walk(tree):
        if node in skipped:
            continue
        # Skip `next`: a framework calls it on every bar, and that backtest's result is recorded elsewhere.
        if isinstance(node, ast.FunctionDef) and node.name != "next":
            position = 0 if ast.get_docstring(node) is None else 1
            node.body.insert(position, hook_statement(f"{VARIABLES}.keep_frame()", node.lineno))
        elif isinstance(node, ast.For | ast.While) and (wanted is None or (file, node.lineno) in wanted):
            node.body.append(hook_statement(f"{VARIABLES}.end_iteration({(file, node.lineno)})", node.lineno))
    return tree


class Repeats(Generic[_Item]):
    """The latest items that one function or statement gave."""

    def __init__(self) -> None:
        self._items: deque[_Item] = deque()
        self._count = 0

    def add(self, item: _Item, limit: int) -> None:
        self._items.append(item)
        self._count += 1
        if len(self._items) > limit:
            self._items.popleft()

    def latest_first(self) -> list[tuple[int | None, _Item]]:
        """Return each item with its `Reference.occurrence`."""
        return [
            (self._count - age if self._count > 1 else None, item)
            for age, item in enumerate(reversed(self._items))
        ]


class Variables:
    """Gives access to a script's data.

    `assets` grows as the script is given prices.
    `own_modules` holds the module names of the script and of the user's files that it imports.
    """

    def __init__(self, script_globals: dict[str, Any], assets: Assets, own_modules: set[str]) -> None:
        self._globals = script_globals
        self._assets = assets
        self.searcher = Searcher(own_modules, self._find_calendars, self.exit_times)
        self._trade_dates = TradeDates(assets, self._latest_values)
        self._calendars: list[Times] | None = None
        self._frames: dict[str, Repeats[FrameType]] = defaultdict(Repeats)
        self._aggregated: dict[Reference, Repeats[Any]] = defaultdict(Repeats)
        # For each statement, its function's name and variables, each time that it ran.
        self._snapshots: dict[tuple[str, int], list[tuple[str, dict[str, Any]]]] = defaultdict(list)
        self._visits: Counter[tuple[str, int]] = Counter()

    @property
    def calls_kept(self) -> int:
        """How many repeats of one function or statement are kept."""
        return min(max(_BARS_KEPT_PER_FUNCTION // self._assets.most_bars, _MIN_CALLS_KEPT), _MAX_CALLS_KEPT)

    @property
    def has_long_loop(self) -> bool:
        """True if some loop has repeated so often that it may be a loop over bars."""
        return max(self._visits.values(), default=0) > _MAX_SNAPSHOTS_PER_STATEMENT

    def keep_frame(self) -> None:
        frame = sys._getframe(1)
        self._frames[frame.f_code.co_name].add(frame, self.calls_kept)

    def end_iteration(self, where: tuple[str, int]) -> None:
        if self._visits[where] <= _MAX_SNAPSHOTS_PER_STATEMENT:
            self.take_snapshot(where, sys._getframe(1))

    def take_snapshot(self, where: tuple[str, int], frame: FrameType) -> None:
        """Keep a frame's variables as they are now, in case the script overwrites them."""
        self._visits[where] += 1
        if self._visits[where] > _MAX_SNAPSHOTS_PER_STATEMENT:
            self._snapshots.pop(where, None)
        elif self._visits[where] <= self.calls_kept:
            variables = {
                name: value.copy(deep=False) if _is_narrow_table(value) else value
                for name, value in frame.f_locals.items()
            }
            self._snapshots[where].append((frame.f_code.co_name.replace("<module>", ""), variables))

    def watch_aggregation(self) -> None:
        """Keep each Series or narrow table that is compounded or summed.

        In `print((1 + df.ret * df.signal).prod())`, for example, no variable holds the strategy's returns.
        """

        def watched(method: Callable[..., Any], kind: Literal["product", "sum"]) -> Callable[..., Any]:
            @wraps(method)
            def call(data: Any, *arguments: Any, **options: Any) -> Any:
                caller = _outside_numpy(sys._getframe(1))
                # Libraries take sums and slices all the time, so only the script's own calls count.
                is_over_time = options.get("axis", next(iter(arguments), 0)) not in (1, "columns")
                if audited_file(caller) is not None and is_over_time and _may_be_returns(data):
                    reference = Reference(kind, location=calling_location(caller))
                    self._aggregated[reference].add(data, self.calls_kept)
                return method(data, *arguments, **options)

            return call

        for owner in (pd.Series, pd.DataFrame):
            for name in ("prod", "product", "cumprod", "sum", "cumsum"):
                setattr(owner, name, watched(getattr(owner, name), "product" if "prod" in name else "sum"))

    def scopes(self) -> Iterator[tuple[Reference, Callable[[], dict[str, Any]]]]:
        """Yield the globals and then each function's locals, starting with the function's latest call.

        Each scope is a `Reference` with an empty path, and a function that returns the variables.
        """
        yield Reference("variable"), self._globals.copy
        for function, frames in list(self._frames.items()):
            for occurrence, frame in frames.latest_first():
                yield Reference("variable", function=function, occurrence=occurrence), _reader(frame)

    def series(self, wanted: Reference | None = None) -> Iterator[Series]:
        """Yield every series.

        If `wanted` refers to a particular series, save time by skipping most of the others.
        """
        # The script may have made more tables since the last search.
        self._calendars, self._trade_dates = None, TradeDates(self._assets, self._latest_values)
        visited: dict[int, object] = {}
        for scope, read_variables in (*self.scopes(), *self._earlier_scopes()):
            if wanted is None or wanted._replace(path=()).is_same(scope):
                for name, value in read_variables().items():
                    if not name.startswith("__"):
                        reference = scope.extended(Part("name", name))
                        yield from self.searcher.series_in(reference, value, wanted and wanted.path, visited)
        for statement, calls in list(self._aggregated.items()):
            for occurrence, aggregated in calls.latest_first():
                reference = statement._replace(occurrence=occurrence)
                if wanted is None or wanted._replace(path=()).is_same(reference):
                    for series in self.searcher.series_in(reference, aggregated, wanted and wanted.path):
                        if Part("row_sum") not in series.reference.path:
                            yield replace(series, values=series.values - (reference.kind == "product"))

    def exit_times(self, values: Floats) -> Times | None:
        """Return the dates of values that are the profits of the script's trades, or else None."""
        return self._trade_dates.exit_times(values)

    def _latest_values(self) -> Iterator[Floats]:
        """Yield the values of each series in the globals and in the latest calls of functions."""
        visited: dict[int, object] = {}
        for scope, read_variables in islice(self.scopes(), _SCOPES_SEARCHED_FOR_DATES):
            for name, value in read_variables().items():
                if not name.startswith("__"):
                    yield from (
                        series.values for series in self.searcher.series_in(scope, value, None, visited)
                    )

    def _earlier_scopes(self) -> Iterator[tuple[Reference, Callable[[], dict[str, Any]]]]:
        scopes = (
            (where, number if len(snapshots) > 1 else None, function, variables)
            for where, snapshots in list(self._snapshots.items())
            for number, (function, variables) in enumerate(snapshots, 1)
        )
        for where, occurrence, function, variables in islice(scopes, _MAX_SNAPSHOTS):
            yield Reference("earlier", (), function, Location(*where), occurrence), variables.copy

    def _find_calendars(self) -> list[Times]:
        if self._calendars is None:
            by_length: dict[int, Times] = {}
            for _, read_variables in islice(self.scopes(), _SCOPES_SEARCHED_FOR_DATES):
                for value in read_variables().values():
                    if type(value).__module__.startswith("polars.dataframe"):
                        value = self.searcher.converted(value)
                    is_table = isinstance(value, pd.DataFrame | pd.Series | pd.Index)
                    if is_table and len(value) not in by_length and (times := own_times(value)) is not None:
                        by_length[len(times)] = times
            self._calendars = [*by_length.values(), *(asset.times for asset in self._assets)]
        return self._calendars


def _reader(frame: FrameType) -> Callable[[], dict[str, Any]]:
    return lambda: dict(frame.f_locals)


def _is_narrow_table(value: Any) -> bool:
    return isinstance(value, pd.DataFrame) and value.shape[1] <= _MAX_SNAPSHOT_COLUMNS


def _may_be_returns(data: Any) -> bool:
    """Return whether a Series holds floats, or a table a few columns of them, as with a benchmark."""
    if data.ndim == 1:
        return bool(data.dtype.kind == "f")
    return data.shape[1] <= _MAX_AGGREGATED_COLUMNS and all(dtype.kind == "f" for dtype in data.dtypes)


def _outside_numpy(frame: FrameType) -> FrameType:
    """Return the frame that called NumPy, which passes `np.prod(series)` on to the Series' own method."""
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith("numpy"):
        frame = frame.f_back
    return frame
