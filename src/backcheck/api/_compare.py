"""Implements `backcheck report`, which puts several runs on one leaderboard.

A run is one evaluation of language models: a folder that `backcheck eval` wrote, or a log of Inspect AI.
"""

import logging
import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from backcheck.api._arguments import explain_file_errors
from backcheck.api._outputs import output_file, page_title, refuse_to_overwrite
from backcheck.errors import InputError
from backcheck.options import PathLike
from backcheck.report import Run, Summary, is_leaderboard, read_run, summarise, write_html, write_leaderboard

_log = logging.getLogger(__name__)

_Paths: TypeAlias = PathLike | Sequence[PathLike]

_WORD = re.compile(r"\b[^\W\d][\w.-]*")
# "Note:" lines change when a run is resumed, so they are ignored when two leaderboards are compared.
_NOTE = re.compile(r"^(% )?Note: .*", re.MULTILINE)
# No leaderboard is this large, so a larger file need not be read.
_MAX_LEADERBOARD_BYTES = 64 * 2**20


def compare(runs: _Paths, *, output: _Paths | None = None, force: bool = False) -> dict[str, Any]:
    """Rank the models of finished runs, and compare each pair on the items that both answered.

    Args:
        runs: Folders written by `evaluate`, logs of `inspect eval`, or folders of such logs.
        output: Files to write. A name ending in `.csv`, `.md` or `.tex` gets the leaderboard in that format,
            and any other name gets the HTML page.
        force: Replace an output file that holds something other than an earlier report on these runs.

    Returns:
        The metrics, shaped as in a run's `summary.json`.
    """
    return compare_runs(runs, output or [], force=force).as_json()


@explain_file_errors()
def compare_runs(runs: _Paths, outputs: _Paths, *, force: bool) -> Summary:
    """Summarise the runs, write the summary to each output, and return it."""
    sources = list(dict.fromkeys(source for path in _as_paths(runs) for source in _find_runs(path.resolve())))
    if not sources:
        raise InputError("Name at least one run's folder.")
    common_folder = Path(os.path.commonpath([source.parent for source in sources]))
    summary = summarise([_read_run(source, str(source.relative_to(common_folder))) for source in sources])
    input_files = [*sources, *(file for folder in sources for file in folder.glob("*.json*"))]
    paths = [output_file(path, *input_files) for path in _as_paths(outputs)]
    for path in paths:
        is_earlier_output = _is_earlier_leaderboard if is_leaderboard(path) else _is_earlier_page
        refuse_to_overwrite(path, partial(is_earlier_output, summary), force=force)
    for path in paths:
        if is_leaderboard(path):
            write_leaderboard(path, summary)
            continue
        if path.suffix.lower() not in ("", ".html", ".htm"):
            _log.warning("%s is written as HTML. For a table, end its name in .csv, .md or .tex.", path)
        write_html(path, summary)
    return summary


def _is_earlier_page(summary: Summary, path: Path) -> bool:
    """Return whether the file is an HTML report whose title names only runs that are in `summary` too."""
    title = page_title(path)
    if title is None:
        return False
    new_names = ", ".join(run.name for run in summary.runs).split(", ")
    return {Path(name).name for name in title.split(", ")} <= {Path(name).name for name in new_names}


def _is_earlier_leaderboard(summary: Summary, path: Path) -> bool:
    """Return whether the file looks like an earlier version of this summary's leaderboard.

    The test is that every word in the file, such as a model's name, is also in the new leaderboard.
    Replacing such a file loses only old numbers.
    """
    if path.stat().st_size > _MAX_LEADERBOARD_BYTES:
        return False
    with tempfile.TemporaryDirectory() as folder:
        write_leaderboard(draft := Path(folder, path.name), summary)
        old_words = _words_in(path)
        return bool(old_words) and old_words <= _words_in(draft)


def _words_in(path: Path) -> set[str]:
    return set(_WORD.findall(_NOTE.sub("", path.read_text(encoding="utf-8", errors="replace"))))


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
