"""Prints an evaluation's summary as tables on the terminal."""

import json
from pathlib import Path

from rich import box, table
from rich.console import Console
from rich.text import Text

from backcheck.benchmark import Table
from backcheck.cli._console import printable, say
from backcheck.report import Summary, pair_table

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
            tables = list(section.tables)
            if with_pairs and section.ranking.pairs:
                tables.append(pair_table(section))
            for content in tables:
                console.print(_rich_table(content), Text(content.note), "", sep="\n")
    for warning in summary.warnings:
        say(f"Note: {warning}")
    for file in files:
        say(f"Report: {file}")


def _rich_table(content: Table) -> table.Table:
    first_heading, *other_headings = content.heads
    columns = [
        table.Column(first_heading, overflow="fold"),
        *(table.Column(title, justify="right") for title in other_headings),
    ]
    rich_table = table.Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for row in content.rows:
        rich_table.add_row(*(Text(printable(str(cell))) for cell in row))
    return rich_table
