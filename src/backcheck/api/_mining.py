"""Implements `backcheck quiz mine` and `backcheck quiz review`, in which a model writes new questions."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from backcheck.api._arguments import explain_file_errors, with_options
from backcheck.api._seeds import with_stored_seed
from backcheck.engine import Engine
from backcheck.errors import InputError
from backcheck.families.quiz import make_recipe, mining
from backcheck.families.quiz.mining import Candidate
from backcheck.options import (
    MiningOptions,
    PathLike,
    QuestionOptions,
)
from backcheck.storage import RunFolder

# The outputs are rewritten as mining goes on, which must not slow a large run down.
_SHARE_OF_TIME_FOR_WRITING = 0.05
_ACCEPTED = {"status": "kept", "review": "accepted"}
_REJECTED = {"status": "needs_review", "review": "rejected"}


@with_options(MiningOptions)
def mine_questions(options: MiningOptions) -> dict[str, Any]:
    """Have a model write questions, and keep those that need tools. The same call resumes, or adds attempts.

    Args:
        trials: Tries without tools. With 1, a single right answer discards a question, as in the paper.
        avoid: Other runs' folders, or question files, whose questions count as already asked.

    The other arguments are those of `backcheck quiz mine`.

    Returns:
        The content of `summary.json`.
    """
    options = with_stored_seed(options, Path(options.output))
    sources = [options.avoid] if isinstance(options.avoid, str | os.PathLike) else options.avoid
    avoided = {
        name: sentence for source in sources for name, sentence in mining.read_sentences(Path(source)).items()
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
    with Engine(**options.limits()) as engine, RunFolder(Path(options.output), settings=settings) as folder:
        journal = folder.journal(Candidate, Candidate.key, suite="mine")
        next_write = 0.0

        def on_progress() -> None:
            nonlocal next_write
            candidates = journal.records()
            options.report_progress(
                "mining",
                sum(bool(candidate.status) for candidate in candidates),
                max(options.attempts, len(candidates)),
            )
            if (started := time.monotonic()) >= next_write:
                mining.write_outputs(folder.path, candidates)
                next_write = started + (time.monotonic() - started) / _SHARE_OF_TIME_FOR_WRITING

        mine = Mine(
            options=options,
            budget=models.budget,
            **callers,
            engine=engine,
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


@explain_file_errors()
def review_questions(
    folder: PathLike,
    *,
    accept: Sequence[int] = (),
    reject: Sequence[int] = (),
    decide: Callable[[dict[str, Any]], bool | None] | None = None,
) -> list[dict[str, Any]]:
    """Accept or reject mined questions by their attempts' numbers. An earlier decision can be changed.

    Args:
        decide: A function that is called with each candidate that still waits, and returns True to accept,
            False to reject or None to skip. Decisions are saved at once.

    Returns:
        The candidates that still wait, as in `candidates.jsonl`.
    """
    if not (Path(folder) / "journal-mine.jsonl").is_file():
        raise InputError(f"{folder} is not a folder written by quiz mine.")
    with RunFolder.reopen(Path(folder)) as opened:
        journal = opened.journal(Candidate, Candidate.key, suite="mine")
        doubtful = {
            candidate.attempt: candidate
            for candidate in journal.records()
            if candidate.status == "needs_review" or candidate.review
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
                is_accepted = None
                if number in (*accept, *reject):
                    is_accepted = number in accept
                elif decide and not candidate.review:
                    is_accepted = decide(record)
                if is_accepted is not None:
                    journal.add(candidate.model_copy(update=_ACCEPTED if is_accepted else _REJECTED))
                elif not candidate.review:
                    waiting.append(record)
        finally:
            mining.write_outputs(opened.path, journal.records())
    return waiting
