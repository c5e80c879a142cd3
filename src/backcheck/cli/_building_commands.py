"""Defines the commands `backcheck tasks build`, `backcheck tasks export` and `backcheck corpus`."""

import json
from typing import Any

from backcheck.cli._console import print_built, say, show_progress
from backcheck.cli._flags import JsonFlag, with_flags
from backcheck.options import CorpusOptions, ExportOptions, TaskOptions


@with_flags(TaskOptions)
def tasks(as_json: JsonFlag = False, **options: Any) -> None:
    """Generate tasks that are graded by execution, with no judge."""
    from backcheck import api
    from backcheck.benchmark import family_of, load_tasks, tasks_hash

    with show_progress() as progress:
        records = api.build_tasks(**options, progress=progress)
    built_tasks = list(load_tasks(records).values())
    family = family_of(built_tasks[0])
    system_prompts = set(map(family.system_text, built_tasks))
    metadata = {
        "suite": family.generator or family.name,
        "version": family.version,
        "seed": options.get("seed", "private"),
        "count": len(built_tasks),
        "system_prompt": system_prompts.pop() if len(system_prompts) == 1 else None,
        "hash": tasks_hash(built_tasks),
    }
    print_built("tasks", [] if "output" in options else records, metadata if as_json else None)
    say("Built {count} tasks of {suite} version {version}, with the hash {hash}.".format(**metadata))


@with_flags(ExportOptions)
def export(as_json: JsonFlag = False, **options: Any) -> None:
    """Write generated tasks as Harbor's folders, with no answer key among the solver's files."""
    from backcheck import api

    with show_progress() as progress:
        names = api.export_tasks(**options, progress=progress)
    if as_json:
        print(json.dumps({"tasks": names}))
    say(f"{options['output']} holds a folder for each task, {len(names):,} in all.")


@with_flags(CorpusOptions)
def corpus(as_json: JsonFlag = False, **options: Any) -> None:
    """Write verified questions or tasks as Parquet shards for training. The same command resumes."""
    from backcheck import api

    with show_progress() as progress:
        manifest = api.build_corpus(**options, progress=progress)
    if as_json:
        print(json.dumps(manifest))
    splits = " and ".join(f"{rows:,} {split} rows" for split, rows in manifest["splits"].items())
    say(f"{options['output']} holds {splits}, in {len(manifest['shards'])} shards.")
    if manifest.get("episodes_only"):
        say("Each row is an episode, with its data in files. Play it with `backcheck.episodes`.")
