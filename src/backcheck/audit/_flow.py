"""Which statements can reach a program's result, by the names and the columns that they write and read.

It only narrows down where a fault is. Whether there is one is decided by experiment.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from backcheck.replies import parse_python

_HEADS = {ast.If: ("test",), ast.While: ("test",), ast.For: ("target", "iter"), ast.With: ("items",)}


@dataclass(frozen=True, eq=False)
class Statement:
    """A simple statement, or the head of a compound one. A column or an attribute `a` is named `.a`."""

    node: ast.stmt
    parts: list[ast.AST]
    writes: set[str]
    reads: set[str]
    parent: "Statement | None"
    function: str

    @property
    def line(self) -> int:
        return self.node.lineno

    @property
    def lines(self) -> range:
        return range(self.line, max(getattr(each, "end_lineno", 0) or self.line for each in self.parts) + 1)

    def nodes(self) -> Iterator[ast.AST]:
        return (node for part in self.parts for node in ast.walk(part))


class Flow:
    """`lines` and `names` are where the result appears."""

    def __init__(self, code: str, lines: set[int], names: set[str]) -> None:
        self.code = code
        self.statements = list(_statements(parse_python(code).body, None, "", ""))
        self.writers: dict[str, list[Statement]] = defaultdict(list)
        self._write_unnamed_columns_to_their_tables()
        for statement in self.statements:
            for name in statement.writes:
                self.writers[name].append(statement)
        roots = [each for each in self.statements if lines.intersection(each.lines) or names & each.writes]
        self.relevant = sorted(self.behind(roots or self.statements), key=lambda each: each.line)

    def behind(self, roots: Iterable[Statement]) -> set[Statement]:
        """Those statements, and all that they depend on."""
        found, waiting, followed = set(), list(roots), set[str]()
        while waiting:
            if (statement := waiting.pop()) not in found:
                found.add(statement)
                waiting += [each for name in statement.reads - followed for each in self.writers[name]]
                waiting += [statement.parent] if statement.parent else []
                followed |= statement.reads
        return found

    def at(self, line: int) -> Statement | None:
        return next((each for each in self.relevant if line in each.lines), None)

    def text(self, statement: Statement) -> str:
        lines = self.code.split("\n")[statement.line - 1 : statement.lines.stop - 1]
        return "\n".join(line[:1000].partition("#")[0] for line in lines)

    def _write_unnamed_columns_to_their_tables(self) -> None:
        """As in a table of features, which is passed on whole."""
        read = {name for each in self.statements for name in each.reads}
        columns: dict[str, list[Statement]] = defaultdict(list)
        for statement in self.statements:
            for target in getattr(statement.node, "targets", []):
                if isinstance(target, ast.Subscript) and isinstance(target.value, ast.Name):
                    columns[target.value.id].append(statement)
        nodes = [node for each in self.statements for node in each.nodes()]
        methods = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
        picked = {
            id(node.value)
            for node in nodes
            if isinstance(node, ast.Subscript | ast.Attribute) and id(node) not in methods
        }
        whole = {node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in picked}
        for table, statements in columns.items():
            unnamed = [each for each in statements if not each.writes & read]
            for statement in unnamed if table in whole and len(unnamed) > len(statements) / 2 else ():
                statement.writes.add(table)


def names_in(node: ast.AST) -> set[str]:
    names = set()
    for each in ast.walk(node):
        if isinstance(each, ast.Name):
            names.add(each.id)
        elif isinstance(each, ast.Attribute):
            names.add(f".{each.attr.lower()}")
        elif isinstance(each, ast.Constant) and isinstance(each.value, str):
            names.add(f".{each.value.lower()}")
    return names


def _statements(
    body: list[ast.stmt], parent: Statement | None, function: str, owner: str
) -> Iterator[Statement]:
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            is_class = isinstance(node, ast.ClassDef)
            yield from _statements(
                node.body, None, "" if is_class else node.name, node.name if is_class else owner
            )
            continue
        inner = [*getattr(node, "body", []), *getattr(node, "orelse", []), *getattr(node, "finalbody", [])]
        inner += [
            each
            for case in [*getattr(node, "handlers", []), *getattr(node, "cases", [])]
            for each in case.body
        ]
        heads = [getattr(node, name) for name in _HEADS.get(type(node), ())]
        parts = (
            [each for head in heads for each in (head if isinstance(head, list) else [head])]
            if inner
            else [node]
        )
        statement = parent
        if parts:
            writes = set(_written(node, function, owner))
            reads = {name for part in parts for name in names_in(part)}
            if isinstance(node, ast.Assign):
                reads = (reads - writes) | names_in(node.value)
            yield (statement := Statement(node, parts, writes, reads - {"self"}, parent, function))
        yield from _statements(inner, statement, function, owner)


def _written(node: ast.stmt, function: str, owner: str) -> Iterator[str]:
    if isinstance(node, ast.Return | ast.Expr) and owner:  # A framework calls the methods.
        yield owner
    if isinstance(node, ast.Return):
        yield from (function, f".{function.lower()}")
    called = getattr(node.value, "func", None) if isinstance(node, ast.Expr) else None
    if isinstance(called, ast.Attribute) and "plot" not in called.attr and called.attr != "to_csv":
        yield from _stored(called.value, is_called=True)
    for target in [*getattr(node, "targets", []), getattr(node, "target", None)]:
        yield from _stored(target)


def _stored(target: ast.AST | None, *, is_called: bool = False) -> Iterator[str]:
    if isinstance(target, ast.Name):
        yield target.id
    elif isinstance(target, ast.Tuple | ast.List):
        yield from (name for each in target.elts for name in _stored(each))
    elif isinstance(target, ast.Attribute):
        if target.attr not in ("loc", "iloc", "at", "iat", "values"):
            yield f".{target.attr.lower()}"
        if is_called or target.attr in ("loc", "iloc", "at", "iat", "values"):
            yield from _stored(target.value)
    elif isinstance(target, ast.Subscript):
        keys = target.slice.elts if isinstance(target.slice, ast.Tuple) else [target.slice]
        columns = [
            f".{each.value.lower()}"
            for each in keys
            if isinstance(each, ast.Constant) and isinstance(each.value, str)
        ]
        yield from columns or _stored(target.value)
