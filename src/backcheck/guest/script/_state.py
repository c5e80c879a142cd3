"""Reads the numbers that make up a script's state at one moment of a loop, such as its cash and its shares.

They may be in variables, in small dicts, or in the attributes of the script's own objects. An account often
has no variable for its worth, but a method that computes it. This valuation is called if it changes nothing.
"""

import ast
from collections.abc import Iterator
from contextlib import suppress
from types import FrameType
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from backcheck.guest.script._containers import attributes
from backcheck.guest.script._searching import Searcher
from backcheck.guest.script.reference import Part, Path

Key: TypeAlias = tuple[tuple[str, Any], ...]
"""A cheaper form of a `Path`. `self.cash` is (("name", "self"), ("attribute", "cash"))."""

_MAX_DEPTH = 5
_MAX_DICT_SIZE = 30  # A larger dict holds data, not the state of an account.
_HARMLESS_CALLS = {
    "sum",
    "len",
    "abs",
    "min",
    "max",
    "float",
    "int",
    "round",
    "values",
    "items",
    "keys",
    "get",
}
_NUMBERS = (float, int, np.number)


class StateReader:
    """Reads the state of loops. If `names` is given, only the variables with those names are read."""

    def __init__(self, searcher: Searcher, names: set[str] | None) -> None:
        self._searcher = searcher
        self._names = names
        self._valuations: dict[str, list[str]] = {}
        """The names of each class's valuations, by the name of the class."""

    def find_valuations(self, tree: ast.Module) -> None:
        """Note the methods and properties of a file's classes that take nothing and change nothing."""
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                methods = [method for method in node.body if isinstance(method, ast.FunctionDef)]
                self._valuations[node.name] = [method.name for method in methods if _is_valuation(method)]

    def read(self, frame: FrameType) -> Iterator[tuple[Key, Any]]:
        """Yield each number and each list that a frame can see."""
        scope = frame.f_locals
        if scope is not frame.f_globals:
            scope = {**frame.f_globals, **scope}
        visited: set[int] = set()
        for name in list(scope) if self._names is None else self._names & scope.keys():
            if not name.startswith("__"):
                yield from self._read_value((("name", name),), scope[name], visited)

    def _read_value(self, key: Key, value: Any, visited: set[int]) -> Iterator[tuple[Key, Any]]:
        if isinstance(value, (*_NUMBERS, list)):
            yield key, value
        elif type(value) is pd.Series:
            if len(value) == 1 and value.dtype.kind == "f":  # A cell of yfinance's two-level columns.
                yield key, value.iloc[0]
        elif len(key) < _MAX_DEPTH and id(value) not in visited and (members := self._members(value)):
            visited.add(id(value))
            for step, inner in members:
                yield from self._read_value((*key, step), inner, visited)
            visited.remove(id(value))

    def _members(self, value: Any) -> list[tuple[tuple[str, Any], Any]]:
        if isinstance(value, dict):
            return (
                [(("key", key), inner) for key, inner in value.items()]
                if len(value) <= _MAX_DICT_SIZE
                else []
            )
        if not self._searcher.is_own_object(value):
            return []
        members = [(("attribute", name), inner) for name, inner in attributes(value).items()]
        for name in self._valuations.get(type(value).__name__, ()):
            with suppress(Exception):  # It may need a price that the account has not seen yet.
                member = getattr(value, name)
                worth = member() if callable(member) else member
                if isinstance(worth, _NUMBERS):
                    members.append((("attribute", f"{name}()" if callable(member) else name), worth))
        return members


def path_of(key: Key) -> Path:
    return tuple(Part.subscript(text) if kind == "key" else Part(kind, text) for kind, text in key)  # type: ignore[arg-type]


def is_in_dict(key: Key) -> bool:
    return any(kind == "key" for kind, _ in key)


def _is_valuation(method: ast.FunctionDef) -> bool:
    """Return whether a method takes only `self`, computes a sum, and changes nothing."""
    if len(method.args.args) != 1 or method.name.startswith("__"):
        return False
    nodes = [node for statement in method.body for node in ast.walk(statement)]
    return any(isinstance(node, ast.Add) for node in nodes) and all(map(_is_harmless, nodes))


def _is_harmless(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", getattr(node.func, "attr", None)) in _HARMLESS_CALLS
    if isinstance(node, ast.Attribute | ast.Subscript):
        return isinstance(node.ctx, ast.Load)
    return not isinstance(node, ast.Global | ast.Nonlocal | ast.While | ast.With | ast.Yield | ast.YieldFrom)
