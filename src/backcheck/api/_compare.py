"""One leaderboard over several runs."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from backcheck.api._arguments import file_errors_explained, output_file
from backcheck.errors import InputError
from backcheck.options import PathLike
from backcheck.report import Run, Summary, is_leaderboard, read_run, summarise, write_html, write_leaderboard

_log = logging.getLogger(__name__)

_Paths: TypeAlias = PathLike | Sequence[PathLike]


def compare(runs: _Paths, *, output: _Paths | None = None) -> dict[str, Any]:
    """Rank the models of finished runs, with paired differences.

    Args:
        runs: Folders written by `evaluate`, logs of `inspect eval`, or folders of such logs.
        output: Files to write. One that ends in `.csv`, `.md` or `.tex` gets the leaderboard in that form,
            and any other the HTML page.

    Returns:
        The figures, shaped as in a run's `summary.json`, but with no private seed.
    """
    return compared(runs, output or []).as_json()


@file_errors_explained()
def compared(runs: _Paths, outputs: _Paths) -> Summary:
    sources = list(dict.fromkeys(source for named in _listed(runs) for source in _sources(named.resolve())))
    if not sources:
        raise InputError("Name at least one run's folder.")
    shared = Path(os.path.commonpath([source.parent for source in sources]))
    summary = summarise(
        [_read(source, str(source.relative_to(shared))) for source in sources]
    ).without_private_seeds()
    records = [*sources, *(file for folder in sources for file in folder.glob("*.json*"))]
    for path in [output_file(each, *records) for each in _listed(outputs)]:
        if not is_leaderboard(path) and path.suffix.lower() not in ("", ".html", ".htm"):
            _log.warning("%s is written as HTML. For a table, end its name in .csv, .md or .tex.", path)
        (write_leaderboard if is_leaderboard(path) else write_html)(path, summary)
    return summary


def _listed(paths: _Paths) -> list[Path]:
    return [Path(each) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _sources(path: Path) -> list[Path]:
    """Inspect begins a log's name with its time."""
    if not path.is_dir() or any((path / name).exists() for name in ("run.json", "summary.json")):
        return [path]
    return sorted({*path.glob("*.eval"), *path.glob("????-??-??T*.json")}) or [path]


def _read(source: Path, name: str) -> Run:
    if source.is_file() and source.suffix in (".eval", ".json"):
        from backcheck.evals import read_log

        return Run(*read_log(source))
    run = read_run(source)
    return replace(run, info=run.info.model_copy(update={"name": name}))
