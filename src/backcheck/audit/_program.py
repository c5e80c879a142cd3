"""The program in a file, a notebook or a reply, and the forms in which it can be audited."""

import ast
import builtins
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self, TypeAlias

from backcheck.audit._notebooks import is_notebook, read_notebook
from backcheck.engine import Failure
from backcheck.engine._own_modules import MAX_SOURCE_BYTES, own_modules, read_source
from backcheck.replies import (
    code_blocks,
    extract_code,
    extract_prose,
    parse_python,
    unbound_names,
    without_magics,
)
from backcheck.storage import read_text

DefinedForm: TypeAlias = Literal["function", "class"]
Form: TypeAlias = Literal["script", "function", "class"]

_DRIVING = re.compile(
    r"\b(Cerebro|Backtest|download|Tickers?|read_\w+|scan_\w+|DataReader|get_data_yahoo|loadtxt|genfromtxt|\w+CSVData"
    r"|YahooFinanceData|DictReader)\("
)
_KEEPS_AN_ACCOUNT = re.compile(r"(?i)prod\(|cumsum|\.run\(|portfolio|equity|cash|balance")
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)

MAX_PROGRAM_BYTES = MAX_SOURCE_BYTES
_MAX_NOTEBOOK_BYTES = 50 * 2**20  # A notebook also stores its charts.


def read_program(path: Path) -> str:
    """Return the text of a script, a notebook or a reply. A script is decoded as Python decodes it."""
    suffix = path.suffix.lower()
    if suffix in (".py", ".pyw", "") and path.is_file():
        return read_source(path)
    return read_text(path, max_bytes=_MAX_NOTEBOOK_BYTES if suffix == ".ipynb" else MAX_PROGRAM_BYTES)


def imported_paths(path: Path) -> list[Path]:
    """Return the local modules that the program in a file would import now, without running it."""
    script = Program.read(read_program(path), path.name).script
    return [path.parent / module for module in sorted(own_modules(script.text, path))]


@dataclass(frozen=True)
class Code:
    text: str
    first_line: int = 1
    """Where it begins in the file that was given."""

    @classmethod
    def within(cls, whole: str, text: str) -> Self:
        """Code that was put together from several blocks is not found, and counts from 1."""
        whole = _unindented(whole)
        return cls(text, whole.count("\n", 0, max(whole.rfind(_unindented(text)), 0)) + 1)

    @property
    def padded(self) -> str:
        """Blank lines in front make every line number one of the user's own file."""
        return "\n" * (self.first_line - 1) + self.text

    @cached_property
    def tree(self) -> ast.Module | None:
        try:
            return parse_python(self.text)
        except SyntaxError:
            return None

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
    script: Code
    """All that the user would run."""
    definition: Code
    """The part that defines a strategy class or function, if there is one."""
    prose: str

    @classmethod
    def read(cls, text: str, name: str) -> Self:
        if is_notebook(text, name):
            code, prose = read_notebook(text, name)
            return cls(Code(code), Code(code), prose)
        definition, whole = (
            Code.within(text, extract_code(text) or ""),
            Code(without_magics(text).rstrip("\n")),
        )
        if whole.text.startswith("{") and definition.text:  # JSON that holds code is valid Python too.
            return cls(definition, definition, extract_prose(text))
        blocks = [] if whole.tree else code_blocks(text)
        if blocks and (script := _script_in(text, blocks)).text:
            return cls(script, definition, extract_prose(text))
        if whole.tree and definition.text and not definition.tree:
            definition = whole
        is_python = name.endswith(".py") or (definition.text and whole.tree)
        return cls(whole if is_python else definition, definition, extract_prose(text))

    @cached_property
    def runs_itself(self) -> bool:
        """Whether it gets prices and sets to work on them, rather than only defining a strategy."""
        tree = self.script.tree
        if tree is None:
            return bool(_DRIVING.search(self.script.text))
        return bool(_driving_statements(tree))

    @cached_property
    def defined_form(self) -> DefinedForm | None:
        code, tree = self.definition.text, self.definition.tree
        if tree is None:
            return (
                "function"
                if "def strategy" in code
                else "class"
                if "class " in code and "backtesting" not in code
                else None
            )
        classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
        if "backtrader" in code and any(
            "Strategy" in ast.unparse(base) for node in classes for base in node.bases
        ):
            return "class"
        defined = {
            getattr(node, "name", None) or getattr(node, "id", None)
            for each in tree.body
            for node in [each, *getattr(each, "targets", [])]
        }
        if "strategy" in defined and (not self.runs_itself or any(map(_takes_only_bars, tree.body))):
            return "function"
        is_meant = bool(classes) and re.search(r"Strategy|def next", code) and "backtesting" not in code
        return "class" if is_meant and not self.runs_itself else None

    @property
    def without_driver(self) -> Code:
        """The definition, with blank lines where it runs its own backtest."""
        code = self.definition
        if code.tree is None:
            return code
        lines = code.text.split("\n")
        for statement in _driving_statements(code.tree):
            end = statement.end_lineno or statement.lineno
            lines[statement.lineno - 1 : end] = [""] * (end - statement.lineno + 1)
        return Code("\n".join(lines), code.first_line)


def _unindented(text: str) -> str:
    """A block has lost the margin of the list or quotation that it stood in."""
    return re.sub(r"(?m)^[ \t>]+", "", text)


def _takes_only_bars(node: ast.stmt) -> bool:
    return (
        isinstance(node, ast.FunctionDef)
        and node.name == "strategy"
        and len(node.args.args) - len(node.args.defaults) <= 1
    )


def _driving_statements(tree: ast.Module) -> list[ast.stmt]:
    """Those at the top level that get prices or run a backtest, and those that need them."""
    driven: set[str] = set()
    definitions = [each for each in tree.body if isinstance(each, ast.FunctionDef | ast.ClassDef)]
    reads = {id(each): _names(each, ast.Load) for each in tree.body}
    for _ in range(4):  # A function may call one that is defined below it.
        driven |= {each.name for each in definitions if reads[id(each)] & driven or _drives(each)}
    found = []
    for statement in tree.body:
        if not isinstance(statement, _DEFINITIONS) and (reads[id(statement)] & driven or _drives(statement)):
            found.append(statement)
            driven |= _names(statement, ast.Store)
    return found


def _drives(statement: ast.stmt) -> bool:
    called = (node.func for node in ast.walk(statement) if isinstance(node, ast.Call))
    return any(
        _DRIVING.fullmatch(f"{getattr(each, 'attr', '') or getattr(each, 'id', '')}(") for each in called
    )


def _names(statement: ast.stmt, context: type[ast.expr_context]) -> set[str]:
    return {
        node.id
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, context)
    }


def _script_in(reply: str, blocks: list[str]) -> Code:
    """The last block that is a whole backtest, or else all the blocks as the steps of one."""
    steps = [
        each
        for each in map(without_magics, blocks)
        if Code(each).tree or re.search(r"(?m)^(import|def|class) ", each)
    ]
    for block in reversed(steps):
        is_whole = unbound_names(block) <= {*vars(builtins), "__file__"} and _DRIVING.search(block)
        if (
            is_whole
            and _KEEPS_AN_ACCOUNT.search(block)
            and "print" in block
            and len(block) > 0.6 * max(map(len, steps))
        ):
            return Code.within(reply, block)
    lines: list[str] = []
    position, reply = 0, _unindented(reply)
    for block in steps:
        if (start := reply.find(sought := _unindented(block), position)) >= 0:
            lines += [""] * (reply.count("\n", 0, start) - len(lines))
            position = start + len(sought)
        lines += block.split("\n")
    text = "\n".join(lines)
    return Code(text.lstrip("\n"), len(text) - len(text.lstrip("\n")) + 1)
