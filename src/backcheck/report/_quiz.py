"""Accuracy on the quiz, what tools add to it, and whether the questions leak."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from pydantic import BaseModel

from backcheck.families.quiz import TEMPLATES, Mode, QuizResult
from backcheck.report._entrants import Entrant, grouped
from backcheck.report._statistics import Rate, paired_difference, rate, sign_test
from backcheck.runs import Usage

_ORDER = {name: place for place, name in enumerate(["easy", "medium", "hard", *TEMPLATES])}
# Every report makes this test for several guessers, so one in twenty by chance would be a nuisance.
_LEAK_P_VALUE = 0.001


class QuizSummary(BaseModel):
    label: str
    model: str
    run: str
    suite: str = "quiz"
    mode: Mode
    items: int
    right: int
    wrong: int
    unparsed: int
    unscored: int
    unscored_reasons: dict[str, int]
    cut_off: int
    accuracy: Rate | None
    """Over the scored questions. An unparsed reply is not right."""
    by: dict[str, dict[str, Rate]]
    is_leak_check: bool
    """It never saw the bars, so that its accuracy measures the questions and not the model."""
    beats_chance: bool
    programs_run: int
    usage: Usage
    cost: float | None


class ToolGain(BaseModel):
    """One model with tools minus itself without, on the questions that it had both ways."""

    with_tools: str
    without_tools: str
    difference: Rate
    wins: int
    losses: int
    p_value: float


def summarise_quiz(entrant: Entrant[QuizResult]) -> QuizSummary:
    results, first = entrant.results, entrant.results[0]
    outcomes = Counter(result.outcome for result in results)
    unscored = Counter(
        result.detail.removeprefix("Unscored: ") for result in results if result.passed is None
    )
    usage, price = sum((result.usage for result in results), Usage()), entrant.info.prices.get(first.model)
    shares = list(_shares(results).values())
    is_guesser = first.model in ("baseline/random", "baseline/shortcuts")
    is_blind = (
        first.mode == "no_tools"
        and not first.model.startswith("baseline/")
        and all(each.needs_file for each in results)
    )
    return QuizSummary(
        label=entrant.label,
        model=first.model,
        run=entrant.info.name,
        mode=first.mode,
        items=len(results),
        right=outcomes["right"],
        wrong=outcomes["wrong"],
        unparsed=outcomes["unparsed"],
        unscored=outcomes["unscored"],
        unscored_reasons=dict(unscored.most_common()),
        cut_off=sum(result.cut_off for result in results),
        accuracy=rate(shares),
        by={field: _breakdown(results, field) for field in ("difficulty", "template", "strategy")},
        is_leak_check=is_guesser or is_blind,
        beats_chance=_beats_chance(shares),
        programs_run=sum(len(result.steps) for result in results),
        usage=usage,
        cost=price.of(usage) if price else None,
    )


def tool_gains(entrants: Sequence[Entrant[QuizResult]]) -> list[ToolGain]:
    gains = []
    for first in (each for each in entrants if each.results[0].mode == "tools"):
        ours = _shares(first.results)
        for second in entrants:
            if (second.results[0].model, second.results[0].mode) != (first.results[0].model, "no_tools"):
                continue
            theirs = _shares(second.results)
            if differences := [ours[item] - theirs[item] for item in ours if item in theirs]:
                wins, losses = sum(each > 0 for each in differences), sum(each < 0 for each in differences)
                gains.append(
                    ToolGain(
                        with_tools=first.label,
                        without_tools=second.label,
                        difference=paired_difference(differences),
                        wins=wins,
                        losses=losses,
                        p_value=sign_test(wins, losses),
                    )
                )
    return gains


def quiz_warnings(entrants: Sequence[Entrant[QuizResult]], summaries: Sequence[QuizSummary]) -> list[str]:
    warnings = [
        f"The questions leak: {each.label} scores {each.accuracy.value:.0%} without seeing the bars."
        for each in summaries
        if each.is_leak_check and each.beats_chance and each.accuracy
    ]
    results = [result for entrant in entrants for result in entrant.results]
    if any(result.guessable for result in results):
        warnings.append(
            "Some questions are guessable: they name real bars, or their options can give the answer away."
        )
    if any(result.detail.startswith("Read from the key") for result in results):
        warnings.append("Where it could not work an answer out, baseline/reference read it from the key.")
    if len({frozenset(result.fingerprint for result in each.results) for each in entrants}) > 1:
        warnings.append("The runs differ in their questions.")
    return warnings


def _shares(results: Sequence[QuizResult]) -> dict[str, float]:
    """For each question, the share of its scored epochs that were right."""
    scored = (result for result in results if result.passed is not None)
    questions = grouped(scored, lambda result: f"{result.item}/{result.fingerprint}")
    return {item: fmean(bool(each.passed) for each in epochs) for item, epochs in questions.items()}


def _breakdown(results: Sequence[QuizResult], field: str) -> dict[str, Rate]:
    groups = grouped(results, lambda result: getattr(result, field))
    names = sorted(groups, key=lambda name: (_ORDER.get(name, len(_ORDER)), name))
    return {name: found for name in names if (found := rate(list(_shares(groups[name]).values())))}


def _beats_chance(shares: Sequence[float]) -> bool:
    """A free response is one of four equally likely values too, so a quarter bounds both kinds."""
    from scipy.stats import binom

    return bool(binom.sf(round(sum(shares)) - 1, len(shares), 1 / 4) < _LEAK_P_VALUE)
