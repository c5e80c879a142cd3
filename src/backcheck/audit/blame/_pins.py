"""Edits a script so that a choice that it makes can be recorded in one run and imposed on another.

A choice is the outcome of a call that looks at a whole sample, such as the best parameters or a fitted model.
A site is one such call. `guest/pins.py` does the recording and the imposing inside the sandbox.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from backcheck.audit._editing import Splice, apply_splices, wrapped
from backcheck.audit.blame import _syntax as syntax
from backcheck.audit.blame._flow import Flow, Statement
from backcheck.audit.blame._sources import Edit, Sources
from backcheck.guest import pins
from backcheck.guest.location import Location

_SELECTORS = frozenset(
    {"sorted", "sort", "sort_values", "nlargest", "nsmallest", "argsort"}
    | {"idxmax", "idxmin", "argmax", "argmin", "optimize", "minimize", "brute", "differential_evolution"}
)
_FITS = frozenset({"fit", "fit_transform", "polyfit"})


class Pin(NamedTuple):
    """The statement that makes a choice."""

    location: Location
    is_whole_value: bool
    """True to pin the statement's value or condition, and False to pin the calls in it that choose."""
    picks_by_score: bool = False
    """True if a pinned call picks among candidates by a `key`, so that the fault is hindsight."""


def propose_pins(sources: Sources, location: Location | None) -> Iterator[Pin]:
    """Yield the ways in which the statement at `location` can be pinned, the narrowest first."""
    if location and (statement := Flow(sources).statement_covering(location)):
        if _choosing_calls(statement):
            keywords = (keyword.arg for call in _selections(statement) for keyword in call.keywords)
            yield Pin(location, is_whole_value=False, picks_by_score="key" in keywords)
        if _whole_value(statement):
            yield Pin(location, is_whole_value=True)


def pin_edits(sources: Sources, pinned: Sequence[Pin], recordings: Mapping[str, str]) -> list[Edit]:
    """Return the edits that impose `recordings`, which are by site. A site without one records its choice."""
    flow = Flow(sources)
    splices: dict[str, list[Splice]] = {}
    for number, pin in enumerate(pinned):
        statement = flow.statement_covering(pin.location)
        assert statement is not None
        if pin.is_whole_value:
            sites = [(value, ")((", "))") for value in filter(None, [_whole_value(statement)])]
        else:
            sites = [(call.func, ", ", ")") for call in _choosing_calls(statement)]
        for index, (node, before, after) in enumerate(sites):
            site = f"{number}.{index}"
            opening = f"__import__({pins.__name__!r}).guest.pins.pin({site!r}, {recordings.get(site, '')!r}"
            splices.setdefault(statement.file, []).extend(wrapped(node, opening + before, after))
    return [Edit(file, apply_splices(sources.files[file], splices[file])) for file in splices]


def _choosing_calls(statement: Statement) -> list[ast.Call]:
    """Return the calls that select or fit, the outermost first, or else those that take a statistic."""
    statistics = [call for call, _ in syntax.whole_sample_methods(statement)]
    statistics += syntax.whole_sample_functions(statement)
    chosen = set([*_selections(statement), *syntax.calls(statement, _FITS)] or statistics)
    return [node for node in statement.nodes() if isinstance(node, ast.Call) and node in chosen]


def _selections(statement: Statement) -> list[ast.Call]:
    extremes = [
        call
        for call in syntax.calls(statement, {"max", "min"})
        if isinstance(call.func, ast.Name) and len(call.args) == 1
    ]
    return extremes + syntax.calls(statement, _SELECTORS)


def _whole_value(statement: Statement) -> ast.expr | None:
    return statement.node.test if isinstance(statement.node, ast.If) else syntax.assigned_value(statement)
