"""Reward functions for TRL and verl, for the rows that `backcheck corpus` writes. Both are public.

They are safe under threads and after a fork. Strategies run in warm, confined workers, which start on first
use as fresh interpreters, and so share nothing with a trainer that has loaded torch.

Environment variables, read when the workers start:
    BACKCHECK_REWARD_JOBS: strategies run at once; by default, all cores.
    BACKCHECK_REWARD_TIMEOUT: seconds for one backtest; by default 10.
    BACKCHECK_ALLOW_UNCONFINED: 1 to run code where this system cannot confine it.
"""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

from backcheck.engine import Engine, engine_of_this_process
from backcheck.errors import InputError, SandboxError, UnscoredError
from backcheck.families import Grading, Trainable, family_as, family_names
from backcheck.market import Market
from backcheck.runs import as_text, available_cores, map_in_order, no_progress

__all__ = ["compute_score", "reward"]

_log = logging.getLogger(__name__)

_PREFIX = "backcheck/"


def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: str,
    extra_info: Mapping[str, Any] | None = None,
    **_: Any,
) -> float:
    """verl's reward, from 0 to 1. A bad completion scores low, and never raises.

    Raises:
        BackcheckError: for a fault that is not the completion's, since verl has no way to leave a score out.
    """
    completion = as_text(solution_str) if isinstance(solution_str, str) else ""
    if not (family := _family(data_source)):
        known = " or ".join(_PREFIX + name for name in family_names(Trainable))
        raise InputError(f"The data_source must be {known}, not {data_source!r:.60}.")
    return family.reward(str(ground_truth), completion, lambda: Grading(_engine(), Market(), explains=False))


def reward(prompts: Sequence[Any], completions: Sequence[Any], **columns: Any) -> list[float | None]:
    """TRL's reward, from 0 to 1 for each completion, whether it is a string or a list of messages.

    It is None, which TRL leaves out, for another dataset's row and after a fault of ours.

    Raises:
        InputError: if the columns `data_source` and `reward_model` are missing.
        SandboxError: if this system cannot confine code.
    """
    sources, models = columns.get("data_source"), columns.get("reward_model")
    if sources is None or models is None or not len(sources) == len(models) == len(completions):
        raise InputError(
            "The reward needs the columns data_source and reward_model, with a value for each completion. "
            "In TRL, leave remove_unused_columns off."
        )

    def score(index: int) -> float | None:
        if not _family(sources[index]):
            return None
        try:
            return compute_score(sources[index], _text(completions[index]), models[index]["ground_truth"])
        except (InputError, SandboxError, UnscoredError) as error:
            _log.warning("A completion is unscored: %s", error)
            return None

    if not any(family and family.runs_code for family in map(_family, sources)):
        return [score(index) for index in range(len(completions))]
    # One more thread than workers, so that none of them waits while a result is being checked.
    return map_in_order(
        score, range(len(completions)), jobs=_engine().jobs + 1, progress=no_progress, label=""
    )


def _text(completion: Any) -> str:
    """Of a conversation, the model's last message."""
    if isinstance(completion, str):
        return completion
    messages = completion if isinstance(completion, Sequence) else [completion]
    own = [
        each.get("content")
        for each in messages
        if isinstance(each, Mapping) and each.get("role", "assistant") == "assistant"
    ]
    content = own[-1] if own else ""
    if isinstance(content, list):
        return "".join(str(part.get("text", "")) for part in content if isinstance(part, Mapping))
    return content if isinstance(content, str) else ""


def _family(data_source: object) -> Trainable | None:
    name = str(data_source).removeprefix(_PREFIX)
    is_ours = name != data_source and name in family_names(Trainable)
    return family_as(Trainable, name) if is_ours else None  # type: ignore[type-abstract]


def _engine() -> Engine:
    try:
        jobs = int(os.environ.get("BACKCHECK_REWARD_JOBS") or available_cores())
        timeout = float(os.environ.get("BACKCHECK_REWARD_TIMEOUT") or 10)
    except ValueError as error:
        raise InputError(
            f"BACKCHECK_REWARD_JOBS and BACKCHECK_REWARD_TIMEOUT must be numbers: {error}."
        ) from None
    return engine_of_this_process(max(jobs, 1), timeout, allow_unconfined=False)
