"""Implements `backcheck corpus`, which writes training data.

A corpus is a folder of Parquet files, called shards. Each row is a question or a task. All the rows come from
one family, which is a kind of benchmark such as `quiz` or `codegen`. Workers build the rows in small batches,
called units.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import JsonValue

from backcheck.api._arguments import with_options
from backcheck.api._seeds import with_stored_seed
from backcheck.benchmark import CorpusSettings, Trainable, family_as
from backcheck.engine import tune_this_process
from backcheck.errors import InputError
from backcheck.options import CorpusOptions
from backcheck.storage import (
    RunFolder,
    map_on_ray,
    process_map,
    ray_started,
    stored_settings,
    versions,
)

if TYPE_CHECKING:
    from backcheck.corpus import Builder

_log = logging.getLogger(__name__)


@with_options(CorpusOptions)
def build_corpus(options: CorpusOptions) -> dict[str, Any]:
    """Write verified questions or tasks as Parquet shards for training. Repeat an interrupted call to resume
    it.

    Args:
        count: The number of rows in the train and test splits together.
        level: The difficulty, or a list to cycle through: `[1, 1, 2]` gives two rows of level 1 to one of
        level 2.
        multiple_choice: Give questions four options. A guess then earns a quarter of the reward.
        bars: The number of bars in a question, by default 40. The bars take up most of the prompt.
        ray: True to build on Ray, or a cluster's address. The rows are the same either way.

    Returns:
        The content of `manifest.json`.
    """
    from backcheck.corpus import build_shards, build_unit, write_card

    path = Path(options.output)
    options = with_stored_seed(options, path)
    family = family_as(Trainable, options.kind)  # type: ignore[type-abstract]
    settings = CorpusSettings(
        kind=options.kind,
        seed=options.seed,
        multiple_choice=options.multiple_choice,
        bars=options.bars,
        level=options.levels,
    )
    family.card(settings)  # Called only so that unusable settings raise an error before the build starts.
    count, test_fraction = options.count, options.test_share
    test_rows = round(count * test_fraction)
    if test_fraction > 0 and count > 1:
        test_rows = max(test_rows, 1)
    run_settings = settings.record() | {"count": count, "test_share": test_fraction}
    stored = stored_settings(path)
    # Version 1 is stored as no version, as it was by the releases that had no other.
    stored_version = stored.get("version") or 1
    if stored.get("kind") == options.kind and stored_version != family.corpus_version:
        return _earlier_corpus(path, run_settings | {"version": stored.get("version")}, stored_version)
    if family.corpus_version > 1:
        run_settings["version"] = family.corpus_version
    with (
        RunFolder(path, settings=run_settings) as folder,
        _parallel_map(
            partial(build_unit, family, settings), options.ray_address or options.ray, options.cores
        ) as build,
    ):
        shards = build_shards(
            folder, family, {"train": count - test_rows, "test": test_rows}, build, options.report_progress
        )
        return write_card(path, family, settings, shards, versions())


def _earlier_corpus(path: Path, settings: dict[str, JsonValue], version: object) -> dict[str, Any]:
    """Return the manifest of a corpus that another version of the generator built, and change no row."""
    from backcheck.corpus import finished_manifest

    with RunFolder(path, settings=settings) as folder:
        manifest = finished_manifest(folder)
    if manifest is None:
        raise InputError(
            f"{path} holds an unfinished or damaged corpus of version {version}, whose generator this "
            "release does not have. Its whole shards can still be read and scored. Choose another output."
        )
    _log.warning(
        "%s holds a finished corpus of version %s, which is left as it is. For the current version, with its "
        "stricter split, choose another output.",
        path,
        version,
    )
    return manifest


@contextmanager
def _parallel_map(work: Callable[[Any], Any], ray: bool | str, jobs: int) -> Iterator["Builder"]:
    """Yield a function that calls `work` on each of its inputs in parallel, on Ray or on local cores."""
    if ray:
        with ray_started(ray, jobs=jobs):
            yield partial(map_on_ray, work)
    else:
        with process_map(work, jobs=jobs, set_up=tune_this_process) as build:
            yield build
