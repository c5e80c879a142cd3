"""Define `Sources`, the source files of an audited program, and `Edit`, a change to one of those files."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from backcheck.guest.location import MAIN_FILE, Location
from backcheck.guest.script.survey import Target
from backcheck.source_code import try_parse


@dataclass(frozen=True)
class Sources:
    """A program's files, and where its result appears in them."""

    files: Mapping[str, str]
    """The text of `MAIN_FILE` and of each imported module. Line numbers are those of the user's files."""
    result_locations: frozenset[Location] = frozenset()
    """The lines that produce the result, if any are known."""
    result_names: frozenset[str] = frozenset()
    """The variables that hold the result. A column or an attribute `a` is written `.a`."""
    printed_at: Location | None = None
    """Where the script prints its result, if it does."""

    @classmethod
    def of_function(cls, code: str) -> Self:
        """Describe a single file whose result is what `strategy` returns.

        If the file has no such function, as with a strategy class, every statement counts towards the result.
        """
        return cls({MAIN_FILE: code}, result_names=frozenset({"strategy"}))

    @classmethod
    def of_script(cls, files: Mapping[str, str], target: Target, *, calls_strategy: bool = False) -> Self:
        """Describe a script whose result is `target`.

        `calls_strategy` is true if the file only defines a function `strategy`, which Backcheck calls.
        """
        reference = target.reference
        names = set()
        for part in (*reference.path, *reference.shares):
            if part.kind in ("key", "attribute"):
                names.add(f".{part.text.lower()}")
            elif part.kind == "name" and (tree := try_parse(part.text)):  # A name may be a whole expression.
                names |= as_names(tree)
        if calls_strategy and len(names) == 1:
            names.add("strategy")
        locations = frozenset([reference.location] if reference.location else [])
        return cls(files, locations, frozenset(names), target.figure.location if target.figure else None)


class Edit(NamedTuple):
    """New text for one whole file."""

    file: str
    text: str


def as_names(tree: ast.AST) -> set[str]:
    """Return the variables that a node mentions, and its attributes and strings in the form `.name`."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            names.add(node.id)
        elif isinstance(node, ast.Attribute):
            names.add(f".{node.attr.lower()}")
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names.add(f".{node.value.lower()}")
        elif isinstance(node, ast.alias) and node.asname:
            names.add(node.name)
    return names
