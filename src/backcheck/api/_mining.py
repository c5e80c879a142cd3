"""Implements `backcheck quiz mine` and `backcheck quiz review`, in which a model writes new questions.

Each attempt to write a question gives one candidate. The generator model writes the candidate. A solver
model then tries to answer it, first without tools and then with them. If the solver does not reach the
generator's answer with tools, the candidate waits for a person's review.
"""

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

# The output files are rewritten during mining. Writes are spaced out so that they take at most this fraction
# of the running time.
_MAX_WRITING_TIME_FRACTION = 0.05
_ACCEPTED = {"status": "kept", "review": "accepted"}
_REJECTED = {"status": "needs_review", "review": "rejected"}


@with_options(MiningOptions)
def mine_questions(options: MiningOptions) -> dict[str, Any]:
    """Have a model write questions, and keep those that a solver model can answer only with tools.

    Repeat a call to resume it, or with a higher `attempts` to write more questions.

    Args:
        trials: How many times the solver tries each question without tools. With 1, a single right answer
            discards the question, as in the Backtrader-Bench paper.
        avoid: Other runs' folders, or question files, whose questions count as already asked.

    The other arguments are those of `backcheck quiz mine`.

    Returns:
        The content of `summary.json`.
    """
    options = with_stored_seed(options, Path(options.output))
    sources = [options.avoid] if isinstance(options.avoid, str | os.PathLike) else options.avoid
    avoided = {  # Maps the name of each existing question to its text.
        name: sentence for source in sources for name, sentence in mining.read_sentences(Path(source)).items()
    }
    market = options.market()
    # A recipe holds the settings for generating questions. Only its markets (price series) and its data
    # setting are used here.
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
        journal = folder.journal(Candidate, Candidate.key, name="mine")
        next_write_time = 0.0

        def on_progress() -> None:
            nonlocal next_write_time
            candidates = journal.records()
            options.report_progress(
                "mining",
                sum(bool(candidate.status) for candidate in candidates),
                max(options.attempts, len(candidates)),
            )
            if (started := time.monotonic()) >= next_write_time:
                mining.write_outputs(folder.path, candidates)
                next_write_time = started + (time.monotonic() - started) / _MAX_WRITING_TIME_FRACTION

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
        decide: A function that is called with each candidate that awaits review. It returns True to accept,
            False to reject or None to skip. Decisions are saved at once.

    Returns:
        The candidates that still await review, as in `candidates.jsonl`.
    """
    if not (Path(folder) / "journal-mine.jsonl").is_file():
        raise InputError(f"{folder} is not a folder written by quiz mine.")
    with RunFolder.reopen(Path(folder)) as run_folder:
        journal = run_folder.journal(Candidate, Candidate.key, name="mine")
        reviewable = {
            candidate.attempt: candidate
            for candidate in journal.records()
            if candidate.status == "needs_review" or candidate.review
        }
        if unknown := [number for number in (*accept, *reject) if number not in reviewable]:
            raise InputError(
                f"Attempt {unknown[0]} is not up for review. These are: "
                f"{', '.join(map(str, sorted(reviewable))) or 'none'}."
            )
        if both := set(accept) & set(reject):
            raise InputError(f"Attempt {min(both)} is both accepted and rejected.")
        waiting = []
        try:
            for number, candidate in sorted(reviewable.items()):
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
            mining.write_outputs(run_folder.path, journal.records())
    return waiting
