"""Proposes edits for a fault within one bar: a position that earns its deciding bar, or an impossible fill.

`cause` is a value of `Cause`, which `experiments/_payoff.py` explains, or "" if it is unknown.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator

from backcheck.audit._editing import Splice, replaced, with_call, wrapped
from backcheck.audit.blame import _syntax as syntax
from backcheck.audit.blame._flow import Flow, Statement
from backcheck.audit.blame._rewrites import Rewrite, delays, earlier_rows
from backcheck.audit.blame._trades import position_products

_CHEAT_KEYWORDS = ("coc", "coo", "cheat", "cheat_on_open")
_EXTREME = re.compile(
    r"(?i:\b(lo|hi|l|h)|(?<![a-z])(low|high))(?P<plural>s?)(?![a-z])|(?<=[a-z])(Low|High)\b"
)
_EXTREME_NAME = re.compile(f".*({_EXTREME.pattern}).*")
# For each price of a bar, the names that a variable may have besides the plain word.
_SHORT_NAMES = {"open": ("open_", "opn", "op", "o", "O"), "close": ("cl", "c", "C")}
_VOLUME = re.compile(r"(?i)volume|volumes")


def fix_same_bar(flow: Flow, blamed: Statement, cause: str) -> Iterator[Rewrite]:
    """Yield edits that make the strategy decide on the bar before the one that it earns."""
    yield from _without_cheats(flow, blamed)
    yield from _fill_vectorbt_at_close(flow)
    if cause == "volume":
        yield Rewrite(blamed, list(_earlier_volumes(blamed)))
    products = position_products(flow, set())
    for statement, position in products:
        if statement is blamed:
            yield Rewrite(blamed, list(_earlier_decisions(flow, blamed, position)))
            yield from (Rewrite(blamed, splices) for splices in delays(flow, blamed, position, fill="0"))
    is_comparison = isinstance(syntax.assigned_value(blamed), ast.Compare | ast.BoolOp)
    if isinstance(blamed.node, ast.If) or is_comparison:
        yield Rewrite(blamed, earlier_rows(blamed, blamed.parts[0]))
    for statement, position in products:
        yield from (
            Rewrite(statement, splices, is_guess=True)
            for splices in delays(flow, statement, position, fill="0")
        )


def fix_fill(flow: Flow, blamed: Statement, cause: str) -> Iterator[Rewrite]:
    """Yield edits that make the strategy trade at a price that it could have had."""
    if cause == "target_first":
        yield Rewrite(blamed, list(_stop_first(blamed)))
    elif cause in ("extreme", "open"):
        yield Rewrite(blamed, list(_closes_for_extremes(flow, blamed)))
    else:
        # A strategy that trades both ways has a stop for each side, and both need the same fix.
        stops = [statement for statement in flow.relevant if statement.file == blamed.file]
        yield Rewrite(blamed, [splice for statement in stops for splice in _stops_at_open(flow, statement)])
        yield Rewrite(blamed, list(_stops_at_open(flow, blamed)))
    yield from _fill_vectorbt_at_close(flow)


def _without_cheats(flow: Flow, blamed: Statement) -> Iterator[Rewrite]:
    """Turn off Backtrader's cheat-on-close and cheat-on-open."""
    by_file: dict[str, list[tuple[Statement, ast.expr]]] = defaultdict(list)
    for statement in flow.statements:
        flags = [call.args[0] for call in syntax.calls(statement, {"set_coc", "set_coo"}) if call.args]
        flags += [
            node.value
            for node in statement.nodes()
            if isinstance(node, ast.keyword) and node.arg in _CHEAT_KEYWORDS
        ]
        for flag in flags:
            by_file[statement.file].append((statement, flag))
    for file, cheats in by_file.items():
        splices = [splice for _, flag in cheats for splice in replaced(flag, "False")]
        yield Rewrite(blamed if blamed.file == file else cheats[0][0], splices)


def _fill_vectorbt_at_close(flow: Flow) -> Iterator[Rewrite]:
    for statement in flow.statements:
        for call in syntax.calls(statement, {"from_signals", "from_orders"}):
            for keyword in call.keywords:
                if keyword.arg == "price":  # vectorbt reads an infinite price as the close.
                    yield Rewrite(statement, replaced(keyword.value, "float('inf')"))
                elif keyword.arg == "stop_exit_price":
                    yield Rewrite(statement, replaced(keyword.value, "'stopmarket'"))


def _columns(statement: Statement, name: re.Pattern[str]) -> Iterator[ast.expr]:
    """Yield the reads of a column or variable whose name matches, such as `df.Low` or `pl.col("Low")`."""
    for node in statement.nodes():
        label: object = None
        if isinstance(node, ast.Name | ast.Attribute):
            label = node.id if isinstance(node, ast.Name) else node.attr
        elif isinstance(node, ast.Subscript):
            label = node.slice.value if isinstance(node.slice, ast.Constant) else None
        elif isinstance(node, ast.Call) and syntax.called_name(node) == "col" and node.args:
            label = getattr(node.args[0], "value", None)
        is_read = not isinstance(getattr(node, "ctx", None), ast.Store)
        if isinstance(node, ast.expr) and is_read and isinstance(label, str) and name.fullmatch(label):
            yield node


def _earlier_decisions(flow: Flow, product: Statement, position: ast.expr) -> Iterator[Splice]:
    """Make a loop set a position, which it keeps in a plain variable, from the bar before."""
    if not (isinstance(position, ast.Name) and (counters := syntax.loop_counters(product))):
        return
    deciders = set()
    for writer in flow.writers.get(position.id, []):
        enclosing: Statement | None = writer
        while (
            enclosing
            and enclosing.file == product.file
            and not isinstance(enclosing.node, ast.For | ast.While)
        ):
            deciders.add(enclosing)
            enclosing = enclosing.parent
    for decider in deciders:
        if syntax.loop_counters(decider) & counters:
            yield from earlier_rows(decider, decider.parts[0])


def _earlier_volumes(statement: Statement) -> Iterator[Splice]:
    for volume in _columns(statement, _VOLUME):
        yield from with_call(volume, ".shift(1)")


def _closes_for_extremes(flow: Flow, statement: Statement) -> Iterator[Splice]:
    """Trade at the close, and not at the bar's high or low. Comparisons with those are left as they are."""
    compared = {
        inner for node in statement.nodes() if isinstance(node, ast.Compare) for inner in ast.walk(node)
    }
    for extreme in _columns(statement, _EXTREME_NAME):
        if extreme not in compared and (close := _price_like(flow, extreme, "close")):
            yield from replaced(extreme, close)


def _stop_first(statement: Statement) -> Iterator[Splice]:
    """Let the stop win on a bar that reaches both the stop and the target."""
    node = statement.node
    if isinstance(node, ast.If) and node.orelse and isinstance(stop := node.orelse[0], ast.If):
        yield from wrapped(node.test, "(", f") and not ({ast.unparse(stop.test)})")
    for call in syntax.calls(statement, {"select"}):
        for choices in call.args[:2]:
            yield from with_call(choices, "[::-1]")
    for call in syntax.calls(statement, {"where"})[:1]:
        if isinstance(stopped := syntax.argument(call, 2), ast.Call) and stopped.args:
            yield from wrapped(call.args[0], "(", f") & ~({ast.unparse(stopped.args[0])})")


def _stops_at_open(flow: Flow, statement: Statement) -> Iterator[Splice]:
    """Turn a sale at `stop`, under `low <= stop`, into a sale at the lower of the stop and the open."""
    numpy = syntax.library_name(flow, statement.file, "numpy")
    # Each is a condition, the code that runs if it holds, and the functions for a minimum and a maximum.
    branches: list[tuple[ast.AST, ast.AST, tuple[str, str]]] = [
        (call.args[0], call.args[1], (f"{numpy}.minimum", f"{numpy}.maximum"))
        for call in syntax.calls(statement, {"where"})
        if len(call.args) > 2
    ]
    branches += [
        (node.test, node.body, ("min", "max")) for node in statement.nodes() if isinstance(node, ast.IfExp)
    ]
    parent = statement.parent.node if statement.parent else None
    if isinstance(parent, ast.If) and statement.node in parent.body:
        branches += [(parent.test, part, ("min", "max")) for part in statement.parts]
    for condition, body, (lower, higher) in branches:
        for extreme, level, is_below in _touches(flow, condition):
            if open_price := _price_like(flow, extreme, "open"):
                for node in ast.walk(body):
                    if isinstance(node, ast.expr) and ast.dump(node) == ast.dump(level):
                        yield from wrapped(node, f"{lower if is_below else higher}(", f", {open_price})")


def _touches(flow: Flow, condition: ast.AST) -> Iterator[tuple[ast.expr, ast.expr, bool]]:
    """Yield the bar's price, the level and whether the price is below it, for each test like `low <= stop`.

    A name in the condition is followed to its definition, as with `is_stopped = low <= stop`.
    """
    names = [node.id for node in ast.walk(condition) if isinstance(node, ast.Name)]
    definitions = [syntax.assigned_value(writer) for name in names for writer in flow.writers.get(name, [])]
    for test in (node for tree in (condition, *filter(None, definitions)) for node in ast.walk(tree)):
        if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE):
            for extreme, level in ((test.left, test.comparators[0]), (test.comparators[0], test.left)):
                if _EXTREME.search(ast.unparse(extreme)) and not isinstance(level, ast.Constant):
                    yield extreme, level, isinstance(test.ops[0], ast.Lt | ast.LtE) == (extreme is test.left)


def _price_like(flow: Flow, extreme: ast.expr, price: str) -> str | None:
    """Return source code for a bar's "open" or "close", modelled on the code for its low or high.

    For example, `row["Low"]` gives `row["Open"]`.
    """
    source = ast.unparse(extreme)
    if (match := _EXTREME.search(source)) is None:
        return None
    head, tail = source[: match.start()], source[match.end() :]
    spelling = price.title() if match[0].istitle() else price
    if not (head + match[0]).isidentifier():  # The price is a column, and so has its usual name.
        return head + spelling + tail
    known_names = {name for statement in flow.statements for name in statement.reads | statement.writes}
    for word in (spelling + (match["plural"] or ""), *_SHORT_NAMES[price]):
        if _variable(head + word + tail) in known_names:
            return head + word + tail
    # No variable holds the price, so read it in the way in which the variable for the low or high was read.
    variable = _variable(source)
    values = [syntax.assigned_value(writer) for writer in flow.writers.get(variable, [])]
    if len(values) == 1 and values[0] and not _EXTREME.search(_variable(ast.unparse(values[0]))):
        column = _price_like(flow, values[0], price)
        return column and column + source[len(variable) :]
    return None


def _variable(source: str) -> str:
    """Return the variable that an expression begins with, such as `lows` in `lows[i]`."""
    return re.split(r"\W", source, maxsplit=1)[0]
