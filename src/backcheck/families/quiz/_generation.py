"""Builds quiz questions in parallel, and reuses any that an interrupted build has already saved.

A recipe holds the settings from which quiz questions are generated. A template is one kind of question.
"""

import logging
from functools import partial
from pathlib import Path

from backcheck.benchmark import build_once
from backcheck.families.quiz._build import Recipe, build_block
from backcheck.families.quiz._question import VERSION, Question
from backcheck.options import JobOptions, check_range

_log = logging.getLogger(__name__)

DEFAULT_COUNT = 60


def generated_questions(
    recipe: Recipe, count: int, options: JobOptions, journal_file: Path | None, *, is_run: bool = False
) -> list[Question]:
    """Return the first `count` questions. Those already in `journal_file` are not built again.

    With `is_run`, the journal is an evaluation's, which keeps its questions even from an older generator.
    """
    check_range("The number of questions", count, 1, 100_000)
    build = partial(build_block, recipe)
    build_settings = [VERSION, recipe.settings]
    earlier = [[version, recipe.settings] for version in range(1, VERSION)] if is_run else []
    records = build_once(
        build, build_settings, count, options, journal_file, unit=recipe.block_size, earlier_recipes=earlier
    )
    questions = list(map(Question.model_validate, records))
    wanted_templates = map(recipe.template, range(count))
    replaced_templates = {
        name for name, question in zip(wanted_templates, questions, strict=False) if question.type != name
    }
    if replaced_templates:
        _log.warning(
            "Four different answers could not always be found for %s; other templates took their place.",
            ", ".join(sorted(replaced_templates)),
        )
    return questions
