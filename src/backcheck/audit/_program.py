"""Finds the program in a file, a notebook or a model's reply, and tells in which forms it can be audited.

A program of the form "script" is a whole backtest. A program of the form "function" or "class" only defines a
strategy, and Backcheck supplies the prices and runs the backtest.
"""

import ast
import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self, TypeAlias

from backcheck.engine import Failure, Project
from backcheck.engine._notebooks import MAX_NOTEBOOK_BYTES, is_notebook, read_notebook
from backcheck.engine._own_modules import own_modules
from backcheck.engine._project import MAX_SOURCE_BYTES, read_source
from backcheck.options import PathLike
from backcheck.replies import align_lines, extract_code, extract_prose, extract_script
from backcheck.source_code import parse_python, try_parse, without_magics
from backcheck.storage import read_text

DefinedForm: TypeAlias = Literal["function", "class"]
Form: TypeAlias = Literal["script", "function", "class"]

# A driver is code that loads prices or runs a backtest, as opposed to code that only defines a strategy.
_DRIVER_CALL = re.compile(
    r"\b(Cerebro|Backtest|download|Tickers?|read_\w+|scan_\w+|DataReader|get_data_yahoo|loadtxt|genfromtxt"
    r"|\w+CSVData|YahooFinanceData|DictReader)\("
)
# Words that suggest that code tracks the value of an account.
_ACCOUNTING_WORDS = re.compile(r"(?i)prod\(|cumsum|\.run\(|portfolio|equity|cash|balance")
_DEFINITION_NODES = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)

MAX_PROGRAM_BYTES = MAX_SOURCE_BYTES


def read_program(path: Path) -> str:
    """Return the text of a script, a notebook or a reply. A script is decoded as Python decodes it."""
    suffix = path.suffix.lower()
    if suffix in (".py", ".pyw", "") and path.is_file():
        return read_source(path)
    return read_text(path, max_bytes=MAX_NOTEBOOK_BYTES if suffix == ".ipynb" else MAX_PROGRAM_BYTES)


def imported_paths(path: Path, root: PathLike | None = None) -> list[Path]:
    """Return the local modules that the program in a file would import now, without running it."""
    program = Program.read(read_program(path), path.name)
    project = program.project(path, root)
    return [Path(project.root or "", module) for module in sorted(own_modules(program.script.text, project))]


@dataclass(frozen=True)
class Code:
    """Python code, and the line of the user's file on which it begins."""

    text: str
    first_line: int = 1
    cell_starts: tuple[int, ...] = ()
    """For each cell of a notebook, of any kind, the line at which its code begins or would begin."""

    @classmethod
    def of_padded(cls, padded: str) -> Self:
        """Build a `Code` from text whose leading blank lines stand for earlier lines of the user's file."""
        text = padded.lstrip("\n")
        return cls(text, len(padded) - len(text) + 1)

    def cell_of(self, line: int) -> int | None:
        """Return the number of the notebook's cell that holds a line, counting all its cells from 1."""
        return bisect_right(self.cell_starts, line) or None

    @property
    def padded(self) -> str:
        """The text, preceded by blank lines so that its line numbers match the user's file."""
        return "\n" * (self.first_line - 1) + self.text

    @cached_property
    def tree(self) -> ast.Module | None:
        return try_parse(self.text)

    @property
    def syntax_error(self) -> Failure | None:
        try:
            parse_python(self.padded)
        except SyntaxError as error:
            return Failure(
                "syntax_error", f"SyntaxError: {error.msg}.", "Correct the syntax there.", error.lineno
            )
        return None


@dataclass(frozen=True)
class Program:
    """The code and the prose in what a user gave to the audit."""

    script: Code
    """All the code that the user would run."""
    definition: Code
    """The part that defines a strategy class or function, if there is one."""
    prose: str

    @classmethod
    def read(cls, text: str, name: str) -> Self:
        """Split a script, a notebook or a model's reply into code and prose. `name` is the file name."""
        if is_notebook(text, name):
            notebook = read_notebook(text, name)
            whole_file = Code(notebook.code, cell_starts=notebook.cell_starts)
            return cls(whole_file, whole_file, notebook.prose)
        prose = extract_prose(text)
        whole_file = Code(without_magics(text).rstrip("\n"))
        definition = (
            Code.of_padded(align_lines(text, [code])) if (code := extract_code(text) or "") else Code("")
        )
        # A JSON reply with code in a string also parses as a Python dict, but is not a script.
        if whole_file.text.startswith("{") and definition.text:
            return cls(definition, definition, prose)
        if not whole_file.tree and (script := extract_script(text, _is_whole_backtest)).strip():
            return cls(Code.of_padded(script), definition, prose)
        if whole_file.tree and definition.text and not definition.tree:
            definition = whole_file
        is_python = name.endswith(".py") or (definition.text and whole_file.tree)
        return cls(whole_file if is_python else definition, definition, prose)

    def project(self, path: Path | None, root: PathLike | None, module: str | None = None) -> Project:
        """Return the project of the program, whose file is `path`. The others are `--root` and `-m`."""
        project = Project.of(path, root, module)
        statements = self.script.tree.body if self.script.tree else []
        if any(isinstance(statement, ast.ImportFrom) and statement.level for statement in statements):
            return project.as_module()
        return project

    @cached_property
    def calls_anything(self) -> bool:
        """True if the program may run a backtest through calls that `runs_itself` does not know."""
        statements = self.script.tree.body if self.script.tree else []
        return any(
            isinstance(node, ast.Call)
            for statement in statements
            if isinstance(statement, ast.Expr | ast.If | ast.For | ast.With | ast.Try)
            for node in ast.walk(statement)
        )

    @cached_property
    def runs_itself(self) -> bool:
        """True if the program loads prices or runs a backtest, and does not just define a strategy."""
        if self.script.tree is None:
            return bool(_DRIVER_CALL.search(self.script.text))
        return bool(_driver_statements(self.script.tree))

    @cached_property
    def defined_form(self) -> DefinedForm | None:
        """The form of the strategy that the program defines, or None if Backcheck cannot run one alone."""
        code, tree = self.definition.text, self.definition.tree
        may_be_backtrader = "backtesting" not in code
        if tree is None:
            if "def strategy" in code:
                return "function"
            return "class" if "class " in code and may_be_backtrader else None
        classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
        bases = [ast.unparse(base) for node in classes for base in node.bases]
        if "backtrader" in code and any("Strategy" in base for base in bases):
            return "class"
        defined_names = {
            getattr(node, "name", None) or getattr(node, "id", None)
            for statement in tree.body
            for node in [statement, *getattr(statement, "targets", [])]
        }
        if "strategy" in defined_names and (
            not self.runs_itself or any(map(_defines_strategy_function, tree.body))
        ):
            return "function"
        looks_like_class = classes and may_be_backtrader and re.search(r"Strategy|def next", code)
        return "class" if looks_like_class and not self.runs_itself else None

    @property
    def without_driver(self) -> Code:
        """The definition, with the statements that load prices or run a backtest blanked out."""
        code = self.definition
        if code.tree is None:
            return code
        lines = code.text.split("\n")
        for statement in _driver_statements(code.tree):
            end = statement.end_lineno or statement.lineno
            lines[statement.lineno - 1 : end] = [""] * (end - statement.lineno + 1)
        return replace(code, text="\n".join(lines))


def _is_whole_backtest(block: str) -> bool:
    return bool(_DRIVER_CALL.search(block) and _ACCOUNTING_WORDS.search(block) and "print" in block)


def _defines_strategy_function(node: ast.stmt) -> bool:
    """Return whether a statement defines a function `strategy` with at most one required argument."""
    return (
        isinstance(node, ast.FunctionDef)
        and node.name == "strategy"
        and len(node.args.args) - len(node.args.defaults) <= 1
    )


def _driver_statements(tree: ast.Module) -> list[ast.stmt]:
    """Return the top-level statements that load prices or run a backtest, and those that depend on them."""
    names_read = {statement: _names(statement, ast.Load) for statement in tree.body}
    definitions = [node for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    driver_names = {definition.name for definition in definitions if _calls_driver(definition)}
    while callers := {node.name for node in definitions if names_read[node] & driver_names} - driver_names:
        driver_names |= callers
    statements = []
    for statement in tree.body:
        if not isinstance(statement, _DEFINITION_NODES) and (
            names_read[statement] & driver_names or _calls_driver(statement)
        ):
            statements.append(statement)
            driver_names |= _names(statement, ast.Store)
    return statements


def _calls_driver(statement: ast.stmt) -> bool:
    functions = (node.func for node in ast.walk(statement) if isinstance(node, ast.Call))
    names = (getattr(function, "attr", "") or getattr(function, "id", "") for function in functions)
    return any(_DRIVER_CALL.fullmatch(f"{name}(") for name in names)


def _names(statement: ast.stmt, context: type[ast.expr_context]) -> set[str]:
    """Return the names that a statement reads (`ast.Load`) or assigns (`ast.Store`)."""
    return {
        node.id
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, context)
    }
