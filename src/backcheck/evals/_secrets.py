"""The files that a command-line agent must not read."""

import os
from collections.abc import Iterator
from pathlib import Path

from backcheck.options import EvalOptions
from backcheck.storage import cache_folder


def secrets_of(options: EvalOptions) -> Iterator[Path]:
    """Answer keys and bars that this run names, and those that tend to lie beside them."""
    yield cache_folder("")
    for source in (options.tasks, options.questions):
        if isinstance(source, str | os.PathLike) and (path := Path(source).resolve()).is_file():
            yield from (path, *path.parent.glob("*.jsonl"), *path.parent.glob("*.partial"))
    if Path(options.data).exists():
        yield Path(options.data)
    if options.output:
        run = Path(options.output).resolve()
        yield from (run, *(each.parent for each in run.parent.glob("*/run.json")))
