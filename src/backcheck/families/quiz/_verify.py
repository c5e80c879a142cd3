"""Recomputes a stored question's answer, and compares it with the key, which is the stored answer.

A generated question has a `setup` or a `portfolio` field. Either field includes a `seal`, which is a hash of
the question's original text. A mined question was written by a model, and has a `verifier` program that
computes its answer. Any other question is taken to come from the benchmark Backtrader-Bench. The solver is
the model that answers a question.
"""

import re
from dataclasses import dataclass
from typing import Literal

from backcheck.engine import Engine
from backcheck.errors import UnscoredError
from backcheck.families.quiz._bars import FILE_NAME, extract_table, table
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
class Verification:
    """The verdict on a question's key. It is "ambiguous" if more than one answer can be defended."""

    kind: Literal["right", "wrong", "ambiguous"]
    derived: str | None
    """The recomputed answer as text, or None if there is none."""
    detail: str = ""


_EDITED = Verification("wrong", None, "The question's text was changed after it was built.")


def load_bars(question: Question, market: Market) -> Bars:
    """Return the bars that the question is about. Raises `UnscoredError` if they cannot be loaded."""
    if question.setup:
        return question.setup.bars.load(market, question.question)
    if question.has_inline_bars:
        raise UnscoredError("a corpus's row does not keep its strategy as data")
    return published_bars(question, market)


def files_for(question: Question, market: Market) -> dict[str, str]:
    """Return the files that a solver gets, by name. Raises `UnscoredError` if the bars cannot be loaded."""
    if question.verifier:
        return question.verifier.files(market)
    if question.portfolio:
        return {FILE_NAME: question.portfolio.market().table}
    if question.has_inline_bars and not question.setup:
        return {FILE_NAME: extract_table(question.question)}
    return {FILE_NAME: table(load_bars(question, market), dated=_is_dated(question))}


def load_setup(question: Question, bars: Bars) -> tuple[Scenario, Ask]:
    """Return the question's scenario and what it asks. Raises `UnscoredError` if they do not fit the bars."""
    if question.setup:
        scenario, ask = question.setup.scenario, question.setup.ask
    else:
        scenario, ask = published_setup(question, bars)
    needs_benchmark = ask.template in TEMPLATES and TEMPLATES[ask.template].argument == "benchmark"
    if ask.template not in TEMPLATES or (needs_benchmark and not scenario.benchmark):
        raise UnscoredError(f"its setup does not fit the template {ask.template!r:.60}")
    if max(ask.bar, ask.last_bar, scenario.rules.first_bar) > len(bars):
        raise UnscoredError(f"it needs more than its {len(bars)} bars")
    return scenario, ask


def check(question: Question, market: Market, engine: Engine | None = None) -> Verification:
    """Verify the question's key. A mined question needs an `engine` to run its verifier.

    Raises `UnscoredError` if the answer cannot be worked out.
    """
    if question.verifier and engine:
        return _rerun_verifier(question, question.verifier, market, engine)
    if portfolio := question.portfolio:
        if portfolio.seal != digest(question.stem):
            return _EDITED
        derived = portfolio.answer()
        return _compare_with_key(question, derived, {derived})
    if question.setup and question.setup.seal != digest(question.stem):
        return _EDITED
    bars = load_bars(question, market)
    scenario, ask = load_setup(question, bars)
    template = TEMPLATES[ask.template]
    checker = Checker(scenario, bars)
    label = Labels(bars, dated=_is_dated(question))
    if (values := checker.answer(ask)) is None:
        return Verification("wrong", None, "The question has no answer on these bars.")
    derived = template.format_answer(values, label)
    right_answers = {derived}
    if not question.setup:  # Published prompts do not say how to break ties, so accept any tied answer.
        days = set(re.findall(r"\d{4}-\d\d-\d\d", " ".join(question.options)))
        option_bars = [bar for bar, time in enumerate(bars.frame.index) if str(time)[:10] in days]
        right_answers |= {
            template.format_answer(tied, label) for tied in checker.equally_right(ask, option_bars)
        }
    verification = _compare_with_key(question, derived, right_answers)
    if verification.kind == "wrong" and checker.run.depends_on_a_tie and not question.setup:
        return Verification(
            "ambiguous", derived, f"{verification.detail} One of the strategy's decisions rests on a tie."
        )
    return verification


def _rerun_verifier(question: Question, verifier: Verifier, market: Market, engine: Engine) -> Verification:
    try:
        printed = verifier.run(market, engine)
    except VerifierError as error:
        return Verification("wrong", None, f"There is no answer to compare. {error}")
    if printed.sentence and printed.sentence not in question.question:
        return Verification("wrong", None, "The verifier prints another question.")
    return _compare_with_key(question, printed.value, {printed.value})


def _compare_with_key(question: Question, derived: str, right_answers: set[str]) -> Verification:
    """Check that the key is among `right_answers`.

    That set holds the recomputed answer, `derived`, and any answers that are equally right because of a tie.
    """
    if question.value not in right_answers:
        return Verification("wrong", derived, f"The key is {question.value}, and the answer is {derived}.")
    letters = [
        letter for letter, option in zip(LETTERS, question.options, strict=False) if option in right_answers
    ]
    if len(letters) > 1:
        return Verification("ambiguous", derived, f"Options {' and '.join(letters)} are each right.")
    return Verification("right", derived)


def _is_dated(question: Question) -> bool:
    return question.setup is None or question.setup.bars.dated
