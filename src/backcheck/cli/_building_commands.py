"""`backcheck tasks build`, `backcheck tasks export` and `backcheck corpus`."""

import json
from typing import Any

from backcheck.cli._console import print_built, progress_shown, say
from backcheck.cli._flags import Json, with_flags
from backcheck.options import CorpusOptions, ExportOptions, TaskOptions


@with_flags(TaskOptions)
def tasks(as_json: Json = False, **given: Any) -> None:
    """Generate tasks that are graded by execution, with no judge."""
    from backcheck import api
    from backcheck.benchmark import family_of, load_tasks, tasks_hash

    with progress_shown() as progress:
        records = api.build_tasks(**given, progress=progress)
    built = list(load_tasks(records).values())
    family = family_of(built[0])
    facts = {
        "suite": family.generator or family.name,
        "version": family.version,
        "seed": given.get("seed", 0),
        "count": len(built),
        "system_prompt": family.system_prompt,
        "hash": tasks_hash(built),
    }
    print_built("tasks", [] if "output" in given else records, facts if as_json else None)
    say("Built {count} tasks of {suite} version {version}, with the hash {hash}.".format(**facts))


@with_flags(ExportOptions)
def export(as_json: Json = False, **given: Any) -> None:
    """Write generated tasks as Harbor's folders, with no answer key among the solver's files."""
    from backcheck import api

    with progress_shown() as progress:
        names = api.export_tasks(**given, progress=progress)
    if as_json:
        print(json.dumps({"tasks": names}))
    say(f"{given['output']} holds a folder for each task, {len(names):,} in all.")


@with_flags(CorpusOptions)
def corpus(as_json: Json = False, **given: Any) -> None:
    """Write verified questions or tasks as Parquet shards for training. The same command resumes."""
    from backcheck import api

    with progress_shown() as progress:
        manifest = api.build_corpus(**given, progress=progress)
    if as_json:
        print(json.dumps(manifest))
    splits = " and ".join(f"{rows:,} {split} rows" for split, rows in manifest["splits"].items())
    say(f"{given['output']} holds {splits}, in {len(manifest['shards'])} shards.")
