"""Mining new questions, and reviewing those that a solver could not confirm."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from backcheck.api._arguments import (
    MAX_JOBS,
    PathLike,
    check_calls,
    check_range,
    file_errors_explained,
    names_in,
)
from backcheck.engine import DEFAULT_TIMEOUT, Scripts
from backcheck.errors import InputError
from backcheck.families.quiz import make_recipe, mining
from backcheck.families.quiz.mining import Candidate
from backcheck.market import DateOrder, Market
from backcheck.runs import Progress, RunFolder, available_cores, no_progress

_SHARE_OF_TIME_FOR_WRITING = 0.05


@file_errors_explained()
def mine_questions(
    *,
    generator: str,
    solver: str,
    attempts: int,
    output: PathLike,
    tool_solver: str | None = None,
    trials: int = 5,
    avoid: PathLike | Sequence[PathLike] = (),
    data: PathLike = "synthetic",
    symbols: str | Sequence[str] | None = None,
    adjusted: bool = False,
    date_order: DateOrder | None = None,
    seed: int = 0,
    concurrency: int = 4,
    max_tokens: int | None = None,
    token_budget: int | None = None,
    max_retries: int = 4,
    timeout: float = DEFAULT_TIMEOUT,
    jobs: int | None = None,
    allow_unconfined: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Have a model write questions, and keep those that need tools. The same call resumes, or adds attempts.

    Args:
        trials: Tries without tools. With 1, a single right answer discards a question, as in the paper.
        avoid: Other runs' folders, or question files, whose questions count as already asked.

    The other arguments are those of `backcheck quiz mine`.

    Returns:
        The content of `summary.json`.
    """
    check_range("attempts", attempts, 1, 100_000)
    check_range("trials", trials, 1, 100)
    check_range("concurrency", concurrency, 1, MAX_JOBS)
    check_calls(max_tokens=max_tokens, token_budget=token_budget, max_retries=max_retries, jobs=jobs)
    others = [avoid] if isinstance(avoid, str | os.PathLike) else avoid
    avoided = {
        name: sentence for other in others for name, sentence in mining.sentences_in(Path(other)).items()
    }
    market = Market(data, adjusted=adjusted, date_order=date_order)
    recipe = make_recipe(market, seed=seed, symbols=names_in(symbols), bars=mining.BARS)

    from backcheck.evals import Mine, Plan, Sampling, TokenBudget

    sampling = Sampling(max_tokens=max_tokens, max_retries=max_retries, max_connections=concurrency)
    plan = Plan(turns=1, epochs=1, seed=seed, sampling=sampling, budget=TokenBudget(token_budget))
    models = {"generator": generator, "solver": solver, "tool_solver": tool_solver or solver}
    callers = {role: plan.caller(name) for role, name in models.items()}
    settings: dict[str, JsonValue] = {
        **models,
        "trials": trials,
        "seed": seed,
        "data": recipe.settings["data"],
        "timeout_seconds": timeout,
    }
    with (
        Scripts(
            jobs=jobs or available_cores(), timeout=timeout, allow_unconfined=allow_unconfined
        ) as scripts,
        RunFolder(Path(output), settings=settings) as folder,
    ):
        journal = folder.journal(Candidate, Candidate.key, suite="mine")
        next_write = 0.0

        def on_progress() -> None:
            nonlocal next_write
            candidates = journal.records()
            (progress or no_progress)(
                "mining", sum(bool(each.status) for each in candidates), max(attempts, len(candidates))
            )
            if (started := time.monotonic()) >= next_write:
                mining.write_outputs(folder.path, candidates)
                next_write = started + (time.monotonic() - started) / _SHARE_OF_TIME_FOR_WRITING

        mine = Mine(
            plan=plan,
            **callers,
            scripts=scripts,
            market=market,
            markets=recipe.markets,
            journal=journal,
            avoided=avoided,
            trials=trials,
            timeout=timeout,
        )
        try:
            mine.run(attempts, concurrency, on_progress)
        finally:
            summary = mining.write_outputs(folder.path, journal.records())
    return summary


@file_errors_explained()
def review_questions(
    folder: PathLike,
    *,
    accept: Sequence[int] = (),
    reject: Sequence[int] = (),
    decide: Callable[[dict[str, Any]], bool | None] | None = None,
) -> list[dict[str, Any]]:
    """Accept or reject mined questions by their attempts' numbers. An earlier decision can be changed.

    Args:
        decide: Called with each candidate that still waits. It gives True to accept it, False to reject it
            or None to leave it. Each decision is saved at once.

    Returns:
        The candidates that still wait, as in `candidates.jsonl`.
    """
    if not (Path(folder) / "journal-mine.jsonl").is_file():
        raise InputError(f"{folder} is not a folder written by quiz mine.")
    with RunFolder.as_it_is(Path(folder)) as opened:
        journal = opened.journal(Candidate, Candidate.key, suite="mine")
        doubtful = {
            each.attempt: each for each in journal.records() if each.status == "needs_review" or each.review
        }
        if unknown := [number for number in (*accept, *reject) if number not in doubtful]:
            raise InputError(
                f"Attempt {unknown[0]} is not up for review. These are: "
                f"{', '.join(map(str, sorted(doubtful))) or 'none'}."
            )
        if both := set(accept) & set(reject):
            raise InputError(f"Attempt {min(both)} is both accepted and rejected.")
        waiting = []
        try:
            for number, candidate in sorted(doubtful.items()):
                record = candidate.model_dump(mode="json")
                verdict = (
                    number in accept
                    if number in (*accept, *reject)
                    else decide(record)
                    if decide and not candidate.review
                    else None
                )
                if verdict is not None:
                    changes = (
                        {"status": "kept", "review": "accepted"}
                        if verdict
                        else {"status": "needs_review", "review": "rejected"}
                    )
                    journal.add(candidate.model_copy(update=changes))
                elif not candidate.review:
                    waiting.append(record)
        finally:
            mining.write_outputs(opened.path, journal.records())
    return waiting
