"""Finds a question's four options, which are its true answers on four different markets.

These markets are called siblings. The model that answers the question is given the bars of one sibling, and
that sibling's answer is the right option. The sibling is chosen at random after the options are fixed, so the
options cannot reveal which is right.

The exception is a "guessable" question, whose prompt names a real symbol and real dates. Its right option
must come from that real market.

A scenario is a strategy and its account. An `Ask` is a template (a kind of question) with its arguments. The
checker is an independent simulator that confirms Backtrader's answers.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from random import Random

from backcheck.errors import BackcheckError
from backcheck.families.quiz._answers import Backtest
from backcheck.families.quiz._checker import Checker
from backcheck.families.quiz._setup import Ask, Labels, Scenario
from backcheck.families.quiz._siblings import Markets, Sibling
from backcheck.families.quiz._templates import TEMPLATES

OPTIONS = 4
# The numbers of markets to try, in order. The search starts small, because each market costs a backtest.
_POOL_SIZES = (4, 5, 6, 8, 10, 13, 16, 20, 25, 32, 40)
# These two limits end a search that is not finding different answers.
_MAX_MARKETS = 120
_MAX_ARGUMENTS_TRIED = 12
# A question about a range of bars covers about three months to a year of daily bars.
_MIN_RANGE_BARS = 60
_MAX_RANGE_BARS = 250
# Two correct programs may round a value differently if it is close to a midpoint such as 1.235. This margin
# is the distance from the midpoint, in cents, within which a value is rejected.
_HALF_CENT_MARGIN = 1e-3
_RELATIVE_ROUNDING_ERROR = 1e-10
# Floats lose precision in their cents above the first limit, and in their units above the second.
_MAX_FRACTIONAL_VALUE = 1e10
_MAX_WHOLE_VALUE = 1e16


class DisagreementError(BackcheckError):
    """Backtrader and the checker give different answers."""


@dataclass(frozen=True)
class Group:
    """The options for one question, and the market that the question is about."""

    ask: Ask
    options: list[str]
    right_option: int
    sibling: Sibling


class _SiblingRun:
    """The backtest of the scenario on one sibling.

    The checker runs immediately. Backtrader is slower, so it runs only when `backtest` is first used.
    """

    def __init__(self, scenario: Scenario, sibling: Sibling, averages: Sequence[int], *, dated: bool) -> None:
        self.sibling = sibling
        self.checker = Checker(scenario, sibling.bars)
        self._scenario = scenario
        self._averages = averages
        self._label = Labels(sibling.bars, dated=dated)

    @cached_property
    def backtest(self) -> Backtest:
        return Backtest(self._scenario, self.sibling.bars, self._averages)

    def is_askable(self, *, of_benchmark: bool = False) -> bool:
        """Return whether the strategy, or the one that it is compared with, gives a settled backtest."""
        if not _is_askable(self.checker.benchmark if of_benchmark else self.checker):
            return False
        try:
            return bool(self.backtest.benchmark if of_benchmark else self.backtest)
        except ZeroDivisionError:  # An indicator such as the CCI has no value on a run of flat bars.
            return False

    def answer(self, ask: Ask) -> str | None:
        """Return Backtrader's answer as text, or None if it has none or correct programs could differ."""
        template = TEMPLATES[ask.template]
        if self.checker.is_near_tie(ask):
            return None
        if template.argument == "benchmark" and not self.is_askable(of_benchmark=True):
            return None
        values = self.backtest.answer(ask)
        if values is None or any(map(_could_print_two_ways, values)):
            return None
        return template.format_answer(values, self._label)

    def confirm(self, ask: Ask, answer: str) -> None:
        """Raise `DisagreementError` unless the checker gives the same answer."""
        values = self.checker.answer(ask)
        checker_answer = TEMPLATES[ask.template].format_answer(values, self._label) if values else None
        if checker_answer != answer:
            raise DisagreementError(
                f"For {ask.template}, Backtrader gives {answer} and the checker {checker_answer}."
            )


class Pool:
    """The siblings of one scenario. Several questions share them, and more are backtested as needed."""

    def __init__(self, scenario: Scenario, markets: Markets, templates: Sequence[str], rng: Random) -> None:
        self._scenario = scenario
        self._markets = markets
        needs_averages = any(TEMPLATES[name].argument in ("average", "range") for name in templates)
        averages = (scenario.fast, scenario.slow) if needs_averages else ()
        siblings = islice(markets.siblings(rng), _MAX_MARKETS)
        self._unused_runs = self._askable_runs(
            _SiblingRun(scenario, sibling, averages, dated=markets.named) for sibling in siblings
        )
        self._runs: list[_SiblingRun] = []

    def group(self, template: str, rng: Random) -> Group | None:
        """Find four options for the template. Return None if four different answers cannot be found."""
        for size in _POOL_SIZES:
            # An earlier question may already have grown the pool. Skip the smaller sizes.
            if size < len(self._runs) and size < _POOL_SIZES[-1]:
                continue
            self._runs += islice(self._unused_runs, max(size - len(self._runs), 0))
            if len(self._runs) < OPTIONS:
                return None
            for ask in islice(self._draw_asks(template, rng), _MAX_ARGUMENTS_TRIED):
                if runs_by_answer := self._distinct_answers(ask):
                    for answer, run in runs_by_answer.items():
                        run.confirm(ask, answer)
                    # The right option is chosen only now, so the search above cannot have favoured it.
                    answers = list(runs_by_answer)
                    options = rng.sample(answers, OPTIONS)
                    answer = answers[0] if self._markets.is_guessable else rng.choice(options)
                    return Group(ask, options, options.index(answer), runs_by_answer[answer].sibling)
        return None

    def _askable_runs(self, runs: Iterator[_SiblingRun]) -> Iterator[_SiblingRun]:
        """Yield the runs that are askable.

        A guessable question must be about the real market, which is the first run. If that is not askable,
        yield nothing.
        """
        for number, run in enumerate(runs):
            if run.is_askable():
                yield run
            elif number == 0 and self._markets.is_guessable:
                return

    def _distinct_answers(self, ask: Ask) -> dict[str, _SiblingRun] | None:
        """Map four different answers to the first run that gives each.

        Return None if the runs give fewer than four different answers.
        """
        runs_by_answer: dict[str, _SiblingRun] = {}
        for run in self._runs:
            if (answer := run.answer(ask)) is not None:
                runs_by_answer.setdefault(answer, run)
            elif self._markets.is_guessable and not runs_by_answer:
                return None  # The real market, which comes first, has no answer.
            if len(runs_by_answer) == OPTIONS:
                return runs_by_answer
        return None

    def _draw_asks(self, template: str, rng: Random) -> Iterator[Ask]:
        """Yield the template with randomly drawn arguments, such as the bar to ask about."""
        if template == "strategy_action_on_date":
            # Four different answers are needed, and every sibling with no fill on the bar answers "No
            # action". So ask only about bars on which at least three siblings have a fill.
            fill_bars = [fill.bar + 1 for run in self._runs for fill in run.backtest.trace.executions]
            bars_with_enough_fills = [
                bar for bar in sorted(set(fill_bars)) if fill_bars.count(bar) >= OPTIONS - 1
            ]
            yield from (
                Ask(template=template, bar=bar)
                for bar in rng.sample(bars_with_enough_fills, len(bars_with_enough_fills))
            )
            return
        scenario = self._scenario
        argument = TEMPLATES[template].argument
        if argument in (None, "benchmark"):
            yield Ask(template=template)
            return
        backtest = self._runs[0].backtest
        first_bar = scenario.rules.first_bar
        last_bar = len(backtest.bars)
        event_count = len(backtest.trades if template == "nth_trade_pnl" else backtest.trace.executions)
        shortest_range = min(_MIN_RANGE_BARS, (last_bar - first_bar) // 2)
        while True:
            if argument == "nth":
                yield Ask(template=template, nth=rng.randint(1, max(event_count, 1)))
            elif argument == "range":
                start = rng.randint(first_bar + 1, last_bar - shortest_range)
                end = min(start + rng.randint(shortest_range, _MAX_RANGE_BARS), last_bar)
                yield Ask(template=template, bar=start, last_bar=end)
            else:
                period = rng.choice([scenario.fast, scenario.slow]) if argument == "average" else 1
                yield Ask(template=template, bar=rng.randint(first_bar, last_bar), period=period)


def _is_askable(checker: Checker) -> bool:
    """Return whether the strategy closes a trade, and every correct program would make the same trades.

    Programs may differ if a decision rests on a near tie, or if a stop or limit entry might be rejected for
    lack of cash.
    """
    run = checker.run
    return (
        len(run.fills) >= 2
        and not run.depends_on_a_tie
        and not (run.is_short_of_cash and checker.has_resting_entries)
    )


def _could_print_two_ways(value: float | str) -> bool:
    """Return whether two correct programs might print the value differently."""
    if isinstance(value, str):
        return False
    if not math.isfinite(value):
        return True
    is_too_large = abs(value) > (_MAX_WHOLE_VALUE if value == int(value) else _MAX_FRACTIONAL_VALUE)
    prints_as_minus_zero = -0.005 < value < 0
    distance_from_half_cent = abs(value * 100 % 1 - 0.5)
    margin = _HALF_CENT_MARGIN + abs(value) * _RELATIVE_ROUNDING_ERROR
    return is_too_large or prints_as_minus_zero or distance_from_half_cent < margin
