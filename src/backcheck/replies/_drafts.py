"""Which of a reply's blocks is its strategy. Broken code is judged too, since it may be the answer."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property

from backcheck.replies._blocks import STATEMENT
from backcheck.source_code import names_defined, names_needed, skeleton, try_parse

_ASKED_FOR = "TradingStrategy"
_DECIDERS = {"next", "next_open", "nextstart", "prenext", "notify_timer", "strategy"}
_CLASS = re.compile(r"^[ \t]*class (\w+) *\(([^)]{0,200})", re.MULTILINE)
_DEFINITION = re.compile(
    r"^(?P<indent>[ \t]*)def (?P<name>\w+).*(?P<body>(?:\n(?:(?P=indent)[ \t].*|[ \t]*$))*)", re.MULTILINE
)
_ORDER = re.compile(r"\.(?:buy|sell|close|order_target)\w*\(")
# A comment stands in for code if it has an ellipsis, or if it points back and no code follows it.
_GAP = re.compile(
    r"^[ \t]*#.*(?:\.\.\.|\u2026)"
    r"|^(?P<indent>[ \t]*+)(?:pass *)?#"
    r"(?=.*\b(?:same|rest|remain\w*|unchanged|before|above|omitted|existing)\b)"
    r".*+(?!\n(?P=indent)(?!def )\S)",
    re.IGNORECASE | re.MULTILINE,
)
_ELLIPSIS = re.compile(r"^[ \t]*\.\.\.[ \t]*$", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Block:
    code: str

    @cached_property
    def tree(self) -> ast.Module | None:
        return try_parse(self.code)

    @cached_property
    def defined(self) -> set[str]:
        """The names that it binds at its top level."""
        return {name for each in (self.tree.body if self.tree else []) for name in names_defined(each)}

    @cached_property
    def needed(self) -> set[str]:
        return names_needed(self.tree) if self.tree else set()

    @cached_property
    def skeleton(self) -> str:
        return skeleton(self.code)

    @cached_property
    def bases(self) -> dict[str, str]:
        return dict(_CLASS.findall(self.skeleton))

    @cached_property
    def bodies(self) -> dict[str, str]:
        """Of its functions and methods."""
        return {each["name"]: each["body"].strip() for each in _DEFINITION.finditer(self.skeleton)}

    @cached_property
    def strategies(self) -> list[str]:
        names = [name for name, bases in self.bases.items() if "Strategy" in bases or name == _ASKED_FOR]
        return names or re.findall(r"(?m)^def (strategy) *\(", self.skeleton)

    @cached_property
    def decides(self) -> bool:
        if self.strategies == ["strategy"]:
            return "return" in self.skeleton
        return bool(_DECIDERS & set(self.bodies)) or "signal_add(" in self.skeleton

    @cached_property
    def members(self) -> set[str]:
        """The methods and attributes that it gives its classes."""
        assigned = re.findall(r"(?m)^[ \t]+([\w., ]+)(?::[^=\n]+)?=(?!=)", self.skeleton)
        return {*self.bodies, *re.findall(r"\w+", " ".join(assigned))}

    @cached_property
    def members_read(self) -> set[str]:
        return set(re.findall(r"\bself\.(\w+)", self.skeleton))


def final_block(blocks: list[Block]) -> Block:
    """The last strategy, unless that is an excerpt of an earlier one or an aside to it."""
    chosen: Block | None = None
    for block in blocks:
        if block.strategies and (chosen is None or _replaces(block, chosen, blocks)):
            chosen = block
    return chosen or max(reversed(blocks), key=lambda block: bool(STATEMENT.search(block.code)))


def last_defining(function: str, blocks: list[Block]) -> Block | None:
    """The last block that defines the function, whether or not it is valid."""
    definition = re.compile(rf"^(?:def {function} *\(|{function} *= *lambda\b)", re.MULTILINE)
    return next((block for block in reversed(blocks) if definition.search(block.skeleton)), None)


def _replaces(block: Block, earlier: Block, blocks: list[Block]) -> bool:
    parents = [each for each in blocks if each.defined & block.needed & set(block.bases.values())]
    if parents and _ASKED_FOR in block.strategies:
        return True
    if not earlier.decides and not earlier.needed & {name for each in blocks for name in each.strategies}:
        return True
    if not block.decides or _is_abridged(block, earlier):
        return False
    if _ASKED_FOR in earlier.strategies and _ASKED_FOR not in block.strategies:
        # Under another name, a revision keeps most of the lines. A benchmark to compare with does not.
        old, new = ({*map(str.strip, each.skeleton.split("\n"))} - {""} for each in (earlier, block))
        return 2 * len(old & new) >= len(old) - 1 and _ASKED_FOR not in block.needed
    return True


def _is_abridged(block: Block, whole: Block) -> bool:
    """Whether code is missing. A comment that says so is never enough."""
    written = {"__init__", *_DECIDERS, *(name for name, body in whole.bodies.items() if "..." not in body)}
    idle = sum(len(_ELLIPSIS.findall(body)) for name, body in block.bodies.items() if name not in written)
    if len(_ELLIPSIS.findall(block.skeleton)) > idle:
        return True
    if not block.tree and any(not body for name, body in block.bodies.items() if name in whole.bodies):
        return True
    lost = (block.members_read & whole.members) - block.members
    if lost & set(whole.bodies) or (lost and block.bodies.get("__init__", "pass") == "pass"):
        return True
    fewer_orders = len(_ORDER.findall(block.skeleton)) < len(_ORDER.findall(whole.skeleton))
    is_cut = fewer_orders and len(block.skeleton.split()) < 0.8 * len(whole.skeleton.split())
    return bool(lost or is_cut) and bool(_GAP.search(block.code))
