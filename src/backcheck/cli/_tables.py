"""A summary on the terminal."""

import json
from pathlib import Path

from rich import box, table
from rich.console import Console
from rich.text import Text

from backcheck.benchmark import Table
from backcheck.cli._console import plain, say
from backcheck.report import Summary, pair_table


def print_summary(summary: Summary, as_json: bool, files: list[Path], *, with_pairs: bool) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 200  # A log has no edge to wrap at.
    if as_json:
        print(json.dumps(summary.as_json()))
    else:
        for section in summary.sections:
            for each in [
                *section.tables,
                *([pair_table(section)] if with_pairs and section.ranking.pairs else []),
            ]:
                console.print(_drawn(each), Text(each.note), "", sep="\n")
    for warning in summary.warnings:
        say(f"Note: {warning}")
    for file in files:
        say(f"Report: {file}")


def _drawn(content: Table) -> table.Table:
    first, *others = content.heads
    columns = [
        table.Column(first, overflow="fold"),
        *(table.Column(title, justify="right") for title in others),
    ]
    drawn = table.Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in content.rows:
        drawn.add_row(*(Text(plain(str(cell))) for cell in row))
    return drawn
