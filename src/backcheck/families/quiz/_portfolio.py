"""Builds quiz questions about funds that trade several stocks by a randomly generated rule book.

Each question asks for one figure (a metric), such as the fund's turnover. A question's tier is its
difficulty: easy, medium or hard. The tier sets the rule book's level of complexity, from 1 (simplest) to 5.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from random import Random

from pydantic import JsonValue

from backcheck.benchmark import build_once
from backcheck.errors import InputError
from backcheck.families.quiz._portfolio_figures import FIGURES, FigureName
from backcheck.families.quiz._portfolio_questions import draw_question
from backcheck.families.quiz._prompt import LETTERS, with_options
from backcheck.families.quiz._question import Question
from backcheck.families.quiz._recipe import chosen
from backcheck.grammars.portfolio.grammar import PORTFOLIO_GRAMMAR
from backcheck.grammars.single import DIFFICULTIES
from backcheck.options import JobOptions, QuestionOptions, check_range
from backcheck.storage import digest

_LEVELS_OF_TIER = {"easy": (1, 2), "medium": (3,), "hard": (4, 5)}
_OPTIONS_THAT_APPLY = {"portfolio", "count", "seed", "output", "tiers", "templates", "free_response"}


@dataclass(frozen=True)
class PortfolioRecipe:
    """The validated settings from which portfolio questions are built."""

    seed: int
    tiers: Sequence[str]
    figures: Sequence[FigureName]
    free_response: bool

    @property
    def settings(self) -> dict[str, JsonValue]:
        """Return everything that the questions depend on."""
        return {"portfolio": PORTFOLIO_GRAMMAR.version, **vars(self)}

    def questions(self, count: int, options: JobOptions, journal_file: Path | None) -> list[Question]:
        """Return the first `count` questions. Those already in `journal_file` are not built again."""
        check_range("The number of questions", count, 1, 100_000)
        records = build_once(partial(_build_question, self), self.settings, count, options, journal_file)
        return list(map(Question.model_validate, records))


def portfolio_recipe(options: QuestionOptions) -> PortfolioRecipe:
    """Return the recipe that the options ask for. Raises `InputError` for an option that does not apply."""
    allowed = _OPTIONS_THAT_APPLY | {option.name for option in fields(JobOptions)}
    for option in fields(options):
        value = getattr(options, option.name)
        # Reject any other option that the user changed. Two empty values, such as [] and None, count as
        # equal.
        if option.name not in allowed and value != option.default and (value or option.default):
            raise InputError(
                f"With --portfolio, {option.name} cannot be set: each rule book brings its own stocks, "
                "account and synthetic markets."
            )
    figures = chosen("template", options.templates, FIGURES)
    tiers = chosen("tier", options.tiers, DIFFICULTIES)
    return PortfolioRecipe(
        options.seed, tiers, [name for name in FIGURES if name in figures], options.free_response
    )


def _build_question(recipe: PortfolioRecipe, index: int) -> list[Question]:
    """Build question `index`. Consecutive questions cycle through the tiers, and through the figures within
    each tier.

    The question is returned in a list, because `build_once` builds in batches.
    """
    cycle, tier_number = divmod(index, len(recipe.tiers))
    tier = recipe.tiers[tier_number]
    name = recipe.figures[(cycle + tier_number) % len(recipe.figures)]
    level = Random(f"{recipe.seed}/{index}").choice(_LEVELS_OF_TIER[tier])
    drawn = draw_question(recipe.seed, index, level, name)
    stem = drawn.text
    free_response_text = f"{stem}\n\nEnd with your answer in this form:\n<<< <x.xx>% >>>"
    text = free_response_text if recipe.free_response else with_options(stem, drawn.options)
    question = Question(
        id=f"{index:05}-{digest(text)[:6]}",
        question=text,
        answer=drawn.options[drawn.right_option] if recipe.free_response else LETTERS[drawn.right_option],
        author="backcheck",
        type=name,
        difficulty=tier,
        strategy_name="portfolio",
        strategy_params={"level": level},
        guessable=False,
        portfolio=drawn.setup,
    )
    return [question]
