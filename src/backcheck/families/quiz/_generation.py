"""The first N questions of a recipe, built over several cores."""

import logging
from functools import partial
from pathlib import Path

from backcheck.benchmark._building import built_once
from backcheck.families.quiz._build import Recipe, build_block
from backcheck.families.quiz._question import VERSION, Question
from backcheck.options import JobOptions, check_range

_log = logging.getLogger(__name__)

DEFAULT_COUNT = 60


def generated_questions(
    recipe: Recipe, count: int, options: JobOptions, kept_in: Path | None
) -> list[Question]:
    """Those that the file `kept_in` holds are not built again."""
    check_range("The number of questions", count, 1, 100_000)
    build, identity = partial(build_block, recipe), [VERSION, recipe.settings]
    records = built_once(build, identity, count, options, kept_in, unit=recipe.block_size)
    questions = list(map(Question.model_validate, records))
    wanted = map(recipe.template, range(count))
    if replaced := sorted({name for name, each in zip(wanted, questions, strict=False) if each.type != name}):
        _log.warning(
            "Four different answers could not always be found for %s; other templates took their place.",
            ", ".join(replaced),
        )
    return questions
