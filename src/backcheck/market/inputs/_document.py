"""Defines `Document`, the interface of a format in which tables enter a program."""

from collections.abc import Sequence
from typing import Protocol

from backcheck.guest.tables import Edits, Unwritten
from backcheck.market._cells import Cells


class Document(Protocol):
    """The bytes of one input, in a known format."""

    def read(self) -> list[Cells]:
        """Return the input's tables, dated or not. Raises `InputError` if the input is malformed."""

    def write(self, edits: Sequence[Edits]) -> bytes | Unwritten:
        """Return the input with `edits` made. There is an item for each table that `read` gave."""
