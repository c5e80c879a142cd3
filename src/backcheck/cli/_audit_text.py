"""Formats one audit, or a table of several, for the terminal.

`backcheck.audit` is imported inside the functions, so that the command starts quickly.
"""

import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

_INDENT = " " * 9
# Longer lines are hard to read, however wide the terminal is.
_MAX_WIDTH = 110
# "no edge" is the strategy's mean Sharpe ratio on simulated markets that have nothing to predict. "p" is the
# p-value of the strategy's real Sharpe ratio, compared with the simulated Sharpe ratios.
_HEADINGS = ("file", "verdict", "Sharpe", "restated", "no edge", "p", "return", "problem")
_ALIGNMENTS = "<<>>>>><"  # One format-spec alignment for each heading.
_RESULT_HEADINGS = ("result", "verdict", "Sharpe", "return", "restated Sharpe", "restated return")
_RESULT_ALIGNMENTS = "<<>>>>"


def format_audit(name: str, record: dict[str, Any]) -> Iterator[str]:
    """Yield the report on the file `name`, whose audit is `record`."""
    from backcheck.audit import Audit, format_metric

    audit = Audit.model_validate(record)
    yield from filter(None, [audit.notice, audit.summary])
    yield ""
    if len(audit.results) > 1:
        yield from _aligned([_RESULT_HEADINGS, *map(_result_row, record["results"])], _RESULT_ALIGNMENTS)
        yield ""
    yield f"{name} on {audit.setting}" if audit.setting else name
    for finding in audit.findings:
        tag = finding.level.upper() if finding.level == "problem" else finding.level
        yield from _wrap(finding.message, tag.ljust(len(_INDENT)), _INDENT)
        if finding.line:
            yield _INDENT + ": ".join(audit.quote(finding))
    if audit.restated and audit.restated.steps:
        yield ""
        yield "Restated, one fault at a time:"
        for step in audit.restated.steps:
            about = "about " if step.is_estimate else ""
            figures = f"{about}Sharpe {step.sharpe:z.2f}, return {format_metric('return', step.total_return)}"
            yield from _wrap(f"{step.kind}: {figures}. {step.detail}", "  ", "    ")
    if fix := audit.mend:  # A suggested edit that removes the faults.
        yield ""
        yield (
            f"With this edit no fault is found, and it has Sharpe {fix.metrics.sharpe:z.2f} and returns "
            f"{format_metric('return', fix.metrics.total_return)}:"
        )
        yield fix.diff


def format_audit_table(records: list[dict[str, Any]]) -> Iterator[str]:
    """Yield a table with a row for each audited file, then the notes on them and a count of the verdicts."""
    table = [_HEADINGS, *map(_row, records)]
    yield from _aligned(table, _ALIGNMENTS)
    yield ""
    for record in records:
        if note := _note(record):
            yield from _wrap(f"{record['file']}: {note}", "", "  ")
    verdicts = Counter(row[1] for row in table[1:])
    yield ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())


def _aligned(table: Sequence[Sequence[str]], alignments: str) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        cells = (f"{cell:{align}{width}}" for cell, align, width in zip(row, alignments, widths, strict=True))
        yield "  ".join(cells).rstrip()


def _result_row(result: dict[str, Any]) -> tuple[str, ...]:
    return (
        result["name"],
        result["verdict"],
        *(_figure(result[field], name) for field in ("metrics", "restated") for name in ("sharpe", "return")),
    )


def _figure(figures: dict[str, Any] | None, name: str) -> str:
    from backcheck.audit import format_metric

    return format_metric(name, figures[name]) if figures else ""


def _row(record: dict[str, Any]) -> tuple[str, ...]:
    metrics, chance = record.get("metrics"), record.get("chance")
    return (
        record["file"],
        record.get("verdict") or ("error" if "error" in record else "skipped"),
        _figure(metrics, "sharpe"),
        _figure(record.get("restated"), "sharpe"),
        f"{chance['mean_sharpe']:.2f}" if chance else "",
        f"{chance['p_value']:.2f}" if chance else "",
        _figure(metrics, "return"),
        "; ".join(_problems(record)),
    )


def _problems(record: dict[str, Any]) -> Iterator[str]:
    """Yield the name and location of each fault, which is a defect that the audit found in the backtest.

    If there is no fault, use the report's findings (statements) whose level is "problem" instead.
    """
    findings = [finding for finding in record.get("findings", []) if finding["level"] == "problem"]
    for problem in record.get("faults") or findings:
        label = problem.get("kind") or problem["name"]
        if problem["line"]:
            label += f", line {problem['line']}"
        if problem.get("file") in record["modules"]:  # The problem is in a module that the script imports.
            label += f" of {problem['file']}"
        yield label


def _note(record: dict[str, Any]) -> str:
    sentences = [
        record.get("error"),
        record.get("notice"),
        "The bars are synthetic." if record.get("is_synthetic") else None,
        record["summary"] if record.get("verdict") == "inconclusive" else None,
    ]
    return " ".join(filter(None, sentences))


def _wrap(text: str, first_indent: str, later_indent: str) -> list[str]:
    width = min(shutil.get_terminal_size().columns, _MAX_WIDTH) if sys.stdout.isatty() else _MAX_WIDTH
    return textwrap.wrap(
        text,
        width,
        initial_indent=first_indent,
        subsequent_indent=later_indent,
        break_on_hyphens=False,
        break_long_words=False,
    )
