"""Mining new questions, and reviewing those that a solver could not confirm."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from backcheck.api._arguments import file_errors_explained, takes
from backcheck.engine import Scripts
from backcheck.errors import InputError
from backcheck.families.quiz import make_recipe, mining
from backcheck.families.quiz.mining import Candidate
from backcheck.options import (
    MiningOptions,
    PathLike,
    QuestionOptions,
)
from backcheck.storage import RunFolder

_SHARE_OF_TIME_FOR_WRITING = 0.05


@takes(MiningOptions)
def mine_questions(options: MiningOptions) -> dict[str, Any]:
    """Have a model write questions, and keep those that need tools. The same call resumes, or adds attempts.

    Args:
        trials: Tries without tools. With 1, a single right answer discards a question, as in the paper.
        avoid: Other runs' folders, or question files, whose questions count as already asked.

    The other arguments are those of `backcheck quiz mine`.

    Returns:
        The content of `summary.json`.
    """
    others = [options.avoid] if isinstance(options.avoid, str | os.PathLike) else options.avoid
    avoided = {
        name: sentence for other in others for name, sentence in mining.sentences_in(Path(other)).items()
    }
    market = options.market()
    recipe = make_recipe(
        QuestionOptions(seed=options.seed, symbols=options.symbols, bars=mining.BARS), market
    )

    from backcheck.evals import Mine, Models

    models = Models(replace(options, max_connections=max(options.max_connections, options.concurrency)))
    roles = {
        "generator": options.generator,
        "solver": options.solver,
        "tool_solver": options.tool_solver or options.solver,
    }
    callers = {role: models.caller(name) for role, name in roles.items()}
    settings: dict[str, JsonValue] = {
        **roles,
        "trials": options.trials,
        "seed": options.seed,
        "data": recipe.settings["data"],
        "timeout_seconds": options.timeout,
    }
    with Scripts(**options.limits()) as scripts, RunFolder(Path(options.output), settings=settings) as folder:
        journal = folder.journal(Candidate, Candidate.key, suite="mine")
        next_write = 0.0

        def on_progress() -> None:
            nonlocal next_write
            candidates = journal.records()
            options.tell(
                "mining",
                sum(bool(each.status) for each in candidates),
                max(options.attempts, len(candidates)),
            )
            if (started := time.monotonic()) >= next_write:
                mining.write_outputs(folder.path, candidates)
                next_write = started + (time.monotonic() - started) / _SHARE_OF_TIME_FOR_WRITING

        mine = Mine(
            options=options,
            budget=models.budget,
            **callers,
            scripts=scripts,
            market=market,
            markets=recipe.markets,
            journal=journal,
            avoided=avoided,
        )
        try:
            mine.run(on_progress)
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
