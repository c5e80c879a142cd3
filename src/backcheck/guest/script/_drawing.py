"""Spares a script's reruns the charts and tear sheets that come before its result.

Only a call that is a whole statement is skipped, since the script makes no use of what it returns. Its
arguments are still computed, and a statement that shows one of the run's targets still runs. Plotly's figures
are built by many calls, so all of those are skipped, unless a target is read from a chart.
"""

import ast
import re
from collections.abc import Sequence
from typing import Any

from backcheck.guest.notes import numba_functions
from backcheck.guest.script.survey import Target

UNLESS_DRAWING = "__backcheck_unless_drawing__"
"""The name by which instrumented code reaches `unless_drawing`."""
NO_CHART = "__backcheck_no_chart__"
"""The name of the stand-in for each of plotly's functions and figures."""

_DRAWING_MODULES = (
    *("matplotlib.pyplot", "matplotlib.axes", "matplotlib.figure", "pandas.plotting", "seaborn"),
    *("mplfinance", "quantstats.reports", "quantstats._plotting", "pyfolio.tears", "pyfolio.plotting"),
)
_MAY_DRAW = re.compile(r"plot|plt|seaborn|mplfinance|quantstats|pyfolio|^hist$|^ax(es)?\d*$")
# A framework calls a strategy's own methods on every bar, and these are as common in loops.
_NEVER_DRAWS = re.compile(r"self\.\w+$|print$|.*\.(append|extend)$")


def without_drawing(tree: ast.Module, file: str, targets: Sequence[Target]) -> ast.Module:
    """Make each statement that is just a call check first whether the callee only draws."""
    nodes = list(ast.walk(tree))
    words = (getattr(node, field, None) for node in nodes for field in ("id", "attr", "name", "module"))
    if not any(isinstance(word, str) and _MAY_DRAW.search(word) for word in words):
        return tree
    # What a tear sheet is given is recorded as its arguments are computed.
    locations = [target.reference.location for target in targets if target.reference.kind != "tear_sheet"]
    locations += [target.figure.location for target in targets if target.figure]
    kept_lines = {location[1] for location in locations if location and location[0] == file}
    shows_a_target = any(target.reference.kind == "plot" for target in targets)
    plotly_names = set() if shows_a_target else _names_imported_from(nodes, "plotly")
    compiled = {node for function in numba_functions(tree) for node in ast.walk(function)}
    for node in nodes:
        if isinstance(node, ast.Call) and plotly_names and _root_name(node.func) in plotly_names:
            node.func = ast.copy_location(ast.Name(NO_CHART, ast.Load()), node.func)
        if not isinstance(node, ast.Expr) or not isinstance(call := node.value, ast.Call) or node in compiled:
            continue
        match call:
            case ast.Call(ast.Name("display"), [ast.Call() as displayed]):  # A notebook cell's last line.
                call = displayed
        is_kept = not kept_lines.isdisjoint(range(node.lineno, (node.end_lineno or node.lineno) + 1))
        callee = ast.unparse(call.func)
        if not (is_kept or _NEVER_DRAWS.match(callee) or callee.startswith("__backcheck")):
            check = ast.Call(ast.Name(UNLESS_DRAWING, ast.Load()), [call.func], [])
            call.func = ast.copy_location(check, call.func)
    return ast.fix_missing_locations(tree)


def _names_imported_from(nodes: list[ast.AST], package: str) -> set[str]:
    return {
        alias.asname or alias.name.partition(".")[0]
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
        if (getattr(node, "module", None) or alias.name).partition(".")[0] == package
    }


def _root_name(callee: ast.expr) -> str | None:
    """Return `px` for `px.line`."""
    while isinstance(callee, ast.Attribute):
        callee = callee.value
    return callee.id if isinstance(callee, ast.Name) else None


def unless_drawing(function: Any) -> Any:
    """Return `function`, or else one that does nothing if it belongs to a library's charts or reports."""
    module = getattr(function, "__module__", None)
    return _skip if isinstance(module, str) and module.startswith(_DRAWING_MODULES) else function


def _skip(*_: object, **__: object) -> None:
    """Stand in for a call that only draws."""
