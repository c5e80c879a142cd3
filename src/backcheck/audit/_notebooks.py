"""Joins a Jupyter notebook's code cells into one program, without adding or removing lines in a cell."""

import ast
import re

from pydantic import BaseModel, ValidationError

from backcheck.audit._editing import replace_node
from backcheck.errors import InputError
from backcheck.source_code import parse_python, without_magics
from backcheck.storage import Text, describe_invalid

_OUTPUT_CALL = re.compile(r"\b(print|display|plt|plot|show)\b")


class _Cell(BaseModel):
    cell_type: str
    source: Text | list[Text] = ""


class _Notebook(BaseModel):
    cells: list[_Cell]


def is_notebook(text: str, name: str) -> bool:
    return name.lower().endswith(".ipynb") or (text.lstrip().startswith("{") and '"cell_type"' in text)


def read_notebook(text: str, name: str) -> tuple[str, str]:
    """Return a notebook's code and the text of its Markdown cells."""
    try:
        cells = _Notebook.model_validate_json(text).cells
    except ValidationError as error:
        raise InputError(f"{name} is not a Jupyter notebook: {describe_invalid(error)}") from None
    sources = [(cell.cell_type, "".join(cell.source).replace("\r\n", "\n")) for cell in cells]
    code = "\n".join(
        _with_last_value_shown(without_magics(source))
        for kind, source in sources
        if kind == "code" and source
    )
    return code, "\n\n".join(source for kind, source in sources if kind == "markdown")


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
    return replace_node(cell, last_statement, f"display({ast.get_source_segment(cell, last_statement)})")
