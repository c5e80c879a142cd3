"""Questions about the funds of the family `portfolio`."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from random import Random

from pydantic import JsonValue

from backcheck.benchmark._building import built_once
from backcheck.errors import InputError
from backcheck.families.portfolio import FIGURES, PORTFOLIO, FigureName, draw_question
from backcheck.families.quiz._prompt import LETTERS, with_options
from backcheck.families.quiz._question import Question
from backcheck.families.quiz._recipe import chosen
from backcheck.grammars.single import DIFFICULTIES
from backcheck.options import JobOptions, QuestionOptions, check_range
from backcheck.storage import digest

_LEVELS = {"easy": (1, 2), "medium": (3,), "hard": (4, 5)}
_OWN_OPTIONS = {"portfolio", "count", "seed", "output", "tiers", "templates", "free_response"}


@dataclass(frozen=True)
class PortfolioRecipe:
    seed: int
    tiers: Sequence[str]
    figures: Sequence[FigureName]
    free_response: bool

    @property
    def settings(self) -> dict[str, JsonValue]:
        """All that its questions depend on."""
        return {"portfolio": PORTFOLIO.version, **vars(self)}

    def questions(self, count: int, options: JobOptions, kept_in: Path | None) -> list[Question]:
        """Those that the file `kept_in` holds are not built again."""
        check_range("The number of questions", count, 1, 100_000)
        records = built_once(partial(_question, self), self.settings, count, options, kept_in)
        return list(map(Question.model_validate, records))


def portfolio_recipe(options: QuestionOptions) -> PortfolioRecipe:
    """Raises `InputError`."""
    allowed = _OWN_OPTIONS | {each.name for each in fields(JobOptions)}
    for each in fields(options):
        value = getattr(options, each.name)
        if each.name not in allowed and value != each.default and (value or each.default):
            raise InputError(
                f"With --portfolio, {each.name} cannot be set: each rule book brings its own stocks, account "
                "and synthetic markets."
            )
    figures = chosen("template", options.templates, FIGURES)
    tiers = chosen("tier", options.tiers, DIFFICULTIES)
    return PortfolioRecipe(
        options.seed, tiers, [name for name in FIGURES if name in figures], options.free_response
    )


def _question(recipe: PortfolioRecipe, index: int) -> list[Question]:
    """The tiers take turns, and within each the figures do."""
    turn, place = divmod(index, len(recipe.tiers))
    tier, name = recipe.tiers[place], recipe.figures[(turn + place) % len(recipe.figures)]
    level = Random(f"{recipe.seed}/{index}").choice(_LEVELS[tier])
    drawn = draw_question(recipe.seed, index, level, name)
    stem = drawn.text
    form = f"{stem}\n\nEnd with your answer in this form:\n<<< <x.xx>% >>>"
    text = form if recipe.free_response else with_options(stem, drawn.options)
    question = Question(
        id=f"{index:05}-{digest(text)[:6]}",
        question=text,
        answer=drawn.options[drawn.asked] if recipe.free_response else LETTERS[drawn.asked],
        author="backcheck",
        type=name,
        difficulty=tier,
        strategy_name="portfolio",
        strategy_params={"level": level},
        guessable=False,
        portfolio=drawn.setup,
    )
    return [question]
