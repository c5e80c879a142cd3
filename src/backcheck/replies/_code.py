"""The program in a reply, put together from its blocks, and the prose around it."""

import ast
import builtins
import re
import textwrap
from collections.abc import Callable, Sequence
from itertools import islice

from backcheck.replies._blocks import STATEMENT, Piece, is_program, pieces
from backcheck.replies._drafts import Block, final_block, last_defining
from backcheck.replies._escapes import unescaped
from backcheck.replies._reasoning import without_reasoning
from backcheck.source_code import (
    names_defined,
    names_needed,
    parse_python,
    try_parse,
    unbound_names,
    without_magics,
)

_MAX_BLOCKS = 100
_MAX_PIECES = 4000
# A block that is much shorter than the longest is an example of use, not the whole script. Tuned by trial.
_MIN_SHARE_OF_LONGEST = 0.6
_PREDEFINED_NAMES = {*vars(builtins), "__file__"}
_MARGIN = re.compile(r"^[ \t>]+", re.MULTILINE)
_FUTURE = re.compile(r"^from __future__ import (?:\([^)]*\)|.*)\n?", re.MULTILINE)
_METHOD = re.compile(r"(?:(?:[#@].*)?\n)*def \w+\(self\b")


def extract_code(reply: str, *, defines: Sequence[str] = ()) -> str | None:
    """The reply's final program, whether or not it is valid, or None if it has no code.

    Of several blocks, the last complete one that defines a strategy is the answer. Other blocks
    that define names which it needs are put before it. An answer that is no strategy is known by the
    names that it `defines`, of which the first is its function. Later blocks may correct its other names.
    """
    answer = _answer(reply)
    if is_program(whole := textwrap.dedent(answer).strip("\n")):
        return whole  # Any fences are inside its strings.
    found = [
        (each.kind, Block(without_magics(each.text))) for each in _pieces(answer) if each.kind != "prose"
    ][-_MAX_BLOCKS:]
    # Beside a fenced strategy, what only looks like code is a mention in the prose.
    is_fenced = any(kind == "fenced" and block.strategies for kind, block in found)
    blocks = [
        block
        for kind, block in found
        if kind == "fenced" or not is_fenced or (block.strategies and block.tree)
    ]
    blocks = [block for block in blocks if STATEMENT.search(block.code) or re.search(r"[=(]", block.code)]
    if not blocks:
        return None
    blocks = _with_methods_joined(blocks)
    chosen = (last_defining(defines[0], blocks) if defines else None) or final_block(blocks)
    later = blocks[blocks.index(chosen) + 1 :] if defines else []
    corrections = [block for block in later if _corrects(block, chosen, defines[0])]
    parts = [block.code for block in (*_helpers(chosen, blocks, set(defines)), chosen, *corrections)]
    if len(parts) == 1:
        return chosen.code
    code = "\n\n".join(parts)
    return "".join(_FUTURE.findall(code)) + _FUTURE.sub("", code)  # Python takes these only at the top.


def fenced(code: str) -> str:
    """As a reply that holds only this program."""
    return f"```python\n{code.rstrip()}\n```"


def code_blocks(reply: str) -> list[str]:
    """The reply's fenced blocks of Python, in order."""
    return [each.text for each in _pieces(_answer(reply)) if each.kind == "fenced"][-_MAX_BLOCKS:]


def extract_script(reply: str, is_backtest: Callable[[str], bool]) -> str:
    """Return the script that a reader of the reply would run, or "" if the reply has no fenced Python.

    The script is the last block that is a whole backtest, or else all the blocks as the steps of one.
    Each line keeps its line number in the reply.
    """
    blocks = [
        block
        for block in map(without_magics, code_blocks(reply))
        if try_parse(block) or re.search(r"(?m)^(import|def|class) ", block)
    ]
    for block in reversed(blocks):
        is_long = len(block) > _MIN_SHARE_OF_LONGEST * max(map(len, blocks))
        if is_long and unbound_names(block) <= _PREDEFINED_NAMES and is_backtest(block):
            return align_lines(reply, [block])
    return align_lines(reply, blocks)


def align_lines(reply: str, blocks: Sequence[str]) -> str:
    """Join the blocks with blank lines, so that each line has the same line number as in the reply.

    A block that is not in the reply word for word directly follows the block before it.
    """
    # A block has lost the margin of any list or quotation that it stood in.
    reply = _MARGIN.sub("", reply)
    line_offsets: list[int] = []
    end = len(reply)
    for block in reversed(blocks):
        start = reply.rfind(_MARGIN.sub("", block), 0, end)
        line_offsets.insert(0, reply.count("\n", 0, max(start, 0)))
        if start >= 0:
            end = start
    lines: list[str] = []
    for block, offset in zip(blocks, line_offsets, strict=True):
        lines += [""] * (offset - len(lines)) + block.split("\n")
    return "\n".join(lines)


def extract_prose(reply: str) -> str:
    """What the reply says outside its code; for a bare program, its comments and docstrings."""
    answer = _answer(reply)
    if is_program(whole := textwrap.dedent(answer)):
        documented = [
            node
            for node in ast.walk(parse_python(whole))
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        ]
        comments = re.findall(r"^[ \t]*#+ ?(.*)", whole, re.MULTILINE)
        return "\n\n".join(filter(None, ["\n".join(comments), *map(ast.get_docstring, documented)])).strip()
    return "".join(each.text for each in _pieces(answer) if each.kind == "prose").strip()


def _pieces(answer: str) -> list[Piece]:
    return list(islice(pieces(unescaped(answer)), _MAX_PIECES))


def _answer(reply: str) -> str:
    return without_reasoning(reply.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff"))


def _with_methods_joined(blocks: list[Block]) -> list[Block]:
    """A class that is given step by step becomes one block."""
    joined = blocks[:1]
    for block in blocks[1:]:
        last = joined[-1]
        ends_in_class = last.strategies and last.tree and isinstance(last.tree.body[-1], ast.ClassDef)
        is_wanted = not last.decides or set(block.bodies) & last.members_read
        if ends_in_class and _METHOD.match(block.code) and is_wanted and not set(block.bodies) & last.members:
            joined[-1] = Block(f"{last.code}\n\n{textwrap.indent(block.code, '    ')}")
        else:
            joined.append(block)
    return joined


def _corrects(block: Block, chosen: Block, function: str) -> bool:
    """It only defines again what the answer has, and so is no example of its use."""
    plain = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.Assign, ast.AnnAssign)
    if (
        not block.tree
        or function in block.needed
        or not all(isinstance(each, plain) for each in block.tree.body)
    ):
        return False
    own = [each for each in block.tree.body if not isinstance(each, ast.Import | ast.ImportFrom)]
    return bool(own) and all(names_defined(each) and names_defined(each) <= chosen.defined for each in own)


def _helpers(chosen: Block, blocks: list[Block], wanted: set[str]) -> list[Block]:
    """The blocks that supply its names and those `wanted`: the nearest earlier one, else a later one."""
    position = blocks.index(chosen)
    others = [*reversed(blocks[:position]), *blocks[position + 1 :]]
    used: list[Block] = []
    missing, supplied = chosen.needed | (wanted - chosen.defined), set(chosen.defined)
    while helper := next((block for block in others if block.defined & missing), None):
        others.remove(helper)
        if helper.strategies or helper.needed & chosen.defined or helper.defined & wanted:
            helper = _part_of(helper, missing, chosen)  # A draft or a usage example must not run whole.
        used.insert(0, helper)
        supplied |= helper.defined
        missing = (missing | helper.needed) - supplied
    ordered = []
    while used:
        ready = (each for each in used if not any(each.needed & other.defined for other in used))
        ordered.append(next(ready, used[0]))
        used.remove(ordered[-1])
    return [block for block in ordered if block.code]


def _part_of(block: Block, names: set[str], chosen: Block) -> Block:
    """Its imports, and the statements that define `names` without the help of `chosen`."""
    kept: list[str] = []
    wanted = set(names)
    for statement in reversed(block.tree.body if block.tree else []):
        is_import = isinstance(statement, ast.Import | ast.ImportFrom)
        is_plain = isinstance(statement, ast.FunctionDef | ast.ClassDef | ast.Assign | ast.AnnAssign)
        needed = names_needed(statement)
        uses_chosen = isinstance(statement, ast.Assign) and needed & set(chosen.strategies)
        if is_import or (is_plain and names_defined(statement) & wanted and not uses_chosen):
            first = min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))
            kept[:0] = block.code.split("\n")[first - 1 : statement.end_lineno]
            wanted |= needed
    return Block("\n".join(kept))
