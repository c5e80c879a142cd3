"""Building a corpus."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from backcheck.api._arguments import MAX_JOBS, PathLike, check_range, file_errors_explained, versions
from backcheck.engine import tune_this_process
from backcheck.errors import InputError
from backcheck.runs import (
    Progress,
    RunFolder,
    available_cores,
    in_processes,
    map_on_ray,
    map_unordered,
    no_progress,
    ray_started,
)

if TYPE_CHECKING:
    from backcheck.corpus import Builder, Settings


@file_errors_explained()
def build_corpus(
    kind: Literal["quiz", "codegen"],
    *,
    count: int,
    output: PathLike,
    seed: int = 0,
    test_share: float = 0.05,
    multiple_choice: bool = False,
    bars: int | None = None,
    ray: bool | str = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Write verified questions or tasks as Parquet shards for training. The same call resumes.

    Args:
        count: The rows of both splits together.
        multiple_choice: Give questions four options. A guess then earns a quarter of the reward.
        bars: The length of a question's table, by default 40. It sets most of the prompt's length.
        ray: True to build on Ray, or a cluster's address. The rows are the same either way.

    Returns:
        The content of `manifest.json`.
    """
    from backcheck.corpus import Settings, build_shards, write_card

    if kind not in ("quiz", "codegen"):
        raise InputError(f"The kind must be quiz or codegen, not {kind!r:.40}.")
    if (multiple_choice or bars) and kind != "quiz":
        raise InputError("Only questions have options or a table of bars.")
    check_range("bars", bars, 20, 1000)
    check_range("count", count, 1, 10**7)
    check_range("test_share", test_share, 0, 1)
    check_range("jobs", jobs, 1, MAX_JOBS)
    path = Path(output)
    settings = Settings(kind=kind, seed=seed, multiple_choice=multiple_choice, bars=bars)
    tested = max(round(count * test_share), int(test_share > 0 and count > 1))
    with (
        RunFolder(path, settings=vars(settings) | {"count": count, "test_share": test_share}) as folder,
        _builder(settings, ray, jobs or available_cores()) as build,
    ):
        shards = build_shards(
            folder, settings, {"train": count - tested, "test": tested}, build, progress or no_progress
        )
        return write_card(path, settings, shards, versions())


@contextmanager
def _builder(settings: "Settings", ray: bool | str, jobs: int) -> Iterator["Builder"]:
    from backcheck.corpus import build_unit

    work = partial(build_unit, settings)
    if ray:
        with ray_started(ray, jobs=jobs):
            yield partial(map_on_ray, work)
    else:
        with in_processes(work, jobs=jobs, set_up=tune_this_process) as in_a_process:
            yield partial(map_unordered, in_a_process, jobs=2 * jobs)
