"""Works out which statements can affect a program's result, from the names that they write and read.

The analysis treats all files and functions as one namespace. That is rough, but good enough for narrowing
down where a fault can be.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from backcheck.audit.blame._hints import code_lines, static_hints
from backcheck.audit.blame._sources import Sources, as_names
from backcheck.guest.location import MAIN_FILE, Location
from backcheck.source_code import parse_python

_HEADER_FIELDS = {ast.If: ("test",), ast.While: ("test",), ast.For: ("target", "iter"), ast.With: ("items",)}
_INDEXERS = ("loc", "iloc", "at", "iat", "values")


@dataclass(frozen=True, eq=False)
class Statement:
    """A simple statement, or the header of a compound one, such as the `if x:` line.

    In `writes` and `reads`, a column or an attribute `a` has the name `.a`.
    """

    file: str
    node: ast.stmt
    parts: list[ast.AST]
    """The node itself or, for a compound statement, the expressions in its header."""
    writes: set[str]
    reads: set[str]
    parent: "Statement | None"
    """The compound statement that contains this one."""
    function: str
    """The name of the enclosing function, or "" if there is none."""

    @property
    def location(self) -> Location:
        return Location(self.file, self.node.lineno)

    @property
    def last_line(self) -> int:
        return max(getattr(part, "end_lineno", 0) or self.node.lineno for part in self.parts)

    def locations(self, *, with_body: bool = False) -> set[Location]:
        """Return the location of each of the statement's lines."""
        last = (self.node.end_lineno or 0) if with_body else self.last_line
        return {Location(self.file, line) for line in range(self.node.lineno, last + 1)}

    def nodes(self) -> Iterator[ast.AST]:
        return (node for part in self.parts for node in ast.walk(part))


class Flow:
    """The statements of a program. Those that can affect its result are `relevant`."""

    def __init__(self, sources: Sources) -> None:
        self.files = sources.files
        self._lines = {file: code_lines(code) for file, code in self.files.items()}
        self.statements: list[Statement] = []
        # Imported modules come before the main file, so that definitions come before their uses.
        for file in sorted(self.files, key=lambda file: file == MAIN_FILE):
            with suppress(SyntaxError):  # The program may never have imported that module.
                statements = _statements(parse_python(self.files[file]).body, _Context(file))
                self.statements += sorted(statements, key=lambda statement: statement.location)
        self._treat_column_writes_as_table_writes()
        self.writers: dict[str, list[Statement]] = defaultdict(list)
        """For each name, the statements that write it."""
        for statement in self.statements:
            for name in statement.writes:
                self.writers[name].append(statement)
        roots = [
            statement
            for statement in self.statements
            if sources.result_locations & statement.locations() or sources.result_names & statement.writes
        ]
        relevant = self.with_dependencies(self._with_callers(roots) or self.statements)
        self.relevant = [statement for statement in self.statements if statement in relevant]
        self._by_location = {
            location: statement for statement in reversed(self.relevant) for location in statement.locations()
        }

    def with_dependencies(self, roots: Iterable[Statement]) -> set[Statement]:
        """Return `roots` and every statement that they depend on."""
        reached: set[Statement] = set()
        followed_names: set[str] = set()
        pending = list(roots)
        while pending:
            if (statement := pending.pop()) not in reached:
                reached.add(statement)
                pending += [
                    writer for name in statement.reads - followed_names for writer in self.writers[name]
                ]
                pending += [statement.parent] if statement.parent else []
                followed_names |= statement.reads
        return reached

    def _with_callers(self, roots: list[Statement]) -> list[Statement]:
        """Add the statements that call the roots' functions, since those supply the arguments."""
        statements, followed_functions = list(roots), {""}
        for statement in statements:  # The list grows as callers are found.
            if (function := statement.function) not in followed_functions:
                followed_functions.add(function)
                names = {function, f".{function.lower()}"}
                statements += [caller for caller in self.statements if caller.reads & names]
        return statements

    def statement_at(self, location: Location | None) -> Statement | None:
        """Return the relevant statement that covers a location, if there is one."""
        return self._by_location.get(location) if location else None

    def statement_covering(self, location: Location | None) -> Statement | None:
        """Return the statement that covers a location, even if it does not seem to be relevant."""
        covering = (statement for statement in self.statements if location in statement.locations())
        return self.statement_at(location) or next(covering, None)

    def text(self, statement: Statement) -> str:
        """Return a statement's source without comments."""
        return "\n".join(self._lines[statement.file][statement.node.lineno - 1 : statement.last_line])

    def hints(self) -> Iterator[tuple[Location, str]]:
        """Yield the location and description of each line that looks like look-ahead, main file first."""
        for file in sorted(self.files):
            yield from ((Location(file, hint.line), hint.pattern) for hint in static_hints(self.files[file]))

    def _treat_column_writes_as_table_writes(self) -> None:
        """Count a write to a column as a write to its DataFrame, if the whole DataFrame is used somewhere.

        For example, a DataFrame of features is passed to `model.fit`, and most columns are never read by
        name.
        """
        read_names = {name for statement in self.statements for name in statement.reads}
        column_writers: dict[str, list[Statement]] = defaultdict(list)
        for statement in self.statements:
            for target in getattr(statement.node, "targets", []):
                if isinstance(target, ast.Subscript) and isinstance(target.value, ast.Name):
                    column_writers[target.value.id].append(statement)
        nodes = [node for statement in self.statements for node in statement.nodes()]
        methods = {node.func for node in nodes if isinstance(node, ast.Call)}
        indexed = {
            node.value
            for node in nodes
            if isinstance(node, ast.Subscript | ast.Attribute) and node not in methods
        }
        used_whole = {node.id for node in nodes if isinstance(node, ast.Name) and node not in indexed}
        for table, writers in column_writers.items():
            unread = [writer for writer in writers if not writer.writes & read_names]
            if table in used_whole and len(unread) > len(writers) / 2:
                for writer in unread:
                    writer.writes.add(table)


class _Context(NamedTuple):
    """What encloses a statement."""

    file: str
    parent: Statement | None = None
    function: str = ""
    class_name: str = ""


def _statements(body: list[ast.stmt], context: _Context) -> Iterator[Statement]:
    for node in body:
        if isinstance(node, ast.FunctionDef):
            yield from _statements(node.body, context._replace(parent=None, function=node.name))
        elif isinstance(node, ast.ClassDef):
            yield from _statements(node.body, _Context(context.file, class_name=node.name))
        else:
            inner = _inner_statements(node)
            statement = _statement(node, _header_parts(node) if inner else [node], context)
            if statement:
                yield statement
            yield from _statements(inner, context._replace(parent=statement or context.parent))


def _inner_statements(node: ast.stmt) -> list[ast.stmt]:
    clauses = [*getattr(node, "handlers", []), *getattr(node, "cases", [])]
    blocks = [getattr(node, field, []) for field in ("body", "orelse", "finalbody")]
    return [statement for block in (*blocks, *(clause.body for clause in clauses)) for statement in block]


def _header_parts(node: ast.stmt) -> list[ast.AST]:
    parts: list[ast.AST] = []
    for field in _HEADER_FIELDS.get(type(node), ()):
        value = getattr(node, field)
        parts += value if isinstance(value, list) else [value]
    return parts


def _statement(node: ast.stmt, parts: list[ast.AST], context: _Context) -> Statement | None:
    if not parts:
        return None
    writes = set(_written_names(node, context))
    reads = {name for part in parts for name in as_names(part)}
    if isinstance(node, ast.Assign):
        reads = (reads - writes) | as_names(node.value)
    if context.file != MAIN_FILE and not context.function:  # Other files read a global as `module.name`.
        writes |= {f".{name.lstrip('.').lower()}" for name in writes}
    return Statement(context.file, node, parts, writes, reads - {"self"}, context.parent, context.function)


def _written_names(node: ast.stmt, context: _Context) -> Iterator[str]:
    # A backtesting library calls a class's methods unseen. So a `return` or a call in any method counts as a
    # write to the class's name.
    if isinstance(node, ast.Return | ast.Expr) and context.class_name:
        yield context.class_name
        if context.file != MAIN_FILE:
            yield f".{context.class_name.lower()}"
    if isinstance(node, ast.Return):
        yield from (context.function, f".{context.function.lower()}")
    if isinstance(node, ast.ImportFrom):
        yield from (alias.asname for alias in node.names if alias.asname)
    called = getattr(node.value, "func", None) if isinstance(node, ast.Expr) else None
    if isinstance(called, ast.Attribute) and "plot" not in called.attr and called.attr != "to_csv":
        yield from _stored_names(called.value, is_called=True)
    for target in [*getattr(node, "targets", []), getattr(node, "target", None)]:
        yield from _stored_names(target)


def _stored_names(target: ast.AST | None, *, is_called: bool = False) -> Iterator[str]:
    """Yield the names that change when `target` is assigned to, or when a method is called on it."""
    if isinstance(target, ast.Name):
        yield target.id
    elif isinstance(target, ast.Tuple | ast.List):
        yield from (name for element in target.elts for name in _stored_names(element))
    elif isinstance(target, ast.Attribute):
        if target.attr not in _INDEXERS:
            yield f".{target.attr.lower()}"
        if is_called or target.attr in _INDEXERS:
            yield from _stored_names(target.value)
    elif isinstance(target, ast.Subscript):
        keys = target.slice.elts if isinstance(target.slice, ast.Tuple) else [target.slice]
        columns = [
            f".{key.value.lower()}"
            for key in keys
            if isinstance(key, ast.Constant) and isinstance(key.value, str)
        ]
        yield from columns or _stored_names(target.value)
