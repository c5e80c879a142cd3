"""Changing one node of a program and leaving the rest as it was typed."""

import ast


def replaced(code: str, node: ast.expr | ast.stmt | ast.keyword, text: str) -> str:
    lines = code.encode().split(b"\n")  # Columns count bytes.
    last = (node.end_lineno or node.lineno) - 1
    edited = lines[node.lineno - 1][: node.col_offset] + text.encode() + lines[last][node.end_col_offset :]
    return b"\n".join([*lines[: node.lineno - 1], edited, *lines[last + 1 :]]).decode()
