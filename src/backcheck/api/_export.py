"""Implements `backcheck tasks export`, which writes tasks for Harbor, another evaluation harness."""

import tempfile
from pathlib import Path

from backcheck.api._arguments import with_options
from backcheck.api._earlier import read_stored_options
from backcheck.benchmark import corpus_path, family_of, load_tasks, process_grading
from backcheck.editions import refuse_public_tasks
from backcheck.errors import InputError
from backcheck.export import write_harbor
from backcheck.options import ExportOptions
from backcheck.storage import hide_from_agents


@with_options(ExportOptions)
def export_tasks(options: ExportOptions) -> list[str]:
    """Write each generated task as a folder for another harness. A failed export leaves no task behind.

    Args:
        tasks: The file that `build_tasks` wrote, or the records that it returned.
        output: A new or empty folder.

    Returns:
        The names of the tasks' folders.
    """
    if options.format != "harbor":
        raise InputError(f"The only format is harbor, not {options.format!r:.40}.")
    if (folder := corpus_path(options.tasks)) and read_stored_options(folder).options.get("edition"):
        raise InputError(
            f"{folder} is a run of an edition, whose items are public and cannot be exported. Export the "
            "private tasks that `tasks build` writes."
        )
    tasks = list(load_tasks(options.tasks).values())
    output = Path(options.output).resolve()
    for task in tasks:
        if family_of(task).reads_data(task) or family_of(task).is_open_ended(task):
            raise InputError(
                f"Task {task.id!r:.40} needs your bars or a judge. Only generated tasks can be exported."
            )
    refuse_public_tasks(tasks)
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{options.output} is in use. Name a new or an empty folder.")
    output.mkdir(parents=True, exist_ok=True)
    # The folder will hold answer keys, which an agent under evaluation must not read.
    hide_from_agents(output)
    grading = process_grading(explains=False)
    names = []
    with tempfile.TemporaryDirectory(prefix=".", dir=output) as staging_folder:
        for task in tasks:
            names.append(
                write_harbor(task, grading, Path(staging_folder), graded_reward=options.graded_reward)
            )
            options.report_progress("exporting", len(names), len(tasks))
        for name in names:
            Path(staging_folder, name).rename(output / name)
    return names
