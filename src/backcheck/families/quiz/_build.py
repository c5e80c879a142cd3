"""Builds quiz questions from a recipe, one block at a time.

The questions in a block share a strategy and its backtests. A block depends only on the recipe and its own
number, so blocks can be built in any order.

A recipe holds the settings of a build. A template is one kind of question, and its tier is its difficulty:
easy, medium or hard. A question's four options are its true answers on four different markets.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from random import Random

from pydantic import JsonValue

from backcheck.errors import BackcheckError, InputError
from backcheck.families.quiz._groups import DisagreementError, Group, Pool
from backcheck.families.quiz._prompt import LETTERS, question_text, with_form, with_options
from backcheck.families.quiz._question import VERSION, Question, Setup
from backcheck.families.quiz._setup import Labels, Scenario
from backcheck.families.quiz._siblings import Markets
from backcheck.families.quiz._strategies import Strategy, draw_strategy
from backcheck.families.quiz._templates import TEMPLATES
from backcheck.grammars.single import DIFFICULTIES, Split
from backcheck.storage import digest

_log = logging.getLogger(__name__)

# One question of each tier.
_QUESTIONS_IN_A_BLOCK = 3
# Each attempt draws a new strategy. After this many failed attempts, a question switches to another template.
_ATTEMPTS_PER_TEMPLATE = 8
# After this many attempts in all, the build stops with an error.
_MAX_ATTEMPTS = 40
# Backtrader's answers are checked against an independent simulator. One disagreement in a block can come from
# a rare market. A second suggests that something is broken.
_MAX_DISAGREEMENTS = 1
# A strategy needs this many bars after its warm-up to signal and fill both an entry and an exit.
_MIN_BARS_FOR_A_TRADE = 4


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The validated settings from which questions are built."""

    seed: int
    markets: Markets
    templates: Sequence[str]
    strategies: Sequence[str]
    parameters: Mapping[str, float]
    """The strategy parameters that the user fixed. The others are drawn at random."""
    cash: float
    commission: float
    all_templates: bool
    """True if each block asks every template once."""
    free_response: bool

    @property
    def block_size(self) -> int:
        return len(self.templates) if self.all_templates else _QUESTIONS_IN_A_BLOCK

    @property
    def settings(self) -> dict[str, JsonValue]:
        """Everything that the questions depend on, as JSON."""
        markets: dict[str, JsonValue] = {
            "data": digest([str(self.markets.start), *(bars.fingerprint for bars in self.markets.series)]),
            "bars": self.markets.length,
            "named": self.markets.named,
            "inline_bars": self.markets.inline,
        }
        return {name: value for name, value in vars(self).items() if name != "markets"} | markets

    def template(self, index: int) -> str:
        """Return the template of question number `index`. Consecutive questions cycle through the tiers."""
        if self.all_templates:
            return self.templates[index % len(self.templates)]
        tiers = [[name for name in self.templates if TEMPLATES[name].tier == tier] for tier in DIFFICULTIES]
        tiers = [names for names in tiers if names]
        return self._pick_in_rotation(tiers[index % len(tiers)], index // len(tiers))

    def strategy(self, block: int) -> str:
        return self._pick_in_rotation(self.strategies, block)

    def _pick_in_rotation(self, names: Sequence[str], turn: int) -> str:
        """Return the name for this turn.

        The names are used in shuffled cycles, so every name is used once before any is repeated.
        """
        cycle, position = divmod(turn, len(names))
        return Random(f"{self.seed}/{names[0]}/{cycle}").sample(names, len(names))[position]


def build_block(
    recipe: Recipe,
    block: int,
    split: Split = "test",
    positions: Sequence[int] | None = None,
) -> list[Question]:
    """Build the questions of one block. Raises `InputError` if one of them cannot be built.

    If a template does not give four different answers, another template of the same tier replaces it. A
    sampled strategy is drawn from `split`. If `positions` is given, only the questions at those
    positions in the block are built.
    """
    indices = [block * recipe.block_size + position for position in positions or range(recipe.block_size)]
    built: dict[int, Question] = {}
    disagreements = 0
    for attempt in count():
        # Maps the index of each question that is not built yet to the template to try for it.
        to_build = {
            index: _template_for_attempt(recipe, index, attempt) for index in indices if index not in built
        }
        if not to_build:
            return [built[index] for index in indices]
        if attempt == _MAX_ATTEMPTS:
            raise InputError(
                f"No question could be built for {recipe.strategy(block)} and "
                f"{recipe.template(min(to_build))}: on these bars the strategy does not trade, or its "
                "answers do not vary. Try more bars, more cash or other parameters."
            )
        rng = Random(f"quiz/{VERSION}/{recipe.seed}/{block}/{attempt}")
        strategy = draw_strategy(recipe.strategy(block), recipe.parameters, recipe.markets.length, split, rng)
        if (
            max(strategy.rules.first_bar, strategy.benchmark.first_bar)
            > recipe.markets.length - _MIN_BARS_FOR_A_TRADE
        ):
            continue
        scenario = Scenario(
            rules=strategy.rules,
            benchmark=strategy.benchmark,
            cash=recipe.cash,
            commission=recipe.commission,
            fast=int(strategy.parameters["pfast"]),
            slow=int(strategy.parameters["pslow"]),
        )
        wording_seed = rng.getrandbits(32)
        # The pool holds the markets on which this strategy is backtested. A group is a question's four
        # options, with the market that gives the right one.
        pool = Pool(scenario, recipe.markets, list(to_build.values()), Random(rng.getrandbits(64)))
        for index, template in to_build.items():
            try:
                group = pool.group(template, rng)
            except DisagreementError as error:
                # Tolerate a rare disagreement. The build is deterministic, so raising an error here would
                # make every rerun fail at the same market.
                disagreements += 1
                if disagreements > _MAX_DISAGREEMENTS:
                    raise BackcheckError(f"{error} Is the installed Backtrader the pinned version?") from None
                _log.warning("%s That question is left out.", error)
                continue
            if group:
                built[index] = _make_question(recipe, index, strategy, scenario, group, wording_seed)
    raise AssertionError


def _template_for_attempt(recipe: Recipe, index: int, attempt: int) -> str:
    """Return the template to try for question `index`.

    Early attempts use the template that the recipe assigns. Later attempts move on through the other
    templates of the same tier.
    """
    first = recipe.template(index)
    same_tier = [name for name in recipe.templates if TEMPLATES[name].tier == TEMPLATES[first].tier]
    return same_tier[(same_tier.index(first) + attempt // _ATTEMPTS_PER_TEMPLATE) % len(same_tier)]


def _make_question(
    recipe: Recipe, index: int, strategy: Strategy, scenario: Scenario, group: Group, wording_seed: int
) -> Question:
    markets = recipe.markets
    bars = group.sibling.bars
    template = TEMPLATES[group.ask.template]
    if template.argument != "benchmark":
        scenario = scenario.model_copy(update={"benchmark": None})
    label = Labels(bars, dated=markets.named)
    stem = question_text(scenario, group.ask, bars, label=label, inline=markets.inline, wording=wording_seed)
    text = with_form(stem, group.ask, label) if recipe.free_response else with_options(stem, group.options)
    parameters: dict[str, JsonValue] = dict(strategy.parameters)
    start_date = end_date = None
    # If the prompt shows the symbol and the dates, record the dates too.
    if markets.named:
        start_date = label(0)
        # The end is exclusive, as in the published questions, and is written in the same format as the start.
        end_date = str(bars.frame.index[-1] + bars.timeframe.span)[: len(start_date)]
    return Question(
        id=f"{index:05}-{digest(text)[:6]}",
        question=text,
        answer=group.options[group.right_option] if recipe.free_response else LETTERS[group.right_option],
        author="backcheck",
        type=template.name,
        difficulty=template.tier,
        strategy_name=strategy.name,
        strategy_params=parameters,
        config={
            "symbol": bars.symbol if markets.named else None,
            "start_date": start_date,
            "end_date": end_date,
            "initial_cash": scenario.cash,
            "commission_rate": scenario.commission,
            "strategy_name": strategy.name,
            "strategy_params": parameters,
        },
        guessable=markets.is_guessable,
        setup=Setup(scenario=scenario, ask=group.ask, bars=markets.key(group.sibling), seal=digest(stem)),
    )
