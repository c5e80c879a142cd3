"""Edits the syntax nodes of a program, and leaves the rest of the text as it was typed."""

import ast
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple, TypeAlias

_Node: TypeAlias = ast.expr | ast.stmt | ast.keyword
_Position: TypeAlias = tuple[int, int]  # A line, and a column in bytes.


class Splice(NamedTuple):
    """New text for a span of a program. An empty span is an insertion."""

    start: _Position
    end: _Position
    text: str


def replaced(node: _Node, text: str) -> list[Splice]:
    return [Splice(_start(node), _end(node), text)]


def wrapped(node: _Node, before: str, after: str) -> list[Splice]:
    """Return the splices that put text round a node. Other splices may still edit the node's inside."""
    return [Splice(_start(node), _start(node), before), Splice(_end(node), _end(node), after)]


def renamed(attribute: ast.Attribute, name: str) -> list[Splice]:
    """Return the splice that replaces the name after the dot, as `bfill` in `prices.bfill`."""
    line, column = _end(attribute)
    return [Splice((line, column - len(attribute.attr.encode())), (line, column), name)]


def with_call(node: ast.expr, call: str) -> list[Splice]:
    """Return the splices that append a method call, such as `.shift(1)`, with brackets if it needs them."""
    if isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call):
        return wrapped(node, "", call)
    return wrapped(node, "(", f"){call}")


def with_keyword(call: ast.Call, name: str, value: str) -> list[Splice]:
    """Return the splices that set a keyword argument in a call that has at least one argument."""
    for keyword in call.keywords:
        if keyword.arg == name:
            return replaced(keyword.value, value)
    arguments: list[_Node] = [*call.args, *call.keywords]
    return wrapped(max(arguments, key=_end), "", f", {name}={value}")


def apply_splices(code: str, splices: Iterable[Splice]) -> str:
    """Return the edited code. A splice that begins inside the span of an earlier one is left out."""
    source = code.encode()
    line_starts = [0, 0, *accumulate(len(line) + 1 for line in source.split(b"\n"))]
    pieces, copied_until = [], 0
    for splice in sorted(splices, key=lambda splice: (splice.start, splice.end)):
        start, end = (line_starts[line] + column for line, column in (splice.start, splice.end))
        if start >= copied_until:
            pieces += [source[copied_until:start], splice.text.encode()]
            copied_until = end
    return b"".join([*pieces, source[copied_until:]]).decode()


def replace_node(code: str, node: _Node, text: str) -> str:
    """Return `code` with the source of `node` replaced by `text`."""
    return apply_splices(code, replaced(node, text))


def _start(node: _Node) -> _Position:
    return node.lineno, node.col_offset


def _end(node: _Node) -> _Position:
    return node.end_lineno or node.lineno, node.end_col_offset or 0
