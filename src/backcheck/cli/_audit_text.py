"""Audits, as the terminal shows them."""

import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import Any

_INDENT = " " * 9
_WIDEST = 110


def lines_of_audit(name: str, record: dict[str, Any]) -> Iterator[str]:
    from backcheck.audit import Audit, shown

    found = Audit.model_validate(record)
    yield from filter(None, [found.notice, found.summary])
    yield from ("", f"{name} on {found.setting}" if found.setting else name)
    for finding in found.findings:
        tag = finding.level.upper() if finding.level == "problem" else finding.level
        yield from _wrapped(finding.message, tag.ljust(len(_INDENT)), _INDENT)
        if finding.line:
            yield f"{_INDENT}Line {finding.line}: {found.source_line(finding.line)}"
    if mend := found.mend:
        yield ""
        yield (
            f"With this edit no fault is found, and it has Sharpe {mend.metrics.sharpe:.2f} and returns "
            f"{shown('return', mend.metrics.total_return)}:"
        )
        yield mend.diff


def lines_of_table(rows: list[dict[str, Any]]) -> Iterator[str]:
    from backcheck.audit import shown

    table, notes = [("file", "verdict", "Sharpe", "no edge", "p", "return", "problem")], []
    for row in rows:
        metrics, chance = row.get("metrics"), row.get("chance")
        problems = [
            each
            for each in row.get("faults") or row.get("findings", [])
            if each.get("level", "problem") == "problem"
        ]
        table.append(
            (
                row["file"],
                row.get("verdict") or ("error" if "error" in row else "skipped"),
                f"{metrics['sharpe']:.2f}" if metrics else "",
                f"{chance['mean_sharpe']:.2f}" if chance else "",
                f"{chance['p_value']:.2f}" if chance else "",
                shown("return", metrics["return"]) if metrics else "",
                "; ".join(
                    (each.get("kind") or each["name"]) + (f", line {each['line']}" if each["line"] else "")
                    for each in problems
                ),
            )
        )
        said = [
            row.get("error"),
            row.get("notice"),
            "Synthetic bars." if row.get("is_synthetic") else None,
            row["summary"] if row.get("verdict") == "inconclusive" else None,
        ]
        notes += [f"{row['file']}: {' '.join(filter(None, said))}"] if any(said) else []
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        yield "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(cells, "<<>>>><", widths, strict=True)
        ).rstrip()
    yield ""
    for note in notes:
        yield from _wrapped(note, "", "  ")
    yield ", ".join(
        f"{count} {verdict}" for verdict, count in Counter(cells[1] for cells in table[1:]).items()
    )


def _wrapped(text: str, first: str = "", rest: str = "") -> list[str]:
    width = min(shutil.get_terminal_size().columns, _WIDEST) if sys.stdout.isatty() else _WIDEST
    return textwrap.wrap(
        text,
        width,
        initial_indent=first,
        subsequent_indent=rest,
        break_on_hyphens=False,
        break_long_words=False,
    )
