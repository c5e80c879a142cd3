"""Auditing many files in one call."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from backcheck._version import __version__
from backcheck.api._arguments import file_errors_explained
from backcheck.api._audit import audited
from backcheck.api._judges import as_judge
from backcheck.audit import Audit, Auditor, NoBacktestError
from backcheck.errors import InputError
from backcheck.options import (
    AuditOptions,
    PathLike,
)
from backcheck.storage import Journal, Record, RunFolder, Text, as_text, digest

_SUFFIXES = (".py", ".ipynb")
_MOST_FILES = 10_000


class _Finished(Record):
    file: Text
    fingerprint: str
    """Of the options and of every file that the audit rests on."""
    audit: Audit


@file_errors_explained()
def audit_files(
    files: PathLike | Sequence[PathLike],
    *,
    output: PathLike | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Audit several files, or the scripts and notebooks in a folder, on workers that start once.

    Args:
        output: A folder for pages and finished audits. A later call audits only what has changed.
        options: The rest of `audit_file`'s, apart from `text` and `html`.

    Returns:
        For each file, its path as `file`, with its audit's fields, or an `error`. A file in a folder
        that is no backtest is `skipped`, with the reason.
    """
    tell, given = (given := AuditOptions(**options)).tell, replace(given, progress=None)
    paths = dict(_listed([files] if isinstance(files, str | os.PathLike) else files))
    judge = given.judge if isinstance(given.judge, str) else str(bool(given.judge))
    settings = [__version__, repr(replace(given, judge=judge, jobs=None, allow_unconfined=False))]
    rows: list[dict[str, Any]] = []

    def fingerprint(path: Path, audit: Audit) -> str:
        data = Path(given.data or "synthetic")
        prices = [
            *(sorted(data.iterdir()) if data.is_dir() and not audit.served else [data]),
            *(Path(each.source) for each in audit.served),
        ]
        used = [path, *(path.parent / name for name in audit.modules), *prices]
        return digest([settings, [digest(each.read_bytes().hex()) for each in used if each.is_file()]])

    with ExitStack() as stack:
        folder = RunFolder(Path(output), settings={"command": "audit"}) if output else None
        kept_in = stack.enter_context(folder).journal_file() if folder else None
        journal = Journal(kept_in, _Finished, lambda each: each.file)
        auditor = stack.enter_context(Auditor(given, stack.enter_context(as_judge(given.judge))))
        for path, is_named in paths.items():
            tell("Files", len(rows), len(paths))
            name = as_text(str(path))
            try:
                done = journal.get(name)
                if not (done and done.fingerprint == fingerprint(path, done.audit)):
                    page = folder.path / f"{path.stem[:100]}-{digest(name)[:6]}.html" if folder else None
                    audit = audited(auditor, given, path, page)
                    done = _Finished(file=name, fingerprint=fingerprint(path, audit), audit=audit)
                    journal.add(done)
                rows.append({"file": name, **done.audit.model_dump(mode="json")})
            except InputError as error:
                is_skipped = isinstance(error, NoBacktestError) and not is_named
                rows.append({"file": name, "skipped" if is_skipped else "error": str(error)})
        tell("Files", len(rows), len(paths))
    if all("skipped" in row for row in rows):
        raise InputError("There is no backtest among the scripts and notebooks that were given.")
    return rows


def _listed(given: Sequence[PathLike]) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it was named itself. Hidden folders and environments are left out."""
    for path in map(Path, given):
        if not path.is_dir():
            yield path, True
            continue
        found: list[Path] = []
        for parent, folders, names in os.walk(path):
            folders[:] = [
                each for each in folders if each[0] != "." and not Path(parent, each, "pyvenv.cfg").exists()
            ]
            found += [
                Path(parent, name) for name in names if name.lower().endswith(_SUFFIXES) and name[0] != "."
            ]
            if len(found) > _MOST_FILES:
                raise InputError(
                    f"{path} holds more than the limit of {_MOST_FILES:,} scripts and notebooks."
                )
        yield from ((each, False) for each in sorted(found))
