"""Joins a Jupyter notebook's code cells into one program, without adding or removing lines in a cell."""

import ast
import re
from itertools import accumulate
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from backcheck.errors import InputError
from backcheck.source_code import parse_python, try_parse, without_magics
from backcheck.storage import Text, describe_invalid

MAX_NOTEBOOK_BYTES = 50 * 2**20  # A notebook also stores its charts.
_OUTPUT_CALL = re.compile(r"\b(print|display|plt|plot|show|get_ipython)\b")

# These magics change what later cells compute, so the sandbox carries them out. All others are skipped.
_LINE_MAGIC = re.compile(r"^([ \t]*)%(run|cd|env) +(.+)$", re.MULTILINE)
_FIRST_INDENT = re.compile(r"(?:[ \t]*\n)*+([ \t]+)")
_WRITE_FILE_MAGIC = re.compile(r"\s*%%writefile +(\S+) *\n")


class Notebook(NamedTuple):
    code: str
    prose: str
    """The text of the Markdown cells."""
    cell_starts: tuple[int, ...]
    """For each cell, of any kind, the line of `code` at which it begins or would begin."""


class _Cell(BaseModel):
    cell_type: str
    source: Text | list[Text] = ""


class _NotebookFile(BaseModel):
    cells: list[_Cell]


def is_notebook(text: str, name: str) -> bool:
    return name.lower().endswith(".ipynb") or (text.lstrip().startswith("{") and '"cell_type"' in text)


def read_notebook(text: str, name: str) -> Notebook:
    """Return a notebook's code and the text of its Markdown cells."""
    try:
        cells = _NotebookFile.model_validate_json(text).cells
    except ValidationError as error:
        raise InputError(f"{name} is not a Jupyter notebook: {describe_invalid(error)}") from None
    sources = [
        (cell.cell_type, "".join(cell.source).replace("\r\n", "\n").replace("\r", "\n")) for cell in cells
    ]
    codes = [_as_python(source) + "\n" if kind == "code" and source else "" for kind, source in sources]
    return Notebook(
        "".join(codes).removesuffix("\n"),
        "\n\n".join(source for kind, source in sources if kind == "markdown"),
        tuple(accumulate((code.count("\n") for code in codes[:-1]), initial=1)),
    )


def _as_python(cell: str) -> str:
    """Return a cell as plain Python, with as many lines."""
    if magic := _WRITE_FILE_MAGIC.match(cell):
        call = f"get_ipython().run_cell_magic('writefile', {magic[1]!r}, {cell[magic.end() :]!r})"
        return call + "\n" * cell.count("\n")
    # Jupyter takes the first line's indentation off every line of the cell.
    if indent := _FIRST_INDENT.match(cell):
        cell = re.sub(f"(?m)^{indent[1]}", "", cell)
    cell = _LINE_MAGIC.sub(lambda magic: f"{magic[1]}get_ipython().run_line_magic{magic.group(2, 3)!r}", cell)
    return _with_last_value_shown(_without_declarations(without_magics(cell)))


def _without_declarations(cell: str) -> str:
    """Blank out what does nothing in a cell, and what Python allows only at the top of a joined program."""
    lines, tree = cell.split("\n"), try_parse(cell)
    pending: list[ast.AST] = [tree] if tree else []
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Global) or (isinstance(node, ast.ImportFrom) and _is_old_future(node)):
            if lines[node.lineno - 1].partition("#")[0].strip() == ast.get_source_segment(cell, node):
                lines[node.lineno - 1] = lines[node.lineno - 1][: node.col_offset] + "pass"
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.expr):
            pending += ast.iter_child_nodes(node)
    return "\n".join(lines)


def _is_old_future(node: ast.ImportFrom) -> bool:
    """Return whether an import only turns on what Python 3 does anyway, such as `print_function`."""
    return node.module == "__future__" and all(alias.name != "annotations" for alias in node.names)


def _with_last_value_shown(cell: str) -> str:
    """Wrap a cell's last expression in `display`, as a notebook would show it. It is often the result."""
    try:
        last_statement = parse_python(cell).body[-1]
    except (SyntaxError, IndexError):
        return cell
    if not isinstance(last_statement, ast.Expr) or _OUTPUT_CALL.search(
        ast.get_source_segment(cell, last_statement) or ""
    ):
        return cell
    opening, closing = (
        (b"display((", b"))") if isinstance(last_statement.value, ast.Tuple) else (b"display(", b")")
    )
    # The syntax tree counts columns in bytes.
    lines = cell.encode().split(b"\n")
    end_line, end = (last_statement.end_lineno or 0) - 1, last_statement.end_col_offset
    lines[end_line] = lines[end_line][:end] + closing + lines[end_line][end:]
    line, start = last_statement.lineno - 1, last_statement.col_offset
    lines[line] = lines[line][:start] + opening + lines[line][start:]
    return b"\n".join(lines).decode()
