"""Prints an evaluation's summary as tables on the terminal."""

import json
from pathlib import Path

from rich import box, table
from rich.console import Console
from rich.text import Text

from backcheck.benchmark import Table
from backcheck.cli._console import printable, say
from backcheck.report import Summary, printed_tables, provenance

# Wide enough that no table wraps when the output goes to a file.
_NON_TERMINAL_WIDTH = 200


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
                caption = _text(content.caption, console)
                console.print(_rich_table(content, console), caption, "", sep="\n")
        console.print(_text(" ".join(provenance(summary.runs)), console))
    for warning in summary.warnings:
        say(f"Note: {warning}")
    for file in files:
        say(f"Report: {file}")


def _text(content: object, console: Console) -> Text:
    """Return plain text, with a question mark for each character that the console cannot encode."""
    return Text(printable(str(content)).encode(console.encoding, "replace").decode(console.encoding))


def _rich_table(content: Table, console: Console) -> table.Table:
    columns = [
        *(table.Column(title, overflow="fold") for title in ("Model", *content.key_titles)),
        *(
            table.Column(_text(title, console), justify="right", overflow="fold")
            for title in content.headings
        ),
    ]
    rich_table = table.Table(
        *columns,
        title=_text(content.title, console),
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    for line in content.lines:
        cells = (line.remarked_label, *line.keys.values(), *line.cells.values())
        rich_table.add_row(*(_text(cell, console) for cell in cells))
    return rich_table
