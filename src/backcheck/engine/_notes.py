"""Fingerprints of what each statement of a function assigns, as far as it concerns the first bars.

Between two runs that share those bars, the first that differs shows where later bars came in.
"""

import ast
import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

NOTE = "__backcheck_note__"
_TIMES_NOTED = 3
_MOST_NOTES = 5000


class Notes:
    def __init__(self, times: pd.DatetimeIndex, bars: int) -> None:
        self.taken: list[tuple[int, int, str, str]] = []
        """A statement's first and last line, a name, and the fingerprint."""
        self._times, self._bars = times, bars
        self._visits: Counter[int] = Counter()

    def add(self, first: int, last: int, is_loop: bool, names: list[str], scope: dict[str, Any]) -> None:
        self._visits[first] += 1
        if self._visits[first] > _TIMES_NOTED or len(self.taken) > _MOST_NOTES:
            return
        for name in names:
            value = scope.get(name)
            parts = value.items() if isinstance(value, pd.DataFrame) else [(name, value)]
            for label, part in parts:
                with suppress(TypeError, ValueError):
                    if (early := self._early(part, is_loop)) is not None:
                        # In single precision, so that the order of a sum does not show.
                        numbers = np.nan_to_num(np.asarray(early, float), nan=-1.5e38).astype(np.float32) + 0
                        self.taken.append(
                            (
                                first,
                                last,
                                str(label)[:100],
                                hashlib.sha256(numbers.tobytes()).hexdigest()[:16],
                            )
                        )

    def _early(self, value: Any, is_loop: bool) -> Any:
        if isinstance(value, pd.Series) and isinstance(value.index, pd.DatetimeIndex):
            return value[value.index <= self._times[self._bars - 1]]
        if (
            isinstance(value, pd.Series | np.ndarray | list)
            and np.ndim(value)
            and len(value) == len(self._times)
        ):
            return np.asarray(value)[: self._bars]
        # After a loop over the bars, a number holds the last bar's state, as it should.
        is_number = isinstance(value, int | float | np.number) and not is_loop
        return value if is_number and value != len(self._times) else None


def with_notes(tree: ast.Module) -> ast.Module:
    """The code with a note after each statement of a function. A loop counts as one statement."""
    for function in [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]:
        function.body = list(_noted(function.body))
    return ast.fix_missing_locations(tree)


def _noted(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        yield statement
        if isinstance(statement, ast.If | ast.With | ast.Try):
            statement.body = list(_noted(statement.body))
            if not isinstance(statement, ast.With):
                statement.orelse = list(_noted(statement.orelse))
        elif not isinstance(statement, ast.FunctionDef | ast.ClassDef) and (names := _changed(statement)):
            is_loop = isinstance(statement, ast.For | ast.While)
            yield ast.parse(
                f"{NOTE}({statement.lineno}, {statement.end_lineno}, {is_loop}, {names}, locals())"
            ).body[0]


def _changed(statement: ast.stmt) -> list[str]:
    names = set()
    for node in ast.walk(statement):
        is_call = isinstance(node, ast.Expr) and isinstance(
            node.value, ast.Call
        )  # As in `signals.append(x)`.
        if is_call or isinstance(getattr(node, "ctx", None), ast.Store):
            base: Any = node.value.func if is_call else node  # type: ignore[attr-defined]
            while isinstance(base, ast.Subscript | ast.Attribute):
                base = base.value
            if isinstance(base, ast.Name):
                names.add(base.id)
    return sorted(names)
