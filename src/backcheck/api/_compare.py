"""One leaderboard over several runs."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from backcheck.api._arguments import file_errors_explained, output_file
from backcheck.errors import InputError
from backcheck.options import PathLike
from backcheck.report import Summary, read_run, summarise, write_html


def compare(runs: PathLike | Sequence[PathLike], *, output: PathLike | None = None) -> dict[str, Any]:
    """Rank the models of finished runs, with paired differences. `output` names an HTML file to write.

    Returns:
        The figures, shaped as in a run's `summary.json`.
    """
    return compared(runs, output).as_json()


@file_errors_explained()
def compared(runs: PathLike | Sequence[PathLike], output: PathLike | None) -> Summary:
    named = [runs] if isinstance(runs, str | os.PathLike) else runs
    folders = list(dict.fromkeys(Path(folder).resolve() for folder in named))
    if not folders:
        raise InputError("Name at least one run's folder.")
    shared = Path(os.path.commonpath([folder.parent for folder in folders]))
    loaded = []
    for folder in folders:
        run = read_run(folder)
        loaded.append(
            replace(run, info=run.info.model_copy(update={"name": str(folder.relative_to(shared))}))
        )
    summary = summarise(loaded)
    if output is not None:
        records = [file for folder in folders for file in folder.glob("*.json*")]
        write_html(output_file(output, *records), summary)
    return summary
