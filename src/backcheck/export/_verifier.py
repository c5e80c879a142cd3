"""Grades the answer to a task that was exported for Harbor. The task's `test.sh` runs this module.

If Backcheck itself has an error, no reward is written. Harbor then records an error, not a wrong answer.
"""

import json
import sys
from pathlib import Path

from backcheck.benchmark import Score, family_of, load_tasks, process_grading
from backcheck.errors import BackcheckError
from backcheck.replies import MAX_REPLY_CHARACTERS
from backcheck.storage import atomic_write


def _read_reply(answer_file: Path) -> str:
    # The agent under test made this file, and a symbolic link could point to the answer key.
    if answer_file.is_symlink() or not answer_file.is_file():
        return ""
    with answer_file.open(encoding="utf-8", errors="replace") as file:
        return file.read(MAX_REPLY_CHARACTERS + 1)


def main(task_file: Path, answer_file: Path, reward_file: Path, part: str = "passed") -> None:
    """Write one `part` of the answer's score as the reward, and all the parts to `parts.json` beside it.

    The parts are numbers such as `passed`, `ran` and `reward`. The parts get a separate file because Harbor
    computes pass@k only if the reward file has a single key, whose value is 0 or 1.
    """
    [task] = load_tasks(task_file).values()
    verdict = family_of(task).grade(task, _read_reply(answer_file), process_grading(explains=True))
    print(verdict.detail)
    parts = Score.of(verdict).numbers()
    del parts["score"]  # With the default weights, `score` only repeats `reward`.
    with atomic_write(reward_file.with_name("parts.json")) as file:
        json.dump(parts, file)
    with atomic_write(reward_file) as file:
        json.dump({"reward": parts[part]}, file)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4])
    except BackcheckError as error:
        sys.exit(f"Unscored: {error}")
