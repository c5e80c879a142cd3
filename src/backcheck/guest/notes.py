"""Fingerprints of what each statement assigns, as far as it concerns the first bars. Runs in the sandbox.

Between two runs that share those bars, the fingerprints that differ show where later bars came in.
"""

import ast
import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

NOTES = "__backcheck_notes__"
_TIMES_NOTED, _MOST_PARTS = 3, 12
_MOST_NOTES, _MOST_BRANCHES, _MOST_COLUMNS = 20_000, 400_000, 200


class Notes:
    """`last` is the time of the last bar that counts, and `later` the number of bars after it.

    A sequence with no dates is taken to have a row for each bar if its length is from `fewest` to `most`.
    """

    def __init__(self, last: np.datetime64, later: int, fewest: int, most: int) -> None:
        self._lengths = range(max(fewest, later + 1, 30), most + 2)
        self._last, self._later = pd.Timestamp(last), later
        self._taken: list[tuple[int, str, str, bool]] = []
        self._branches: list[int] = []
        self._visits: Counter[int] = Counter()
        self._known: set[tuple[str, str]] = set()

    def report(self) -> dict[str, Any]:
        return {"values": self._taken, "branches": self._branches}

    def is_due(self, line: int) -> bool:
        self._visits[line] += 1
        return self._visits[line] <= _TIMES_NOTED and len(self._taken) < _MOST_NOTES

    def assigned(self, line: int, is_loop: bool, names: list[str], scope: dict[str, Any]) -> None:
        for name in names:
            base, _, attribute = name.partition(".")
            value = scope.get(base)
            if attribute:
                value = getattr(value, "__dict__", {}).get(attribute, value)
            # After a loop over the bars, a number holds the last bar's state, as it should.
            if not (is_loop and np.isscalar(value)):
                self._add(line, name, value)

    def returned(self, line: int, value: Any) -> Any:
        if self.is_due(line):
            self._add(line, "return", value)
        return value

    def branch(self, line: int, condition: Any) -> bool:
        return bool(self.tested(line, bool(condition)))

    def tested(self, line: int, value: Any) -> Any:
        if isinstance(value, bool | np.bool_) and len(self._branches) < _MOST_BRANCHES:
            self._branches.append(line if value else -line)
        return value

    def _add(self, line: int, name: str, value: Any, depth: int = 0) -> None:
        parts = list(value.values()) if isinstance(value, dict) else value
        if isinstance(parts, tuple | list) and any(map(_holds_many, parts[:_MOST_PARTS])):
            for number, part in enumerate(parts[:_MOST_PARTS] if depth < 2 else ()):
                self._add(line, f"{number}.{name}", part, depth + 1)
            return
        is_table = isinstance(value, pd.DataFrame)
        for label, part in value.iloc[:, :_MOST_COLUMNS].items() if is_table else [(name, value)]:
            with suppress(TypeError, ValueError):
                early, is_dated = self._early(part)
                known = (str(label)[:100], _fingerprint(early))
                if not (is_table and known in self._known):
                    path = f"{name[:50]}.{known[0]}" if is_table else known[0]
                    self._taken.append((line, f"{path} {self._visits[line]}", known[1], is_dated))
                self._known.add(known)

    def _early(self, value: Any) -> tuple[Any, bool]:
        """The part of the value that is about the first bars, and whether it has a row for each bar."""
        if isinstance(value, pd.Series) and isinstance(value.index, pd.DatetimeIndex):
            early = value[value.index.tz_localize(None) <= self._last]
            return early if early.index.is_unique else early.sort_values(), True
        is_sequence = isinstance(value, pd.Series | list) or (isinstance(value, np.ndarray) and value.ndim)
        if is_sequence and len(value) in self._lengths:  # Rows are dropped at the start, as a rule.
            return np.asarray(value)[: len(value) - self._later], True
        return value, False


def _fingerprint(value: Any) -> str:
    """Raises `TypeError` or `ValueError` for what is neither numbers nor names."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, str) or (isinstance(value, list | tuple | pd.Index) and _are_names(value)):
        content = repr(value).encode(errors="replace")
    elif isinstance(value, int | float | list | tuple | np.generic | np.ndarray | pd.Series):
        # In single precision, so that the order of a sum does not show.
        numbers = np.nan_to_num(np.asarray(value, float), nan=-1.5e38)
        content = (np.clip(numbers, -3e38, 3e38).astype(np.float32) + 0).tobytes()
    else:
        raise TypeError
    return hashlib.sha256(content).hexdigest()[:16]


def _holds_many(value: Any) -> bool:
    return (
        isinstance(value, pd.Series | pd.DataFrame | np.ndarray | list)
        and getattr(value, "ndim", 1) > 0
        and len(value) > 30
    )


def _are_names(values: Any) -> bool:
    return len(values) > 0 and isinstance(values[0], str)


def is_compiled(function: ast.FunctionDef) -> bool:
    """Whether Numba may compile it, which leaves no room for a call of ours."""
    decorators = " ".join(map(ast.unparse, function.decorator_list))
    return "jit" in decorators or "vectorize" in decorators


def with_notes(tree: ast.Module) -> ast.Module:
    """The code with a note after each statement, and at each `if` and `return`."""
    tree.body = list(_noted(tree.body))
    return ast.fix_missing_locations(tree)


def _noted(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        yield statement
        if isinstance(statement, ast.FunctionDef) and is_compiled(statement):
            continue
        is_loop, line = isinstance(statement, ast.For | ast.While), statement.lineno
        names = _changed(statement) if is_loop or not hasattr(statement, "body") else []
        for field in ("body", "orelse"):
            if inner := getattr(statement, field, None):
                setattr(statement, field, list(_noted(inner)))
        if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Compare | ast.BoolOp):
            statement.value = _through("tested", line, statement.value)
        if isinstance(statement, ast.If):
            statement.test = _through("branch", line, statement.test)
        elif isinstance(statement, ast.Return) and statement.value:
            statement.value = _through("returned", line, statement.value)
        elif names:
            call = f"{NOTES}.is_due({line}) and {NOTES}.assigned({line}, {is_loop}, {names}, locals())"
            yield ast.increment_lineno(ast.parse(call).body[0], line - 1)


def _through(method: str, line: int, value: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(NOTES, ast.Load()), method, ast.Load())
    return ast.copy_location(ast.Call(function, [ast.Constant(line), value], []), value)


def _changed(statement: ast.stmt) -> list[str]:
    """The variables that it may change, with the first attribute of those that have one."""
    names = set()
    for node in ast.walk(statement):
        base: Any = node
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):  # As in `signals.append(x)`.
            base = getattr(node.value.func, "value", None)
        elif not isinstance(getattr(node, "ctx", None), ast.Store):
            continue
        attribute = ""
        while isinstance(base, ast.Subscript | ast.Attribute):
            attribute, base = f".{base.attr}" if isinstance(base, ast.Attribute) else "", base.value
        if isinstance(base, ast.Name):
            names.add(base.id + attribute)
    return sorted(names)
