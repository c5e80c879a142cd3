"""Exporting generated tasks."""

import tempfile
from pathlib import Path

from backcheck.api._arguments import takes
from backcheck.benchmark import family_of, grading_here, load_tasks
from backcheck.errors import InputError
from backcheck.export import write_harbor
from backcheck.options import ExportOptions


@takes(ExportOptions)
def export_tasks(options: ExportOptions) -> list[str]:
    """Write generated tasks for another harness, a folder for each, whole or not at all.

    Args:
        tasks: What `build_tasks` wrote or returned.
        output: A new or empty folder.

    Returns:
        The names of the tasks' folders.
    """
    if options.format != "harbor":
        raise InputError(f"The only format is harbor, not {options.format!r:.40}.")
    tasks, output = list(load_tasks(options.tasks).values()), Path(options.output).resolve()
    for task in tasks:
        if family_of(task).reads_data(task) or family_of(task).is_open_ended(task):
            raise InputError(
                f"Task {task.id!r:.40} needs your bars or a judge. Only generated ones can be exported."
            )
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{options.output} is in use. Name a new or an empty folder.")
    output.mkdir(parents=True, exist_ok=True)
    grading, names = grading_here(explains=False), []
    with tempfile.TemporaryDirectory(prefix=".", dir=output) as draft:
        for task in tasks:
            names.append(write_harbor(task, grading, Path(draft)))
            options.tell("exporting", len(names), len(tasks))
        for name in names:
            Path(draft, name).rename(output / name)
    return names
