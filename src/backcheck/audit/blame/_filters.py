"""Finds the expressions that may drop an asset because its bars end early, and edits that switch them off.

Such an expression is called a filter. It tests an asset's number of bars, its last date, or its share of
missing values. The source does not tell which way a test points, so both outcomes are proposed, and a run
decides.
"""

import ast
import re
from collections.abc import Iterator

from backcheck.audit._editing import Splice, apply_splices, wrapped
from backcheck.audit.blame._flow import Flow, Statement
from backcheck.audit.blame._sources import Edit, Sources
from backcheck.audit.blame._syntax import argument, called_name, method_calls
from backcheck.guest.location import Location

_MISSING = r"\.(notna|notnull|isna|isnull|isnan|isfinite|null_count|is_not_null|is_null)\("
_COVERAGE = re.compile(
    rf"\blen\(|\.(shape|size|height)\b|{_MISSING}|\.(count|value_counts|nunique|len|last_valid_index)\("
    r"|'(count|size)'|\[-1\]|\.(tail|last)\(|\.max\(\)"
)
_ANY_OR_ALL_MISSING = re.compile(rf"{_MISSING}.*\.(any|all)\([^()]*\)$")
_LAST_ROW = re.compile(r"\[-1(, :)?\]|\.tail\(1\)|\.max\(\)\]")
# A length is compared with a smaller number than this to guard against an empty table, not a short history.
_MIN_HISTORY = 20
# These work on a single flag and on a column of flags alike.
_ALWAYS_TRUE, _ALWAYS_FALSE = ") | True)", ") & False)"


def propose_unfiltered(sources: Sources) -> Iterator[tuple[Location, Edit]]:
    """Yield each possible filter's location with an edit that may switch it off, the likeliest first."""
    flow = Flow(sources)
    for find_splices in (_dropped_columns, _direct_tests, _tests_of_variables):
        for statement in flow.statements:
            for splices in find_splices(flow, statement):
                text = apply_splices(sources.files[statement.file], splices)
                yield statement.location, Edit(statement.file, text)


def _dropped_columns(_flow: Flow, statement: Statement) -> Iterator[list[Splice]]:
    """Yield edits of `dropna(axis=1)` and of `iloc[-1].dropna()` that keep every asset with any price."""
    for call, method in method_calls(statement, {"dropna"}):
        axis, how = argument(call, 0, "axis"), argument(call, 1, "how")
        if how and ast.unparse(how) == "'all'":
            continue
        if axis and ast.unparse(axis) in ("1", "'columns'"):
            in_place = "".join(f", {ast.unparse(word)}" for word in call.keywords if word.arg == "inplace")
            new_call = f"dropna(axis=1, how='all'{in_place})"
        elif getattr(method.value, "attr", "") == "T":
            new_call = "dropna(how='all')"
        elif _LAST_ROW.search(ast.unparse(method.value)):
            new_call = "fillna(0)"
        else:
            continue
        line, column = method.end_lineno or 0, (method.end_col_offset or 0) - len("dropna")
        last_line = call.end_lineno or line
        padded = new_call.replace("(", "(" + "\n" * (last_line - line))  # Later lines keep their numbers.
        yield [Splice((line, column), (last_line, call.end_col_offset or 0), padded)]


def _direct_tests(_flow: Flow, statement: Statement) -> Iterator[list[Splice]]:
    """Yield edits of tests such as `len(bars) < 2000` and `prices.notna().all()`."""
    for node in statement.nodes():
        if isinstance(node, ast.Compare):
            if _COVERAGE.search(ast.unparse(node)) and not _guards_against_nothing(node):
                yield from _forced(node, statement)
        elif isinstance(node, ast.Call) and called_name(node):
            text = ast.unparse(node)
            tests_last_row = re.fullmatch(_MISSING, f".{called_name(node)}(") and _LAST_ROW.search(text)
            if tests_last_row or _ANY_OR_ALL_MISSING.search(text):
                yield from _forced(node, statement)


def _tests_of_variables(flow: Flow, statement: Statement) -> Iterator[list[Splice]]:
    """Yield edits of tests such as `coverage > 0.9`, where an earlier statement measured the coverage."""
    for node in statement.nodes():
        if isinstance(node, ast.Compare) and not _COVERAGE.search(ast.unparse(node)):
            names = [name.id for name in ast.walk(node) if isinstance(name, ast.Name)]
            writers = (writer for name in names for writer in flow.writers.get(name, ()))
            if any(
                isinstance(writer.node, ast.Assign) and _COVERAGE.search(ast.unparse(writer.node.value))
                for writer in writers
            ):
                yield from _forced(node, statement)


def _guards_against_nothing(comparison: ast.Compare) -> bool:
    limit = comparison.comparators[0]
    is_small = isinstance(limit, ast.Constant) and isinstance(limit.value, int) and limit.value < _MIN_HISTORY
    return is_small and not re.search(_MISSING, ast.unparse(comparison))


def _forced(test: ast.expr, statement: Statement) -> Iterator[list[Splice]]:
    """Yield the edits that make a test always true and always false, the likelier to keep an asset first."""
    skips = isinstance(statement.node, ast.If) and isinstance(
        statement.node.body[-1], ast.Continue | ast.Return
    )
    for ending in (_ALWAYS_FALSE, _ALWAYS_TRUE) if skips else (_ALWAYS_TRUE, _ALWAYS_FALSE):
        yield wrapped(test, "((", ending)
