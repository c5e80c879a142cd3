"""Chooses which code block in a language model's reply is the final strategy, and not a draft or excerpt.

A strategy is a Backtrader strategy class or a function named `strategy`. Most checks use regular expressions
and not the syntax tree, because the final answer may be invalid Python.
"""

import ast
import re
from dataclasses import dataclass
from functools import cached_property

from backcheck.replies._blocks import STATEMENT
from backcheck.source_code import names_defined, names_needed, skeleton, try_parse

# The class name that the prompts ask for.
_REQUESTED_CLASS = "TradingStrategy"
_TRADING_METHODS = {"next", "next_open", "nextstart", "prenext", "notify_timer", "strategy"}
# A revision with fewer order calls counts as abridged only if its length is also below this fraction of the
# original's.
_MAX_ABRIDGED_LENGTH_RATIO = 0.8

_CLASS = re.compile(r"^[ \t]*class (\w+) *\(([^)]{0,200})", re.MULTILINE)
_FUNCTION = re.compile(
    r"^(?P<indent>[ \t]*)def (?P<name>\w+).*(?P<body>(?:\n(?:(?P=indent)[ \t].*|[ \t]*$))*)", re.MULTILINE
)
_ORDER_CALL = re.compile(r"\.(?:buy|sell|close|order_target)\w*\(")
# Matches a comment that replaces omitted code. Such a comment either has an ellipsis, or refers to earlier
# code ("# same as before") and has no code after it.
_OMISSION_COMMENT = re.compile(
    r"^[ \t]*#.*(?:\.\.\.|\u2026)"
    r"|^(?P<indent>[ \t]*+)(?:pass *)?#"
    r"(?=.*\b(?:same|rest|remain\w*|unchanged|before|above|omitted|existing)\b)"
    r".*+(?!\n(?P=indent)(?!def )\S)",
    re.IGNORECASE | re.MULTILINE,
)
_ELLIPSIS_LINE = re.compile(r"^[ \t]*\.\.\.[ \t]*$", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Block:
    """One block of code from a reply, which need not be valid Python."""

    code: str

    @cached_property
    def tree(self) -> ast.Module | None:
        return try_parse(self.code)

    @cached_property
    def statements(self) -> list[ast.stmt]:
        """The top-level statements. Broken code has none."""
        return self.tree.body if self.tree else []

    @cached_property
    def defined(self) -> set[str]:
        """The names that the block binds at its top level."""
        return {name for statement in self.statements for name in names_defined(statement)}

    @cached_property
    def needed(self) -> set[str]:
        """The names that the block uses but does not define."""
        return names_needed(self.tree) if self.tree else set()

    @cached_property
    def skeleton(self) -> str:
        """The code with its comments removed and its strings emptied."""
        return skeleton(self.code)

    @cached_property
    def bases(self) -> dict[str, str]:
        """Maps each class's name to the source text of its base classes."""
        return dict(_CLASS.findall(self.skeleton))

    @cached_property
    def bodies(self) -> dict[str, str]:
        """The body of each function and method, by name."""
        return {function["name"]: function["body"].strip() for function in _FUNCTION.finditer(self.skeleton)}

    @cached_property
    def strategies(self) -> list[str]:
        """The names of the block's strategy classes or, if it has none, of its `strategy` function."""
        names = [
            name for name, bases in self.bases.items() if "Strategy" in bases or name == _REQUESTED_CLASS
        ]
        return names or re.findall(r"(?m)^def (strategy) *\(", self.skeleton)

    @cached_property
    def has_trading_logic(self) -> bool:
        if self.strategies == ["strategy"]:
            return "return" in self.skeleton
        return bool(_TRADING_METHODS & set(self.bodies)) or "signal_add(" in self.skeleton

    @cached_property
    def members(self) -> set[str]:
        """The methods and attributes that the block's classes define."""
        targets = re.findall(r"(?m)^[ \t]+([\w., ]+)(?::[^=\n]+)?=(?!=)", self.skeleton)
        return {*self.bodies, *re.findall(r"\w+", " ".join(targets))}

    @cached_property
    def members_used(self) -> set[str]:
        """The names that follow `self.` anywhere in the block."""
        return set(re.findall(r"\bself\.(\w+)", self.skeleton))


def final_block(blocks: list[Block]) -> Block:
    """Return the last strategy that is not an excerpt or a side example.

    If no block defines a strategy, return the last block with an import or a definition, or else the last
    block.
    """
    chosen: Block | None = None
    for block in blocks:
        if block.strategies and (chosen is None or _supersedes(block, chosen, blocks)):
            chosen = block
    return chosen or max(reversed(blocks), key=lambda block: bool(STATEMENT.search(block.code)))


def last_block_defining(function: str, blocks: list[Block]) -> Block | None:
    """Return the last block that defines the named function, whether or not the block is valid."""
    definition = re.compile(rf"^(?:def {function} *\(|{function} *= *lambda\b)", re.MULTILINE)
    return next((block for block in reversed(blocks) if definition.search(block.skeleton)), None)


def _supersedes(later: Block, earlier: Block, blocks: list[Block]) -> bool:
    """Return whether the later strategy replaces the earlier strategy as the reply's answer."""
    undefined_bases = later.needed & set(later.bases.values())
    extends_another_block = any(block.defined & undefined_bases for block in blocks)
    if extends_another_block and _REQUESTED_CLASS in later.strategies:
        return True
    all_strategies = {name for block in blocks for name in block.strategies}
    # The earlier strategy is only a stub if it neither trades nor uses another strategy.
    if not earlier.has_trading_logic and not earlier.needed & all_strategies:
        return True
    if not later.has_trading_logic or _is_abridged(later, earlier):
        return False
    if _REQUESTED_CLASS in earlier.strategies and _REQUESTED_CLASS not in later.strategies:
        # The later class has a different name. If it keeps about half of the earlier lines or more, it is a
        # renamed revision. Otherwise it is a different strategy, such as buy-and-hold shown for comparison.
        earlier_lines = _distinct_lines(earlier)
        shared_lines = earlier_lines & _distinct_lines(later)
        return 2 * len(shared_lines) >= len(earlier_lines) - 1 and _REQUESTED_CLASS not in later.needed
    return True


def _distinct_lines(block: Block) -> set[str]:
    return {line.strip() for line in block.skeleton.split("\n")} - {""}


def _is_abridged(block: Block, original: Block) -> bool:
    """Return whether `block` leaves out code that `original` has.

    A comment such as "# rest unchanged" counts only if members or order calls are also missing.
    """
    # A `...` means omitted code, except in an optional method that the original did not implement either.
    implemented = {name for name, body in original.bodies.items() if "..." not in body}
    must_have_bodies = {"__init__", *_TRADING_METHODS, *implemented}
    harmless_ellipses = sum(
        len(_ELLIPSIS_LINE.findall(body))
        for name, body in block.bodies.items()
        if name not in must_have_bodies
    )
    if len(_ELLIPSIS_LINE.findall(block.skeleton)) > harmless_ellipses:
        return True
    # A method of the original now has no body at all.
    if not block.tree and any(not body for name, body in block.bodies.items() if name in original.bodies):
        return True
    # The block uses methods or attributes that only the original defines.
    missing_members = (block.members_used & original.members) - block.members
    has_empty_init = block.bodies.get("__init__", "pass") == "pass"
    if missing_members & set(original.bodies) or (missing_members and has_empty_init):
        return True
    has_fewer_orders = len(_ORDER_CALL.findall(block.skeleton)) < len(_ORDER_CALL.findall(original.skeleton))
    is_shorter = len(block.skeleton.split()) < _MAX_ABRIDGED_LENGTH_RATIO * len(original.skeleton.split())
    has_lost_code = bool(missing_members) or (has_fewer_orders and is_shorter)
    return has_lost_code and bool(_OMISSION_COMMENT.search(block.code))
