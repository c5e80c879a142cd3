"""Assembles the program in a language model's reply from its code blocks, and extracts the prose.

A strategy is a Backtrader strategy class or a function named `strategy`. A reply may hold several drafts of
it, along with helper code and usage examples.
"""

import ast
import builtins
import re
import textwrap
from collections.abc import Callable, Sequence

from backcheck.replies._blocks import STATEMENT, Piece, is_program, split_pieces
from backcheck.replies._drafts import Block, final_block, last_block_defining
from backcheck.replies._escapes import unescape_code
from backcheck.replies._reasoning import without_reasoning
from backcheck.source_code import (
    names_defined,
    names_needed,
    names_needed_by_code,
    parse_python,
    try_parse,
    without_magics,
)

# Comparing blocks takes quadratic time, so only the last blocks of a reply are read.
_MAX_BLOCKS = 100
# A block can be the whole script only if its length exceeds this fraction of the longest block's. Shorter
# blocks are usually usage examples.
_MIN_FRACTION_OF_LONGEST = 0.6
_PREDEFINED_NAMES = {*vars(builtins), "__file__"}
_IMPORTS = (ast.Import, ast.ImportFrom)
_INDENT_OR_QUOTE_MARKS = re.compile(r"^[ \t>]+", re.MULTILINE)
_FUTURE_IMPORT = re.compile(r"^from __future__ import (?:\([^)]*\)|.*)\n?", re.MULTILINE)
_METHOD_START = re.compile(r"(?:(?:[#@].*)?\n)*def \w+\(self\b")


def extract_code(reply: str, *, defines: Sequence[str] = ()) -> str | None:
    """Return the reply's final program, whether or not it is valid, or None if the reply has no code.

    The main block is the last complete block that defines a strategy. If the main block uses names from other
    blocks, those blocks are put before it.

    Some tasks ask for a function and not a strategy. `defines` then lists the names that the program must
    define, with the function's name first. The main block is the last block that defines that function. A
    later block that only redefines the main block's names is a correction, and is appended.
    """
    answer = _answer_text(reply)
    if is_program(whole := textwrap.dedent(answer).strip("\n")):
        return whole  # The reply is all code. Any Markdown fences in it are inside string literals.
    blocks = _join_methods(_candidate_blocks(answer))
    if not blocks:
        return None
    if defines:
        chosen = last_block_defining(defines[0], blocks) or final_block(blocks)
        later_blocks = blocks[blocks.index(chosen) + 1 :]
        corrections = [block for block in later_blocks if _is_correction(block, chosen, defines[0])]
    else:
        chosen = final_block(blocks)
        corrections = []
    parts = [*_supporting_blocks(chosen, blocks, set(defines)), chosen, *corrections]
    if len(parts) == 1:
        return chosen.code
    code = "\n\n".join(block.code for block in parts)
    # Python accepts `from __future__` imports only at the top.
    return "".join(_FUTURE_IMPORT.findall(code)) + _FUTURE_IMPORT.sub("", code)


def fenced(code: str) -> str:
    """Return a reply that holds only this program, in a Markdown fence."""
    return f"```python\n{code.rstrip()}\n```"


def extract_script(reply: str, is_backtest: Callable[[str], bool]) -> str:
    """Return the script that a reader of the reply would run, or "" if the reply has no fenced Python.

    The script is the last block that is a whole backtest, or else all the blocks joined in order.
    Each line keeps its line number in the reply.
    """
    fenced_code = [piece.text for piece in _pieces(_answer_text(reply)) if piece.kind == "fenced"]
    blocks = [
        block
        for block in map(without_magics, fenced_code[-_MAX_BLOCKS:])
        if try_parse(block) or re.search(r"(?m)^(import|def|class) ", block)
    ]
    for block in reversed(blocks):
        is_long = len(block) > _MIN_FRACTION_OF_LONGEST * max(map(len, blocks))
        if is_long and names_needed_by_code(block) <= _PREDEFINED_NAMES and is_backtest(block):
            return align_lines(reply, [block])
    return align_lines(reply, blocks)


def align_lines(reply: str, blocks: Sequence[str]) -> str:
    """Join the blocks, padding with blank lines so that each line keeps its line number in the reply.

    If a block's text cannot be found in the reply, the block gets no padding.
    """
    # A block from a Markdown list or quotation has had its indent and `>` marks removed. Strip both from the
    # reply and the block alike, so that the block can be found.
    reply = _INDENT_OR_QUOTE_MARKS.sub("", reply)
    line_offsets: list[int] = []
    end = len(reply)
    for block in reversed(blocks):
        start = reply.rfind(_INDENT_OR_QUOTE_MARKS.sub("", block), 0, end)
        line_offsets.insert(0, reply.count("\n", 0, max(start, 0)))
        if start >= 0:
            end = start
    lines: list[str] = []
    for block, offset in zip(blocks, line_offsets, strict=True):
        lines += [""] * (offset - len(lines)) + block.split("\n")
    return "\n".join(lines)


def extract_prose(reply: str) -> str:
    """Return the text outside the reply's code or, if the reply is all code, its comments and docstrings."""
    answer = _answer_text(reply)
    if is_program(whole := textwrap.dedent(answer)):
        docstrings = [
            ast.get_docstring(node)
            for node in ast.walk(parse_python(whole))
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        ]
        comments = re.findall(r"^[ \t]*#+ ?(.*)", whole, re.MULTILINE)
        return "\n\n".join(filter(None, ["\n".join(comments), *docstrings])).strip()
    return "".join(piece.text for piece in _pieces(answer) if piece.kind == "prose").strip()


def _pieces(answer: str) -> list[Piece]:
    return split_pieces(unescape_code(answer))


def _answer_text(reply: str) -> str:
    """Return the reply without its reasoning, and with Unix line endings."""
    return without_reasoning(reply.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff"))


def _candidate_blocks(answer: str) -> list[Block]:
    """Return the blocks of code that could be part of the program."""
    code_pieces = [piece for piece in _pieces(answer) if piece.kind != "prose"][-_MAX_BLOCKS:]
    blocks = [(piece.kind == "fenced", Block(without_magics(piece.text))) for piece in code_pieces]
    # If some fenced block has a strategy, unfenced code is probably a snippet quoted in the prose. Drop such
    # code, unless it is itself a valid strategy.
    has_fenced_strategy = any(is_fenced and block.strategies for is_fenced, block in blocks)
    return [
        block
        for is_fenced, block in blocks
        if is_fenced or not has_fenced_strategy or (block.strategies and block.tree)
        if STATEMENT.search(block.code) or re.search(r"[=(]", block.code)
    ]


def _join_methods(blocks: list[Block]) -> list[Block]:
    """Join a class that the reply presents method by method into one block."""
    joined: list[Block] = []
    for block in blocks:
        if joined and _continues_class(block, joined[-1]):
            joined[-1] = Block(f"{joined[-1].code}\n\n{textwrap.indent(block.code, '    ')}")
        else:
            joined.append(block)
    return joined


def _continues_class(block: Block, previous: Block) -> bool:
    """Return whether `block` holds methods that the strategy class in `previous` still lacks."""
    if not (previous.strategies and previous.tree and isinstance(previous.tree.body[-1], ast.ClassDef)):
        return False
    methods = set(block.bodies)
    is_needed = not previous.has_trading_logic or methods & previous.members_used
    return bool(_METHOD_START.match(block.code) and is_needed and not methods & previous.members)


def _is_correction(block: Block, chosen: Block, function: str) -> bool:
    """Return whether `block` only redefines names of the chosen block.

    A block that calls `function`, or that runs other statements, is a usage example and not a correction.
    """
    statements = [statement for statement in block.statements if not isinstance(statement, _IMPORTS)]
    if not statements or function in block.needed:
        return False
    return all(
        isinstance(statement, ast.FunctionDef | ast.Assign | ast.AnnAssign)
        and names_defined(statement)
        and names_defined(statement) <= chosen.defined
        for statement in statements
    )


def _supporting_blocks(chosen: Block, blocks: list[Block], required: set[str]) -> list[Block]:
    """Return the blocks that define the names which `chosen` needs, and any `required` names that it lacks.

    Each name comes from the nearest earlier block that defines it, or else from a later block.
    """
    position = blocks.index(chosen)
    unused = [*reversed(blocks[:position]), *blocks[position + 1 :]]
    supporting: list[Block] = []
    missing = chosen.needed | (required - chosen.defined)
    supplied = set(chosen.defined)
    while helper := next((block for block in unused if block.defined & missing), None):
        unused.remove(helper)
        # A draft or a usage example must not run as a whole, so take only the definitions from it.
        if helper.strategies or helper.needed & chosen.defined or helper.defined & required:
            helper = _extract_definitions(helper, missing, chosen)
        supporting.insert(0, helper)
        supplied |= helper.defined
        missing = (missing | helper.needed) - supplied
    return [block for block in _in_dependency_order(supporting) if block.code]


def _in_dependency_order(blocks: list[Block]) -> list[Block]:
    """Put each block after the blocks whose names it needs. Blocks in a cycle keep their order."""
    waiting = list(blocks)
    ordered = []
    while waiting:
        undefined = {name for block in waiting for name in block.defined}
        ordered.append(next((block for block in waiting if not block.needed & undefined), waiting[0]))
        waiting.remove(ordered[-1])
    return ordered


def _extract_definitions(block: Block, names: set[str], chosen: Block) -> Block:
    """Return `block` reduced to its imports and the statements that are needed to define `names`.

    Assignments that use the chosen strategy, such as `result = run(TradingStrategy)`, are left out.
    """
    lines = block.code.split("\n")
    kept_lines: list[str] = []
    wanted = set(names)
    for statement in reversed(block.statements):
        is_definition = isinstance(statement, ast.FunctionDef | ast.ClassDef | ast.Assign | ast.AnnAssign)
        needed = names_needed(statement)
        uses_strategy = isinstance(statement, ast.Assign) and needed & set(chosen.strategies)
        is_wanted = is_definition and names_defined(statement) & wanted and not uses_strategy
        if is_wanted or isinstance(statement, _IMPORTS):
            first_line = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
            kept_lines = lines[first_line - 1 : statement.end_lineno] + kept_lines
            wanted |= needed
    return Block("\n".join(kept_lines))
