"""Defines a report's table, which is written to the terminal, the page, LaTeX, Markdown and CSV.

A table holds plain text and numbers, and no markup. Every writer escapes all of it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple


@dataclass(frozen=True)
class Cell:
    """One figure, as a reader sees it and as a program reads it."""

    text: str
    detail: str = ""
    """Smaller text that follows the figure, such as its confidence interval."""
    value: float | None = None
    """The unrounded figure. A rate is a fraction of 1."""
    extras: Mapping[str, float] = field(default_factory=dict)
    """Further unrounded numbers by name, such as "low" and "high". Each is a column of its own in CSV."""
    has_bar: bool = False
    """True if the page draws the figure, which is then from 0 to 1, as a bar."""

    def __str__(self) -> str:
        return f"{self.text} ({self.detail})" if self.detail else self.text


class Heading(NamedTuple):
    """A column's heading. Neighbouring columns with the same `group` stand under one common title."""

    title: str
    group: str = ""

    def __str__(self) -> str:
        return f"{self.group}: {self.title}" if self.group else self.title


@dataclass(frozen=True)
class Line:
    """One row of a table. All the lines of a table have the same headings, in the same order."""

    label: str
    """The entrant that the row is about."""
    cells: Mapping[str, Cell] | Mapping[Heading, Cell] | Mapping[str | Heading, Cell]
    keys: Mapping[str, str] = field(default_factory=dict)
    """What tells an entrant's rows apart, by heading, as in `{"Difficulty": "easy"}`."""
    remarks: Sequence[str] = ()
    """What a reader must know beside the label, such as "2 found to leak"."""

    @property
    def remarked_label(self) -> str:
        return f"{self.label} ({'; '.join(self.remarks)})" if self.remarks else self.label

    @cached_property
    def cells_by_heading(self) -> dict[Heading, Cell]:
        return {
            Heading(title) if isinstance(title, str) else title: cell for title, cell in self.cells.items()
        }


@dataclass(frozen=True)
class Table:
    name: str
    """The end of the table's file name and of its LaTeX label, such as "by-source"."""
    title: str
    caption: str
    """Whole sentences that define the columns."""
    lines: Sequence[Line]
    is_detail: bool = False
    """True for a table that few readers need, which the page folds and a whole export leaves out."""
    is_printed: bool = False
    """True if the terminal shows the table, as it always does a family's main one."""
    names_each_row: bool = False
    """True if every row repeats its entrant's label, which otherwise heads all the rows of that entrant."""
    notes: Sequence[str] = ()
    """Where the figures come from, and the warnings about them. The report adds these."""

    @property
    def key_titles(self) -> list[str]:
        return list(self.lines[0].keys)

    @property
    def headings(self) -> list[Heading]:
        return list(self.lines[0].cells_by_heading)

    @property
    def heading_groups(self) -> list[tuple[str, list[Heading]]]:
        """Return each run of neighbouring headings that have the same group, with that group's title."""
        return [(group, list(run)) for group, run in groupby(self.headings, lambda heading: heading.group)]

    def split(self, widths: Mapping[Heading, float], room: float) -> "list[Table]":
        """Split the columns among tables whose `widths` fit in `room`. A group that fits is kept whole."""

        def fits(headings: Sequence[Heading]) -> bool:
            return sum(widths[heading] for heading in headings) <= room

        panels: list[list[Heading]] = [[]]
        for group, headings in self.heading_groups:
            for block in [headings] if group and fits(headings) else [[heading] for heading in headings]:
                if panels[-1] and not fits(panels[-1] + block):
                    panels.append([])
                panels[-1] += block
        return list(map(self.with_columns, panels))

    def with_columns(self, headings: Sequence[Heading]) -> "Table":
        lines = [
            replace(line, cells={heading: line.cells_by_heading[heading] for heading in headings})
            for line in self.lines
        ]
        return replace(self, lines=lines)


def one_line(text: str) -> str:
    """Return the text with one space in place of each run of blanks, line breaks and control characters."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())
