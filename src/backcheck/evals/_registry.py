"""Inspect's entry point: the providers `local` and `baseline`, and a task for each family."""

import inspect
from typing import Any

from inspect_ai import Task, task
from inspect_ai.model import ModelAPI, modelapi

from backcheck.benchmark import family_names
from backcheck.evals._standalone import standalone_task
from backcheck.options import EvalOptions

# Inspect's own flags stand for these.
_NOT_A_TASKS = (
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
    def build(**given: Any) -> Task:
        """It takes the options of `backcheck eval`."""
        return standalone_task(name, **given)

    options = inspect.signature(EvalOptions).parameters
    taken = [each for each in options.values() if each.name not in _NOT_A_TASKS]
    build.__signature__ = inspect.Signature(taken)  # type: ignore[attr-defined]
    task(name=name)(build)


for _name in family_names():
    _add_task(_name)
