"""Building a corpus."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from backcheck.api._arguments import takes
from backcheck.benchmark import CorpusSettings, Trainable, family_as
from backcheck.engine import tune_this_process
from backcheck.options import CorpusOptions
from backcheck.storage import (
    RunFolder,
    in_processes,
    map_on_ray,
    map_unordered,
    ray_started,
    versions,
)

if TYPE_CHECKING:
    from backcheck.corpus import Builder


@takes(CorpusOptions)
def build_corpus(options: CorpusOptions) -> dict[str, Any]:
    """Write verified questions or tasks as Parquet shards for training. The same call resumes.

    Args:
        count: The rows of both splits together.
        level: One level, or several that take turns: `[1, 1, 2]` gives two rows of level 1 to one of level 2.
        multiple_choice: Give questions four options. A guess then earns a quarter of the reward.
        bars: The length of a question's table, by default 40. It sets most of the prompt's length.
        ray: True to build on Ray, or a cluster's address. The rows are the same either way.

    Returns:
        The content of `manifest.json`.
    """
    from backcheck.corpus import build_shards, build_unit, write_card

    family = family_as(Trainable, options.kind)  # type: ignore[type-abstract]
    settings = CorpusSettings(
        kind=options.kind,
        seed=options.seed,
        multiple_choice=options.multiple_choice,
        bars=options.bars,
        level=options.levels,
    )
    family.card(settings)
    path, count, share = Path(options.output), options.count, options.test_share
    tested = max(round(count * share), int(share > 0 and count > 1))
    with (
        RunFolder(path, settings=settings.record() | {"count": count, "test_share": share}) as folder,
        _builder(
            partial(build_unit, family, settings), options.ray_address or options.ray, options.cores
        ) as build,
    ):
        shards = build_shards(folder, family, {"train": count - tested, "test": tested}, build, options.tell)
        return write_card(path, family, settings, shards, versions())


@contextmanager
def _builder(work: Callable[[Any], Any], ray: bool | str, jobs: int) -> Iterator["Builder"]:
    if ray:
        with ray_started(ray, jobs=jobs):
            yield partial(map_on_ray, work)
    else:
        with in_processes(work, jobs=jobs, set_up=tune_this_process) as in_a_process:
            yield partial(map_unordered, in_a_process, jobs=2 * jobs)
