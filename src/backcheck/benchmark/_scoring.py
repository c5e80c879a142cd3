"""Scores completions of a training corpus's rows, inside the trainer's process.

A trainer calls a plain function, with no object to hold state. The whole process therefore shares one engine
(a pool of sandbox workers), which is configured by environment variables. A row's `data_source`, such as
`backcheck/codegen`, names the benchmark family that scores it.
"""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from backcheck.benchmark._corpus_files import SOURCE_PREFIX
from backcheck.benchmark._family import Grading
from backcheck.benchmark._registry import family_as, family_names
from backcheck.benchmark._training import Score, Trainable
from backcheck.engine import Engine, engine_of_this_process
from backcheck.errors import InputError
from backcheck.market import Market
from backcheck.options import SandboxOptions
from backcheck.storage import as_text, available_cores

# In seconds. It is shorter than the default of `--timeout`, as a training step waits for its slowest answer.
_DEFAULT_TIMEOUT = 10


def is_our_source(data_source: object) -> bool:
    return isinstance(data_source, str) and data_source in _data_sources()


def family_of_source(data_source: object) -> Trainable:
    if not is_our_source(data_source):
        raise InputError(f"The data_source must be {' or '.join(_data_sources())}, not {data_source!r:.60}.")
    return family_as(Trainable, str(data_source).removeprefix(SOURCE_PREFIX))  # type: ignore[type-abstract]


def score_completion(data_source: object, ground_truth: object, completion: object) -> Score:
    """Score a completion of one row. Raises `BackcheckError` for an error that is not the completion's."""
    family = family_of_source(data_source)
    if ground_truth is None or ground_truth == "":
        raise InputError("The row has no ground_truth.")
    return family.score(
        str(ground_truth), completion_text(completion), lambda: process_grading(explains=False)
    )


def as_list(values: Any) -> list[Any]:
    """Return a column from Python, pandas, NumPy or Arrow as a list. A single value gives a list of one."""
    if hasattr(values, "to_pylist"):
        return list(values.to_pylist())
    if isinstance(values, Iterable) and not isinstance(values, str | Mapping):
        return list(values)
    return [] if values is None else [values]


def completion_text(completion: Any) -> str:
    """Return the text of a string, a message, a list of content blocks, or a conversation's last reply."""
    if isinstance(completion, str):
        return as_text(completion)
    parts = [part for part in as_list(completion) if isinstance(part, Mapping)]
    if not any("role" in part or "content" in part for part in parts):
        return as_text("".join(str(part.get("text") or "") for part in parts))
    replies = [part.get("content") for part in parts if part.get("role", "assistant") == "assistant"]
    return completion_text(replies[-1]) if replies else ""


def process_grading(*, explains: bool) -> Grading:
    """Return the settings for grading with this process's shared engine.

    If `explains` is true, extra backtests are run to explain why an answer failed.
    """
    jobs, timeout = _jobs_and_timeout()
    return Grading(engine_of_this_process(jobs, timeout, allow_unconfined=False), Market(), explains=explains)


def workspace_engine() -> Engine:
    """Return the shared engine for a model's tool calls. Its time limit is the default of `--timeout`."""
    return engine_of_this_process(_jobs_and_timeout()[0], SandboxOptions.timeout, allow_unconfined=False)


def _data_sources() -> list[str]:
    return [SOURCE_PREFIX + name for name in family_names(Trainable)]


def _jobs_and_timeout() -> tuple[int, float]:
    try:
        jobs = int(os.environ.get("BACKCHECK_REWARD_JOBS") or available_cores())
        return max(jobs, 1), float(os.environ.get("BACKCHECK_REWARD_TIMEOUT") or _DEFAULT_TIMEOUT)
    except ValueError as error:
        raise InputError(
            f"BACKCHECK_REWARD_JOBS and BACKCHECK_REWARD_TIMEOUT must be numbers: {error}."
        ) from None
