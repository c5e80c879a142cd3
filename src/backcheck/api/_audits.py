"""Implements `backcheck audit` for several files or a folder."""

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, chdir, closing, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from backcheck.api._arguments import explain_file_errors
from backcheck.api._audit import run_audit, sarif_output
from backcheck.api._judges import as_judge
from backcheck.api._stored_audits import StoredAudits
from backcheck.audit import Audit, Auditor, NoBacktestError, imported_paths
from backcheck.errors import InputError, SandboxError
from backcheck.options import (
    AuditOptions,
    PathLike,
)
from backcheck.replies import Judge
from backcheck.storage import RunFolder, as_text, map_on_ray, ray_started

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
        options: The arguments of `audit_file`, apart from `text`, `module` and `html`. With `ray`, each
            file is audited on one core of a Ray cluster, whose machines must see the same files.

    Returns:
        A row for each file: its path as `file`, and either its audit's fields or an `error`. If a file was
        found in a folder and is not a backtest, its row has the key `skipped`, with the reason.
    """
    audit_options = AuditOptions(**options)
    report_progress = audit_options.report_progress
    # Report progress by file, not within each audit.
    audit_options = replace(audit_options, progress=None, on_verdict=None)
    is_named_by_path = dict(_find_files([files] if isinstance(files, str | os.PathLike) else files))
    imported_modules = cache(partial(_modules_imported_by, is_named_by_path, audit_options.root))
    row_by_path: dict[Path, dict[str, Any]] = {}
    with ExitStack() as stack:
        sarif = stack.enter_context(sarif_output(audit_options, *is_named_by_path))
        stored = None
        if output:
            folder = stack.enter_context(RunFolder(Path(output), settings={"command": "audit"}))
            stored = StoredAudits(folder, audit_options)
        report_progress("Files", 0, len(is_named_by_path))
        outcomes = stack.enter_context(closing(_audit_all(list(is_named_by_path), audit_options, stored)))
        for path, outcome in outcomes:
            is_named = is_named_by_path[path]
            row = row_by_path[path] = {"file": as_text(str(path))}
            if isinstance(outcome, InputError):
                row["skipped" if isinstance(outcome, NoBacktestError) and not is_named else "error"] = str(
                    outcome
                )
            elif not (outcome.ran or is_named) and path.resolve() in imported_modules():
                row["skipped"] = "It is a module that another file imports, and does not run alone."
            else:
                row |= outcome.model_dump(mode="json")
            if "skipped" not in row:
                sarif.append((path, outcome if isinstance(outcome, Audit) else str(outcome)))
            report_progress("Files", len(row_by_path), len(is_named_by_path))
    if all("skipped" in row for row in row_by_path.values()):
        raise InputError("There is no backtest among the scripts and notebooks that were given.")
    return [row_by_path[path] for path in is_named_by_path]


def _audit_all(
    programs: list[Path], options: AuditOptions, stored: StoredAudits | None
) -> Generator[tuple[Path, Audit | InputError], None, None]:
    """Yield each program's audit, or why it has none, in any order. New audits are stored as they finish."""
    page_by_waiting_program: dict[Path, Path | None] = {}
    for program in programs:
        try:
            if stored and (audit := stored.reusable(program)):
                yield program, audit
            else:
                page_by_waiting_program[program] = stored.page_of(program) if stored else None
        except InputError as error:
            yield program, error
    for program, outcome in _run_audits(page_by_waiting_program, options):
        if stored and isinstance(outcome, Audit):
            stored.store(program, outcome)
        yield program, outcome


def _run_audits(
    page_by_program: dict[Path, Path | None], options: AuditOptions
) -> Iterator[tuple[Path, Audit | InputError]]:
    """Audit programs on Ray, if the options ask for it, and then here any that are left."""
    left = dict(page_by_program)
    if left and (ray := options.ray_address or options.ray):
        if callable(options.judge):
            raise InputError("With ray, the judge must be a model's name, and not a function.")
        audit_remotely = partial(_audit_on_ray, replace(options, jobs=1), Path.cwd())
        with ray_started(ray, jobs=options.cores):
            for program, outcome in map_on_ray(audit_remotely, list(left.items()), items_per_task=1):
                if outcome:
                    del left[program]
                    yield program, outcome
    if left:
        with as_judge(options.judge) as judge, Auditor(options) as auditor:
            for program, page in left.items():
                yield program, _try_audit(auditor, options, program, page, judge)


def _audit_on_ray(
    options: AuditOptions, folder: Path, item: tuple[Path, Path | None]
) -> tuple[Path, Audit | InputError | None]:
    """Audit one program on a Ray worker. Give None if that machine lacks the files or a sandbox."""
    program, page = item
    with suppress(OSError, SandboxError), chdir(folder):
        if program.is_file():
            with as_judge(options.judge) as judge, Auditor(options) as auditor:
                return program, _try_audit(auditor, options, program, page, judge)
    return program, None


def _try_audit(
    auditor: Auditor, options: AuditOptions, program: Path, page: Path | None, judge: Judge | None
) -> Audit | InputError:
    try:
        return run_audit(auditor, options, program, page, judge)
    except InputError as error:
        return error


def _modules_imported_by(programs: Iterable[Path], root: PathLike | None) -> set[Path]:
    modules: set[Path] = set()
    for program in programs:
        with suppress(InputError):  # That program's own row reports the error.
            modules |= {module.resolve() for module in imported_paths(program, root)} - {program.resolve()}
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
