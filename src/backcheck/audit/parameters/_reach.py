"""Works out which lines and names of a program can reach its result, and how each name is used.

`Flow` follows values from name to name. A constant can also reach the result as an argument of a function
that computes it, or through a test that skips a bar, so those statements are added here.
"""

import ast
from collections import defaultdict

from backcheck.audit.blame import Flow, Sources, Statement, called_name
from backcheck.guest.location import Location
from backcheck.source_code import try_parse


class Reach:
    """A program's syntax trees, and the parts of them that can affect its result."""

    def __init__(self, sources: Sources) -> None:
        self.flow = Flow(sources)
        self.trees = {
            file: tree for file in sorted(sources.files) if (tree := try_parse(sources.files[file]))
        }
        self.parents = {
            child: node
            for tree in self.trees.values()
            for node in ast.walk(tree)
            for child in ast.iter_child_nodes(node)
        }
        statements = self._reaching_statements()
        self.locations = {location for statement in statements for location in statement.locations()}
        self._uses: dict[str, list[ast.AST]] = defaultdict(list)
        for file, tree in self.trees.items():
            for node in ast.walk(tree):
                if (name := _name_read(node)) and Location(
                    file, getattr(node, "lineno", 0)
                ) in self.locations:
                    self._uses[name.lower()].append(self.parents[node])

    def uses(self, name: str) -> list[ast.AST]:
        """Return the expressions that can affect the result and read a variable, attribute or key."""
        return self._uses.get(name.lower(), [])

    def _reaching_statements(self) -> set[Statement]:
        flow = self.flow
        definitions = [
            (node.name, file, range(node.lineno, (node.end_lineno or 0) + 1))
            for file, tree in self.trees.items()
            for node in ast.walk(tree)
            if isinstance(node, ast.FunctionDef | ast.ClassDef)
        ]
        callees = {statement: set(map(called_name, statement.nodes())) for statement in flow.statements}
        reached: set[Statement] = set()
        added = flow.relevant
        while added:
            reached = flow.with_dependencies([*reached, *added])
            locations = {statement.location for statement in reached}
            functions = {
                name
                for name, file, lines in definitions
                if any(Location(file, line) in locations for line in lines)
            }
            added = [
                statement
                for statement in flow.statements
                if statement not in reached
                and (callees[statement] & functions or _skips(statement, reached, functions))
            ]
        return reached


def _skips(statement: Statement, reached: set[Statement], functions: set[str]) -> bool:
    """Return whether a statement leaves a loop or a function that can affect the result."""
    if isinstance(statement.node, ast.Return):
        return statement.function in functions and statement.node.value is None
    if not isinstance(statement.node, ast.Continue | ast.Break):
        return False
    loop = statement.parent
    while loop and not isinstance(loop.node, ast.For | ast.While):
        loop = loop.parent
    return loop in reached


def _name_read(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name, ctx=ast.Load()) | ast.Attribute(attr=name, ctx=ast.Load()):
            return name
        case (
            ast.Subscript(slice=ast.Constant(value=str(key)))
            | ast.Call(args=[ast.Constant(value=str(key)), *_])
        ):
            return key
    return None
