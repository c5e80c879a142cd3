"""Finding the program in a reply."""

import ast
import re
import textwrap
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from backcheck.replies._reasoning import without_reasoning

MAX_CODE_CHARACTERS = 200_000
_MAX_BLOCKS = 100

_FENCE = re.compile(r"(?P<before>[^`~]*?)(?P<marks>`{3,}|~{3,})[ \t]*(?P<language>[\w+.-]*)(?P<rest>.*)")
_PYTHON = ("", "python", "python3", "py", "py3")
_STATEMENT = re.compile(
    r"^[ \t]*(import \w|from [\w.]+ import |class \w+ *[(:]|def \w+ *\(|@\w)", re.MULTILINE
)
_CLASS = re.compile(r"^[ \t]*class (\w+) *\(([^)\n]*)", re.MULTILINE)
_FUNCTION = re.compile(r"^def (strategy) *\(", re.MULTILINE)
_METHOD = re.compile(r"^[ \t]+def (\w+)", re.MULTILINE)
_ELISION = re.compile(
    r"^[ \t]*(\.\.\.[ \t]*(#.*)?"
    r"|# ?(\.\.\..*|.{0,40}\b(same as (before|above)|rest of the (code|class)).*))$",
    re.MULTILINE | re.IGNORECASE,
)
_SENTENCE = re.compile(r"[*#>\d. -]*[A-Za-z][\w'\u2019*]*[,:!]? [^=]*")
_PARSER_LOCK = threading.Lock()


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


def extract_code(reply: str) -> str | None:
    """The reply's final program, whether or not it is valid, or None if it has no code.

    Of several blocks, the last complete one that defines a strategy is the answer. Other blocks
    that define names which it needs are put before it.
    """
    answer = _answer(reply)
    whole = _Block(textwrap.dedent(answer).strip("\n"))
    if whole.tree and _STATEMENT.search(whole.code):
        return whole.code  # Any fences are inside its strings.
    fenced, outside = _split_fences(answer)
    blocks = [_Block(code) for code in fenced[-_MAX_BLOCKS:] if code.strip()]
    if not any(block.strategies for block in blocks) and (bare := _bare_code(outside)):
        blocks.append(_Block(bare))
    blocks = [block for block in blocks if _STATEMENT.search(block.code) or re.search(r"[=(]", block.code)]
    if not blocks:
        return None
    chosen = max(reversed(blocks), key=lambda block: block.rank)
    return "\n\n".join(block.code for block in _with_helpers(chosen, blocks))


def code_blocks(reply: str) -> list[str]:
    """The reply's fenced blocks of Python, in order."""
    return [code for code in _split_fences(_answer(reply))[0][-_MAX_BLOCKS:] if code.strip()]


def unbound_names(code: str) -> set[str]:
    """Those that the code reads and nowhere binds, built-in ones included."""
    return _Block(code).needed


def extract_prose(reply: str) -> str:
    """What the reply says outside its code; for a bare program, its comments and docstrings."""
    answer = _answer(reply)
    whole = _Block(textwrap.dedent(answer))
    if whole.tree and _STATEMENT.search(whole.code):
        documented = [
            node
            for node in ast.walk(whole.tree)
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        ]
        comments = re.findall(r"^[ \t]*#+ ?(.*)", whole.code, re.MULTILINE)
        return "\n\n".join(filter(None, ["\n".join(comments), *map(ast.get_docstring, documented)])).strip()
    fenced, outside = _split_fences(answer)
    return (outside if fenced else outside.replace(_bare_code(outside) or "", "")).strip()


def _answer(reply: str) -> str:
    return without_reasoning(reply.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff"))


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


@dataclass(frozen=True, eq=False)
class _Block:
    code: str

    @cached_property
    def tree(self) -> ast.Module | None:
        try:
            return parse_python(self.code)
        except SyntaxError:
            return None

    @cached_property
    def strategies(self) -> list[str]:
        classes = _CLASS.findall(self.code)
        names = [name for name, bases in classes if "Strategy" in bases or name == "TradingStrategy"]
        return names or _FUNCTION.findall(self.code)

    @property
    def rank(self) -> tuple[bool, ...]:
        has_logic = bool({"next", "__init__", "notify_timer", "next_open"} & set(_METHOD.findall(self.code)))
        has_logic |= self.strategies == ["strategy"] and "return" in self.code
        is_strategy = bool(self.strategies)
        return (
            is_strategy,
            is_strategy and has_logic and not _ELISION.search(self.code),
            "TradingStrategy" in self.strategies,
            bool(_STATEMENT.search(self.code)),
        )

    @cached_property
    def defined(self) -> set[str]:
        """The names that the block binds at its top level."""
        statements = self.tree.body if self.tree else []
        return {
            name
            for statement in statements
            for node in ([statement] if _is_definition(statement) else ast.walk(statement))
            for name in _bound_by(node)
        }

    @cached_property
    def needed(self) -> set[str]:
        """The names that the block reads and nowhere binds."""
        nodes = list(ast.walk(self.tree)) if self.tree else []
        read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
        return read - {name for node in nodes for name in _bound_by(node)}


def _is_definition(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)


def _bound_by(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.arg):
        yield node.arg
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id


def _with_helpers(chosen: _Block, blocks: list[_Block]) -> list[_Block]:
    """`chosen` last, after the blocks that supply its names: the nearest earlier one, else a later one."""
    position = blocks.index(chosen)
    others = [*reversed(blocks[:position]), *blocks[position + 1 :]]
    used, missing, supplied = [chosen], set(chosen.needed), set(chosen.defined)
    while helper := next((block for block in others if block.defined & missing), None):
        others.remove(helper)
        if not set(helper.strategies) & missing and (helper.strategies or helper.needed & chosen.defined):
            helper = _imports_of(helper)  # An earlier draft or a usage example, which must not run.
        used.append(helper)
        supplied |= helper.defined
        missing = (missing | helper.needed) - supplied
    return [
        block for block in sorted(used[:0:-1], key=lambda block: len(block.needed & supplied)) if block.code
    ] + [chosen]


def _imports_of(block: _Block) -> _Block:
    statements = block.tree.body if block.tree else []
    imports = [node for node in statements if isinstance(node, ast.Import | ast.ImportFrom)]
    return _Block("\n".join(ast.unparse(node) for node in imports))


def _split_fences(text: str) -> tuple[list[str], str]:
    """The Python blocks, of which the last may be unclosed, and the text outside all blocks."""
    blocks: list[str] = []
    outside: list[str] = []
    lines = iter(text.split("\n"))
    for line in lines:
        fence = _FENCE.fullmatch(line)
        if (
            not fence
            or fence["marks"] in fence["rest"]
            or (fence["before"].strip() and not fence["language"])
        ):
            outside.append(line)
            continue
        body, is_in_string = [], False
        for inner in lines:
            is_in_string ^= inner.count('"""') % 2 == 1
            if inner.rstrip().endswith(fence["marks"]) and not is_in_string:
                body.append(inner.rstrip().rstrip(fence["marks"][0]))
                break
            body.append(inner)
        code = textwrap.dedent("\n".join(body)).strip("\n")
        if fence["language"].lower() in _PYTHON or _Block(code).strategies:
            blocks.append(code)
    return blocks, "\n".join(outside)


def _bare_code(text: str) -> str | None:
    """Unfenced code: from its first statement up to the sentences, if any, that follow it."""
    start = _STATEMENT.search(text)
    if start is None:
        return None
    before, lines = text[: start.start()].split("\n")[:-1], text[start.start() :].split("\n")
    indent = lines[0][: len(lines[0]) - len(lines[0].lstrip())]
    while before and re.match(rf"{indent}(\w+ *=|#)|\s*$", before[-1]):  # Constants above the first import.
        lines.insert(0, before.pop())
    lines = [line.removeprefix(indent) for line in lines]
    try:
        parse_python("\n".join(lines))
    except SyntaxError as error:
        stop = min(error.lineno or 1, len(lines)) - 1
        is_prose = _SENTENCE.fullmatch(lines[stop]) or re.match(r"</|\*\*|---|[A-Z]\w+:$", lines[stop])
        if is_prose and not re.match(r"\s|(class|def|import|from|if|for|while|with|return)\b", lines[stop]):
            lines = lines[:stop]
    return "\n".join(lines).strip("\n")
