"""Recognises the idioms of pandas, NumPy and polars that fixes and pins look for in a syntax tree."""

import ast
import re
from collections.abc import Iterable, Iterator

from backcheck.audit.blame._flow import Flow, Statement

STATISTICS = frozenset({"mean", "std", "median", "min", "max", "var", "quantile", "skew", "kurt", "sum"})
"""The methods that reduce a series to one number, and that pandas also has for an expanding window."""
NUMPY_STATISTICS = {
    f"{prefix}{name}": name
    for prefix in ("", "nan")
    for name in ("mean", "std", "median", "min", "max", "var", "quantile", "percentile")
}
"""NumPy's functions of that kind, each with its name less any `nan`."""
_WINDOWS = frozenset({"rolling", "ewm", "expanding", "resample", "groupby"})
_COUNTS = re.compile(r"range\(|enumerate\(|iterrows\(|\.index\b")
_NUMPY_NAMES = frozenset({"np", "numpy"})


def calls(statement: Statement, names: Iterable[str]) -> list[ast.Call]:
    """Return the statement's calls of functions or methods with those names, the outermost first."""
    return [node for node in statement.nodes() if isinstance(node, ast.Call) and called_name(node) in names]


def method_calls(statement: Statement, names: Iterable[str]) -> Iterator[tuple[ast.Call, ast.Attribute]]:
    """Yield each call of a method with one of those names, with the method. Its `value` is the receiver."""
    for call in calls(statement, names):
        if isinstance(call.func, ast.Attribute) and ast.unparse(call.func.value) not in _NUMPY_NAMES:
            yield call, call.func


def called_name(node: ast.AST) -> str:
    """Return the name of the function or method that a node calls, or "" if the node is no call."""
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", getattr(function, "id", "")))


def argument(call: ast.Call, index: int, *names: str) -> ast.expr | None:
    """Return the argument at a position, or else the keyword argument with one of the names."""
    if index < len(call.args):
        return call.args[index]
    return next((keyword.value for keyword in call.keywords if keyword.arg in names), None)


def negated(node: ast.expr | None) -> ast.expr | None:
    """Return `n` if the node is `-n`."""
    return node.operand if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) else None


def window_of(receiver: ast.expr) -> str:
    """Return the method, such as "rolling", that made a window or group of the receiver. It is "" if none."""
    while isinstance(receiver, ast.Subscript | ast.Attribute):
        receiver = receiver.value
    name = called_name(receiver)
    return name if name in _WINDOWS else ""


def whole_sample_methods(statement: Statement) -> list[tuple[ast.Call, ast.Attribute]]:
    """Return the calls such as `close.mean()`, which reduce all bars to one number."""
    return [
        (call, method)
        for call, method in method_calls(statement, STATISTICS)
        if not (window_of(method.value) or is_across_columns(call))
    ]


def whole_sample_functions(statement: Statement) -> list[ast.Call]:
    """Return the calls such as `np.mean(close)`."""
    return [
        call
        for call in calls(statement, NUMPY_STATISTICS)
        if ast.unparse(call.func).partition(".")[0] in _NUMPY_NAMES
        and call.args
        and not is_across_columns(call)
    ]


def is_across_columns(call: ast.Call) -> bool:
    return any(keyword.arg == "axis" and ast.unparse(keyword.value) != "0" for keyword in call.keywords)


def assigned_value(statement: Statement) -> ast.expr | None:
    """Return the expression that a statement assigns or returns."""
    return (
        statement.node.value if isinstance(statement.node, ast.Assign | ast.AnnAssign | ast.Return) else None
    )


def loop_counters(statement: Statement) -> set[str]:
    """Return the variables that count the rounds of the loops round a statement, and inside it."""
    loops: list[ast.AST] = list(statement.nodes())
    enclosing: Statement | None = statement
    while enclosing:
        loops.append(enclosing.node)
        enclosing = enclosing.parent
    counters = []
    for loop in loops:
        if isinstance(loop, ast.While) and isinstance(loop.test, ast.Compare):
            counters.append(loop.test.left)
        elif isinstance(loop, ast.For | ast.comprehension) and _COUNTS.search(ast.unparse(loop.iter)):
            counters.append(loop.target.elts[0] if isinstance(loop.target, ast.Tuple) else loop.target)
    return {counter.id for counter in counters if isinstance(counter, ast.Name)}


def row_index(node: ast.AST) -> ast.expr | None:
    """Return the row in a read such as `close[i]` or `df.iloc[i, 3]`."""
    if not (isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load)):
        return None
    return node.slice.elts[0] if isinstance(node.slice, ast.Tuple) and node.slice.elts else node.slice


def library_name(flow: Flow, file: str, library: str) -> str:
    """Return an expression for a library in a file: the name under which the file imports it, if it does."""
    for statement in flow.statements:
        if statement.file == file and isinstance(statement.node, ast.Import):
            for alias in statement.node.names:
                if alias.name == library:
                    return alias.asname or library
    return f"__import__({library!r})"


def uses_polars(statement: Statement) -> bool:
    return bool(statement.reads & {"pl", "polars"})
