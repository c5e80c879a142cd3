"""Writes tables as LaTeX floats that need only `booktabs`, and that fit the text's width and a page's height.

Nothing is scaled. Long labels and headings are wrapped, an interval stands under its figure, and a remark
becomes a footnote. A table that is still too wide is split into panels, one under the other, and one that is
too long is continued in a further float. Widths are in em, and heights in lines of the table.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from string import ascii_lowercase

from backcheck.benchmark import Cell, Heading, Line, Table
from backcheck.benchmark.cells import EMPTY
from backcheck.report._latex_text import escape, width_of, wrap

# The narrowest and shortest page of the standard classes holds this much of an 8-point font.
_TEXT_WIDTH, _PAGE_LINES = 40, 54
# Columns stand further apart where there is room.
_COLUMN_GAP, _MAX_COLUMN_GAP = 0.6, 1.4
# Labels are wrapped at the first of these widths that needs the fewest panels.
_LABEL_WIDTHS = (22, 18, 15, 13, 11, 9.5, 8)
# A longer word is broken in a heading.
_MAX_WORD_WIDTH = 7
# A longer word may be broken in a caption or a note. A hash is shorter, and so stays whole.
_MAX_UNBROKEN_WIDTH = 12
# The space between two entrants' rows, in lines.
_ENTRANT_GAP = 0.2
# A panel's rules and the space around them take this many lines.
_RULE_LINES = 3
# The sizes of the largest standard caption, and of notes and intervals, against that of the table.
_CAPTION_SCALE, _SMALL_SCALE = 1.45, 0.94
# The width of a footnote's mark, with its comma.
_MARK_WIDTH = 0.8
_SMALL_FONT = r"\fontsize{7}{8}\selectfont "
_OPENING = (
    r"\begin{table*}[tp]",
    r"\centering",
    r"\def\stack#1#2#3{\begin{tabular}[#1]{@{}#2@{}}#3\end{tabular}}",
    rf"\def\aside#1{{{{{_SMALL_FONT}#1}}}}",
)
_TABLE_STYLE = r"\smallskip\fontsize{8}{9.5}\selectfont"
# LaTeX stops with an error when too many floats wait for a page: 18 in older versions.
_MAX_WAITING_FLOATS = 16


def latex(tables: Sequence[Table], seal: str) -> str:
    """Return the floats of the tables, to be pasted or input into a document."""
    floats = [text for table in tables for text in _floats(table)]
    for place in reversed(range(_MAX_WAITING_FLOATS, len(floats), _MAX_WAITING_FLOATS)):
        floats.insert(place, r"\clearpage")
    return "\n\n".join([r"% Needs \usepackage{booktabs}.", *floats, f"% {seal}"]) + "\n"


@dataclass(frozen=True)
class _Panel:
    """One `tabular`: some of a table's columns and lines."""

    table: Table
    label_width: float
    footnotes: Sequence[str]
    """The remarks of the whole table, in the order in which they are numbered."""

    @property
    def has_label_rows(self) -> bool:
        """Return whether each label has a row of its own, above the rows of its keys, and so no column."""
        return bool(self.table.key_titles) and not self.table.names_each_row

    @property
    def text_titles(self) -> list[str]:
        return self.table.key_titles if self.has_label_rows else ["Model", *self.table.key_titles]

    def label_lines(self, line: Line, width: float) -> list[str]:
        return wrap(line.label, width - _MARK_WIDTH * len(line.remarks))

    def text_cells(self, line: Line) -> list[list[str]]:
        """Return a line's cells in the columns of text, each as wrapped lines."""
        keys = [wrap(key, self.label_width) for key in line.keys.values()]
        return keys if self.has_label_rows else [self.label_lines(line, self.label_width), *keys]

    def text_width(self) -> float:
        """Return the width that the columns of text take together."""
        widths = [list(map(width_of, self.text_titles))]
        for line in self.table.lines:
            marks = 0 if line.keys else _MARK_WIDTH * len(line.remarks)
            widths.append([max(map(width_of, cell)) + marks for cell in self.text_cells(line)])
        return sum(max(column) + _COLUMN_GAP for column in zip(*widths, strict=True))

    def column_widths(self) -> dict[Heading, float]:
        """Return the width of each column of figures, with its gap."""
        widths = {}
        for group, headings in self.table.heading_groups:
            for heading in headings:
                cells = (line.cells_by_heading[heading] for line in self.table.lines)
                figures = max(
                    max(width_of(cell.text), _SMALL_SCALE * width_of(cell.detail)) for cell in cells
                )
                words = f"{heading.title} {group if len(headings) == 1 else ''}".split()
                title = min(max(map(width_of, words), default=0), _MAX_WORD_WIDTH)
                widths[heading] = max(figures, title) + _COLUMN_GAP
        return widths

    def heading_cells(self) -> tuple[list[list[str]], list[list[str]]]:
        """Return the wrapped titles of the groups, and those of the columns."""
        # A little of the gap absorbs rounding, which would otherwise break the longest word.
        slack = _COLUMN_GAP * 0.9
        widths = self.column_widths()
        groups = [
            wrap(group, sum(widths[heading] for heading in headings) - slack)
            for group, headings in self.table.heading_groups
        ]
        return groups, [wrap(heading.title, width - slack) for heading, width in widths.items()]

    def height(self) -> float:
        headings = sum(max(map(len, row), default=1) for row in self.heading_cells())
        rows = sum(
            max(
                *map(len, self.text_cells(line)),
                *(2 if cell.detail else 1 for cell in line.cells.values()),
                1,
            )
            for line in self.table.lines
        )
        labels = {
            line.label: self.label_lines(line, _TEXT_WIDTH)
            for line in self.table.lines
            if self.has_label_rows
        }
        gaps = _ENTRANT_GAP * len({line.label for line in self.table.lines})
        return _RULE_LINES + headings + rows + gaps + sum(map(len, labels.values()))

    def with_lines(self, lines: Sequence[Line]) -> "_Panel":
        return replace(self, table=replace(self.table, lines=lines))

    def tabular(self) -> str:
        columns = "l" * len(self.text_titles) + "r" * len(self.table.headings)
        spare_width = _TEXT_WIDTH - self.text_width() - sum(self.column_widths().values())
        gap = min(_COLUMN_GAP + max(spare_width, 0) / len(columns), _MAX_COLUMN_GAP)
        return "\n".join(
            [
                rf"\setlength{{\tabcolsep}}{{{gap / 2:.2f}em}}",
                rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
                *(r"\toprule", *self._heading_rows(), r"\midrule", *self._body_rows(), r"\bottomrule"),
                r"\end{tabular}\par\smallskip",
            ]
        )

    def _heading_rows(self) -> Iterator[str]:
        group_titles, titles = self.heading_cells()
        if any(heading.group for heading in self.table.headings):
            cells, rules, first = [""] * len(self.text_titles), [], len(self.text_titles) + 1
            for (group, headings), title in zip(self.table.heading_groups, group_titles, strict=True):
                cells.append(
                    rf"\multicolumn{{{len(headings)}}}{{c}}{{{_stack('b', 'c', map(escape, title))}}}"
                )
                if group:
                    rules.append(rf"\cmidrule(l){{{first}-{first + len(headings) - 1}}}")
                first += len(headings)
            yield from (_row(cells), "".join(rules))
        column_titles = (_stack("b", "r", map(escape, title)) for title in titles)
        yield _row([*map(escape, self.text_titles), *column_titles])

    def _body_rows(self) -> Iterator[str]:
        columns = len(self.text_titles) + len(self.table.headings)
        for place, (_, own_lines) in enumerate(groupby(self.table.lines, lambda line: line.label)):
            if place:
                yield rf"\addlinespace[{_ENTRANT_GAP}em]"
            for number, line in enumerate(own_lines):
                texts = [_stack("t", "l", map(escape, cell)) for cell in self.text_cells(line)]
                if not self.has_label_rows:
                    texts[0] = self._label(line, self.label_width)
                elif not number:
                    yield _row(
                        [rf"\multicolumn{{{columns}}}{{@{{}}l}}{{\itshape {self._label(line, _TEXT_WIDTH)}}}"]
                    )
                yield _row([*texts, *map(_cell, line.cells.values())])

    def _label(self, line: Line, width: float) -> str:
        texts = [escape(text) for text in self.label_lines(line, width)]
        if line.remarks:
            texts[-1] += _mark(*map(self.footnotes.index, line.remarks))
        return _stack("t", "l", texts)


def _panels(table: Table, footnotes: Sequence[str]) -> list[_Panel]:
    """Split a table into the fewest panels that fit the text's width."""

    def split(label_width: float) -> list[_Panel]:
        whole = _Panel(table, label_width, footnotes)
        parts = table.split(whole.column_widths(), _TEXT_WIDTH + _COLUMN_GAP - whole.text_width())
        return [replace(whole, table=part) for part in parts]

    panels = min(map(split, _LABEL_WIDTHS), key=len)
    if len(panels) == 1:
        return panels
    # An entrant that has nothing in a panel, such as a baseline of another family, is left out of it.
    return [
        panel.with_lines(lines)
        for panel in panels
        if (
            lines := [
                line for line in panel.table.lines if any(cell != EMPTY for cell in line.cells.values())
            ]
        )
    ]


def _pages(panels: Sequence[_Panel], first_room: float) -> list[list[_Panel]]:
    """Share the panels out among floats. Only a panel that no page could hold is cut between its lines."""
    pages: list[list[_Panel]] = [[]]
    room, later_room = first_room, _PAGE_LINES - _RULE_LINES
    waiting = list(panels)
    while waiting:
        panel = waiting.pop(0)
        if pages[-1] and panel.height() > room:
            pages.append([])
            room = later_room
        lines = panel.table.lines
        count = len(lines)
        while count > 1 and panel.with_lines(lines[:count]).height() > room:
            count = min(count - 1, _PAGE_LINES)
        pages[-1].append(panel.with_lines(lines[:count]))
        room -= pages[-1][-1].height()
        if lines[count:]:
            waiting.insert(0, panel.with_lines(lines[count:]))
            room = 0
    return pages


def _floats(table: Table) -> Iterator[str]:
    """Yield a table's floats, which share one number. The first has the caption and the notes."""
    footnotes = list(dict.fromkeys(remark for line in table.lines for remark in line.remarks))
    title, caption = escape(table.title), f"{table.title}. {table.caption}"
    marked_footnotes = (f"{_mark(index)}{escape(remark)}." for index, remark in enumerate(footnotes))
    notes = " ".join([*marked_footnotes, *map(_paragraph, table.notes)])
    # A larger font takes more lines, and each of them is higher.
    text_lines = _CAPTION_SCALE**2 * width_of(caption) + _SMALL_SCALE**2 * width_of(
        " ".join([*footnotes, *table.notes])
    )
    first, *continuations = _pages(_panels(table, footnotes), _PAGE_LINES - text_lines / _TEXT_WIDTH)
    label = re.sub(r"[^A-Za-z0-9]+", "-", table.name)
    yield _float(rf"\caption[{{{title}}}]{{{_paragraph(caption)}}}\label{{tab:{label}}}", first, notes)
    for panels in continuations:
        heading = rf"\addtocounter{{table}}{{-1}}\caption[]{{{title}, continued.}}"
        yield _float(heading, panels, "The caption and the notes are in the first part of this table.")


def _float(caption: str, panels: Sequence[_Panel], notes: str) -> str:
    tabulars = (panel.tabular() for panel in panels)
    return "\n".join(
        [
            *_OPENING,
            caption,
            _TABLE_STYLE,
            *tabulars,
            rf"{_SMALL_FONT}\raggedright {notes}\par",
            r"\end{table*}",
        ]
    )


def _mark(*footnotes: int) -> str:
    """Return the raised marks of the footnotes with these indexes: a, b, and after z, aa."""
    places = (divmod(index, len(ascii_lowercase)) for index in footnotes)
    letters = (ascii_lowercase[letter] * (rounds + 1) for rounds, letter in places)
    return rf"\textsuperscript{{{','.join(letters)}}}"


def _paragraph(text: str) -> str:
    """Return running text in which a long name can be broken, so that it stays inside the margin."""
    return " ".join(
        r"\allowbreak{}".join(map(escape, wrap(word, _MAX_UNBROKEN_WIDTH))) for word in text.split()
    )


def _cell(cell: Cell) -> str:
    def with_minus_signs(text: str) -> str:
        return re.sub(r"(?<!\w)-(?=\d)", "$-$", escape(text))

    detail = [rf"\aside{{{with_minus_signs(cell.detail)}}}"] if cell.detail else []
    return _stack("t", "r", [with_minus_signs(cell.text), *detail])


def _stack(anchor: str, alignment: str, lines: Iterable[str]) -> str:
    """Return a cell that holds these lines of LaTeX, one under the other."""
    lines = list(lines)
    body = r"\\".join(lines)
    return rf"\stack{{{anchor}}}{{{alignment}}}{{{body}}}" if len(lines) > 1 else body


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
