"""One leaderboard over several runs."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from backcheck.api._arguments import PathLike, file_errors_explained, output_file
from backcheck.errors import InputError
from backcheck.report import read_run, summarise, write_html


@file_errors_explained()
def compare(runs: PathLike | Sequence[PathLike], *, output: PathLike | None = None) -> dict[str, Any]:
    """Rank the models of finished runs, with paired differences. `output` names an HTML file to write.

    Returns:
        The figures, shaped as in a run's `summary.json`.
    """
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
        write_html(output_file(output, *records), loaded, summary)
    return summary.model_dump(mode="json")
