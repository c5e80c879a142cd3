"""Parses and inspects Python source code without running it."""

import ast
import re
import threading
import warnings
from collections.abc import Iterator

MAX_CODE_CHARACTERS = 200_000
"""Far longer than any real strategy. The limit bounds the time spent parsing untrusted code."""

STRING_OR_COMMENT = re.compile(
    r"#[^\n]*"
    + "".join(rf"|{quote * 3}(?:\\.|[^\\])*?(?:{quote * 3}|\\?\Z)" for quote in "\"'")
    + "".join(rf"|{quote}(?:\\.|[^\\\n{quote}])*+{quote}?" for quote in "\"'"),
    re.DOTALL,
)
"""Matches a string or a comment. Unlike Python's tokenizer, it also works on broken code and on prose."""

_PARSER_LOCK = threading.Lock()
_NOTEBOOK_COMMAND = re.compile(
    r"^(?P<indent>[ \t]*)(?P<command>%{1,2}[a-zA-Z].*|![^=\n].*|(?:pip|conda) install .*|[\w.]+\?\??)$",
    re.MULTILINE,
)
_TIME_MAGIC = re.compile(r"^([ \t]*)%time +", re.MULTILINE)
_NON_PYTHON_CELL = re.compile(r"\s*%%(?!time|capture|prun)")


def parse_python(code: str) -> ast.Module:
    """Parse and compile `code` without running it. Raises `SyntaxError` for anything Python refuses."""
    if len(code) > MAX_CODE_CHARACTERS:
        raise SyntaxError(f"the code is longer than the limit of {MAX_CODE_CHARACTERS:,} characters")
    # The lock is needed because warning filters are global, and Python 3.11's `ast.parse` is not thread-safe.
    with _PARSER_LOCK, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            compile(code, "<strategy>", "exec", dont_inherit=True)
            return ast.parse(code)
        except (RecursionError, MemoryError):
            raise SyntaxError("the code is nested too deeply") from None
        except (ValueError, OverflowError) as error:
            raise SyntaxError(str(error)) from None


def try_parse(code: str) -> ast.Module | None:
    """Return the syntax tree of `code`, or None if the code is not valid Python."""
    try:
        return parse_python(code)
    except SyntaxError:
        return None


def skeleton(code: str) -> str:
    """Return the code with its comments removed and its strings emptied. The code need not be valid."""
    return STRING_OR_COMMENT.sub(lambda token: "" if token[0].startswith("#") else '""', code)


def names_needed_by_code(code: str) -> set[str]:
    """Parse `code` and return its `names_needed`. Return an empty set if the code is not valid Python."""
    tree = try_parse(code)
    return names_needed(tree) if tree else set()


def names_needed(tree: ast.AST) -> set[str]:
    """Return the names that the syntax tree reads but never binds, including built-in names."""
    nodes = list(ast.walk(tree))
    names_read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    return names_read - {name for node in nodes for name in _names_bound(node)}


def names_defined(statement: ast.stmt) -> set[str]:
    """Return the names that the statement binds in its enclosing scope."""
    is_definition = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    nodes = [statement] if is_definition else ast.walk(statement)
    return {name for node in nodes for name in _names_bound(node)}


def _names_bound(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.arg):
        yield node.arg
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id


def without_prose(code: str) -> str:
    """Return the code without its comments and docstrings, which could sway a model that judges it.

    Raises `SyntaxError` if the code is not valid.
    """
    tree = parse_python(code)
    for node in ast.walk(tree):
        for field in ("body", "orelse", "finalbody"):
            body = getattr(node, field, None)
            if isinstance(body, list) and body:
                body[:] = [statement for statement in body if not _is_lone_string(statement)] or [ast.Pass()]
    try:
        return ast.unparse(tree)
    except (RecursionError, ValueError):
        raise SyntaxError("the code is nested too deeply") from None


def _is_lone_string(node: ast.AST) -> bool:
    if not isinstance(node, ast.Expr):
        return False
    return isinstance(node.value, ast.Constant) and isinstance(node.value.value, str | bytes)


def without_magics(code: str) -> str:
    """Comment out notebook commands, such as `%matplotlib` and `!pip`. Line numbers stay the same."""
    if try_parse(code):
        return code
    if _NON_PYTHON_CELL.match(code):
        return re.sub(r"(?m)^", "# ", code)
    return _NOTEBOOK_COMMAND.sub(_comment_out, _TIME_MAGIC.sub(r"\1", code))


def _comment_out(match: re.Match[str]) -> str:
    if match["indent"]:  # The command may be the only statement in its block.
        return f"{match['indent']}pass  # {match['command']}"
    return f"# {match['command']}"
