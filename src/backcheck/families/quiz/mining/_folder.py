"""What a mining run leaves in its folder."""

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
    """Write the candidates that have a status, the questions kept and the summary, which is returned."""
    done = sorted((each for each in candidates if each.status), key=Candidate.key)
    kept = [each for each in done if each.status == "kept"]
    statuses, topics = (
        Counter(each.status for each in done),
        Counter(name for each in kept for name in each.topics),
    )
    rejected = sum(each.review == "rejected" for each in done)
    summary = Record().model_dump() | {
        "attempts": len(done),
        "funnel": {
            "well_formed": sum(bool(each.code) for each in done),
            "verified": sum(each.question is not None for each in done),
            "new": sum(each.is_new for each in done),
            "hard": sum(each.tool_trial is not None for each in done),
            "kept": len(kept),
        },
        "statuses": {status: statuses[status] for status in STATUSES},
        "awaiting_review": statuses["needs_review"] - rejected,
        "topics": {name: topics[name] for name in TOPICS},
        "generator": sum((each.generator_usage for each in done), Usage()).model_dump(),
        "solver": sum((each.solver_usage for each in done), Usage()).model_dump(),
        "seconds": sum(each.seconds for each in done),
    }
    write_records(folder / "questions.jsonl", (each.question for each in kept if each.question))
    write_records(folder / "candidates.jsonl", done)
    with atomic_write(folder / "summary.json") as file:
        file.write(json.dumps(summary, indent=2) + "\n")
    return summary


def sentences_in(path: Path) -> dict[str, str]:
    """Those of another run's folder, or of a question file, by a name that says where each is."""
    if path.is_dir():
        candidates = read_records(path / "candidates.jsonl", Candidate)
        return {
            f"attempt {each.attempt} of {path.name}": each.sentence for _, each in candidates if each.is_new
        }
    return {place: each.stem.removeprefix(BARS_NOTE).strip() for place, each in read_records(path, Question)}
