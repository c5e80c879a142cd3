"""Implements `backcheck report`, which puts several runs on one leaderboard.

A run is one evaluation of language models: a folder that `backcheck eval` wrote, or a log of Inspect AI.
"""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from backcheck.api._arguments import explain_file_errors
from backcheck.api._outputs import output_file, page_title, refuse_to_overwrite
from backcheck.benchmark import is_named_by
from backcheck.errors import InputError
from backcheck.options import PathLike
from backcheck.report import (
    Run,
    Summary,
    export,
    is_earlier_export,
    is_export,
    read_run,
    summarise,
    table_exports,
    write_html,
)
from backcheck.storage import atomic_write

_log = logging.getLogger(__name__)

_Paths: TypeAlias = PathLike | Sequence[PathLike]


def compare(
    runs: _Paths,
    *,
    output: _Paths | None = None,
    tables: PathLike | None = None,
    labels: Mapping[str, str] | None = None,
    force: bool = False,
) -> dict[str, Any]:
    """Rank the models of finished runs, and compare each pair on the items that both answered.

    Args:
        runs: Folders written by `evaluate`, logs of `inspect eval`, or folders of such logs.
        output: Files to write. A name ending in `.csv`, `.md` or `.tex` gets the tables in that format, and
            any other name gets the HTML page.
        tables: A folder that gets each table in a file of its own, in each of the three formats.
        labels: Short labels, by the name of a model, a judge or an entrant. They replace the runs' own.
        force: Replace an output file that holds something other than an earlier report on these runs.

    Returns:
        The metrics, shaped as in a run's `summary.json`.
    """
    return compare_runs(runs, output or [], tables=tables, labels=labels or {}, force=force).as_json()


@explain_file_errors()
def compare_runs(
    runs: _Paths, outputs: _Paths, *, tables: PathLike | None, labels: Mapping[str, str], force: bool
) -> Summary:
    """Summarise the runs, write the summary to each output and its tables to a folder, and return it."""
    sources = list(dict.fromkeys(source for path in _as_paths(runs) for source in _find_runs(path.resolve())))
    if not sources:
        raise InputError("Name at least one run's folder.")
    common_folder = Path(os.path.commonpath([source.parent for source in sources]))
    stored_runs = [_read_run(source, str(source.relative_to(common_folder))) for source in sources]
    summary = summarise(_with_labels(stored_runs, labels))
    exports = {path: export(summary, path.suffix) for path in _as_paths(outputs) if is_export(path)}
    if tables is not None:
        if Path(tables).is_file():
            raise InputError(f"The tables need a folder, and {tables} is a file.")
        exports |= {Path(tables, name): text for name, text in table_exports(summary).items()}
    pages = [path for path in _as_paths(outputs) if not is_export(path)]
    input_files = [*sources, *(file for folder in sources for file in folder.glob("*.json*"))]
    for path in (*exports, *pages):
        is_earlier_output = is_earlier_export if is_export(path) else _is_earlier_page
        refuse_to_overwrite(output_file(path, *input_files), partial(is_earlier_output, summary), force=force)
    for path, text in exports.items():
        with atomic_write(path) as file:
            file.write(text)
    for path in pages:
        if path.suffix.lower() not in ("", ".html", ".htm"):
            _log.warning("%s is written as HTML. For a table, end its name in .csv, .md or .tex.", path)
        write_html(path, summary)
    return summary


def _with_labels(runs: Sequence[Run], labels: Mapping[str, str]) -> list[Run]:
    """Return the runs with these labels over their own. Raise `InputError` for a label that names nobody."""
    names_by_run = [_names_in(run) for run in runs]
    for name, label in labels.items():
        if not label.strip():
            raise InputError(f"The label of {name} is empty.")
        if not any(_has_name(names, name) for names in names_by_run):
            models = dict.fromkeys(result.model for run in runs for result in run.lines)
            raise InputError(f"There is a label for {name}, but the runs have only: {', '.join(models)}.")
    labelled = []
    for run, names in zip(runs, names_by_run, strict=True):
        own_labels = run.info.labels | {
            name: label for name, label in labels.items() if _has_name(names, name)
        }
        labelled.append(replace(run, info=run.info.model_copy(update={"labels": own_labels})))
    return labelled


def _names_in(run: Run) -> set[str]:
    """Return the names of a run's judges, and the full names of its entrants, which end in the run's name."""
    entrants = {f"{result.entrant} ({run.info.name})" for result in run.lines}
    return entrants | {judge for result in run.lines for judge in result.judges if judge}


def _has_name(names: set[str], beginning: str) -> bool:
    return any(is_named_by(name, beginning) for name in names)


def _is_earlier_page(summary: Summary, path: Path) -> bool:
    """Return whether the file is an HTML report whose title names only runs that are in `summary` too."""
    title = page_title(path)
    if title is None:
        return False
    new_names = ", ".join(run.name for run in summary.runs).split(", ")
    return {Path(name).name for name in title.split(", ")} <= {Path(name).name for name in new_names}


def _as_paths(paths: _Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def _find_runs(path: Path) -> list[Path]:
    """Return the Inspect logs in the folder `path`, or `path` itself if it is one run or one log."""
    if not path.is_dir() or any((path / name).exists() for name in ("run.json", "summary.json")):
        return [path]
    # Inspect writes a log as NAME.eval, or as a JSON file whose name begins with the date.
    return sorted({*path.glob("*.eval"), *path.glob("????-??-??T*.json")}) or [path]


def _read_run(source: Path, name: str) -> Run:
    if source.is_file() and source.suffix in (".eval", ".json"):
        from backcheck.evals import read_log

        return Run(*read_log(source))
    run = read_run(source)
    return replace(run, info=run.info.model_copy(update={"name": name}))
