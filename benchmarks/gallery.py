"""Writes the gallery of generated tasks.

python benchmarks/gallery.py > docs/gallery.md
"""

import json
import textwrap
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import backcheck
from backcheck.grammars.single.grammar import SINGLE
from backcheck.grammars.single.voices import HELD_OUT_VOICES, VOICES, describe, house_rules

TASK_COUNT = 6
TASK_WITH_SOLUTION = 2
PAGE_WIDTH = 118


def block(text):
    lines = (
        textwrap.fill(
            line,
            PAGE_WIDTH,
            subsequent_indent="  " if line.startswith(("- ", "* ")) else "",
            break_on_hyphens=False,
        )
        for line in text.splitlines()
    )
    return "\n".join(["````text", *lines, "````"])


def task_sections():
    with TemporaryDirectory() as folder:
        path = Path(folder) / "solutions.jsonl"
        tasks = backcheck.build_tasks(count=TASK_COUNT, seed=0, jobs=1, solutions=path)
        solution = json.loads(path.read_text().splitlines()[TASK_WITH_SOLUTION])["response"]
    for index, task in enumerate(tasks):
        yield f"### {task['id']}: {task['difficulty']}, voice `{task['voice']}`"
        yield block(task["description"])
        if index == TASK_WITH_SOLUTION:
            yield "Its reference solution:"
            yield f"```python\n{solution.strip()}\n```"


def voice_sections():
    rules = next(filter(None, (SINGLE.draw_rules(Random(seed), 1, "test") for seed in count())))
    descriptions = (describe(rules, Random(seed), 1, "test") for seed in count())
    for voice in VOICES:
        yield f"`{voice}`, only in the test split:" if voice in HELD_OUT_VOICES else f"`{voice}`:"
        yield block(next(description.text for description in descriptions if description.voice == voice))


def main():
    parts = [
        "# Gallery",
        "Generated tasks as a model sees them. `benchmarks/gallery.py` writes this page.",
        "## House rules",
        "The system prompt of levels 2 to 5 ends with these conventions.",
        block(house_rules(2)),
        "Level 1 gets only these.",
        block(house_rules(1)),
        "## Tasks",
        f"The tasks of `backcheck tasks build --count {TASK_COUNT} --seed 0`.",
        *task_sections(),
        "## One level-1 strategy in every voice",
        *voice_sections(),
    ]
    print("\n\n".join(parts))


if __name__ == "__main__":
    main()
