"""Scoring a corpus's rows inside a trainer's process, which has no place to keep workers or settings."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from backcheck.benchmark._family import Grading
from backcheck.benchmark._registry import family_as, family_names
from backcheck.benchmark._training import Score, Trainable
from backcheck.engine import Engine, engine_of_this_process
from backcheck.errors import InputError
from backcheck.market import Market
from backcheck.options import SandboxOptions
from backcheck.storage import as_text, available_cores

_PREFIX = "backcheck/"


def is_our_source(data_source: object) -> bool:
    return isinstance(data_source, str) and data_source in _sources()


def family_of_source(data_source: object) -> Trainable:
    if not is_our_source(data_source):
        raise InputError(f"The data_source must be {' or '.join(_sources())}, not {data_source!r:.60}.")
    return family_as(Trainable, str(data_source).removeprefix(_PREFIX))  # type: ignore[type-abstract]


def scored(data_source: object, ground_truth: object, completion: object) -> Score:
    """Raises `BackcheckError` for a fault that is not the completion's."""
    family = family_of_source(data_source)
    if ground_truth is None or ground_truth == "":
        raise InputError("The row has no ground_truth.")
    return family.score(str(ground_truth), text_of(completion), lambda: grading_here(explains=False))


def as_list(values: Any) -> list[Any]:
    """By position, and as Python's own values, whether it comes from pandas, NumPy or Arrow."""
    if hasattr(values, "to_pylist"):
        return list(values.to_pylist())
    is_many = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
    return list(values) if is_many else [] if values is None else [values]


def text_of(completion: Any) -> str:
    """Of a message, or its blocks of content; of a conversation, the model's last message."""
    if isinstance(completion, str):
        return as_text(completion)
    parts = [each for each in as_list(completion) if isinstance(each, Mapping)]
    if not any("role" in each or "content" in each for each in parts):
        return as_text("".join(str(each.get("text") or "") for each in parts))
    own = [each.get("content") for each in parts if each.get("role", "assistant") == "assistant"]
    return text_of(own[-1]) if own else ""


def grading_here(*, explains: bool) -> Grading:
    jobs, timeout = _settings()
    return Grading(engine_of_this_process(jobs, timeout, allow_unconfined=False), Market(), explains=explains)


def scripts_here() -> Engine:
    return engine_of_this_process(_settings()[0], SandboxOptions.timeout, allow_unconfined=False)


def _sources() -> list[str]:
    return [_PREFIX + name for name in family_names(Trainable)]


def _settings() -> tuple[int, float]:
    try:
        jobs = int(os.environ.get("BACKCHECK_REWARD_JOBS") or available_cores())
        return max(jobs, 1), float(os.environ.get("BACKCHECK_REWARD_TIMEOUT") or 10)
    except ValueError as error:
        raise InputError(
            f"BACKCHECK_REWARD_JOBS and BACKCHECK_REWARD_TIMEOUT must be numbers: {error}."
        ) from None
