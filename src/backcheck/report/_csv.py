"""Writes tables as CSV, with unrounded numbers, and with no text that a spreadsheet would run as a formula.

CSV has no place for a note, so every row carries the provenance and the warnings in columns of its own.
"""

import csv
import io
from collections.abc import Mapping, Sequence

from backcheck.benchmark import Cell, Line, Section, Table, one_line
from backcheck.benchmark.cells import EMPTY
from backcheck.report._provenance import items_hash, versions_text
from backcheck.report._summary import Summary


def table_csv(tables: Sequence[Table], seal: str) -> str:
    """Return a row for each line of the tables, with columns for each figure and its interval."""
    rows = [
        {"label": line.label, **line.keys, "remarks": "; ".join(line.remarks), **_figures(table, line)}
        | {"caption": f"{table.title}. {table.caption}", "notes": " ".join(table.notes), "seal": seal}
        for table in tables
        for line in table.lines
    ]
    return _as_csv(rows)


def leaderboard_csv(summary: Summary, seal: str) -> str:
    """Return a row for each entrant in each family.

    The leaderboard's fields come first, then the provenance, then the corrected p-value against each rival,
    and last the entrant's figures in the family's main tables.
    """
    rows = []
    leading_names: list[str] = []
    for section in summary.sections:
        runs = {entrant.label: entrant.info for entrant in section.entrants}
        for row in section.leaderboard():
            label = row["label"]
            run = runs[label]
            origin = {
                "edition": run.edition,
                "items_hash": items_hash(run),
                "turns": run.turns,
                "epochs": run.epochs,
                "versions": versions_text(run),
                "warnings": " ".join(summary.warnings_about(section)),
                "seal": seal,
            }
            leading_names += row | origin
            rows.append(
                row | origin | _p_values(summary, section, label) | _figures_in_tables(section, label)
            )
    return _as_csv(rows, leading_names)


def _figures(table: Table, line: Line) -> dict[str, object]:
    """Return a line's figures. Every line has the same columns, so that they keep their order in the file."""
    figures: dict[str, object] = {}
    for heading, cell in line.cells_by_heading.items():
        figures[str(heading)] = _value(cell)
        extras = (name for row in table.lines for name in row.cells_by_heading[heading].extras)
        figures |= {f"{heading} ({name})": cell.extras.get(name) for name in dict.fromkeys(extras)}
    return figures


def _figures_in_tables(section: Section, label: str) -> dict[str, object]:
    return {
        ": ".join([f"{section.family}-{table.name}", *line.keys.values(), str(heading)]): _value(cell)
        for table in section.tables
        for line in table.lines
        if line.label == label and not table.is_detail
        for heading, cell in line.cells.items()
    }


def _value(cell: Cell) -> object:
    """Return a cell's number or its words. A cell that is empty, or that has only bounds, has neither."""
    return cell.value if cell.value is not None or cell.extras or cell == EMPTY else cell.text


def _p_values(summary: Summary, section: Section, label: str) -> dict[str, float]:
    columns = {}
    # A pair from two sets of items that overlap is listed in the section of its first entrant.
    for pair in (pair for part in summary.sections if part.family == section.family for pair in part.pairs):
        if label in (pair.first, pair.second):
            rival = pair.second if pair.first == label else pair.first
            score = "" if section.ranking else f" in {pair.stage}"
            columns[f"p_holm{score} vs {rival}"] = pair.p_holm
    return columns


def _as_csv(rows: Sequence[Mapping[str, object]], leading_names: Sequence[str] = ()) -> str:
    names = list(dict.fromkeys([*leading_names, *(name for row in rows for name in row)]))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_spreadsheet_safe, names))
    writer.writerows([_spreadsheet_safe(row.get(name)) for name in names] for row in rows)
    return text.getvalue()


def _spreadsheet_safe(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if not isinstance(value, str):
        return value
    text = one_line(value)
    return f"'{text}" if text.startswith(tuple("=+-@")) else text
