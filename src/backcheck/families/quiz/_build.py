"""Building questions. A block of them shares a strategy and its siblings, and depends on the seed alone."""

import logging
from collections.abc import Callable, Mapping, Sequence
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
from backcheck.families.quiz._strategies import SAMPLED, Strategy, draw_strategy
from backcheck.families.quiz._templates import TEMPLATES
from backcheck.grammars.single import DIFFICULTIES, RuleSet
from backcheck.storage import digest

_log = logging.getLogger(__name__)

_QUESTIONS_IN_A_BLOCK = 3
_TRIES_AT_A_TEMPLATE = 8
_MOST_TRIES = 40
_MOST_DRAWS = 100
_MOST_DISAGREEMENTS = 1


@dataclass(frozen=True, kw_only=True)
class Recipe:
    seed: int
    markets: Markets
    templates: Sequence[str]
    strategies: Sequence[str]
    parameters: Mapping[str, float]
    cash: float
    commission: float
    all_templates: bool
    free_response: bool

    @property
    def block_size(self) -> int:
        return len(self.templates) if self.all_templates else _QUESTIONS_IN_A_BLOCK

    @property
    def settings(self) -> dict[str, JsonValue]:
        """All that its questions depend on."""
        markets: dict[str, JsonValue] = {
            "data": digest([str(self.markets.start), *(bars.fingerprint for bars in self.markets.series)]),
            "bars": self.markets.length,
            "named": self.markets.named,
            "inline_bars": self.markets.inline,
        }
        return {name: value for name, value in vars(self).items() if name != "markets"} | markets

    def template(self, index: int) -> str:
        """The tiers take turns, and within a tier every template comes once before any comes again."""
        if self.all_templates:
            return self.templates[index % len(self.templates)]
        tiers = [[name for name in self.templates if TEMPLATES[name].tier == tier] for tier in DIFFICULTIES]
        tiers = [names for names in tiers if names]
        return self._dealt(tiers[index % len(tiers)], index // len(tiers))

    def strategy(self, block: int) -> str:
        return self._dealt(self.strategies, block)

    def _dealt(self, names: Sequence[str], turn: int) -> str:
        deal, place = divmod(turn, len(names))
        return Random(f"{self.seed}/{names[0]}/{deal}").sample(names, len(names))[place]


def build_block(
    recipe: Recipe,
    block: int,
    allows: Callable[[RuleSet], bool] = lambda _: True,
    places: Sequence[int] | None = None,
) -> list[Question]:
    """A template for which no group can be found gives way to another. Raises `InputError` if all do.

    Only rules that `allows` takes are asked about. With `places`, only those of the block are filled.
    """
    indices = [block * recipe.block_size + place for place in places or range(recipe.block_size)]
    built: dict[int, Question] = {}
    disagreements = 0
    for attempt in count():
        waiting = {index: _template(recipe, index, attempt) for index in indices if index not in built}
        if not waiting:
            return [built[index] for index in indices]
        if attempt == _MOST_TRIES:
            raise InputError(
                f"No question could be built for {recipe.strategy(block)} and "
                f"{recipe.template(min(waiting))}: on these bars the strategy does not trade, or its "
                "answers do not vary. Try more bars, more cash or other parameters."
            )
        draw = Random(f"quiz/{VERSION}/{recipe.seed}/{block}/{attempt}")
        # A published strategy has few variants on short bars, and `allows` may take none of them.
        names = [recipe.strategy(block)] * _MOST_DRAWS + [SAMPLED] * 10 * _MOST_DRAWS
        drawn = (draw_strategy(name, recipe.parameters, recipe.markets.length, draw) for name in names)
        strategy = next((each for each in drawn if allows(each.rules) and allows(each.benchmark)), None)
        if strategy is None:
            continue
        if max(strategy.rules.first_bar, strategy.benchmark.first_bar) > recipe.markets.length - 4:
            continue
        scenario = Scenario(
            rules=strategy.rules,
            benchmark=strategy.benchmark,
            cash=recipe.cash,
            commission=recipe.commission,
            fast=int(strategy.parameters["pfast"]),
            slow=int(strategy.parameters["pslow"]),
        )
        wording = draw.getrandbits(32)
        pool = Pool(scenario, recipe.markets, list(waiting.values()), Random(draw.getrandbits(64)))
        for index, template in waiting.items():
            try:
                group = pool.group(template, draw)
            except DisagreementError as error:
                # One rare market must not end a large build, which would meet it again at each resume.
                if (disagreements := disagreements + 1) > _MOST_DISAGREEMENTS:
                    raise BackcheckError(f"{error} Is the installed Backtrader the pinned version?") from None
                _log.warning("%s That question is left out.", error)
                continue
            if group:
                built[index] = _question(recipe, index, strategy, scenario, group, wording)
    raise AssertionError


def _template(recipe: Recipe, index: int, attempt: int) -> str:
    first = recipe.template(index)
    peers = [name for name in recipe.templates if TEMPLATES[name].tier == TEMPLATES[first].tier]
    return peers[(peers.index(first) + attempt // _TRIES_AT_A_TEMPLATE) % len(peers)]


def _question(
    recipe: Recipe, index: int, strategy: Strategy, scenario: Scenario, group: Group, wording: int
) -> Question:
    markets, bars, template = recipe.markets, group.sibling.bars, TEMPLATES[group.ask.template]
    if template.argument != "benchmark":
        scenario = scenario.model_copy(update={"benchmark": None})
    label = Labels(bars, dated=markets.named)
    stem = question_text(scenario, group.ask, bars, label=label, inline=markets.inline, wording=wording)
    text = with_form(stem, group.ask, label) if recipe.free_response else with_options(stem, group.options)
    parameters: dict[str, JsonValue] = dict(strategy.parameters)
    window = (
        (label(0), str(bars.frame.index[-1] + bars.timeframe.span)[: len(label(0))])
        if markets.named
        else None
    )
    return Question(
        id=f"{index:05}-{digest(text)[:6]}",
        question=text,
        answer=group.options[group.asked] if recipe.free_response else LETTERS[group.asked],
        author="backcheck",
        type=template.name,
        difficulty=template.tier,
        strategy_name=strategy.name,
        strategy_params=parameters,
        config={
            "symbol": bars.symbol if markets.named else None,
            "start_date": window and window[0],
            "end_date": window and window[1],
            "initial_cash": scenario.cash,
            "commission_rate": scenario.commission,
            "strategy_name": strategy.name,
            "strategy_params": parameters,
        },
        guessable=markets.is_guessable,
        setup=Setup(scenario=scenario, ask=group.ask, bars=markets.key(group.sibling), seal=digest(stem)),
    )
