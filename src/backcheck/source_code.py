"""Reading Python without running it."""

import ast
import re
import threading
import warnings
from collections.abc import Iterator

MAX_CODE_CHARACTERS = 200_000

STRING_OR_COMMENT = re.compile(
    r"#[^\n]*"
    + "".join(rf"|{quote * 3}(?:\\.|[^\\])*?(?:{quote * 3}|\\?\Z)" for quote in "\"'")
    + "".join(rf"|{quote}(?:\\.|[^\\\n{quote}])*+{quote}?" for quote in "\"'"),
    re.DOTALL,
)
"""Unlike Python's own tokenizer, it goes on through broken code and prose."""
_PARSER_LOCK = threading.Lock()
_MAGIC = re.compile(
    r"^([ \t]*)(%{1,2}[a-zA-Z].*|![^=\n].*|(?:pip|conda) install .*|[\w.]+\?\??)$", re.MULTILINE
)
_TIMED = re.compile(r"^([ \t]*)%time +", re.MULTILINE)
_NOT_PYTHON = re.compile(r"\s*%%(?!time|capture|prun)")


def parse_python(code: str) -> ast.Module:
    """Parse and compile `code` without running it. Raises `SyntaxError` for anything Python refuses."""
    if len(code) > MAX_CODE_CHARACTERS:
        raise SyntaxError(f"the code is longer than the limit of {MAX_CODE_CHARACTERS:,} characters")
    # Warning filters are global, and Python 3.11 builds syntax trees unsafely under threads.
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
    try:
        return parse_python(code)
    except SyntaxError:
        return None


def skeleton(code: str) -> str:
    """The code, valid or not, with no comments and with every string empty."""
    return STRING_OR_COMMENT.sub(lambda found: "" if found[0][0] == "#" else '""', code)


def unbound_names(code: str) -> set[str]:
    """Those that the code reads and nowhere binds, built-in ones included."""
    tree = try_parse(code)
    return names_needed(tree) if tree else set()


def names_needed(tree: ast.AST) -> set[str]:
    nodes = list(ast.walk(tree))
    read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    return read - {name for node in nodes for name in _bound_by(node)}


def names_defined(statement: ast.stmt) -> set[str]:
    """Those that it binds in the scope where it stands."""
    is_definition = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    nodes = [statement] if is_definition else ast.walk(statement)
    return {name for node in nodes for name in _bound_by(node)}


def _bound_by(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.arg):
        yield node.arg
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id


def without_prose(code: str) -> str:
    """Valid code less its comments and docstrings, in which it could plead its case to a judge."""
    tree = parse_python(code)
    for node in ast.walk(tree):
        for field in ("body", "orelse", "finalbody"):
            if isinstance(body := getattr(node, field, None), list) and body:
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
    if try_parse(code):
        return code
    if _NOT_PYTHON.match(code):
        return re.sub(r"(?m)^", "# ", code)
    return _MAGIC.sub(
        lambda found: f"{found[1]}{'pass  ' if found[1] else ''}# {found[2]}", _TIMED.sub(r"\1", code)
    )
