"""Writes tables as LaTeX floats that need only `booktabs`, and that fit the text's width and a page's height.

Nothing is scaled. Long labels and headings are wrapped, an interval stands under its figure, and a table that
is still too wide or too long is continued in a further float. Widths are in em.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from backcheck.benchmark import Cell, Heading, Line, Table
from backcheck.report._latex_text import escape, width_of, wrap

# The text of the standard classes is 39 to 41 em wide at \footnotesize, whichever their font size.
_TEXT_WIDTH = 38.5
_COLUMN_GAP = 0.7
# Labels are wrapped at the first of these widths with which the table fits.
_LABEL_WIDTHS = (20, 16, 13, 11, 9)
# The width of labels in a table that must be split anyway, and the width of the widest unbroken heading.
_SPLIT_LABEL_WIDTH, _MAX_HEADING_WIDTH = 11, 7
# The lines of \footnotesize that a page of the standard classes holds, less the rules and the headings.
_PAGE_LINES = 44
# A float keeps this many lines for its rows, however long its caption and notes are.
_MIN_ROW_LINES = 12
# A caption's font is larger than the table's, and that of notes and intervals is smaller.
_CAPTION_SCALE, _SMALL_SCALE = 1.25, 0.92
_OPENING = (
    r"\begin{table*}[tp]",
    r"\centering\footnotesize",
    rf"\setlength{{\tabcolsep}}{{{_COLUMN_GAP / 2}em}}",
    r"\def\stack#1#2#3{\begin{tabular}[#1]{@{}#2@{}}#3\end{tabular}}",
)


def latex(tables: Sequence[Table], seal: str) -> str:
    """Return the floats of the tables, to be pasted or input into a document."""
    parts = [r"% Needs \usepackage{booktabs}."]
    for table in tables:
        label_width, panels = _fit_width(table)
        pieces = [piece for panel in panels for piece in _fit_height(panel, label_width)]
        parts += (_float(piece, label_width, is_first=not number) for number, piece in enumerate(pieces))
        # A document that holds all the tables has no text between them, and LaTeX can defer only so many.
        parts += [r"\clearpage"] if len(tables) > 1 and len(pieces) > 1 else []
    return "\n\n".join([*parts, f"% {seal}"]) + "\n"


def _fit_width(table: Table) -> tuple[float, list[Table]]:
    """Return the width at which to wrap labels, and the table split by columns if no width makes it fit."""
    widths = {heading: _column_width(table, heading) + _COLUMN_GAP for heading in table.headings}
    for label_width in _LABEL_WIDTHS:
        if _labels_width(table, label_width) + sum(widths.values()) <= _TEXT_WIDTH:
            return label_width, [table]
    return _SPLIT_LABEL_WIDTH, table.split(widths, _TEXT_WIDTH - _labels_width(table, _SPLIT_LABEL_WIDTH))


def _fit_height(table: Table, label_width: float) -> Iterator[Table]:
    """Yield the table in pieces that each fit a page with the caption and the notes."""
    caption_lines = _CAPTION_SCALE * math.ceil(_CAPTION_SCALE * width_of(table.caption) / _TEXT_WIDTH)
    note_lines = _SMALL_SCALE**2 * width_of(" ".join(table.notes)) / _TEXT_WIDTH
    room = max(_PAGE_LINES - caption_lines - note_lines, _MIN_ROW_LINES)
    lines: list[Line] = []
    for line in table.lines:
        if lines and sum(map(_height, _text_rows([*lines, line], label_width), [*lines, line])) > room:
            yield replace(table, lines=lines)
            lines = []
        lines.append(line)
    yield replace(table, lines=lines)


def _height(text_cells: Sequence[Sequence[str]], line: Line) -> int:
    return max(*map(len, text_cells), *(2 if cell.detail else 1 for cell in line.cells.values()))


def _text_rows(lines: Sequence[Line], width: float) -> Iterator[list[list[str]]]:
    """Yield each line's label and keys as wrapped lines of text. A repeated label is left blank."""
    for _, own_lines in groupby(lines, lambda line: line.label):
        for number, line in enumerate(own_lines):
            label = "" if number else line.remarked_label
            yield [wrap(text, width) for text in (label, *line.keys.values())]


def _labels_width(table: Table, label_width: float) -> float:
    """Return the width that the labels and the keys take together."""
    titles = [[title] for title in ("Model", *table.key_titles)]
    columns = zip(titles, *_text_rows(table.lines, label_width), strict=True)
    return sum(max(width_of(text) for cell in column for text in cell) + _COLUMN_GAP for column in columns)


def _column_width(table: Table, heading: Heading) -> float:
    cells = (line.cells_by_heading[heading] for line in table.lines)
    cell_widths = (max(width_of(cell.text), _SMALL_SCALE * width_of(cell.detail)) for cell in cells)
    # A group's title may have to stand above this column alone.
    is_alone = sum(rival.group == heading.group for rival in table.headings) == 1
    words = (str(heading) if is_alone else heading.title).split()
    return max(*cell_widths, min(max(map(width_of, words), default=0), _MAX_HEADING_WIDTH), 0)


def _float(table: Table, label_width: float, *, is_first: bool) -> str:
    title = escape(table.title if is_first else f"{table.title}, continued")
    label = rf"\label{{tab:{re.sub(r'[^A-Za-z0-9]+', '-', table.name)}}}" if is_first else ""
    rows = [
        _row(
            [
                *(_stack("t", "l", list(map(escape, texts))) for texts in text_cells),
                *map(_cell, line.cells.values()),
            ]
        )
        for text_cells, line in zip(_text_rows(table.lines, label_width), table.lines, strict=True)
    ]
    columns = "l" * (1 + len(table.key_titles)) + "r" * len(table.headings)
    return "\n".join(
        [
            *_OPENING,
            rf"\caption[{{{title}}}]{{{title}. {_paragraph(table.caption)}}}{label}",
            r"\smallskip",
            rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
            *(r"\toprule", *_heading_rows(table), r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            rf"\par\smallskip{{\scriptsize\raggedright {_paragraph(' '.join(table.notes))}\par}}",
            r"\end{table*}",
        ]
    )


def _paragraph(text: str) -> str:
    """Return running text in which a long name can be broken, so that it stays inside the margin."""
    return " ".join(
        r"\allowbreak{}".join(map(escape, wrap(word, _SPLIT_LABEL_WIDTH))) for word in text.split()
    )


def _heading_rows(table: Table) -> Iterator[str]:
    widths = {heading: _column_width(table, heading) for heading in table.headings}
    text_titles = ["Model", *table.key_titles]
    if any(heading.group for heading in table.headings):
        cells, rules, first = [""] * len(text_titles), [], len(text_titles) + 1
        for group, headings in table.heading_groups:
            width = sum(widths[heading] + _COLUMN_GAP for heading in headings) - _COLUMN_GAP
            title = _stack("b", "c", list(map(escape, wrap(group, width))))
            cells.append(rf"\multicolumn{{{len(headings)}}}{{c}}{{{title}}}")
            rules += [rf"\cmidrule(l){{{first}-{first + len(headings) - 1}}}"] if group else []
            first += len(headings)
        yield from (_row(cells), "".join(rules))
    titles = (
        _stack("b", "r", list(map(escape, wrap(heading.title, width)))) for heading, width in widths.items()
    )
    yield _row([*map(escape, text_titles), *titles])


def _cell(cell: Cell) -> str:
    def with_minus_signs(text: str) -> str:
        return re.sub(r"(?<!\w)-(?=\d)", "$-$", escape(text))

    detail = [rf"\scriptsize {with_minus_signs(cell.detail)}"] if cell.detail else []
    return _stack("t", "r", [with_minus_signs(cell.text), *detail])


def _stack(anchor: str, alignment: str, lines: Sequence[str]) -> str:
    """Return a cell that holds these lines of LaTeX, one under the other."""
    body = r"\\".join(lines)
    return rf"\stack{{{anchor}}}{{{alignment}}}{{{body}}}" if len(lines) > 1 else body


def _row(cells: Sequence[str]) -> str:
    # The empty group keeps a rule from reading a label that opens with "(" as its own argument.
    return "{}" + " & ".join(cells) + r" \\"
