"""Holds the source files of an audited program, and an edit to one of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from backcheck.guest.location import MAIN_FILE, Location


@dataclass(frozen=True)
class Sources:
    """A program's files, and where its result appears in them."""

    files: Mapping[str, str]
    """The text of `MAIN_FILE` and of each imported module. Line numbers are those of the user's files."""
    result_locations: frozenset[Location] = frozenset()
    result_names: frozenset[str] = frozenset()
    """The variables that hold the result. A column or an attribute `a` is written `.a`."""
    printed_at: Location | None = None

    @classmethod
    def of_function(cls, code: str) -> Self:
        """Describe a single file whose result is what `strategy` returns, or else all that it does."""
        return cls({MAIN_FILE: code}, result_names=frozenset({"strategy"}))


class Edit(NamedTuple):
    """New text for one whole file."""

    file: str
    text: str
