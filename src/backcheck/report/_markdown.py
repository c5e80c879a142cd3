"""Writes tables as Markdown, in which all of their text stays text."""

import re
from collections.abc import Iterable, Sequence

from backcheck.benchmark import Table, one_line

# Beside Markdown's own markup, this matches what GitHub would make a link of: "://" and "www.".
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$]|:(?=//)|(?<=www)\.")


def markdown(tables: Sequence[Table], seal: str) -> str:
    """Return each table under its title, followed by its caption and its notes."""
    paragraphs = []
    for table in tables:
        text_titles = ["Model", *table.key_titles]
        rows = [
            _row([*text_titles, *table.headings]),
            _row(["---"] * len(text_titles) + ["---:"] * len(table.headings)),
            *(_row([line.remarked_label, *line.keys.values(), *line.cells.values()]) for line in table.lines),
        ]
        paragraphs += [
            f"## {_escape(table.title)}",
            "\n".join(rows),
            _escape(table.caption),
            "\n".join(f"- Note: {_escape(note)}" for note in table.notes),
        ]
    return "\n\n".join([*paragraphs, f"<!-- {seal} -->"]) + "\n"


def _row(cells: Iterable[object]) -> str:
    return f"| {' | '.join(_escape(str(cell)) for cell in cells)} |"


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))
