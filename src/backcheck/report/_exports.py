"""Writes a report's tables as LaTeX, Markdown or CSV, and recognises a file that was written so.

Each file holds a seal: short hashes of its runs' names, and a hash of its own text. A later report can so
tell that nobody has edited the file, and that replacing it loses no run.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from backcheck.benchmark import Table
from backcheck.report._csv import leaderboard_csv, table_csv
from backcheck.report._latex import latex
from backcheck.report._markdown import markdown
from backcheck.report._summary import Summary
from backcheck.report._tables import all_tables
from backcheck.storage import digest

# Each writer takes the tables and the seal.
_WRITERS: dict[str, Callable[[Sequence[Table], str], str]] = {
    ".csv": table_csv,
    ".md": markdown,
    ".tex": latex,
}
_SEAL = re.compile(r"(?P<opening>backcheck-seal-(?P<runs>[0-9a-f.]+)-)(?P<text>[0-9a-f]{16})")
# Hashes of this length tell a user's few runs apart, and keep the seal short.
_RUN_HASH_CHARACTERS = 6
# No export is this large, so a larger file need not be read.
_MAX_EXPORT_BYTES = 64 * 2**20


def is_export(path: Path) -> bool:
    """Return whether a file's suffix is that of LaTeX, Markdown or CSV."""
    return path.suffix.lower() in _WRITERS


def export(summary: Summary, suffix: str) -> str:
    """Return the main tables in the format of `suffix`. In CSV, that is one row for each entrant."""
    if suffix.lower() == ".csv":
        return _sealed(summary, partial(leaderboard_csv, summary))
    tables = [table for table in all_tables(summary) if not table.is_detail]
    return _sealed(summary, partial(_WRITERS[suffix.lower()], tables))


def table_exports(summary: Summary) -> dict[str, str]:
    """Return each table by itself in each format, by file name."""
    return {
        table.name + suffix: _sealed(summary, partial(write, [table]))
        for table in all_tables(summary)
        for suffix, write in _WRITERS.items()
    }


def is_earlier_export(summary: Summary, path: Path) -> bool:
    """Return whether the file is an unedited export of these runs, or of some of them."""
    if path.stat().st_size > _MAX_EXPORT_BYTES:
        return False
    text = path.read_text(encoding="utf-8", errors="replace")
    seal = _SEAL.search(text)
    if seal is None or digest(text.replace(seal[0], seal["opening"])) != seal["text"]:
        return False
    return set(seal["runs"].split(".")) <= set(_run_hashes(summary))


def _run_hashes(summary: Summary) -> list[str]:
    return sorted({digest(Path(run.name).name)[:_RUN_HASH_CHARACTERS] for run in summary.runs})


def _sealed(summary: Summary, write: Callable[[str], str]) -> str:
    opening = f"backcheck-seal-{'.'.join(_run_hashes(summary))}-"
    text = write(opening)
    return text.replace(opening, opening + digest(text))
