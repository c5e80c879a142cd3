"""This module decides which families (kinds of benchmark problem) an evaluation runs.

The options call the families "suites".
"""

from backcheck.benchmark import corpus_path, load_tasks, rows_to_ask
from backcheck.errors import InputError
from backcheck.families import DEFAULT
from backcheck.options import EvalOptions, as_names


def default_families(options: EvalOptions) -> list[str]:
    """Return the families in `options.suites`, or else infer them from `--questions` or `--tasks`."""
    if names := as_names(options.suites):
        if options.questions and "quiz" not in names:
            raise InputError("--questions is for the quiz, which is not among the suites.")
        return names
    if options.questions:
        return ["quiz"]
    if options.tasks in (None, "generated"):
        return [DEFAULT]
    if corpus := corpus_path(options.tasks):
        return list(dict.fromkeys(row.kind for _, row in rows_to_ask(corpus, warn=False)))
    return list(dict.fromkeys(task.kind for task in load_tasks(options.tasks or "", warn=False).values()))
