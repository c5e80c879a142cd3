"""Four siblings with one prompt and four different answers, and only then the draw of the one to ask."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from random import Random

from backcheck.errors import BackcheckError
from backcheck.families.quiz._answers import Backtested
from backcheck.families.quiz._checker import Checker
from backcheck.families.quiz._setup import Ask, Labels, Scenario
from backcheck.families.quiz._siblings import Markets, Sibling
from backcheck.families.quiz._templates import TEMPLATES, Values

OPTIONS = 4
_POOL_SIZES = (4, 5, 6, 8, 10, 13, 16, 20, 25, 32, 40)
_MOST_MARKETS = 120
_ARGUMENTS_TRIED = 12
_NEAR_HALF_A_CENT = 1e-3


class DisagreementError(BackcheckError):
    """Backtrader and the checker give different answers."""


@dataclass(frozen=True)
class Group:
    ask: Ask
    options: list[str]
    asked: int
    sibling: Sibling


class _Run:
    def __init__(self, scenario: Scenario, sibling: Sibling, averages: Sequence[int], *, dated: bool) -> None:
        self.sibling, self._scenario, self._averages = sibling, scenario, averages
        self.checker = Checker(scenario, sibling.bars)
        self.label = Labels(sibling.bars, dated=dated)

    @cached_property
    def backtested(self) -> Backtested:
        return Backtested(self._scenario, self.sibling.bars, self._averages)

    def answer(self, ask: Ask) -> str | None:
        """Backtrader's answer, printed; None unless the prompt settles it."""
        template = TEMPLATES[ask.template]
        if self.checker.is_near_tie(ask) or (
            template.argument == "benchmark" and not _is_askable(self.checker.benchmark)
        ):
            return None
        if (values := self.backtested.answer(ask)) is None or _could_round_either_way(values):
            return None
        return template.printed(values, self.label)

    def confirm(self, ask: Ask, answer: str) -> None:
        values = self.checker.answer(ask)
        derived = values and TEMPLATES[ask.template].printed(values, self.label)
        if derived != answer:
            raise DisagreementError(
                f"For {ask.template}, Backtrader gives {answer} and the checker {derived}."
            )


class Pool:
    """One scenario's siblings, backtested as they are needed."""

    def __init__(self, scenario: Scenario, markets: Markets, templates: Sequence[str], draw: Random) -> None:
        self._scenario, self._markets = scenario, markets
        needs_averages = any(TEMPLATES[name].argument in ("average", "range") for name in templates)
        averages = (scenario.fast, scenario.slow) if needs_averages else ()
        siblings = islice(markets.siblings(draw), _MOST_MARKETS)
        self._waiting = self._askable(
            _Run(scenario, each, averages, dated=markets.named) for each in siblings
        )
        self._runs: list[_Run] = []

    def group(self, template: str, draw: Random) -> Group | None:
        """None if the search reaches its cap."""
        for size in _POOL_SIZES:
            if size < len(self._runs) and size < _POOL_SIZES[-1]:
                continue
            self._runs += islice(self._waiting, max(size - len(self._runs), 0))
            if len(self._runs) < OPTIONS:
                return None
            for ask in islice(self._asks(template, draw), _ARGUMENTS_TRIED):
                if found := self._distinct(ask):
                    for answer, run in found.items():
                        run.confirm(ask, answer)
                    # Nothing above knows which sibling will be asked, so nothing above can give it away.
                    options = draw.sample(list(found), OPTIONS)
                    answer = next(iter(found)) if self._markets.is_guessable else draw.choice(options)
                    return Group(ask, options, options.index(answer), found[answer].sibling)
        return None

    def _askable(self, runs: Iterator[_Run]) -> Iterator[_Run]:
        for number, run in enumerate(runs):
            if _is_askable(run.checker):
                yield run
            elif number == 0 and self._markets.is_guessable:
                return

    def _distinct(self, ask: Ask) -> dict[str, _Run] | None:
        found: dict[str, _Run] = {}
        for run in self._runs:
            if (answer := run.answer(ask)) is not None:
                found.setdefault(answer, run)
            elif self._markets.is_guessable and not found:
                return None
            if len(found) == OPTIONS:
                return found
        return None

    def _asks(self, template: str, draw: Random) -> Iterator[Ask]:
        scenario, argument = self._scenario, TEMPLATES[template].argument
        first, last = scenario.rules.first_bar, len(self._runs[0].sibling.bars)
        if template == "strategy_action_on_date":
            fills = [fill.bar + 1 for run in self._runs for fill in run.backtested.run.executions]
            busy = [bar for bar in sorted(set(fills)) if fills.count(bar) >= OPTIONS - 1]
            yield from (Ask(template=template, bar=bar) for bar in draw.sample(busy, len(busy)))
            return
        if argument in (None, "benchmark"):
            yield Ask(template=template)
            return
        run = self._runs[0].backtested
        events = len(run.trades if template == "nth_trade_pnl" else run.run.executions)
        shortest = min(60, (last - first) // 2)
        while True:
            if argument == "nth":
                yield Ask(template=template, nth=draw.randint(1, max(events, 1)))
            elif argument == "range":
                bar = draw.randint(first + 1, last - shortest)
                yield Ask(template=template, bar=bar, last_bar=min(bar + draw.randint(shortest, 250), last))
            else:
                period = draw.choice([scenario.fast, scenario.slow]) if argument == "average" else 1
                yield Ask(template=template, bar=draw.randint(first, last), period=period)


def _is_askable(checker: Checker) -> bool:
    """The strategy closes a trade, and none of its decisions is in doubt."""
    run = checker.run
    return (
        len(run.fills) >= 2
        and not run.rests_on_a_tie
        and not (run.strains_the_cash and checker.has_resting_entries)
    )


def _could_round_either_way(values: Values) -> bool:
    numbers = [value for value in values if not isinstance(value, str)]
    return any(
        not math.isfinite(number)
        or abs(number) > 1e10 * (1 + 1e6 * (number == int(number)))
        or -0.005 < number < 0
        or abs(number * 100 % 1 - 0.5) < _NEAR_HALF_A_CENT + abs(number) * 1e-10
        for number in numbers
    )
