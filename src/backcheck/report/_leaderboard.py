"""Writes the leaderboard as CSV, Markdown or LaTeX, escaping special characters in names."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from backcheck.benchmark import Section, Table, percent
from backcheck.report._summary import Summary
from backcheck.report._tables import pair_table
from backcheck.storage import atomic_write

_LATEX_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


def is_leaderboard(path: Path) -> bool:
    """Return whether a file's suffix is that of a leaderboard format."""
    return path.suffix.lower() in _FORMATS


def write_leaderboard(path: Path, summary: Summary) -> None:
    with atomic_write(path) as file:
        file.write(_FORMATS[path.suffix.lower()](summary))


def _tables(summary: Summary) -> Iterator[tuple[str, Table]]:
    """Yield the title and the table of each benchmark family's ranking and pairwise comparisons."""
    for section in summary.sections:
        family = section.standings[0].suite
        cells = [
            [
                row["label"],
                row["rank"] or "-",
                percent(section.ranking.scores[row["label"]]),
                row["scored"],
                row["unscored"],
                _cost(row),
            ]
            for row in section.leaderboard()
        ]
        heads = [
            "Model",
            "Rank",
            f"{section.ranking.measure.capitalize()} (95% interval)",
            "Items",
            "Unscored",
            "Cost",
        ]
        yield family, Table(heads, cells, "An item's epochs are averaged first.")
        if section.ranking.pairs:
            yield f"{family}: paired differences", pair_table(section)


def _cost(row: dict[str, Any]) -> str:
    return "-" if row["cost"] is None else f"{row['cost']:,.4f}"


def _csv(summary: Summary) -> str:
    """Return a row for each model, with a column for its Holm-corrected p-value against each other model."""
    rows = [
        row | _p_values_against_others(section, row["label"])
        for section in summary.sections
        for row in section.leaderboard()
    ]
    text = io.StringIO()
    writer = csv.DictWriter(
        text, list(dict.fromkeys(name for row in rows for name in row)), lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows({name: _spreadsheet_safe(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _p_values_against_others(section: Section, label: str) -> dict[str, float | None]:
    columns: dict[str, float | None] = {}
    for pair in section.ranking.pairs:
        if label in (pair.first, pair.second):
            rival = pair.second if pair.first == label else pair.first
            columns[f"p_holm vs {_one_line(rival)}"] = pair.p_holm
    return columns


def _spreadsheet_safe(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if not isinstance(value, str):
        return value
    return f"'{_one_line(value)}" if value.lstrip().startswith(tuple("=+-@")) else _one_line(value)


def _one_line(value: object) -> str:
    return " ".join(str(value).split())


def _markdown(summary: Summary) -> str:
    def escape(value: object) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", _one_line(value))

    parts = []
    for title, table in _tables(summary):
        lines = [
            map(escape, table.heads),
            ["---", *["---:"] * (len(table.heads) - 1)],
            *(map(escape, row) for row in table.rows),
        ]
        parts += [
            f"## {escape(title)}",
            "\n".join(f"| {' | '.join(line)} |" for line in lines),
            escape(table.note),
        ]
    return "\n\n".join([*parts, *(f"Note: {escape(warning)}" for warning in summary.warnings)]) + "\n"


def _latex(summary: Summary) -> str:
    def escape(value: object) -> str:
        return re.sub(
            r"[\\~^<>|\[\]*&%$#_{}]",
            lambda match: _LATEX_ESCAPES.get(match[0], f"\\{match[0]}"),
            _one_line(value),
        )

    lines = [
        r"% Needs \usepackage{booktabs}.",
        *(f"% Note: {_one_line(warning)}" for warning in summary.warnings),
    ]
    for title, table in _tables(summary):
        head, *rows = (" & ".join(map(escape, row)) + r" \\" for row in (table.heads, *table.rows))
        lines += [
            r"\begin{table}",
            r"\centering\small",
            rf"\caption{{{escape(title[0].upper() + title[1:])}. {escape(table.note)}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(table.heads) - 1)}}}",
            *(r"\toprule", head, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


_FORMATS: dict[str, Callable[[Summary], str]] = {".csv": _csv, ".md": _markdown, ".tex": _latex}
