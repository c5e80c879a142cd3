"""What an exported task's test script runs. After a fault of ours it writes no reward: Harbor's unscored."""

import json
import sys
from pathlib import Path

from backcheck.benchmark import Score, family_of, grading_here, load_tasks
from backcheck.errors import BackcheckError
from backcheck.replies import MAX_REPLY_CHARACTERS
from backcheck.storage import atomic_write


def _reply(answer: Path) -> str:
    """The solver made the file, and a link could lead to the answer key."""
    if answer.is_symlink() or not answer.is_file():
        return ""
    with answer.open(encoding="utf-8", errors="replace") as file:
        return file.read(MAX_REPLY_CHARACTERS + 1)


def main(tasks: Path, answer: Path, reward: Path) -> None:
    [task] = load_tasks(tasks).values()
    verdict = family_of(task).grade(task, _reply(answer), grading_here(explains=True))
    print(verdict.detail)
    numbers = Score.of(verdict).numbers()
    del numbers["score"]  # With no weights, it repeats `reward`.
    with atomic_write(reward) as file:
        json.dump(numbers, file)


if __name__ == "__main__":
    try:
        main(*map(Path, sys.argv[1:]))
    except BackcheckError as error:
        sys.exit(f"Unscored: {error}")
