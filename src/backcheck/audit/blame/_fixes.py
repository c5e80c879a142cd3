"""Propose mechanical edits that may fix a fault. The user sees an edit only if it passes a new audit."""

import ast
import re
from collections.abc import Iterator

from backcheck.audit._editing import replace_node
from backcheck.audit.blame._flow import Flow, Statement
from backcheck.audit.blame._sources import Edit, Sources
from backcheck.audit.blame._trades import position_products
from backcheck.guest.location import Location

# Each is a regular expression and its replacement.
_LOOKAHEAD_REWRITES = [
    (r"center\s*=\s*True", "center=False"),
    (r"\b(bfill|backfill)\b", "ffill"),
    (r"\.interpolate\([^()]*\)", ".ffill()"),
    (r"(resample\(\s*.[MQY])S", r"\1E"),
    (r"label\s*=\s*(.)left", r"label=\1right"),
    (r"\.shift\(\s*-\s*\w+\s*\)", ".shift(0)"),
    (r"\.(mean|std|median|min|max|var|quantile)\(", r".expanding().\1("),
    (r"(set_coc\(|coc\s*=\s*)True", r"\1False"),
]


def propose_fixes(sources: Sources, kind: str, location: Location | None) -> Iterator[Edit]:
    """Yield edits for a fault of the given `kind`. No edit changes any line's number."""
    flow = Flow(Sources(sources.files))
    statement = flow.statement_at(location)
    if statement is None:
        return
    if kind in ("same_bar", "fill"):
        yield from _fill_vectorbt_at_close(flow)
    fixers = {"same_bar": _lag_position, "fill": _fill_stop_at_open, "lookahead": _rewrite_lookahead}
    if kind in fixers:
        yield from (Edit(statement.file, text) for text in fixers[kind](flow, statement))


def _fill_vectorbt_at_close(flow: Flow) -> Iterator[Edit]:
    for statement in flow.statements:
        code = flow.files[statement.file]
        for node in statement.nodes():
            if isinstance(node, ast.keyword) and node.arg == "price" and "vectorbt" in code:
                # vectorbt reads an infinite price as the close.
                yield Edit(statement.file, replace_node(code, node, "price=float('inf')"))


def _lag_position(flow: Flow, statement: Statement) -> Iterator[str]:
    """Yield the file's text with the position shifted by one bar, where it multiplies a return."""
    code = flow.files[statement.file]
    for product, position in position_products(flow, set()):
        if product is statement:
            text = ast.get_source_segment(code, position)
            if not isinstance(position, ast.Name | ast.Attribute | ast.Subscript | ast.Call):
                text = f"({text})"
            yield replace_node(code, position, f"{text}.shift(1, fill_value=0)")


def _rewrite_lookahead(flow: Flow, statement: Statement) -> Iterator[str]:
    lines = flow.files[statement.file].split("\n")
    first, end = statement.node.lineno - 1, statement.last_line
    text = "\n".join(lines[first:end])
    for pattern, replacement in _LOOKAHEAD_REWRITES:
        if (edited := re.sub(pattern, replacement, text)) != text:
            yield "\n".join([*lines[:first], edited, *lines[end:]])


def _fill_stop_at_open(flow: Flow, statement: Statement) -> Iterator[str]:
    """Turn a sale at `stop`, under `if low <= stop`, into a sale at the lower of the stop and the open."""
    if statement.parent is None:
        return
    code = flow.files[statement.file]
    for test in statement.parent.nodes():
        if not isinstance(test, ast.Compare):
            continue
        for extreme, level in ((test.left, test.comparators[0]), (test.comparators[0], test.left)):
            is_below = isinstance(test.ops[0], ast.Lt | ast.LtE) == (extreme is test.left)
            uses = [
                node
                for node in statement.nodes()
                if isinstance(node, ast.expr) and ast.dump(node) == ast.dump(level)
            ]
            if uses and (
                open_expression := _open_expression(flow, ast.get_source_segment(code, extreme) or "")
            ):
                worse = "min" if is_below else "max"
                yield replace_node(code, uses[0], f"{worse}({ast.unparse(level)}, {open_expression})")


def _open_expression(flow: Flow, extreme: str) -> str | None:
    """Return source code for a bar's open, modelled on `extreme`, the code for its low or high.

    For example, `row["Low"]` gives `row["Open"]`.
    """
    match = re.search(r"(?i)\b(low|high|lo|hi|l|h)(s?)\b", extreme)
    if match is None:
        return None
    word: str | None = "Open" if match[0].istitle() else "open"
    if match.start() == 0:  # `extreme` is a variable such as `low`, so look for a variable for the open.
        spellings = (f"open{match[2]}", "open_", "opn", "op", "o", "O")
        word = next((name for name in spellings if flow.writers.get(name)), None)
    return None if word is None else extreme[: match.start()] + word + extreme[match.end() :]
