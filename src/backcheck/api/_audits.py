"""Implements `backcheck audit` for several files or a folder."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from backcheck.api._arguments import explain_file_errors
from backcheck.api._audit import run_audit
from backcheck.api._judges import as_judge
from backcheck.api._stored_audits import StoredAudits
from backcheck.audit import Auditor, NoBacktestError, imported_paths
from backcheck.errors import InputError
from backcheck.options import (
    AuditOptions,
    PathLike,
)
from backcheck.storage import RunFolder, as_text

_SUFFIXES = (".py", ".ipynb")
_MAX_FILES = 10_000


@explain_file_errors()
def audit_files(
    files: PathLike | Sequence[PathLike],
    *,
    output: PathLike | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Audit several files, or the scripts and notebooks in a folder, sharing one pool of sandbox workers.

    Args:
        output: A folder for HTML reports and finished audits. A later call audits only what has changed.
        options: The arguments of `audit_file`, apart from `text` and `html`.

    Returns:
        A row for each file: its path as `file`, and either its audit's fields or an `error`. If a file was
        found in a folder and is not a backtest, its row has the key `skipped`, with the reason.
    """
    audit_options = AuditOptions(**options)
    report_progress = audit_options.report_progress
    audit_options = replace(audit_options, progress=None)  # Report progress by file, not within each audit.
    is_named_by_path = dict(_find_files([files] if isinstance(files, str | os.PathLike) else files))
    imported_modules = cache(partial(_modules_imported_by, is_named_by_path))
    rows: list[dict[str, Any]] = []
    with ExitStack() as stack:
        folder = (
            stack.enter_context(RunFolder(Path(output), settings={"command": "audit"})) if output else None
        )
        judge = stack.enter_context(as_judge(audit_options.judge))
        audit_one = partial(
            run_audit, stack.enter_context(Auditor(audit_options)), audit_options, judge=judge
        )
        if folder:
            audit_one = partial(StoredAudits(folder, audit_options).reuse_or_run, audit_one)
        for path, is_named in is_named_by_path.items():
            report_progress("Files", len(rows), len(is_named_by_path))
            name = as_text(str(path))
            try:
                audit = audit_one(path)
                if not (audit.ran or is_named) and path.resolve() in imported_modules():
                    raise NoBacktestError("It is a module that another file imports, and does not run alone.")
                rows.append({"file": name, **audit.model_dump(mode="json")})
            except InputError as error:
                is_skipped = isinstance(error, NoBacktestError) and not is_named
                rows.append({"file": name, "skipped" if is_skipped else "error": str(error)})
        report_progress("Files", len(rows), len(is_named_by_path))
    if all("skipped" in row for row in rows):
        raise InputError("There is no backtest among the scripts and notebooks that were given.")
    return rows


def _modules_imported_by(programs: Iterable[Path]) -> set[Path]:
    modules: set[Path] = set()
    for program in programs:
        with suppress(InputError):  # That program's own row reports the error.
            modules |= {module.resolve() for module in imported_paths(program)} - {program.resolve()}
    return modules


def _find_files(paths: Sequence[PathLike]) -> Iterator[tuple[Path, bool]]:
    """Yield each file to audit, with True if the caller named it and False if it was found in a folder."""
    for path in map(Path, paths):
        if path.is_dir():
            yield from ((program, False) for program in _find_programs(path))
        else:
            yield path, True


def _find_programs(root: Path) -> list[Path]:
    """Return the scripts and notebooks under `root`, outside hidden folders and virtual environments."""
    programs: list[Path] = []
    for parent, folders, names in os.walk(root):
        folders[:] = [
            name for name in folders if name[0] != "." and not Path(parent, name, "pyvenv.cfg").exists()
        ]
        programs += [
            Path(parent, name) for name in names if name.lower().endswith(_SUFFIXES) and name[0] != "."
        ]
        if len(programs) > _MAX_FILES:
            raise InputError(f"{root} holds more than the limit of {_MAX_FILES:,} scripts and notebooks.")
    return sorted(programs)
