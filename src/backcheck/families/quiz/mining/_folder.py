"""Writes the files of a mining run, and reads the questions of earlier runs.

In mining, a model writes quiz questions. A candidate is the record of one attempt, and `candidate.sentence`
is the question's text without the standard introduction and the options.
"""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from backcheck.families.quiz._question import Question
from backcheck.families.quiz.mining._candidate import STATUSES, Candidate
from backcheck.families.quiz.mining._options import BARS_NOTE
from backcheck.families.quiz.mining._topics import TOPICS
from backcheck.storage import Record, Usage, atomic_write, read_records, write_records


def write_outputs(folder: Path, candidates: Iterable[Candidate]) -> dict[str, Any]:
    """Write the finished candidates, the questions that were kept and a summary. Return the summary."""
    finished = sorted((candidate for candidate in candidates if candidate.status), key=Candidate.key)
    kept = [candidate for candidate in finished if candidate.status == "kept"]
    statuses = Counter(candidate.status for candidate in finished)
    topics = Counter(name for candidate in kept for name in candidate.topics)
    rejected = sum(candidate.review == "rejected" for candidate in finished)
    summary = Record().model_dump() | {
        "attempts": len(finished),
        # How many candidates passed each stage. Only a question that was too hard without tools gets a trial
        # with tools.
        "funnel": {
            "well_formed": sum(bool(candidate.code) for candidate in finished),
            "verified": sum(candidate.question is not None for candidate in finished),
            "new": sum(candidate.is_new for candidate in finished),
            "hard": sum(candidate.tool_trial is not None for candidate in finished),
            "kept": len(kept),
        },
        "statuses": {status: statuses[status] for status in STATUSES},
        "awaiting_review": statuses["needs_review"] - rejected,
        "topics": {name: topics[name] for name in TOPICS},
        "generator": sum((candidate.generator_usage for candidate in finished), Usage()).model_dump(),
        "solver": sum((candidate.solver_usage for candidate in finished), Usage()).model_dump(),
        "seconds": sum(candidate.seconds for candidate in finished),
    }
    write_records(
        folder / "questions.jsonl", (candidate.question for candidate in kept if candidate.question)
    )
    write_records(folder / "candidates.jsonl", finished)
    with atomic_write(folder / "summary.json") as file:
        file.write(json.dumps(summary, indent=2) + "\n")
    return summary


def read_sentences(path: Path) -> dict[str, str]:
    """Return the text of each question in a mining run's folder or in a question file.

    Each key says where the question was found, such as "attempt 3 of my-run".
    """
    if path.is_dir():
        candidates = read_records(path / "candidates.jsonl", Candidate)
        return {
            f"attempt {candidate.attempt} of {path.name}": candidate.sentence
            for _, candidate in candidates
            if candidate.is_new
        }
    return {
        place: question.stem.removeprefix(BARS_NOTE).strip()
        for place, question in read_records(path, Question)
    }
