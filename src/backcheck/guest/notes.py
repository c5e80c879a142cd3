"""Instruments audited code to take notes, which help to find the line that uses future prices.

A note is a hash of a value that a statement assigned. A series is hashed only for its early bars, which are
the bars up to a cut-off time. Two runs whose prices differ only after the cut-off should give the same notes,
so the first note that differs shows where later bars leaked in. The outcome of each `if` is recorded too.
"""

import ast
import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from backcheck.guest.location import MAIN_FILE
from backcheck.guest.pins import recordings

NOTES = "__backcheck_notes__"
"""The name by which instrumented code reaches its `Notes`."""

# These limits keep the report small and the run quick.
_MAX_NOTED_VISITS = 3  # A statement is noted only the first few times that it runs.
_MAX_NOTES = 20_000
_MAX_BRANCHES = 400_000
_MAX_COLUMNS = 200
_MAX_ITEMS = 12  # Items noted from one list, tuple or dict.
_MAX_DEPTH = 2  # Levels of nested containers.
_MIN_SERIES_LENGTH = 30  # A shorter sequence is assumed to hold parameters, not a value per bar.

_Where: TypeAlias = tuple[str, int]  # A file and a line, as a plain tuple that can be written into code.


class Notes:
    """Collects the notes of one run.

    The early bars end at `last_early_time`, and `later_bars` bars follow them. A sequence without dates is
    assumed to have a row for each bar if its length is from `min_rows` to `max_rows + 1`.
    """

    def __init__(self, last_early_time: np.datetime64, later_bars: int, min_rows: int, max_rows: int) -> None:
        self._series_lengths = range(max(min_rows, later_bars + 1, _MIN_SERIES_LENGTH), max_rows + 2)
        self._last_early_time = pd.Timestamp(last_early_time)
        self._later_bars = later_bars
        # Each note is (location, variable, visit number, hash, whether the value has a row for each bar).
        self._notes: list[tuple[_Where, str, int, str, bool]] = []
        # A condition is an `if` test or an assigned comparison. Each gets an ID, counting from 1.
        self._condition_numbers: dict[_Where, int] = {}
        # The IDs of the conditions in the order evaluated. An ID is negated if the condition was false.
        self._branches: list[int] = []
        self._visits: Counter[_Where] = Counter()
        # The name and the hash of each value or column seen so far.
        self._noted_values: set[tuple[str, str]] = set()
        # Which rows are early in the latest table of each length that has its dates in a column.
        self._early_rows_by_length: dict[int, pd.Series] = {}

    def report(self) -> dict[str, Any]:
        """Return the notes as the dict that `engine/_notes.py` parses outside the sandbox."""
        conditions = {number: where for where, number in self._condition_numbers.items()}
        return {
            "values": self._notes,
            "conditions": conditions,
            "branches": self._branches,
            "recordings": recordings(),
        }

    def is_due(self, where: _Where) -> bool:
        """Count a visit to a statement, and return whether this visit should be noted."""
        self._visits[where] += 1
        return self._visits[where] <= _MAX_NOTED_VISITS and len(self._notes) < _MAX_NOTES

    def note_variables(self, where: _Where, is_loop: bool, names: list[str], scope: dict[str, Any]) -> None:
        for name in names:
            variable, _, attribute = name.partition(".")
            value = scope.get(variable)
            if attribute:
                value = getattr(value, "__dict__", {}).get(attribute, value)
            # Skip a scalar after a loop. It holds the state at the last bar, so it rightly depends on later
            # bars.
            if not (is_loop and np.isscalar(value)):
                self._add(where, name, value)

    def note_return(self, where: _Where, value: Any) -> Any:
        if self.is_due(where):
            self._add(where, "return", value)
        return value

    def note_branch(self, where: _Where, condition: Any) -> bool:
        return bool(self.note_comparison(where, bool(condition)))

    def note_comparison(self, where: _Where, value: Any) -> Any:
        if isinstance(value, bool | np.bool_) and len(self._branches) < _MAX_BRANCHES:
            number = self._condition_numbers.setdefault(where, len(self._condition_numbers) + 1)
            self._branches.append(number if value else -number)
        return value

    def _add(self, where: _Where, name: str, value: Any, depth: int = 0) -> None:
        """Note a value, or each column of a table, or each item of a container of series."""
        value = _as_pandas(value)
        if hasattr(type(value), "fit"):
            # A later fit of a walk-forward test rightly learns from later bars, so only the first is noted.
            if self._visits[where] > 1:
                return
            value = _fitted_numbers(value)
        items = list(value.values()) if isinstance(value, dict) else value
        if isinstance(items, tuple | list) and any(map(_is_long_sequence, items[:_MAX_ITEMS])):
            if depth < _MAX_DEPTH:
                for number, item in enumerate(items[:_MAX_ITEMS]):
                    self._add(where, f"{number}.{name}", item, depth + 1)
            return
        is_table = isinstance(value, pd.DataFrame)
        if is_table:
            self._remember_dates(value)
        columns = value.iloc[:, :_MAX_COLUMNS].items() if is_table else [(name, value)]
        for label, column in columns:
            with suppress(TypeError, ValueError):
                early, is_dated = self._early_part(column)
                label = str(label)[:100]
                fingerprint = _fingerprint(early)
                # Skip a column that was already noted with the same values. An earlier statement made that
                # column.
                if not (is_table and (label, fingerprint) in self._noted_values):
                    path = f"{name[:50]}.{label}" if is_table else label
                    self._notes.append((where, path, self._visits[where], fingerprint, is_dated))
                self._noted_values.add((label, fingerprint))

    def _remember_dates(self, table: pd.DataFrame) -> None:
        """Record which rows are early if a column holds the dates, as in a long table of many assets."""
        # A short table is a list of trades, whose rows rightly tell of bars after their dates.
        if len(table) < self._series_lengths.start or isinstance(table.index, pd.DatetimeIndex):
            return
        dates = table.select_dtypes(["datetime", "datetimetz"])
        if dates.shape[1]:
            is_early = dates.iloc[:, 0].dt.tz_localize(None) <= self._last_early_time
            self._early_rows_by_length[len(table)] = is_early

    def _early_part(self, value: Any) -> tuple[Any, bool]:
        """Return `(early_rows, True)` if the value has a row for each bar, or else `(value, False)`."""
        if isinstance(value, pd.Series):
            for level in map(value.index.get_level_values, range(value.index.nlevels)):
                if isinstance(level, pd.DatetimeIndex):
                    early = value[level.tz_localize(None) <= self._last_early_time]
                    return early if early.index.is_unique else early.sort_values(), True
            is_early = self._early_rows_by_length.get(len(value))
            if is_early is not None and is_early.index.equals(value.index):
                return value[is_early.to_numpy()], True
        is_sequence = isinstance(value, pd.Series | list) or (isinstance(value, np.ndarray) and value.ndim)
        if is_sequence and len(value) in self._series_lengths:
            # Count from the end, because any missing rows are usually the first ones, lost to a warm-up.
            return np.asarray(value)[: len(value) - self._later_bars], True
        return value, False


def _as_pandas(value: Any) -> Any:
    """Convert a polars table or series, and return anything else as it is."""
    if type(value).__module__.partition(".")[0] != "polars" or not hasattr(value, "to_numpy"):
        return value
    if hasattr(value, "columns"):
        return pd.DataFrame({name: value[name].to_numpy() for name in value.columns[:_MAX_COLUMNS]})
    return pd.Series(value.to_numpy())


def _fitted_numbers(model: Any) -> tuple[str, ...]:
    """Hash the arrays that a model has learnt, which scikit-learn names with a trailing underscore."""
    learnt = (array for name, array in getattr(model, "__dict__", {}).items() if name.endswith("_"))
    return tuple(
        _fingerprint(array) for array in learnt if isinstance(array, np.ndarray) and array.dtype == float
    )


def _fingerprint(value: Any) -> str:
    """Hash numbers or strings. Raise `TypeError` or `ValueError` for anything else."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, str) or (isinstance(value, list | tuple | pd.Index) and _holds_strings(value)):
        content = repr(value).encode(errors="replace")
    elif isinstance(value, int | float | list | tuple | np.generic | np.ndarray | pd.Series):
        # Single precision hides rounding errors that depend on the order of a sum. NaN becomes an arbitrary
        # fixed number, and adding 0 turns -0 into 0.
        numbers = np.nan_to_num(np.asarray(value, float), nan=-1.5e38)
        content = (np.clip(numbers, -3e38, 3e38).astype(np.float32) + 0).tobytes()
    else:
        raise TypeError
    return hashlib.sha256(content).hexdigest()[:16]


def _is_long_sequence(value: Any) -> bool:
    return (
        isinstance(value, pd.Series | pd.DataFrame | np.ndarray | list)
        and getattr(value, "ndim", 1) > 0
        and len(value) > _MIN_SERIES_LENGTH
    )


def _holds_strings(values: Any) -> bool:
    return len(values) > 0 and isinstance(values[0], str)


def numba_functions(tree: ast.Module) -> set[ast.AST]:
    """Return the functions that Numba may compile. They cannot call into Backcheck, so they get no hooks."""

    def is_numba(node: ast.expr) -> bool:
        return any(word in ast.unparse(node) for word in ("jit", "vectorize"))

    nodes = list(ast.walk(tree))
    wrapped = {
        node.args[0].id
        for node in nodes
        if isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Name)
        if "jit" in getattr(node.func, "attr", getattr(node.func, "id", ""))
    }
    return {
        node
        for node in nodes
        if isinstance(node, ast.FunctionDef)
        and (node.name in wrapped or any(map(is_numba, node.decorator_list)))
    }


def hook_statement(code: str, line: int) -> ast.stmt:
    """Parse one statement that is to be inserted into audited code, and give it the line number `line`."""
    return ast.increment_lineno(ast.parse(code).body[0], line - 1)


def with_notes(tree: ast.Module, file: str = MAIN_FILE) -> ast.Module:
    """Make the code take a note after each statement, and at each `if` and `return`."""
    tree.body = list(_instrument(tree.body, file, numba_functions(tree)))
    return ast.fix_missing_locations(tree)


def _instrument(body: list[ast.stmt], file: str, skipped: set[ast.AST]) -> Iterator[ast.stmt]:
    for statement in body:
        yield statement
        if statement in skipped:
            continue
        where = (file, statement.lineno)
        is_loop = isinstance(statement, ast.For | ast.While)
        names = _changed_variables(statement) if is_loop or not hasattr(statement, "body") else []
        for field in ("body", "orelse"):
            if inner := getattr(statement, field, None):
                setattr(statement, field, list(_instrument(inner, file, skipped)))
        if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Compare | ast.BoolOp):
            statement.value = _pass_through("note_comparison", where, statement.value)
        if isinstance(statement, ast.If):
            statement.test = _pass_through("note_branch", where, statement.test)
        elif isinstance(statement, ast.Return) and statement.value:
            statement.value = _pass_through("note_return", where, statement.value)
        elif names:
            call = (
                f"{NOTES}.is_due({where}) and {NOTES}.note_variables({where}, {is_loop}, {names}, locals())"
            )
            yield hook_statement(call, statement.lineno)


def _pass_through(method: str, where: Any, value: ast.expr) -> ast.expr:
    """Wrap an expression in a call of a method of `Notes`, which records the value and passes it on."""
    function = ast.Attribute(ast.Name(NOTES, ast.Load()), method, ast.Load())
    return ast.copy_location(ast.Call(function, [ast.Constant(where), value], []), value)


def _changed_variables(statement: ast.stmt) -> list[str]:
    """Return the variables that a statement may change, each with its first attribute, as in `self.cash`."""
    names = set()
    for node in ast.walk(statement):
        base: Any = node
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):  # As in `signals.append(x)`.
            base = getattr(node.value.func, "value", None)
        elif not isinstance(getattr(node, "ctx", None), ast.Store):
            continue
        attribute = ""
        while isinstance(base, ast.Subscript | ast.Attribute):
            attribute = f".{base.attr}" if isinstance(base, ast.Attribute) else ""
            base = base.value
        if isinstance(base, ast.Name):
            names.add(base.id + attribute)
    return sorted(names)
