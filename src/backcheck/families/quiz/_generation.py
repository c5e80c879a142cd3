"""The first N questions of a recipe, built over several cores."""

import logging
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from backcheck.engine import tune_this_process
from backcheck.errors import InputError
from backcheck.families.quiz._build import Recipe, build_block
from backcheck.families.quiz._question import Question
from backcheck.options import JobOptions
from backcheck.runs import Journal, Record, in_processes, map_unordered

_log = logging.getLogger(__name__)

DEFAULT_COUNT = 60
MAX_COUNT = 100_000
_BLOCKS_WORTH_A_PROCESS = 6

_recipe: Recipe
"""In a worker. It can hold years of bars, so it is sent once and not with every block."""


class _Block(Record):
    number: int
    questions: list[Question]

    def key(self) -> int:
        return self.number


def generated_questions(
    recipe: Recipe, count: int, options: JobOptions, kept_in: Path | None
) -> list[Question]:
    """Those that the file `kept_in` holds are not built again."""
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"The number of questions must be from 1 to {MAX_COUNT:,}, not {count}.")
    journal = Journal(kept_in, _Block, _Block.key)
    blocks = range(math.ceil(count / recipe.block_size))
    waiting = [number for number in blocks if journal.get(number) is None]
    for done, block in enumerate(_built(recipe, waiting, options.cores), len(blocks) - len(waiting) + 1):
        journal.add(block)
        options.tell("building questions", min(done * recipe.block_size, count), count)
    questions = [each for number in blocks if (kept := journal.get(number)) for each in kept.questions][
        :count
    ]
    if replaced := sorted(
        {
            recipe.template(index)
            for index, each in enumerate(questions)
            if each.type != recipe.template(index)
        }
    ):
        _log.warning(
            "Four different answers could not always be found for %s; other templates took their place.",
            ", ".join(replaced),
        )
    return questions


def _built(recipe: Recipe, blocks: list[int], jobs: int) -> Iterator[_Block]:
    jobs = min(jobs, max(len(blocks) // _BLOCKS_WORTH_A_PROCESS, 1))
    with in_processes(_build, jobs=jobs, set_up=partial(_set_up, recipe)) as build:
        yield from map_unordered(build, blocks, jobs=2 * jobs)


def _set_up(recipe: Recipe) -> None:
    global _recipe
    _recipe = recipe
    tune_this_process()


def _build(number: int) -> _Block:
    return _Block(number=number, questions=build_block(_recipe, number))
