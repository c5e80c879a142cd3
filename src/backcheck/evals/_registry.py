"""Registers the model providers `local` and `baseline`, and a task for each benchmark family.

Inspect AI imports this module through an entry point.
"""

import inspect
from typing import Any

from inspect_ai import Task, task
from inspect_ai.model import ModelAPI, modelapi

from backcheck.benchmark import family_names
from backcheck.evals._standalone import standalone_task
from backcheck.options import EvalOptions

# A task does not take these options, because Inspect's own flags do their job.
_OPTIONS_HANDLED_BY_INSPECT = (
    "suites",
    "output",
    "progress",
    "models",
    "epochs",
    "tool_gain",
    "baselines",
    "model_limit",
    "reasoning_effort",
    "max_tokens",
    "max_connections",
)


@modelapi(name="local")
def local() -> type[ModelAPI]:
    from backcheck.evals._local import LocalAPI

    return LocalAPI


@modelapi(name="baseline")
def baseline() -> type[ModelAPI]:
    from backcheck.evals._baselines import BaselineAPI

    return BaselineAPI


def _add_task(name: str) -> None:
    def build(**arguments: Any) -> Task:
        """Build the family's task from the options of `backcheck eval`."""
        if arguments.get("seed") is None:
            arguments.pop("seed", None)
        return standalone_task(name, **arguments)

    options = dict(inspect.signature(EvalOptions).parameters)
    # The default seed is the user's secret one, and Inspect writes every default to its log. The signature
    # therefore shows None as the default. On a retry, Inspect passes that None to `build`, which drops it.
    options["seed"] = options["seed"].replace(default=None)
    parameters = [option for option in options.values() if option.name not in _OPTIONS_HANDLED_BY_INSPECT]
    build.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    task(name=name)(build)


for _name in family_names():
    _add_task(_name)
