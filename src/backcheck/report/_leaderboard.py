"""The leaderboard as CSV, Markdown and LaTeX. Names stay text in each."""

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

_LATEX = {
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
    return path.suffix.lower() in _FORMATS


def write_leaderboard(path: Path, summary: Summary) -> None:
    with atomic_write(path) as file:
        file.write(_FORMATS[path.suffix.lower()](summary))


def _tables(summary: Summary) -> Iterator[tuple[str, Table]]:
    for section in summary.sections:
        family, rows = section.standings[0].suite, section.leaderboard()
        cells = [
            [
                row["label"],
                row["rank"] or "-",
                percent(section.ranking.scores[row["label"]]),
                row["scored"],
                row["unscored"],
                _cost(row),
            ]
            for row in rows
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
    """A row for each entrant, with a column for its corrected p-value against each of the others."""
    rows = [
        row | _against(section, row["label"]) for section in summary.sections for row in section.leaderboard()
    ]
    text = io.StringIO()
    writer = csv.DictWriter(
        text, list(dict.fromkeys(name for row in rows for name in row)), lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _against(section: Section, label: str) -> dict[str, float | None]:
    pairs = (each for each in section.ranking.pairs if label in (each.first, each.second))
    return {
        f"p_holm vs {_one_line(each.second if each.first == label else each.first)}": each.p_holm
        for each in pairs
    }


def _inert(value: object) -> object:
    """A spreadsheet would take these for formulas."""
    if not isinstance(value, str):
        return value
    return f"'{_one_line(value)}" if value.lstrip().startswith(tuple("=+-@")) else _one_line(value)


def _one_line(value: object) -> str:
    return " ".join(str(value).split())


def _markdown(summary: Summary) -> str:
    def text(value: object) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", _one_line(value))

    parts = []
    for title, table in _tables(summary):
        lines = [
            map(text, table.heads),
            ["---", *["---:"] * (len(table.heads) - 1)],
            *(map(text, row) for row in table.rows),
        ]
        parts += [
            f"## {text(title)}",
            "\n".join(f"| {' | '.join(line)} |" for line in lines),
            text(table.note),
        ]
    return "\n\n".join([*parts, *(f"Note: {text(each)}" for each in summary.warnings)]) + "\n"


def _latex(summary: Summary) -> str:
    def text(value: object) -> str:
        return re.sub(
            r"[\\~^<>|\[\]*&%$#_{}]", lambda found: _LATEX.get(found[0], f"\\{found[0]}"), _one_line(value)
        )

    lines = [r"% Needs \usepackage{booktabs}.", *(f"% Note: {_one_line(each)}" for each in summary.warnings)]
    for title, table in _tables(summary):
        head, *rows = (" & ".join(map(text, row)) + r" \\" for row in (table.heads, *table.rows))
        lines += [
            r"\begin{table}",
            r"\centering\small",
            rf"\caption{{{text(title[0].upper() + title[1:])}. {text(table.note)}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(table.heads) - 1)}}}",
            *(r"\toprule", head, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


_FORMATS: dict[str, Callable[[Summary], str]] = {".csv": _csv, ".md": _markdown, ".tex": _latex}
