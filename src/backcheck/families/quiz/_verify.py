"""Working a stored question out again, and comparing the result with its key."""

import re
from dataclasses import dataclass
from typing import Literal

from backcheck.engine import Engine
from backcheck.errors import UnscoredError
from backcheck.families.quiz._bars import FILE_NAME, table
from backcheck.families.quiz._checker import Checker
from backcheck.families.quiz._prompt import LETTERS
from backcheck.families.quiz._published import published_bars, published_setup
from backcheck.families.quiz._question import Question
from backcheck.families.quiz._setup import Ask, Labels, Scenario
from backcheck.families.quiz._templates import TEMPLATES
from backcheck.families.quiz._verifier import Verifier, VerifierError
from backcheck.market import Bars, Market
from backcheck.storage import digest


@dataclass(frozen=True)
class Finding:
    kind: Literal["right", "wrong", "ambiguous"]
    derived: str | None
    """The answer, as the checker prints it."""
    detail: str = ""


_CHANGED = Finding("wrong", None, "Its text was changed after it was built.")


def bars_of(question: Question, market: Market) -> Bars:
    """Raises `UnscoredError` if they cannot be had."""
    if question.setup:
        return question.setup.bars.load(market, question.question)
    return published_bars(question, market)


def files_for(question: Question, market: Market) -> dict[str, str]:
    """All that a solver's folder holds. Raises `UnscoredError` if the bars cannot be had."""
    if question.verifier:
        return question.verifier.files(market)
    if question.portfolio:
        return {FILE_NAME: question.portfolio.market().table}
    return {FILE_NAME: table(bars_of(question, market), dated=_is_dated(question))}


def setup_of(question: Question, bars: Bars) -> tuple[Scenario, Ask]:
    scenario, ask = (
        (question.setup.scenario, question.setup.ask) if question.setup else published_setup(question, bars)
    )
    needs_benchmark = ask.template in TEMPLATES and TEMPLATES[ask.template].argument == "benchmark"
    if ask.template not in TEMPLATES or (needs_benchmark and not scenario.benchmark):
        raise UnscoredError(f"its setup does not fit the template {ask.template!r:.60}")
    if max(ask.bar, ask.last_bar, scenario.rules.first_bar) > len(bars):
        raise UnscoredError(f"it needs more than its {len(bars)} bars")
    return scenario, ask


def check(question: Question, market: Market, engine: Engine | None = None) -> Finding:
    """A mined question needs `engine`. Raises `UnscoredError` if the question cannot be worked out."""
    if question.verifier and engine:
        return _rerun(question, question.verifier, market, engine)
    if fund := question.portfolio:
        if fund.seal != digest(question.stem):
            return _CHANGED
        return _compared(question, derived := fund.answer(), {derived})
    if question.setup and question.setup.seal != digest(question.stem):
        return _CHANGED
    bars = bars_of(question, market)
    scenario, ask = setup_of(question, bars)
    template, checker, label = (
        TEMPLATES[ask.template],
        Checker(scenario, bars),
        Labels(bars, dated=_is_dated(question)),
    )
    if (values := checker.answer(ask)) is None:
        return Finding("wrong", None, "It has no answer on these bars.")
    derived = template.printed(values, label)
    right = {derived}
    if not question.setup:  # The published prompts state no rule for ties.
        days = set(re.findall(r"\d{4}-\d\d-\d\d", " ".join(question.options)))
        named = [bar for bar, time in enumerate(bars.frame.index) if str(time)[:10] in days]
        right |= {template.printed(each, label) for each in checker.equally_right(ask, named)}
    found = _compared(question, derived, right)
    if found.kind == "wrong" and checker.run.rests_on_a_tie and not question.setup:
        return Finding(
            "ambiguous", derived, f"{found.detail} One of the strategy's decisions rests on a tie."
        )
    return found


def _rerun(question: Question, verifier: Verifier, market: Market, engine: Engine) -> Finding:
    try:
        printed = verifier.run(market, engine)
    except VerifierError as error:
        return Finding("wrong", None, f"Its verifier gives no answer. {error}")
    if printed.sentence and printed.sentence not in question.question:
        return Finding("wrong", None, "Its verifier prints another question.")
    return _compared(question, printed.value, {printed.value})


def _compared(question: Question, derived: str, right: set[str]) -> Finding:
    if question.value not in right:
        return Finding("wrong", derived, f"The key is {question.value}, and the answer is {derived}.")
    letters = [letter for letter, option in zip(LETTERS, question.options, strict=False) if option in right]
    if len(letters) > 1:
        return Finding("ambiguous", derived, f"Options {' and '.join(letters)} are each right.")
    return Finding("right", derived)


def _is_dated(question: Question) -> bool:
    return question.setup is None or question.setup.bars.dated
