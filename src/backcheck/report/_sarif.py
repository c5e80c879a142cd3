"""Writes the problems that audits found as SARIF 2.1.0, the format that code scanning services read."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from backcheck._version import __version__
from backcheck.audit import FAULT_WORDS, Audit
from backcheck.storage import atomic_write

_TOOL_NAME = "Backcheck"
_RULES: dict[str, str] = {
    **{kind: f"The strategy {words}." for kind, words in FAULT_WORDS.items()},
    "inconclusive": "The audit could neither clear the strategy nor show a fault.",
    "problem": "The strategy does not run or trade, is ruined, or falls short of what is claimed for it.",
    "not_audited": "The file could not be audited.",
}


def write_sarif(path: Path, outcomes: Iterable[tuple[Path | None, Audit | str]]) -> None:
    """Write a result for each problem. An outcome is a file, with its audit or why it has none."""
    rules = [
        {"id": name, "shortDescription": {"text": text}, "defaultConfiguration": {"level": "error"}}
        for name, text in _RULES.items()
    ]
    run = {
        "tool": {"driver": {"name": _TOOL_NAME, "version": __version__, "rules": rules}},
        "results": [result for file, outcome in outcomes for result in _results(file, outcome)],
    }
    with atomic_write(path) as output:
        json.dump({"version": "2.1.0", "runs": [run]}, output, indent=1)


def is_our_sarif(path: Path) -> bool:
    """Return whether Backcheck wrote this SARIF file."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return bool(json.loads(path.read_bytes())["runs"][0]["tool"]["driver"]["name"] == _TOOL_NAME)
    return False


def _results(file: Path | None, outcome: Audit | str) -> Iterator[dict[str, Any]]:
    if isinstance(outcome, str):
        yield _result("not_audited", outcome, file)
        return
    root = Path(outcome.root or "")
    file = root / outcome.entry if outcome.entry else None
    for fault in outcome.faults:
        message = f"The strategy {FAULT_WORDS[fault.kind]}. {fault.evidence}"
        if fault.line and not fault.is_confirmed:
            message += " This line is the likeliest cause, but no experiment confirmed it."
        if outcome.restated and len(outcome.results) == 1:
            message += f" Without its faults, the Sharpe ratio is {outcome.restated.sharpe:z.2f}."
        if fault.cell:
            message += f" It is in cell {fault.cell}."
        yield _result(fault.kind, message, root / fault.file if fault.file else file, fault.line)
    for finding in outcome.findings:
        if finding.level == "problem" and not finding.is_fault:
            rule = "inconclusive" if finding.name == "inconclusive" else "problem"
            yield _result(rule, finding.message, root / finding.file if finding.file else file, finding.line)


def _result(rule: str, message: str, file: Path | None, line: int | None = None) -> dict[str, Any]:
    # SARIF reads braces as placeholders and "[text](address)" as a link. A message may quote a user's text.
    text = message.replace("{", "{{").replace("}", "}}").replace("](", "] (")
    result: dict[str, Any] = {"ruleId": rule, "level": "error", "message": {"text": text}}
    if file:
        # A notebook's lines are counted through its code cells, and so are not those of its file.
        start_line = line if line and file.suffix.lower() != ".ipynb" else 1
        location = {"artifactLocation": {"uri": _uri(file)}, "region": {"startLine": start_line}}
        result["locations"] = [{"physicalLocation": location}]
    return result


def _uri(file: Path) -> str:
    """Return a file's address relative to the current folder, which in CI is the repository."""
    file = file.resolve()
    if file.is_relative_to(Path.cwd()):
        return quote(os.fsencode(file.relative_to(Path.cwd())))
    return file.as_uri()
