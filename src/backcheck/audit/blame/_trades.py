"""Find the source line of a fault within one bar.

There are two such faults. One is an impossible fill price. The other is a position that is decided from a
bar's close and yet earns that same bar's return.

The fault was shown by two runs that differ in one bar. `first` and `second` are their notes: hashes of the
values that each statement assigned. `branch` is the location of the first condition that was true in one run
and false in the other. `cause` is a value of `Cause`, which `experiments/_payoff.py` explains. A move is an
asset's return over one bar.
"""

import ast
import re
from collections.abc import Iterator

from backcheck.audit.blame._differences import changed_values
from backcheck.audit.blame._flow import Flow, Statement
from backcheck.audit.blame._sources import as_names
from backcheck.engine import Notes
from backcheck.guest.location import Location

_LOOKS_LIKE_A_MOVE = re.compile(
    r"(?i)pct_change|\.diff\(|ret|chg|change|move|/[^/]*\.shift\(|close[^/]*/[^/]*open"
)
_ONE_BAR_MOVE = re.compile(
    r"(?i)pct_change\(1?\)|\.diff\(1?\)|/[^/]*\.shift\(1?\)|\.shift\(-1\) /|close[^/]*/[^/]*open"
)
# An expression with one of these makes a signal of a move, and is no move itself.
_DECIDES = re.compile(r"[<>]|\.(rolling|ewm|rank)\(|\bsign\(")
_LAGGED = re.compile(r"\.shift\((?!0)")
_PRODUCT_METHODS = ("mul", "multiply", "dot")
# For each cause, patterns that the statement which sets the price usually matches, the likeliest first.
_PRICE_PATTERNS = {
    "extreme": [r"(?i)\b(low|high|lo|hi)s?\b"],
    "open": [r"(?i)\bopens?\b"],
    "gap": [r"\.clip\(|np\.m(ax|in)imum", r"(?i)(where|mask)\(.*stop", "(?i)stop"],
}
_LOADS_OR_SMOOTHS = re.compile(r"rolling|read_|download|\[\[")
_ONLY_NAMES_COLUMNS = re.compile(r"(?i)read_|download|\[\[|columns\s*=|high.*low")
_BAR_VARIABLE_NAME = re.compile(r"(?i)^\.?(low|high|lo|hi|l|h|i|t|df|row|i?loc|data)s?$")
_HIGH_OR_LOW = re.compile(r"(?i)\b(low|high)\b")
_VECTORISED_CHOICE = re.compile(r"\b(select|where|mask|case_when)\(")


def find_cheat(flow: Flow, branch: Location | None) -> Location | None:
    """Return where Backtrader's cheat-on-open or cheat-on-close is turned on, if it is.

    If a cheat is on and `branch` is an assignment, such as `go_long = close > open`, return `branch`. That
    assignment is where the cheat is used.
    """
    cheat = next((location for location, pattern in flow.hints() if pattern.startswith("cheat")), None)
    condition = flow.statement_at(branch)
    return branch if cheat and condition and isinstance(condition.node, ast.Assign) else cheat


def find_same_bar(
    flow: Flow, first: Notes, second: Notes, branch: Location | None, cause: str
) -> Location | None:
    """Return where a position earns the return of the very bar from which it was decided."""
    changes = changed_values(flow, first, second)
    changed_statements = [change.statement for change in changes] or flow.relevant
    if cause == "volume" and not branch and (volume := _find_volume(flow, changed_statements)):
        return volume
    for statement, position in position_products(flow, {change.note.name for change in changes}):
        is_conditional = statement.parent and isinstance(statement.parent.node, ast.If)
        if branch is None or not is_conditional:
            return Location(statement.file, position.lineno)
    return (
        branch
        or find_price(flow, None, "open")
        or next((statement.location for statement, _ in position_products(flow, set())), None)
    )


def _find_volume(flow: Flow, statements: list[Statement]) -> Location | None:
    """Return the first line of these statements that computes something from a volume."""
    for statement in statements:
        for number, line in enumerate(flow.text(statement).split("\n"), statement.node.lineno):
            if "vol" in line.lower() and not _ONLY_NAMES_COLUMNS.search(line):
                return Location(statement.file, number)
    return None


def earned_names(flow: Flow) -> set[str]:
    """Return the variables and columns that hold a price move by which a position is multiplied."""
    products = (factors for statement in flow.relevant for factors in map(_factors, statement.nodes()))
    moves = (
        factor for factors in products if len(factors) > 1 for factor in factors if _is_move(flow, factor)
    )
    return {name for move in moves for name in as_names(move)}


def find_return_product(flow: Flow) -> Location | None:
    """Return the last statement that multiplies something by a price move, as in `position * returns`."""
    for statement in reversed(flow.relevant):
        for factors in map(_factors, statement.nodes()):
            if len(factors) > 1 and any(_is_move(flow, factor) for factor in factors):
                return statement.location
    return None


def position_products(
    flow: Flow, changed_names: set[str], *, includes_lagged: bool = False
) -> list[tuple[Statement, ast.expr]]:
    """Return each statement that multiplies an unlagged position by a price move, with that position.

    The last statement comes first. Unless `changed_names` is empty, the position must use one of those names.
    """
    products = []
    for statement in reversed(flow.relevant):
        for factors in map(_factors, statement.nodes()):
            non_moves = [factor for factor in factors if not _is_move(flow, factor)]
            if len(non_moves) == len(factors):
                continue
            for factor in non_moves:
                names = {name.lstrip(".") for name in as_names(factor) - {"self", "np"}}
                is_changed = not changed_names or names & changed_names
                text = ast.unparse(factor)
                if (
                    names
                    and is_changed
                    and not _is_constant(flow, text)
                    and (includes_lagged or not _LAGGED.search(text))
                ):
                    products.append((statement, factor))
    return products


def _is_constant(flow: Flow, name: str) -> bool:
    """Return whether a name is written like a constant, or is set once to a literal."""
    values = [getattr(writer.node, "value", None) for writer in flow.writers.get(name, [])]
    return name.isupper() or (len(values) == 1 and isinstance(values[0], ast.Constant))


def find_price(flow: Flow, branch: Location | None, cause: str) -> Location | None:
    """Return where the price of a trade is set."""
    if argument := _find_price_argument(flow):
        return argument
    if cause in ("target_first", "open") and branch:
        return branch
    condition = flow.statement_at(branch)
    in_branch = [statement for statement in flow.relevant if condition and statement.parent is condition]
    if condition and isinstance(condition.node, ast.If) and cause != "extreme":
        level_names = {name for name in condition.reads if not _BAR_VARIABLE_NAME.search(name)}
        return next((statement.location for statement in in_branch if statement.reads & level_names), None)
    for pattern in _PRICE_PATTERNS.get(cause, _PRICE_PATTERNS["gap"]):
        setters = [
            statement
            for statement in flow.relevant
            if statement.writes
            and re.search(pattern, _assigned_text(flow, statement))
            and not _LOADS_OR_SMOOTHS.search(flow.text(statement))
        ]
        if setters:
            return next((setter for setter in setters if setter in in_branch), setters[-1]).location
    # Vectorised code has no `if`. Look for a call such as `np.where` that depends on the high or the low.
    for statement in flow.relevant:
        texts = _own_and_input_expressions(flow, statement)
        if _VECTORISED_CHOICE.search(flow.text(statement)) and any(map(_HIGH_OR_LOW.search, texts)):
            return statement.location
    return None


def sets_extreme_price(flow: Flow, statement: Statement) -> bool:
    """Return whether a statement makes a price out of a bar's high or low."""
    return any(
        _HIGH_OR_LOW.search(text) and not re.search(r"rolling|[<>]|\[\[", text)
        for text in _own_and_input_expressions(flow, statement)
    )


def _find_price_argument(flow: Flow) -> Location | None:
    """Return the line of a `price=` argument, or the line that computes that price from a high or low."""
    for statement in flow.relevant:
        for node in statement.nodes():
            if isinstance(node, ast.keyword) and node.arg in ("price", "stop_exit_price"):
                writers = flow.writers.get(node.value.id) if isinstance(node.value, ast.Name) else None
                if (
                    writers
                    and not isinstance(writers[-1].node, ast.For)
                    and sets_extreme_price(flow, writers[-1])
                ):
                    return writers[-1].location
                return Location(statement.file, node.lineno)
    return None


def _assigned_text(flow: Flow, statement: Statement) -> str:
    return flow.text(statement).partition("=")[2]


def _own_and_input_expressions(flow: Flow, statement: Statement) -> Iterator[str]:
    """Yield the expression that a statement assigns, and those assigned to the variables that it reads."""
    inputs = (writer for name in statement.reads if name[0] != "." for writer in flow.writers.get(name, []))
    return (_assigned_text(flow, source) for source in (statement, *inputs))


def _factors(node: ast.AST) -> list[ast.expr]:
    """Return the expressions that a node multiplies together. `where` counts as a product with its mask."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.MatMult):
        factors = []
        for side in (node.left, node.right):
            inner = _factors(side) if isinstance(side, ast.BinOp) else []
            factors += inner or [side]
        return factors
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.args:
        if node.func.attr in _PRODUCT_METHODS:
            return node.args[:2] if len(node.args) > 1 else [node.func.value, node.args[0]]
        if node.func.attr == "where":
            return node.args[:2] if len(node.args) > 2 else [node.args[0], node.func.value]
    return []


def _is_move(flow: Flow, factor: ast.expr) -> bool:
    """Return whether an expression looks like an asset's return over one bar."""
    if _DECIDES.search(ast.unparse(factor)):
        return False
    if _LOOKS_LIKE_A_MOVE.search(ast.unparse(factor)):
        return True
    names = as_names(factor)
    columns = {name for name in names if name.startswith(".") and flow.writers.get(name)}
    writers = (writer.node for name in columns or names for writer in flow.writers.get(name, []))
    values = [ast.unparse(writer.value) for writer in writers if isinstance(writer, ast.Assign)]
    keywords = (
        node for statement in flow.relevant for node in statement.nodes() if isinstance(node, ast.keyword)
    )
    # polars defines a column by a keyword, as in `with_columns(move=...)`.
    values += [ast.unparse(keyword.value) for keyword in keywords if f".{keyword.arg}" in names]
    return any(_ONE_BAR_MOVE.search(value) and not _DECIDES.search(value) for value in values)
