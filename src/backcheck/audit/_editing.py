"""Replaces one syntax node of a program, and leaves the rest of the text as it was typed."""

import ast


def replace_node(code: str, node: ast.expr | ast.stmt | ast.keyword, text: str) -> str:
    """Return `code` with the source of `node` replaced by `text`."""
    lines = code.encode().split(b"\n")  # A node's columns count bytes.
    last_index = (node.end_lineno or node.lineno) - 1
    edited = (
        lines[node.lineno - 1][: node.col_offset] + text.encode() + lines[last_index][node.end_col_offset :]
    )
    return b"\n".join([*lines[: node.lineno - 1], edited, *lines[last_index + 1 :]]).decode()
