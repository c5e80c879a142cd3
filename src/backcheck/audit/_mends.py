"""Mechanical edits that may mend a fault. None is shown until the edited copy has passed an audit."""

import ast
import re
from collections.abc import Iterator

from backcheck.audit._blame import product_of_position_and_move
from backcheck.audit._editing import replace_node
from backcheck.audit._flow import Flow, Statement
from backcheck.audit.experiments import Fault

_REWRITES = [
    (r"center\s*=\s*True", "center=False"),
    (r"\b(bfill|backfill)\b", "ffill"),
    (r"\.interpolate\([^()]*\)", ".ffill()"),
    (r"(resample\(\s*.[MQY])S", r"\1E"),
    (r"label\s*=\s*(.)left", r"label=\1right"),
    (r"\.shift\(\s*-\s*\w+\s*\)", ".shift(0)"),
    (r"\.(mean|std|median|min|max|var|quantile)\(", r".expanding().\1("),
    (r"(set_coc\(|coc\s*=\s*)True", r"\1False"),
]


def mends(code: str, fault: Fault) -> Iterator[str]:
    """Edited copies of the code, with every line where it was."""
    flow = Flow(code, set(), set())
    statement = flow.at(fault.line) if fault.line else None
    if statement is None or fault.kind == "hindsight":
        return
    for node in (node for each in flow.statements for node in each.nodes()):
        if (
            isinstance(node, ast.keyword)
            and node.arg == "price"
            and fault.kind != "lookahead"
            and "vectorbt" in code
        ):
            yield replace_node(code, node, "price=float('inf')")  # vectorbt's word for the close.
    if fault.kind == "same_bar":
        for each, position in product_of_position_and_move(flow, set()):
            if each is statement:
                text = ast.get_source_segment(code, position)
                is_atom = isinstance(position, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
                yield replace_node(
                    code, position, f"{text if is_atom else f'({text})'}.shift(1, fill_value=0)"
                )
    elif fault.kind == "fill":
        yield from _paying_the_gap(flow, statement)
    lines, span = code.split("\n"), slice(statement.line - 1, statement.lines.stop - 1)
    text = "\n".join(lines[span])
    for pattern, replacement in _REWRITES if fault.kind == "lookahead" else ():
        if (edited := re.sub(pattern, replacement, text)) != text:
            yield "\n".join([*lines[: span.start], edited, *lines[span.stop :]])


def _paying_the_gap(flow: Flow, statement: Statement) -> Iterator[str]:
    """Under `if low <= stop`, a sale at `stop` becomes one at the lower of that and the open."""
    tests = (
        [node for node in statement.parent.nodes() if isinstance(node, ast.Compare)]
        if statement.parent
        else []
    )
    for test in tests:
        for extreme, level in ((test.left, test.comparators[0]), (test.comparators[0], test.left)):
            is_below = isinstance(test.ops[0], ast.Lt | ast.LtE) == (extreme is test.left)
            uses = [
                node
                for node in statement.nodes()
                if isinstance(node, ast.expr) and ast.dump(node) == ast.dump(level)
            ]
            if uses and (opening := _open_beside(flow, extreme)):
                yield replace_node(
                    flow.code, uses[0], f"{'min' if is_below else 'max'}({ast.unparse(level)}, {opening})"
                )


def _open_beside(flow: Flow, extreme: ast.expr) -> str | None:
    """The bar's open, written as the code writes its low or high."""
    text = ast.get_source_segment(flow.code, extreme) or ""
    if not (found := re.search(r"(?i)\b(low|high|lo|hi|l|h)(s?)\b", text)):
        return None
    word = "Open" if found[0].istitle() else "open"
    if found.start() == 0:  # A variable, and not a column.
        word = next(
            (name for name in (f"open{found[2]}", "open_", "opn", "op", "o", "O") if flow.writers.get(name)),
            "",
        )
    return word and text[: found.start()] + word + text[found.end() :]
