"""The history of a script that keeps none: its numbers and lists, as they change in its loops."""

import ast
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice, permutations
from typing import Any

import numpy as np
import pandas as pd

from backcheck.guest.notes import numba_functions
from backcheck.guest.script._dates import Times, as_times, is_date
from backcheck.guest.script._series import Series
from backcheck.guest.script._variables import Variables
from backcheck.guest.script.job import Floats

LOOPS = "__backcheck_loops__"
_SHORTEST, _MOST_LOOPS = 8, 300


@dataclass
class _Pass:
    """One time through a loop. A turn's values are those at its start."""

    line: int
    place: str
    clocks: list[Any] = field(default_factory=list)
    changes: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    lists: dict[str, list[Any]] = field(default_factory=dict)
    scope: Any = None


def with_turns(tree: ast.Module) -> ast.Module:
    """The code with each loop telling when it starts, turns and ends."""
    compiled = {id(node) for each in numba_functions(tree) for node in ast.walk(each)}
    for node in list(ast.walk(tree)):
        for name in ("body", "orelse"):
            if isinstance(body := getattr(node, name, None), list) and id(node) not in compiled:
                body[:] = [each for statement in body for each in _told(statement)]
    return tree


def _told(statement: ast.stmt) -> list[ast.stmt]:
    if not isinstance(statement, ast.For | ast.While):
        return [statement]
    head, line = statement.target if isinstance(statement, ast.For) else statement.test, statement.lineno
    names = [node.id for node in ast.walk(head) if isinstance(node, ast.Name)]
    start, turn, end = (
        ast.increment_lineno(ast.parse(f"{LOOPS}.{call}").body[0], line - 1)
        for call in (f"start({line})", f"turn({line}, {names})", f"end({line})")
    )
    statement.body.insert(0, turn)
    return [start, statement, end]


class Loops:
    """`closes` are the times and the closing prices that the script was served."""

    def __init__(
        self, variables: Variables, closes: list[tuple[Times, Floats]], only_line: int | None
    ) -> None:
        self._variables, self._closes, self._only_line = variables, closes, only_line
        self._open: dict[int, _Pass] = {}
        self._ended: deque[_Pass] = deque(maxlen=_MOST_LOOPS)

    def start(self, line: int) -> None:
        if self._only_line in (None, line):
            function = sys._getframe(1).f_code.co_name
            self._open[line] = _Pass(line, "" if function == "<module>" else f" in {function}()")

    def turn(self, line: int, names: list[str]) -> None:
        if current := self._open.get(line):
            scope = sys._getframe(1).f_locals
            self._note(current, scope)
            current.clocks.append(_clock([scope.get(name) for name in names]))

    def end(self, line: int) -> None:
        current = self._open.pop(line, None)
        if current and len(current.clocks) >= _SHORTEST:
            current.scope = sys._getframe(1)
            self._note(current, current.scope.f_locals)
            self._ended.append(current)

    def series(self) -> Iterator[Series]:
        for number, each in reversed(list(enumerate(self._ended))):
            again = sum(other.line == each.line for other in islice(self._ended, number))
            place = f"{each.place}, over the loop on line {each.line}" + f", pass {again + 1}" * bool(again)
            yield from self._histories(each, place)

    def _numbers(self, scope: Any) -> Iterator[tuple[str, Any]]:
        for name, value in scope.items():
            if isinstance(value, float | int | np.number | list):
                yield name, value
            elif type(value) is pd.Series and len(value) == 1 and value.dtype.kind == "f":
                yield name, value.iloc[0]
            elif type(value) is dict and len(value) < 12 and name[0] != "_":
                yield from (
                    (f"{name}[{key!r}]", each) for key, each in value.items() if isinstance(each, float | int)
                )
            elif self._variables.is_own(value):
                yield from (
                    (f"{name}.{key}", each)
                    for key, each in vars(value).items()
                    if isinstance(each, float | int | list)
                )

    def _note(self, current: _Pass, scope: Any) -> None:
        turn = len(current.clocks)
        for name, value in self._numbers(scope):
            if isinstance(value, list):
                current.lists[name], value = value, len(value)
            changes = current.changes.setdefault(name, [])
            if not changes or changes[-1][1] != value:
                changes.append((turn, value))

    def _histories(self, each: _Pass, place: str) -> Iterator[Series]:
        find_times, turns = cache(partial(self._times, each.clocks)), len(each.clocks)
        last, histories = dict(self._numbers(each.scope.f_locals)), {}
        for name, changes in each.changes.items():
            when, values = np.array(changes, float).T
            if len(changes) < 2 or when[0] > 0:
                continue
            history = values[np.searchsorted(when, np.arange(1, turns + 1), "right") - 1]
            if name in each.lists:
                yield from self._appended(
                    name, place, each.lists[name], np.append(values[0], history), find_times
                )
                continue
            histories[name] = history
            if history.min() > 0:
                yield Series(name + place, _ending_at(history, last.get(name)), find_times, line=each.line)
        yield from self._accounts(histories, last, place, find_times, each.line)

    def _appended(
        self, name: str, place: str, items: list[Any], lengths: Floats, find_times: Any
    ) -> Iterator[Series]:
        """A list's items, each at the turn that added it."""

        def dated() -> Times | None:
            turns = np.clip(np.searchsorted(lengths, np.arange(1, len(items) + 1)) - 1, 0, len(lengths) - 2)
            return None if (times := find_times()) is None else times[turns]

        for series in self._variables.within(name, place, items, None, {}):
            if len(series.values) == len(items):
                yield Series(series.name, series.values, dated)

    def _accounts(
        self, histories: dict[str, Floats], last: dict[str, Any], place: str, find_times: Any, line: int
    ) -> Iterator[Series]:
        """Cash and shares are the two numbers that change together, by a share's price."""
        steps = {name: np.diff(values, prepend=values[0]) for name, values in histories.items()}
        for (cash, paid), (shares, bought) in permutations(steps.items(), 2):
            is_trade = bought != 0
            if (
                not is_trade.any()
                or (paid[is_trade] * bought[is_trade] >= 0).mean() > 0.1
                or find_times() is None
            ):
                continue
            for kind, (times, closes) in enumerate(self._closes):
                prices = closes[np.maximum(np.searchsorted(times, find_times(), "right") - 1, 0)]
                if np.median(np.abs(paid[is_trade] / bought[is_trade] / prices[is_trade] + 1)) < 0.05:
                    values = histories[cash] + histories[shares] * prices
                    name = f"{cash} + {shares} * {'adjusted ' * (kind % 2)}close{place}"
                    yield Series(name, _ending_at(values, last.get(cash)), find_times, line=line)
                    yield Series(f"{name}, unsold", values, find_times, line=line)

    def _times(self, clocks: list[Any]) -> Times | None:
        if not all(isinstance(each, int | np.integer) for each in clocks):
            return self._variables.calendar(len(clocks)) if clocks[0] is None else as_times(clocks)
        # A turn that skips bars has seen them.
        rows = np.maximum(np.append(np.array(clocks[1:]) - 1, clocks[-1]), 0)
        times = self._variables.calendar(int(rows.max()) + 1, from_the_start=True)
        return None if times is None else times[np.minimum(rows, len(times) - 1)]


def _ending_at(values: Floats, last: Any) -> Floats:
    """A position that is closed after the loop belongs to its last turn."""
    is_final = isinstance(last, float) and 0.5 < last / (values[-1] or 1) < 2
    return np.append(values[:-1], last) if is_final else values


def _clock(values: list[Any]) -> Any:
    """The date among a loop's variables, or else the number of the row."""
    for value in values:
        is_row = isinstance(value, tuple | list | dict | pd.Series) and len(value) < 100
        fields = [] if not is_row else value.values() if isinstance(value, dict) else value
        for each in (value, *([value.name] if isinstance(value, pd.Series) and is_row else []), *fields):
            if is_date(each):
                return each
    return next((each for each in values if isinstance(each, int | np.integer)), None)
