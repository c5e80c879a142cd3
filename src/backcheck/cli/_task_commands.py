"""`backcheck tasks`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from backcheck.cli import _options as shared
from backcheck.cli._console import progress_shown, say


def build(
    count: Annotated[int, Option(metavar="N", help="How many tasks; easy, medium and hard in turn.")],
    seed: Annotated[
        int, Option(metavar="S", help="Fixes the tasks. A private one gives tasks nobody has seen.")
    ] = 0,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="F", help="The tasks' file.  [default: standard output]"),
    ] = None,
    solutions: Annotated[
        Path | None, Option(metavar="F", help="Write the reference solutions, as responses.")
    ] = None,
    mutants: Annotated[
        Path | None, Option(metavar="F", help="Write answers that are wrong in one clause.")
    ] = None,
    mutants_per_task: Annotated[int, Option(metavar="N", help="The most to write for a task.")] = 3,
    jobs: shared.Jobs = None,
    as_json: shared.Json = False,
) -> None:
    """Generate coding tasks that are graded exactly, with no judge."""
    from backcheck import api
    from backcheck.families.codegen import SUITE, VERSION, load_tasks, tasks_hash

    with progress_shown() as progress:
        tasks = api.build_tasks(
            count=count,
            seed=seed,
            output=output,
            solutions=solutions,
            mutants=mutants,
            mutants_per_task=mutants_per_task,
            jobs=jobs,
            progress=progress,
        )
    content = tasks_hash(load_tasks(tasks).values())
    if as_json:
        listed = {} if output else {"tasks": tasks}
        print(
            json.dumps(
                {"suite": SUITE, "version": VERSION, "seed": seed, "count": count, "hash": content, **listed}
            )
        )
    elif output is None:
        for task in tasks:
            print(json.dumps(task))
    say(f"Built {count} tasks of {SUITE} version {VERSION}, with the hash {content}.")
