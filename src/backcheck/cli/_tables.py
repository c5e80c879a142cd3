"""Prints an evaluation's summary as tables on the terminal."""

import json
from pathlib import Path

from rich import box, table
from rich.console import Console
from rich.text import Text

from backcheck.benchmark import Heading, Table
from backcheck.cli._console import printable, say
from backcheck.report import Summary, printed_tables, provenance

# Wide enough that no table wraps when the output goes to a file.
_NON_TERMINAL_WIDTH = 200
# A column of labels keeps this many characters in a narrow terminal, so that a model's name stays readable.
_LABEL_WIDTH = 22
_COLUMN_GAP = 2


def print_summary(summary: Summary, as_json: bool, files: list[Path], *, with_pairs: bool) -> None:
    """Print the summary, its warnings and the names of the report `files`.

    `with_pairs` adds a table that compares each pair of models on the items that both answered.
    """
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _NON_TERMINAL_WIDTH
    if as_json:
        print(json.dumps(summary.as_json()))
    else:
        for section in summary.sections:
            for content in printed_tables(summary, section, with_pairs=with_pairs):
                panels = (_rich_table(panel, console) for panel in _panels(content, console.width))
                title, caption = _text(content.title, console), _text(content.caption, console)
                console.print(title, *panels, caption, "", sep="\n")
        console.print(_text(" ".join(provenance(summary.runs)), console))
    for warning in summary.warnings(quotes_errors=True):
        say(f"Note: {warning}")
    for file in files:
        say(f"Report: {file}")


def _text(content: object, console: Console) -> Text:
    """Return plain text, with a question mark for each character that the console cannot encode."""
    return Text(printable(str(content)).encode(console.encoding, "replace").decode(console.encoding))


def _narrowest(content: Table, heading: Heading) -> int:
    """Return the width at which a column breaks no figure, no interval and no word of its heading."""
    cells = (line.cells_by_heading[heading] for line in content.lines)
    texts = [*str(heading).split(), *(text for cell in cells for text in (cell.text, f"({cell.detail})"))]
    return max(map(len, texts))


def _panels(content: Table, width: int) -> list[Table]:
    """Split a table's columns among tables that fit a terminal of this width."""
    widths = {heading: _narrowest(content, heading) + _COLUMN_GAP for heading in content.headings}
    return content.split(widths, width - _LABEL_WIDTH * (1 + len(content.key_titles)))


def _rich_table(content: Table, console: Console) -> table.Table:
    text_columns = (table.Column(title, overflow="fold") for title in ("Model", *content.key_titles))
    figure_columns = [table.Column(_text(heading, console), justify="right") for heading in content.headings]
    if console.width < _NON_TERMINAL_WIDTH:
        for column, heading in zip(figure_columns, content.headings, strict=True):
            column.width = _narrowest(content, heading)
    rich_table = table.Table(
        *text_columns,
        *figure_columns,
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    for line in content.lines:
        cells = (line.remarked_label, *line.keys.values(), *line.cells.values())
        rich_table.add_row(*(_text(cell, console) for cell in cells))
    return rich_table
