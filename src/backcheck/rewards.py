"""Provides the public reward functions for the reinforcement-learning libraries TRL and verl.

The functions score a model's completions (replies) for the rows that `backcheck corpus` writes. They are
thread-safe and fork-safe. Strategies run in long-lived, sandboxed worker processes. The workers start on
first use as fresh interpreters, and so share nothing with a trainer that has loaded torch.

Environment variables, read when the workers start:
    BACKCHECK_REWARD_JOBS: strategies run at once; by default, all cores.
    BACKCHECK_REWARD_TIMEOUT: seconds for one backtest; by default 10.
    BACKCHECK_ALLOW_UNCONFINED: 1 to run code where this system cannot confine it.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any, TypeVar

from backcheck.benchmark import (
    as_list,
    family_of_source,
    is_our_source,
    process_grading,
    score_completion,
    validate_weights,
)
from backcheck.errors import InputError, SandboxError, UnscoredError
from backcheck.storage import map_in_order, no_progress

__all__ = ["compute_score", "compute_score_parts", "compute_scores", "reward", "shaped_reward"]

_log = logging.getLogger(__name__)

_Score = TypeVar("_Score")


def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: str,
    extra_info: Mapping[str, Any] | None = None,
    *,
    weights: Mapping[str, float] | None = None,
    **_: Any,
) -> float:
    """Return verl's reward, from 0 to 1 unless `weights` change it. A bad completion never raises.

    Raises:
        BackcheckError: for an error that the completion did not cause. verl has no way to skip a score.
    """
    return compute_score_parts(data_source, solution_str, ground_truth, weights=weights)["score"]


def compute_score_parts(
    data_source: str,
    solution_str: str,
    ground_truth: str,
    extra_info: Mapping[str, Any] | None = None,
    *,
    weights: Mapping[str, float] | None = None,
    **_: Any,
) -> dict[str, float]:
    """Return the reward as `score`, together with its parts. verl trains on `score` and logs the rest.

    The parts are `reward`, `passed`, `parsed`, `ran`, `traded`, `causal` (no look-ahead was found) and
    `timing` (how closely the strategy trades on the same bars as the reference solution).

    Args:
        weights: A weight for each part. `score` is the weighted sum, where `reward` has weight 1 by default.
    """
    _refuse_single_turn(data_source, ground_truth)
    return score_completion(data_source, ground_truth, solution_str).numbers(weights)


def compute_scores(
    data_sources: Sequence[str],
    solution_strs: Sequence[str],
    ground_truths: Sequence[str],
    extra_infos: Sequence[Mapping[str, Any]] | None = None,
    *,
    weights: Mapping[str, float] | None = None,
    **_: Any,
) -> list[dict[str, float]]:
    """Return `compute_score_parts` for a whole batch, as verl's batch reward manager calls it."""
    sources, solutions, truths = map(as_list, (data_sources, solution_strs, ground_truths))
    if not len(sources) == len(solutions) == len(truths):
        raise InputError("The data_sources, solution_strs and ground_truths must have the same length.")
    return _map_rows(
        sources, lambda row: compute_score_parts(sources[row], solutions[row], truths[row], weights=weights)
    )


def reward(prompts: Sequence[Any], completions: Sequence[Any], **columns: Any) -> list[float | None]:
    """Return TRL's reward, from 0 to 1, for each completion, which may be a string or a list of messages.

    The reward is None if the row is from another dataset, or if Backcheck itself had an error. TRL ignores
    such a reward. The mean of each part (see `compute_score_parts`) is logged as `backcheck/parsed` and so
    on.

    Raises:
        InputError: if the columns `data_source` and `reward_model` are missing, or if a row that needs tools
            was not played as an episode.
        SandboxError: if this system cannot confine code.
    """
    return _rewards(completions, columns, None)


def shaped_reward(**weights: float) -> Callable[..., list[float | None]]:
    """Return a function like `reward` that adds weighted parts: `shaped_reward(parsed=0.05, ran=0.1)`.

    Use it as the only reward function. With several reward functions, TRL counts one function's None as 0
    whenever another gives a number, so an error of Backcheck's would penalise the completion.
    """
    valid_weights = validate_weights(weights)

    def shaped(prompts: Sequence[Any], completions: Sequence[Any], **columns: Any) -> list[float | None]:
        return _rewards(completions, columns, valid_weights)

    return shaped


def _rewards(
    completions: Sequence[Any], columns: Mapping[str, Any], weights: Mapping[str, float] | None
) -> list[float | None]:
    sources, reward_models, replies = map(
        as_list, (columns.get("data_source"), columns.get("reward_model"), completions)
    )
    if not len(sources) == len(reward_models) == len(replies):
        raise InputError(
            "The reward needs the columns data_source and reward_model, with a value for each completion. "
            "In TRL, leave remove_unused_columns off."
        )
    truths = [model.get("ground_truth") if isinstance(model, Mapping) else None for model in reward_models]
    if columns.get("environments") is None:  # TRL passes them when it plays episodes.
        for source, truth in zip(sources, truths, strict=True):
            _refuse_single_turn(source, truth)

    def parts(index: int) -> dict[str, float] | None:
        if not is_our_source(sources[index]):
            return None
        try:
            return score_completion(sources[index], truths[index], replies[index]).numbers(weights)
        except (InputError, SandboxError, UnscoredError) as error:
            _log.warning("A completion is unscored: %s", error)
            return None

    scores = _map_rows(sources, parts)
    if callable(log := columns.get("log_metric")) and (known_scores := list(filter(None, scores))):
        for name in known_scores[0].keys() - {"score"}:
            log(f"backcheck/{name}", fmean(score[name] for score in known_scores))
    return [score["score"] if score else None for score in scores]


def _refuse_single_turn(data_source: object, ground_truth: object) -> None:
    """Raise `InputError` for a row that is offered only as an episode."""
    if is_our_source(data_source) and family_of_source(data_source).needs_episode(str(ground_truth)):
        raise InputError(
            f"The rows of {data_source} are episodes: their data is in files that only a model with tools "
            "can read. Play and score them with backcheck.episodes.Episode, or give TRL "
            "environment_factory=TrlEnvironment."
        )


def _map_rows(sources: Sequence[Any], work: Callable[[int], _Score]) -> list[_Score]:
    """Call `work` with each row's index, in several threads if any row has code to run."""
    if not any(family_of_source(source).runs_code for source in filter(is_our_source, sources)):
        return list(map(work, range(len(sources))))
    # One more thread than sandbox workers, so that no worker is idle while a thread checks a result.
    jobs = process_grading(explains=False).engine.jobs + 1
    return map_in_order(work, range(len(sources)), jobs=jobs, progress=no_progress, label="")
